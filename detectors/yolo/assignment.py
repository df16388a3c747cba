"""Which cells of an anchor-free head learn which ship."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, NamedTuple

import torch
from msgspec import Meta, convert
from torch import Tensor

from detectors.ops import rotated
from detectors.ops.boxes import centred, centres, ciou, iou, sides
from detectors.ops.sparse import covering_index

EPSILON = 1e-9
BETA = 6
NEAREST, ANCHOR_STRIDES = 9, 5


@dataclass(frozen=True)
class Rules:
    """Where the makers' forms of task-aligned assignment differ."""

    # A tiny ship may have no cell's centre inside it, so it looks for cells in a box of at least
    # this side. Its targets are still those of its own box. Ultralytics 8.4 takes 16.
    widen_ships_to_px: Annotated[float, Meta(ge=0)] = 0
    # Which ships may win a cell that several chose: those that it lies inside (Ultralytics), or all
    # (YOLOv9 and PaddleDetection).
    contenders: Literal["inside", "all"] = "inside"

    @classmethod
    def taken_from(cls, config: dict[str, Any]) -> Rules:
        """Remove the rules' keys from a model's config, and check their values."""
        keys = [field.name for field in fields(cls) if field.name in config]
        return convert({key: config.pop(key) for key in keys}, cls)


class Assignment(NamedTuple):
    """For each cell of each image."""

    positive: Tensor
    boxes: Tensor  # its ship's row of the ground truth, where it is positive
    targets: Tensor  # for its score; 0 where it is not positive

    def for_scores(self, values: Tensor, logits: Tensor) -> Tensor:
        """Gives each cell's value to the class of its ship, in the shape of `logits`."""
        if logits.dim() == 2:
            return values
        classes = torch.arange(logits.shape[2], device=logits.device)
        return values[..., None] * (self.boxes[..., -1:] == classes)


def ship_scores(scores: Tensor, gt_boxes: Tensor) -> Tensor:
    """Returns each cell's score for each ship's class. It broadcasts to (images, ships, cells)."""
    if scores.dim() == 2:
        return scores[:, None]
    return scores.mT.gather(1, gt_boxes[..., -1:].long().expand(-1, -1, scores.shape[1]))


def _rows_of(owner: Tensor, gt_boxes: Tensor) -> Tensor:
    return gt_boxes.gather(1, owner[..., None].expand(-1, -1, gt_boxes.shape[2]))


def inside(points: Tensor, gt_boxes: Tensor) -> Tensor:
    """(images, ships, cells). No point is inside a box of padding."""
    if rotated.is_rotated(gt_boxes):
        offsets = rotated.in_own_frame(points, gt_boxes[:, :, None])
        return (2 * offsets.abs() < sides(gt_boxes[:, :, None, :4])).all(-1)
    (x, y), (x0, y0, x1, y1) = points.unbind(-1), gt_boxes[..., None, :].unbind(-1)
    return (x > x0) & (x < x1) & (y > y0) & (y < y1)


def widened(gt_boxes: Tensor, side_px: float) -> Tensor:
    """The boxes with each side at least `side_px` long. Padding stays as it is."""
    if rotated.is_rotated(gt_boxes):
        return torch.cat([widened(gt_boxes[..., :4], side_px), gt_boxes[..., 4:]], dim=-1)
    lengths = sides(gt_boxes)
    grown = centred(centres(gt_boxes), lengths.clamp(min=side_px))
    return torch.where((lengths > 0).all(-1, keepdim=True), grown, gt_boxes)


def resolve_conflicts(chosen: Tensor, overlaps: Tensor, gt_boxes: Tensor) -> tuple[Tensor, Tensor]:
    """A cell that several ships chose goes to the one that it overlaps most.

    Returns the new choice, and each cell's ship's box.
    """
    best = torch.zeros_like(chosen).scatter_(1, overlaps.max(1, keepdim=True).indices, True)
    chosen = torch.where(chosen.sum(1, keepdim=True) > 1, best, chosen)
    owner = chosen.max(dim=1).indices
    return chosen, _rows_of(owner, gt_boxes)


def highest_target_assign(targets: Tensor, gt_boxes: Tensor) -> Assignment:
    """From targets of (images, ships, cells), each cell learns the ship with its highest one."""
    best, owner = targets.max(dim=1)
    return Assignment(best > 0, _rows_of(owner, gt_boxes), best)


@torch.no_grad()
def task_aligned_assign(
    scores: Tensor,
    boxes: Tensor,
    points: Tensor,
    gt_boxes: Tensor,
    top_k: int,
    rules: Rules,
    alpha: float = 0.5,
    overlap: Callable[[Tensor, Tensor], Tensor] = ciou,
) -> Assignment:
    """Feng et al., 2021: of the cells inside it, a ship takes the best by score^alpha x IoU^6."""
    side, shapes = rules.widen_ships_to_px, gt_boxes[..., : boxes.shape[2]]  # without labels
    within = inside(points, widened(shapes, side) if side else shapes)
    contends = within if rules.contenders == "inside" else torch.ones_like(within)
    where = covering_index(contends)
    pairs = (both[where] for both in torch.broadcast_tensors(shapes[:, :, None], boxes[:, None]))
    overlaps = boxes.new_zeros(within.shape)
    overlaps[where] = overlap(*pairs).clamp(min=0) * contends[where]
    alignment = ship_scores(scores, gt_boxes) ** alpha * overlaps**BETA
    ranking = alignment if rules.contenders == "inside" else alignment * within
    best = ranking.topk(min(top_k, len(points))).indices
    chosen, owners = resolve_conflicts(
        torch.zeros_like(within).scatter_(2, best, True) & within, overlaps, gt_boxes
    )
    # A ship's best cell has its best overlap as a target, and the others less, by their alignment.
    alignment, overlaps = alignment * chosen, overlaps * chosen
    scale = overlaps.amax(2, keepdim=True) / (alignment.amax(2, keepdim=True) + EPSILON)
    return Assignment(chosen.any(dim=1), owners, (alignment * scale).amax(dim=1))


@torch.no_grad()
def atss_assign(
    boxes: Tensor, points: Tensor, strides: Tensor, counts: list[int], gt_boxes: Tensor
) -> Assignment:
    """ATSS (Zhang et al., 2020): of each level's cells nearest to it, a ship takes those whose
    square anchors overlap it by a deviation more than their mean. The target is the box's IoU."""
    shapes = gt_boxes[..., :4]
    overlaps = iou(shapes[:, :, None], centred(points, ANCHOR_STRIDES * strides))
    gaps = (centres(shapes)[:, :, None] - points).norm(dim=-1)
    nearest = torch.cat(
        [
            level.topk(min(NEAREST, level.shape[2]), largest=False).indices + sum(counts[:at])
            for at, level in enumerate(gaps.split(counts, dim=2))
        ],
        dim=2,
    )
    theirs, within = overlaps.gather(2, nearest), inside(points, shapes)
    good = theirs > theirs.mean(2, keepdim=True) + theirs.std(2, keepdim=True)
    chosen, owners = resolve_conflicts(
        torch.zeros_like(within).scatter_(2, nearest, good) & within, overlaps, gt_boxes
    )
    positive = chosen.any(dim=1)
    return Assignment(positive, owners, iou(boxes, owners[..., :4]) * positive)
