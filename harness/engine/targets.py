"""What a model is trained to output for an image, stored so that a report can show it."""

from pathlib import Path

import numpy as np
import torch

from harness.data.dataset import Image
from harness.data.pixels import read_pixels
from harness.engine.augment import boxes_of
from harness.engine.blueprint import Blueprint
from harness.engine.network import build, padded
from harness.store.files import whole


def save_targets(blueprint: Blueprint, image: Image, path: Path) -> None:
    boxes = padded([torch.from_numpy(boxes_of(image)).float()])
    target = build(blueprint).detector.target_map(boxes, image.height, image.width)[0].numpy()
    ships = np.array([ship.box_xywh for ship in image.ships]).reshape(-1, 4)
    with whole(path) as beside:
        np.savez(beside, pixels=read_pixels(image.file), boxes_xywh=ships, target=target)
