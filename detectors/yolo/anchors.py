"""Predictions from three anchors a cell at three levels, laid out as one row of slots."""

from collections.abc import Sequence

import torch
from torch import Tensor

from detectors.yolo.distribution import cell_corners, cells_last

PER_CELL = 3
V3_ANCHORS = (10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326)
V4_ANCHORS = (12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401)
OBJECT, CLASS = 4, 5  # a slot holds x, y, width and height, and then these


class Slots:
    """A slot is one anchor of one cell. Lengths are in pixels."""

    def __init__(
        self, maps: Sequence[Tensor], strides: Sequence[int], anchors: Sequence[int]
    ) -> None:
        self.raw = cells_last(maps).unflatten(2, (PER_CELL, -1)).flatten(1, 2)
        new = self.raw.new_tensor
        self.counts = [PER_CELL * each.shape[2] * each.shape[3] for each in maps]
        # For each of the nine anchors:
        self.anchors = new(anchors).reshape(-1, 2)
        self.anchor_strides = new(strides).repeat_interleave(PER_CELL)[:, None]
        self.grids = new([each.shape[:1:-1] for each in maps]).repeat_interleave(PER_CELL, 0)
        starts = [sum(self.counts[:level]) for level in range(len(maps))]
        self._firsts = new([start + at for start in starts for at in range(PER_CELL)]).long()
        # For each slot:
        levels = torch.repeat_interleave(new(self.counts).long(), output_size=sum(self.counts))
        kind = levels * PER_CELL + torch.arange(len(levels), device=levels.device) % PER_CELL
        self.levels, self.priors, self.strides = (
            levels,
            self.anchors[kind],
            self.anchor_strides[kind],
        )
        self.corners = torch.cat([cell_corners(each) for each in maps]).repeat_interleave(
            PER_CELL, 0
        )

    def at(self, cells_xy: Tensor) -> Tensor:
        """The slots of the nine anchors, from a position for each in its own level's cells."""
        x, y = cells_xy.floor().clamp(min=0).minimum(self.grids - 1).unbind(-1)
        return self._firsts + PER_CELL * (y * self.grids[:, 0] + x).long()
