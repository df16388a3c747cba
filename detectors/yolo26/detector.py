"""YOLO26 whole: its table of layers, and the balance of its two heads."""

import copy
from typing import Any

from mmdet.registry import MODELS
from torch import Tensor, nn

from detectors.layers.graph import Layer, amended, layer
from detectors.layers.merging import ConvBN
from detectors.yolo.attention import PartialAttention, SelfAttention
from detectors.yolo.blocks import C2f, Conv, Residual, bottleneck, pooled
from detectors.yolo.scale import scale_of
from detectors.yolo.versions import v8, v10, v11
from detectors.yolo26.head import (
    GAINS,
    DirectHead,
    direct_losses,
    one_to_many_assign,
    one_to_one_assign,
)

FIRST_MANY_SHARE, LAST_MANY_SHARE = 0.8, 0.1


def residual_pools(c_in: int, depth: int) -> nn.Module:
    """YOLO11's last backbone layer, with a shortcut around the pools and a linear way into them."""
    pools = Residual(ConvBN(c_in, c_in // 2), pooled(c_in // 2, c_in))
    return nn.Sequential(pools, PartialAttention(c_in, depth))


def attended_bottleneck(channels: int) -> nn.Module:
    return nn.Sequential(
        bottleneck(channels, squeeze=2),
        Residual(SelfAttention(channels)),
        Residual(Conv(channels, 2 * channels), ConvBN(2 * channels, channels)),
    )


def table(size: str) -> list[Layer]:
    scale = scale_of(size, v11.SIZES)
    c, n = scale.channels, scale.repeats(2)
    return amended(
        v11.table(size),
        layer("N5", residual_pools, n),
        layer("N4", C2f, c(512), n, v11.nested),
        layer("P3", C2f, c(256), n, v11.nested),
        layer("P4", C2f, c(512), n, v11.nested),
        layer("P5", C2f, c(1024), 1, attended_bottleneck),
    )


@MODELS.register_module()
class YOLO26(v10.OneToOneYOLO):
    """The one-to-many head's share of the loss falls in a straight line over the schedule."""

    GAINS = GAINS
    reads_progress = True

    def __init__(self, size: str, **common: Any) -> None:
        p2_layers = v8.p2_layers(scale_of(size, v11.SIZES), v11.nested, depth=2)
        super().__init__(table(size), light=True, p2_layers=p2_layers, **common)
        if self.rotated:
            raise ValueError("YOLO26 has no oriented head")
        self.head = DirectHead(*self.shapes(self.LEVELS), self.num_classes)
        self.many_head = copy.deepcopy(self.head)
        self.use_yolo_norms()

    def losses(self, images: Tensor, boxes_xyxy: Tensor) -> dict[str, Tensor]:
        levels, size_xy = self.extract_feat(images), boxes_xyxy.new_tensor(images.shape[:1:-1])
        many_cells = self.many_head(levels)
        assigned = one_to_many_assign(many_cells, boxes_xyxy, self.rules, self.criterion)
        many = direct_losses(many_cells, assigned, size_xy, self.criterion)
        one_cells = self.head([level.detach() for level in levels])
        assigned = one_to_one_assign(one_cells, boxes_xyxy, self.rules)
        one = direct_losses(one_cells, assigned, size_xy, self.criterion)
        share = FIRST_MANY_SHARE + (LAST_MANY_SHARE - FIRST_MANY_SHARE) * self.progress
        return {name: share * many[name] + (1 - share) * one[name] for name in one}
