"""The head and loss of YOLOv5 and v7, which match anchors to ships by the ratio of their sides."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detectors.layers.graph import Layer
from detectors.ops.boxes import centred, centres, ciou, sides
from detectors.table_detector import TableDetector
from detectors.yolo.anchors import CLASS, OBJECT, PER_CELL, Slots

MAX_RATIO = 4
BALANCE = (4.0, 1.0, 0.4)  # of each level's objectness loss
NOMINAL_SIDE, NOMINAL_CLASSES, PRIOR_OBJECTS = 640, 80, 8
Positives = tuple[Tensor, Tensor, Tensor]  # an image, a ship and a slot for each


class RatioYOLO(TableDetector):
    """With one class its makers train no class score, so objectness is the score."""

    ANCHORS: Sequence[int]
    CLASS_GAIN: float  # for NOMINAL_CLASSES classes

    def __init__(self, table: Iterable[Layer], num_classes: int = 1, **common: Any) -> None:
        super().__init__(table, **common)
        self.num_classes = num_classes
        channels, self.strides = self.shapes(self.LEVELS)
        self.head = nn.ModuleList(map(self.predictor, channels, self.strides, strict=True))
        self.use_yolo_norms()

    def predictor(self, c_in: int, stride: int) -> nn.Module:
        conv = nn.Conv2d(c_in, PER_CELL * (CLASS + self.num_classes), 1)
        bias = conv.get_parameter("bias").detach().view(PER_CELL, -1)
        bias[:, OBJECT] += math.log(PRIOR_OBJECTS / (NOMINAL_SIDE / stride) ** 2)
        bias[:, CLASS:] += math.log(0.6 / (self.num_classes - 0.99))
        return conv

    def slots(self, images: Tensor) -> tuple[Slots, Tensor]:
        """With each one's box: up to half a cell outside its own, and up to 4 times its anchor."""
        maps = [conv(x) for conv, x in zip(self.head, self.extract_feat(images), strict=True)]
        slots = Slots(maps, self.strides, self.ANCHORS)
        shift, growth = (2 * slots.raw[..., :OBJECT].sigmoid()).chunk(2, dim=-1)
        return slots, centred(
            (slots.corners + shift - 0.5) * slots.strides, growth**2 * slots.priors
        )

    def dense(self, images: Tensor) -> tuple[Tensor, Tensor]:
        slots, boxes = self.slots(images)
        objectness = slots.raw[..., OBJECT].sigmoid()
        if self.num_classes == 1:
            return objectness, boxes
        return objectness[..., None] * slots.raw[..., CLASS:].sigmoid(), boxes

    def assign(self, slots: Slots, boxes: Tensor, gt_boxes: Tensor, labels: Tensor) -> Positives:
        """Every anchor of a like shape, at the ship's cell and at its two nearest neighbours."""
        ratios = sides(gt_boxes)[:, :, None] / slots.anchors
        alike = torch.maximum(ratios, 1 / ratios).amax(-1) < MAX_RATIO
        cells = centres(gt_boxes)[:, :, None] / slots.anchor_strides
        from_edges = torch.cat([cells, slots.grids - cells], dim=-1)
        leans = ((from_edges % 1 < 0.5) & (from_edges > 1)).movedim(-1, 0)
        steps = cells.new_tensor([[0, 0], [-0.5, 0], [0, -0.5], [0.5, 0], [0, 0.5]])
        chosen = torch.cat([alike[None], alike & leans])
        _, image, ship, _ = chosen.nonzero(as_tuple=True)
        return image, ship, slots.at(cells + steps[:, None, None, None])[chosen]

    def losses(self, images: Tensor, boxes_xyxy: Tensor) -> dict[str, Tensor]:
        slots, boxes = self.slots(images)
        boxes_xyxy, labels = self.split_labels(boxes_xyxy)
        image, ship, slot = self.assign(slots, boxes.detach(), boxes_xyxy, labels)
        logits, flat = slots.raw[..., OBJECT], image * boxes.shape[1] + slot
        pairs = boxes.flatten(0, 1).index_select(0, flat), boxes_xyxy[image, ship]
        overlaps = ciou(*pairs)
        box_errors = self.criterion.box_errors(*pairs) if self.criterion.box else 1 - overlaps
        box = _sum_of_level_means(box_errors, slots.levels[slot])
        targets = logits.new_zeros(logits.numel()).scatter_reduce(
            0, flat, overlaps.detach(), "amax"
        )
        errors = self.criterion.score_errors(logits, targets.view_as(logits))
        means = torch.stack([each.mean() for each in errors.split(slots.counts, dim=1)])
        gain = self.criterion.gains["score"] * images[0, 0].numel() / NOMINAL_SIDE**2
        losses = {
            "loss_box": self.criterion.gains["box"] * len(images) * box,
            "loss_object": gain * len(images) * (means * means.new_tensor(BALANCE)).sum(),
        }
        if self.num_classes > 1:
            logits = slots.raw.flatten(0, 1).index_select(0, flat)[:, CLASS:]
            targets = F.one_hot(labels[image, ship], self.num_classes).float()
            errors = F.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(-1)
            gain = self.CLASS_GAIN * self.num_classes / NOMINAL_CLASSES * len(images)
            losses["loss_class"] = gain * _sum_of_level_means(errors, slots.levels[slot])
        return losses


def _sum_of_level_means(errors: Tensor, levels: Tensor) -> Tensor:
    of_level = F.one_hot(levels, len(BALANCE))
    return (errors[:, None] * of_level / of_level.sum(0).clamp(min=1)).sum()
