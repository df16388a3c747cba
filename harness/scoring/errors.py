"""Why a model fails: its errors by kind at IoU 0.5, and the AP50 that each kind costs it.

The kinds and their mending follow TIDE (Bolya et al., 2020), for one class.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.data.dataset import Image
from harness.scoring.matching import IOUS, Matches, nearest_ships
from harness.scoring.metrics import ap_of_hits

NEAR_IOU = 0.1


@dataclass(frozen=True)
class Errors:
    counts: dict[str, int]  # at the threshold
    costs: dict[str, float | None]  # over all detections


def errors(images: Sequence[Image], matches: Matches, threshold: float | None) -> Errors:
    counted, hit = ~matches.ignored[0, 0], matches.hit[0, 0]
    nearest, overlap = nearest_ships(images, matches.found, NEAR_IOU)
    false = counted & ~hit
    kinds = {
        "background": false & (overlap < NEAR_IOU),
        "poor_box": false & (overlap >= NEAR_IOU) & (overlap < IOUS[0]),
        "duplicate": false & (overlap >= IOUS[0]),
    }
    # Mended, the best poor box of a ship that nothing found is a hit. The other ones go.
    poor = np.flatnonzero(kinds["poor_box"] & ~np.isin(nearest, matches.ship[hit]))
    mended = np.zeros_like(hit)
    mended[poor[np.unique(nearest[poor], return_index=True)[1]]] = True
    ships = int(matches.ships[0].sum())
    worlds = {
        "missed": (hit[counted], int(hit.sum() + mended.sum())),
        "background": (hit[counted & ~kinds["background"]], ships),
        "poor_box": ((hit | mended)[counted & ~kinds["poor_box"] | mended], ships),
        "duplicate": (hit[counted & ~kinds["duplicate"]], ships),
    }
    now = ap_of_hits(hit[counted], ships, matches.convention)
    costs = {
        kind: ap_of_hits(*world, matches.convention) - now if ships else None
        for kind, world in worlds.items()
    }
    kept = matches.found.scores >= (-np.inf if threshold is None else threshold)
    counts = {kind: int((rows & kept).sum()) for kind, rows in kinds.items()}
    return Errors({"missed": ships - int((hit & kept).sum()), **counts}, costs)
