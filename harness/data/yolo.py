"""YOLO text labels: a class, then a box's centre and sides as shares of the image's."""

from pathlib import Path

from harness.data.dataset import Image, Ship
from protocols.trees import read_text

MAX_SHARE = 1.5  # makers' boxes overshoot the image a little; pixels overshoot it by far


def read_yolo(path: Path, width: int, height: int) -> Image:
    ships = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if not line.strip():
            continue
        try:
            label, *values = line.split()
            x, y, w, h = map(float, values)
        except ValueError:
            raise ValueError(f"line {number} is not a class and four numbers") from None
        if max(x, y, w, h) > MAX_SHARE:
            raise ValueError(f"line {number} is not in shares of the image, from 0 to 1")
        box = (x - w / 2) * width, (y - h / 2) * height, w * width, h * height
        ships.append(Ship(box, label))
    return Image(path.stem, ships, width=width, height=height)
