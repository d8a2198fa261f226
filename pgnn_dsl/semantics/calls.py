"""Calls of every kind: built-ins, the file's functions, reductions, and `diff`, `to`, `size` and `coord`."""

from dataclasses import replace
from fractions import Fraction
from typing import Protocol

from sympy import Expr, S

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics import arithmetic, chain_rule, stencils
from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.expressions import TRUE, Extern, Read, join, parts, reduction
from pgnn_dsl.semantics.faults import Abandoned
from pgnn_dsl.semantics.indexing import Indexing, size_of
from pgnn_dsl.semantics.references import name_of
from pgnn_dsl.semantics.scope import Scope, Tables
from pgnn_dsl.semantics.subscripts import Index, Subscript
from pgnn_dsl.semantics.unit_names import resolve_unit
from pgnn_dsl.semantics.units import ONE, Unit
from pgnn_dsl.semantics.values import Value, convert, declared
from pgnn_dsl.syntax import limits, nodes

REDUCTIONS = ("sum", "mean", "prod", "min", "max", "integral")
_SPECIAL = {
    "diff": "diff(u, x)` or `diff(u, x, 2)",
    "to": "to(T, [K])",
    "size": "size(d)",
    "coord": "coord(d)",
}
_ELSEWHERE = {
    "ln": "log",
    "arctan": "atan",
    "arcsin": "asin",
    "arccos": "acos",
    "grad": "diff",
    "clip": "clamp",
}
_HIGHEST_ORDER = 8


class Reader(Protocol):
    def value(self, node: nodes.Node, scope: Scope) -> Value: ...
    def number(self, node: nodes.Node, scope: Scope) -> Value: ...
    def numbers(self, operands: tuple[nodes.Node, ...], scope: Scope) -> list[Value]: ...
    def condition(self, node: nodes.Node | None, scope: Scope) -> Expr: ...


