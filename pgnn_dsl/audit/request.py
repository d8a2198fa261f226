"""What an audit is asked to do, and what it finds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pgnn_dsl.audit.survey import Survey
from pgnn_dsl.reports.report import Report

WORST_SHOWN = 5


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
    # Writes the data with these inputs projected, and returns the number and the largest of the changes.
    write_repair: Callable[[Path, Sequence[str]], dict[str, tuple[int, float]]] = field(repr=False)

    @property
    def verdict(self) -> str:
        violated = sum(bool(each.violated) for each in self.report.values())
        checked = sum(bool(each.count) for each in self.report.values())
        laws = f"{checked} constraint{'s' * (checked > 1)}"
        found = f"The data violates {violated} of {laws}" if violated else f"The data obeys {laws}"
        unchecked = len(self.report) - checked
        return found + f"; {unchecked} more could not be checked" * bool(unchecked) + "."

    @property
    def remarks(self) -> list[str]:
        return [*self.notes, *(text for each in self.surveys if (text := each.text()))]

    def __str__(self) -> str:
        parts = [repr(self.report)]
        for outcome in (each for each in self.report.values() if each.violated > 1):
            worst = outcome.worst_places(WORST_SHOWN)
            lines = [
                f"  {f'{size:.4g} {outcome.unit}':>18}  {self.report.place_text(at)}" for size, at in worst
            ]
            parts.append("\n".join([f"Worst places of {outcome.name}:", *lines]))
        return "\n\n".join([*parts, "\n".join(self.remarks), self.verdict])
