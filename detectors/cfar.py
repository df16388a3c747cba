"""Cell-averaging CFAR: the classical detector, which has no weights."""

from typing import Any

import cv2
import numpy as np
import torch
from mmdet.registry import MODELS
from torch import Tensor
from torch.nn import functional as F

from detectors.base import ShipDetector

HALF_SCORE = 100  # the summed excess of contrast at which a ship's score is 0.5
NOISE_FLOOR = (4 / 255) ** 2  # quantisation leaves calm sea at a power of 0


def _window_sums(x: Tensor, side: int) -> Tensor:
    """From the image's running sums, which need float64."""
    sums = F.pad(x, (side // 2 + 1, side // 2) * 2).cumsum(2).cumsum(3)
    rows = sums[:, :, side:] - sums[:, :, :-side]
    return rows[..., side:] - rows[..., :-side]


@MODELS.register_module()
class CFAR(ShipDetector):
    """A pixel is a target if the mean power of the `target` window around it is over `factor`
    times that of the ring between the `guard` and `background` windows. Targets that touch are one
    ship. Windows are odd numbers of pixels."""

    def __init__(
        self,
        target: int,
        guard: int,
        background: int,
        factor: float,
        min_area_px: int,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        if not (0 < target <= guard < background and target * guard * background % 2):
            raise ValueError("target, guard and background must be odd, and in rising order")
        self.windows, self.factor, self.min_area_px = (
            (target, guard, background),
            factor,
            min_area_px,
        )

    def dense(self, images: Tensor) -> Tensor:
        """Each pixel's contrast. Boxes come only from the pixels that pass."""
        power = images.mean(1, keepdim=True).square().double()
        both = torch.cat([power, torch.ones_like(power)], dim=1)
        target, guard, background = (_window_sums(both, side) for side in self.windows)
        ring = background - guard
        ring = torch.where(ring[:, 1:] > 0, ring, background)  # a small image leaves it empty
        clutter = ring[:, 0] / ring[:, 1]
        return target[:, 0] / target[:, 1] / clutter.clamp(min=NOISE_FLOOR)

    def candidates(self, images: Tensor, score_floor: float) -> list[tuple[Tensor, Tensor]]:
        found = []
        for contrast in (self.dense(images) / self.factor).cpu().numpy():
            _, labels, stats, _ = cv2.connectedComponentsWithStats((contrast > 1).astype(np.uint8))
            excess = np.bincount(labels.ravel(), np.log(contrast.clip(min=1)).ravel())[1:]
            corners, sides, area_px = np.split(stats[1:], [2, 4], axis=1)
            scores = excess / (excess + HALF_SCORE)
            kept = (area_px[:, 0] >= self.min_area_px) & (scores > score_floor)
            boxes = np.hstack([corners, corners + sides])
            found.append((images.new_tensor(boxes[kept]), images.new_tensor(scores[kept])))
        return found
