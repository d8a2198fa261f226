"""Checks the axes, inputs, constants, params and definitions, and enters them in the tables."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.semantics.conversion import ANY, measured_in, named_unit
from pgnn_dsl.semantics.elaborator import Elaborator
from pgnn_dsl.semantics.expansion import Expansion
from pgnn_dsl.semantics.expressions import number
from pgnn_dsl.semantics.faults import Abandoned
from pgnn_dsl.semantics.implicit import implicit_inputs
from pgnn_dsl.semantics.namespace import check_distinct
from pgnn_dsl.semantics.numbers import fraction
from pgnn_dsl.semantics.options import as_float, by_name
from pgnn_dsl.semantics.program import Axis, Input, Param
from pgnn_dsl.semantics.scope import CONSTANT, Scope
from pgnn_dsl.semantics.unit_names import resolve_unit
from pgnn_dsl.semantics.values import Value, declared
from pgnn_dsl.syntax import limits, nodes


class Declarations:
    def __init__(self, elaborator: Elaborator, overrides: Mapping[str, float]) -> None:
        self._elaborator, self._tables, self._overrides = elaborator, elaborator.tables, overrides

    def enter(self, expansion: Expansion) -> None:
        tables, definitions = self._tables, expansion.order
        values = tables.namespace.values.values()
        tables.axes |= {name: Axis(name) for name in tables.namespace.axes}
        self._each(self._input, nodes.Var, values)
        self._implicit_inputs()
        self._each(self._signature, nodes.Function, definitions)
        self._each(self._constant, nodes.Const, definitions)
        self._each(self._axis, nodes.Axis, tables.namespace.axes.values())
        self._each(self._range, nodes.Var, values)
        self._each(self._param, nodes.Param, values)
        # Past the limit a definition is checked only where it is used, so that unused ones cost no time.
        sizes = zip(definitions, accumulate(map(expansion.size, definitions)), strict=True)
        affordable = [each for each, total in sizes if total <= limits.EXPANDED_NODES]
        self._each(self._definition, nodes.Declaration, affordable)

    def _each(self, check: Callable[[Any], None], kind: type, declarations: Iterable[nodes.Node]) -> None:
        for declaration in declarations:
            if isinstance(declaration, kind):
                with self._tables.faults.recording():
                    check(declaration)

    def _input(self, var: nodes.Var) -> None:
        axes = tuple(axis.text for axis in var.axes)
        points_of = var.points_of.text if var.points_of else None
        self._name_axes(*axes, *filter(None, [points_of]))
        unit = resolve_unit(var.unit) if var.unit else self._tables.assumed_unit
        source = Input(var.name.text, var.name.span, axes, unit, points_of=points_of)
        self._tables.inputs[source.name] = replace(
            source, kind="bool" if var.is_bool else "index" if points_of else "real"
        )

    def _implicit_inputs(self) -> None:
        tables = self._tables
        found = implicit_inputs(tables.namespace, tables.faults)
        for axis in tables.namespace.axes.values():
            name = axis.coordinate and axis.coordinate.text
            if name and name not in tables.namespace.values and not (name in found and found[name].axes):
                assert axis.coordinate
                found[name] = Input(name, axis.coordinate.span, (axis.name.text,))
        for source in found.values():
            self._name_axes(*source.axes)
        tables.inputs |= found

    def _name_axes(self, *names: str) -> None:
        for name in names:
            self._tables.axes.setdefault(name, Axis(name))

    def _axis(self, node: nodes.Axis) -> None:
        tables, name = self._tables, node.name.text
        tables.faulty_axes.add(name)
        axis = tables.axes[name] = Axis(name, node.periodic)
        if node.step:
            step = self._elaborator.number(node.step, CONSTANT).as_difference()
            if step.expr == 0:
                raise Fault(Code.BAD_CONSTANT, "the step is 0", step.span, "give the points' distance")
            axis = replace(axis, step=fraction(step.expr), unit=step.unit)
        elif node.coordinate:
            source = tables.inputs.get(node.coordinate.text)
            if source is None and isinstance(
                tables.namespace.values.get(node.coordinate.text), nodes.Var | None
            ):
                raise Abandoned
            if source is None or source.kind != "real" or source.axes.count(name) != 1:
                message = f"`{node.coordinate.text}` cannot hold the positions of `{name}`"
                hint = f"declare `var {node.coordinate.text}[{name}]`"
                raise Fault(Code.WRONG_AXIS, message, node.coordinate.span, hint)
            axis = replace(axis, coordinate=source.name, unit=source.unit)
        tables.axes[name] = axis
        tables.faulty_axes.remove(name)

    def _valued(self, node: nodes.Const | nodes.Param) -> Value:
        value = self._elaborator.number(node.value, CONSTANT)
        if node.unit:
            return measured_in(value, named_unit(node.unit))
        return declared(value.expr, value.span, value.unit) if value.is_literal else value

    def _constant(self, node: nodes.Const) -> None:
        name, value = node.name.text, self._valued(node)
        if name in self._overrides:
            value = replace(value, expr=number(self._overrides[name]))
        self._tables.constants[name] = value

    def _bounds(self, options: tuple[nodes.Option, ...], like: Value) -> tuple[float | None, float | None]:
        given = by_name(options, ("min", "max"), self._tables.faults)
        low, high = (
            as_float(measured_in(self._elaborator.number(given[name], CONSTANT), like))
            if name in given
            else None
            for name in ("min", "max")
        )
        if low is not None and high is not None and low > high:
            place = max(given.values(), key=lambda bound: bound.span.start).span
            raise Fault(Code.BAD_OPTION, "`min` is above `max`", place, "swap them")
        return low, high

    def _range(self, var: nodes.Var) -> None:
        source = self._tables.inputs.get(var.name.text)
        if var.options and (var.is_bool or var.points_of):
            raise Fault(Code.BAD_OPTION, "only a number has a range", var.options[0].span, "remove `with`")
        if source and var.options:
            low, high = self._bounds(var.options, declared(ANY, var.name.span, source.unit))
            self._tables.inputs[source.name] = replace(source, low=low, high=high)

    def _param(self, node: nodes.Param) -> None:
        value = self._valued(node)
        initial, (low, high) = as_float(value), self._bounds(node.options, value)
        if (low is not None and initial < low) or (high is not None and initial > high):
            message = f"`{node.name.text}` starts outside its bounds"
            raise Fault(Code.BAD_OPTION, message, node.value.span, "start it between `min` and `max`")
        unit = value.unit.difference if value.unit and value.points == 0 else value.unit
        self._tables.params[node.name.text] = Param(node.name.text, node.name.span, initial, unit, low, high)

    def _signature(self, function: nodes.Function) -> None:
        self._tables.refused.add(function)
        check_distinct([parameter.name for parameter in function.parameters])
        units = [*(parameter.unit for parameter in function.parameters), function.unit]
        self._tables.faults.each(resolve_unit, filter(None, units))
        self._tables.refused.remove(function)

    def _definition(self, node: nodes.Declaration) -> None:
        """Finds the faults of a definition that do not depend on how, or whether, it is used."""
        scope = Scope(counts=True)
        if isinstance(node, nodes.Function) and node.body and node not in self._tables.refused:
            self._elaborator.calls.body(node, [None] * len(node.parameters), scope)
        elif isinstance(node, nodes.Definition):
            self._tables.refused.add(node)
            axes = self._elaborator.names.head_axes(node)
            if None in axes:
                self._tables.refused.remove(node)
                unknown = dict.fromkeys(each.name.text for each in node.indices)
                self._elaborator.value(node.body, scope.inside(unknown))
            else:
                self._elaborator.names.expand(node, axes, scope)
                self._tables.refused.remove(node)
