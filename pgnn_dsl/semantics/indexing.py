"""Binds indices, and matches subscripts to the axes of what they select from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sympy import Expr, Integer, S

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.semantics.builtins import call
from pgnn_dsl.semantics.expressions import (
    TRUE,
    Compare,
    Position,
    add,
    as_subscript,
    divide,
    free_indices,
    join,
    multiply,
    substitute,
    subtract,
)
from pgnn_dsl.semantics.namespace import check_distinct
from pgnn_dsl.semantics.scope import CONSTANT, Scope, Tables
from pgnn_dsl.semantics.subscripts import Index, Point, Size, Subscript
from pgnn_dsl.semantics.values import Value
from pgnn_dsl.syntax import limits, nodes


@dataclass(frozen=True)
class Binder:
    """The indices of one `over`, and the condition that the steps of its slices put on them."""

    bindings: tuple[nodes.Binding, ...]
    indices: dict[str, Index]
    condition: Expr = TRUE

    def capture(self, expr: Expr) -> Expr:
        """An axis left elementwise follows the index of its name."""
        followed = [index for index in self.indices.values() if index.name == index.axis]
        return substitute(expr, {Index.elementwise(index.name): Subscript.of(index) for index in followed})

    def check_used(self, *exprs: Expr) -> None:
        used = free_indices(*exprs)
        for binding, index in zip(self.bindings, self.indices.values(), strict=True):
            if index not in used:
                hint = "subscript something with it, or remove it"
                raise Fault(Code.UNUSED_INDEX, f"nothing here varies with `{index.name}`", binding.span, hint)


class Indexing:
    def __init__(self, tables: Tables, number: Callable[[nodes.Node, Scope], Value]) -> None:
        self._tables = tables
        self._number = number

    def bind(self, bindings: tuple[nodes.Binding, ...]) -> Binder:
        check_distinct([binding.name for binding in bindings])
        bound = self._tables.faults.each(self._bind, bindings)
        return Binder(
            bindings, {index.name: index for index, _ in bound}, join("and", *(c for _, c in bound))
        )

    def _bind(self, binding: nodes.Binding) -> tuple[Index, Expr]:
        name, serial = binding.name.text, next(self._tables.serials)
        if not isinstance(binding.domain, nodes.Slice):
            return Index(name, self.axis_of(binding), serial=serial), TRUE
        window, axis = binding.domain, name if name in self._tables.axes else None
        start, stop, step = map(self._whole, (window.start, window.stop, window.step))
        if step is not None and step < 1:
            raise Fault(Code.BAD_RANGE, "the step must be 1 or more", window.span, "order does not matter")
        if axis is None and stop is None:
            hint = did_you_mean(name, self._tables.axes, "give the range an end, as in `0:3`")
            raise Fault(Code.BAD_RANGE, f"`{name}` is no axis, so its range needs an end", binding.span, hint)
        first = start or 0
        # On an axis a negative end counts from the last point, so only ends of one sign can be compared.
        if stop is not None and first >= stop and not (axis and stop < 0 <= first):
            hint = "as in Python, the end is not included"
            if axis is None and stop < 0:
                hint = f"`{name}` is no axis; slice one under its own name, as in `over d in 1:-1`"
            raise Fault(Code.BAD_RANGE, f"the range `{window.span.text}` is empty", window.span, hint)
        index = Index(name, axis, (start, stop), serial)
        return index, _strided(index, step) if step and step > 1 else TRUE

    def axis_of(self, binding: nodes.Binding) -> str:
        name, axes = binding.name.text, self._tables.axes
        if binding.domain is None and name not in axes and not self._tables.namespace.may_be_declared(name):
            hint = f"say what it runs over: `{name} in {next(iter(axes), 'n')}`, or `{name} in 0:3`"
            hint = did_you_mean(name, axes, hint)
            raise Fault(Code.UNKNOWN_AXIS, f"`{name}` is not an axis", binding.span, hint)
        if isinstance(binding.domain, nodes.Call | nodes.Number):
            message = f"`{binding.domain.span.text}` is neither an axis nor a range"
            raise Fault(
                Code.BAD_RANGE, message, binding.domain.span, f"write `{name} in 0:3`, or name an axis"
            )
        axis = self._tables.axis_named(binding.domain or binding.name).name
        if name != axis and name in axes:
            message = f"`{name}` is an axis, and cannot run over `{axis}`"
            raise Fault(Code.WRONG_AXIS, message, binding.span, "give the index another name")
        return axis

    def _whole(self, node: nodes.Node | None) -> int | None:
        if node is None:
            return None
        value = self._number(node, CONSTANT)
        if not value.expr.is_Integer or not _is_count(value):
            hint = "a slice counts points, and a negative number counts from the end"
            raise Fault(Code.BAD_RANGE, f"`{node.span.text}` is not a whole number", node.span, hint)
        return _within_reach(Subscript(None, (), int(value.expr)), node).offset

    def linear(self, node: nodes.Node, scope: Scope) -> Subscript:
        value = self._number(node, replace(scope, counts=True, in_subscript=True))
        subscript = as_subscript(value.expr) if _is_count(value) else None
        if subscript is None:
            hint = "add whole multiples of indices, as in `2*i + 1`, or declare an input `: index(axis)`"
            raise Fault(Code.BAD_SUBSCRIPT, f"`{node.span.text}` is not a subscript", node.span, hint)
        return _within_reach(subscript, node)

    def axes_along(self, subscript: Subscript) -> list[str]:
        """The axes that its indices and index inputs name, outermost first."""
        named = [index.axis for index in sorted(subscript.indices, key=lambda index: index.depth)]
        picked = [self._tables.inputs[gather.name].points_of for gather in subscript.gathers]
        return [axis for axis in (*picked, *named) if axis]

    def match(
        self, node: nodes.Indexed, axes: Sequence[str | None], scope: Scope, positional: int
    ) -> dict[int, Subscript]:
        """The subscript for each of `axes` that gets one. As many as `positional` are taken in order."""
        name, written = node.name.text, node.subscripts
        shown = f"{name}[{', '.join(axis or '…' for axis in axes)}]"
        if len(written) > len(axes):
            message = f"`{name}` has {len(axes) or 'no'} {'axis' if len(axes) == 1 else 'axes'}"
            hint = f"it is `{shown}`" if axes else f"leave the subscripts out, or declare `var {name}[...]`"
            raise Fault(Code.BAD_SUBSCRIPT, f"{message}, but is given {len(written)}", node.span, hint)
        subscripts = self._tables.faults.each(lambda each: self.linear(each.value, scope), written)
        matched: dict[int, Subscript] = {}
        for position, (each, subscript) in enumerate(zip(written, subscripts, strict=True)):
            if each.axis or len(written) not in (positional, len(axes)):
                named = [each.axis.text] if each.axis else self.axes_along(subscript)
                position = _by_name(each, named, axes, shown)
            if position in matched:
                message = f"the axis `{axes[position]}` of `{name}` is subscripted twice"
                raise Fault(Code.BAD_SUBSCRIPT, message, each.span, f"it is `{shown}`")
            matched[position] = self._along(axes[position], subscript, each, axes, shown)
        return matched

    def _along(
        self,
        axis: str | None,
        subscript: Subscript,
        node: nodes.Subscript,
        axes: Sequence[str | None],
        shown: str,
    ) -> Subscript:
        named = self.axes_along(subscript)
        if axis is None:
            return replace(subscript, axis=named[0] if named and subscript.lone_atom else None)
        if not subscript.terms:
            return Subscript(axis, ((Point(axis, subscript.offset), 1),))
        is_arithmetic = isinstance(node.value, nodes.Sum | nodes.Product | nodes.Negative)
        if named and axis not in named and (not is_arithmetic or any(each in axes for each in named)):
            message = f"an index of `{named[0]}` stands where one of `{axis}` belongs"
            raise Fault(Code.WRONG_AXIS, message, node.span, f"the axes are `{shown}`")
        return replace(subscript, axis=axis)


def _by_name(node: nodes.Subscript, named: list[str], axes: Sequence[str | None], shown: str) -> int:
    found = {axis for axis in named if axis in axes}
    if len(found) == 1 and axes.count(axis := found.pop()) == 1:
        return axes.index(axis)
    if named and not any(axis in axes for axis in named):
        hint = f"name the axis, as in `{axes[-1]}=...`"
        raise Fault(Code.WRONG_AXIS, f"`{shown}` has no axis `{named[0]}`", node.span, hint)
    message = f"`{node.span.text}` does not say which axis it picks from"
    hint = f"give every subscript of `{shown}`, or name the axis: `{axes[-1]}={node.value.span.text}`"
    raise Fault(Code.BAD_SUBSCRIPT, message, node.span, hint)


def _is_count(value: Value) -> bool:
    return value.unit is None or (not value.unit.dimensions and value.unit.scale == 1)


def _within_reach(subscript: Subscript, node: nodes.Node) -> Subscript:
    if any(abs(number) > limits.SUBSCRIPT for number in (subscript.offset, *(c for _, c in subscript.terms))):
        message = f"`{node.span.text}` is past {limits.SUBSCRIPT:,}"
        raise Fault(Code.LIMIT, message, node.span, "no axis is so long")
    return subscript


def size_of(axis: str) -> Expr:
    return Position(Subscript(None, ((Size(axis), 1),)))


def _strided(index: Index, step: int) -> Expr:
    start = Integer(index.window[0] or 0)
    if start < 0 and index.axis:
        start = call("max", add(size_of(index.axis), start), S.Zero)
    distance = subtract(Position(Subscript.of(index)), start)
    return Compare("==", multiply(Integer(step), call("floor", divide(distance, Integer(step)))), distance)
