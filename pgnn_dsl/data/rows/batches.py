"""Some of a table's instances, with all the rows that they read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pgnn_dsl.data.rows.blocks import Block, arrays_of
from pgnn_dsl.data.rows.indexing import Indexed, index_table
from pgnn_dsl.data.rows.levels import classes
from pgnn_dsl.data.rows.table import Table
from pgnn_dsl.semantics.expressions import subscripts_in

PIECE = 1 << 16


@dataclass(frozen=True, eq=False)
class Batch:
    """`rows` are positions in the table, ascending. The blocks of `indexed` pick from these."""

    table: Table
    rows: np.ndarray
    indexed: dict[str, Indexed]
    is_whole: bool = False

    @classmethod
    def whole(cls, table: Table) -> "Batch":
        return cls(table, table.rows, index_table(table), is_whole=True)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Batch({len(self):,} of {len(self.table):,} rows)"

    def of(self, column: np.ndarray) -> np.ndarray:
        """Its part of an array with a value for each row of the table."""
        return column if self.is_whole else column[self.rows]

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """The table's own inputs, and those that the rewriting added."""
        found = {name: self.of(each) for name, each in self.table.values.items()}
        for each in self.indexed.values():
            found |= arrays_of(each.block)
        return found

    def pieces(self) -> Iterator[tuple[np.ndarray, "Batch"]]:
        """Its instances in order, in pieces that stay in a processor's cache; none if there would be one.

        A piece has a row for each read. With it come the positions of those among this batch's rows.
        """
        blocks = [block for each in self.indexed.values() for block in each.block.walk()]
        count = min(
            [
                sum(each.count for each in blocks) // PIECE,
                *(each.block.count for each in self.indexed.values()),
            ]
        )
        # A result that is needed all over the table would be computed again in every piece.
        if count < 2 or not all(inner.is_local(PIECE) for each in blocks for inner in each.reductions):
            return
        for number in range(count):
            reads: list[np.ndarray] = []
            indexed = {
                name: each.take(
                    np.arange(number * each.block.count // count, (number + 1) * each.block.count // count)
                )
                for name, each in self.indexed.items()
            }
            indexed = {name: _renumbered(each, partial(_appended, reads)) for name, each in indexed.items()}
            positions = np.concatenate([*reads, [0]])
            yield positions, Batch(self.table, positions if self.is_whole else self.rows[positions], indexed)

    def repeats(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Its rows that hold an input's value once more, and those at which that is read."""
        later, first = [self.rows[:0]], [self.rows[:0]]
        readers = (each.levels for each in self.indexed.values() if name in each.constraint.reads)
        for levels in filter(None, dict.fromkeys(readers)):
            firsts = self.table.first_rows(levels, self.table.program.inputs[name].axes)
            if firsts is not None:
                at = np.searchsorted(self.rows, firsts[self.rows])
                later.append(
                    np.flatnonzero((self.rows[at] == firsts[self.rows]) & (self.rows[at] != self.rows))
                )
                first.append(at[later[-1]])
        return np.concatenate(later), np.concatenate(first)

    def split(self, size: int, random: np.random.Generator | None) -> Iterator["Batch"]:
        """Of the whole table. Each instance is in one batch, that of the row at which it stands."""
        batch_of = _batch_of_rows(self.table, size, random)
        count = int(batch_of.max()) + 1
        own_rows = _members(batch_of, count)
        chosen = {name: _members(batch_of[each.home], count) for name, each in self.indexed.items()}
        for number in range(count) if random is None else random.permutation(count):
            indexed = {name: each.take(chosen[name][number]) for name, each in self.indexed.items()}
            blocks = [block for each in indexed.values() for block in each.block.walk()]
            rows = np.unique(
                np.concatenate([own_rows[number], *(r for b in blocks for r in b.rows.values())])
            )
            if len(own_rows[number]):
                yield Batch(
                    self.table,
                    rows,
                    {name: _renumbered(each, rows.searchsorted) for name, each in indexed.items()},
                )


def _batch_of_rows(table: Table, size: int, random: np.random.Generator | None) -> np.ndarray:
    """Rows that no law connects are dealt out freely. The others stay in order, and together if they fit."""
    written = [expr for each in table.program.constraints for expr in (each.residual, each.condition)]
    joining = {
        each.axis
        for each in subscripts_in(*written)
        if not each.lone_atom or not any(index.is_free and index.name == each.axis for index in each.indices)
    }
    free = [ticks.codes for name, ticks in table.ticks.items() if name not in joining]
    units, firsts = classes(free if table.columns.axes else [np.arange(len(table))], len(table))
    if random is not None:
        units = random.permutation(len(firsts))[units]
    order = np.lexsort([*(ticks.codes for ticks in reversed(table.ticks.values())), units])
    starts = np.searchsorted(units[order], np.arange(len(firsts)))[units[order]]
    batch_of = np.empty(len(table), np.int64)
    batch_of[order] = starts // size + (np.arange(len(table)) - starts) // size
    return batch_of


def _members(numbers: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers, minlength=count).cumsum()[:-1])


def _appended(reads: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    start = sum(map(len, reads))
    reads.append(rows)
    return np.arange(start, start + len(rows))


def _renumbered(indexed: Indexed, number: Callable[[np.ndarray], np.ndarray]) -> Indexed:
    def visit(block: Block) -> Block:
        return replace(
            block,
            rows={name: number(each) for name, each in block.rows.items()},
            reductions=[replace(each, terms=visit(each.terms)) for each in block.reductions],
        )

    return replace(indexed, block=visit(indexed.block))
