"""The syntax tree. Every node knows where it was written; nodes compare by identity."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import dataclass_transform

from pgnn_dsl.diagnostics.source import Span


@dataclass_transform(frozen_default=True, eq_default=False)
@dataclass(frozen=True, eq=False)
class Node:
    span: Span

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    def children(self) -> Iterator[Node]:
        for field in vars(self).values():
            if isinstance(field, Node):
                yield field
            elif isinstance(field, tuple):
                yield from (item for item in field if isinstance(item, Node))


# Expressions


class Name(Node):
    text: str


class Unit(Node):
    """A product of unit names and numbers, each to a power."""

    factors: tuple[tuple[Name | Fraction, Fraction], ...]


class Number(Node):
    value: Fraction
    unit: Unit | None = None


class Subscript(Node):
    axis: Name | None
    value: Node


class Indexed(Node):
    name: Name
    subscripts: tuple[Subscript, ...]


class Call(Node):
    name: Name
    arguments: tuple[Node, ...]


class Slice(Node):
    start: Node | None
    stop: Node | None
    step: Node | None


class Binding(Node):
    """`name`, `name in axis` or `name in start:stop`."""

    name: Name
    domain: Node | None


class Reduction(Node):
    name: Name
    body: Node
    bindings: tuple[Binding, ...]
    where: Node | None


class Chain(Node):
    """Operands with one operator between each two. Flat, so that a long sum is not a deep tree."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


class Sum(Chain): ...


class Product(Chain): ...


class Comparison(Chain): ...


class Logic(Node):
    operator: str
    operands: tuple[Node, ...]


class Negative(Node):
    operand: Node


class Power(Node):
    base: Node
    exponent: Node


class Conditional(Node):
    then: Node
    condition: Node
    otherwise: Node


# Statements


class Option(Node):
    name: Name
    value: Node


class Declaration(Node):
    name: Name


class Axis(Declaration):
    periodic: bool
    coordinate: Name | None
    step: Node | None


class Var(Declaration):
    axes: tuple[Name, ...]
    unit: Unit | None
    is_bool: bool
    points_of: Name | None
    options: tuple[Option, ...]


class Const(Declaration):
    unit: Unit | None
    value: Node


class Param(Declaration):
    unit: Unit | None
    value: Node
    options: tuple[Option, ...]


class Definition(Declaration):
    indices: tuple[Binding, ...]
    body: Node


class Parameter(Node):
    name: Name
    unit: Unit | None


class Function(Declaration):
    """A `def` with arguments, or an `extern`, which has no body."""

    parameters: tuple[Parameter, ...]
    unit: Unit | None
    body: Node | None


class Use(Node):
    target: str
    is_path: bool


class Constraint(Node):
    name: Name | None
    relation: Comparison
    within: Node | None
    bindings: tuple[Binding, ...]
    where: Node | None
    options: tuple[Option, ...]


class Broken(Node):
    """A statement that did not parse. The names that it may have declared raise no further errors."""

    keyword: str | None
    names: frozenset[str]
