"""Charts. Series differ in line and marker as well as in colour. Text is never read as maths."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe-Ito
LINES, MARKERS = ("-", "--", ":", "-."), "os^DvP"
PANEL_INCHES = 3.6, 3.0
MIN_INCHES, LETTERS_AN_INCH = 7.0, 17
SETTINGS: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
}

Points = Mapping[str, tuple[float, float]]
Order = Sequence[str]  # all of a study's models, so that each has one look in every chart


class Drawing(NamedTuple):
    rows: int
    columns: int
    draw: Callable[[Any, list[Any]], None]  # on a figure, and on its axes row by row
    panel_inches: tuple[float, float] = PANEL_INCHES


class Chart(NamedTuple):
    name: str
    title: str
    tests: list[str]  # whose results it shows
    drawing: Drawing


def save(title: str, footer: str, drawing: Drawing, paths: Sequence[Path]) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    width = max(drawing.columns * drawing.panel_inches[0], MIN_INCHES)
    heading = textwrap.wrap(title, int(width * 11))
    lines = textwrap.wrap(footer, int(width * LETTERS_AN_INCH))
    footing = 0.14 * len(lines)
    height = drawing.rows * drawing.panel_inches[1] + 0.2 * len(heading) + 0.5 + footing
    with rc_context(SETTINGS):
        figure: Any = Figure((width, height), layout="constrained")
        top = figure
        if lines:
            top, bottom = figure.subfigures(2, 1, height_ratios=[height - footing, footing])
            bottom.text(0.01, 1, "\n".join(lines), va="top", fontsize=7, color="0.25")
        top.suptitle("\n".join(heading), fontsize=10, fontweight="bold")
        drawing.draw(top, list(top.subplots(drawing.rows, drawing.columns, squeeze=False).flat))
        for path in paths:
            figure.savefig(path, dpi=130)
            figure.set_layout_engine("none")  # it is laid out now


def _style(at: int) -> dict[str, Any]:
    return {"color": COLOURS[at % len(COLOURS)], "linestyle": LINES[at % len(LINES)]}


def _grid(
    count: int, draw: Callable[[Any, list[Any]], None], most: int = 4, **size: Any
) -> Drawing:
    def on_the_first(figure: Any, axes: list[Any]) -> None:
        for spare in axes[count:]:
            spare.remove()
        draw(figure, axes[:count])

    return Drawing(-(-count // most), min(count, most), on_the_first, **size)


def _log_axis(axis: Any) -> None:
    """With plain numbers, as matplotlib's own powers of ten are maths."""
    axis.set_major_formatter("{x:g}")
    low, high = axis.get_view_interval()
    marked = "123456789" if high < 4 * low else "25" if high < 200 * low else ""
    axis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in marked else "")


def ship_sizes(datasets: Mapping[str, np.ndarray]) -> Drawing:
    def draw(figure: Any, axes: list[Any]) -> None:
        limits = 1, 1.3 * max(each.max() for each in datasets.values())
        for plot, (name, sides) in zip(axes, datasets.items(), strict=True):
            plot.loglog(*sides.T, ".", color=COLOURS[0], ms=3, alpha=0.4, mew=0, rasterized=True)
            plot.set(
                title=name, xlabel="Width (px)", ylabel="Height (px)", xlim=limits, ylim=limits
            )
            _log_axis(plot.xaxis)
            _log_axis(plot.yaxis)

    return _grid(len(datasets), draw)


def loss_curves(models: Mapping[str, list[dict[str, float]]]) -> Drawing:
    """A panel for each model, as two models' losses are not on one scale."""

    def draw(figure: Any, axes: list[Any]) -> None:
        for plot, (name, log) in zip(axes, models.items(), strict=True):
            terms = [key for key in log[0] if key != "step"]
            for at, term in enumerate(terms[:6]):
                values = [each["step"] for each in log], [each[term] for each in log]
                plot.plot(
                    *values,
                    label=term.replace("loss_", ""),
                    marker="o" * (len(log) == 1),
                    **_style(at),
                )
            plot.set(title=name, xlabel="Step", ylim=0)
            plot.legend(fontsize=7, frameon=False)

    return _grid(len(models), draw, panel_inches=(3.0, 2.2))