class Calls:
    def __init__(self, tables: Tables, indexing: Indexing, reader: Reader) -> None:
        self._tables, self._indexing, self._read = tables, indexing, reader
        self._results: dict[tuple, Value] = {}

    def call(self, node: nodes.Call, scope: Scope) -> Value:
        name, namespace = node.name.text, self._tables.namespace
        if name in namespace.functions:
            return self._function(node, namespace.functions[name], scope)
        if name in namespace.broken:
            raise Abandoned
        match name, node.arguments:
            case "diff", (operand, nodes.Name() | nodes.Indexed() as variable, *order) if len(order) < 2:
                scope.check_may_vary(node.span)
                return self._diff(
                    node, self._read.number(operand, scope), variable, self._order(order), scope
                )
            case "to", (operand, nodes.Unit() as unit):
                return in_unit(self._read.number(operand, scope), unit).at(node.span)
            case "size", (nodes.Name() as axis,):
                scope.check_may_vary(node.span)
                index = scope.local.get(axis.text)
                along = index.axis if isinstance(index, Index) else None
                return Value(size_of(along or self._tables.axis_named(axis).name), node.span)
            case "coord", (point,):
                scope.check_may_vary(node.span)
                return self._coord(point, scope).at(node.span)
        if name in _SPECIAL:
            raise Fault(
                Code.WRONG_ARGUMENTS, f"`{name}` cannot take these", node.span, f"write `{_SPECIAL[name]}`"
            )
        if name in REDUCTIONS and (name not in BUILTINS or len(node.arguments) < 2):
            message = f"`{name}` needs to be told what to run over"
            raise Fault(Code.WRONG_ARGUMENTS, message, node.span, f"write `{name}(x[i] over i)`")
        if name not in BUILTINS:
            raise self._unknown(node, scope)
        if not (BUILTINS[name].folds and len(node.arguments) > 2):
            _check_count(node, BUILTINS[name].arity)
        return arithmetic.builtin(name, self._read.numbers(node.arguments, scope), node.span)

    def _unknown(self, node: nodes.Call, scope: Scope) -> Exception:
        name, namespace = node.name.text, self._tables.namespace
        if namespace.is_incomplete:
            return Abandoned()
        known = [*namespace.functions, *BUILTINS, *REDUCTIONS, *_SPECIAL]
        hint = did_you_mean(_ELSEWHERE.get(name, name), known, f"define it: `def {name}(x) = ...`")
        if name in namespace.values or name in self._tables.inputs or name in scope.local:
            hint = f"subscripts take square brackets, `{name}[...]`, and a product needs `*`"
        return Fault(Code.UNKNOWN_FUNCTION, f"`{name}` is not a function", node.name.span, hint)

    def _function(self, node: nodes.Call, function: nodes.Function, scope: Scope) -> Value:
        if function in self._tables.refused:
            raise Abandoned
        _check_count(node, len(function.parameters))

        def passed(pair: tuple[nodes.Node, nodes.Parameter]) -> Value:
            argument, unit = pair[0], pair[1].unit
            value = (self._read.value if function.body and not unit else self._read.number)(argument, scope)
            return in_unit(value, unit) if unit else value

        arguments = self._tables.faults.each(passed, zip(node.arguments, function.parameters, strict=True))
        if function.body is None:
            scope.check_may_vary(node.span)
            result = Value(Extern((node.name.text, ()), *(each.expr for each in arguments)), node.span, None)
        else:
            key = (function, *arguments, scope.counts, scope.is_constant, scope.is_formula)
            if key not in self._results:
                with self._tables.faults.inside_definition(node.span):
                    self._results[key] = self.body(function, list(arguments), scope)
            result = self._results[key].at(node.span)
        if function.unit and result.is_condition:
            raise Fault(Code.WRONG_KIND, "a condition has no unit", function.unit.span, "remove the unit")
        if function.unit:
            result = in_unit(replace(result, unit=None) if result.unit == ONE else result, function.unit)
        return Value(result.expr, node.span, None) if scope.is_formula else result

    def body(self, function: nodes.Function, arguments: list[Value | None], scope: Scope) -> Value:
        assert function.body
        names = [parameter.name.text for parameter in function.parameters]
        is_formula = any(parameter.unit for parameter in function.parameters)
        return self._read.value(
            function.body, scope.inside(dict(zip(names, arguments, strict=True)), is_formula)
        )

    def _coord(self, point: nodes.Node, scope: Scope) -> Value:
        if isinstance(point, nodes.Name) and point.text not in scope.local:
            at = Subscript.of(Index.elementwise(self._tables.axis_named(point).name))
        else:
            at = self._indexing.linear(point, scope)
        axis = self._tables.spaced(next(iter(self._indexing.axes_along(at)), None), point.span)
        return declared(
            stencils.coordinate(self._tables, axis, replace(at, axis=axis.name)), point.span, axis.unit
        )

    def _order(self, written: list[nodes.Node]) -> int:
        if not written:
            return 1
        order = self._read.number(written[0], Scope(is_constant=True)).expr
        if not order.is_Integer or not 1 <= order <= _HIGHEST_ORDER:
            message = f"the order must be a whole number from 1 to {_HIGHEST_ORDER}"
            raise Fault(
                Code.BAD_DERIVATIVE,
                message,
                written[0].span,
                "nest them for a mixed one: `diff(diff(u, x), y)`",
            )
        return int(order)

    def _diff(
        self, node: nodes.Call, operand: Value, by: nodes.Name | nodes.Indexed, order: int, scope: Scope
    ) -> Value:
        tables, name = self._tables, name_of(by)
        local = scope.local.get(name, name)
        if local is None:
            raise Abandoned
        given: dict[int, Subscript] = {}
        if isinstance(local, Value):  # A variable that was passed to a function.
            access = local.expr.label if isinstance(local.expr, Read) else None
            name = access.name if access and not access.by else ""
        axis = local.axis if isinstance(local, Index) else name if name in tables.axes else None
        is_spaced = axis in tables.axes and (tables.axes[axis].has_positions or name not in tables.inputs)
        if axis and is_spaced and isinstance(by, nodes.Name):
            spaced = tables.spaced(axis, by.span)
            if order > 2:
                message = "three points give derivatives up to the second"
                raise Fault(
                    Code.BAD_DERIVATIVE, message, node.span, f"nest them: `diff(diff(u, {name}, 2), {name})`"
                )
            expr, unit = stencils.derivative(tables, operand.expr, spaced, order, operand.span), spaced.unit
        elif name in tables.inputs and tables.inputs[name].kind == "real":
            variable = tables.inputs[name]
            if isinstance(by, nodes.Indexed):
                given = self._indexing.match(by, variable.axes, scope, len(variable.axes))
            elif isinstance(local, Value):
                given = {
                    k: each
                    for k, each in enumerate(local.expr.label.subscripts)
                    if getattr(each.lone_atom, "serial", 1)
                }
            expr, unit = operand.expr, variable.unit
            point = chain_rule.point_of(tables, expr, variable, given, operand.span)
            for _ in range(order):
                expr = chain_rule.differentiate(tables, expr, point)
                _check_size(expr, node.span)
        else:
            self._read.value(by, scope)
            hint = "differentiate by an input, or along an axis with `at` or `step`"
            raise Fault(
                Code.BAD_DERIVATIVE, f"`{by.span.text}` is neither an input nor an axis", by.span, hint
            )
        return _scaled(expr, operand.as_difference(), unit, -order, node.span)

    def reduction(self, node: nodes.Reduction, scope: Scope) -> Value:
        kind = node.name.text
        if kind not in REDUCTIONS:
            hint = did_you_mean(kind, REDUCTIONS, f"the reductions are {', '.join(REDUCTIONS)}")
            raise Fault(Code.UNKNOWN_FUNCTION, f"`{kind}` is not a reduction", node.name.span, hint)
        scope.check_may_vary(node.span)
        binder = self._indexing.bind(node.bindings)
        inner = scope.with_indices(binder.indices)
        checks = (
            lambda: self._read.number(node.body, inner),
            lambda: Value(self._read.condition(node.where, inner), node.span),
        )
        value, where = self._tables.faults.each(lambda check: check(), checks)
        body, condition = binder.capture(value.expr), binder.capture(where.expr)
        indices = list(binder.indices.values())
        binder.check_used(body, condition)
        condition = join("and", binder.condition, condition)
        if kind in ("mean", "min", "max"):
            return replace(
                value, expr=reduction(kind, indices, body, condition), span=node.span, is_literal=False
            )
        arithmetic.needs_true_zero(value)
        if kind == "prod":
            return Value(
                reduction(kind, indices, arithmetic.pure_number(replace(value, expr=body)), condition),
                node.span,
                value.unit and ONE,
            )
        if kind == "sum":
            return _scaled(reduction(kind, indices, body, condition), value, ONE, 1, node.span)
        if binder.condition != TRUE:
            raise Fault(Code.BAD_RANGE, "an integral takes every point", node.span, "remove the slice's step")
        axes = [
            self._tables.spaced(index.axis, each.span)
            for index, each in zip(indices, node.bindings, strict=True)
        ]
        result = replace(
            value,
            expr=stencils.integral(
                self._tables, list(zip(indices, axes, strict=True)), body, condition, node.span
            ),
        )
        for axis in axes:
            result = _scaled(result.expr, result, axis.unit, 1, node.span)
        return result


