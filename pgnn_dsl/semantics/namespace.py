"""Gathers the statements of a file and of those it uses, by name."""

from dataclasses import dataclass, field
from typing import TypeVar

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, Label
from pgnn_dsl.diagnostics.source import Source, Span
from pgnn_dsl.semantics.faults import Faults
from pgnn_dsl.semantics.references import Reference, name_of, references
from pgnn_dsl.syntax import limits, nodes
from pgnn_dsl.syntax.bundle import Bundle
from pgnn_dsl.syntax.parser import parse

Named = TypeVar("Named", bound=nodes.Declaration)


@dataclass
class Namespace:
    axes: dict[str, nodes.Axis] = field(default_factory=dict)
    values: dict[str, nodes.Declaration] = field(default_factory=dict)
    functions: dict[str, nodes.Function] = field(default_factory=dict)
    constraints: list[nodes.Constraint | nodes.Broken] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    declare_inputs: set[Source] = field(default_factory=set)  # Files with a `var` of their own.
    broken: set[str] = field(default_factory=set)
    is_incomplete: bool = False  # A used file is missing, so any name may be declared after all.

    def may_be_declared(self, name: str) -> bool:
        return self.is_incomplete or name in self.broken

    def target(self, reference: Reference) -> nodes.Declaration | None:
        table = self.functions if isinstance(reference, nodes.Call) else self.values
        return table.get(name_of(reference))

    def named_by_constraints(self) -> frozenset[str]:
        """Directly, or through definitions."""
        reached: set[nodes.Declaration] = set()
        pending: list[nodes.Node] = list(self.constraints)
        while pending:
            found = {target for use, _ in references(pending.pop()) if (target := self.target(use))}
            pending += found - reached
            reached |= found
        return frozenset(each.name.text for each in reached if not isinstance(each, nodes.Function))


def gather(bundle: Bundle, namespace: Namespace, faults: Faults) -> None:
    _gather(bundle.main, 0, bundle, namespace, faults)


def _gather(source: Source, depth: int, bundle: Bundle, namespace: Namespace, faults: Faults) -> None:
    namespace.sources.append(source)
    statements, errors = parse(source)
    for error in errors:
        faults.add(error)
    for statement in statements:
        with faults.recording():
            if not isinstance(statement, nodes.Use):
                _enter(statement, namespace)
                continue
            was_incomplete, namespace.is_incomplete = namespace.is_incomplete, True
            used = bundle.follow(statement)
            if used not in namespace.sources and depth == limits.USE_CHAIN:
                message = f"files use one another more than {limits.USE_CHAIN} deep"
                raise Fault(Code.LIMIT, message, statement.span, "use them all from one file")
            namespace.is_incomplete = was_incomplete
            if used not in namespace.sources:
                _gather(used, depth + 1, bundle, namespace, faults)


def _enter(statement: nodes.Node, namespace: Namespace) -> None:
    if isinstance(statement, nodes.Var) or getattr(statement, "keyword", None) == "var":
        namespace.declare_inputs.add(statement.span.source)
    match statement:
        case nodes.Constraint() | nodes.Broken(keyword=None):
            namespace.constraints.append(statement)
        case nodes.Broken():
            namespace.broken |= statement.names
            namespace.is_incomplete |= statement.keyword == "use"
        case nodes.Axis():
            _declare(statement, namespace.axes)
        case nodes.Function():
            _declare(statement, namespace.functions)
        case nodes.Declaration():
            _declare(statement, namespace.values)


def _declare(declaration: Named, table: dict[str, Named]) -> None:
    first = table.setdefault(declaration.name.text, declaration)
    if first is not declaration and not _restates(first, declaration):
        raise duplicate(declaration.name.text, declaration.name.span, first.name.span)
    if isinstance(first, nodes.Var) and not first.options:
        table[declaration.name.text] = declaration  # Which may bring a range.


def _restates(first: nodes.Declaration, second: nodes.Declaration) -> bool:
    """Two files about the same input or axis can be used together, if they say the same of it."""

    def claims(node: nodes.Declaration) -> list[str | bool]:
        if not isinstance(node, nodes.Var):
            return [*node.span.source.text[node.span.start : node.span.end].split()]
        written = (*node.axes, node.unit, node.points_of)
        return [node.is_bool, *(each.span.text if each else "" for each in written)]

    is_shareable = isinstance(first, nodes.Var | nodes.Axis) and first.span.source is not second.span.source
    return is_shareable and claims(first) == claims(second)


def duplicate(name: str, place: Span, first: Span) -> Fault:
    labels = Label(first, "first here"), Label(place, "again here")
    return Fault(Code.DUPLICATE_NAME, f"`{name}` is used for two things", place, "rename one", *labels)


def check_distinct(names: list[nodes.Name]) -> None:
    seen: dict[str, nodes.Name] = {}
    for name in names:
        first = seen.setdefault(name.text, name)
        if first is not name:
            raise duplicate(name.text, name.span, first.span)
