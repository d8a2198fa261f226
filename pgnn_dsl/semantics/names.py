"""What a name stands for, with its subscripts: an index, an input, a constant or a definition."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from sympy import S

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics.expressions import Logic, Position, Read, number, ordered_indices, substitute
from pgnn_dsl.semantics.faults import Abandoned
from pgnn_dsl.semantics.implicit import PI
from pgnn_dsl.semantics.indexing import Binder, Indexing
from pgnn_dsl.semantics.namespace import check_distinct
from pgnn_dsl.semantics.program import Input
from pgnn_dsl.semantics.references import name_of
from pgnn_dsl.semantics.scope import Reader, Scope, Tables
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript
from pgnn_dsl.semantics.values import Value, declared
from pgnn_dsl.syntax import nodes

Reference = nodes.Name | nodes.Indexed
_ELSEWHERE = {
    "e": "write `exp(x)` for e^x, or declare it",
    **dict.fromkeys(("True", "False", "true", "false"), "a bool input is a condition: `where not ice`"),
    **dict.fromkeys(("inf", "nan"), "every number is finite: leave an infinite bound out, and mask NaNs"),
}


class Names:
    def __init__(self, tables: Tables, indexing: Indexing, reader: Reader) -> None:
        self._tables, self._indexing, self._read = tables, indexing, reader
        self._definitions: dict[tuple, tuple[list[Index], Value]] = {}

    def resolve(self, node: Reference, scope: Scope) -> Value:
        tables, name = self._tables, name_of(node)
        declaration = tables.namespace.values.get(name)
        if name in scope.local:
            local = scope.local[name]
            if local is None:
                raise Abandoned
            if isinstance(local, Value):
                return self._select(node, local, scope)
            if isinstance(node, nodes.Name) or not (declaration or name in tables.inputs):
                return self._select(node, self._index(node, local, scope), scope)
        is_axis = isinstance(node, nodes.Name) and name in tables.axes
        if scope.in_subscript and is_axis and name not in tables.constants:
            raise _unbound(node.span, is_position=False)
        if name in tables.constants:
            return self._select(node, tables.constants[name], scope)
        if isinstance(declaration, nodes.Definition) and declaration not in tables.refused:
            return self._defined(node, declaration, scope)
        if name in tables.inputs or isinstance(declaration, nodes.Param):
            scope.check_may_vary(node.span)
        if name in tables.inputs:
            return self._input(node, tables.inputs[name], scope)
        if name in tables.params:
            param = declared(Read(Access(name)), node.span, tables.params[name].unit)
            return self._select(node, param, scope)
        if declaration or tables.namespace.may_be_declared(name):
            raise Abandoned
        if name in PI:
            return self._select(node, Value(number(math.pi), node.span), scope)
        raise self._unknown(node, scope)

    def _unknown(self, node: Reference, scope: Scope) -> Fault:
        name, tables = name_of(node), self._tables
        if axis := tables.axes.get(name):
            scope.check_may_vary(node.span)
        if isinstance(node, nodes.Name) and (axis or scope.in_subscript):
            return _unbound(node.span, is_position=bool(axis and axis.has_positions and not scope.counts))
        if name in tables.namespace.functions:
            hint = f"it is a function: call it as `{name}(...)`"
        elif name.startswith("d") and name[1:] in tables.inputs and not scope.is_constant:
            hint = "declare it, or write a derivative as `diff(u, x)`"
        else:
            known = chain(scope.local, tables.inputs, tables.namespace.values)
            hint = did_you_mean(name, known, f"declare it with `{'const' if scope.is_constant else 'var'}`")
        place = node.span if isinstance(node, nodes.Name) else node.name.span
        return Fault(Code.UNKNOWN_NAME, f"`{name}` is not declared", place, _ELSEWHERE.get(name, hint))

    def _index(self, node: Reference, index: Index, scope: Scope) -> Value:
        if index.axis and self._tables.axes[index.axis].has_positions and not scope.counts:
            hint = f"write `coord({index.name})` for the position"
            message = f"`{index.name}` counts points, and is no position"
            raise Fault(Code.INDEX_AS_POSITION, message, node.span, hint)
        return Value(Position(Subscript.of(index)), node.span)

    def _input(self, node: Reference, source: Input, scope: Scope) -> Value:
        axes = source.axes
        given = self._indexing.match(node, axes, scope, len(axes)) if isinstance(node, nodes.Indexed) else {}
        left = [axis for position, axis in enumerate(axes) if position not in given]
        if len(set(left)) < len(left):
            raise _axis_twice(node, left)
        subscripts = (given.get(k) or Subscript.of(Index.elementwise(axis)) for k, axis in enumerate(axes))
        access = Access(source.name, tuple(subscripts))
        if source.kind == "index":
            return Value(Position(Subscript(None, ((access, 1),))), node.span)
        if source.kind == "bool":
            return Value(Logic("is", Read(access)), node.span)
        return declared(Read(access), node.span, source.unit)

    def _select(self, node: Reference, value: Value, scope: Scope) -> Value:
        """Subscripts pick from the axes that a value has left elementwise."""
        if isinstance(node, nodes.Name):
            return value
        slots = [index for index in ordered_indices(value.expr) if not index.serial]
        given = self._indexing.match(node, [slot.axis for slot in slots], scope, len(slots))
        return replace(value, expr=substitute(value.expr, {slots[k]: each for k, each in given.items()}))

    def _defined(self, node: Reference, definition: nodes.Definition, scope: Scope) -> Value:
        axes = self.head_axes(definition)
        given: dict[int, Subscript] = {}
        if isinstance(node, nodes.Indexed) and len(node.subscripts) == len(axes) and None in axes:
            # An index that is no axis runs along whatever the caller's subscript does.
            given = self._indexing.match(node, axes, scope, len(axes))
            axes = [given[position].axis for position in range(len(axes))]
        elif None in axes:
            written = ", ".join(each.name.text for each in definition.indices)
            message = f"`{definition.name.text}` needs all its subscripts"
            raise Fault(Code.BAD_SUBSCRIPT, message, node.span, f"write `{definition.name.text}[{written}]`")
        with self._tables.faults.inside_definition(node.span):
            heads, value = self.expand(definition, axes, scope)
        others = [
            index for index in ordered_indices(value.expr) if not index.serial and index.axis not in axes
        ]
        slots = [*heads, *others]
        if isinstance(node, nodes.Indexed) and not given:
            given = self._indexing.match(node, [slot.axis for slot in slots], scope, len(heads) or len(slots))
        left = [slot.axis for position, slot in enumerate(heads) if position not in given]
        if len(set(left)) < len(left):
            raise _axis_twice(node, left)
        picked = {slot: Subscript.of(Index.elementwise(slot.axis)) for slot in heads if slot.axis}
        picked |= {slots[position]: subscript for position, subscript in given.items()}
        return replace(value, expr=substitute(value.expr, picked))

    def head_axes(self, definition: nodes.Definition) -> list[str | None]:
        check_distinct([binding.name for binding in definition.indices])
        return [
            self._indexing.axis_of(each) if each.domain or each.name.text in self._tables.axes else None
            for each in definition.indices
        ]

    def expand(
        self, definition: nodes.Definition, axes: list[str | None], scope: Scope
    ) -> tuple[list[Index], Value]:
        key = (definition, *axes, scope.counts, scope.is_constant)
        if key not in self._definitions:
            names = [binding.name.text for binding in definition.indices]
            heads = {
                name: Index(name, axis, serial=next(self._tables.serials))
                for name, axis in zip(names, axes, strict=True)
            }
            value = self._read.value(definition.body, scope.inside(heads))
            expr = Binder(definition.indices, heads).capture(value.expr)
            is_zero = expr is S.Zero and value.is_literal
            self._definitions[key] = list(heads.values()), replace(value, expr=expr, is_literal=is_zero)
        return self._definitions[key]


def _unbound(index: Span, is_position: bool) -> Fault:
    name = index.text
    hint = f"add `over {name}`; a `def` names its own indices, as in `def f[{name}] = ...`"
    if is_position:
        hint = f"write `coord({name})` for the position"
    return Fault(Code.UNBOUND_INDEX, f"nothing binds the index `{name}`", index, hint)


def _axis_twice(node: Reference, axes: Sequence[str | None]) -> Fault:
    axis = max(axes, key=axes.count)
    hint = f"subscript it with two indices, bound as in `over i in {axis}, j in {axis}`"
    return Fault(Code.BAD_SUBSCRIPT, f"`{name_of(node)}` has the axis `{axis}` twice", node.span, hint)
