"""Images with boxes on them. Kinds of box differ in line as well as in colour."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from reports.charts import Drawing

STYLES = {  # Okabe and Ito's colours
    "ship": ("#56B4E9", "-"),
    "correct": ("#56B4E9", "-"),
    "missed": ("#F0E442", "--"),
    "false": ("#D55E00", ":"),
    "also in training": ("#D55E00", "-"),
    "shared pixels": ("#F0E442", "--"),
}
PANEL_INCHES = 2.3, 2.2
MAX_BOXES = 500


class Box(NamedTuple):
    xywh: Sequence[float]
    kind: str


class Panel(NamedTuple):
    caption: str
    pixels: np.ndarray
    boxes: list[Box]


def gallery(rows: Sequence[Sequence[Panel]]) -> Drawing:
    def draw(figure: Any, axes: list[Any]) -> None:
        from matplotlib.patches import Rectangle

        legend = {}
        panels = (panel for row in rows for panel in row)
        for plot, (caption, pixels, boxes) in zip(axes, panels, strict=True):
            extent = 0, pixels.shape[1], len(pixels), 0
            plot.imshow(pixels, cmap="gray", vmin=0, vmax=255, extent=extent)
            for (x, y, w, h), kind in boxes[:MAX_BOXES]:
                colour, line = STYLES[kind]
                outline = Rectangle((x, y), w, h, fill=False, ec=colour, ls=line, lw=1.2)
                legend[kind] = plot.add_artist(outline)
            plot.set_title(caption, fontsize=8)
            plot.set_axis_off()
        dark = {"facecolor": "0.1", "labelcolor": "white", "framealpha": 1}
        if legend:
            figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, **dark)

    return Drawing(len(rows), len(rows[0]), draw, PANEL_INCHES)
