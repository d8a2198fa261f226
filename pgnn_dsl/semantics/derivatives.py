"""`diff`: along an axis by a stencil, or with respect to an input by the chain rule."""

from sympy import Expr

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics import chain_rule, stencils
from pgnn_dsl.semantics.arithmetic import times_unit
from pgnn_dsl.semantics.expressions import Read, parts
from pgnn_dsl.semantics.faults import Abandoned
from pgnn_dsl.semantics.indexing import Indexing
from pgnn_dsl.semantics.numbers import bounded
from pgnn_dsl.semantics.program import Input
from pgnn_dsl.semantics.references import name_of
from pgnn_dsl.semantics.scope import CONSTANT, Reader, Scope, Tables
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript
from pgnn_dsl.semantics.values import Value
from pgnn_dsl.syntax import limits, nodes

Variable = nodes.Name | nodes.Indexed


class Derivatives:
    def __init__(self, tables: Tables, indexing: Indexing, reader: Reader) -> None:
        self._tables, self._indexing, self._read = tables, indexing, reader
        self._parts_left = limits.EXPANDED_NODES

    def diff(self, node: nodes.Call, by: Variable, scope: Scope) -> Value:
        tables = self._tables
        operand = self._read.number(node.arguments[0], scope)
        order = self._order(node.arguments[2]) if len(node.arguments) > 2 else 1
        name, axis = self._meaning(by, scope)
        if axis and isinstance(by, nodes.Name):
            spaced = tables.spaced(axis, by.span)
            if order > 2:
                message = "three points give derivatives up to the second"
                hint = f"nest them: `diff(diff(u, {name}, 2), {name})`"
                raise Fault(Code.BAD_DERIVATIVE, message, node.span, hint)
            expr, unit = stencils.derivative(tables, operand.expr, spaced, order, operand.span), spaced.unit
        elif name in tables.inputs and tables.inputs[name].kind == "real":
            variable = tables.inputs[name]
            expr, unit = operand.expr, variable.unit
            point = chain_rule.point_of(
                tables, expr, variable, self._given(by, variable, scope), operand.span
            )
            expr = self._by_input(expr, point, order, node.span)
        else:
            self._read.value(by, scope)
            message = f"`{by.span.text}` is neither an input nor an axis"
            hint = "differentiate by an input, or along an axis with `at` or `step`"
            raise Fault(Code.BAD_DERIVATIVE, message, by.span, hint)
        return times_unit(expr, operand.as_difference(), unit, -order, node.span)

    def _by_input(self, expr: Expr, point: Access, order: int, place: Span) -> Expr:
        """The chain rule can multiply an expression's size with each order."""
        allowed = min(limits.DERIVATIVE_NODES + 3 * _size(expr), self._parts_left)
        for _ in range(order):
            expr = chain_rule.differentiate(self._tables, expr, point)
            size = _size(expr)
            self._parts_left -= size
            if size > allowed:
                hint = "compute the inner expression in the model, and pass it as an input"
                raise Fault(Code.LIMIT, "written out, this derivative has too many parts", place, hint)
        for part in parts(expr):
            bounded(part, place)
        return expr

    def _meaning(self, by: Variable, scope: Scope) -> tuple[str, str | None]:
        """The name that it stands for, and its axis if the derivative is to be taken along one."""
        tables, name = self._tables, name_of(by)
        local = scope.local.get(name, name)
        if local is None:
            raise Abandoned
        if isinstance(local, Value):  # A variable that was passed to a function.
            is_input = isinstance(local.expr, Read) and not local.expr.label.by
            name = local.expr.label.name if is_input else ""
        axis = tables.axes.get((local.axis or "") if isinstance(local, Index) else name)
        return name, axis.name if axis and (axis.has_positions or name not in tables.inputs) else None

    def _given(self, by: Variable, variable: Input, scope: Scope) -> dict[int, Subscript]:
        """The subscripts that say which element of the variable is meant."""
        if isinstance(by, nodes.Indexed):
            return self._indexing.match(by, variable.axes, scope, len(variable.axes))
        passed = scope.local.get(by.text)
        subscripts = passed.expr.label.subscripts if isinstance(passed, Value) else ()
        return {
            position: subscript
            for position, subscript in enumerate(subscripts)
            if subscript.lone_atom != Index.elementwise(variable.axes[position])
        }

    def _order(self, written: nodes.Node) -> int:
        if isinstance(written, nodes.Name) and written.text in self._tables.inputs:
            hint = "write `diff(u, x, 2)`, or `diff(diff(u, x), y)` for two variables"
            raise Fault(Code.BAD_DERIVATIVE, "the third argument is the order", written.span, hint)
        order = self._read.number(written, CONSTANT).expr
        if not order.is_Integer or not 1 <= order <= limits.DERIVATIVE_ORDER:
            message = f"the order must be a whole number from 1 to {limits.DERIVATIVE_ORDER}"
            raise Fault(Code.BAD_DERIVATIVE, message, written.span, "write `diff(u, x)` or `diff(u, x, 2)`")
        return int(order)


def _size(expr: Expr) -> int:
    """With each repeated part counted again, as SymPy visits it again when it compares two expressions."""
    sizes: dict[int, int] = {}

    def visit(part: Expr) -> int:
        if id(part) not in sizes:
            sizes[id(part)] = 1 + sum(visit(arg) for arg in part.args)
        return sizes[id(part)]

    return visit(expr)
