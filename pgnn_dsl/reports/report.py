"""What a report says: for each constraint, how often, how badly and where it is violated."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgnn_dsl.diagnostics.diagnostic import did_you_mean
from pgnn_dsl.diagnostics.errors import InputError


@dataclass(frozen=True)
class Instances:
    """Arrays of one shape. `places` has each point's label along each axis, and broadcasts to that shape."""

    violation: np.ndarray  # 0 where there is no instance.
    is_instance: np.ndarray
    is_violated: np.ndarray
    places: Mapping[str, np.ndarray]

    def place(self, position: int) -> dict[str, Any]:
        """Of the point at this position of the flattened arrays."""
        shape = self.violation.shape
        at = np.unravel_index(position, shape) if shape else ()
        return {axis: np.broadcast_to(labels, shape).item(at) for axis, labels in self.places.items()}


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

    @property
    def fraction(self) -> float:
        return self.violated / self.count if self.count else 0.0

    def fraction_by(self, *axes: str) -> float:
        """The share of an axis's points that have a violation, among those that have an instance.

        With several axes, such as "batch" and "t", it is the share of their combinations.
        """
        places = self.instances.places
        for axis in axes or [""]:
            if axis not in places:
                raise InputError(f"`{self.name}` has no axis `{axis}`; it has: {', '.join(places) or 'none'}")
        groups = np.zeros((), dtype=np.int64)
        for axis in axes:
            labels, codes = np.unique(places[axis], return_inverse=True)
            groups = groups * len(labels) + codes.reshape(places[axis].shape)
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
        found["worst"] = {axis: _plain(place) for axis, place in self.worst.items()}
        return {key: _plain(value) for key, value in found.items()} | (
            {"cause": self.cause} if self.cause else {}
        )


class Report(Mapping[str, Outcome]):
    """Each constraint's Outcome, by name. It prints as a table."""

    def __init__(self, outcomes: Iterable[Outcome]) -> None:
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
        return [header, *map(_cells, self.values())]

    def __repr__(self) -> str:
        rows = self.cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                f"{cell:{side}{width}}" for cell, side, width in zip(row, "<>>>>><<", widths, strict=True)
            )
            for row in rows
        ]
        causes = [f"{outcome.name}: {outcome.cause}" for outcome in self.values() if outcome.cause]
        return "\n".join(line.rstrip() for line in lines + causes)


def _cells(outcome: Outcome) -> list[str]:
    share = "<0.1%" if 0 < outcome.fraction < 0.001 else f"{outcome.fraction:.1%}"
    worst = ", ".join(f"{axis}={_plain(place)}" for axis, place in outcome.worst.items() if outcome.violated)
    sizes = f"{outcome.max:.4g}", f"{outcome.mean:.4g}"
    return [outcome.name, f"{outcome.count:,}", f"{outcome.violated:,}", share, *sizes, outcome.unit, worst]


def _plain(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, int | float | str | dict | None) else str(value)
