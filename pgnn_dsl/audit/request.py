"""What an audit is asked to do, and what it finds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pgnn_dsl.audit.survey import Survey
from pgnn_dsl.diagnostics.diagnostic import counted
from pgnn_dsl.reports.report import Report

_WORST_SHOWN = 5

Change = tuple[int, float]  # How many of an input's values a repair changes, and the largest change.


@dataclass(frozen=True)
class Request:
    columns: Mapping[str, str] = field(default_factory=dict)  # Or dimensions and variables.
    by: Sequence[str] = ()
    missing: Sequence[float] = ()  # Values that mark a gap.
    sheet: str | None = None
    client: Any = None  # Of dask.distributed.


@dataclass(frozen=True)
class Audit:
    report: Report
    notes: list[str]
    surveys: list[Survey]
    # Writes the data with these inputs projected.
    write_repair: Callable[[Path, Sequence[str]], dict[str, Change]] = field(repr=False)

    @property
    def verdict(self) -> str:
        violated = sum(bool(each.violated) for each in self.report.values())
        checked = sum(bool(each.count) for each in self.report.values())
        laws = counted(checked, "constraint")
        found = f"The data violates {violated} of {laws}" if violated else f"The data obeys {laws}"
        unchecked = len(self.report) - checked
        return found + f"; {unchecked} more could not be checked" * bool(unchecked) + "."

    @property
    def remarks(self) -> list[str]:
        return [*self.notes, *(text for each in self.surveys if (text := each.text()))]

    def __str__(self) -> str:
        parts = [repr(self.report)]
        for outcome in (each for each in self.report.values() if each.violated > 1):
            worst = outcome.worst_places(_WORST_SHOWN)
            lines = [
                f"  {f'{size:.4g} {outcome.unit}':>18}  {self.report.place_text(at)}" for size, at in worst
            ]
            parts.append("\n".join([f"Worst places of {outcome.name}:", *lines]))
        return "\n\n".join([*parts, "\n".join(self.remarks), self.verdict])


def changes_between(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, Change]:
    """Where a repair differs from the data, gaps aside."""
    is_changed = (new != old) & ~np.isnan(old)
    return is_changed, (int(is_changed.sum()), float(abs(new - old)[is_changed].max(initial=0)))
