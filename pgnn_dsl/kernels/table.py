"""The integers that a kernel is told when it runs, and the loops that they bound."""

from collections.abc import Iterator, Mapping

from sympy import Expr

from pgnn_dsl.kernels.design import Integer, Run, Slot, Statement
from pgnn_dsl.plan.forms import Fold, Sizes
from pgnn_dsl.semantics.expressions import Read, parts
from pgnn_dsl.semantics.subscripts import Index

Ranges = Mapping[Index, range]

_LONGEST_UNROLLED = 4  # Such as the coordinates of a point. Larger integers are Slots.


class Table:
    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self.values: list[int] = []  # Of each Slot.
        self._slots: dict[object, Slot] = {}

    def integer(self, value: int, meaning: object) -> Integer:
        """Integers share a Slot only if they mean the same, so that a chance equality makes no new kernel."""
        if abs(value) <= _LONGEST_UNROLLED:
            return value
        if (meaning, value) not in self._slots:
            self._slots[meaning, value] = Slot(len(self.values))
            self.values.append(value)
        return self._slots[meaning, value]

    def length(self, axis: str) -> Integer:
        return self.integer(self.sizes[axis], axis)

    def runs(self, ranges: Ranges, vector: Index | None) -> tuple[Run, ...]:
        """The vector's loop is the innermost."""
        return tuple(
            Run(
                index,
                self.integer(points.start, (index.axis, "start")),
                self.integer(points.stop, index.axis),
                index == vector,
            )
            for index, points in sorted(ranges.items(), key=lambda item: item[0] == vector)
        )

    def value(self, integer: Integer) -> int:
        return self.values[integer.number] if isinstance(integer, Slot) else integer

    def ranges(self, runs: tuple[Run, ...]) -> dict[Index, range]:
        return {run.index: range(self.value(run.start), self.value(run.stop)) for run in runs}

    def parts(self, statement: Statement, runs: tuple[Run, ...]) -> Iterator[tuple[Expr, dict[Index, range]]]:
        """Each part of a statement, its target too, with the ranges of the loops around it."""
        target = [] if isinstance(statement.target, int) else [Read(statement.target)]
        pending = [((*target, statement.value, statement.condition), self.ranges(runs))]
        while pending:
            exprs, ranges = pending.pop()
            for part in parts(*exprs, closed=Fold):
                yield part, ranges
                if isinstance(part, Fold):
                    pending.append((part.args, ranges | self.ranges(part.label[1])))
