"""The augmentations that crop a zoomed image: `zoom_crop` and `collage`."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from harness.boxes import Boxes
from harness.data.dataset import Image
from harness.engine.training.source_image import SourceImage
from harness.engine.warp import TRANSPOSE, affine, mirror
from harness.geometry import intersection
from protocols.recipe import Collage, ZoomCrop

MIN_VISIBLE = 0.3
LARGEST_SHIP = 0.6, 0.9  # a crop's ship is shrunk to a share of the side that is drawn from these
CANDIDATES = 4  # a pasted ship is one of all the ships of this many random images


def zoom_crop(
    rng: np.random.Generator, source: SourceImage, side: int, settings: ZoomCrop
) -> tuple[np.ndarray, Boxes]:
    boxes = source.targets.xyxy
    zoom = _random_zoom(rng, source, settings.long_side)
    low, high = _corner_range(source, zoom, side)
    corner = rng.uniform(low, high)
    if len(boxes) and rng.random() < settings.on_ship:
        centre = rng.choice(boxes).reshape(2, 2).mean(axis=0) * zoom
        corner = (centre - side * rng.uniform(0.15, 0.85, 2)).clip(low, high)
    return _render(rng, source, affine(zoom, zoom, *-corner), side, settings.gain)


def collage(
    rng: np.random.Generator, source: SourceImage, images: Sequence[Image], settings: Collage
) -> tuple[np.ndarray, Boxes]:
    """A step's time goes with its pixels, and what it teaches goes with its ships."""
    side, cell = source.recipe.size, settings.cell
    pixels, own = _whole_ship_crop(rng, source, side, settings, rng.random() < settings.on_ship)
    boxes = [own]
    for x, y in itertools.product(range(0, side - cell + 1, cell), repeat=2):
        holds_ship = intersection(own.xyxy, np.array([x, y, x + cell, y + cell])).any()
        if holds_ship or rng.random() >= settings.paste:
            continue
        other = SourceImage(rng, _image_by_ships(rng, images), source.recipe, source.task)
        crop, pasted = _whole_ship_crop(rng, other, cell, settings, on_ship=True)
        pixels[y : y + cell, x : x + cell] = crop
        boxes.append(pasted.transformed(affine(1, 1, x, y)))
    return pixels, Boxes.joined(boxes)


def brighten(rng: np.random.Generator, pixels: np.ndarray, gain: float) -> np.ndarray:
    return cv2.convertScaleAbs(pixels, alpha=rng.uniform(1 - gain, 1 + gain))


def _image_by_ships(rng: np.random.Generator, images: Sequence[Image]) -> Image:
    """Favours crowded images, without a pass over the whole data set."""
    candidates = [images[at] for at in rng.integers(len(images), size=CANDIDATES).tolist()]
    owners = [image for image in candidates for _ in image.ships] or candidates
    return owners[rng.integers(len(owners))]


def _whole_ship_crop(
    rng: np.random.Generator, source: SourceImage, side: int, settings: Collage, on_ship: bool
) -> tuple[np.ndarray, Boxes]:
    zoom = _random_zoom(rng, source, settings.long_side)
    if on_ship and len(source.targets):
        start, end = rng.choice(source.targets.xyxy).reshape(2, 2)
        zoom = min(zoom, side * rng.uniform(*LARGEST_SHIP) / max(*(end - start), 1))
        holding_ship = rng.uniform(end * zoom - side, start * zoom)
        corner = holding_ship.clip(*_corner_range(source, zoom, side))
    else:
        corner = rng.uniform(*_corner_range(source, zoom, side))
    return _render(rng, source, affine(zoom, zoom, *-corner), side, settings.gain)


def _random_zoom(
    rng: np.random.Generator, source: SourceImage, long_side: tuple[float, float]
) -> float:
    return np.exp(rng.uniform(*np.log(sorted(long_side)))) / source.long_side


def _corner_range(source: SourceImage, zoom: float, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the least and greatest corner of a crop that has no needless padding."""
    spare = source.size * zoom - side
    return np.minimum(spare, 0), np.maximum(spare, 0)


def _render(
    rng: np.random.Generator, source: SourceImage, matrix: np.ndarray, side: int, gain: float
) -> tuple[np.ndarray, Boxes]:
    """Renders the crop in one of its eight orientations, with the ships that stay visible."""
    for turn in mirror(side), TRANSPOSE, mirror(side):
        if rng.random() < 0.5:
            matrix = turn @ matrix
    moved = source.targets.transformed(matrix)
    visible = moved.cut_to(np.array([0, 0, side, side]))
    pixels = brighten(rng, source.render(matrix, side, side), gain)
    return pixels, visible[visible.areas() >= MIN_VISIBLE * moved.areas()]
