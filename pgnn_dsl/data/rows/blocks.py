"""The arrays that a rewritten constraint reads beside its inputs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from pgnn_dsl.data.rows.levels import ranges

ROW = "row"


@dataclass
class Block:
    """The instances of a constraint, or the terms of a reduction: the points of one new axis."""

    axis: str
    count: int
    rows: dict[str, np.ndarray] = field(default_factory=dict)  # Index inputs that pick rows.
    facts: dict[str, np.ndarray] = field(default_factory=dict)  # Positions, and conditions on them.
    reductions: list[Reduction] = field(default_factory=list)

    def take(self, chosen: np.ndarray) -> Block:
        """Some of its points, by their numbers or by a mask, with the terms that they need."""
        return Block(
            self.axis,
            int(np.count_nonzero(chosen)) if chosen.dtype == bool else len(chosen),
            {name: each[chosen] for name, each in self.rows.items()},
            {name: each[chosen] for name, each in self.facts.items()},
            [each.take(chosen) for each in self.reductions],
        )

    def walk(self) -> Iterator[Block]:
        yield self
        for reduction in self.reductions:
            yield from reduction.terms.walk()


@dataclass
class Reduction:
    """Its results lie on an axis of their own, since many points of the enclosing block may share one."""

    terms: Block
    starts: np.ndarray  # The terms of result r run from starts[r] to starts[r + 1].
    chosen: np.ndarray  # The result for each point of the enclosing block.

    @property
    def axis(self) -> str:
        return f"{self.terms.axis}.result"

    @property
    def names(self) -> tuple[str, str]:
        """Of the index inputs that lead to the results: from the terms, and from the enclosing block."""
        return f"{self.axis}.of", f"{self.axis}.at"

    def is_local(self, most: int) -> bool:
        """Whether each result has at most so many terms, and the points that share it are adjacent."""
        return bool(
            np.diff(self.starts).max(initial=0) <= most and (self.chosen[1:] >= self.chosen[:-1]).all()
        )

    def take(self, points: np.ndarray) -> Reduction:
        results, chosen = np.unique(self.chosen[points], return_inverse=True)
        lengths = self.starts[results + 1] - self.starts[results]
        terms = self.terms.take(ranges(self.starts[results], lengths))
        return replace(self, terms=terms, starts=np.append(0, lengths.cumsum()), chosen=chosen)


def arrays_of(block: Block) -> dict[str, np.ndarray]:
    """By input name. No axis may be empty, so a block without points gets one that counts for nothing."""
    arrays: dict[str, np.ndarray] = {}
    for each in block.walk():
        own = each.rows | each.facts | {inner.names[1]: inner.chosen for inner in each.reductions}
        arrays |= {name: values if each.count else np.zeros(1, values.dtype) for name, values in own.items()}
        for inner in each.reductions:
            lengths = np.append(np.diff(inner.starts), not inner.terms.count)  # A spare result takes it.
            arrays[inner.names[0]] = np.repeat(np.arange(len(lengths)), lengths)
            arrays[inner.axis] = np.zeros(len(lengths), bool)  # Unread: it gives the axis its length.
    return arrays
