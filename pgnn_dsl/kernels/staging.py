"""From plans to a kernel's design: which parts become intermediate arrays."""

import math

from sympy import Add, Expr

from pgnn_dsl.kernels.design import Array, Design, Home, Number, Statement
from pgnn_dsl.kernels.merging import Edges, Nest, measured_axes, merged
from pgnn_dsl.kernels.samples import Problem, cheapest_vector
from pgnn_dsl.kernels.table import Ranges, Table
from pgnn_dsl.plan.forms import Count, Fold, Scatter, Shifted, Source, depends_on, factors_of, source
from pgnn_dsl.semantics.expressions import TRUE, Read, accesses_in, multiply, parts, rebuild, shift
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript


def design_for(
    program: Program, problem: Problem, across_samples: bool, is_double: bool, width: int
) -> tuple[Design, Table]:
    table = Table(problem.sizes)
    staging = _Staging(problem, table, None if across_samples else width)
    arrays = staging.arrays
    stages = merged(staging.nests, table, Edges(program, arrays, table.sizes, 1 if across_samples else width))
    lengths = tuple((axis, table.length(axis)) for axis in sorted(measured_axes(stages, arrays, table)))
    return Design(is_double, across_samples, lengths, tuple(arrays.values()), stages), table


class _Staging:
    """`width` is that of the vectors, if they run along an axis."""

    def __init__(self, problem: Problem, table: Table, width: int | None) -> None:
        self._sizes, self._table, self._width = problem.sizes, table, width
        self.nests: list[Nest] = []
        self._levels: dict[Source, float] = {}
        self._intermediates: dict[tuple, Array] = {}
        self.arrays: dict[Source, Array] = {}
        for key, each in problem.given.items():
            home = Home.SAMPLE if each.is_batched or (each.axes and not problem.has_samples) else Home.SHARED
            lengths = tuple(map(self._table.length, each.axes))
            self.arrays[key] = Array(
                key, home, lengths, (0,) * len(lengths), each.has_gradient, each.kind, each.points_of
            )
        for number, term in enumerate(problem.terms):
            vector = self._vector(term.ranges, term.penalty, term.keep)
            lowered = self._lowered(term.ranges, vector, term.penalty, term.keep)
            self.nests.append(Nest(term.ranges, vector, Statement(number, *lowered), math.inf))

    def _vector(self, ranges: Ranges, *exprs: Expr) -> Index | None:
        return cheapest_vector(ranges, exprs, self._width) if self._width else None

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
                        self._table.integer(math.prod(len(loop.range(self._sizes)) for loop in loops), loops)
                    )
                case Shifted((index, by, low, high), (body,)):
                    # A second pass over a long axis costs more than computing a formula twice.
                    if self._width and not any(isinstance(part, Fold | Scatter) for part in parts(body)):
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
                    return Fold(
                        (kind, self._table.runs(own, best)), *self._lowered({**ranges, **own}, best, *args)
                    )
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
        has_gradient = any(self.arrays[source(each)].has_gradient for each in accesses_in(value))
        lengths = tuple(self._table.integer(len(points), index.axis) for index, points in shape.items())
        origins = tuple(
            self._table.integer(points.start, (index.axis, "start")) for index, points in shape.items()
        )
        array = Array((f"#{len(self.arrays)}", ()), home, lengths, origins, has_gradient)
        self.arrays[array.source] = self._intermediates[key] = array
        level = 1 + max(
            (self._levels.get(source(each), 0) for each in accesses_in(value, condition)), default=0
        )
        self._levels[array.source] = level
        for subscripts in targets:
            statement = Statement(Access(array.source[0], subscripts), value, condition)
            self.nests.append(Nest(ranges, vector, statement, level))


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
