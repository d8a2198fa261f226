"""Puts statements with like loops into one stage, and finds the subscripts that may leave their axes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from pgnn_dsl.kernels.design import Array, Edge, Run, Stage, Statement
from pgnn_dsl.kernels.table import Ranges, Table
from pgnn_dsl.plan.forms import Sizes, Source, extremes, own_subscripts, source
from pgnn_dsl.semantics.expressions import substitute
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript


@dataclass(frozen=True)
class Nest:
    """A statement with its own loops. It reads only what those of lower levels compute."""

    ranges: Ranges
    vector: Index | None
    statement: Statement
    level: float


@dataclass(frozen=True)
class Edges:
    program: Program
    arrays: Mapping[Source, Array]
    sizes: Sizes
    step: int  # How many points of an axis a vector covers.

    def of(self, subscript: Subscript, ranges: Ranges) -> Edge | None:
        if subscript.axis is None or self._stays(subscript, ranges):
            return None
        if not self.program.axes[subscript.axis].periodic:
            return Edge.CLAMP
        return Edge.WRAP if self.sizes[subscript.axis] >= self.step else Edge.WRAP_SHORT

    def _stays(self, subscript: Subscript, ranges: Ranges) -> bool:
        if subscript.gathers:
            atom = subscript.lone_atom
            return isinstance(atom, Access) and self.arrays[source(atom)].points_of == subscript.axis
        low, high = extremes(subscript, ranges, self.sizes)
        return low >= 0 and high < self.sizes[str(subscript.axis)]


def merged(nests: list[Nest], table: Table, edges: Edges) -> tuple[Stage, ...]:
    groups: dict[tuple, list[Statement]] = defaultdict(list)
    for nest in sorted(nests, key=lambda nest: nest.level):
        # Named by position, the indices of different constraints become the same.
        names = {index: Index(f"#{k}", index.axis) for k, index in enumerate(nest.ranges)}
        ranges = {names[index]: points for index, points in nest.ranges.items()}
        runs = table.runs(ranges, nest.vector and names[nest.vector])
        groups[nest.level, runs].append(_renamed(nest.statement, names))
    stages = []
    for (_, runs), statements in groups.items():
        found = _subscripts(statements, runs, table)
        leaving = frozenset((each, edge) for each, ranges in found if (edge := edges.of(each, ranges)))
        stages.append(Stage(runs, tuple(statements), leaving))
    return tuple(stages)


def measured_axes(stages: tuple[Stage, ...], arrays: Mapping[Source, Array], table: Table) -> set[str]:
    """Those whose lengths the kernel needs beside the lengths of its arrays."""
    found = (each for stage in stages for each, _ in _subscripts(stage.statements, stage.runs, table))
    fixed = (atom.axis for each in found for atom, _ in each.terms if not isinstance(atom, Index | Access))
    rings = (each.axis for stage in stages for each, _ in stage.edges)
    return {axis for axis in (*fixed, *rings, *(each.points_of for each in arrays.values())) if axis}


def _renamed(statement: Statement, names: Mapping[Index, Index]) -> Statement:
    renaming = {index: Subscript.of(name) for index, name in names.items()}
    target = statement.target if isinstance(statement.target, int) else statement.target.substitute(renaming)
    return Statement(target, substitute(statement.value, renaming), substitute(statement.condition, renaming))


def _subscripts(
    statements: Iterable[Statement], runs: tuple[Run, ...], table: Table
) -> Iterator[tuple[Subscript, Ranges]]:
    for statement in statements:
        for part, ranges in table.parts(statement, runs):
            yield from ((subscript, ranges) for subscript in own_subscripts(part))
