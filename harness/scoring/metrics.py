"""Metrics from matches. Each is a fraction from 0 to 1, or None where it is undefined."""

import numpy as np
from msgspec import Struct

from harness.scoring.matching import IOUS, SIZES, Matches

RECALLS = np.linspace(0, 1, 101)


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

    counted, ships = ~matches.ignored[0, 0], int(matches.ships[0])
    scores, hits = matches.scores[counted], matches.hit[0, 0, counted]
    if threshold is None and len(scores):
        threshold = _best_threshold(scores, hits, ships)
    kept = hits if threshold is None else hits[scores >= threshold]
    found = int(kept.sum())
    precision = found / len(kept) if len(kept) else None
    recall, f1 = (found / ships, 2 * found / (ships + len(kept))) if ships else (None, None)
    return Metrics(
        ap, ap50, ap75, small, medium, large, precision, recall, f1, threshold, ships,
        matches.limited_images,
    )  # fmt: skip


def _average_precisions(matches: Matches, size: int) -> np.ndarray | None:
    """At each IoU: the mean, over 101 recalls, of the best precision at that recall or more."""
    ships = matches.ships[size]
    if not ships:
        return None
    result = np.zeros(len(IOUS))
    for index, (hit, ignored) in enumerate(
        zip(matches.hit[size], matches.ignored[size], strict=True)
    ):
        seen = np.flatnonzero(hit[~ignored]) + 1  # precision peaks only where a ship is found
        found = np.arange(1, len(seen) + 1)
        envelope = np.maximum.accumulate((found / seen)[::-1])[::-1]
        result[index] = np.append(envelope, 0)[np.searchsorted(found / ships, RECALLS)].mean()
    return result


def _best_threshold(scores: np.ndarray, hits: np.ndarray, ships: int) -> float:
    f1 = 2 * np.cumsum(hits) / (ships + np.arange(1, len(hits) + 1))
    can_cut = np.append(scores[1:] < scores[:-1], True)  # no threshold parts equal scores
    return float(scores[np.where(can_cut, f1, -1).argmax()])
