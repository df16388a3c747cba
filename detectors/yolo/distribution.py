"""Anchor-free predictions whose box sides are distributions over bins (Li et al., 2020)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detectors.ops import rotated
from detectors.ops.boxes import around, distances
from detectors.ops.sparse import covering_index
from detectors.variants.criterion import Criterion
from detectors.yolo.assignment import Assignment

ADDED_VARIANCE = 0.01  # in square strides, as in Ultralytics 8.4


def cells_last(maps: Sequence[Tensor]) -> Tensor:
    """Every level's cells in one float tensor of (images, cells, channels)."""
    return torch.cat([level.flatten(2).transpose(1, 2) for level in maps], dim=1).float()


def cell_corners(level: Tensor) -> Tensor:
    """The x and y of a map's cells, row by row."""
    rows, columns = (torch.arange(size, device=level.device) for size in level.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1).float()


@dataclass
class Predictions:
    logits: Tensor  # (images, cells), with a last axis of classes if there are several
    bins: Tensor  # (images, cells, 4, bins)
    boxes: Tensor  # (images, cells, 4): xyxy, in pixels; a rotated box has its angle too
    points: Tensor  # each cell's centre, in pixels
    strides: Tensor  # (cells, 1)
    counts: list[int]  # of each level's cells

    @classmethod
    def of(
        cls,
        levels: Sequence[Tensor],
        scores: nn.ModuleList,
        boxes: nn.ModuleList,
        strides: Sequence[int],
        angles: nn.ModuleList | None = None,
    ) -> Predictions:
        """From each level's map, through its own branches."""

        def outputs(branches: nn.ModuleList) -> Tensor:
            return cells_last([branch(x) for branch, x in zip(branches, levels, strict=True)])

        logits, bins = outputs(scores), outputs(boxes)
        corners = [cell_corners(level) for level in levels]
        steps = torch.cat(
            [torch.full_like(c[:, :1], s) for c, s in zip(corners, strides, strict=True)]
        )
        points, counts = (torch.cat(corners) + 0.5) * steps, [c.shape[0] for c in corners]
        bins = bins.unflatten(2, (4, -1))
        # A side's distance is its distribution's mean, in strides.
        means = (bins.softmax(-1) * torch.arange(bins.shape[-1], device=bins.device)).sum(-1)
        if angles is None:
            decoded = around(points, means * steps)
        else:
            turns = rotated.angles_of(outputs(angles)[..., 0])
            decoded = rotated.around(points, means * steps, turns)
        logits = logits[..., 0] if logits.shape[2] == 1 else logits
        return cls(logits, bins, decoded, points, steps, counts)

    def box_losses(
        self,
        assigned: Assignment,
        overlap: Callable[[Tensor, Tensor], Tensor],
        criterion: Criterion | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The overlap loss and the distribution focal loss, weighted by the targets and summed.

        The overlap of rotated boxes is ProbIoU, whatever `overlap` is.
        """
        where = _, cell = covering_index(assigned.positive)
        gt_boxes = assigned.boxes[where][..., : self.boxes.shape[2]]
        weights, count = assigned.targets[where], self.bins.shape[-1]
        to_sides = rotated.distances if rotated.is_rotated(self.boxes) else distances
        gt_distances = to_sides(self.points[cell], gt_boxes) / self.strides[cell]
        # The two bins beside the true distance share its weight.
        steps = torch.arange(count, device=self.bins.device)
        shares = F.relu(1 - (gt_distances.clamp(0, count - 1.01)[..., None] - steps).abs())
        focal = -(shares * self.bins[where].log_softmax(-1)).sum(-1).mean(-1)
        if criterion and criterion.box:
            errors = criterion.box_errors(self.boxes[where], gt_boxes, assigned.positive[where])
        elif rotated.is_rotated(self.boxes):
            blur = ADDED_VARIANCE * self.strides[cell].square()
            errors = 1 - rotated.probiou(self.boxes[where], gt_boxes, blur)
        else:
            errors = 1 - overlap(self.boxes[where], gt_boxes)
        return (errors * weights).sum(), (focal * weights).sum()
