"""Metrics from matches. Each is a fraction from 0 to 1, or None where it is undefined."""

import numpy as np
from msgspec import Struct

from harness.scoring.matching import SIZES, Matches
from protocols.schema import Convention

RECALLS = np.linspace(0, 1, 101)
THRESHOLDS, SMOOTHING = np.linspace(0, 1, 1000), 101
Point = tuple[float | None, float | None, float | None, float | None]  # P, R, F1 and threshold


class Metrics(Struct, frozen=True):
    ap: float | None
    ap50: float | None
    ap75: float | None
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    threshold: float | None  # the score at which precision and recall are read
    ships: int
    limited_images: int


def measure(matches: Matches, threshold: float | None) -> Metrics:
    """Precision and recall are at IoU 0.5 and `threshold`; or, with None, at the best F1."""
    by_size = [_average_precisions(matches, size) for size in range(len(SIZES))]
    ap, small, medium, large = (None if each is None else float(each.mean()) for each in by_size)
    every = by_size[0]
    ap50, ap75 = (None, None) if every is None else (float(every[0]), float(every[5]))

    counted, ships = ~matches.ignored[0, 0], int(matches.ships[0].sum())
    scores, hits = matches.found.scores[counted], matches.hit[0, 0, counted]
    if threshold is None and len(scores) and ships and matches.convention != "coco":
        point = _smoothed_best_point(scores, hits, ships)
    else:
        point = _point(scores, hits, ships, threshold)
    return Metrics(ap, ap50, ap75, small, medium, large, *point, ships, matches.limited_images)


def _average_precisions(matches: Matches, size: int) -> np.ndarray | None:
    ships = int(matches.ships[size].sum())
    rows = zip(matches.hit[size], matches.ignored[size], strict=True)
    areas = (ap_of_hits(hit[~ignored], ships, matches.convention) for hit, ignored in rows)
    return np.fromiter(areas, float) if ships else None


def ap_of_hits(hits: np.ndarray, ships: int, convention: Convention) -> float:
    """From whether each detection, best first, is a hit."""
    at = np.flatnonzero(hits)
    return average_precision(at - np.arange(len(at)), len(hits) - len(at), ships, convention)


def precision_curve(matches: Matches) -> np.ndarray:
    """At IoU 0.5 and each of RECALLS."""
    hits = matches.hit[0, 0, ~matches.ignored[0, 0]]
    return _at_recalls(*_curve(hits, max(int(matches.ships[0].sum()), 1)))


def _at_recalls(recall: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The best precision at each of RECALLS or beyond."""
    return np.append(_envelope(precision), 0)[np.searchsorted(recall, RECALLS)]


def average_precision(before: np.ndarray, false: int, ships: int, convention: Convention) -> float:
    """From how many false detections come `before` each hit, and how many there are in all.

    docs/metrics.md sets the three conventions apart.
    """
    if not len(before):
        return 0.0
    found = np.arange(1, len(before) + 1)
    recall, precision = found / ships, found / (found + before)
    if convention == "coco":
        return float(_at_recalls(recall, precision).mean())
    # The curve joins each hit to the last detection before the next one.
    sunk = found / (found + np.append(before[1:], false))
    points = np.c_[precision, sunk].ravel()
    # Past the last recall, YOLOv9's curve slopes down to a recall of 1. Ultralytics' drops at once.
    end = recall[-1] if convention == "ultralytics" else 1
    recalls = np.r_[0, 0, recall.repeat(2), end, 1]
    heights = _envelope(np.r_[1, float(before[0] == 0), points, 0, 0])
    return float(np.trapezoid(np.interp(RECALLS, recalls, heights), RECALLS))


def _envelope(precision: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(precision[::-1])[::-1]


def _curve(hits: np.ndarray, ships: int) -> tuple[np.ndarray, np.ndarray]:
    found = np.cumsum(hits)
    return found / ships, found / np.arange(1, len(hits) + 1)


def _point(scores: np.ndarray, hits: np.ndarray, ships: int, threshold: float | None) -> Point:
    if threshold is None and len(scores):
        f1s = 2 * np.cumsum(hits) / (ships + np.arange(1, len(hits) + 1))
        can_cut = np.append(scores[1:] < scores[:-1], True)  # no threshold parts equal scores
        threshold = float(scores[np.where(can_cut, f1s, -1).argmax()])
    kept = hits if threshold is None else hits[scores >= threshold]
    found = int(kept.sum())
    recall, f1 = (found / ships, 2 * found / (ships + len(kept))) if ships else (None, None)
    return found / len(kept) if len(kept) else None, recall, f1, threshold


def _smoothed_best_point(scores: np.ndarray, hits: np.ndarray, ships: int) -> Point:
    """YOLO interpolates both curves at 1,000 thresholds, and takes the peak of a smoothed F1."""
    recall, precision = (
        np.interp(THRESHOLDS, scores[::-1], curve[::-1], right=above_all)
        for curve, above_all in zip(_curve(hits, ships), (0, 1), strict=True)
    )
    f1 = 2 * precision * recall / (precision + recall + 1e-16)
    smoothed = np.convolve(
        np.pad(f1, SMOOTHING // 2, "edge"), np.ones(SMOOTHING) / SMOOTHING, "valid"
    )
    at = smoothed.argmax()
    return float(precision[at]), float(recall[at]), float(f1[at]), float(THRESHOLDS[at])
