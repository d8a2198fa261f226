"""A kernel as loops over arrays: all that its machine code depends on, and nothing that it does not."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from sympy import Expr

from pgnn_dsl.plan.forms import Source
from pgnn_dsl.semantics.expressions import Form
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript


@dataclass(frozen=True)
class Slot:
    """An integer that the kernel is told when it runs, so that one kernel serves many sizes."""

    number: int


Integer = int | Slot


class Home(Enum):
    SAMPLE = auto()  # A caller's array with a part for each sample.
    SHARED = auto()  # A caller's array that all samples read.
    STORED = auto()  # An intermediate result, each element of which is assigned once.
    SUMMED = auto()  # An intermediate result that is scattered into.


@dataclass(frozen=True)
class Array:
    source: Source
    home: Home
    lengths: tuple[Integer, ...]  # Within one sample.
    origins: tuple[Integer, ...]  # The subscripts of its first element.
    has_gradient: bool
    kind: str = "real"
    points_of: str | None = None

    @property
    def is_given(self) -> bool:
        return self.home in (Home.SAMPLE, Home.SHARED)

    @property
    def is_shared_number(self) -> bool:
        return self.home is Home.SHARED and not self.lengths


@dataclass(frozen=True)
class Run:
    """A loop. If it `is_vector`, each step covers as many points as a vector has lanes."""

    index: Index
    start: Integer
    stop: Integer
    is_vector: bool


class Number(Form):
    """An Integer, as a value. Label: the Integer."""


class Edge(Enum):
    """What happens to a subscript that may leave its axis."""

    CLAMP = auto()  # The value read there is never used.
    WRAP = auto()
    WRAP_SHORT = auto()  # Round a ring that is shorter than a vector.


@dataclass(frozen=True)
class Statement:
    """Adds `value` to `target` where `condition` holds. An integer target is the term of that number."""

    target: Access | int
    value: Expr
    condition: Expr


@dataclass(frozen=True)
class Stage:
    """Statements that share one pass. Their Folds are inner loops, labelled with the kind and the Runs."""

    runs: tuple[Run, ...]
    statements: tuple[Statement, ...]
    edges: frozenset[tuple[Subscript, Edge]]

    @property
    def has_terms(self) -> bool:
        return isinstance(self.statements[0].target, int)


@dataclass(frozen=True)
class Design:
    """A kernel goes through the samples, and runs all its stages on one before it turns to the next.

    If it is `across_samples`, the lanes of a vector hold as many samples, which are first transposed into
    scratch memory: short axes, shifts and gathers then all cost the same. Otherwise they run along an axis.
    """

    is_double: bool
    across_samples: bool
    lengths: tuple[tuple[str, Integer], ...]
    arrays: tuple[Array, ...]
    stages: tuple[Stage, ...]  # Each reads only what those before it have computed.

    @cached_property
    def term_count(self) -> int:
        return sum(len(stage.statements) for stage in self.stages if stage.has_terms)

    @cached_property
    def by_source(self) -> dict[Source, Array]:
        return {array.source: array for array in self.arrays}

    @cached_property
    def given(self) -> list[Array]:
        return [array for array in self.arrays if array.is_given]

    @cached_property
    def summed_numbers(self) -> list[Array]:
        """Those whose gradients are results of the kernel, after the terms and their counts."""
        return [array for array in self.arrays if array.is_shared_number and array.has_gradient]

    @cached_property
    def result_count(self) -> int:
        return 2 * self.term_count + len(self.summed_numbers)

    @cached_property
    def gradient_arrays(self) -> list[Array]:
        """Those whose gradients go to the caller's memory: a shared one's in float64, for each thread."""
        return [array for array in self.given if array.has_gradient and not array.is_shared_number]

    @cached_property
    def scratch(self) -> list[tuple[Array, bool]]:
        """What lies in scratch memory: each array, and whether it is that array's gradient."""
        transposed = (Home.SAMPLE,) if self.across_samples else ()
        arrays = [each for each in self.arrays if each.home in (Home.STORED, Home.SUMMED, *transposed)]
        return [(each, False) for each in arrays] + [(each, True) for each in arrays if each.has_gradient]

    @cached_property
    def passes(self) -> list[tuple[Stage, bool]]:
        """The stages as they run, and whether backward. That of a term goes both ways at once."""
        backward = [
            stage
            for stage in reversed(self.stages)
            if any(self.has_gradient(statement.target) for statement in stage.statements)
        ]
        return [(stage, False) for stage in self.stages] + [(stage, True) for stage in backward]

    def has_gradient(self, target: Access | int) -> bool:
        return isinstance(target, Access) and self.by_source[target.name, target.by].has_gradient
