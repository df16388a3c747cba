"""Reads a data set whole, and lists everything that it had to leave out or mend."""

import hashlib
import io
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace
from PIL.Image import DecompressionBombError, UnidentifiedImageError

from harness.data.boxes import check_classes, fit_boxes
from harness.data.coco import read_coco, stem
from harness.data.dataset import Dataset, Image, Problem
from harness.data.layout import Layout
from harness.data.pixels import read_pixels
from harness.data.voc import read_voc
from harness.data.yolo import read_yolo
from harness.progress import track
from harness.store.environment import cores
from protocols.errors import InputError
from protocols.trees import read_text

PART_NAMES = {"val": "validation", "valid": "validation"}


def read_dataset(layout: Layout) -> Dataset:
    """Images come in the order of their names, and pair with their labels by stem."""
    problems: list[Problem] = []
    _refuse_twins([file.stem for file in layout.images], layout.root)
    opened = _open_all(layout.images, problems)
    if layout.form == "coco":
        labels, parts = _coco_labels(layout, problems)
    else:
        labels = _file_labels(layout, opened, problems)
        parts = {
            _part_name(file): [
                stem(line.strip()) for line in read_text(file).split("\n") if line.strip()
            ]
            for file in layout.lists
        }
    for name in sorted(labels.keys() - {file.stem for file in layout.images}):
        problems.append(Problem(labels[name].file, "labels with no image", "left out"))
    images = []
    for name, image in sorted(opened.items()):
        if (label := labels.get(name)) is None:
            problems.append(Problem(image.file, "an image with no usable labels", "left out"))
            continue
        if (label.width, label.height) != (image.width, image.height):
            what = (
                f"its labels give the size {label.width} x {label.height}, "
                f"and it is {image.width} x {image.height}"
            )
            problems.append(Problem(image.file, what, "its own size is used"))
        images.append(fit_boxes(replace(image, ships=label.ships, id=label.id), problems))
    if not images:
        raise InputError(
            f"no image in {layout.root} has usable labels. The first causes:",
            *(f"{each.file}: {each.what}" for each in problems[:3]),
            "Correct these, or give another folder.",
        )
    check_classes(images, str(layout.root), problems)
    usable = {image.name for image in images}
    parts = {part: sorted(usable.intersection(names)) for part, names in parts.items()}
    return Dataset(images, parts, problems)


def _refuse_twins(names: list[str], where: Path) -> None:
    if twins := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f'{where} has more than one image named "{twins[0]}".',
            "Images pair with their labels by name: rename or remove one.",
        )


def _open_all(files: list[Path], problems: list[Problem]) -> dict[str, Image]:
    """Every file is decoded now, so that a torn one cannot stop a training later."""
    opened = {}
    with ThreadPoolExecutor(cores()) as pool:
        for each in track(pool.map(_open, files), "Reading images", len(files)):
            if isinstance(each, Problem):
                problems.append(each)
            else:
                opened[each.name] = each
    return opened


def _open(file: Path) -> Image | Problem:
    try:
        content = file.read_bytes()
        height, width = read_pixels(io.BytesIO(content)).shape[:2]
    except UnidentifiedImageError:
        return Problem(str(file), "it is not an image of a known kind", "left out")
    except (OSError, ValueError, SyntaxError, DecompressionBombError) as error:
        return Problem(str(file), f"it cannot be decoded: {error}", "left out")
    return Image(file.stem, [], str(file), width, height, hashlib.sha256(content).hexdigest()[:16])


def _file_labels(
    layout: Layout, opened: dict[str, Image], problems: list[Problem]
) -> dict[str, Image]:
    def yolo(file: Path) -> Image:
        image = opened.get(file.stem)
        return read_yolo(file, image.width, image.height) if image else Image(file.stem, [])

    reader: Callable[[Path], Image] = read_voc if layout.form == "voc" else yolo
    labels = {}
    for file in layout.labels:
        try:
            labels[file.stem] = replace(reader(file), file=str(file))
        except (OSError, ValueError) as error:
            problems.append(Problem(str(file), str(error).splitlines()[0], "left out"))
    return labels


def _coco_labels(
    layout: Layout, problems: list[Problem]
) -> tuple[dict[str, Image], dict[str, list[str]]]:
    """Each file is a part. Where they share an image, the file with the most images labels it."""
    files = {file: read_coco(file, problems) for file in layout.labels + layout.lists}
    labels: dict[str, Image] = {}
    for file, images in sorted(files.items(), key=lambda item: -len(item[1])):
        _refuse_twins([image.name for image in images], file)
        for image in images:
            first = labels.setdefault(image.name, image)
            if len(first.ships) != len(image.ships):
                what = f"{image.name} has {len(image.ships)} boxes here"
                action = f"the {len(first.ships)} of the fuller file are used"
                problems.append(Problem(str(file), what, action))
    parts = {_part_name(file): [image.name for image in images] for file, images in files.items()}
    return labels, parts


def _part_name(file: Path) -> str:
    name = file.stem.lower().removeprefix("instances_").removesuffix("2017")
    return PART_NAMES.get(name, name)
