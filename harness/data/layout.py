"""Finds a data set inside the tree that its makers ship."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.data.pixels import SUFFIXES
from protocols.errors import InputError

MAX_DEPTH = 5
MAX_FOLDERS = 5000
IMAGE_FOLDERS = ("JPEGImages", "images")
LABEL_FOLDERS = ("Annotations", "Annotations_new", "annotations")
LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class Layout:
    form: Literal["voc", "coco", "yolo"]
    root: Path
    images: list[Path]
    labels: list[Path]
    lists: list[Path]  # files that name the images of a part


def find_layout(path: Path) -> Layout:
    if not path.is_dir():
        raise _not_a_folder(path)
    found = list(_search(path))
    # SSDD ships each image up to a dozen times. Its plain boxes are these.
    plain = [each for each in found if each.root.parts[-2:] == ("BBox_SSDD", "voc_style")]
    found = plain or found
    if not found:
        raise InputError(
            f"there is no data set in {path}, or up to {MAX_DEPTH} folders below it.",
            "Give the folder that holds JPEGImages/ or images/ beside Annotations/ (VOC XML) or "
            "annotations/ (COCO JSON), or that holds images beside their YOLO .txt files.",
        )
    if len(found) > 1:
        choices = (f"  {each.root}" for each in found[:10])
        raise InputError(f"{path} holds {len(found)} data sets.", "Give one of them:", *choices)
    return found[0]


def _not_a_folder(path: Path) -> InputError:
    if not path.exists():
        return InputError(f"there is no folder {path}.", "Check the path.")
    with path.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            return InputError(
                f"{path} is a Git LFS pointer, not the data.",
                "Run `git lfs pull` in its repository, or download the file itself.",
            )
    return InputError(f"{path} is a file.", "If it is an archive, unpack it; then give the folder.")


def _search(top: Path) -> Iterator[Layout]:
    level, seen = [top], 0
    for _ in range(MAX_DEPTH + 1):
        below = []
        for folder in level:
            if layout := _recognise(folder):
                yield layout
            else:
                below += [Path(each.path) for each in _entries(folder) if each.is_dir()]
        level, seen = below, seen + len(below)
        if seen > MAX_FOLDERS:
            raise InputError(
                f"{top} holds more than {MAX_FOLDERS:,} folders.", "Give the data set's own folder."
            )


def _recognise(root: Path) -> Layout | None:
    images = [file for name in IMAGE_FOLDERS for file in _files(root / name, *SUFFIXES)]
    for labels in (root / name for name in LABEL_FOLDERS if images):
        if xml := _files(labels, ".xml"):
            return Layout("voc", root, images, xml, _files(root / "ImageSets" / "Main", ".txt"))
        if json := _files(labels, ".json"):
            return Layout("coco", root, images, json, _files(root / "inshore_offshore", ".json"))
    images, texts = _files(root, *SUFFIXES), _files(root, ".txt")
    if {file.stem for file in images} & {file.stem for file in texts}:
        return Layout("yolo", root, images, texts, [])
    return None


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """Without hidden files, and what macOS adds to archives."""
    entries = list(os.scandir(folder)) if folder.is_dir() else []
    shown = (each for each in entries if not each.name.startswith((".", "__MACOSX")))
    return sorted(shown, key=lambda each: each.name)


def _files(folder: Path, *suffixes: str) -> list[Path]:
    return [folder / each.name for each in _entries(folder) if each.name.lower().endswith(suffixes)]
