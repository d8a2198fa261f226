"""For each violated constraint, a map of its violations and its worst profiles."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pgnn_dsl.diagnostics.extras import require
from pgnn_dsl.diagnostics.labels import label_text
from pgnn_dsl.reports.instances import Field, Instances, is_at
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
        places = outcome.instances.worst_profiles(list(outcome.shown.places)[:-1]) if outcome.shown else []
        _draw_map(figure.add_subplot(grid[row, 0] if places else grid[row, :]), report, outcome)
        if outcome.shown and places:
            _draw_profiles(figure.add_subplot(grid[row, 1]), report, outcome.instances, outcome.shown, places)
    return figure


def _draw_map(panel: Any, report: Report, outcome: Outcome) -> None:
    """Over the last axis and the longest of the others; with one axis only, the violation along it."""
    sample = outcome.instances.sample(MOST_POINTS, 100)
    lengths = {axis: len(np.unique(points)) for axis, points in sample.places.items()}
    *others, last = [axis for axis in lengths if lengths[axis] > 1] or list(lengths)[-1:]
    size = f"violation ({outcome.unit})" if outcome.unit else "violation"
    across = max(others, key=lengths.__getitem__, default=last)
    x = _scaled(panel.xaxis, report, sample, across, sample.places[across])
    if others:
        y = _scaled(panel.yaxis, report, sample, last, sample.places[last])
    else:
        y = np.nan_to_num(sample.violation, nan=0, posinf=0)
        panel.set_ylabel(size, **_PLAIN)

    area, is_obeyed = float(np.clip(60_000 / len(x), 3, 40)), sample.is_instance & ~sample.is_violated
    panel.scatter(x[is_obeyed], y[is_obeyed], s=area, c="0.8", lw=0, label="obeyed")
    is_finite = sample.is_violated & np.isfinite(sample.violation)
    if is_finite.any():
        order = np.flatnonzero(is_finite)[np.argsort(sample.violation[is_finite])]  # The worst on top.
        sizes = sample.violation[order]
        colours = {"c": sizes, "cmap": "plasma_r", "norm": "log" if sizes[-1] > 100 * sizes[0] else None}
        dots = panel.scatter(x[order], y[order], s=max(area, min(30, 30_000 / len(order))), lw=0, **colours)
        panel.figure.colorbar(dots, ax=panel, pad=0.01).set_label(size, **_PLAIN)
    if (is_lost := sample.is_violated & ~is_finite).any():
        panel.scatter(x[is_lost], y[is_lost], c="black", marker="x", label="not finite")
        panel.legend(loc="lower right")
    title = f"{outcome.name}: {outcome.violated:,} of {outcome.count:,} violated"
    panel.set_title(title + " (a sample is drawn)" * (len(x) < outcome.count), loc="left", **_PLAIN)


def _draw_profiles(
    panel: Any, report: Report, instances: Instances, shown: Field, places: list[dict[str, int]]
) -> None:
    """Violated points are ringed."""
    along = list(shown.places)[-1]
    profiles = [shown.through(place) for place in places]
    flip = 1 if _is_depth(report, along) else -1
    of_values, of_points = (panel.xaxis, panel.yaxis)[::flip]
    positions = _scaled(of_points, report, instances, along, np.concatenate([each for each, _ in profiles]))
    ends = np.cumsum([len(points) for points, _ in profiles])
    violated = instances.take(instances.worst(MOST_POINTS))
    for place, (points, values), at in zip(places, profiles, np.split(positions, ends[:-1]), strict=True):
        is_here = is_at(violated.places, place, violated.violation.shape)
        is_ringed = np.isin(points, violated.places[along][is_here] if along in violated.places else [])
        order = np.argsort(at, kind="stable")
        curve = np.array([values[order], at[order]])[::flip]
        name = report.place_text({axis: instances.labelled(axis, point) for axis, point in place.items()})
        (line,) = panel.plot(*curve, marker="." * (len(at) < 100), label=f" {name}")  # `_` would hide it.
        panel.plot(*curve[:, is_ringed[order]], "o", mfc="none", color=line.get_color())
    name = re.sub(r"\s*[(\[].*", "", report.titles.get(shown.name, shown.name))  # Its unit may have changed.
    of_values.set_label_text(f"{name} ({shown.unit})" if shown.unit else name, **_PLAIN)
    panel.set_title("worst profiles" if places[0] else "values", loc="left")
    for text in panel.legend(fontsize="small").get_texts() if places[0] else ():
        text.set(text=text.get_text().strip(), **_PLAIN)


def _scaled(side: Any, report: Report, instances: Instances, axis: str, points: np.ndarray) -> np.ndarray:
    """Gives one side of a panel to an axis, and returns where these points lie on it."""
    side.set_label_text(label_text(report.titles.get(axis, axis)), **_PLAIN)
    if side.axis_name == "y" and _is_depth(report, axis):
        side.set_inverted(True)
    labels = instances.labelled(axis, points)
    if labels.dtype.kind == "M":
        dates = require("matplotlib.dates", "plot", "drawing a report")
        side.set_major_locator(locator := dates.AutoDateLocator())
        side.set_major_formatter(dates.ConciseDateFormatter(locator))
        return dates.date2num(labels)
    if labels.dtype.kind in "biuf":
        side.get_major_locator().set_params(integer=labels.dtype.kind != "f")
        return labels.astype(float)
    ticks = np.unique(points)
    ticks = ticks[:: len(ticks) // _MOST_TICKS + 1]
    tilt = {"rotation": 30, "ha": "right"} if side.axis_name == "x" else {}
    side.set_ticks(
        ticks, [label_text(each)[:24] for each in instances.labelled(axis, ticks)], **tilt, **_PLAIN
    )
    return points.astype(float)


def _is_depth(report: Report, axis: str) -> bool:
    """Depth is drawn downwards."""
    return axis == "d" or "depth" in report.titles.get(axis, axis).casefold()
