"""Runs a network over a scene, in batches of windows."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from harness.boxes import Boxes
from harness.data.dataset import Image
from harness.engine.network import Postprocess, task_of
from harness.engine.warp import PAD_TO, affine, warp
from harness.geometry import centres
from harness.progress import track
from harness.scenes.scene import Reading, Scene, open_scene
from harness.scenes.seams import Seen, Window, merge, windows
from harness.timing_lock import pause_if_requested
from protocols.errors import InputError
from protocols.schema import Test

if TYPE_CHECKING:
    from harness.engine.predict import Runtime

WINDOW = 1024  # the longest side of a window, unless the model or the user sets it
# A CPU takes full windows one at a time, and a GPU takes eight.
BATCH_PIXELS = {"cpu": 400_000, "cuda": 8 * 1024**2}


class Tile(NamedTuple):
    window: Window
    pixels: np.ndarray
    valid: np.ndarray  # which of the pixels hold data


class SceneDetections(NamedTuple):
    boxes: Boxes  # in the scene's own pixels
    scores: np.ndarray
    network_s: float
    full_windows: int  # those that met the limit on boxes

    @property
    def boxes_xyxy(self) -> np.ndarray:
        return self.boxes.xyxy


@torch.inference_mode()
def tiled_inference(
    network: Runtime,
    scene: Scene,
    zoom: float,
    side: int,
    fill: int,
    postprocess: Postprocess,
    title: str,
) -> SceneDetections:
    """Windows of at most `side` pixels are laid over the scene as enlarged by `zoom`."""
    tiling = windows(math.ceil(scene.width * zoom), math.ceil(scene.height * zoom), side)
    listed = track(tiling, title, len(tiling)) if title and len(tiling) > 1 else tiling
    inputs = filter(None, (_input(scene, window, zoom, fill) for window in listed))
    seen: list[Seen] = []
    network_s, full_windows, task = 0.0, 0, task_of(network)
    for batch in _batches(inputs, BATCH_PIXELS[network.device.type]):
        images = torch.from_numpy(np.stack([tile.pixels for tile in batch]))
        start = time.perf_counter()
        outputs = [
            (boxes.cpu().numpy().astype(float), scores.cpu().numpy().astype(float))
            for boxes, scores in network.detect(images, postprocess)
        ]
        network_s += time.perf_counter() - start
        for tile, (boxes, scores) in zip(batch, outputs, strict=True):
            full_windows += len(scores) == postprocess.max_detections
            seen.append(_in_scene(tile, Boxes.from_rows(boxes, task), scores))
        pause_if_requested()
    seen.sort(key=lambda result: result[0].xyxy[1::-1].tolist())  # the batches must not decide ties
    if not seen:
        return SceneDetections(Boxes.from_rows(np.zeros((0, 6)), task), np.zeros(0), 0.0, 0)
    merged, scores = merge(seen)
    corners = None if merged.corners is None else merged.corners / zoom
    in_scene = Boxes(merged.xyxy / zoom, merged.labels, corners).within(scene.width, scene.height)
    return SceneDetections(in_scene, scores, network_s, full_windows)


def detect_in_large_image(
    network: Runtime,
    image: Image,
    test: Test,
    side: int,
    fill: int,
    postprocess: Postprocess,
    title: str,
) -> tuple[Boxes, np.ndarray]:
    """Return the boxes and scores of a test image, by windows and at its own scale."""
    if test.degrade:
        raise InputError(
            f"{image.name} is tested by windows, so it cannot be degraded.",
            "Cut it into smaller images, or remove `degrade` from the test.",
        )
    if len(image.ships) > (limit := postprocess.max_detections):
        raise InputError(
            f"{image.name} has {len(image.ships):,} ships, but only {limit:,} detections an image "
            "are scored.",
            f"Raise that limit, such as:  scoring.max_detections={10 * len(image.ships)}",
        )
    with open_scene(Path(image.file), Reading()) as scene:
        boxes, scores, *_ = tiled_inference(network, scene, 1, side, fill, postprocess, title)
    return boxes[:limit], scores[:limit]


def _batches(tiles: Iterable[Tile], max_pixels: int) -> Iterator[list[Tile]]:
    """Group windows of one shape. More padding would change a window's detections."""
    waiting: dict[tuple[int, ...], list[Tile]] = defaultdict(list)
    for tile in tiles:
        shape = tile.valid.shape
        waiting[shape].append(tile)
        if (len(waiting[shape]) + 1) * tile.valid.size > max_pixels:
            yield waiting.pop(shape)
    yield from waiting.values()


def _in_scene(tile: Tile, boxes: Boxes, scores: np.ndarray) -> Seen:
    """Move a window's boxes into the scene, without those that are centred on nodata."""
    corner, far_corner = np.split(tile.window.xyxy, 2)
    size = far_corner - corner
    boxes = boxes.within(*size)
    x, y = (
        centres(boxes.xyxy).clip(0, np.minimum(tile.valid.shape[::-1], size + 1) - 1).astype(int).T
    )
    kept = tile.valid[y, x] & boxes.reach_into(*size)
    return tile.window, boxes[kept].transformed(affine(1, 1, *corner)), scores[kept]


def _input(scene: Scene, window: Window, zoom: float, fill: int) -> Tile | None:
    """Return a window as the network's input, or None if it holds no data."""
    corner, size = window.xyxy[:2], window.xyxy[2:] - window.xyxy[:2]
    spare = int(zoom != 1)  # for interpolation at the edge
    low = (np.floor(corner / zoom).astype(int) - spare).clip(min=0)
    high = (np.ceil((corner + size) / zoom).astype(int) + spare).clip(
        max=[scene.width, scene.height]
    )
    grey, valid = scene.read(*low.tolist(), *high.tolist())
    if not valid.any():
        return None
    matrix = affine(zoom, zoom, *(low * zoom - corner))
    width, height = (PAD_TO * max(math.ceil(each / PAD_TO), 2) for each in size)
    inside = warp(valid.astype(np.uint8), matrix, width, height, 0)[..., 0] > 0
    return Tile(window, warp(grey, matrix, width, height, fill), inside)
