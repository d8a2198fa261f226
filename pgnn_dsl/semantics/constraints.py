"""Checks one constraint: its relation, indices, condition and options."""

from dataclasses import replace
from typing import Any

from sympy import Expr, S

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.semantics import arithmetic
from pgnn_dsl.semantics.builtins import call
from pgnn_dsl.semantics.elaborator import Elaborator
from pgnn_dsl.semantics.expressions import join, ordered_indices, subtract
from pgnn_dsl.semantics.options import as_float, by_name, measured_in
from pgnn_dsl.semantics.program import Constraint
from pgnn_dsl.semantics.scope import Scope
from pgnn_dsl.semantics.values import Value, in_common_unit
from pgnn_dsl.syntax import nodes

_OPTIONS = ("weight", "reduce", "penalty", "scale", "tol")
_CONSTANT = Scope(is_constant=True)


def check_constraint(node: nodes.Constraint, name: str, elaborator: Elaborator) -> Constraint:
    faults = elaborator.tables.faults
    binder = elaborator.indexing.bind(node.bindings)
    scope = Scope(binder.indices)
    checks = (
        lambda: _residual(node, elaborator, scope),
        lambda: elaborator.condition(node.where, scope),
        lambda: by_name(node.options, _OPTIONS, faults),
    )
    found: list[Any] = faults.each(lambda check: check(), checks)
    residual, condition = binder.capture(found[0].expr), binder.capture(found[1])
    binder.check_used(residual, condition)
    is_equality = node.relation.operators == ("==",) and not node.within
    settings: dict[str, Any] = {"penalty": "squared" if is_equality else "linear"}
    for setting in faults.each(lambda option: _option(*option, found[0], elaborator), found[2].items()):
        settings |= setting
    indices = tuple(ordered_indices(residual, condition))
    condition = join("and", binder.condition, condition)
    places = elaborator.tables.places
    return Constraint(
        name, node.span, residual, is_equality, condition, indices, found[0].unit, places=places, **settings
    )


def _residual(node: nodes.Constraint, elaborator: Elaborator, scope: Scope) -> Value:
    relation = node.relation
    sides = elaborator.numbers(relation.operands, scope) if relation.operators else []
    direction = _direction(node)
    exprs, common = in_common_unit(sides, lead=len(sides) - 2)
    residual = replace(common, span=relation.span).as_difference()
    exprs = exprs[::-1] if direction == ">" else exprs
    if len(exprs) == 3:
        return replace(residual, expr=call("max", subtract(*exprs[:2]), subtract(*exprs[1:])))
    expr: Expr = subtract(*exprs)
    if node.within:
        width = measured_in(elaborator.number(node.within, scope).as_difference(), residual)
        if width.expr.is_Number and width.expr < 0:
            raise Fault(Code.BAD_OPTION, "a width cannot be negative", width.span, "remove the sign")
        expr = subtract(call("abs", expr), width.expr)
    return replace(residual, expr=expr)


def _direction(node: nodes.Constraint) -> str:
    operators, place = node.relation.operators, node.relation.span
    directions = {operator[0] for operator in operators}
    if not operators:
        message, hint = (
            "this is a value, not a constraint",
            f"relate it to another: `{place.text} = 0` or `<= 0`",
        )
    elif "!" in directions:
        message, hint = "`!=` has no penalty", "ask for a gap instead: `abs(a - b) >= 0.1`"
    elif len(operators) > 2 or (len(operators) == 2 and directions not in ({"<"}, {">"})):
        message, hint = "a chain is `low <= x <= high` or `high >= x >= low`", "write two constraints"
    elif node.within and operators != ("==",):
        message, hint = "only an equality takes `within`", "add the margin to one side"
    else:
        return directions.pop()
    raise Fault(Code.BAD_RELATION, message, place, hint)


def _option(name: str, node: nodes.Node, residual: Value, elaborator: Elaborator) -> dict[str, Any]:
    def amount(written: nodes.Node, like: Value | None, may_be_zero: bool) -> float:
        value = elaborator.number(written, _CONSTANT)
        pure = replace(value, expr=arithmetic.pure_number(value)) if like is None else None
        found = as_float(pure or measured_in(value.as_difference(), like or value))
        if found < 0 or (found == 0 and not may_be_zero):
            message = f"`{name}` must be {'0 or more' if may_be_zero else 'above 0'}"
            raise Fault(Code.BAD_OPTION, message, written.span, "give a positive number")
        return found

    match name, node:
        case "weight", _:
            return {name: amount(node, None, may_be_zero=True)}
        case "scale" | "tol", _:
            return {name: amount(node, replace(residual, expr=S.One), may_be_zero=name == "tol")}
        case ("reduce", nodes.Name(text="mean" | "sum" as word)) | (
            "penalty",
            nodes.Name(text="squared" | "linear" as word),
        ):
            return {name: word}
        case "penalty", nodes.Call(name=nodes.Name(text="huber"), arguments=(delta,)):
            return {name: "huber", "huber_delta": amount(delta, None, may_be_zero=False)}
    choices = ("mean", "sum") if name == "reduce" else ("squared", "linear", "huber(0.1)")
    hint = did_you_mean(node.span.text, choices, f"choose from {', '.join(choices)}")
    raise Fault(Code.BAD_OPTION, f"`{name}` cannot be `{node.span.text}`", node.span, hint)
