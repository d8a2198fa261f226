"""`Rows`: laws on one table, as a torch module."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pgnn_dsl.data.matching import find_columns
from pgnn_dsl.data.rows.batches import Batch
from pgnn_dsl.data.rows.indexing import program_over_rows
from pgnn_dsl.data.rows.table import Table, with_text_header
from pgnn_dsl.diagnostics.errors import InputError, ProjectionError
from pgnn_dsl.reports.report import Report
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.inputs.names import declared_input, merged
from pgnn_dsl.runtime.params import Params
from pgnn_dsl.runtime.reporting.outcomes import make_report, piece_report
from pgnn_dsl.runtime.rows.feeding import Fed, Feeder
from pgnn_dsl.runtime.rows.results import by_row, table_report, with_places

if TYPE_CHECKING:
    from pgnn_dsl.runtime.constraints import Constraints, Inputs


class Rows(torch.nn.Module):
    """Made by `Constraints.for_rows`, whose methods it has. Each input has one value for each row.

    An input that is not passed is read from its column. With `batch=`, one of `batches`, the rows are those
    of that batch.
    """

    def __init__(self, laws: "Constraints", whole: Batch) -> None:
        super().__init__()
        self.laws = laws
        self._use(whole)

    @classmethod
    def of(
        cls, laws: "Constraints", frame: pd.DataFrame, mapping: Mapping[str, str], by: str | Sequence[str]
    ) -> "Rows":
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"`for_rows` takes a pandas DataFrame, not {type(frame).__name__}")
        if not isinstance(mapping, Mapping):
            raise InputError(f"`columns` must be a dict, such as {{'d': 'depth'}}, not {mapping!r}")
        frame = with_text_header(frame)
        by = [by] if isinstance(by, str) else list(map(str, by))
        columns = find_columns(laws.program, list(frame.columns), mapping, by)
        rows = cls(laws, Batch.whole(Table(laws.program, frame, columns)))
        for name, each in rows.whole.indexed.items():
            if not each.block.count:
                raise InputError(f"`{name}` has no instance: {rows.whole.table.why_no_instance()}")
        return rows

    def _use(self, whole: Batch) -> None:
        self.whole = whole
        self.evaluator = self.laws.evaluator.for_program(program_over_rows(self.laws.program, whole.indexed))
        self._feeder = Feeder(self.whole)
        self.program = self._feeder.program

    @property
    def params(self) -> Params:
        return self.laws.params

    def forward(self, inputs: "Inputs" = None, /, **named: Any) -> Tensor:
        return self._result("total", merged(inputs, named))

    def terms(self, inputs: "Inputs" = None, /, **named: Any) -> dict[str, Tensor]:
        """Each constraint's term, before its weight."""
        return self._result("terms", merged(inputs, named))

    def residuals(self, inputs: "Inputs" = None, /, **named: Any) -> dict[str, Tensor]:
        """Each constraint's signed residuals, at the rows where they stand; NaN at the others."""
        fed = self._feeder.feed(merged(inputs, named))
        return {name: by_row(each, fed.batch, name) for name, each in self._bind(fed).residuals().items()}

    def report(self, inputs: "Inputs" = None, /, **named: Any) -> Report:
        """How often, how badly and where each constraint is violated. Places are the columns' values."""
        fed = self._feeder.feed(merged(inputs, named))
        pieces = iter(() if self.evaluator.has_derivatives else fed.pieces())
        reports = [make_report(self._bind(next(pieces, fed), is_exact=True))]
        reports += [piece_report(self._bind(each, is_exact=True)) for each in pieces]
        return table_report(reports, fed, self.evaluator.scalings)

    def project(
        self, inputs: "Inputs" = None, /, adjust: Iterable[str] = (), **named: Any
    ) -> dict[str, Tensor]:
        """The inputs in `adjust` at the nearest point whose report is ok, with one value for each row."""
        if torch.compiler.is_compiling():
            return torch.compiler.disable(self.project)(inputs, adjust, **named)
        from pgnn_dsl.runtime.projection.entry import project  # SciPy's solvers are slow to import.

        fed = self._feeder.feed(merged(inputs, named))
        try:
            found = project(self.evaluator, self.params, self._feeder.inputs(fed), adjust)
        except ProjectionError as error:
            raise ProjectionError(with_places(str(error), fed.batch)) from None
        for key, values in found.items():
            name = declared_input(self.program, key).name
            later, first = self._feeder.repeats(name, fed.batch)
            read_at = np.arange(len(fed.batch))
            read_at[later] = first
            found[key] = values[..., read_at].view(fed.originals.get(name, values).shape)
        return found

    def bind(self, inputs: "Inputs" = None, /, **named: Any) -> Call:
        """The inputs, checked and converted once, for code that needs several results from them."""
        return self._bind(self._feeder.feed(merged(inputs, named)))

    def batches(
        self, size: int, *, shuffle: bool = True, generator: torch.Generator | None = None
    ) -> Iterator[Batch]:
        """One pass over the table in batches of about `size` rows, with the neighbours that they need."""
        if not isinstance(size, Integral) or size < 1:
            raise InputError(f"a batch's size must be a whole number of rows, 1 or more, not {size!r}")
        if not shuffle:
            return self.whole.split(size, None)
        return self.whole.split(
            size, np.random.default_rng(int(torch.randint(1 << 62, (), generator=generator)))
        )

    def _bind(self, fed: Fed, is_exact: bool = False) -> Call:
        call = self.evaluator.bind(self._feeder.inputs(fed), self.params, is_exact)
        return replace(call, raw=call.raw | fed.originals) if fed.originals else call

    def _result(self, method: str, given: Mapping[str, Any]) -> Any:
        if torch.compiler.is_compiling():
            return torch.compiler.disable(self._result)(method, given)
        return getattr(self.bind(given), method)()

    def extra_repr(self) -> str:
        keys = (f"{name}={column!r}" for name, column in self.whole.table.columns.keys.items())
        return ", ".join([f"{len(self.whole):,} rows", *keys])

    def __getstate__(self) -> dict[str, Any]:
        """The columns, which are indexed again when they are loaded."""
        state, table = super().__getstate__(), self.whole.table
        for derived in ("whole", "evaluator", "_feeder", "program"):
            del state[derived]
        return state | {"_table": (table.frame[table.columns.used], table.columns)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        table = state.pop("_table")
        super().__setstate__(state)
        self._use(Batch.whole(Table(self.laws.program, *table)))
