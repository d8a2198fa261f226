"""What a report says: for each constraint, how often, how badly and where it is violated."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from pgnn_dsl.diagnostics.diagnostic import did_you_mean
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.diagnostics.extras import require
from pgnn_dsl.diagnostics.labels import as_json, label_text
from pgnn_dsl.reports.instances import Field, Instances, Labels, Places


@dataclass(frozen=True)
class Outcome:
    """One constraint's part of a report. Violations are in `unit`, and NaN if an instance is."""

    name: str
    unit: str
    count: int
    violated: int
    max: float
    mean: float
    worst: dict[str, Any]  # The place of the first NaN, or else of the largest violation; empty if that is 0.
    instances: Instances = field(repr=False)
    cause: str | None = None  # Why its term or its gradient is not finite.
    trouble: tuple[int, str] | None = field(default=None, repr=False)  # The cause's position, and its text.
    shown: Field | None = field(default=None, repr=False)  # What its worst profiles are drawn of.

    @classmethod
    def of(cls, name: str, unit: str, instances: Instances) -> "Outcome":
        violation = instances.violation
        count, violated = (
            int(np.count_nonzero(each)) for each in (instances.is_instance, instances.is_violated)
        )
        if not count:
            return cls(name, unit, 0, 0, 0.0, 0.0, {}, instances)
        position = int(violation.argmax())
        largest = float(violation.flat[position])
        worst = instances.place(position) if largest else {}
        return cls(name, unit, count, violated, largest, float(violation.sum()) / count, worst, instances)

    @classmethod
    def merged(cls, pieces: Sequence["Outcome"]) -> "Outcome":
        """Of the pieces of a larger whole, each with a flat sample of its instances."""
        samples, count = [each.instances for each in pieces], sum(each.count for each in pieces)
        places = {axis: np.concatenate([each.places[axis] for each in samples]) for axis in samples[0].places}
        whole = Instances.joined(samples, places)
        # In the order that they have in the whole, so that of equal violations the same one is the worst.
        whole = whole.take(np.lexsort([np.arange(whole.violation.size), *reversed(places.values())]))
        found = cls.of(pieces[0].name, pieces[0].unit, whole)
        causes = [each.trouble[1] for each in pieces if each.trouble and each.worst == found.worst]
        return replace(
            found.because((int(whole.violation.argmax()), causes[0]) if causes else None),
            count=count,
            violated=sum(each.violated for each in pieces),
            mean=sum(each.mean * each.count for each in pieces) / max(count, 1),
        )

    def at(self, places: Places, labels: Labels) -> "Outcome":
        """With other places for the same instances."""
        instances = replace(self.instances, places=places, labels=labels)
        worst = instances.place(int(instances.violation.argmax())) if self.max else {}
        return replace(self, instances=instances, worst=worst).because(self.trouble)

    def because(self, trouble: tuple[int, str] | None) -> "Outcome":
        """With a cause, found at this position of the flattened instances."""
        if trouble is None:
            return self
        place = ", ".join(f"{axis}={label_text(at)}" for axis, at in self.instances.place(trouble[0]).items())
        return replace(self, trouble=trouble, cause=f"at {place}, {trouble[1]}" if place else trouble[1])

    def worst_places(self, count: int = 5) -> list[tuple[float, dict[str, Any]]]:
        """The largest violations, each with its place."""
        found = self.instances
        return [(float(found.violation.flat[each]), found.place(each)) for each in found.worst(count)]

    @property
    def fraction(self) -> float:
        return self.violated / self.count if self.count else 0.0

    def fraction_by(self, *axes: str) -> float:
        """The share of an axis's points that have a violation, among those that have an instance.

        With several axes, such as "batch" and "t", it is the share of their combinations.
        """
        if self.instances.is_sample:
            raise InputError(f"`{self.name}` was audited in chunks, and its instances were not all kept")
        places = self.instances.places
        for axis in axes or [""]:
            if axis not in places:
                raise InputError(f"`{self.name}` has no axis `{axis}`; it has: {', '.join(places) or 'none'}")
        groups: np.ndarray = np.zeros((), dtype=np.int64)
        for axis in axes:
            points, codes = np.unique(places[axis], return_inverse=True)
            groups = groups * len(points) + codes.reshape(places[axis].shape)
        others = tuple(dim for dim, length in enumerate(groups.shape) if length == 1)

        def groups_with(flags: np.ndarray) -> int:
            return len(np.unique(groups[flags.any(others, keepdims=True)]))

        return (
            groups_with(self.instances.is_violated) / groups_with(self.instances.is_instance)
            if self.count
            else 0.0
        )

    def to_dict(self) -> dict[str, Any]:
        """Fit for JSON: a number that is not finite is None."""
        found = {key: getattr(self, key) for key in ("count", "violated", "fraction", "max", "mean", "unit")}
        found["worst"] = {axis: as_json(place) for axis, place in self.worst.items()}
        return {key: as_json(value) for key, value in found.items()} | (
            {"cause": self.cause} if self.cause else {}
        )


