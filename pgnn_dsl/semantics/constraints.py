"""Checks one constraint: its relation, indices, condition and options."""

import sys
from collections import ChainMap
from dataclasses import replace
from itertools import pairwise
from typing import Any

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.semantics.conversion import in_common_unit, measured_in, pure_number
from pgnn_dsl.semantics.elaborator import Elaborator
from pgnn_dsl.semantics.expressions import add, join, negate, ordered_indices, subtract
from pgnn_dsl.semantics.numbers import apply, fold
from pgnn_dsl.semantics.options import as_float, by_name
from pgnn_dsl.semantics.program import Constraint
from pgnn_dsl.semantics.scope import CONSTANT, Scope
from pgnn_dsl.semantics.values import Value
from pgnn_dsl.syntax import nodes

OPTIONS = ("weight", "reduce", "penalty", "scale", "tol")


def check_constraint(node: nodes.Constraint, name: str, elaborator: Elaborator) -> Constraint:
    tables, faults = elaborator.tables, elaborator.tables.faults
    tables.places = ChainMap({}, tables.places.maps[-1])
    binder = elaborator.indexing.bind(node.bindings)
    scope = Scope(binder.indices)
    value, where, options = faults.all(
        lambda: _residual(node, elaborator, scope),
        lambda: elaborator.condition(node.where, scope),
        lambda: by_name(node.options, OPTIONS, faults),
    )
    residual, where = binder.capture(value.expr), binder.capture(where)
    binder.check_used(residual, where)
    is_equality = node.relation.operators == ("==",) and not node.within
    settings: dict[str, Any] = {"penalty": "squared" if is_equality else "linear", "places": tables.places}
    for setting in faults.each(lambda option: _option(option, options, value, elaborator), options):
        settings |= setting
    condition, indices = join("and", binder.condition, where), tuple(ordered_indices(residual, where))
    return Constraint(name, node.span, residual, is_equality, condition, indices, value.unit, **settings)


def _residual(node: nodes.Constraint, elaborator: Elaborator, scope: Scope) -> Value:
    relation = node.relation
    sides = elaborator.numbers(relation.operands, scope) if relation.operators else []
    direction = _direction(node)
    exprs, common = in_common_unit(sides, lead=len(sides) - 2)
    residual = replace(common, span=relation.span).as_difference()
    exprs = exprs[::-1] if direction == ">" else exprs
    gaps = [fold(add, [low, negate(high)], relation.span) for low, high in pairwise(exprs)]
    if len(gaps) == 2:
        return replace(residual, expr=apply("max", gaps, relation.span))
    if not node.within:
        return replace(residual, expr=gaps[0])
    width = _margin(elaborator.number(node.within, scope), residual)
    if width.expr.is_Number and width.expr < 0:
        raise Fault(Code.BAD_OPTION, "a width cannot be negative", width.span, "remove the sign")
    return replace(residual, expr=subtract(apply("abs", gaps, relation.span), width.expr))


def _margin(value: Value, residual: Value) -> Value:
    """A width, a tolerance or a scale, in the residual's unit."""
    is_pure = residual.unit and not residual.unit.dimensions
    if value.unit and value.unit.is_percent and not is_pure:
        message = f"`{value.span.text}` does not say what it is a percentage of"
        hint = "a relative margin is written `a = b within 0.05 * abs(b)`"
        raise Fault(Code.UNIT_MISMATCH, message, value.span, hint)
    return measured_in(value.as_difference(), residual)


def _direction(node: nodes.Constraint) -> str:
    operators, place = node.relation.operators, node.relation.span
    directions = {operator[0] for operator in operators}
    if not operators:
        message, hint = "this is a value, not a constraint", f"relate it to another: `{place.text} = 0`"
        if place.text[0] in "+-−":
            hint = "to continue the statement above, indent this line"
    elif "!" in directions:
        message, hint = "`!=` has no penalty", "ask for a gap instead: `abs(a - b) >= 0.1`"
    elif len(operators) > 2 or (len(operators) == 2 and directions not in ({"<"}, {">"})):
        message, hint = "a chain is `low <= x <= high` or `high >= x >= low`", "write two constraints"
    elif node.within and operators != ("==",):
        message, hint = "only an equality takes `within`", "add the margin to one side"
    else:
        return directions.pop()
    raise Fault(Code.BAD_RELATION, message, place, hint)


def _option(name: str, options: dict[str, nodes.Node], residual: Value, elaborator: Elaborator) -> dict:
    def amount(written: nodes.Node, in_residual_unit: bool) -> float:
        value = elaborator.number(written, CONSTANT)
        if in_residual_unit:
            value = _margin(value, residual)
        found = as_float(value if in_residual_unit else replace(value, expr=pure_number(value)))
        may_be_zero = name in ("weight", "tol")
        if found < 0 or (found == 0 and not may_be_zero):
            message = f"`{name}` must be {'0 or more' if may_be_zero else 'above 0'}"
            raise Fault(Code.BAD_OPTION, message, written.span, "give a positive number")
        return found

    node = options[name]
    match name, node:
        case "weight" | "scale" | "tol", _:
            return {name: amount(node, in_residual_unit=name != "weight")}
        case "reduce", nodes.Name(text="mean" | "sum" as word):
            return {name: word}
        case "penalty", nodes.Name(text="squared" | "linear" as word):
            return {name: word}
        case "penalty", nodes.Call(name=nodes.Name(text="huber"), arguments=(delta,)):
            # The penalty sees the scaled residual, so a threshold with a unit is scaled too.
            has_unit = not elaborator.number(delta, CONSTANT).lacks_unit
            scale = amount(options["scale"], in_residual_unit=True) if has_unit and "scale" in options else 1
            return {name: "huber", "huber_delta": min(amount(delta, has_unit) / scale, sys.float_info.max)}
    choices = ("mean", "sum") if name == "reduce" else ("squared", "linear", "huber(0.1)")
    hint = did_you_mean(node.span.text, choices, f"choose from {', '.join(choices)}")
    raise Fault(Code.BAD_OPTION, f"`{name}` cannot be `{node.span.text}`", node.span, hint)
