"""The part of a methods section that introduces its symbols."""

from collections.abc import Collection

from pgnn_dsl.semantics.elaborator import Elaborator
from pgnn_dsl.semantics.options import as_float
from pgnn_dsl.semantics.program import Axis, Input, Param
from pgnn_dsl.semantics.scope import Tables
from pgnn_dsl.semantics.unit_names import resolve_unit
from pgnn_dsl.semantics.units import Unit
from pgnn_dsl.show.definitions import value_of
from pgnn_dsl.show.formulas import Formulas
from pgnn_dsl.show.notation import Notation
from pgnn_dsl.syntax import nodes


class Glossary:
    def __init__(self, tables: Tables, notation: Notation, overridden: Collection[str]) -> None:
        self._tables, self._as, self._overridden = tables, notation, overridden
        self._formulas, self._elaborator = Formulas(tables, notation), Elaborator(tables)

    def sections(self) -> dict[str, list[str]]:
        """The paragraphs under each title."""
        tables, values = self._tables, self._tables.namespace.values.values()
        functions = tables.namespace.functions.values()
        lists = {
            "Inputs": [self._input(each) for each in tables.inputs.values()],
            "Axes": [self._axis(each) for each in tables.axes.values()],
            "Constants": [self._constant(each) for each in values if isinstance(each, nodes.Const)],
            "Learned parameters": [self._param(each) for each in tables.params.values()],
            "Supplied functions": [self._signature(each) for each in functions if not each.body],
        }
        definitions = [
            *(self._function(each, each.body) for each in functions if each.body),
            *(self._definition(each) for each in values if isinstance(each, nodes.Definition)),
        ]
        sections = {title: [self._as.listing(items)] for title, items in lists.items() if items}
        return sections | ({"Definitions": ["\n".join(definitions)]} if definitions else {})

    def _math(self, formula: str) -> str:
        return self._as.form("inline", formula)

    def _named(self, name: str) -> str:
        return self._math(self._as.name(name))

    def _in(self, unit: Unit | None) -> str:
        return f" in {self._math(written)}" if (written := self._as.unit(unit)) else ""

    def _bounds(self, value: Input | Param) -> str:
        low, high = (
            each is not None and self._math(self._as.number(each)) for each in (value.low, value.high)
        )
        if low and high:
            return f"between {low} and {high}"
        return f"at least {low}" if low else f"at most {high}" if high else ""

    def _input(self, source: Input) -> str:
        symbol, axes = self._as.name(source.name), ", ".join(map(self._as.name, source.axes))
        symbol = self._math(self._as.form("subscript", symbol, axes) if axes else symbol)
        if source.kind == "bool":
            return f"{symbol}, true or false"
        if source.points_of:
            return f"{symbol}, a point of {self._named(source.points_of)}"
        bounds = self._bounds(source)
        return symbol + self._in(source.unit) + (f", plausibly {bounds}" if bounds else "")

    def _axis(self, axis: Axis) -> str:
        text = f"{self._named(axis.name)} has {self._math(self._formulas.size(axis.name))} points"
        text += " on a ring" * axis.periodic
        if axis.step is not None:
            return f"{text}, {self._math(self._as.quantity(axis.step, axis.unit))} apart"
        return f"{text}, at {self._named(axis.coordinate)}" if axis.coordinate else text

    def _constant(self, node: nodes.Const) -> str:
        name, value = node.name.text, self._tables.constants[node.name.text]
        is_computed = not isinstance(node.value, nodes.Number) and name not in self._overridden
        sides = [self._formulas.of(node.value)] * is_computed + [
            self._as.quantity(as_float(value), value.unit)
        ]
        return self._math(" = ".join([self._as.name(name), *dict.fromkeys(sides)]))

    def _param(self, param: Param) -> str:
        start, bounds = self._math(self._as.number(param.initial)), self._bounds(param)
        return f"{self._named(param.name)}{self._in(param.unit)}, starting at {start}" + f", {bounds}" * bool(
            bounds
        )

    def _head(self, function: nodes.Function) -> str:
        arguments = ", ".join(self._as.name(each.name.text) for each in function.parameters)
        return self._as.form("call", self._as.name(function.name.text), arguments)

    def _signature(self, function: nodes.Function) -> str:
        taken = [
            self._named(each.name.text) + self._in(resolve_unit(each.unit))
            for each in function.parameters
            if each.unit
        ]
        text = self._math(self._head(function)) + self._in(
            resolve_unit(function.unit) if function.unit else None
        )
        return f"{text}, with {' and '.join(taken)}" if taken else text

    def _equation(self, head: str, body: nodes.Node, unit: Unit | None) -> str:
        pieces = self._formulas.pieces(body)
        if written := self._as.unit(unit):
            pieces[-1] += f" {self._as.form('aside', written)}"
        return self._as.equation([f"{head} = {pieces[0]}", *pieces[1:]])

    def _function(self, function: nodes.Function, body: nodes.Node) -> str:
        equation = self._equation(self._head(function), body, None)
        if not function.unit and not any(each.unit for each in function.parameters):
            return equation
        return f"{equation}\n{self._as.sentence(f'gives {self._signature(function)}.')}"

    def _definition(self, node: nodes.Definition) -> str:
        head, indices = (
            self._as.name(node.name.text),
            [self._as.name(each.name.text) for each in node.indices],
        )
        head = self._as.form("subscript", head, ", ".join(indices)) if indices else head
        value = value_of(node, self._elaborator)
        return self._equation(head, node.body, value.unit if value else None)