class Report(Mapping[str, Outcome]):
    """Each constraint's Outcome, by name. It prints as a table."""

    ALIGNMENT: ClassVar = "<>>>>><<"  # Of the table's columns.

    def __init__(self, outcomes: Iterable[Outcome], titles: Mapping[str, str] | None = None) -> None:
        """`titles` has the data's own names for axes and inputs."""
        self.titles = dict(titles or {})
        self._outcomes = {outcome.name: outcome for outcome in outcomes}

    def __getitem__(self, name: str) -> Outcome:
        if name not in self._outcomes:
            hint = did_you_mean(str(name), self, f"the constraints are: {', '.join(list(self)[:50])}")
            raise KeyError(f"no constraint is called `{name}`; {hint}")
        return self._outcomes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outcomes)

    def __len__(self) -> int:
        return len(self._outcomes)

    @property
    def ok(self) -> bool:
        return not any(outcome.violated for outcome in self.values())

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, "constraints": {name: outcome.to_dict() for name, outcome in self.items()}}

    def cells(self) -> list[list[str]]:
        """The table, with its header."""
        header = ["constraint", "instances", "violated", "share", "max", "mean", "unit", "worst at"]
        return [header, *map(self._cells, self.values())]

    def _cells(self, outcome: Outcome) -> list[str]:
        counts = f"{outcome.count:,}", f"{outcome.violated:,}", _share(outcome.fraction)
        worst = self.place_text(outcome.worst) if outcome.violated else ""
        return [outcome.name, *counts, f"{outcome.max:.4g}", f"{outcome.mean:.4g}", outcome.unit, worst]

    def place_text(self, place: Mapping[str, Any]) -> str:
        return ", ".join(
            f"{label_text(self.titles.get(axis, axis))}={label_text(label)}" for axis, label in place.items()
        )

    def __repr__(self) -> str:
        rows = self.cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                f"{cell:{side}{width}}" for cell, side, width in zip(row, self.ALIGNMENT, widths, strict=True)
            )
            for row in rows
        ]
        return "\n".join(line.rstrip() for line in lines + self.causes())

    def causes(self) -> list[str]:
        return [f"{outcome.name}: {outcome.cause}" for outcome in self.values() if outcome.cause]

    def plot(self) -> Any:
        """A matplotlib figure with a map and the worst profiles of each violated constraint."""
        from pgnn_dsl.reports.plots import drawn_outcomes, plot

        pyplot = require("matplotlib.pyplot", "plot", "drawing a report")
        figure = plot(self, drawn_outcomes(self), pyplot.figure())
        if "inline" in pyplot.get_backend():  # A notebook would show it once more, at the cell's end.
            pyplot.close(figure)
        return figure

    def _repr_html_(self) -> str:
        from pgnn_dsl.reports.page import notebook_html

        return notebook_html(self)


def _share(fraction: float) -> str:
    return "<0.1%" if 0 < fraction < 0.001 else ">99.9%" if 0.999 < fraction < 1 else f"{fraction:.1%}"
