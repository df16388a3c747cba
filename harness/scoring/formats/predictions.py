"""What every reader of predictions returns: columns that are not yet paired with ground truth."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from harness import rotated_geometry
from protocols.errors import InputError

Key = int | str
Angle = Literal["auto", "radians_cw", "radians_ccw", "degrees_cw", "degrees_ccw"]
Numbering = Literal["id", "from_0", "from_1"]  # the ground truth's ids, or places in its list
QUOTED_CHARACTERS = 80


class ImageKey(NamedTuple):
    """How predictions name an image. A bare `image_id` may be an id or a name."""

    image_id: Key | None
    file_name: str | None = None


class Coded[Value: Hashable]:
    """A column of repeated values, held as its distinct `values` and each row's index into them."""

    def __init__(self, column: Sequence[Value]) -> None:
        index = {value: at for at, value in enumerate(dict.fromkeys(column))}
        self.values = list(index)
        self.rows = np.zeros(len(column), int)
        if len(index) > 1:
            self.rows = np.fromiter(map(index.__getitem__, column), int, len(column))


@dataclass
class Predictions:
    """There are `boxes_xywh`, or `corners`, or both."""

    images: list[ImageKey]  # these include any that the source lists with no detection
    image: np.ndarray  # each detection's index into `images`
    categories: Coded  # of numbers, names, or None
    scores: np.ndarray
    boxes_xywh: np.ndarray | None = None
    corners: np.ndarray | None = None
    numbering: Numbering = "id"  # what a class number usually means in this form
    class_names: dict[str, str] = field(default_factory=dict)  # by number, if the source has them
    sizes: dict[int, tuple[float, float]] = field(default_factory=dict)  # of `images`, if stated
    in_shares: bool = False  # whether coordinates are shares of the image's sides
    angle: Angle | None = None  # how the fifth number of each box was read


def as_matrix(rows: Sequence[Sequence[float]], width: int) -> np.ndarray:
    return np.fromiter(chain.from_iterable(rows), float, width * len(rows)).reshape(-1, width)


def quoted(text: object) -> str:
    """Shortens a user's text for an error message."""
    shown = str(text)
    return f'"{shown[:QUOTED_CHARACTERS]}{"..." * (len(shown) > QUOTED_CHARACTERS)}"'


def five_number_corners(
    boxes: np.ndarray, angle: Angle, in_degrees: Angle | None, where: str
) -> tuple[np.ndarray, Angle]:
    """Converts centres, sides and angles to corners, and says how it read the angles.

    Toolboxes that use radians turn clockwise. Those that use degrees differ, so `in_degrees` is
    the direction that is usual in the source's form, if there is one.
    """
    largest = np.nan_to_num(np.abs(boxes[:, 4])).max(initial=0)
    if angle == "auto" and largest <= np.pi + 0.01:
        angle = "radians_cw"
    elif angle == "auto" and in_degrees and largest > 2 * np.pi + 0.01:
        angle = in_degrees
    elif angle == "auto":
        raise InputError(
            f"the angles in {where} reach {largest:g}, and toolboxes differ in how they turn.",
            "Say how:  angle=degrees_cw (OpenCV), angle=degrees_ccw (Detectron2), "
            "angle=radians_cw (MMRotate) or angle=radians_ccw",
        )
    if (negative := (boxes[:, 2:4] < 0).any(axis=1)).any():
        row = negative.argmax()
        raise InputError(
            f"{where}: detection {row + 1} has the box {boxes[row].tolist()}.",
            "A rotated box is its centre's x and y, two sides that are not negative, and an angle.",
        )
    unit, direction = angle.split("_")
    to_radians = (np.pi / 180 if unit == "degrees" else 1) * (1 if direction == "cw" else -1)
    with np.errstate(invalid="ignore"):  # a number that is not finite is refused later
        return rotated_geometry.xywhr_to_corners(boxes * [1, 1, 1, 1, to_radians]), angle
