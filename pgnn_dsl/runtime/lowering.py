"""The torch back end: a plan's expressions as plain tensor operations."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, reduce

import torch
from sympy import Add, Expr, Mul, Pow
from torch import Tensor

from pgnn_dsl.plan.bounds import stays_on_axis
from pgnn_dsl.plan.forms import (
    IDENTITY,
    Count,
    Fold,
    Loop,
    Magnitude,
    Scatter,
    Shifted,
    Sizes,
    depends_on,
    fixed_value,
    source,
)
from pgnn_dsl.plan.steps import steps
from pgnn_dsl.runtime.functions import apply_builtin, apply_extern
from pgnn_dsl.runtime.picking import pick
from pgnn_dsl.semantics.expressions import (
    COMPARISONS,
    TRUE,
    Apply,
    Branch,
    Compare,
    Extern,
    Logic,
    Position,
    Read,
)
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript

Source = tuple[str, tuple[str, ...]]
Guard = Tensor | None

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_REDUCERS = {"sum": "sum", "prod": "prod", "min": "amin", "max": "amax"}
_steps = lru_cache(maxsize=1 << 14)(steps)


@dataclass
class Data:
    """What one call reads. Each array has one batch dimension, of length 1 if it is shared, and then its axes."""

    program: Program
    arrays: dict[Source, Tensor]
    sizes: Sizes
    dtype: torch.dtype
    device: torch.device
    functions: Mapping[str, Callable[..., Tensor]]
    compare_as: torch.dtype | None = (
        None  # So that a report in float64 keeps the instances that the penalty keeps.
    )
    magnitudes: dict[Source, Tensor] = field(default_factory=dict)
    _done: dict[tuple, dict] = field(default_factory=dict)

    def frame(self, ranges: Mapping[Index, range]) -> Frame:
        """Constraints on the same points share what they have computed."""
        # Only the values are kept: a cycle through the frame would hold tensors until the next collection.
        return Frame(self, ranges, self._done.setdefault(tuple(ranges.items()), {}))


class Frame:
    """Evaluates expressions at every point of some ranges of indices.

    A `guard` says where a value will be used. Elsewhere it may be NaN, and `0 * NaN` would reach the gradient,
    so under a guard everything that is read passes through a `where`.
    """

    def __init__(self, data: Data, ranges: Mapping[Index, range], done: dict) -> None:
        self.data, self.ranges, self.sizes = data, ranges, data.sizes
        self._done: dict[tuple[Expr, int], tuple[Tensor | float, Guard]] = done
        self._positions: dict[Subscript, Tensor] = {}

    def tensor(self, expr: Expr, guard: Guard = None) -> Tensor:
        value = self._value(expr, guard)
        if isinstance(value, Tensor):
            return value
        dtype = torch.bool if isinstance(value, bool) else self.data.dtype
        return torch.full([1] * (1 + len(self.ranges)), value, dtype=dtype, device=self.data.device)

    def _value(self, expr: Expr, guard: Guard) -> Tensor | float:
        if expr.is_Number:
            return expr.p / expr.q if expr.is_Rational else float(expr)
        key = (expr, id(guard))
        if key not in self._done:
            self._done[key] = self._compute(expr, guard), guard  # Held, so that its id stays its own.
        return self._done[key][0]

    def _compute(self, expr: Expr, guard: Guard) -> Tensor | float:
        match expr:
            case Add() | Mul():
                first, rest = _steps(expr)
                value = self._value(first, guard)
                for symbol, operand in rest:
                    is_zero = symbol == "/" and not isinstance(
                        value, Tensor
                    )  # Python would raise where torch gives inf.
                    value = _OPERATORS[symbol](
                        value, (self.tensor if is_zero else self._value)(operand, guard)
                    )
                return value
            case Read(access) if guard is None:
                return self._read(access)
            case Read():
                return _gated(self.tensor(expr), guard)
            case Pow():
                return self.tensor(expr.base, guard) ** int(expr.exp)
            case Apply(name, args):
                return apply_builtin(name, [self.tensor(arg, guard) for arg in args])
            case Extern((name, by), args):
                arguments = [
                    self.tensor(arg, guard) if guard is None else self.tensor(arg, guard).where(guard, 1)
                    for arg in args
                ]
                return apply_extern(name, self.data.functions[name], arguments, by)
            case Branch(_, (condition, then, otherwise)):
                holds = self.tensor(condition)
                sides = self.tensor(then, _both(guard, holds)), self.tensor(otherwise, _both(guard, ~holds))
                return torch.where(holds, *sides)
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
                return _gated(self._fold(expr, guard), guard)
            case Scatter():
                return _gated(self._scatter(expr, guard), guard)
        assert isinstance(expr, Magnitude)
        access = expr.args[0].label
        known = self.data.magnitudes.get(source(access))
        return self.tensor(expr.args[0]).abs() if known is None else pick(known, access.subscripts, self)

    def _read(self, access: Access) -> Tensor:
        return pick(self.data.arrays[source(access)], access.subscripts, self)

    def wraps(self, subscript: Subscript) -> bool:
        program = self.data.program
        return (
            subscript.axis is not None
            and program.axes[subscript.axis].periodic
            and not stays_on_axis(subscript, program)
        )

    def positions(self, subscript: Subscript) -> Tensor:
        if subscript not in self._positions:
            terms, offset = [], subscript.offset
            for atom, coefficient in subscript.terms:
                if isinstance(atom, Index | Access):
                    values = self._read(atom) if isinstance(atom, Access) else self._counting(atom)
                    terms.append(values if coefficient == 1 else coefficient * values)
                else:
                    offset += coefficient * fixed_value(atom, self.sizes)
            if offset or not terms:
                terms.append(torch.full([1] * (1 + len(self.ranges)), offset, device=self.data.device))
            total = reduce(operator.add, terms)
            self._positions[subscript] = (
                total % self.sizes[str(subscript.axis)] if self.wraps(subscript) else total
            )
        return self._positions[subscript]

    def _counting(self, index: Index) -> Tensor:
        points = self.ranges[index]
        shape = [1, *(len(points) if each == index else 1 for each in self.ranges)]
        return torch.arange(points.start, points.stop, device=self.data.device).view(shape)

    def _compare(self, symbol: str, left: Expr, right: Expr) -> Tensor:
        if isinstance(left, Position) and right == 0:
            return COMPARISONS[symbol](self.positions(left.label), 0)
        dtype = self.data.compare_as or self.data.dtype
        return COMPARISONS[symbol](self.tensor(left).to(dtype), self.tensor(right).to(dtype))

    def _with(self, ranges: Mapping[Index, range]) -> Frame:
        return self.data.frame({**self.ranges, **ranges})

    def _shifted(self, expr: Shifted, guard: Guard) -> Tensor:
        index, by, low, high = expr.label
        points = self.ranges[index]
        if guard is not None or len(points) < high - low:  # Some points of the whole would go unused.
            return self._with({index: range(points.start + by, points.stop + by)}).tensor(expr.args[0], guard)
        whole = self._with({index: range(points.start + low, points.stop + high)}).tensor(expr.args[0])
        return whole.narrow(1 + list(self.ranges).index(index), by - low, len(points))

    def _inside(self, loops: tuple[Loop, ...]) -> Frame:
        """A loop may hide an index of this frame, whose dimension then stays under another name."""
        inner = {loop.index: loop.range(self.sizes) for loop in loops}
        outer = {
            Index(str(dim), None) if index in inner else index: points
            for dim, (index, points) in enumerate(self.ranges.items())
        }
        return self.data.frame(outer | inner)

    def _shape_of(self, *exprs: Expr) -> list[int]:
        used = frozenset().union(*map(depends_on, exprs))
        batches = [self.data.arrays[each].shape[0] for each in used if not isinstance(each, Index)]
        return [
            next((size for size in batches if size != 1), 1),
            *(len(points) if index in used else 1 for index, points in self.ranges.items()),
        ]

    def _terms(self, expr: Fold | Scatter, needed: Guard) -> Tensor:
        """What is folded, along one last dimension; the identity where the condition fails."""
        (kind, loops, *_), (body, condition) = expr.label, expr.args
        inner = self._inside(loops)
        holds = None if condition == TRUE else inner.tensor(condition)
        terms = inner.tensor(body, needed if holds is None else _both(needed, holds))
        return inner._flattened(terms if holds is None else terms.where(holds, IDENTITY[kind]), len(loops))

    def _flattened(self, values: Tensor, count: int) -> Tensor:
        lengths = [len(points) for points in self.ranges.values()][-count:]
        return values.expand(*values.shape[:-count], *lengths).flatten(-count)

    def _fold(self, expr: Fold, guard: Guard) -> Tensor:
        kind, loops = expr.label
        needed = (
            None if guard is None else _anywhere(guard, self._shape_of(expr))[(..., *[None] * len(loops))]
        )
        terms = self._terms(expr, needed)
        return getattr(terms, _REDUCERS[kind])(-1) if terms.shape[-1] else terms.sum(-1) + IDENTITY[kind]

    def _scatter(self, expr: Scatter, guard: Guard) -> Tensor:
        kind, loops, key, at = expr.label
        inner, length = self._inside(loops), self.sizes[key.axis]
        shape = [*self._shape_of(*expr.args, Position(key)), length]
        # The table of results is read like an input: along the outer indices that it varies with, and at `at`.
        outer = zip(self.ranges.items(), shape[1:], strict=False)
        subscripts = [
            Subscript(None, ((index, 1),), -points.start) if size != 1 else Subscript(None)
            for (index, points), size in outer
        ]
        subscripts.append(Subscript(None, at.terms, at.offset))
        keys, needed = inner.positions(key), None
        if guard is not None or self.ranges.get(at.lone_atom) != range(length):
            cells = torch.arange(math.prod(shape[1:]), device=self.data.device).view(1, *shape[1:])
            read = pick(cells, subscripts, self)
            wanted = (
                torch.ones_like(read, dtype=torch.bool)
                if guard is None
                else _anywhere(guard, [max(shape[0], read.shape[0]), *read.shape[1:]])
            )
            read, wanted = (
                each.flatten(1) if each.ndim > 1 else each[:, None]
                for each in torch.broadcast_tensors(read, wanted)
            )
            hits = (
                torch.zeros(len(read), cells.numel(), device=read.device).scatter_add(1, read, wanted.float())
                > 0
            )
            table = _anywhere(hits, [shape[0], cells.numel()]).view(-1, *shape[1:])
            needed = pick(table, [*subscripts[:-1], key], inner)
        terms, keys = self._terms(expr, needed), inner._flattened(keys, len(loops))
        terms = terms.expand(*shape[:-1], -1)
        results = terms.new_full(shape, IDENTITY[kind])
        if kind == "sum" and keys.numel() == keys.shape[-1]:
            results = results.index_add(-1, keys.flatten(), terms)
        else:
            results = results.scatter_reduce(-1, keys.expand_as(terms), terms, _REDUCERS[kind])
        return pick(results, subscripts, self)


def _both(guard: Guard, condition: Tensor) -> Tensor:
    return condition if guard is None else guard & condition


def _anywhere(guard: Tensor, shape: list[int]) -> Tensor:
    """Without the dimensions that a shared result lacks, or computing it would cost as much as their product."""
    dims = [dim for dim, size in enumerate(shape) if size == 1 and guard.shape[dim] != 1]
    return guard.any(dims, keepdim=True) if dims else guard


def _gated(values: Tensor, guard: Guard) -> Tensor:
    may_need_gradient = values.requires_grad or torch._C._are_functorch_transforms_active()
    return values.where(guard, 1) if guard is not None and may_need_gradient else values
