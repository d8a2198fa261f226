"""For each violated constraint, a map of its violations and its worst profiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pgnn_dsl.diagnostics.extras import require
from pgnn_dsl.reports.instances import is_at
from pgnn_dsl.reports.labels import label_text
from pgnn_dsl.reports.report import Outcome, Report

MOST_DRAWN = 8  # Constraints in one figure or page.
MOST_POINTS = 20_000
_PANEL = (11, 3.8)  # Inches.
_PLAIN: dict[str, Any] = {"parse_math": False}  # A `$` in the data is no formula.
_MOST_TICKS = 12


def drawn_outcomes(report: Report) -> list[Outcome]:
    """Those that are violated most often; all, if none is."""
    placed = [each for each in report.values() if each.count and each.instances.places]
    violated = sorted((each for each in placed if each.violated), key=lambda each: -each.fraction)
    return (violated or placed)[:MOST_DRAWN]


def plot(report: Report, outcomes: Sequence[Outcome], figure: Any = None) -> Any:
    figure = figure or require("matplotlib.figure", "plot", "drawing a report").Figure()
    figure.set(layout_engine="constrained", size_inches=(_PANEL[0], _PANEL[1] * max(len(outcomes), 1)))
    grid = figure.add_gridspec(max(len(outcomes), 1), 2, width_ratios=(2, 1))
    for row, outcome in enumerate(outcomes):
        has_profiles = bool(outcome.shown and outcome.worst_profiles())
        _draw_map(figure.add_subplot(grid[row, 0] if has_profiles else grid[row, :]), report, outcome)
        if has_profiles:
            _draw_profiles(figure.add_subplot(grid[row, 1]), report, outcome)
    return figure


def _draw_map(panel: Any, report: Report, outcome: Outcome) -> None:
    sample = outcome.instances.sample(MOST_POINTS, 100)
    varying = [axis for axis, labels in sample.places.items() if (labels != labels[0]).any()]
    *others, last = varying or list(sample.places)[-1:]
    is_drawn = sample.is_violated & np.isfinite(sample.violation)
    order = np.flatnonzero(is_drawn)[np.argsort(sample.violation[is_drawn])]  # The worst on top.
    size = f"violation ({outcome.unit})" if outcome.unit else "violation"
    if others:
        across = max(others, key=lambda axis: len(set(sample.places[axis].tolist())))
        x = _Scale(panel.xaxis, report, across, sample.places[across]).positions
        y = _Scale(panel.yaxis, report, last, sample.places[last]).positions
    else:
        x = _Scale(panel.xaxis, report, last, sample.places[last]).positions
        y = np.nan_to_num(sample.violation, nan=0, posinf=0)
        panel.set_ylabel(size, **_PLAIN)
    area = float(np.clip(60_000 / len(x), 3, 40))
    panel.scatter(x[~sample.is_violated], y[~sample.is_violated], s=area, c="0.8", lw=0, label="obeyed")
    if len(order):
        sizes = sample.violation[order]
        colours = {"c": sizes, "cmap": "plasma_r", "norm": "log" if sizes[-1] > 100 * sizes[0] else None}
        dots = panel.scatter(x[order], y[order], s=max(area, min(30, 30_000 / len(order))), lw=0, **colours)
        panel.figure.colorbar(dots, ax=panel, pad=0.01).set_label(size, **_PLAIN)
    if (is_lost := sample.is_violated & ~is_drawn).any():
        panel.scatter(x[is_lost], y[is_lost], c="black", marker="x", label="not finite")
        panel.legend(loc="lower right")
    part = " (a sample is drawn)" * (len(x) < outcome.count)
    panel.set_title(
        f"{outcome.name}: {outcome.violated:,} of {outcome.count:,} violated{part}", loc="left", **_PLAIN
    )


def _draw_profiles(panel: Any, report: Report, outcome: Outcome) -> None:
    assert outcome.shown
    shown, along = outcome.shown, outcome.shown.along
    profiles = [(place, *shown.through(place)) for place in outcome.worst_profiles()]
    is_upright = _is_depth(report, along)
    axis, other = (panel.yaxis, panel.xaxis) if is_upright else (panel.xaxis, panel.yaxis)
    scale = _Scale(axis, report, along, np.concatenate([labels for _, labels, _ in profiles]))
    violated = outcome.instances.take(outcome.instances.worst(MOST_POINTS)).places
    ends = np.cumsum([len(labels) for _, labels, _ in profiles])
    for (place, labels, values), at in zip(profiles, np.split(scale.positions, ends[:-1]), strict=True):
        marked = violated.get(along, labels[:0])
        is_marked = np.isin(labels, marked[is_at(violated, place, marked.shape)] if len(marked) else marked)
        order = np.argsort(at, kind="stable")
        order = order[np.isfinite(values[order])]
        points = np.array([values[order], at[order]])[:: 1 if is_upright else -1]
        (line,) = panel.plot(*points, marker="." * (len(at) < 100), label=report.place_text(place) or None)
        panel.plot(*points[:, is_marked[order]], "o", mfc="none", color=line.get_color())
    other.set_label_text(
        report.titles.get(shown.name, shown.name).partition(" (")[0] + f" ({shown.unit})" * bool(shown.unit),
        **_PLAIN,
    )
    panel.set_title("worst profiles" if profiles[0][0] else "values", loc="left")
    if profiles[0][0]:
        for text in panel.legend(fontsize="small").get_texts():
            text.set(**_PLAIN)


class _Scale:
    """Titles one side of a panel, and gives labels of any type a position on it."""

    def __init__(self, side: Any, report: Report, axis: str, labels: np.ndarray) -> None:
        side.set_label_text(label_text(report.titles.get(axis, axis)), **_PLAIN)
        if side.axis_name == "y" and _is_depth(report, axis):
            side.set_inverted(True)
        if labels.dtype.kind == "M":
            dates = require("matplotlib.dates", "plot", "drawing a report")
            self.positions = dates.date2num(labels)
            side.set_major_locator(locator := dates.AutoDateLocator())
            side.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif labels.dtype.kind in "biuf":
            self.positions = labels.astype(float)
            side.get_major_locator().set_params(integer=labels.dtype.kind != "f")
        else:
            distinct = {label: at for at, label in enumerate(dict.fromkeys(labels.tolist()))}
            self.positions = np.array([distinct[label] for label in labels.tolist()], float)
            shown = list(distinct)[:: len(distinct) // _MOST_TICKS + 1]
            tilt = {"rotation": 30, "ha": "right"} if side.axis_name == "x" else {}
            side.set_ticks(
                [distinct[each] for each in shown],
                [label_text(each)[:24] for each in shown],
                **tilt,
                **_PLAIN,
            )


def _is_depth(report: Report, axis: str) -> bool:
    """Depth is drawn downwards."""
    return axis == "d" or "depth" in report.titles.get(axis, axis).casefold()
