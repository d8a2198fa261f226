"""Calls of every kind: built-ins, the file's functions, and `diff`, `to`, `size` and `coord`."""

from dataclasses import replace

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, counted, did_you_mean
from pgnn_dsl.semantics import arithmetic, stencils
from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.conversion import in_unit
from pgnn_dsl.semantics.derivatives import Derivatives
from pgnn_dsl.semantics.expressions import Extern
from pgnn_dsl.semantics.faults import Abandoned
from pgnn_dsl.semantics.indexing import Indexing, size_of
from pgnn_dsl.semantics.reductions import REDUCTIONS
from pgnn_dsl.semantics.scope import Reader, Scope, Tables
from pgnn_dsl.semantics.subscripts import Index, Subscript
from pgnn_dsl.semantics.units import ONE
from pgnn_dsl.semantics.values import Value, declared
from pgnn_dsl.syntax import nodes

SPECIAL = {"diff": "diff(u, x)", "to": "to(T, [K])", "size": "size(d)", "coord": "coord(d)"}
# What other tools call a function, and what it is here.
_ELSEWHERE = {
    "ln": "log(x)",
    "erfc": "1 - erf(x)",
    "log2": "log(x) / log(2)",
    "arctan": "atan(x)",
    "arctan2": "atan2(y, x)",
    "arcsin": "asin(x)",
    "arccos": "acos(x)",
    "clip": "clamp(x, low, high)",
    "len": "size(d)",
    "norm": "sqrt(sum(v[i]^2 over i))",
    "dot": "sum(a[i] * b[i] over i)",
    **dict.fromkeys(("grad", "d", "D", "derivative"), "diff(u, x)"),
    **dict.fromkeys(("avg", "average"), "mean(x[i] over i)"),
}


class Calls:
    def __init__(self, tables: Tables, indexing: Indexing, reader: Reader) -> None:
        self._tables, self._indexing, self._read = tables, indexing, reader
        self._derivatives = Derivatives(tables, indexing, reader)
        self._results: dict[tuple, Value] = {}

    def call(self, node: nodes.Call, scope: Scope) -> Value:
        name, namespace = node.name.text, self._tables.namespace
        if name in namespace.functions:
            return self._function(node, namespace.functions[name], scope)
        if name in namespace.broken:
            raise Abandoned
        if name in SPECIAL:
            return self._special(node, scope).at(node.span)
        if name in REDUCTIONS and (name not in BUILTINS or len(node.arguments) < 2):
            message = f"`{name}` needs to be told what to run over"
            raise Fault(Code.WRONG_ARGUMENTS, message, node.span, f"write `{name}(x[i] over i)`")
        if name not in BUILTINS:
            raise self._unknown(node, scope)
        if not (BUILTINS[name].folds and len(node.arguments) > 2):
            _check_count(node, BUILTINS[name].arity)
        return arithmetic.builtin(name, self._read.numbers(node.arguments, scope), node.span)

    def _special(self, node: nodes.Call, scope: Scope) -> Value:
        name = node.name.text
        if name != "to":
            scope.check_may_vary(node.span)
        match name, node.arguments:
            case "diff", (_, nodes.Name() | nodes.Indexed() as variable, *order) if len(order) < 2:
                return self._derivatives.diff(node, variable, scope)
            case "to", (operand, nodes.Unit() as unit):
                return self._converted(operand, unit, scope)
            case "size", (nodes.Name() as axis,):
                index = scope.local.get(axis.text)
                along = index.axis if isinstance(index, Index) else None
                return Value(size_of(along or self._tables.axis_named(axis).name), node.span)
            case "coord", (point,):
                return self._coord(point, scope)
        raise Fault(
            Code.WRONG_ARGUMENTS, f"`{name}` cannot take these", node.span, f"write `{SPECIAL[name]}`"
        )

    def _unknown(self, node: nodes.Call, scope: Scope) -> Exception:
        name, namespace = node.name.text, self._tables.namespace
        if namespace.is_incomplete:
            return Abandoned()
        if name in namespace.values or name in self._tables.inputs or name in scope.local:
            hint = f"subscripts take square brackets, `{name}[...]`, and a product needs `*`"
        elif name in _ELSEWHERE:
            hint = f"write `{_ELSEWHERE[name]}`"
        else:
            known = [*BUILTINS, *REDUCTIONS, *SPECIAL, *namespace.functions]
            hint = did_you_mean(name, known, f"define it: `def {name}(x) = ...`")
        return Fault(Code.UNKNOWN_FUNCTION, f"`{name}` is not a function", node.name.span, hint)

    def _function(self, node: nodes.Call, function: nodes.Function, scope: Scope) -> Value:
        if function in self._tables.refused:
            raise Abandoned
        _check_count(node, len(function.parameters))

        def passed(pair: tuple[nodes.Node, nodes.Parameter]) -> Value:
            argument, unit = pair[0], pair[1].unit
            if unit:
                return self._converted(argument, unit, scope)
            return (self._read.value if function.body else self._read.number)(argument, scope)

        arguments = self._tables.faults.each(passed, zip(node.arguments, function.parameters, strict=True))
        if function.body is None:
            scope.check_may_vary(node.span)
            result = Value(Extern((node.name.text, ()), *(each.expr for each in arguments)), node.span, None)
        else:
            key = (function, *arguments, scope.counts, scope.is_constant)
            if key not in self._results:
                with self._tables.faults.inside_definition(node.span):
                    self._results[key] = self.body(function, list(arguments), scope)
            result = self._results[key].at(node.span)
        if function.unit and result.is_condition:
            raise Fault(Code.WRONG_KIND, "a condition has no unit", function.unit.span, "remove the unit")
        return in_unit(_unchecked_if_bare(result), function.unit) if function.unit else result

    def body(self, function: nodes.Function, arguments: list[Value | None], scope: Scope) -> Value:
        assert function.body
        names = [parameter.name.text for parameter in function.parameters]
        is_formula = any(parameter.unit for parameter in function.parameters)
        local = dict(zip(names, arguments, strict=True))
        return self._read.value(function.body, scope.inside(local, is_formula))

    def _converted(self, node: nodes.Node, unit: nodes.Unit, scope: Scope) -> Value:
        """A formula's body computes bare numbers, but a name that it passes on as it is keeps its unit."""
        is_name = isinstance(node, nodes.Name | nodes.Indexed)
        value = self._read.number(node, replace(scope, is_formula=False) if is_name else scope)
        return in_unit(_unchecked_if_bare(value) if scope.is_formula else value, unit)

    def _coord(self, point: nodes.Node, scope: Scope) -> Value:
        tables = self._tables
        if isinstance(point, nodes.Name) and point.text not in scope.local:
            at = Subscript.of(Index.elementwise(tables.axis_named(point).name))
        else:
            at = self._indexing.linear(point, scope)
        axis = tables.spaced(next(iter(self._indexing.axes_along(at)), None), point.span)
        return declared(stencils.coordinate(tables, axis, replace(at, axis=axis.name)), point.span, axis.unit)


def _unchecked_if_bare(value: Value) -> Value:
    return replace(value, unit=None) if value.unit == ONE else value


def _check_count(node: nodes.Call, expected: int) -> None:
    if len(node.arguments) != expected:
        message = f"`{node.name.text}` takes {counted(expected, 'argument')}, not {len(node.arguments)}"
        raise Fault(Code.WRONG_ARGUMENTS, message, node.span, "arguments are separated by commas")
