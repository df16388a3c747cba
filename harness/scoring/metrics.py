"""Metrics from matches. Each is a fraction from 0 to 1, or None where it is undefined."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from harness.scoring.matching import SIZES, Matches, Rule
from protocols.metrics import ACCURACY, METRICS

RECALLS = np.linspace(0, 1, 101)
DOTA_RECALLS = np.arange(0, 1.1, 0.1)  # with the devkit's rounding: a recall of 0.3 is below [3]
THRESHOLDS, SMOOTHING = np.linspace(0, 1, 1000), 101


class Metrics(Struct, frozen=True):
    ap: float | None
    ap50: float | None
    ap75: float | None
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
    ar: float | None
    ar_small: float | None
    ar_medium: float | None
    ar_large: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    threshold: float | None  # the score at which precision and recall are read
    ships: int
    limited_images: int  # how many had more detections than the limit


class _Point(NamedTuple):
    precision: float | None
    recall: float | None
    f1: float | None
    threshold: float | None


class _Ranking(NamedTuple):
    """One class's detections at IoU 0.5, best first, without the ignored ones."""

    scores: np.ndarray
    hits: np.ndarray
    ships: int

    @classmethod
    def of(cls, matches: Matches) -> _Ranking:
        counted = ~matches.ignored[0, 0]
        scores, hits = matches.detections.scores[counted], matches.hit[0, 0][counted]
        return cls(scores, hits, int(matches.ships[0].sum()))


def measure(matches: Matches, threshold: float | None) -> Metrics:
    """Precision and recall are at IoU 0.5 and `threshold`; or, with None, at the best F1.

    For matches of several classes, each metric is the mean over the classes.
    """
    if matches.by_class:
        return measure_per_class(matches.by_class, threshold)[0]
    return _measure_classes([matches], threshold)[0]


def measure_per_class(
    matches: Mapping[str, Matches], threshold: float | None
) -> tuple[Metrics, dict[str, Metrics]]:
    """Returns the mean over classes, and each class's metrics.

    As in COCO, a mean leaves out the classes that have no ground truth. With no `threshold`, all
    classes share the one at which their mean F1 is best.
    """
    classes = _measure_classes(list(matches.values()), threshold)
    means = {name: _mean(getattr(one, name) for one in classes if one.ships) for name in ACCURACY}
    mean = Metrics(
        **means,
        threshold=classes[0].threshold,
        ships=sum(one.ships for one in classes),
        limited_images=int(np.any([one.limited for one in matches.values()], axis=0).sum()),
    )
    return mean, dict(zip(matches, classes, strict=True))


def is_average_recall(metric: str) -> bool:
    return metric.partition("_")[0] == "ar"


def _mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def _measure_classes(classes: Sequence[Matches], threshold: float | None) -> list[Metrics]:
    rankings = [_Ranking.of(matches) for matches in classes]
    can_peak = any(ranking.ships and len(ranking.scores) for ranking in rankings)
    if threshold is None and can_peak and classes[0].convention in ("yolo", "ultralytics"):
        points = _smoothed_best_points(rankings)
    else:
        threshold = _best_threshold(rankings) if threshold is None else threshold
        points = [_point(ranking, threshold) for ranking in rankings]
    return [
        Metrics(
            **_averages(matches),
            **point._asdict(),
            ships=int(matches.ships[0].sum()),
            limited_images=int(matches.limited.sum()),
        )
        for matches, point in zip(classes, points, strict=True)
    ]


def _averages(matches: Matches) -> dict[str, float | None]:
    """Returns every AP and average recall of the registry."""
    by_size = {name: _at_each_iou(matches, size) for size, name in enumerate(SIZES)}
    averages = {}
    for name in ACCURACY:
        if ious := list(METRICS[name].ious):
            values, row = by_size[METRICS[name].sizes], int(is_average_recall(name))
            averages[name] = None if values is None else float(values[row, ious].mean())
    return averages


def _at_each_iou(matches: Matches, size: int) -> np.ndarray | None:
    """Returns a row of APs and a row of recalls, or None if no ship is of that size."""
    if not (ships := int(matches.ships[size].sum())):
        return None
    false, others = split_plain_false(matches.hit[size], matches.ignored[size])
    false_before, plain_false = np.searchsorted(false, others), len(false)
    values = []
    for hit, ignored in zip(
        matches.hit[size].take(others, 1), matches.ignored[size].take(others, 1), strict=True
    ):
        wrong = ~(hit | ignored)
        before = (false_before + np.cumsum(wrong))[hit]
        ap = average_precision(before, plain_false + int(wrong.sum()), ships, matches.convention)
        values.append((ap, len(before) / ships))
    return np.transpose(values)


