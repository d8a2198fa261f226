"""`sum(... over ...)` and its kin."""

from dataclasses import replace

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.semantics import stencils
from pgnn_dsl.semantics.arithmetic import times_unit
from pgnn_dsl.semantics.conversion import check_true_zero, pure_number
from pgnn_dsl.semantics.expressions import TRUE, join, reduction
from pgnn_dsl.semantics.indexing import Indexing
from pgnn_dsl.semantics.scope import Reader, Scope, Tables
from pgnn_dsl.semantics.units import ONE
from pgnn_dsl.semantics.values import Value
from pgnn_dsl.syntax import nodes

REDUCTIONS = ("sum", "mean", "prod", "min", "max", "integral")


class Reductions:
    def __init__(self, tables: Tables, indexing: Indexing, reader: Reader) -> None:
        self._tables, self._indexing, self._read = tables, indexing, reader

    def reduce(self, node: nodes.Reduction, scope: Scope) -> Value:
        kind, tables = node.name.text, self._tables
        if kind not in REDUCTIONS:
            hint = did_you_mean(kind, REDUCTIONS, f"the reductions are {', '.join(REDUCTIONS)}")
            raise Fault(Code.UNKNOWN_FUNCTION, f"`{kind}` is not a reduction", node.name.span, hint)
        scope.check_may_vary(node.span)
        binder = self._indexing.bind(node.bindings)
        inner = scope.with_indices(binder.indices)
        value, where = tables.faults.all(
            lambda: self._read.number(node.body, inner), lambda: self._read.condition(node.where, inner)
        )
        body, where = binder.capture(value.expr), binder.capture(where)
        binder.check_used(body, where)
        indices, condition = list(binder.indices.values()), join("and", binder.condition, where)
        if kind in ("mean", "min", "max"):
            return Value(reduction(kind, indices, body, condition), node.span, value.unit, value.points)
        check_true_zero(value)
        if kind == "prod":
            factor = pure_number(replace(value, expr=body))
            return Value(reduction(kind, indices, factor, condition), node.span, value.unit and ONE)
        if kind == "sum":
            return times_unit(reduction(kind, indices, body, condition), value, ONE, 1, node.span)
        if binder.condition != TRUE:
            raise Fault(Code.BAD_RANGE, "an integral takes every point", node.span, "remove the slice's step")
        along = [
            (index, tables.spaced(index.axis, binding.span))
            for index, binding in zip(indices, node.bindings, strict=True)
        ]
        expr = stencils.integral(tables, along, body, condition, node.span)
        for _, axis in along:
            value = times_unit(expr, value, axis.unit, 1, node.span)
        return value
