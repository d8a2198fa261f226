"""Joins what a caller passes with the table's columns and its index arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pgnn_dsl.data.matching import read_inputs
from pgnn_dsl.data.names import quoted, suggestion
from pgnn_dsl.data.rows.batches import Batch
from pgnn_dsl.data.rows.blocks import ROW
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.diagnostics.source import Source, Span
from pgnn_dsl.plan.forms import mask_of
from pgnn_dsl.runtime.inputs.masks import Masked
from pgnn_dsl.runtime.inputs.names import declared_input
from pgnn_dsl.runtime.inputs.tensors import as_tensor, as_tensors
from pgnn_dsl.runtime.modes import is_transformed
from pgnn_dsl.runtime.schedule import CPU
from pgnn_dsl.semantics.program import Input


class Fed(NamedTuple):
    passed: dict[str, Any]  # The caller's inputs, each with the rows as its last dimension.
    originals: dict[str, Tensor]  # Before a reshaping: `diff` must see the tensor that the model saw.
    batch: Batch
    device: torch.device

    def pieces(self) -> Iterator["Fed"]:
        for positions, piece in self.batch.pieces():
            passed = {
                name: Masked(*(part[..., positions] for part in each))
                if isinstance(each, Masked)
                else each[..., positions]
                for name, each in self.passed.items()
            }
            yield Fed(passed, {}, piece, self.device)


class Feeder:
    def __init__(self, whole: Batch) -> None:
        self._whole, self._table = whole, whole.table
        program = whole.table.program
        # Declared as an input, so that `attach` hands it on.
        self._keyword = "batch" + "_" * ("batch" in program.inputs)
        chooser = Input(self._keyword, Span(Source(""), 0, 0), kind="index", points_of=ROW)
        self.program = replace(program, inputs=program.inputs | {self._keyword: chooser})
        self._without_axes = replace(
            program, inputs={name: replace(each, axes=()) for name, each in program.inputs.items()}
        )
        self._needed = [each.name for each in read_inputs(program) if each.name not in whole.table.values]
        self._on_device: dict[torch.device, dict[str, Any]] = {}
        self._repeats: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        for name in whole.table.values:
            if whole.table.columns.inputs[name] not in whole.table.columns.keys.values():
                self._require_repeated(name, whole.table.values[name], None, whole)

    def feed(self, given: Mapping[str, Any]) -> Fed:
        given = dict(given)
        batch = given.pop(self._keyword, None)
        batch = self._whole if batch is None else batch
        if not isinstance(batch, Batch) or batch.table is not self._table:
            raise InputError(f"`{self._keyword}` must be one of this table's `batches`")
        for name, value in given.items():
            self._require_order(name, value, batch)
        tensors, numbers = as_tensors(self._without_axes, given)
        self._require_all(tensors)
        device = next((each.device for each in tensors.values() if not each.is_cpu), CPU)
        inputs: dict[str, Any] = {}
        originals = {}
        # A plain number takes the precision of the others.
        floats = [
            each.dtype for name, each in tensors.items() if each.is_floating_point() and name not in numbers
        ]
        for name in filter(self._table.program.inputs.__contains__, tensors):
            tensor, valid = tensors[name], tensors.get(mask_of(name))
            if name in numbers and floats:
                tensor = tensor.to(torch.promote_types(floats[0], torch.float32))
            values = _along_rows(name, tensor, len(batch))
            if values is not tensor and values.numel() == tensor.numel():
                originals[name] = tensor
            valid = None if valid is None else _along_rows(name, valid, len(batch))
            if tensor.ndim:
                self._require_repeated(name, values, valid, batch)
            inputs[name] = values if valid is None else Masked(values, valid)
        return Fed(inputs, originals, batch, device)

    def inputs(self, fed: Fed) -> dict[str, Any]:
        """All those of the rewritten program."""
        return self._fixed(fed.batch, fed.device) | fed.passed

    def repeats(self, name: str, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        if batch is not self._whole:
            return batch.repeats(name)
        if name not in self._repeats:
            self._repeats[name] = batch.repeats(name)
        return self._repeats[name]

    def _fixed(self, batch: Batch, device: torch.device) -> dict[str, Any]:
        if batch is self._whole and device in self._on_device:
            return self._on_device[device]
        with torch.inference_mode(False):  # They are kept, and may be used in training next.
            fixed: dict[str, Any] = {}
            for name, array in batch.arrays.items():
                source = self._table.program.inputs.get(name)
                # No instance reads a gap, but a condition or an index is checked whole.
                array = array == 1 if source and source.kind == "bool" else array
                fixed[name] = as_tensor(
                    array if source or array.dtype.kind != "i" else array.astype(np.int64), name
                ).to(device)
            for block in (each.block for each in batch.indexed.values() if not each.block.count):
                for name in (*block.rows, *block.facts, *(each.names[1] for each in block.reductions)):
                    fixed[name] = Masked(fixed[name], torch.zeros(1, dtype=torch.bool, device=device))
        if batch is self._whole:
            self._on_device[device] = fixed
        return fixed

    def _require_all(self, given: Mapping[str, Tensor]) -> None:
        if missing := [name for name in self._needed if name not in given]:
            header = list(self._table.frame.columns)
            raise InputError(
                f"`{missing[0]}` is needed: pass it with one value for each row, or name its column in "
                f"`columns`{suggestion(missing[0], header)}; the columns are {quoted(header)}"
            )

    def _require_order(self, name: str, value: Any, batch: Batch) -> None:
        """Values pair with rows by position, which a Series that was sorted since would defeat."""
        values = value.values if isinstance(value, Masked) else value
        if isinstance(values, pd.Series) and len(values) == len(batch):
            own, index = self._table.frame.index[batch.rows], values.index
            if not own.equals(index) and own.isin(index).all() and not index.equals(pd.RangeIndex(len(own))):
                raise InputError(f"`{name}` has the table's rows in another order; use `.loc[frame.index]`")

    def _require_repeated(self, name: str, values: Any, valid: Tensor | None, batch: Batch) -> None:
        """An input that lacks an axis is read at the first of its rows, so the others must agree."""
        later, first = self.repeats(name, batch)
        if not len(later) or is_transformed():
            return
        values = as_tensor(values, name)
        these, those = values.detach()[..., later], values.detach()[..., first]
        # A model may round equal rows differently.
        slack = 64 * torch.finfo(values.dtype).eps if values.is_floating_point() else 0
        differs = ~torch.isclose(these, those, slack, 0, equal_nan=True) if slack else these != those
        if valid is not None:
            differs = (differs & valid[..., later]) | (valid[..., later] != valid[..., first])
        if differs.any():
            at = differs.nonzero()[0].tolist()
            source, axes = declared_input(self.program, name), ", ".join(self._table.columns.axes)
            pair = self._table.pair(batch.rows[first[at[-1]]], batch.rows[later[at[-1]]], source.axes)
            raise InputError(
                f"`{name}[{', '.join(source.axes)}]` must be the same on ".replace("[]", "")
                + f"{pair} but is "
                f"{those[tuple(at)].item():.9g} and {these[tuple(at)].item():.9g}; "
                f"if it varies from row to row, declare `var {name}[{axes}]`"
            )


def _along_rows(name: str, values: Tensor, count: int) -> Tensor:
    if values.shape[-2:] == (count, 1):
        return values.squeeze(-1)
    if values.shape[-1:] == (count,):
        return values
    if not values.ndim:
        return values.expand(count)
    raise InputError(
        f"`{name}` must have one value for each of the {count:,} rows, but its shape is {list(values.shape)}"
    )
