"""Images with boxes on them. Kinds of box differ in line as well as in colour."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

STYLES = {  # Okabe and Ito's colours
    "ship": ("#56B4E9", "-"),
    "correct": ("#56B4E9", "-"),
    "missed": ("#F0E442", "--"),
    "false": ("#D55E00", ":"),
    "also in training": ("#D55E00", "-"),
    "shared pixels": ("#F0E442", "--"),
}
PANEL_INCHES = 2.4


class Box(NamedTuple):
    xywh: Sequence[float]
    kind: str


class Panel(NamedTuple):
    caption: str
    pixels: np.ndarray
    boxes: list[Box]


def save_gallery(title: str, rows: Sequence[Sequence[Panel]], paths: Sequence[Path]) -> None:
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    size = PANEL_INCHES * max(len(rows[0]), 3), PANEL_INCHES * len(rows) + 0.8
    figure, legend = Figure(size, layout="constrained"), {}
    for axes_row, row in zip(
        figure.subplots(len(rows), len(rows[0]), squeeze=False), rows, strict=True
    ):
        for axes, (caption, pixels, boxes) in zip(axes_row, row, strict=True):
            extent = 0, pixels.shape[1], len(pixels), 0
            axes.imshow(pixels, cmap="gray", vmin=0, vmax=255, extent=extent)
            for (x, y, w, h), kind in boxes:
                colour, line = STYLES[kind]
                legend[kind] = axes.add_patch(
                    Rectangle((x, y), w, h, fill=False, ec=colour, ls=line, lw=1.2)
                )
            axes.set_title(caption, fontsize=8, parse_math=False)
            axes.set_axis_off()
    figure.suptitle(title, fontsize=10, parse_math=False)
    if legend:
        figure.legend(
            legend.values(),
            legend,
            loc="outside lower center",
            ncols=len(legend),
            facecolor="0.2",
            labelcolor="white",
        )
    for path in paths:
        figure.savefig(path, dpi=130)
