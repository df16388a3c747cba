"""Finds a data set inside the tree that its makers, or an exporter, wrote."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.data.pixels import SUFFIXES
from protocols.errors import InputError

MAX_DEPTH = 5
MAX_FOLDERS = 5000
IMAGE_FOLDERS = ("jpegimages", "images")
LABEL_FOLDERS = ("annotations", "annotations_new", "labels")
PART_FOLDER = re.compile(r"(train|val|valid|validation|test)(20\d\d)?", re.IGNORECASE)
CLASS_LISTS = ("data.yaml", "dataset.yaml", "classes.txt")


@dataclass(frozen=True)
class Layout:
    """Files are text paths, as there may be hundreds of thousands."""

    form: Literal["voc", "coco", "yolo"]
    root: Path
    images: list[str]  # empty for labels alone
    labels: list[str]
    lists: list[str]  # files that name the images of a part, or YOLO's classes


def file_stem(file: str) -> str:
    return file.rpartition(os.sep)[2].rpartition(".")[0]


def part_name(name: str) -> str:
    name = re.sub(r"^instances_|20\d\d$", "", name.lower())
    return "validation" if name in ("val", "valid") else name


def part_of(file: str, root: Path) -> str | None:
    """The part that a file's folders put it in, as in train/images/ or images/train/."""
    folders = file.removeprefix(str(root)).split(os.sep)[:-1]  # noqa: PTH206
    return next((part_name(each) for each in folders if PART_FOLDER.fullmatch(each)), None)


def find_layout(top: Path) -> Layout:
    found = list(_search(top))
    # SSDD ships each image up to a dozen times. Its plain boxes are these.
    plain = [each for each in found if each.root.parts[-2:] == ("BBox_SSDD", "voc_style")]
    found = plain or found
    if len(found) > 1:
        choices = (f"  {each.root}" for each in found[:10])
        raise InputError(f"{top} holds {len(found)} data sets.", "Give one of them:", *choices)
    if found:
        return found[0]
    if labels := _files([top, top / "annotations"], ".json"):
        return Layout("coco", top, [], labels, [])
    raise InputError(
        f"there is no data set in {top}, or up to {MAX_DEPTH} folders below it.",
        "Images and their labels (VOC XML, COCO JSON or YOLO text) lie side by side, or in folders "
        "named images or JPEGImages, and labels or annotations.",
    )


def _search(top: Path) -> Iterator[Layout]:
    level, seen = [top], 0
    for _ in range(MAX_DEPTH + 1):
        below = []
        for folder in level:
            if layout := _recognise(folder):
                yield layout
            else:
                below += _folders(folder)
        level, seen = below, seen + len(below)
        if seen > MAX_FOLDERS:
            raise InputError(
                f"{top} holds more than {MAX_FOLDERS:,} folders.", "Give the data set's own folder."
            )


def _recognise(root: Path) -> Layout | None:
    places = [root, *_parts(root)]

    def named(names: tuple[str, ...]) -> list[Path]:
        folders = [
            each for place in places for each in _folders(place) if each.name.lower() in names
        ]
        return [*folders, *(part for folder in folders for part in _parts(folder))]

    images = _files(named(IMAGE_FOLDERS), *SUFFIXES) or _files(places, *SUFFIXES)
    stems = set(map(file_stem, images))
    for folders in (named(LABEL_FOLDERS), [*places, *named(IMAGE_FOLDERS)]) if images else ():
        xml, json, text = (_files(folders, suffix) for suffix in (".xml", ".json", ".txt"))
        if not stems.isdisjoint(map(file_stem, xml)):
            return Layout("voc", root, images, xml, _files([root / "ImageSets" / "Main"], ".txt"))
        if not stems.isdisjoint(map(file_stem, text)):
            notes = tuple(f"{os.sep}{name}" for name in CLASS_LISTS)
            classes = [
                each for each in _files([root, *folders], ".yaml", ".txt") if each.endswith(notes)
            ]
            labels = [
                each for each in text if each not in classes and "README" not in file_stem(each)
            ]
            return Layout("yolo", root, images, labels, classes[:1])
        if json and stems.isdisjoint(map(file_stem, json)):  # one JSON an image is LabelMe's form
            return Layout("coco", root, images, json, _files([root / "inshore_offshore"], ".json"))
    return None


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Without hidden files, and what macOS adds to archives."""
    if folder.is_dir():
        with os.scandir(folder) as entries:
            yield from (each for each in entries if not each.name.startswith((".", "__MACOSX")))


def _folders(folder: Path) -> list[Path]:
    return sorted(Path(each.path) for each in _entries(folder) if each.is_dir())


def _parts(folder: Path) -> list[Path]:
    return [each for each in _folders(folder) if PART_FOLDER.fullmatch(each.name)]


def _files(folders: list[Path], *suffixes: str) -> list[str]:
    entries = (each for folder in folders for each in _entries(folder))
    return sorted(each.path for each in entries if each.name.lower().endswith(suffixes))
