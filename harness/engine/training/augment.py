"""Training samples. Each augmentation picks where images go, and they are warped once."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from harness.boxes import Boxes
from harness.data.dataset import Image
from harness.engine.training.source_image import SourceImage
from harness.engine.training.zoomed_crops import brighten, collage, zoom_crop
from harness.engine.warp import affine, mirror, warp
from harness.geometry import centres, iou, transform_boxes, xyxy_to_xywh
from harness.task import PLAIN, Task
from protocols.recipe import Collage, ExpandCrop, Mosaic, NoAugmentation, Recipe, ZoomCrop

TrainingSample = tuple[np.ndarray, np.ndarray]  # pixels, and boxes as a network takes them
_Sample = tuple[np.ndarray, Boxes]
CustomFunction = Callable[[np.random.Generator, np.ndarray, np.ndarray], TrainingSample]

CROP_IOUS = (None, 0.0, 0.1, 0.3, 0.5, 0.7, 0.9)  # None is no crop
CROP_ATTEMPTS = 50
MOSAIC_MIN_PX, MOSAIC_MIN_VISIBLE, MIXUP_BETA = 2, 0.1, 32  # YOLO's
QUADRANTS = np.array([[1, 1], [0, 1], [1, 0], [0, 0]])


def sample(
    rng: np.random.Generator,
    images: Sequence[Image],
    index: int,
    recipe: Recipe,
    progress: float,
    custom: CustomFunction | None = None,
    task: Task = PLAIN,
) -> TrainingSample:
    """Makes one sample of `images[index]`. `progress` is the share of the schedule that has passed.

    `custom` is the user's function, which a recipe with a custom augmentation needs. It takes
    only upright boxes without classes.
    """
    source, side = SourceImage(rng, images[index], recipe, task), recipe.size
    match recipe.built_in_augmentation:
        case ExpandCrop() as settings:
            pixels, boxes = _expand_crop(rng, source, side, settings)
        case ZoomCrop() as settings:
            pixels, boxes = zoom_crop(rng, source, side, settings)
        case Collage() as settings:
            pixels, boxes = collage(rng, source, images, settings)
        case Mosaic() as settings:
            pixels, boxes = _mosaic(rng, source, images, recipe, settings, progress)
        case NoAugmentation():
            matrix = _fit_long_side(source.size.max().item(), side)
            pixels, boxes = source.render(matrix, side, side), source.targets.transformed(matrix)
        case None:
            pixels, boxes = source.render(affine(1, 1), *source.size.tolist()), source.targets
    if custom is None:
        return pixels, boxes.rows(task)
    if task != PLAIN:
        raise ValueError(f"a custom augmentation cannot move {task}")
    pixels, xyxy = custom(rng, pixels, boxes.xyxy)
    matrix = _fit_long_side(max(pixels.shape[:2]), side)
    return warp(pixels, matrix, side, side, recipe.fill), transform_boxes(xyxy, matrix)


def _fit_long_side(long_side: float, side: int) -> np.ndarray:
    return affine(side / long_side, side / long_side)


def _expand_crop(
    rng: np.random.Generator, source: SourceImage, side: int, settings: ExpandCrop
) -> _Sample:
    size, boxes = source.size.astype(float), source.targets.xyxy
    canvas = np.concatenate([[0, 0], size])
    if rng.random() < settings.expand:
        spare = size * (rng.uniform(1, settings.max_expansion) - 1)
        corner = -rng.uniform(0, spare)
        canvas = np.concatenate([corner, corner + size + spare])
    window = _crop(rng, canvas, boxes, settings.min_crop)
    matrix = affine(*side / (window[2:] - window[:2])) @ affine(1, 1, *-window[:2])
    if rng.random() < settings.flip:
        matrix = mirror(side) @ matrix
    kept = source.targets[_holds_centre(window, boxes)].transformed(matrix)
    return source.render(matrix, side, side), kept.cut_to(np.array([0, 0, side, side]))


def _holds_centre(windows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    points = centres(boxes)
    return np.logical_and.reduce((points >= windows[..., :2]) & (points < windows[..., 2:]), -1)


def _crop(
    rng: np.random.Generator, canvas: np.ndarray, boxes: np.ndarray, min_scale: float
) -> np.ndarray:
    """Draws SSD's window, which holds a ship's centre and reaches a randomly chosen IoU."""
    size = canvas[2:] - canvas[:2]
    for choice in rng.permutation(len(CROP_IOUS)):
        least_iou = CROP_IOUS[choice]
        if least_iou is None or not len(boxes):
            break
        scale = rng.uniform(min_scale, 1, CROP_ATTEMPTS)
        aspect = np.sqrt(rng.uniform(np.maximum(0.5, scale**2), np.minimum(2, scale**-2)))
        sides = size * np.stack([scale * aspect, scale / aspect], axis=1)
        corners = canvas[:2] + rng.random(sides.shape) * (size - sides)
        windows = np.concatenate([corners, corners + sides], axis=1)[:, None]
        overlaps = iou(xyxy_to_xywh(windows), xyxy_to_xywh(boxes))
        good = (overlaps.max(axis=1) >= least_iou) & _holds_centre(windows, boxes).any(axis=1)
        if good.any():
            return windows[good.argmax(), 0]
    return canvas


def _mosaic(
    rng: np.random.Generator,
    source: SourceImage,
    images: Sequence[Image],
    recipe: Recipe,
    settings: Mosaic,
    progress: float,
) -> _Sample:
    if progress >= settings.until:
        pixels, boxes = _tiled(rng, [source], recipe, settings)
    else:
        drawn = rng.integers(len(images), size=7).tolist()
        others = [SourceImage(rng, images[at], recipe, source.task) for at in drawn]
        pixels, boxes = _tiled(rng, [source, *others[:3]], recipe, settings)
        if rng.random() < settings.mixup:
            second_pixels, second_boxes = _tiled(rng, others[3:], recipe, settings)
            share = rng.beta(MIXUP_BETA, MIXUP_BETA)
            pixels = cv2.addWeighted(pixels, share, second_pixels, 1 - share, 0)
            boxes = Boxes.joined([boxes, second_boxes])
    return brighten(rng, pixels, settings.gain), boxes


def _tiled(
    rng: np.random.Generator, tiles: list[SourceImage], recipe: Recipe, settings: Mosaic
) -> _Sample:
    """Centres one image, or joins four at a random point of a canvas of twice the side."""
    side = recipe.size
    zoom = rng.uniform(1 - settings.zoom, 1 + settings.zoom)
    view = affine(zoom, zoom, *side * rng.uniform(0.5 - settings.shift, 0.5 + settings.shift, 2))
    if rng.random() < settings.flip:
        view = mirror(side) @ view
    canvas = transform_boxes(np.array([[-side, -side, side, side]]), view)[0].clip(0, side)
    meeting = rng.uniform(-side / 2, side / 2, 2)
    pixels, kept = np.full((side, side, 3), recipe.fill, np.uint8), []
    for source, quadrant in zip(tiles, rng.permutation(QUADRANTS), strict=False):
        scale = side / source.long_side
        size = source.size * scale
        corner = meeting - size * quadrant if len(tiles) > 1 else -size / 2
        matrix = view @ affine(scale, scale, *corner)
        bounds = canvas[[0, 1, 0, 1]], canvas[[2, 3, 2, 3]]
        placed = transform_boxes(np.array([[0, 0, *source.size]]), matrix)[0].clip(*bounds)
        x0, y0, x1, y1 = np.rint(placed).astype(int).tolist()
        if x1 > x0 and y1 > y0:
            shifted = affine(1, 1, -x0, -y0) @ matrix
            pixels[y0:y1, x0:x1] = source.render(shifted, x1 - x0, y1 - y0)
        moved = source.targets.transformed(matrix)
        visible = moved.cut_to(canvas)
        large = (visible.sides() > MOSAIC_MIN_PX).all(axis=1)
        kept.append(visible[large & (visible.areas() > MOSAIC_MIN_VISIBLE * moved.areas())])
    return pixels, Boxes.joined(kept)
