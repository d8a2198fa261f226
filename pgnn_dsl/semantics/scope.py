"""What names mean: throughout a file, and at one place in an expression."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Protocol

from sympy import Expr

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics.faults import Abandoned, Faults
from pgnn_dsl.semantics.namespace import Namespace
from pgnn_dsl.semantics.program import Axis, Input, Param
from pgnn_dsl.semantics.subscripts import Index
from pgnn_dsl.semantics.units import Unit
from pgnn_dsl.semantics.values import Value
from pgnn_dsl.syntax import nodes


@dataclass
class Tables:
    """The declarations checked so far. One that is in the namespace but not here has a fault."""

    namespace: Namespace
    faults: Faults
    assumed_unit: Unit | None = None  # Of a `var` that names none.
    refused: set[nodes.Node] = field(default_factory=set)
    axes: dict[str, Axis] = field(default_factory=dict)
    inputs: dict[str, Input] = field(default_factory=dict)
    params: dict[str, Param] = field(default_factory=dict)
    constants: dict[str, Value] = field(default_factory=dict)
    faulty_axes: set[str] = field(default_factory=set)
    # Where each expression is first written: in the constraint being checked or, failing that, in a `def`.
    places: ChainMap[Expr, Span] = field(default_factory=ChainMap)
    serials: Iterator[int] = field(default_factory=lambda: count(1))

    def note_place(self, expr: Expr, place: Span) -> None:
        self.places.maps[-1 if self.faults.used_at else 0].setdefault(expr, place)

    def axis_named(self, name: nodes.Node) -> Axis:
        if isinstance(name, nodes.Name) and name.text in self.axes:
            return self.axes[name.text]
        if isinstance(name, nodes.Name) and self.namespace.may_be_declared(name.text):
            raise Abandoned
        hint = did_you_mean(name.span.text, self.axes, "an axis is named by `axis`, or in a `var`")
        raise Fault(Code.UNKNOWN_AXIS, f"`{name.span.text}` is not an axis", name.span, hint)

    def spaced(self, name: str | None, place: Span) -> Axis:
        """An axis whose points have positions."""
        if name in self.faulty_axes:
            raise Abandoned
        if name is None or not self.axes[name].has_positions:
            name = name or "x"
            hint = f"declare an axis as `axis {name} step 0.1` or `axis {name} at positions`"
            raise Fault(Code.NO_SPACING, f"the points of `{place.text}` have no positions", place, hint)
        return self.axes[name]


@dataclass(frozen=True)
class Scope:
    """`local` holds indices and a function's arguments; None is an argument that no call has given."""

    local: Mapping[str, Index | Value | None] = field(default_factory=dict)
    counts: bool = False  # In a subscript or a condition, where an index is plainly its integer.
    in_subscript: bool = False
    is_constant: bool = False
    is_formula: bool = False

    def with_indices(self, indices: Mapping[str, Index]) -> "Scope":
        return replace(self, local={**self.local, **indices})

    def inside(self, local: Mapping[str, Index | Value | None], is_formula: bool = False) -> "Scope":
        """The scope of a definition's body, which sees none of its caller's names."""
        return Scope(local, self.counts, False, self.is_constant, is_formula)

    def check_may_vary(self, place: Span) -> None:
        if self.is_constant:
            hint = "only numbers and `const`s may stand here; name a varying expression with `def`"
            raise Fault(Code.NOT_CONSTANT, f"`{place.text}` is not a constant", place, hint)


class Reader(Protocol):
    """The elaborator, as its parts see it."""

    def value(self, node: nodes.Node, scope: Scope) -> Value: ...
    def number(self, node: nodes.Node, scope: Scope) -> Value: ...
    def numbers(self, operands: tuple[nodes.Node, ...], scope: Scope) -> list[Value]: ...
    def condition(self, node: nodes.Node | None, scope: Scope) -> Expr: ...


CONSTANT = Scope(is_constant=True)
