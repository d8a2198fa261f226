"""The torch back end: a plan's expressions as plain tensor operations."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce

import torch
from sympy import Add, Expr, Mul, Pow, S
from torch import Tensor

from pgnn_dsl.plan.forms import (
    Count,
    Fold,
    Loop,
    Magnitude,
    Scatter,
    Shifted,
    Sizes,
    Source,
    depends_on,
    source,
)
from pgnn_dsl.plan.steps import steps
from pgnn_dsl.runtime.plain.folding import fold, scatter
from pgnn_dsl.runtime.plain.functions import apply_builtin, apply_extern, apply_root
from pgnn_dsl.runtime.plain.guards import (
    Guard,
    anywhere,
    is_gated_whole,
    may_need_gradient,
    narrowed,
    with_next,
)
from pgnn_dsl.runtime.plain.picking import Grid, pick
from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.expressions import COMPARISONS, Apply, Branch, Compare, Extern, Logic, Position, Read
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Access, Index

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_steps = lru_cache(maxsize=1 << 14)(steps)


@dataclass
class Data:
    """What one call reads. Each array has one batch dimension, of length 1 if shared, and then its axes."""

    program: Program
    arrays: dict[Source, Tensor]
    sizes: Sizes
    dtype: torch.dtype
    device: torch.device
    functions: Mapping[str, Callable[..., Tensor]]
    # So that a report in float64 keeps the instances that the penalty keeps.
    compare_as: torch.dtype | None = None
    magnitudes: dict[Source, Tensor] = field(default_factory=dict)
    _done: dict[tuple, dict] = field(default_factory=dict)
    _constants: dict[float, Tensor] = field(default_factory=dict)

    def frame(self, ranges: Mapping[Index, range]) -> Frame:
        """Constraints on the same points share what they have computed."""
        # Only the values are kept: a cycle through the frame would hold tensors until the next collection.
        return Frame(self, ranges, self._done.setdefault(tuple(ranges.items()), {}))

    def on(self, arrays: dict[Source, Tensor]) -> Data:
        """With other arrays, and nothing computed yet."""
        return replace(self, arrays=arrays, _done={}, _constants={})

    def constant(self, value: float) -> Tensor:
        if value not in self._constants:
            self._constants[value] = torch.full((), value, dtype=self.dtype, device=self.device)
        return self._constants[value]


class Frame(Grid):
    """Evaluates expressions at every point of some ranges of indices."""

    def __init__(self, data: Data, ranges: Mapping[Index, range], done: dict) -> None:
        super().__init__(data.program, ranges, data.sizes, data.device)
        self.data = data
        self._done = done  # Each entry holds its guard too, so that the guard's id stays its own.

    def tensor(self, expr: Expr, guard: Guard = None) -> Tensor:
        value = self._value(expr, guard)
        if isinstance(value, Tensor):
            return value
        shape = [1] * (1 + len(self.ranges))
        if isinstance(value, bool):
            return torch.full(shape, value, dtype=torch.bool, device=self.device)
        return self.data.constant(value).view(shape)

    def read(self, access: Access) -> Tensor:
        return pick(self.data.arrays[source(access)], access.subscripts, self)

    def inside(self, loops: tuple[Loop, ...], *exprs: Expr) -> Frame:
        """For these expressions. An index that they ignore loses its name, so that more frames are alike."""
        inner = {loop.index: loop.range(self.sizes) for loop in loops}
        used = frozenset().union(*map(depends_on, exprs)) - set(inner)
        outer = (
            (index, points) if index in used else (Index(str(dim), None), range(1))
            for dim, (index, points) in enumerate(self.ranges.items())
        )
        return self.data.frame(dict(outer) | inner)

    def shape_of(self, *exprs: Expr) -> list[int]:
        used = frozenset().union(*map(depends_on, exprs))
        batches = [self.data.arrays[each].shape[0] for each in used if not isinstance(each, Index)]
        return [
            next((size for size in batches if size != 1), 1),
            *(len(points) if index in used else 1 for index, points in self.ranges.items()),
        ]

    def _value(self, expr: Expr, guard: Guard) -> Tensor | float:
        if expr.is_Number:
            return expr.p / expr.q if expr.is_Rational else float(expr)
        found = self._done.get(key := (expr, id(guard)))
        if found is None:
            found = self._done[key] = self._compute(expr, guard), guard
        return found[0]

    def _compute(self, expr: Expr, guard: Guard) -> Tensor | float:
        if guard is not None and is_gated_whole(expr):
            return self._gated(self.tensor(expr), guard)
        match expr:
            case Read(access):
                return self.read(access)
            case Add() | Mul():
                return self._arithmetic(expr, guard)
            case Pow():
                return self.tensor(expr.base, guard) ** int(expr.exp)
            case Apply(name, (base, *exponent)) if BUILTINS[name].is_root:
                return apply_root(self.tensor(base, guard), *(self._value(each, guard) for each in exponent))
            case Apply(name, args):
                return apply_builtin(name, [self.tensor(arg, guard) for arg in args])
            case Extern((name, by), args):
                arguments = [self._harmless(self.tensor(arg, guard), guard) for arg in args]
                return apply_extern(name, self.data.functions[name], arguments, by, self.data.compare_as)
            case Branch():
                return self._branch(expr, guard)
            case Compare(symbol, (left, right)):
                return self._compare(symbol, left, right)
            case Logic("is" | "not" as word, (operand,)):
                return self.tensor(operand) if word == "is" else ~self.tensor(operand)
            case Logic(word, args):
                combine = operator.and_ if word == "and" else operator.or_
                return reduce(combine, map(self.tensor, args)) if args else word == "and"
            case Position(subscript):
                return self.positions(subscript).to(self.data.dtype)
            case Count(loops):
                return float(math.prod(len(loop.range(self.sizes)) for loop in loops))
            case Shifted():
                return self._shifted(expr, guard)
            case Fold():
                return self._gated(fold(self, expr, guard), guard)
            case Scatter():
                return self._gated(scatter(self, expr, guard), guard)
        assert isinstance(expr, Magnitude)
        access = expr.args[0].label
        known = self.data.magnitudes.get(source(access))
        return self.tensor(expr.args[0]).abs() if known is None else pick(known, access.subscripts, self)

    def _arithmetic(self, expr: Add | Mul, guard: Guard) -> Tensor | float:
        first, rest = _steps(expr)
        value = self._value(first, guard)
        for symbol, operand in rest:
            would_raise = symbol == "/" and not isinstance(value, Tensor)  # On 0, where torch gives inf.
            value = _OPERATORS[symbol](value, (self.tensor if would_raise else self._value)(operand, guard))
        return value

    def _branch(self, expr: Branch, guard: Guard) -> Tensor:
        condition, then, otherwise = expr.args
        holds = self.tensor(condition)
        guards = (
            None if then.is_Number else narrowed(guard, holds),
            guard if otherwise.is_Number or then is S.NaN else narrowed(guard, ~holds),
        )
        return torch.where(holds, self.tensor(then, guards[0]), self.tensor(otherwise, guards[1]))

    def _compare(self, symbol: str, left: Expr, right: Expr) -> Tensor:
        if isinstance(left, Position) and right == 0:
            return COMPARISONS[symbol](self.positions(left.label), 0)
        dtype = self.data.compare_as or self.data.dtype
        limit = self._value(right, None)
        return COMPARISONS[symbol](
            self.tensor(left).to(dtype), limit.to(dtype) if isinstance(limit, Tensor) else limit
        )

    def _shifted(self, expr: Shifted, guard: Guard) -> Tensor:
        (index, by, low, high), (body,) = expr.label, expr.args
        points, dim = self.ranges[index], 1 + list(self.ranges).index(index)
        if len(points) < high - low or (guard is not None and high - low > 1):  # Some points may go unused.
            moved = self.data.frame({**self.ranges, index: range(points.start + by, points.stop + by)})
            return moved.tensor(body, guard)
        key = (body, index, low, high, id(guard))
        if key not in self._done:
            whole = self.data.frame({**self.ranges, index: range(points.start + low, points.stop + high)})
            needed = None if guard is None else with_next(anywhere(guard, self.shape_of(body)), dim)
            self._done[key] = whole.tensor(body, needed), guard
        return self._gated(self._done[key][0].narrow(dim, by - low, len(points)), guard)

    def _gated(self, values: Tensor, guard: Guard) -> Tensor:
        return self._harmless(values, guard) if guard is not None and may_need_gradient(values) else values

    def _harmless(self, values: Tensor, guard: Guard) -> Tensor:
        return values if guard is None else values.where(guard, self.data.constant(1))
