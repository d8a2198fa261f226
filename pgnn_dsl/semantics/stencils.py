"""Positions, derivatives and integrals along an axis, written out as shifts."""

from dataclasses import replace

from sympy import Expr, Integer, S

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics.expressions import (
    Read,
    Steps,
    add,
    divide,
    free_indices,
    join,
    multiply,
    number,
    reduction,
    shift,
    substitute,
    subtract,
)
from pgnn_dsl.semantics.numbers import bounded
from pgnn_dsl.semantics.program import Axis
from pgnn_dsl.semantics.scope import Tables
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript

TWO = Integer(2)


def coordinate(tables: Tables, axis: Axis, at: Subscript) -> Expr:
    if axis.coordinate is None:
        return multiply(number(axis.step), Steps(at))
    axes = tables.inputs[axis.coordinate].axes
    subscripts = (at if name == axis.name else Subscript.of(Index.elementwise(name)) for name in axes)
    return Read(Access(axis.coordinate, tuple(subscripts)))


def derivative(tables: Tables, expr: Expr, axis: Axis, order: int, place: Span) -> Expr:
    """Of the parabola through each point and its neighbours, which are subtracted first: that is exact."""
    indices = [index for index in free_indices(expr) if index.axis == axis.name]
    if len({index.name for index in indices}) != 1:
        problem = "has several indices along" if indices else "does not vary along"
        hint = f"name the derivative, `def slope[{axis.name}] = diff(u, {axis.name})`, and subscript that"
        raise Fault(Code.BAD_DERIVATIVE, f"`{place.text}` {problem} `{axis.name}`", place, hint)
    before, after = shift(expr, indices, -1), shift(expr, indices, 1)
    if axis.step is not None and order == 1:
        return divide(subtract(after, before), bounded(number(2 * axis.step), place))
    rise_before, rise_after = subtract(expr, before), subtract(after, expr)
    if axis.step is not None:
        return divide(subtract(rise_after, rise_before), bounded(number(axis.step**2), place))
    run_before, run_after = (_spacing(tables, axis, indices[0], start, place) for start in (-1, 0))
    slope_before, slope_after = divide(rise_before, run_before), divide(rise_after, run_after)
    if order == 1:
        blend = add(multiply(run_after, slope_before), multiply(run_before, slope_after))
    else:
        blend = multiply(TWO, subtract(slope_after, slope_before))
    return divide(blend, add(run_before, run_after))


def integral(
    tables: Tables, indices: list[tuple[Index, Axis]], body: Expr, condition: Expr, place: Span
) -> Expr:
    """Trapezoids, over the intervals at both ends of which the condition holds."""
    starts = []
    for index, axis in indices:
        width = multiply(S.Half, _spacing(tables, axis, index, 0, place))
        body = multiply(width, add(body, shift(body, [index], 1)))
        condition = join("and", condition, shift(condition, [index], 1))
        first, stop = index.window
        wraps = axis.periodic and not first and stop is None
        start = index if wraps else replace(index, window=(first, -1 if stop is None else stop - 1))
        body, condition = (substitute(each, {index: Subscript.of(start)}) for each in (body, condition))
        starts.append(start)
    return reduction("sum", starts, body, condition)


def _spacing(tables: Tables, axis: Axis, index: Index, start: int, place: Span) -> Expr:
    """From the point `index + start` to the next."""
    if axis.step is not None:
        return number(axis.step)
    if axis.periodic:
        message = f"the distance from the last point of `{axis.name}` round to its first is unknown"
        raise Fault(Code.NO_SPACING, message, place, f"declare `axis {axis.name} periodic step ...`")
    return subtract(*(coordinate(tables, axis, Subscript.of(index, start + k)) for k in (1, 0)))
