"""What the names of a file stand for, and where they are declared."""

from dataclasses import dataclass
from typing import Literal

from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.editor.vocabulary import FUNCTIONS, usage
from pgnn_dsl.semantics.elaborator import Elaborator
from pgnn_dsl.semantics.expressions import ordered_indices
from pgnn_dsl.semantics.options import as_float
from pgnn_dsl.semantics.program import Constraint, Input, Param
from pgnn_dsl.semantics.scope import Tables
from pgnn_dsl.semantics.units import ONE, Unit
from pgnn_dsl.show.definitions import value_of
from pgnn_dsl.syntax import nodes

Kind = Literal["input", "constant", "definition", "function", "axis", "local", "constraint", "file"]


@dataclass(frozen=True)
class Symbol:
    kind: Kind
    signature: str
    place: Span | None  # None for a built-in.

    @property
    def comment(self) -> str:
        """The one at the end of the line that declares it."""
        if self.place is None:
            return ""
        return self.place.source.line(self.place.line).partition("#")[2].strip()


class Symbols:
    """Values, functions and axes are looked up apart. A declaration that has a fault is shown as written."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._namespace, self._elaborator = tables, tables.namespace, Elaborator(tables)
        self.value_names = list(dict.fromkeys([*tables.inputs, *self._namespace.values]))
        self.function_names = list(dict.fromkeys([*self._namespace.functions, *FUNCTIONS]))

    def value(self, name: str) -> Symbol | None:
        tables, node = self._tables, self._namespace.values.get(name)
        if source := tables.inputs.get(name):
            kinds = {"real": source.unit, "bool": "bool", "index": f"index({source.points_of})"}
            signature = f"var {_typed(name, source.axes, kinds[source.kind])}{_bounds(source)}"
            return Symbol("input", signature, source.span)
        if param := tables.params.get(name):
            signature = f"param {_typed(name, (), param.unit)} = {param.initial:.12g}{_bounds(param)}"
            return Symbol("input", signature, param.span)
        if node is None:
            return None
        if value := tables.constants.get(name):
            signature = f"const {_typed(name, (), value.unit)} = {as_float(value):.12g}"
            return Symbol("constant", signature, node.name.span)
        if isinstance(node, nodes.Definition) and (value := value_of(node, self._elaborator)):
            heads = [each.span.text for each in node.indices]
            others = [index.name for index in ordered_indices(value.expr) if not index.serial]
            unit = "bool" if value.is_condition else value.unit
            return Symbol("definition", f"def {_typed(name, (*heads, *others), unit)}", node.name.span)
        return Symbol("definition", node.span.text, node.name.span)

    def function(self, name: str) -> Symbol | None:
        if node := self._namespace.functions.get(name):
            head = f"{name}({', '.join(each.span.text for each in node.parameters)})"
            result = f" -> {node.unit.span.text}" if node.unit else ""
            return Symbol("function", f"{'def' if node.body else 'extern'} {head}{result}", node.name.span)
        return Symbol("function", "\n".join(usage(name)), None) if name in FUNCTIONS else None

    def axis(self, name: str) -> Symbol | None:
        axis, node = self._tables.axes.get(name), self._namespace.axes.get(name)
        if axis is None:
            return None
        signature = f"axis {name}{' periodic' * axis.periodic}"
        if axis.has_positions:
            signature += f" at {axis.coordinate}" if axis.step is None else f" step {float(axis.step):.12g}"
            signature += f" [{axis.unit}]" if axis.unit not in (None, ONE) else ""
        variables = (each for each in self._namespace.values.values() if isinstance(each, nodes.Var))
        places = [
            *([node.name.span] if node else []),
            *(each.span for var in variables for each in var.axes if each.text == name),
            *(each.span for each in self._tables.inputs.values() if name in each.axes),
        ]
        return Symbol("axis", signature, places[0] if places else None)

    def local(self, node: nodes.Binding | nodes.Parameter) -> Symbol:
        axis = self.axis(node.name.text) if isinstance(node, nodes.Binding) and not node.domain else None
        word = "over" if isinstance(node, nodes.Binding) else "argument"
        return axis or Symbol("local", f"{word} {node.span.text}", node.name.span)


def constraint_symbol(constraint: Constraint) -> Symbol:
    head = _typed(constraint.name, tuple(index.name for index in constraint.indices), constraint.unit)
    penalty = f"huber({constraint.huber_delta:g})" if constraint.penalty == "huber" else constraint.penalty
    options = f"weight={constraint.weight:g}, penalty={penalty}, scale={constraint.scale:g}"
    return Symbol("constraint", f"{head}\n    with {options}, reduce={constraint.reduce}", None)


def _typed(name: str, axes: tuple[str, ...], unit: Unit | str | None) -> str:
    return name + (f"[{', '.join(axes)}]" if axes else "") + (f": {unit}" if unit not in (None, ONE) else "")


def _bounds(value: Input | Param) -> str:
    given = [
        f"{word}={bound:g}" for word, bound in (("min", value.low), ("max", value.high)) if bound is not None
    ]
    return f" with {', '.join(given)}" if given else ""
