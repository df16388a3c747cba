"""Finds images that share pixels, whatever their names: speckle is as unique as a fingerprint.

Two images overlap if several of their marks have equal codes, all at one shift and orientation.
That survives cropping, mirrors, quarter turns, a change of brightness and mild JPEG. It does not
survive resizing, so finding no overlap never shows that an image is unseen.
"""

import zlib
from collections.abc import Sequence
from functools import cache

import numpy as np

from harness.data.leaks.fingerprints import COLUMNS, MARK, ROWS, pack_signs
from harness.data.leaks.rules import Rules
from harness.data.leaks.search import BATCH, ranges

MIN_VOTES = 3
# A code that more marks have is common. It may come from densely cut windows, but also from
# padding or a logo. So more such codes must agree, and at no shift, where a logo lies, most must.
MAX_SHARERS, MIN_COMMON_VOTES, MIN_SHARE_IN_PLACE = 24, 12, 0.7
IMAGES_A_BATCH = 128

# The eight mirrors and quarter turns, as matrices on x and y. The first changes nothing.
TURNS = np.array(
    [np.diag([x, y])[:, ::swap] for swap in (1, -1) for x in (1, -1) for y in (1, -1)], np.int32
)
# RELATIVE_TURN[a, b] is the turn that does `a`, and then undoes `b`.
RELATIVE_TURN = np.array([[TURNS.tolist().index((b.T @ a).tolist()) for b in TURNS] for a in TURNS])


