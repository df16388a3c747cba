"""Finds a data set's rotated labels, for a study or a score that needs them."""

from pathlib import Path

from msgspec.structs import replace

from harness.data.boxes import fit_boxes, without_repeated_boxes
from harness.data.dataset import Dataset
from harness.data.formats.voc import read_voc
from protocols.errors import InputError

# SSDD's makers keep the upright and the rotated labels of the same images in two folders.
SSDD_UPRIGHT, SSDD_ROTATED = "BBox_SSDD", Path("RBox_SSDD", "voc_style", "Annotations")


def with_rotated_labels(name: str, dataset: Dataset) -> Dataset:
    """Returns the data set as it is if it has rotated boxes, or SSDD with its other labels."""
    if not dataset.ships or any(ship.corners for i in dataset.images for ship in i.ships):
        return dataset
    above = [p.parent for p in Path(dataset.images[0].file).parents if p.name == SSDD_UPRIGHT]
    if not above or not (folder := above[0] / SSDD_ROTATED).is_dir():
        raise InputError(
            f'boxes is "rotated", and the labels of the data set {name} have no rotated box.',
            "Give the folder of its rotated labels, to `harness data add` or to `harness score`.",
        )
    images, problems = [], list(dataset.problems)
    for image in dataset.images:
        file = folder / f"{Path(image.file).stem}.xml"
        try:
            ships = without_repeated_boxes(read_voc(file).ships, str(file), problems)
        except OSError, ValueError:
            ships = None
        if ships is None or not all(ship.corners for ship in ships):
            raise InputError(
                f"{file} is missing, or does not hold the rotated labels of {image.name}.",
                "Unpack SSDD again, with its folder RBox_SSDD.",
            )
        images.append(replace(image, ships=fit_boxes(ships, image, str(file), problems)))
    return replace(dataset, images=images, problems=problems)
