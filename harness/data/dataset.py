"""A data set as the harness holds it. Boxes are x, y, width and height, in pixels."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct

from harness.store.identity import digest
from harness.task import PLAIN, Task
from protocols.errors import InputError

Box = tuple[float, float, float, float]


class Ship(Struct, frozen=True, array_like=True, gc=False):
    box_xywh: Box
    label: str
    area_px: float | None = None  # COCO's `area`, often a polygon's
    crowd: bool = False  # COCO's `iscrowd`: never trained on, neither a hit nor a miss
    difficult: bool = False  # VOC's flag; `scoring.difficult` says whether such a ship counts
    # For a rotated label, x and y of its four corners, clockwise as displayed. `box_xywh` is then
    # their hull, unless the file gives an upright box too.
    corners: tuple[float, ...] | None = None


class Image(Struct, frozen=True, gc=False):
    name: str  # the file's stem; where stems collide, its path below the data set's folder
    ships: list[Ship]
    file: str = ""  # empty where there are labels alone
    width: int = 0
    height: int = 0
    content: str = ""  # a hash of the file
    marks: bytes = b""  # to find overlaps by; see fingerprints.py
    id: int | str | None = None  # COCO's
    # The revision of the rules by which related images are found. The images in an old bundle or
    # gate baseline keep the revision that their numbers were computed with.
    overlap_rules: int = 1


class Problem(Struct, frozen=True):
    file: str
    what: str
    action: str


class Losses(Struct, frozen=True):
    """What reading lost or had to assume, where that could move a score."""

    images_left_out: int = 0  # torn, missing, unlabelled, or in no part that a data.yaml states
    images_as_background: int = 0  # those of a YOLO data set with no label file
    boxes_left_out: int = 0  # from the images that are kept
    images_of_other_size: int = 0  # their labels state another size, and no box shows which holds


class Dataset(Struct, frozen=True, dict=True):
    images: list[Image]
    parts: dict[str, list[str]]  # the makers' lists of names, such as "train" and "test"
    problems: list[Problem]
    class_ids: dict[str, str] = {}  # each class's name by its COCO id or YOLO index
    losses: Losses = Losses()
    # A part that only repeats another, as `val` often repeats `test`, with the name of that other.
    same_parts: dict[str, str] = {}
    set_aside: list[Problem] = []  # files that lie with the data set, and are no part of it

    @cached_property
    def ships(self) -> int:
        return sum(not ship.crowd for image in self.images for ship in image.ships)

    def with_images(self, name: str) -> Dataset:
        if not self.images[0].file:
            raise InputError(
                f"{name} has labels alone.", "Add the folder that holds its images too."
            )
        return self

    def named(self, names: Iterable[str]) -> list[Image]:
        wanted = set(names)
        return [image for image in self.images if image.name in wanted]


def content_digest(images: Sequence[Image], task: Task = PLAIN) -> str:
    """Covers names, pixels and labels, and not where the files lie.

    Classes and corners count only for a task that uses them.
    """
    plain = digest(
        [
            (image.name, image.content, [(s.box_xywh, s.area_px, s.crowd) for s in image.ships])
            for image in images
        ]
    )
    return plain if task == PLAIN else digest([plain, task, task_labels(images, task)])


def task_labels(images: Sequence[Image], task: Task) -> list[list[tuple[object, ...]]]:
    """Returns what the task reads of each ship beyond its upright box."""
    return [
        [(task.classes and s.label.lower(), task.rotated and s.corners) for s in image.ships]
        for image in images
    ]
