"""A checked program: what a file means, with nothing left to look up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Literal

from sympy import Expr

from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics.expressions import accesses_in
from pgnn_dsl.semantics.subscripts import Access, Index
from pgnn_dsl.semantics.units import Unit


@dataclass(frozen=True)
class Axis:
    name: str
    periodic: bool = False
    coordinate: str | None = None  # The input that holds its positions.
    step: Fraction | None = None
    unit: Unit | None = None  # Of the coordinate or the step.

    @property
    def has_positions(self) -> bool:
        return self.coordinate is not None or self.step is not None


@dataclass(frozen=True)
class Input:
    name: str
    span: Span
    axes: tuple[str, ...] = ()
    unit: Unit | None = None
    kind: Literal["real", "bool", "index"] = "real"
    points_of: str | None = None  # The axis that an index input picks from.
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Param:
    name: str
    span: Span
    initial: float
    unit: Unit | None
    low: float | None
    high: float | None


@dataclass(frozen=True, eq=False)
class Constraint:
    """`residual` is 0 for an equality, and at most 0 otherwise, at each instance where `condition` holds."""

    name: str
    span: Span
    residual: Expr
    is_equality: bool
    condition: Expr
    indices: tuple[Index, ...]  # One for each dimension of the residuals, after the batch.
    unit: Unit | None
    weight: float = 1.0
    reduce: str = "mean"
    penalty: str = "squared"
    huber_delta: float = 1.0
    scale: float = 1.0
    tol: float | None = None
    places: Mapping[Expr, Span] = field(default_factory=dict)  # Where its parts are written.

    @cached_property
    def accesses(self) -> tuple[Access, ...]:
        return tuple(dict.fromkeys(accesses_in(self.residual, self.condition)))

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """The inputs and params that it needs."""
        return tuple(dict.fromkeys(name for access in self.accesses for name in (access.name, *access.by)))


@dataclass(frozen=True, eq=False)
class Program:
    axes: dict[str, Axis]
    inputs: dict[str, Input]
    params: dict[str, Param]
    constants: dict[str, float]
    externs: tuple[str, ...]
    constraints: tuple[Constraint, ...]
    named: frozenset[str] = frozenset()  # The values that constraints name, if only in a branch never taken.

    @cached_property
    def variables(self) -> dict[str, Input | Param]:
        """All that an expression can read."""
        return {**self.inputs, **self.params}

    @cached_property
    def has_derivatives(self) -> bool:
        """Whether a constraint differentiates by an input, which takes autograd."""
        return any(access.by for each in self.constraints for access in each.accesses)


def derivative_axes(inputs: dict[str, Input], name: str, by: tuple[str, ...]) -> tuple[str, ...]:
    """The axes of a derivative: the input's own, then for each variable those that the input lacks."""
    own = inputs[name].axes
    return (*own, *(axis for variable in by for axis in inputs[variable].axes if axis not in own))
