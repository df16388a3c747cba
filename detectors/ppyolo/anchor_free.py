"""PP-YOLOE (Xu et al., 2022, arXiv:2203.16250)."""

import math
from typing import Any

from mmdet.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from detectors.layers.graph import Layer, layer
from detectors.ops.boxes import giou, iou
from detectors.ops.focal import varifocal
from detectors.ppyolo.resnet import deep_stem
from detectors.table_detector import TableDetector
from detectors.tpnet.attention import EffectiveSqueezeExcite
from detectors.yolo.assignment import Rules, atss_assign, task_aligned_assign
from detectors.yolo.blocks import Conv, CrossStage, RepConv, Residual, pooled
from detectors.yolo.decoupled_head import biased
from detectors.yolo.distribution import Predictions
from detectors.yolo.scale import Scale, scale_of
from detectors.yolo.versions import v5

SIZES = {size: v5.SIZES[size] for size in "smlx"}
BINS = 17
STATIC_SHARE = 1 / 3  # of the schedule, during which ATSS assigns: 100 of its makers' 300 epochs
GAINS = {"score": 1.0, "box": 2.5, "dfl": 0.5}


def stage(c_in: int, c_out: int, depth: int) -> nn.Module:
    middle = (c_in + c_out) // 2
    half = middle // 2
    body = [Residual(Conv(half, half, 3), RepConv(half, half)) for _ in range(depth)]
    attention = EffectiveSqueezeExcite(middle)
    joined = CrossStage(middle, c_out, half, body, attention=attention, around_first=True)
    return nn.Sequential(Conv(c_in, middle, 3, stride=2), joined)


def fuse(c_in: int, c_out: int, depth: int, pools: bool = False) -> nn.Module:
    half = c_out // 2
    body: list[nn.Module] = [
        nn.Sequential(Conv(half, half, 3), RepConv(half, half)) for _ in range(depth)
    ]
    if pools:
        body.insert((depth + 1) // 2, pooled(half, half))
    return CrossStage(c_in, c_out, half, body, around_first=True)


def table(scale: Scale) -> list[Layer]:
    c, n = scale.channels, scale.repeats
    return [
        layer("stem", deep_stem, c(64), nn.SiLU),
        layer("C2", stage, c(128), n(3)),
        layer("C3", stage, c(256), n(6)),
        layer("C4", stage, c(512), n(6)),
        layer("C5", stage, c(1024), n(3)),
        layer("N5", fuse, c(768), n(3), pools=True),
        layer("N5_up", Conv, c(384)),
        layer("N4", fuse, c(384), n(3), reads="N5_up C4"),
        layer("N4_up", Conv, c(192)),
        layer("P3", fuse, c(192), n(3), reads="N4_up C3"),
        layer("P3_down", Conv, c(192), 3, 2),
        layer("P4", fuse, c(384), n(3), reads="P3_down N4"),
        layer("P4_down", Conv, c(384), 3, 2),
        layer("P5", fuse, c(768), n(3), reads="P4_down N5"),
    ]


class Branch(nn.Module):
    """One task of the ET-head at one level: channel attention, then a 3 x 3 convolution."""

    def __init__(self, channels: int, outputs: int, bias: float, shortcut: bool) -> None:
        super().__init__()
        self.shortcut = shortcut
        self.excite, self.mix = nn.Conv2d(channels, channels, 1), Conv(channels, channels)
        self.out = biased(nn.Conv2d(channels, outputs, 3, padding=1), bias)
        nn.init.normal_(self.excite.weight, std=0.001)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: Tensor) -> Tensor:
        attended = self.mix(x * self.excite(F.adaptive_avg_pool2d(x, 1)).sigmoid())
        return self.out(attended + x if self.shortcut else attended)


@MODELS.register_module()
class PPYOLOE(TableDetector):
    reads_progress = True

    def __init__(self, size: str, num_classes: int = 1, **common: Any) -> None:
        rules = Rules.taken_from(common)
        super().__init__(table(scale_of(size, SIZES)), **common)
        self.rules, self.num_classes = rules, num_classes
        channels, self.strides = self.shapes(self.LEVELS)
        self.scores = nn.ModuleList(
            Branch(c, num_classes, -math.log(99), shortcut=True) for c in channels
        )
        self.boxes = nn.ModuleList(Branch(c, 4 * BINS, 1.0, shortcut=False) for c in channels)

    def predictions(self, images: Tensor) -> Predictions:
        return Predictions.of(self.extract_feat(images), self.scores, self.boxes, self.strides)

    def dense(self, images: Tensor) -> tuple[Tensor, Tensor]:
        predicted = self.predictions(images)
        return predicted.logits.sigmoid(), predicted.boxes

    def losses(self, images: Tensor, boxes_xyxy: Tensor) -> dict[str, Tensor]:
        predicted = self.predictions(images)
        if self.progress < STATIC_SHARE:
            assigned = atss_assign(
                predicted.boxes, predicted.points, predicted.strides, predicted.counts, boxes_xyxy
            )
        else:
            scores = predicted.logits.sigmoid()
            assigned = task_aligned_assign(
                scores, predicted.boxes, predicted.points, boxes_xyxy, 13, self.rules, 1.0, iou
            )
        targets, positive = (
            assigned.for_scores(values, predicted.logits)
            for values in (assigned.targets, assigned.positive)
        )
        score = varifocal(predicted.logits, targets, positive, alpha=0.75, gamma=2)
        box, dfl = predicted.box_losses(assigned, giou)
        terms, total = {"score": score, "box": box, "dfl": dfl}, assigned.targets.sum().clamp(min=1)
        return {f"loss_{name}": term * GAINS[name] / total for name, term in terms.items()}
