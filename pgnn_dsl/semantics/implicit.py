"""Finds the inputs of a file that has no `var`, with the axes that their subscripts give them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, Label
from pgnn_dsl.semantics.faults import Faults
from pgnn_dsl.semantics.namespace import Namespace
from pgnn_dsl.semantics.program import Input
from pgnn_dsl.semantics.references import Local, name_of, operands, references
from pgnn_dsl.syntax import nodes

PI = ("pi", "π")
_Use = tuple[nodes.Name | nodes.Indexed, Local]


def implicit_inputs(namespace: Namespace, faults: Faults) -> dict[str, Input]:
    uses: dict[str, list[_Use]] = {}
    for reference, local in _reachable(namespace):
        name = name_of(reference)
        is_known = name in namespace.values or name in PI or name in namespace.broken
        is_axis = name in namespace.axes and isinstance(reference, nodes.Name)
        if not is_known and not is_axis and reference.span.source not in namespace.declare_inputs:
            uses.setdefault(name, []).append((reference, local))
    inputs = {}
    conditions = set(chain.from_iterable(map(_conditions, _statements(namespace) if uses else ())))
    for name, found in uses.items():
        namespace.broken.add(name)
        with faults.recording():
            source = Input(name, found[0][0].span, _axes(name, found, namespace))
            is_bool = all(use in conditions for use, _ in found)
            inputs[name] = replace(source, kind="bool") if is_bool else source
            namespace.broken.remove(name)
    return inputs


def _statements(namespace: Namespace) -> list[nodes.Node]:
    statements = (*namespace.constraints, *namespace.functions.values(), *namespace.values.values())
    kinds = nodes.Constraint | nodes.Definition | nodes.Function
    return [each for each in statements if isinstance(each, kinds)]


def _conditions(node: nodes.Node) -> Iterator[nodes.Node | None]:
    """The parts that stand where only a condition can."""
    match node:
        case nodes.Constraint() | nodes.Reduction():
            yield node.where
        case nodes.Conditional():
            yield node.condition
        case nodes.Logic():
            yield from node.operands
    for part in operands(node):
        yield from _conditions(part)


def _reachable(namespace: Namespace) -> Iterator[_Use]:
    """Values named in constraints and in definitions. A name inside a subscript is an index, bound or not."""
    for statement in _statements(namespace):
        skipped: set[nodes.Node] = set()
        for option in getattr(statement, "options", ()):
            skipped.update(_names_in(option))
        for reference, local in references(statement):
            if isinstance(reference, nodes.Indexed):
                skipped.update(name for each in reference.subscripts for name in _names_in(each))
            if not isinstance(reference, nodes.Call) and reference not in skipped:
                yield reference, local


def _names_in(node: nodes.Node) -> Iterator[nodes.Name]:
    if isinstance(node, nodes.Name):
        yield node
    for part in operands(node):
        yield from _names_in(part)


def _axes(name: str, uses: list[_Use], namespace: Namespace) -> tuple[str, ...]:
    shapes = {
        use: [_axis_named_by(subscript, local, namespace) for subscript in use.subscripts]
        for use, local in uses
        if isinstance(use, nodes.Indexed)
    }
    if not shapes:
        return ()
    first = max(shapes, key=lambda use: len(use.subscripts))
    axes = list(shapes[first])
    for use, shape in shapes.items():
        for position, axis in enumerate(shape):
            if axis is None or axis in axes:
                continue
            if len(shape) < len(axes) or axes[position] is not None:
                message = f"`{name}` is subscripted along different axes"
                hint = f"declare `var {name}[...]`, or name indices of one axis: `over i in n, j in n`"
                labels = Label(first.span, "first here"), Label(use.span, f"here along `{axis}`")
                raise Fault(Code.WRONG_AXIS, message, use.span, hint, *labels)
            axes[position] = axis
    return tuple(axis or f"{name}.{position}" for position, axis in enumerate(axes))


def _axis_named_by(subscript: nodes.Subscript, local: Local, namespace: Namespace) -> str | None:
    """The axis of its first index that is not a plain range, as `t` is in `u[t+k] ... over k in 0:3`."""
    if subscript.axis:
        return subscript.axis.text
    candidates: list[tuple[bool, int, str]] = []
    for name in _names_in(subscript.value):
        binding = local.get(name.text)
        if isinstance(binding, nodes.Binding):
            axis = binding.domain.text if isinstance(binding.domain, nodes.Name) else name.text
            is_sliced = isinstance(binding.domain, nodes.Slice) and name.text not in namespace.axes
            candidates.append((is_sliced, list(local).index(name.text), axis))
        elif binding is None and name.text not in namespace.values:
            candidates.append((False, 0, name.text))
    return min(candidates)[2] if candidates else None
