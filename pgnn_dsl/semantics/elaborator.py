"""Turns a syntax tree into a value: a SymPy expression with a unit, its definitions written out."""

import math
from dataclasses import replace
from itertools import pairwise

from sympy import Expr, S

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.semantics import arithmetic
from pgnn_dsl.semantics.calls import Calls
from pgnn_dsl.semantics.expressions import (
    COMPARISONS,
    FALSE,
    TRUE,
    Compare,
    Logic,
    Position,
    Read,
    branch,
    invert,
    join,
    number,
    ordered_indices,
    substitute,
)
from pgnn_dsl.semantics.faults import Abandoned
from pgnn_dsl.semantics.implicit import PI
from pgnn_dsl.semantics.indexing import Binder, Indexing
from pgnn_dsl.semantics.namespace import check_distinct
from pgnn_dsl.semantics.program import Input
from pgnn_dsl.semantics.references import name_of
from pgnn_dsl.semantics.scope import Scope, Tables
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript
from pgnn_dsl.semantics.unit_names import resolve_unit
from pgnn_dsl.semantics.values import Value, declared, in_common_unit, literal
from pgnn_dsl.syntax import nodes

Reference = nodes.Name | nodes.Indexed


class Elaborator:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.indexing = Indexing(tables, self.number)
        self.calls = Calls(tables, self.indexing, self)
        self._definitions: dict[tuple, tuple[list[Index], Value]] = {}

    def number(self, node: nodes.Node, scope: Scope) -> Value:
        value = self.value(node, scope)
        if value.is_condition:
            hint = f"for a number write `1 if {node.span.text} else 0`"
            raise Fault(Code.WRONG_KIND, f"`{node.span.text}` is a condition, not a number", node.span, hint)
        return value

    def numbers(self, operands: tuple[nodes.Node, ...], scope: Scope) -> list[Value]:
        return self.tables.faults.each(lambda node: self.number(node, scope), operands)

    def condition(self, node: nodes.Node | None, scope: Scope) -> Expr:
        if node is None:
            return TRUE
        value = self.value(node, replace(scope, counts=True))
        if not value.is_condition:
            hint = f"compare it, as in `{node.span.text} > 0`, or declare an input `: bool`"
            raise Fault(Code.WRONG_KIND, f"`{node.span.text}` is a number, not a condition", node.span, hint)
        return value.expr

    def value(self, node: nodes.Node, scope: Scope) -> Value:
        value = self._value(node, scope)
        self.tables.places.setdefault(value.expr, node.span)
        return value

    def _value(self, node: nodes.Node, scope: Scope) -> Value:
        span = node.span
        match node:
            case nodes.Number(unit=None):
                return Value(number(node.value), span, is_literal=True)
            case nodes.Number(unit=nodes.Unit() as unit):
                if scope.is_formula:
                    hint = "write the bare number, in the unit that the formula expects"
                    raise Fault(Code.UNIT_MISMATCH, "a formula's body works on bare numbers", span, hint)
                return literal(number(node.value), span, resolve_unit(unit))
            case nodes.Name() | nodes.Indexed():
                value = self._reference(node, scope).at(span)
                return Value(value.expr, span, None) if scope.is_formula else value
            case nodes.Call():
                return self.calls.call(node, scope)
            case nodes.Reduction():
                return self.calls.reduction(node, scope)
            case nodes.Negative():
                return arithmetic.negative(self.number(node.operand, scope), span)
            case nodes.Sum():
                signed = zip(("+", *node.operators), self.numbers(node.operands, scope), strict=True)
                return arithmetic.total(
                    [v if sign == "+" else arithmetic.negative(v, v.span) for sign, v in signed], span
                )
            case nodes.Product():
                return arithmetic.product(self.numbers(node.operands, scope), node.operators, span)
            case nodes.Power():
                base, exponent = self.numbers((node.base, node.exponent), scope)
                return arithmetic.power(base, exponent, span)
            case nodes.Comparison():
                return Value(self._comparison(node, scope), span)
            case nodes.Logic():
                conditions = self.tables.faults.each(lambda each: self.condition(each, scope), node.operands)
                return Value(
                    invert(*conditions) if node.operator == "not" else join(node.operator, *conditions), span
                )
            case nodes.Conditional():
                return self._conditional(node, scope)
        raise Fault(
            Code.WRONG_KIND, f"`[{span.text}]` is a unit, not a value", span, "put a number before it"
        )

    def _comparison(self, node: nodes.Comparison, scope: Scope) -> Expr:
        sides = self.numbers(node.operands, replace(scope, counts=True))
        links = []
        for operator, pair in zip(node.operators, pairwise(sides), strict=True):
            (left, right), _ = in_common_unit(list(pair), lead=int(pair[0].expr.is_Number))
            if left.is_Number and right.is_Number:
                links.append(TRUE if COMPARISONS[operator](left, right) else FALSE)
            else:
                links.append(Compare(operator, left, right))
        return join("and", *links)

    def _conditional(self, node: nodes.Conditional, scope: Scope) -> Value:
        def check(part: nodes.Node) -> Value:
            is_test = part is node.condition
            return Value(self.condition(part, scope), part.span) if is_test else self.number(part, scope)

        then, condition, otherwise = self.tables.faults.each(
            check, (node.then, node.condition, node.otherwise)
        )
        sides, common = in_common_unit([then, otherwise])
        return replace(common, expr=branch(condition.expr, *sides), span=node.span)

    def _reference(self, node: Reference, scope: Scope) -> Value:
        tables, name = self.tables, name_of(node)
        declaration = tables.namespace.values.get(name)
        if name in scope.local:
            local = scope.local[name]
            if local is None:
                raise Abandoned
            if isinstance(local, Value):
                return self._select(node, local, scope)
            if isinstance(node, nodes.Name) or not (declaration or name in tables.inputs):
                return self._select(node, self._index(node, local, scope), scope)
        if (
            scope.in_subscript
            and isinstance(node, nodes.Name)
            and name in tables.axes
            and name not in tables.constants
        ):
            raise _unbound(node)
        if name in tables.constants:
            return self._select(node, tables.constants[name], scope)
        if isinstance(declaration, nodes.Definition) and declaration not in tables.refused:
            return self._defined(node, declaration, scope)
        if name in tables.inputs or isinstance(declaration, nodes.Param):
            scope.check_may_vary(node.span)
        if name in tables.inputs:
            return self._input(node, tables.inputs[name], scope)
        if name in tables.params:
            return self._select(
                node, declared(Read(Access(name)), node.span, tables.params[name].unit), scope
            )
        if declaration or tables.namespace.may_be_declared(name):
            raise Abandoned
        if name in PI:
            return self._select(node, Value(number(math.pi), node.span), scope)
        raise self._unknown(node, scope)

    def _unknown(self, node: Reference, scope: Scope) -> Fault:
        name, tables = name_of(node), self.tables
        if isinstance(node, nodes.Name) and (name in tables.axes or scope.in_subscript):
            return _unbound(node)
        hint = f"declare it: `{'const ' + name + ' = ...' if scope.is_constant else 'var ' + name}`"
        if name in tables.namespace.functions:
            hint = f"it is a function: call it as `{name}(...)`"
        hint = did_you_mean(name, [*scope.local, *tables.inputs, *tables.namespace.values], hint)
        place = node.span if isinstance(node, nodes.Name) else node.name.span
        return Fault(Code.UNKNOWN_NAME, f"`{name}` is not declared", place, hint)

    def _index(self, node: Reference, index: Index, scope: Scope) -> Value:
        if index.axis and self.tables.axes[index.axis].has_positions and not scope.counts:
            hint = f"write `coord({index.name})` for the position"
            raise Fault(
                Code.INDEX_AS_POSITION, f"`{index.name}` counts points, and is no position", node.span, hint
            )
        return Value(Position(Subscript.of(index)), node.span)

    def _input(self, node: Reference, source: Input, scope: Scope) -> Value:
        axes = source.axes
        given = self.indexing.match(node, axes, scope, len(axes)) if isinstance(node, nodes.Indexed) else {}
        left = [axis for position, axis in enumerate(axes) if position not in given]
        if len(set(left)) < len(left):
            hint = f"subscript it with two indices, bound as in `over i in {left[0]}, j in {left[0]}`"
            raise Fault(Code.BAD_SUBSCRIPT, f"`{source.name}` has one axis twice", node.span, hint)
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
        given = self.indexing.match(node, [slot.axis for slot in slots], scope, len(slots))
        return replace(value, expr=substitute(value.expr, {slots[k]: each for k, each in given.items()}))

    def _defined(self, node: Reference, definition: nodes.Definition, scope: Scope) -> Value:
        axes = self.head_axes(definition)
        given: dict[int, Subscript] = {}
        if isinstance(node, nodes.Indexed) and len(node.subscripts) == len(axes) and None in axes:
            # An index that is no axis runs along whatever the caller's subscript does.
            given = self.indexing.match(node, axes, scope, len(axes))
            axes = [given[position].axis for position in range(len(axes))]
        elif None in axes:
            heads = ", ".join(each.name.text for each in definition.indices)
            message = f"`{definition.name.text}` needs all its subscripts"
            raise Fault(Code.BAD_SUBSCRIPT, message, node.span, f"write `{definition.name.text}[{heads}]`")
        with self.tables.faults.inside_definition(node.span):
            heads_, value = self.expand(definition, axes, scope)
        others = [
            index for index in ordered_indices(value.expr) if not index.serial and index.axis not in axes
        ]
        slots = [*heads_, *others]
        if isinstance(node, nodes.Indexed) and not given:
            given = self.indexing.match(node, [slot.axis for slot in slots], scope, len(heads_) or len(slots))
        left = [slot.axis for position, slot in enumerate(heads_) if position not in given]
        if len(set(left)) < len(left):
            raise Fault(
                Code.BAD_SUBSCRIPT, f"`{definition.name.text}` has one axis twice", node.span, "subscript it"
            )
        picked = {slot: Subscript.of(Index.elementwise(slot.axis)) for slot in heads_ if slot.axis}
        picked |= {slots[position]: subscript for position, subscript in given.items()}
        return replace(value, expr=substitute(value.expr, picked))

    def head_axes(self, definition: nodes.Definition) -> list[str | None]:
        check_distinct([binding.name for binding in definition.indices])
        is_open = [
            each.domain is None and each.name.text not in self.tables.axes for each in definition.indices
        ]
        return [
            None if flag else self.indexing.axis_of(each)
            for flag, each in zip(is_open, definition.indices, strict=True)
        ]

    def expand(
        self, definition: nodes.Definition, axes: list[str | None], scope: Scope
    ) -> tuple[list[Index], Value]:
        key = (definition, *axes, scope.counts, scope.is_constant)
        if key not in self._definitions:
            names = [binding.name.text for binding in definition.indices]
            heads = {
                name: Index(name, axis, serial=next(self.tables.serials))
                for name, axis in zip(names, axes, strict=True)
            }
            value = self.value(definition.body, scope.inside(heads))
            expr = Binder(definition.indices, heads).capture(value.expr)
            self._definitions[key] = (
                list(heads.values()),
                replace(value, expr=expr, is_literal=expr is S.Zero),
            )
        return self._definitions[key]


def _unbound(node: nodes.Name) -> Fault:
    hint = f"add `over {node.text}`; a `def` names its own indices, as in `def f[{node.text}] = ...`"
    return Fault(Code.UNBOUND_INDEX, f"nothing binds the index `{node.text}`", node.span, hint)
