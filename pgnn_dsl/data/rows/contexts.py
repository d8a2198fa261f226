"""Which rows a part of an expression is about, along the axes that it does not name itself."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Expr

from pgnn_dsl.data.rows.points import Context, Points, own_index
from pgnn_dsl.semantics.expressions import Position, Read
from pgnn_dsl.semantics.subscripts import Index, Subscript


@lru_cache(maxsize=1 << 14)
def _subscripts(expr: Expr) -> tuple[Subscript, ...]:
    if isinstance(expr, Read | Position):
        return tuple(expr.label.walk())
    return tuple(dict.fromkeys(each for arg in expr.args for each in _subscripts(arg)))


def _in_scope(expr: Expr, axis: str, points: Points) -> list[Subscript]:
    return [
        each
        for each in _subscripts(expr)
        if each.axis == axis and all(index in points.values for index in each.indices)
    ]


def narrowed(context: Context, expr: Expr, points: Points) -> Context:
    """A part that reads only `t+1` is about that date: in `heat[t+1]`, so are `area[0]` and `size(d)`."""
    found = {}
    for axis, current in context.items():
        written = _in_scope(expr, axis, points)
        moving = [each for each in written if own_index(each)]
        if not written or current in written:
            found[axis] = current
        elif moving:
            found[axis] = moving[0]
    return found


def alternatives(reduction: Expr, context: Context, points: Points) -> Iterator[Context]:
    """The profiles that a reduction reads from. It has no value unless all are present."""
    yield context
    for axis, current in context.items():
        for each in _in_scope(reduction, axis, points):
            if each != current and own_index(each):
                yield {**context, axis: each}


def deciding_columns(reduction: Expr, context: Context, points: Points) -> list[np.ndarray]:
    """Points at which these agree share the reduction's result, so that it costs no more than its terms."""
    columns = {each: points.codes(axis, context) for axis, each in context.items()}
    for subscript in _subscripts(reduction):
        outer = [index for index in subscript.indices if index in points.values]
        if outer and subscript.terms == ((own_index(subscript), 1),) and subscript.axis:
            columns[subscript] = points.codes(subscript.axis, {subscript.axis: subscript})
            if not _is_counted(reduction, subscript):
                continue
        for index in outer:
            found = points.cursor(index).points if index.axis else points.values[index]
            columns[Subscript(None, ((index, 1),))] = found
    return list(columns.values())


@lru_cache(maxsize=1 << 14)
def _is_counted(expr: Expr, subscript: Subscript) -> bool:
    """Whether its integer is used, which differs from profile to profile even where its place does not."""
    if isinstance(expr, Position):
        return expr.label == subscript
    return any(_is_counted(arg, subscript) for arg in expr.args)


def within_windows(points: Points, indices: Iterable[Index]) -> Any:
    """Where each index lies in the slice that its `over` takes of its profile."""
    inside: Any = np.True_
    for index in indices:
        if index.axis and index.window != (None, None):
            cursor = points.cursor(index)
            rank, size = cursor.rank, cursor.size
            start, stop = (size + end if end and end < 0 else end for end in index.window)
            inside = (
                inside & (rank >= (0 if start is None else start)) & (rank < (size if stop is None else stop))
            )
    return inside
