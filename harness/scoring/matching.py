"""The one matcher: which detection found which ship, at each IoU and in each size range."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np
from msgspec.structs import replace

from harness.data.dataset import Image
from harness.scoring.detections import Detections
from harness.scoring.overlaps import GroundTruthBoxes, Pairs, box_areas, overlapping
from protocols.schema import Convention, Scoring

Rule = Literal[Convention, "dota"]  # the conventions of a protocol, and DOTA's devkit
IOUS = np.linspace(0.5, 0.95, 10)
SIZES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}


@dataclass(frozen=True)
class Matches:
    """Detections stand best first. `hit` and `ignored` are (size ranges, IOUS, detections)."""

    convention: Rule
    detections: Detections
    ship: np.ndarray  # the one that each detection found at IoU 0.5, if it is a hit
    hit: np.ndarray
    ignored: np.ndarray
    ships: np.ndarray  # how many count, in each size range and image
    limited: np.ndarray  # whether each image had more detections than the limit
    counted: np.ndarray  # whether each ship counts, so that it is missed unless it is hit
    # For detections with labels, each class's own matches. The other fields then pool them.
    by_class: dict[str, Matches] = field(default_factory=dict)


def match(
    images: Sequence[Image],
    detections: Detections,
    scoring: Scoring,
    only: np.ndarray | None = None,
    *,
    convention: Rule | None = None,
) -> Matches:
    """Matches detections to ships: by polygon IoU if rotated, and within its class if labelled.

    only: marks the ships that count; a detection of another ship is neither a hit nor false
    convention: takes the place of that in `scoring`
    """
    convention = convention or scoring.convention
    if detections.labels is None:
        return match_as_one_class(images, detections, scoring, only, convention)
    labels = ship_labels(images, detections.classes)
    by_class = {}
    for label, name in enumerate(detections.classes):
        own = detections.take(detections.labels == label)
        marked = None if only is None else only[labels == label]
        by_class[name] = match_as_one_class(
            with_class_alone(images, name), own, scoring, marked, convention
        )
    return _pooled(by_class, labels)


def with_class_alone(images: Sequence[Image], name: str) -> list[Image]:
    return [
        replace(image, ships=[s for s in image.ships if s.label.lower() == name.lower()])
        for image in images
    ]


def ship_labels(images: Sequence[Image], classes: Sequence[str]) -> np.ndarray:
    """Returns each ship's index into `classes`, or -1 for another class."""
    places = {name.lower(): at for at, name in enumerate(classes)}
    return np.array([places.get(s.label.lower(), -1) for i in images for s in i.ships], int)


def _pooled(by_class: dict[str, Matches], labels: np.ndarray) -> Matches:
    classes, counted, ships = list(by_class.values()), np.zeros(len(labels), bool), []
    for label, matches in enumerate(classes):
        own = np.flatnonzero(labels == label)
        counted[own] = matches.counted
        ships.append(np.append(own, -1)[matches.ship])
    detections = Detections.joined([matches.detections for matches in classes])
    order = np.argsort(-detections.scores, kind="stable")
    return Matches(
        classes[0].convention,
        detections.take(order),
        np.concatenate(ships)[order],
        np.concatenate([matches.hit for matches in classes], axis=2)[..., order],
        np.concatenate([matches.ignored for matches in classes], axis=2)[..., order],
        np.sum([matches.ships for matches in classes], axis=0),
        np.any([matches.limited for matches in classes], axis=0),
        counted,
        by_class,
    )


def match_as_one_class(
    images: Sequence[Image],
    detections: Detections,
    scoring: Scoring,
    only: np.ndarray | None,
    convention: Rule,
) -> Matches:
    """Matches the detections whatever their labels, which they keep."""
    gt = GroundTruthBoxes(images, detections.box_type)
    area_px = box_areas(gt)
    if scoring.area == "file":
        area_px = np.where(np.isnan(gt.stated_area_px), area_px, gt.stated_area_px)
    difficult = gt.difficult & (scoring.difficult == "ignore")
    uncounted = gt.crowd | difficult  # any number of detections may match these
    counted = _in_size_ranges(area_px) & ~uncounted & (True if only is None else only)

    limited = np.bincount(detections.image, minlength=len(images)) > scoring.max_detections
    ranked = detections.take(_best_first(detections, limited, scoring.max_detections))
    pairs = overlapping(ranked, gt, IOUS[0])
    if difficult.any():
        pairs = _settle_difficult(pairs, difficult, gt.crowd)
    if convention in ("yolo", "dota"):  # a detection gets no second choice if its ship is taken
        pairs = pairs.closest()
    thresholds = np.nextafter(IOUS, 1) if convention == "dota" else IOUS  # it asks for more

    hit = np.zeros((len(SIZES), len(IOUS), len(ranked.scores)), bool)
    ignored = np.repeat(~_in_size_ranges(box_areas(ranked))[:, None], len(IOUS), axis=1)
    ship = np.full(len(ranked.scores), -1)
    for rows, matched, counts, chosen in _assign(
        pairs, ranked.image, counted, uncounted, thresholds
    ):
        ship[rows] = chosen
        hit[..., rows] = matched & counts
        ignored[..., rows] = np.where(matched, ~counts, ignored[..., rows])

    per_image = np.diff(np.pad(counted.cumsum(axis=1), ((0, 0), (1, 0)))[:, gt.first_of_image])
    return Matches(convention, ranked, ship, hit, ignored, per_image, limited, counted[0])


