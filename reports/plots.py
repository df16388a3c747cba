"""Plots of numbers. Series differ in line and marker as well as in colour."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict

from reports.charts import Drawing, text_inches, wrapped
from reports.table import Effect

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe-Ito
LINES, MARKERS = ("-", "--", ":", "-."), "os^DvP"
PANEL_INCHES = 2.2  # a panel's height
LEGEND_POINTS, LEGEND_HANDLE_INCHES, LEGEND_LINE_INCHES = 7, 0.42, 0.155
MAX_LEGEND_COLUMNS, MAX_TICKS = 6, 8
MAX_COUNTED = 12  # the most lines of a table of confusions in whose cells a count fits

Points = Mapping[str, tuple[float, float]]
Order = Sequence[str]  # all of a study's models, so that each has one look in every chart
Legend = dict[str, Any]  # each entry's text, and its line or marker


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Trend(NamedTuple):
    """A panel whose x axis has one evenly spaced tick for each setting."""

    title: str
    axis: str
    settings: list[str]
    series: Mapping[str, Mapping[str, Estimate]]  # each series' estimate at each setting


def _style(at: int) -> dict[str, Any]:
    return {"color": COLOURS[at % len(COLOURS)], "linestyle": LINES[at % len(LINES)]}


def _marker(at: int) -> str:
    return MARKERS[at % len(MARKERS)]


def _panels(
    count: int,
    plot: Callable[[list[Any]], Legend],
    points: list[dict[str, Any]],
    most: int = 3,
    height: float = PANEL_INCHES,
    share_y: bool = False,
    legend_title: str | None = None,
    wide: bool = False,
) -> Drawing:
    """One panel fills a column, and more span the page. The legend stands below them."""
    rows, columns = -(-count // most), min(count, most)

    def draw(figure: Any) -> None:
        figure.set_layout_engine("constrained")
        grid = figure.add_gridspec(rows, columns)
        axes = [figure.add_subplot(grid[0])]
        axes += [
            figure.add_subplot(grid[at], sharey=axes[0] if share_y else None)
            for at in range(1, count)
        ]
        figure.set_figheight(rows * height + _add_legend(figure, plot(axes), legend_title))

    return Drawing(draw, wide or count > 1, points)


def _add_legend(figure: Any, legend: Legend, title: str | None) -> float:
    """Returns the legend's height in inches."""
    if not legend:
        return 0
    width = figure.get_figwidth()
    inches = [text_inches(text, LEGEND_POINTS) + LEGEND_HANDLE_INCHES for text in legend]
    counts = range(min(len(legend), MAX_LEGEND_COLUMNS), 1, -1)
    columns = next((n for n in counts if sum(map(max, np.array_split(inches, n))) <= width), 1)
    texts = [wrapped(text, width - LEGEND_HANDLE_INCHES, LEGEND_POINTS) for text in legend]
    figure.legend(
        legend.values(),
        texts,
        loc="outside lower center",
        ncols=columns,
        columnspacing=1,
        title=title,
    )
    lines = sum(text.count("\n") + 1 for text in texts)
    return (-(-lines // columns) + bool(title)) * LEGEND_LINE_INCHES + 0.1


def _fitted(text: str, axes: Any) -> str:
    """Wraps a title or an x label to its panel's width."""
    return wrapped(text, axes.figure.get_figwidth() / axes.get_gridspec().ncols - 0.55, 7.5)


def _log_axis(axis: Any) -> None:
    """Labels a log axis with plain numbers, as Matplotlib's own powers of ten are maths."""
    from matplotlib.ticker import LogLocator

    axis.set_major_formatter("{x:g}")
    low, high = axis.get_view_interval()
    between = range(2, 10) if high < 4 * low else (2, 5) if high < 200 * low else (1,)
    axis.set_minor_locator(LogLocator(subs=tuple(between)))
    axis.set_minor_formatter("{x:g}")


def ship_sizes(datasets: Mapping[str, np.ndarray]) -> Drawing:
    def plot(panels: list[Any]) -> Legend:
        limits = 1, 1.3 * max(sides.max() for sides in datasets.values())
        for axes, (name, sides) in zip(panels, datasets.items(), strict=True):
            axes.loglog(*sides.T, "s", color=COLOURS[0], ms=1.3, alpha=0.4, mew=0)
            axes.set(xlabel="Width (px)", ylabel="Height (px)", xlim=limits, ylim=limits)
            axes.set_title(_fitted(name, axes))
            _log_axis(axes.xaxis)
            _log_axis(axes.yaxis)
        return {}

    points = [
        {"dataset": name, "width_px": width, "height_px": height}
        for name, sides in datasets.items()
        for width, height in sides.tolist()
    ]
    return _panels(len(datasets), plot, points)


def loss_terms(models: Mapping[str, list[dict[str, float]]]) -> Drawing:
    """Gives each model a panel, as two models' loss terms are not on one scale."""

    def plot(panels: list[Any]) -> Legend:
        for axes, (name, log) in zip(panels, models.items(), strict=True):
            steps = [point["step"] for point in log]
            for at, term in enumerate([key for key in log[0] if key != "step"][:6]):
                losses, label = [point[term] for point in log], term.replace("loss_", "")
                axes.plot(steps, losses, label=label, marker="o" * (len(log) == 1), **_style(at))
            axes.set(title=_fitted(name, axes), xlabel="Step", ylim=0)
            axes.locator_params(nbins=3)
            axes.legend(loc="upper right", fontsize=6).set_in_layout(False)
        return {}

    points = [
        {"model": name, "step": point["step"], "term": term, "loss": loss}
        for name, log in models.items()
        for point in log
        for term, loss in point.items()
        if term != "step"
    ]
    return _panels(len(models), plot, points, most=4, height=1.5 if len(models) > 2 else 2)


def total_losses(models: Order, curves: Mapping[str, Mapping[int, float]]) -> Drawing:
    def plot(panels: list[Any]) -> Legend:
        (axes,), legend = panels, {}
        for name, curve in curves.items():
            style = _style(models.index(name)) | {"marker": "o" * (len(curve) == 1)}
            (legend[name],) = axes.plot(list(curve), list(curve.values()), **style)
        axes.set(xlabel="Step", ylabel="Total training loss", ylim=0)
        axes.grid()
        return legend

    points = [
        {"model": name, "step": step, "loss": loss}
        for name, curve in curves.items()
        for step, loss in curve.items()
    ]
    return _panels(1, plot, points)


def precision_recall(
    models: Order, recalls: np.ndarray, curves: Mapping[str, tuple[np.ndarray, float]]
) -> Drawing:
    """Each curve is a model's precisions, with its AP50 in percent."""

    def plot(panels: list[Any]) -> Legend:
        (axes,) = panels
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
        axes.grid()
        return {
            f"{name}: {ap50:.1f}": axes.plot(recalls, curve, **_style(models.index(name)))[0]
            for name, (curve, ap50) in curves.items()
        }

    points = [
        {"model": name, "recall": round(recall, 6), "precision": precision, "ap50_percent": ap50}
        for name, (curve, ap50) in curves.items()
        for recall, precision in zip(recalls.tolist(), curve.tolist(), strict=True)
    ]
    return _panels(1, plot, points, height=2.4, legend_title="AP50 (%)")


def _scatter(panels: list[Any], models: Order, points_by_panel: Mapping[str, Points]) -> Legend:
    legend = {}
    for axes, points in zip(panels, points_by_panel.values(), strict=True):
        axes.grid()
        for name, point in points.items():
            at = models.index(name)
            (legend[name],) = axes.plot(*point, _marker(at), color=_style(at)["color"])
    return legend


def _scattered(panels: Mapping[str, Points], panel: str, x: str) -> list[dict[str, Any]]:
    return [
        {panel: caption, "model": name, x: point[0], "ap_percent": point[1]}
        for caption, points in panels.items()
        for name, point in points.items()
    ]


def pareto_front(points: Points) -> list[tuple[float, float]]:
    """Returns the points that no cheaper one matches in score."""
    front: list[tuple[float, float]] = []
    for cost, score in sorted(points.values(), key=lambda point: (point[0], -point[1])):
        if not front or score > front[-1][1]:
            front.append((cost, score))
    return front


def fronts(models: Order, costs: Mapping[str, Points]) -> Drawing:
    def plot(panels: list[Any]) -> Legend:
        legend = _scatter(panels, models, costs)
        for axes, (caption, points) in zip(panels, costs.items(), strict=True):
            axes.set(xlabel=caption, ylabel="AP (%)", xscale="log")
            if len(front := pareto_front(points)) > 1:
                (legend["Pareto front"],) = axes.step(
                    *zip(*front, strict=True), where="post", color="0.6", lw=0.8, zorder=0
                )
            _log_axis(axes.xaxis)
        return legend

    return _panels(len(costs), plot, _scattered(costs, "measure", "cost"), share_y=True)


def transfer(models: Order, home: str, tests: Mapping[str, Points]) -> Drawing:
    def plot(panels: list[Any]) -> Legend:
        legend = _scatter(panels, models, tests)
        for axes, caption in zip(panels, tests, strict=True):
            top = 1.1 * max(axes.get_xlim()[1], axes.get_ylim()[1])
            axes.plot([0, top], [0, top], ":", color="0.6", zorder=0)
            axes.set(xlim=(0, top), ylim=(0, top), xlabel=_fitted(f"AP (%), {home}", axes))
            axes.set_ylabel(wrapped(f"AP (%), {caption}", PANEL_INCHES - 0.4, 7.5))
        return legend

    return _panels(len(tests), plot, _scattered(tests, "test", "in_domain_ap_percent"), most=2)


def intervals(caption: str, rows: Mapping[str, Estimate]) -> Drawing:
    names = [wrapped(name.replace("+", " +"), 1.4, 7).replace(" +", "+") for name in rows]

    def plot(panels: list[Any]) -> Legend:
        (axes,) = panels
        _forest(axes, names, list(rows.values()))
        axes.set_xlabel(wrapped(caption, axes.figure.get_figwidth() - 1.6, 7.5))
        return {}

    points = [{"model": name, **estimate._asdict()} for name, estimate in rows.items()]
    return _panels(1, plot, points, height=_forest_inches(names))


def claims(effects: Sequence[tuple[str, Effect]]) -> Drawing:
    """Draws each claim's measured gain, and the published one if it has one."""
    names = [wrapped(claim, 3.4, 7) for claim, _ in effects]
    estimates = [Estimate(effect.gain, effect.low, effect.high) for _, effect in effects]
    published = np.array([effect.published for _, effect in effects], float)

    def plot(panels: list[Any]) -> Legend:
        (axes,) = panels
        legend = {"Measured, with its 95% interval": _forest(axes, names, estimates)}
        if not np.isnan(published).all():
            rows = range(len(names))
            (legend["Published"],) = axes.plot(published, rows, "D", color=COLOURS[1], mfc="none")
        axes.set_xlabel("Gain, in points")
        axes.grid(axis="y")
        return legend

    points = [{"claim": claim, **asdict(effect)} for claim, effect in effects]
    return _panels(1, plot, points, height=_forest_inches(names), wide=True)


def _forest(axes: Any, names: Sequence[str], estimates: Sequence[Estimate]) -> Any:
    """Draws one interval in each row, and returns them for a legend."""
    rows, (value, low, high) = range(len(names)), np.transpose(estimates)
    spans = [value - low, high - value]
    drawn = axes.errorbar(value, rows, xerr=spans, fmt="o", color=COLOURS[0], capsize=2)
    axes.axvline(0, color="0.4", lw=0.8)
    axes.set(yticks=rows, yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    return drawn


def _forest_inches(names: Sequence[str]) -> float:
    row_inches = 0.1 + 0.11 * max(name.count("\n") + 1 for name in names)
    return 0.65 + row_inches * len(names)


def trends(
    order: Order, y_axis: str, trends: Sequence[Trend], chosen: tuple[str, str] | None = None
) -> Drawing:
    """Draws each series with its intervals. `chosen` is a series and a setting to put a ring on."""

    def plot(panels: list[Any]) -> Legend:
        legend = {}
        for axes, trend in zip(panels, trends, strict=True):
            count = len(trend.series)
            for place, (name, estimates) in enumerate(trend.series.items()):
                # Series stand slightly apart, so that their intervals do not hide one another.
                shift = (place - (count - 1) / 2) * min(0.07, 0.5 / count)
                x = [trend.settings.index(setting) + shift for setting in estimates]
                value, low, high = np.transpose(list(estimates.values()))
                style = _style(at := order.index(name))
                axes.vlines(x, low, high, color=style["color"], lw=0.8)
                (legend[name],) = axes.plot(x, value, marker=_marker(at), ms=3, **style)
                if chosen and chosen[0] == name:
                    best = list(estimates).index(chosen[1])
                    (ring,) = axes.plot(x[best], value[best], "ko", ms=9, mfc="none", mew=0.8)
            every = -(-len(trend.settings) // MAX_TICKS)
            axes.set_xticks(range(0, len(trend.settings), every), trend.settings[::every])
            axes.set(title=_fitted(trend.title, axes), xlabel=_fitted(trend.axis, axes))
            axes.set_ylabel(y_axis if axes.get_subplotspec().is_first_col() else "")
            axes.margins(0.08)
            axes.grid(axis="y")
        return legend | ({"chosen": ring} if chosen else {})

    points = [
        {"panel": trend.title, "axis": trend.axis, "setting": setting, "series": name}
        | estimate._asdict()
        for trend in trends
        for name, estimates in trend.series.items()
        for setting, estimate in estimates.items()
    ]
    return _panels(len(trends), plot, points, height=1.9, share_y=True)


def confusions(classes: Sequence[str], tables: Mapping[str, np.ndarray]) -> Drawing:
    """Each table has a line for each true class and a column for each detected one.

    Its last line counts false detections, and its last column counts missed ships.
    """
    lines, columns = [*classes, "no ship"], [*classes, "missed"]

    def plot(panels: list[Any]) -> Legend:
        for axes, (name, table) in zip(panels, tables.items(), strict=True):
            shares = table / table.sum(axis=1, keepdims=True).clip(min=1)
            axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
            axes.set_xticks(range(len(columns)), columns, rotation=45, ha="right")
            axes.set_yticks(range(len(lines)), lines)
            axes.set(xlabel="Detected as", ylabel="Ground truth")
            axes.set_title(_fitted(name, axes))
            for y, x in zip(*table.nonzero(), strict=True) if len(lines) <= MAX_COUNTED else ():
                colour = "white" if shares[y, x] > 0.6 else "black"
                axes.text(x, y, f"{table[y, x]:,}", color=colour, size=6, ha="center", va="center")
        return {}

    points = [
        {"model": name, "ground_truth": lines[y], "detected": columns[x], "count": int(count)}
        for name, table in tables.items()
        for (y, x), count in np.ndenumerate(table)
    ]
    height = max(1.2 * PANEL_INCHES, 1 + 0.13 * len(lines))
    return _panels(len(tables), plot, points, most=2, height=height)