def overlaps(
    fingerprints: Sequence[bytes], rules: Rules, boundary: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns pairs of images, and the 2 x 3 matrices that map the first's pixels to the second's.

    With a `boundary`, the first image lies before that index, and the second does not. Where very
    many images overlap, each is paired with a sample of the others.
    """
    # The marks are put in a random order of images, so that the first sharers are a fair sample.
    checksums = np.array([zlib.crc32(fingerprint) for fingerprint in fingerprints])
    images = np.lexsort((checksums, np.arange(len(fingerprints)) >= (boundary or 0)))
    ordered = [fingerprints[image] for image in images.tolist()]
    marks = np.frombuffer(b"".join(ordered), MARK)
    counts = np.array([len(fingerprint) // MARK.itemsize for fingerprint in ordered], int)
    offsets = np.r_[0, np.cumsum(counts)]
    owners = np.repeat(np.arange(len(images), dtype=np.int32), counts)
    codes, turns = _canonical(marks["code"], rules.orientations)
    by_code, starts, stops, common = _sharers(codes, offsets[boundary or 0])
    if not rules.common_codes:
        stops[common] = 0

    asking = len(images) if boundary is None else boundary
    agreed = [np.empty((5, 0), int)]
    for image in range(0, asking, IMAGES_A_BATCH):
        batch = slice(offsets[image], offsets[min(image + IMAGES_A_BATCH, asking)])
        index, positions = ranges(starts[batch], stops[batch])
        own, other = index + batch.start, by_code[positions]
        turn = RELATIVE_TURN[turns[own], turns[other]]
        shift = _shifts(marks[own], marks[other], TURNS[turn])
        votes = np.stack([owners[own], owners[other], turn, *shift])
        agreed.append(_count_votes(votes, common[own], counts))
    first, second, turn, *shift = np.concatenate(agreed, axis=1)
    # A mark's x and y are those of a pixel's corner, and a mirror takes that to another corner.
    offset = np.stack(shift, axis=1) + (1 - TURNS[turn].sum(axis=2)) / 2
    return images[first], images[second], np.dstack([TURNS[turn], offset])


@cache
def _turned_halves() -> np.ndarray:
    """Tabulates, for each turn and each half of a code, the bits that it has in the turned code."""
    points = np.stack([COLUMNS, ROWS], axis=1)
    halves = np.arange(2**16, dtype="<u4")
    signs = np.unpackbits(np.r_[halves, halves << 16].view(np.uint8)).reshape(-1, 32)
    sources = [[points.tolist().index(point) for point in (points @ t).tolist()] for t in TURNS]
    return np.stack([pack_signs(signs.take(source, axis=1)).reshape(2, -1) for source in sources])


def _canonical(codes: np.ndarray, orientations: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the smallest form of each code under the turns, and the turn that gives it."""
    smallest, turns = codes.copy(), np.zeros(len(codes), np.uint8)
    for start in range(0, len(codes), BATCH):
        batch = slice(start, start + BATCH)
        high, low = np.divmod(codes[batch].astype(np.intp), 2**16)
        for turn in range(1, orientations):
            of_low, of_high = _turned_halves()[turn]
            turned = of_low[low] | of_high[high]
            np.putmask(turns[batch], turned < smallest[batch], turn)
            np.minimum(smallest[batch], turned, out=smallest[batch])
    return smallest, turns


def _sharers(codes: np.ndarray, first_candidate: int) -> tuple[np.ndarray, ...]:
    """Sorts the marks by code, and finds for each mark the later ones that have its code.

    Returns the order, the start and stop of each mark's sharers in it, and whether its code is
    common. Marks before `first_candidate` are nobody's sharers.
    """
    keys = codes.astype("<u8") << np.uint64(32)
    keys |= np.arange(len(codes), dtype=np.uint32)
    keys.sort()
    by_code, sorted_codes = keys.view("<u4").reshape(-1, 2).T
    starts, stops = np.zeros((2, len(codes)), np.int32)
    common = np.zeros(len(codes), bool)
    repeats = np.r_[False, sorted_codes[1:] == sorted_codes[:-1], False]
    run_starts, run_lasts = np.flatnonzero(repeats[1:] != repeats[:-1]).reshape(-1, 2).T
    for at in range(0, len(run_starts), BATCH):
        begin, end = run_starts[at : at + BATCH], run_lasts[at : at + BATCH] + 1
        run, positions = ranges(begin, end)
        members = by_code[positions].astype(np.intp)
        skipped = np.bincount(run[members < first_candidate], minlength=len(begin))
        start = np.maximum(positions + 1, (begin + skipped)[run])
        starts[members], stops[members] = start, np.minimum(start + MAX_SHARERS - 1, end[run])
        common[members] = (end - begin > MAX_SHARERS)[run]
    return by_code, starts, stops, common


def _shifts(own: np.ndarray, other: np.ndarray, turns: np.ndarray) -> list[np.ndarray]:
    """Returns the x and y to add to a turned mark to reach the other mark."""
    return [
        other[name] - turns[:, axis, 0] * own["x"] - turns[:, axis, 1] * own["y"]
        for axis, name in enumerate("xy")
    ]


def _count_votes(votes: np.ndarray, common: np.ndarray, mark_counts: np.ndarray) -> np.ndarray:
    """Returns the votes that enough marks cast. A column holds two images, a turn and a shift."""
    first, second, turn, dx, dy = votes
    pair, motion = (first * len(mark_counts) + second) * len(TURNS) + turn, (dx << 32) + dy
    order = np.lexsort((motion, pair))
    starts = np.flatnonzero(np.diff(pair[order], prepend=-1) | np.diff(motion[order], prepend=0))
    totals = np.diff(starts, append=len(order))
    common_votes = np.add.reduceat(common[order], starts, dtype=int)
    votes = votes[:, order[starts]]
    first, second, in_place = votes[0], votes[1], ~votes[2:].any(axis=0)
    evidence = (totals - common_votes) / MIN_VOTES + ~in_place * common_votes / MIN_COMMON_VOTES
    most_marks = totals >= np.maximum(MIN_SHARE_IN_PLACE * mark_counts[first], MIN_COMMON_VOTES)
    return votes[:, ((evidence >= 1) | most_marks) & (first != second)]
