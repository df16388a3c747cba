import numpy as np
import pytest

from harness.data.dataset import Image, Ship
from harness.scoring.detections import Detections
from harness.scoring.errors import errors
from harness.scoring.matching import match
from harness.scoring.metrics import measure
from protocols.schema import Scoring

IMAGES = [Image("a", [Ship((x, 0, 10, 10), "ship") for x in (0, 100, 200, 300)])]
# Background, a hit, its duplicate, a poor box on the second ship, and a hit on the third.
BOXES = np.array([[x, 0, 10, 10.0] for x in (500, 0, 1, 106, 200)])
FOUND = Detections(np.zeros(5, int), BOXES, np.array([0.9, 0.8, 0.7, 0.6, 0.5]))


def test_each_kind_of_error_and_its_cost():
    result = errors(IMAGES, match(IMAGES, FOUND, Scoring()), threshold=0.55)
    assert result.counts == {"missed": 3, "background": 1, "poor_box": 1, "duplicate": 1}
    now = 26 * 1 / 2 + 25 * 2 / 5
    mended = {
        "missed": 34 * 1 / 2 + 33 * 2 / 5,  # of three ships
        "background": 26 * 1 + 25 * 2 / 4,
        "poor_box": 76 * 3 / 5,
        "duplicate": 51 * 1 / 2,
    }
    assert result.costs == pytest.approx({kind: (ap - now) / 101 for kind, ap in mended.items()})


def test_ap_on_some_ships_ignores_detections_of_the_others():
    only_third = match(IMAGES, FOUND, Scoring(), only=np.array([False, False, True, False]))
    assert measure(only_third, None).ap50 == pytest.approx(1 / 4)