def split_plain_false(hit: np.ndarray, ignored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the detections that are false at every IoU, and the others that count at any.

    Most are of the first kind, and only their number before each of the others matters.
    """
    false = ~(hit.any(axis=0) | ignored.any(axis=0))
    return np.flatnonzero(false), np.flatnonzero(~false & ~ignored.all(axis=0))


def ap_of_hits(hits: np.ndarray, ships: int, convention: Rule) -> float:
    """Returns the AP, from whether each detection, best first, is a hit."""
    at = np.flatnonzero(hits)
    return average_precision(at - np.arange(len(at)), len(hits) - len(at), ships, convention)


def precision_curve(matches: Matches) -> np.ndarray:
    """Returns the precision at IoU 0.5 and each of RECALLS; with classes, the mean curve."""
    if curves := [precision_curve(one) for one in matches.by_class.values() if one.ships[0].any()]:
        return np.mean(curves, axis=0)
    _, hits, ships = _Ranking.of(matches)
    return _at_recalls(*_curve(hits, max(ships, 1)), RECALLS)


def _at_recalls(recall: np.ndarray, precision: np.ndarray, recalls: np.ndarray) -> np.ndarray:
    """Returns the best precision at each of `recalls` or beyond."""
    return np.append(_envelope(precision), 0)[np.searchsorted(recall, recalls)]


def average_precision(before: np.ndarray, false: int, ships: int, convention: Rule) -> float:
    """Returns the AP, from how many false detections come `before` each hit, and how many in all.

    docs/metrics.md sets the conventions apart.
    """
    if not len(before):
        return 0.0
    hits = np.arange(1, len(before) + 1)
    recall, precision = hits / ships, hits / (hits + before)
    if convention in ("coco", "dota"):
        recalls = RECALLS if convention == "coco" else DOTA_RECALLS
        return float(_at_recalls(recall, precision, recalls).mean())
    # The curve joins each hit to the last detection before the next one.
    sunk = hits / (hits + np.append(before[1:], false))
    points = np.c_[precision, sunk].ravel()
    # Past the last recall, YOLOv9's curve slopes down to a recall of 1. Ultralytics' drops at once.
    end = recall[-1] if convention == "ultralytics" else 1
    recalls = np.r_[0, 0, recall.repeat(2), end, 1]
    heights = _envelope(np.r_[1, float(before[0] == 0), points, 0, 0])
    return float(np.trapezoid(np.interp(RECALLS, recalls, heights), RECALLS))


def _envelope(precision: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(precision[::-1])[::-1]


def _curve(hits: np.ndarray, ships: int) -> tuple[np.ndarray, np.ndarray]:
    true_positives = np.cumsum(hits)
    return true_positives / ships, true_positives / np.arange(1, len(hits) + 1)


def _best_threshold(rankings: Sequence[_Ranking]) -> float | None:
    """Returns the highest score at which the mean F1 is best. F1 rises only at a hit's score."""
    tops = [ranking.scores[:1] for ranking in rankings]
    candidates = np.unique(np.concatenate([*tops, *(r.scores[r.hits] for r in rankings)]))[::-1]
    total = np.zeros(len(candidates))
    for scores, hits, ships in rankings:
        if ships:
            kept, right = (
                np.searchsorted(-s, -candidates, "right") for s in (scores, scores[hits])
            )
            total += 2 * right / (ships + kept)
    return float(candidates[total.argmax()]) if len(candidates) else None


def _point(ranking: _Ranking, threshold: float | None) -> _Point:
    scores, hits, ships = ranking
    kept = hits if threshold is None else hits[scores >= threshold]
    right = int(kept.sum())
    recall, f1 = (right / ships, 2 * right / (ships + len(kept))) if ships else (None, None)
    return _Point(right / len(kept) if len(kept) else None, recall, f1, threshold)


def _smoothed_best_points(rankings: Sequence[_Ranking]) -> list[_Point]:
    """YOLO interpolates both curves at 1,000 thresholds, and takes the peak of a smoothed F1."""
    curves = {}
    for label, (scores, hits, ships) in enumerate(rankings):
        if ships and len(scores):
            recall, precision = (
                np.interp(THRESHOLDS, scores[::-1], curve[::-1], right=above_all)
                for curve, above_all in zip(_curve(hits, ships), (0, 1), strict=True)
            )
            f1 = 2 * precision * recall / (precision + recall + 1e-16)
            curves[label] = np.stack([precision, recall, f1, THRESHOLDS])
    padded = np.pad(sum(curve[2] for curve in curves.values()), SMOOTHING // 2, "edge")
    peak = np.convolve(padded, np.ones(SMOOTHING) / SMOOTHING, "valid").argmax()
    return [
        _Point(*curves[label][:, peak].tolist())
        if label in curves
        else _point(ranking, float(THRESHOLDS[peak]))
        for label, ranking in enumerate(rankings)
    ]
