"""Made-up detections, for benchmarks of scoring."""

from collections.abc import Sequence

import numpy as np

from harness.data.dataset import Image
from harness.scoring.detections import Detections


def detections(images: Sequence[Image], each: int, seed: int = 0) -> Detections:
    """In every image, three rough boxes on each ship, and false ones up to `each` in all."""
    rng, boxes, scores = np.random.default_rng(seed), [], []
    for image in images:
        ships = np.array([ship.box_xywh for ship in image.ships]).reshape(-1, 4).repeat(3, 0)[:each]
        near = abs(ships + rng.normal(0, 0.1, ships.shape) * np.tile(ships[:, 2:], 2))
        false = rng.uniform(
            [0, 0, 4, 4], [image.width, image.height, 60, 60], (each - len(near), 4)
        )
        boxes += [near, false]
        scores += [rng.uniform(0.2, 1, len(near)), rng.uniform(0, 0.5, len(false))]
    owners = np.arange(len(images)).repeat(each)
    return Detections(owners, np.vstack(boxes).round(2), np.concatenate(scores).round(5))
