"""Overlap of paired boxes. Boxes are xyxy on the last axis, and the other axes broadcast."""

import torch
from torch import Tensor

EPSILON = 1e-7


def area(boxes: Tensor) -> Tensor:
    sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def _intersection_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    sides = sides.clamp(min=0)
    intersection = sides[..., 0] * sides[..., 1]
    return intersection, area(a) + area(b) - intersection + EPSILON


def _hull_sides(a: Tensor, b: Tensor) -> Tensor:
    return torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])


def iou(a: Tensor, b: Tensor) -> Tensor:
    intersection, union = _intersection_and_union(a, b)
    return intersection / union


def giou(a: Tensor, b: Tensor) -> Tensor:
    intersection, union = _intersection_and_union(a, b)
    sides = _hull_sides(a, b)
    hull = sides[..., 0] * sides[..., 1] + EPSILON
    return intersection / union - (hull - union) / hull


def around(points_xy: Tensor, distances_ltrb: Tensor) -> Tensor:
    """The boxes whose sides lie at the given distances from the points."""
    return torch.cat(
        [points_xy - distances_ltrb[..., :2], points_xy + distances_ltrb[..., 2:]], dim=-1
    )
