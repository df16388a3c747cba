"""The centre label (Eq. 6), and the ship that each cell regresses to, for a whole batch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from detectors.boxes import area
from detectors.tpnet.settings import CentreLabel

NARROW_SHARE = 0.54  # A8: the share of a ship's side that TTFNet's label covers


def centre_targets(
    boxes_xyxy: Tensor, height: int, width: int, shape: CentreLabel
) -> tuple[Tensor, Tensor]:
    """From padded boxes, measured in cells: the label map, and the box that owns each cell.

    They are (images, height, width) and (images, height, width, 4). A box means nothing where
    the label is 0.
    """
    boxes_xyxy = F.pad(boxes_xyxy, (0, 0, 0, 1))  # so that a batch with no ship has an axis
    x0, y0, x1, y1 = boxes_xyxy.unbind(-1)
    area_cells = area(boxes_xyxy)
    across = _profile(x0, x1, width, shape) * (area_cells > 0)[..., None]
    labels = _profile(y0, y1, height, shape)[..., :, None] * across[..., None, :]
    # A9: the larger label stands, and the smaller ship owns a shared cell.
    owner = torch.where(labels > 0, area_cells[..., None, None], torch.inf).min(dim=1).indices
    images = torch.arange(len(boxes_xyxy), device=owner.device)[:, None, None]
    return labels.amax(dim=1), boxes_xyxy[images, owner]


def _profile(low: Tensor, high: Tensor, size: int, shape: CentreLabel) -> Tensor:
    """Eq. 6 along one axis: exactly 1 at the centre cell (A9), and 0 past the cut-off (A8)."""
    low, high = low[..., None], high[..., None]
    cells = torch.arange(size, device=low.device)
    offset = cells - ((low + high) / 2).floor().clamp(0, size - 1)
    if shape == "narrow":
        radius = (NARROW_SHARE * (high - low) / 2).floor()
        sigma, inside = (2 * radius + 1) / 6, offset.abs() <= radius
    else:
        sigma, inside = (high - low).clamp(min=1e-3) / 2, (cells >= low) & (cells <= high)
    return torch.where(inside | (offset == 0), torch.exp(-(offset**2) / (2 * sigma**2)), 0)
