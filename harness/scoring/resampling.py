"""A metric on bootstrap resamples of the test images, from matches that are made once."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array

from harness.data.dataset import Image
from harness.data.leaks.grouping import groups
from harness.scoring.matching import SIZES, Matches
from harness.scoring.metrics import average_precision, is_average_recall, split_plain_false
from protocols.metrics import METRICS, Accuracy

RESAMPLES = 1000
CHUNK = 50


def bootstrap_weights(
    images: Sequence[Image], resamples: int = RESAMPLES
) -> tuple[np.ndarray, int]:
    """Returns how often each resample holds each image, and the number of independent units.

    A scene's tiles are drawn together. The draws depend on the images alone, so that two models'
    resamples pair up, even if one is read from a stored baseline.
    """
    units, unit_of_image = np.unique(groups(images), return_inverse=True)
    rng = np.random.RandomState(0)  # unlike the newer generator's, its stream never changes
    draws = (rng.randint(len(units), size=len(units), dtype=np.int64) for _ in range(resamples))
    counts = [np.bincount(draw, minlength=len(units)).astype(np.int32) for draw in draws]
    return np.stack(counts)[:, unit_of_image], len(units)


def resampled(
    matches: Matches, weights: np.ndarray, metric: Accuracy, threshold: float | None
) -> np.ndarray:
    """Returns the metric on each resample, with NaN where it is undefined.

    Precision, recall and F1 stay at `threshold`.
    """
    if matches.by_class:
        return resampled_per_class(matches.by_class, weights, metric, threshold)
    size, ious = list(SIZES).index(METRICS[metric].sizes), list(METRICS[metric].ious)
    if not ious:
        return _at_threshold(matches, weights, metric, threshold)
    if is_average_recall(metric):
        hits = _weighted_count(matches, weights, matches.hit[size, ious].sum(axis=0))
        return _ratio(hits / len(ious), weights @ matches.ships[size])
    return np.fromiter(_average_precisions(matches, weights, size, ious), float)


def resampled_per_class(
    matches: Mapping[str, Matches], weights: np.ndarray, metric: Accuracy, threshold: float | None
) -> np.ndarray:
    """Returns the mean over classes on each resample, without those that have no ship in it."""
    values = np.stack([resampled(one, weights, metric, threshold) for one in matches.values()])
    counts = np.stack([weights @ one.ships[0] > 0 for one in matches.values()]) & ~np.isnan(values)
    return _ratio(values.sum(axis=0, where=counts), counts.sum(axis=0))


def _average_precisions(
    matches: Matches, weights: np.ndarray, size: int, ious: list[int]
) -> Iterator[float]:
    hit, ignored = matches.hit[size, ious], matches.ignored[size, ious]
    image = matches.detections.image
    false, others = split_plain_false(hit, ignored)
    gaps = np.searchsorted(others, false)
    ones = np.ones(len(gaps), np.int32)
    false_in_gap = csr_array((ones, (gaps, image[false])), (len(others) + 1, weights.shape[1]))
    hits = [np.flatnonzero(row) for row in hit[:, others]]
    misses = ~(hit | ignored)[:, others]
    for chunk in np.split(weights, range(CHUNK, len(weights), CHUNK)):
        falses = np.cumsum((false_in_gap @ chunk.T).T, axis=1)
        for weight, false_before in zip(chunk, np.ascontiguousarray(falses), strict=True):
            ships, copies = int(weight @ matches.ships[size]), weight[image[others]]
            total = 0.0
            for at, miss in zip(hits, misses, strict=True) if ships else ():
                wrong = false_before + np.cumsum(np.concatenate([copies * miss, [0]]))
                before = np.repeat(wrong[at], copies[at])
                total += average_precision(before, int(wrong[-1]), ships, matches.convention)
            yield total / len(ious) if ships else np.nan


def _at_threshold(
    matches: Matches, weights: np.ndarray, metric: Accuracy, threshold: float | None
) -> np.ndarray:
    lowest = -np.inf if threshold is None else threshold
    kept = ~matches.ignored[0, 0] & (matches.detections.scores >= lowest)
    hits = _weighted_count(matches, weights, kept & matches.hit[0, 0])
    claimed, ships = _weighted_count(matches, weights, kept), weights @ matches.ships[0]
    return _ratio(
        hits, {"precision": claimed, "recall": ships, "f1": (claimed + ships) / 2}[metric]
    )


def _weighted_count(matches: Matches, weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sums a whole number for each detection over each resample."""
    return weights @ np.bincount(matches.detections.image, counts, weights.shape[1]).astype(int)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 0)
