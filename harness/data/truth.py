"""The labels that a user names for scoring."""

from pathlib import Path

from harness.data.boxes import check_classes
from harness.data.coco import read_coco
from harness.data.dataset import Image, Problem
from harness.data.layout import find_layout
from harness.data.registry import open_registered, read_cached, registered
from protocols.errors import InputError, unknown


def read_truth(source: str | Path, part: str | None, problems: list[Problem]) -> list[Image]:
    """A COCO file's boxes are taken as they are, as pycocotools takes them."""
    path = Path(source).expanduser()
    if path.suffix.lower() == ".json":
        if part:
            raise InputError(f"{path} is one file, with no parts.", f"Leave out part={part}")
        images = read_coco(path, problems)
        check_classes(images, str(path), problems)
        return images
    known = str(source) in registered()
    dataset = open_registered(str(source)) if known else read_cached(find_layout(path.resolve()))
    problems += dataset.problems
    if part is None:
        return dataset.images
    if part not in dataset.parts:
        raise unknown("part", part, dataset.parts, str(source))
    return dataset.named(dataset.parts[part])
