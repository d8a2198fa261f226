"""Turns a syntax tree into a value: a SymPy expression with a unit, its definitions written out."""

from dataclasses import replace
from itertools import pairwise

from sympy import Expr

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.semantics import arithmetic
from pgnn_dsl.semantics.calls import Calls
from pgnn_dsl.semantics.conversion import in_common_unit
from pgnn_dsl.semantics.expressions import (
    COMPARISONS,
    FALSE,
    TRUE,
    Compare,
    branch,
    invert,
    join,
    number,
)
from pgnn_dsl.semantics.faults import Abandoned
from pgnn_dsl.semantics.indexing import Indexing
from pgnn_dsl.semantics.names import Names
from pgnn_dsl.semantics.reductions import Reductions
from pgnn_dsl.semantics.scope import Scope, Tables
from pgnn_dsl.semantics.unit_names import resolve_unit
from pgnn_dsl.semantics.values import Value, literal
from pgnn_dsl.syntax import nodes


class Elaborator:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.indexing = Indexing(tables, self.number)
        self.calls = Calls(tables, self.indexing, self)
        self.names = Names(tables, self.indexing, self)
        self._reductions = Reductions(tables, self.indexing, self)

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
        self.tables.note_place(value.expr, node.span)
        if scope.is_formula and value.unit and not value.is_bare_number:
            return Value(value.expr, value.span, None)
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
                return self.names.resolve(node, scope).at(span)
            case nodes.Call():
                return self.calls.call(node, scope)
            case nodes.Reduction():
                return self._reductions.reduce(node, scope)
            case nodes.Negative():
                return arithmetic.negative(self.number(node.operand, scope), span)
            case nodes.Sum():
                return arithmetic.total(self.numbers(node.operands, scope), node.operators, span)
            case nodes.Product():
                return arithmetic.product(self.numbers(node.operands, scope), node.operators, span)
            case nodes.Power():
                base, exponent = self.numbers((node.base, node.exponent), scope)
                return arithmetic.power(base, exponent, span)
            case nodes.Comparison():
                return Value(self._comparison(node, scope), span)
            case nodes.Logic():
                return Value(self._logic(node, scope), span)
            case nodes.Conditional():
                return self._conditional(node, scope)
        raise Fault(Code.WRONG_KIND, f"`[{span.text}]` is a unit, not a value", span, "put it after a number")

    def _logic(self, node: nodes.Logic, scope: Scope) -> Expr:
        conditions = self.tables.faults.each(lambda each: self.condition(each, scope), node.operands)
        return invert(*conditions) if node.operator == "not" else join(node.operator, *conditions)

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
        faults = self.tables.faults
        condition = None
        with faults.recording():
            condition = self.condition(node.condition, scope)
        if condition not in (TRUE, FALSE):
            sides = self.numbers((node.then, node.otherwise), scope)
        else:
            taken, other = (node.then, node.otherwise)[:: 1 if condition == TRUE else -1]
            sides = [self.number(taken, scope)] * 2
            # `a / k if k != 0 else b` is sound when the constant k is 0.
            with faults.excusing(Code.BAD_CONSTANT):
                sides[condition == TRUE] = self.number(other, scope)
        if condition is None:
            raise Abandoned
        exprs, common = in_common_unit(sides)
        return replace(common, expr=branch(condition, *exprs), span=node.span)