def precision_recall(
    models: Order, recalls: np.ndarray, curves: Mapping[str, np.ndarray]
) -> Drawing:
    def draw(figure: Any, axes: list[Any]) -> None:
        lines = [
            axes[0].plot(recalls, each, **_style(models.index(name)))[0]
            for name, each in curves.items()
        ]
        axes[0].set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
        axes[0].grid(alpha=0.3)
        axes[0].legend(
            lines, curves, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8
        )

    return Drawing(1, 1, draw, (MIN_INCHES, max(3.4, 0.2 * len(curves))))


def _scatter(figure: Any, axes: list[Any], models: Order, panels: Mapping[str, Points]) -> None:
    marks = {}
    for plot, points in zip(axes, panels.values(), strict=True):
        plot.grid(alpha=0.3)
        for name, point in points.items():
            at = models.index(name)
            (marks[name],) = plot.plot(
                *point, MARKERS[at % len(MARKERS)], color=_style(at)["color"]
            )
    figure.legend(
        marks.values(),
        marks,
        loc="outside lower center",
        ncols=min(len(marks), 5),
        frameon=False,
        fontsize=8,
    )


def pareto_front(points: Points) -> list[tuple[float, float]]:
    """The points that no cheaper one matches in score."""
    front: list[tuple[float, float]] = []
    for cost, score in sorted(points.values(), key=lambda point: (point[0], -point[1])):
        if not front or score > front[-1][1]:
            front.append((cost, score))
    return front


def fronts(models: Order, panels: Mapping[str, Points]) -> Drawing:
    def draw(figure: Any, axes: list[Any]) -> None:
        _scatter(figure, axes, models, panels)
        for plot, (caption, points) in zip(axes, panels.items(), strict=True):
            plot.set(xlabel=caption, ylabel="AP (%)", xscale="log" if points else "linear")
            if len(front := pareto_front(points)) > 1:
                plot.step(
                    *zip(*front, strict=True),
                    where="post",
                    color="0.6",
                    lw=1,
                    zorder=0,
                    label="Pareto front",
                )
                plot.legend(frameon=False, fontsize=8)
            _log_axis(plot.xaxis)

    return _grid(len(panels), draw)


def transfer(models: Order, home: str, panels: Mapping[str, Points]) -> Drawing:
    def draw(figure: Any, axes: list[Any]) -> None:
        _scatter(figure, axes, models, panels)
        for plot, caption in zip(axes, panels, strict=True):
            top = 1.1 * max(plot.get_xlim()[1], plot.get_ylim()[1])
            plot.plot([0, top], [0, top], ":", color="0.6", zorder=0)
            plot.set(
                xlabel=f"AP (%), {home}", ylabel=f"AP (%), {caption}", xlim=(0, top), ylim=(0, top)
            )

    return _grid(len(panels), draw, most=2)


def intervals(caption: str, rows: Mapping[str, tuple[float, float, float]]) -> Drawing:
    def draw(figure: Any, axes: list[Any]) -> None:
        low, middle, high = np.transpose(list(rows.values()))
        axes[0].errorbar(
            middle,
            range(len(rows)),
            xerr=[middle - low, high - middle],
            fmt="o",
            color=COLOURS[0],
            capsize=3,
        )
        axes[0].axvline(0, color="0.4", lw=1)
        axes[0].set(
            xlabel=caption,
            yticks=range(len(rows)),
            yticklabels=list(rows),
            ylim=(len(rows) - 0.5, -0.5),
        )

    return Drawing(1, 1, draw, (MIN_INCHES + 1, 0.5 + 0.3 * len(rows)))
