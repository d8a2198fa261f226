"""Reductions in torch, at a cost in proportion to their inputs and results wherever that can be had."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from sympy import Expr, Mul
from torch import Tensor

from pgnn_dsl.plan.forms import IDENTITY, Fold, Scatter, both, depends_on, factors_of, operands_of
from pgnn_dsl.runtime.plain.guards import Guard, anywhere, narrowed
from pgnn_dsl.runtime.plain.picking import pick
from pgnn_dsl.semantics.expressions import TRUE, Compare, Position, multiply
from pgnn_dsl.semantics.subscripts import Subscript

if TYPE_CHECKING:
    from pgnn_dsl.runtime.plain.lowering import Frame

_REDUCERS = {"sum": "sum", "prod": "prod", "min": "amin", "max": "amax"}
_WORTH_CONTRACTING = 4  # How many times larger than its two factors a product is.


def fold(frame: Frame, expr: Fold, guard: Guard) -> Tensor:
    (kind, loops), (body, condition) = expr.label, expr.args
    guard = None if guard is None else anywhere(guard, frame.shape_of(expr))
    if kind == "sum" and (running := _running_sum(frame, expr, guard)) is not None:
        return running
    inner, dims = frame.inside(loops, body, condition), list(range(-len(loops), 0))
    is_plain_sum = kind == "sum" and condition == TRUE and guard is None
    if is_plain_sum and (contracted := _contracted(inner, body, len(loops))) is not None:
        return contracted
    needed = None if guard is None else guard[(..., *[None] * len(loops))]
    terms = _spread(inner, _terms(inner, kind, body, condition, needed), len(loops))
    if not terms.numel():
        return terms.sum(dims) + IDENTITY[kind]
    return terms.flatten(dims[0]).prod(-1) if kind == "prod" else getattr(terms, _REDUCERS[kind])(dims)


def scatter(frame: Frame, expr: Scatter, guard: Guard) -> Tensor:
    (kind, loops, key, at), (body, condition) = expr.label, expr.args
    inner, length = frame.inside(loops, body, condition, Position(key)), frame.sizes[key.axis]
    shape = [*frame.shape_of(body, condition, Position(key)), length]
    own = _own_points(frame, shape)
    cell = [*own, Subscript(None, at.terms, at.offset)]
    needed = None
    if guard is not None or frame.ranges.get(at.lone_atom) != range(length):
        needed = pick(_cells_read(frame, shape, cell, guard), [*own, key], inner)
    terms, keys = (
        _spread(inner, each, len(loops)).flatten(-len(loops))
        for each in (_terms(inner, kind, body, condition, needed), inner.positions(key))
    )
    terms = terms.expand(*shape[:-1], -1)
    table = terms.new_full(shape, IDENTITY[kind])
    into = (-1, keys.expand_as(terms), terms)
    table = table.scatter_add(*into) if kind == "sum" else table.scatter_reduce(*into, _REDUCERS[kind])
    return pick(table, cell, frame)


def _terms(inner: Frame, kind: str, body: Expr, condition: Expr, needed: Guard) -> Tensor:
    """What is folded; the identity where the condition fails."""
    if condition == TRUE:
        return inner.tensor(body, needed)
    holds = inner.tensor(condition)
    return inner.tensor(body, narrowed(needed, holds)).where(holds, inner.data.constant(IDENTITY[kind]))


def _spread(inner: Frame, values: Tensor, count: int) -> Tensor:
    """Along the whole of the last `count` loops, also those that it does not vary with."""
    return values.expand(*values.shape[:-count], *[len(points) for points in inner.ranges.values()][-count:])


def _own_points(frame: Frame, shape: list[int]) -> list[Subscript]:
    """A table of results is read like an input, along those indices of the frame that it varies with."""
    return [
        Subscript(None, ((index, 1),), -points.start) if size != 1 else Subscript(None)
        for (index, points), size in zip(frame.ranges.items(), shape[1:], strict=False)
    ]


def _cells_read(frame: Frame, shape: list[int], cell: list[Subscript], guard: Guard) -> Tensor:
    """Which cells of a table are read at some point where the guard holds."""
    count = math.prod(shape[1:])
    read = pick(torch.arange(count, device=frame.data.device).view(1, *shape[1:]), cell, frame)
    wanted = frame.tensor(TRUE) if guard is None else anywhere(guard, [shape[0] * len(read), *read.shape[1:]])
    read, wanted = (each.unsqueeze(-1).flatten(1) for each in torch.broadcast_tensors(read, wanted))
    hits = read.new_zeros(len(read), count).scatter_add(1, read, wanted.long()) > 0
    hits = anywhere(hits, [shape[0], count])
    return hits.view(len(hits), *shape[1:])


def _contracted(inner: Frame, body: Expr, count: int) -> Tensor | None:
    """As a matrix product, where the terms would far outnumber the elements that are multiplied."""
    if not isinstance(body, Mul):
        return None
    whole, factors = inner.shape_of(body), factors_of(body)
    largest = max(map(inner.shape_of, factors), key=math.prod)
    groups: dict[bool, list[Expr]] = {True: [], False: []}
    for factor in factors:
        groups[
            all(size in (1, most) for size, most in zip(inner.shape_of(factor), largest, strict=True))
        ].append(factor)
    sides = [multiply(*group) for group in groups.values()]
    is_complete = whole[-count:] == [len(points) for points in inner.ranges.values()][-count:]
    if not is_complete or any(
        _WORTH_CONTRACTING * math.prod(inner.shape_of(each)) >= math.prod(whole) for each in sides
    ):
        return None
    dims = list(range(len(whole)))
    return torch.einsum(inner.tensor(sides[0]), dims, inner.tensor(sides[1]), dims, dims[:-count])


def _running_sum(frame: Frame, expr: Fold, guard: Guard) -> Tensor | None:
    """`sum(x[s] over s in t where s <= t)` and its like, by one cumulative sum."""
    loops, (body, condition) = expr.label[1], expr.args
    conjuncts = operands_of("and", condition)
    for conjunct in conjuncts if len(loops) == 1 and all(frame.ranges.values()) else ():
        rest = both(*(each for each in conjuncts if each is not conjunct))
        found = _terms_taken(frame, expr, conjunct)
        if found and found[0].indices and not {*found[0].indices} & (depends_on(body) | depends_on(rest)):
            break
    else:
        return None
    taken, from_end = found
    inner, shape = frame.inside(loops, body, rest), frame.shape_of(body, rest)
    counts = frame.positions(taken) if guard is None else frame.positions(taken) * guard
    most = counts.amax([dim for dim, size in enumerate(shape) if size == 1], keepdim=True)
    rank = torch.arange(len(loops[0].range(frame.sizes)), device=frame.data.device)
    needed = (rank.flip(0) if from_end else rank) < most.unsqueeze(-1)
    terms = _spread(inner, _terms(inner, "sum", body, rest, needed), 1)
    table = torch.nn.functional.pad((terms.flip(-1) if from_end else terms).cumsum(-1), (1, 0))
    return pick(table, [*_own_points(frame, list(table.shape)), taken], frame)


def _terms_taken(frame: Frame, expr: Fold, condition: Expr) -> tuple[Subscript, bool] | None:
    """How many of a loop's points meet an ordering of indices, and whether they are its last ones."""
    match condition:
        case Compare("<" | "<=" | ">" | ">=" as symbol, (Position(difference), 0)) if not difference.gathers:
            (loop,) = expr.label[1]
            sign = dict(difference.terms).get(loop.index)
            if sign not in (1, -1):
                return None
            points, from_end = loop.range(frame.sizes), (sign == 1) == (">" in symbol)
            bound = Subscript.combine(None, [(difference, -sign), (Subscript.of(loop.index), 1)])
            outside = Subscript(None, (), (points.stop - 1 if from_end else -points.start) + ("=" in symbol))
            return Subscript.combine(None, [(bound, -1 if from_end else 1), (outside, 1)]), from_end
    return None