def match_per_class(
    images: Sequence[Image],
    detections: Detections,
    scoring: Scoring,
    *,
    convention: Rule | None = None,
) -> dict[str, Matches]:
    """Matches each of `detections.classes` alone, with its own limit on detections."""
    if detections.labels is None:
        raise ValueError("these detections have no labels")
    return match(images, detections, scoring, convention=convention).by_class


def nearest_ships(
    images: Sequence[Image], detections: Detections, min_iou: float
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the ship that each detection overlaps most, and the IoU; -1 and 0 below `min_iou`."""
    gt = GroundTruthBoxes(images, detections.box_type)
    pairs = overlapping(detections, gt, min_iou).closest()
    ship, iou = np.full(len(detections.scores), -1), np.zeros(len(detections.scores))
    ship[pairs.detection], iou[pairs.detection] = pairs.ship, pairs.iou
    return ship, iou


def _in_size_ranges(area_px: np.ndarray) -> np.ndarray:
    return np.stack([(area_px >= low) & (area_px <= high) for low, high in SIZES.values()])


def _rank_in_group(groups: np.ndarray) -> np.ndarray:
    """Numbers the members of each group 0, 1, 2 and so on, in the order in which they stand."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return rank


def _best_first(detections: Detections, limited: np.ndarray, limit: int) -> np.ndarray:
    """Returns each image's best rows, by falling score, then image, then row, as in pycocotools."""
    by_image = np.argsort(detections.image, kind="stable")
    negated = -detections.scores[by_image]
    # NumPy's stable sort takes twice as long as these two quick ones. The second settles ties.
    order = np.argsort(negated)
    tie_group = np.cumsum(np.diff(negated[order], prepend=negated[order[:1]]) != 0)
    order = by_image[np.sort(tie_group << 32 | order) & (2**32 - 1)]
    image = detections.image[order]
    crowded = np.flatnonzero(limited[image])
    return np.delete(order, crowded[_rank_in_group(image[crowded]) >= limit])


def _settle_difficult(pairs: Pairs, difficult: np.ndarray, crowd: np.ndarray) -> Pairs:
    """Applies VOC's rule: a detection goes to a difficult ship just if it overlaps that most."""
    closest = pairs.take(~crowd[pairs.ship]).closest()
    excused = closest.take(difficult[closest.ship])
    free = ~difficult[pairs.ship] & ~np.isin(pairs.detection, excused.detection)
    return Pairs(
        *map(np.concatenate, zip(pairs.take(free | crowd[pairs.ship]), excused, strict=True))
    )


def _assign(
    pairs: Pairs, image: np.ndarray, counted: np.ndarray, shared: np.ndarray, thresholds: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """Applies COCO's rule: by falling score, a detection takes the free ship that it overlaps most,
    and prefers one that counts. A `shared` ship stays free.

    In each turn, every image's next detection chooses. The turn yields those detections, whether
    each matched, whether its ship counts, and its ship at IoU 0.5.
    """
    choosers, chooser_of_pair = np.unique(pairs.detection, return_inverse=True)
    turn = _rank_in_group(image[choosers])[chooser_of_pair]
    order = np.lexsort((pairs.ship, pairs.iou, pairs.detection, turn))
    taken = np.zeros((len(SIZES), len(IOUS), len(shared)), bool)
    for start, end in pairwise(np.cumsum([0, *np.bincount(turn)])):
        now = order[start:end]
        ship = pairs.ship[now]
        rows, firsts = np.unique(pairs.detection[now], return_index=True)
        free = (pairs.iou[now] >= thresholds[:, None]) & ~taken[..., ship]
        # A detection's pairs stand in rising order of IoU, so a later place is a better one.
        merit = np.arange(len(now), dtype=np.int32) + len(now) * counted[:, None, ship]
        best = np.maximum.reduceat(np.where(free, merit, -1), firsts, axis=2)
        matched = best >= 0
        size, iou, _ = matched.nonzero()
        chosen = ship[best[matched] % len(now)]
        taken[size, iou, chosen] = ~shared[chosen]
        yield rows, matched, best >= len(now), ship[best[0, 0] % len(now)]