def in_unit(value: Value, written: nodes.Unit) -> Value:
    """The value converted to a unit that the file names."""
    target = declared(S.One, written.span, resolve_unit(written))
    if value.points == 0 and target.on_scale and not value.is_literal:
        message = f"`{value.span.text}` is a temperature difference, and {target.unit} is a scale"
        raise Fault(Code.TEMPERATURE_SCALE, message, value.span, "use `delta_degC` or `K`", target.label())
    points = 0 if value.points == 0 and target.points else target.points
    return replace(target, expr=convert(value, target), span=value.span, points=points and Fraction(points))


def _scaled(expr: Expr, like: Value, unit: Unit | None, power: int, span: Span) -> Value:
    """`expr`, in the unit of `like` times a power of another."""
    if like.unit is None or unit is None:
        return Value(expr, span, None)
    factor = arithmetic.power(Value(S.One, span, unit.difference), Value(S(power), span), span)
    scaled = arithmetic.product([replace(like, expr=S.One, is_literal=False), factor], ("*",), span)
    return Value(expr, span, scaled.unit, scaled.points if not scaled.points else None)


def _check_count(node: nodes.Call, expected: int) -> None:
    if len(node.arguments) != expected:
        message = (
            f"`{node.name.text}` takes {expected} argument{'s' * (expected != 1)}, not {len(node.arguments)}"
        )
        raise Fault(Code.WRONG_ARGUMENTS, message, node.span, "arguments are separated by commas")


def _check_size(expr: Expr, place: Span) -> None:
    if sum(len(part.args) for part in parts(expr)) > limits.DERIVATIVE_NODES:
        message = f"written out, this derivative has more than {limits.DERIVATIVE_NODES:,} parts"
        raise Fault(
            Code.LIMIT, message, place, "compute the inner expression in the model, and pass it as an input"
        )
