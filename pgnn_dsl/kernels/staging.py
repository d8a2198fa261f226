"""From plans to a kernel's design: which parts become intermediate arrays, and which loops are shared."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sympy import Add, Expr

from pgnn_dsl.kernels.design import Array, Design, Edge, Home, Integer, Number, Run, Slot, Stage, Statement
from pgnn_dsl.kernels.samples import Problem, cheapest_vector
from pgnn_dsl.plan.forms import (
    Count,
    Fold,
    Scatter,
    Shifted,
    Source,
    depends_on,
    extremes,
    factors_of,
    own_subscripts,
    source,
)
from pgnn_dsl.semantics.expressions import (
    TRUE,
    Read,
    accesses_in,
    multiply,
    parts,
    rebuild,
    shift,
    substitute,
)
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript

Ranges = Mapping[Index, range]

_LONGEST_UNROLLED = 4  # Such as the coordinates of a point. Larger integers are Slots.


@dataclass(frozen=True)
class _Nest:
    """A statement with its own loops, before it is merged with others."""

    ranges: Ranges
    vector: Index | None
    statement: Statement
    level: float


class Staging:
    """`table` holds the value of each of the design's Slots."""

    def __init__(
        self, program: Program, problem: Problem, across_samples: bool, is_double: bool, width: int
    ) -> None:
        self._program, self._sizes = program, problem.sizes
        self._across_samples, self._width = across_samples, width
        self.table: list[int] = []
        self._slots: dict[object, Slot] = {}
        self._nests: list[_Nest] = []
        self._levels: dict[Source, float] = {}
        self._intermediates: dict[tuple, Array] = {}
        self._arrays: dict[Source, Array] = {}
        for key, each in problem.given.items():
            home = Home.SAMPLE if each.is_batched or (each.axes and not problem.has_samples) else Home.SHARED
            lengths = tuple(map(self._length, each.axes))
            self._arrays[key] = Array(
                key, home, lengths, (0,) * len(lengths), each.has_gradient, each.kind, each.points_of
            )
        for number, term in enumerate(problem.terms):
            vector = self._vector(term.ranges, term.penalty, term.keep)
            lowered = self._lowered(term.ranges, vector, term.penalty, term.keep)
            self._nests.append(_Nest(term.ranges, vector, Statement(number, *lowered), math.inf))
        stages = tuple(self._stages())
        lengths_by_axis = tuple((axis, self._length(axis)) for axis in sorted(self._axes(stages)))
        self.design = Design(is_double, across_samples, lengths_by_axis, tuple(self._arrays.values()), stages)

    def value(self, integer: Integer) -> int:
        return self.table[integer.number] if isinstance(integer, Slot) else integer

    def ranges_of(self, runs: tuple[Run, ...]) -> dict[Index, range]:
        return {run.index: range(self.value(run.start), self.value(run.stop)) for run in runs}

    def _integer(self, value: int, meaning: object) -> Integer:
        if abs(value) <= _LONGEST_UNROLLED:
            return value
        if (meaning, value) not in self._slots:
            self._slots[meaning, value] = Slot(len(self.table))
            self.table.append(value)
        return self._slots[meaning, value]

    def _length(self, axis: str) -> Integer:
        return self._integer(self._sizes[axis], axis)

    def _runs(self, ranges: Ranges, vector: Index | None) -> tuple[Run, ...]:
        return tuple(
            Run(
                index,
                self._integer(points.start, (index.axis, "start")),
                self._integer(points.stop, index.axis),
                index == vector,
            )
            for index, points in sorted(ranges.items(), key=lambda item: item[0] == vector)
        )

    def _vector(self, ranges: Ranges, *exprs: Expr) -> Index | None:
        return None if self._across_samples else cheapest_vector(ranges, exprs, self._width)

    def _lowered(self, ranges: Ranges, vector: Index | None, *exprs: Expr) -> list[Expr]:
        """With every part that is needed more than once, or is better computed apart, read from an array."""
        done: dict[Expr, Expr] = {}

        def visit(expr: Expr) -> Expr:
            if expr not in done:
                done[expr] = lower(expr)
            return done[expr]

        def lower(expr: Expr) -> Expr:
            match expr:
                case Count(loops):
                    return Number(
                        self._integer(math.prod(len(loop.range(self._sizes)) for loop in loops), loops)
                    )
                case Shifted((index, by, low, high), (body,)):
                    # A second pass over a long axis costs more than computing a formula twice.
                    if not self._across_samples and not any(
                        isinstance(part, Fold | Scatter) for part in parts(body)
                    ):
                        return visit(shift(body, [index], by))
                    wider = range(ranges[index].start + low, ranges[index].stop + high)
                    return shift(self._stored(body, {**ranges, index: wider}), [index], by)
                case Scatter():
                    return self._scattered(expr, ranges)
                case Fold((kind, loops), args):
                    own = {loop.index: loop.range(self._sizes) for loop in loops}
                    best = self._vector({**({vector: ranges[vector]} if vector else {}), **own}, *args)
                    if not ranges.keys() <= depends_on(expr) or (vector and best != vector):
                        return self._stored(expr, ranges)
                    if kind == "sum" and args[1] == TRUE and (found := _weighted_shifts(args[0], own)):
                        body, own = self._by_parts(*found, ranges, own)
                        args = body, TRUE
                    return Fold((kind, self._runs(own, best)), *self._lowered({**ranges, **own}, best, *args))
            return rebuild(expr, map(visit, expr.args))

        return list(map(visit, exprs))

    def _stored(self, expr: Expr, outer: Ranges) -> Expr:
        ranges = {index: points for index, points in outer.items() if index in depends_on(expr)}
        key = expr, *ranges.items()
        subscripts = tuple(Subscript(None, ((index, 1),)) for index in ranges)
        if key not in self._intermediates:
            own = (
                {loop.index: loop.range(self._sizes) for loop in expr.label[1]}
                if isinstance(expr, Fold)
                else {}
            )
            best = self._vector({**ranges, **own}, *(expr.args if own else [expr]))
            vector = best if best in ranges else None
            self._define(key, Home.STORED, ranges, [subscripts], ranges, vector, expr, TRUE)
        return Read(Access(self._intermediates[key].source[0], subscripts))

    def _scattered(self, expr: Scatter, outer: Ranges) -> Expr:
        _, loops, picked, at = expr.label
        used = frozenset().union(*map(depends_on, (*expr.args, Read(picked.lone_atom))))
        shape = {index: points for index, points in outer.items() if index in used}
        key = expr.args, loops, picked, *shape.items()
        subscripts = tuple(Subscript(None, ((index, 1),)) for index in shape)
        if key not in self._intermediates:
            ranges = {**shape, **{loop.index: loop.range(self._sizes) for loop in loops}}
            vector = self._vector(ranges, *expr.args, Read(picked.lone_atom))
            shape[Index("", picked.axis)] = range(self._sizes[picked.axis])
            self._define(key, Home.SUMMED, shape, [(*subscripts, picked)], ranges, vector, *expr.args)
        return Read(Access(self._intermediates[key].source[0], (*subscripts, at)))

    def _by_parts(
        self, weight: Expr, shifted: list[Shifted], outer: Ranges, own: Ranges
    ) -> tuple[Expr, dict[Index, range]]:
        """Σ w[k]·(f[k] + f[k+1]), as in an integral, is Σ W[k]·f[k]: each f is then computed once."""
        index, offsets = shifted[0].label[0], [each.label[1] for each in shifted]
        wider = {**own, index: range(own[index].start + min(offsets), own[index].stop + max(offsets))}
        ranges = {
            each: points for each, points in {**outer, **own}.items() if each in depends_on(weight) | {index}
        }
        shape = {each: wider.get(each, points) for each, points in ranges.items()}
        targets = [
            tuple(Subscript(None, ((each, 1),), by * (each == index)) for each in shape) for by in offsets
        ]
        key = weight, *offsets, *ranges.items()
        if key not in self._intermediates:
            self._define(key, Home.SUMMED, shape, targets, ranges, self._vector(ranges, weight), weight, TRUE)
        summed = Access(
            self._intermediates[key].source[0], tuple(Subscript(None, ((each, 1),)) for each in shape)
        )
        return multiply(Read(summed), shifted[0].args[0]), wider

    def _define(
        self,
        key: tuple,
        home: Home,
        shape: Ranges,
        targets: list[tuple[Subscript, ...]],
        ranges: Ranges,
        vector: Index | None,
        *exprs: Expr,
    ) -> None:
        value, condition = self._lowered(ranges, vector, *exprs)
        has_gradient = any(self._arrays[source(each)].has_gradient for each in accesses_in(value))
        lengths = tuple(self._integer(len(points), index.axis) for index, points in shape.items())
        origins = tuple(self._integer(points.start, (index.axis, "start")) for index, points in shape.items())
        array = Array((f"#{len(self._arrays)}", ()), home, lengths, origins, has_gradient)
        self._arrays[array.source] = self._intermediates[key] = array
        level = 1 + max(
            (self._levels.get(source(each), 0) for each in accesses_in(value, condition)), default=0
        )
        self._levels[array.source] = level
        for subscripts in targets:
            statement = Statement(Access(array.source[0], subscripts), value, condition)
            self._nests.append(_Nest(ranges, vector, statement, level))

    def _stages(self) -> Iterator[Stage]:
        groups: dict[tuple, list[Statement]] = defaultdict(list)
        for nest in sorted(self._nests, key=lambda nest: nest.level):
            # Named by position, the indices of different constraints become the same.
            names = {index: Index(f"#{k}", index.axis) for k, index in enumerate(nest.ranges)}
            renaming = {index: Subscript.of(name) for index, name in names.items()}
            target, value, condition = nest.statement.target, nest.statement.value, nest.statement.condition
            renamed = Statement(
                target if isinstance(target, int) else target.substitute(renaming),
                substitute(value, renaming),
                substitute(condition, renaming),
            )
            runs = self._runs(
                {names[index]: points for index, points in nest.ranges.items()},
                nest.vector and names[nest.vector],
            )
            groups[nest.level, runs].append(renamed)
        for (_, runs), statements in groups.items():
            found = (
                each for statement in statements for each in self.subscripts(statement, self.ranges_of(runs))
            )
            edges = frozenset(
                (subscript, edge) for subscript, ranges in found if (edge := self._edge(subscript, ranges))
            )
            yield Stage(runs, tuple(statements), edges)

    def subscripts(self, statement: Statement, ranges: Ranges) -> Iterator[tuple[Subscript, Ranges]]:
        for part, inner in self.parts(statement, ranges):
            yield from ((subscript, inner) for subscript in own_subscripts(part))

    def parts(self, statement: Statement, ranges: Ranges) -> Iterator[tuple[Expr, Ranges]]:
        """Each part, its target too, with the ranges of the loops around it."""
        target = [] if isinstance(statement.target, int) else [Read(statement.target)]
        pending = [([*target, statement.value, statement.condition], ranges)]
        while pending:
            (stack, ranges), seen = pending.pop(), set()
            while stack:
                if (part := stack.pop()) not in seen:
                    seen.add(part)
                    yield part, ranges
                    if isinstance(part, Fold):
                        pending.append((list(part.args), {**ranges, **self.ranges_of(part.label[1])}))
                    else:
                        stack += part.args

    def _edge(self, subscript: Subscript, ranges: Ranges) -> Edge | None:
        if subscript.axis is None:
            return None
        length = self._sizes[subscript.axis]
        if subscript.gathers:
            atom = subscript.lone_atom
            stays = isinstance(atom, Access) and self._arrays[source(atom)].points_of == subscript.axis
        else:
            low, high = extremes(subscript, ranges, self._sizes)
            stays = low >= 0 and high < length
        if stays:
            return None
        if not self._program.axes[subscript.axis].periodic:
            return Edge.CLAMP
        return Edge.WRAP if self._across_samples or length >= self._width else Edge.WRAP_SHORT

    def _axes(self, stages: tuple[Stage, ...]) -> set[str]:
        """Those whose lengths the kernel needs beside the lengths of its arrays."""
        found = [
            each
            for stage in stages
            for statement in stage.statements
            for each, _ in self.subscripts(statement, self.ranges_of(stage.runs))
        ]
        fixed = {
            atom.axis for each in found for atom, _ in each.terms if not isinstance(atom, Index | Access)
        }
        rings = {each.axis for stage in stages for each, _ in stage.edges}
        return {
            axis for axis in (*fixed, *rings, *(each.points_of for each in self._arrays.values())) if axis
        }


def _weighted_shifts(body: Expr, own: Ranges) -> tuple[Expr, list[Shifted]] | None:
    """The other factors, and the terms, of a product with a sum of one expression at neighbouring points."""
    factors = factors_of(body)
    for k, factor in enumerate(factors):
        terms = list(factor.args) if isinstance(factor, Add) and len(factor.args) == 2 else []
        if terms and all(isinstance(each, Shifted) for each in terms):
            (index, by, *_), (other_index, other_by, *_) = (each.label for each in terms)
            if (
                index in own
                and (index, terms[0].args) == (other_index, terms[1].args)
                and abs(by - other_by) == 1
            ):
                return multiply(*factors[:k], *factors[k + 1 :]), terms
    return None
