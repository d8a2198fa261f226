"""Loops, and the gradients that are collected inside them before they go to memory."""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pgnn_dsl.kernels.design import Run
from pgnn_dsl.kernels.lanes import DOUBLE, INT, Value
from pgnn_dsl.kernels.memory import Memory, Spot
from pgnn_dsl.semantics.subscripts import Access, Index


class Scope:
    """The body of the loop over `index`; the outermost has none."""

    def __init__(self, memory: Memory, spot: Spot, known: ChainMap, run: Run | None = None) -> None:
        self.memory, self.lanes, self.spot, self.known = memory, memory.lanes, spot, known
        self._run = run
        self._gradients: dict[Access, Value] = {}
        self._sums: dict[Access, tuple[Value, Value]] = {}  # Variables, and their types.
        self._carried: list[tuple[Access, dict[int, Value]]] = []

    @contextmanager
    def inside(self, runs: Sequence[Run], share: tuple[Value, Value] | None = None) -> Iterator[Scope]:
        """The body of these loops. With a `share`, k and n, the outermost takes the kth nth of its points."""
        if not runs:
            yield self
            return
        b, run = self.lanes, runs[0]
        start, stop = self.memory.integer(run.start), self.memory.integer(run.stop)
        if share:
            start, stop = share_of(b, start, stop, *share)
        with b.loop(start, stop, b.width if run.is_vector else 1) as counter:
            body = Scope(self.memory, self._spot_at(run, counter, stop), self.known.new_child(), run)
            with body.inside(runs[1:]) as innermost:
                yield innermost
            body.write_gradients()
        for access, earlier in body._carried:
            body._add_shifted(
                access, dict.fromkeys(earlier, b.zeros), earlier, self._spot_at(run, counter, stop)
            )
        for access, (variable, kind) in body._sums.items():
            self.add_gradient(access, b.read(variable, kind))
            b.write(variable, kind(None))

    def add_gradient(self, access: Access, values: Value) -> None:
        b = self.lanes
        if access in self._gradients:
            so_far = self._gradients[access]
            element = b.real if so_far.type == values.type == b.reals else DOUBLE
            values = b.fadd(b.to(so_far, element), b.to(values, element))
        self._gradients[access] = values

    def write_gradients(self) -> None:
        b, run = self.lanes, self._run
        rows: dict[Access, dict[int, Value]] = defaultdict(dict)
        for access, values in self._gradients.items():
            if run and not _varies(access, run.index):
                self._sum(access, values, DOUBLE if not isinstance(run.stop, int) else values.type.element)
            elif run and run.is_vector and self.memory.is_consecutive(access, self.spot):
                offset = access.subscripts[-1].offset
                rows[_moved(access, -offset)][offset] = b.to(values, b.real)
            else:
                self.memory.add_gradient(access, values, self.spot)
        for row, by_offset in rows.items():
            self._add_row(row, by_offset)
        self._gradients = {}

    def _spot_at(self, run: Run, counter: Value, stop: Value) -> Spot:
        counters = {**self.spot.counters, run.index: counter}
        if not run.is_vector:
            return replace(self.spot, counters=counters)
        count = self.lanes.sub(stop, counter)
        return Spot(counters, run.index, count, self.lanes.first(count))

    def _sum(self, access: Access, values: Value, element: Value) -> None:
        """An element that stays the same through the loop is written once, after it."""
        b = self.lanes
        if access not in self._sums:
            self._sums[access] = b.variable(b.all(0.0, element)), b.vector(element)
        variable, kind = self._sums[access]
        b.increase(variable, b.to(values, kind.element))

    def _add_row(self, row: Access, by_offset: dict[int, Value]) -> None:
        """A stencil's writes overlap, and each would wait for the last. They are shifted into one instead."""
        b, low, high = self.lanes, min(by_offset), max(by_offset)
        if low == high or high - low >= b.width:
            for offset, values in by_offset.items():
                self.memory.add_gradient(_moved(row, offset), values, self.spot)
            return
        earlier = {offset: b.variable(b.zeros) for offset in by_offset}
        self._carried.append((row, earlier))
        self._add_shifted(row, by_offset, earlier, self.spot)

    def _add_shifted(
        self, row: Access, by_offset: dict[int, Value], earlier: dict[int, Value], spot: Spot
    ) -> None:
        b, low, high = self.lanes, min(by_offset), max(by_offset)
        total = by_offset[low]
        for offset, values in by_offset.items():
            if offset != low:
                order = range(b.width - (offset - low), 2 * b.width - (offset - low))
                total = b.fadd(total, b.shuffle(b.read(earlier[offset], b.reals), values, order))
                b.write(earlier[offset], values)
        count = b.add(spot.count, INT(high - low))
        wider = replace(spot, count=count, active=b.first(count))
        edge = self.memory.edge(_moved(row, low)) or self.memory.edge(_moved(row, high))
        self.memory.with_edge(_moved(row, low), edge).add_gradient(_moved(row, low), total, wider)


def share_of(b: Value, start: Value, stop: Value, part: Value, parts: Value) -> tuple[Value, Value]:
    length = b.sub(stop, start)
    first, last = (b.add(start, b.sdiv(b.mul(length, each), parts)) for each in (part, b.add(part, INT(1))))
    return first, last


def _varies(access: Access, index: Index) -> bool:
    return any(index in subscript.indices for subscript in access.walk())


def _moved(access: Access, by: int) -> Access:
    *others, last = access.subscripts
    return replace(access, subscripts=(*others, replace(last, offset=last.offset + by)))
