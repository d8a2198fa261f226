"""Decides what a kernel's samples are, and which way its vectors run."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sympy import Expr

from pgnn_dsl.plan.forms import (
    Scatter,
    Shifted,
    Sizes,
    Source,
    depends_on,
    own_subscripts,
    source,
)
from pgnn_dsl.plan.plan import Plan
from pgnn_dsl.semantics.expressions import Read, accesses_in, parts, transform
from pgnn_dsl.semantics.subscripts import Access, Index

LONGEST_STRIDE = 4  # At which vectors are shuffled together, and not gathered.
_GATHER_COST = 3  # For each lane, against 1 for a whole vector of neighbours.
_LONG_RUN = 64
_LARGE_SAMPLE = 1 << 14
_HUGE_SAMPLE = 1 << 20


@dataclass(frozen=True)
class Given:
    """A caller's array."""

    axes: tuple[str, ...]
    is_batched: bool
    has_gradient: bool
    kind: str = "real"
    points_of: str | None = None


@dataclass(frozen=True)
class Term:
    ranges: Mapping[Index, range]
    penalty: Expr
    keep: Expr

    @classmethod
    def of(cls, plan: Plan, sizes: Sizes) -> "Term":
        return cls({loop.index: loop.range(sizes) for loop in plan.loops}, plan.penalty, plan.keep)


@dataclass(frozen=True)
class Problem:
    terms: Sequence[Term]
    given: Mapping[Source, Given]
    sizes: Sizes
    samples_per_element: int = 1  # Of the batch.

    @property
    def has_samples(self) -> bool:
        return any(each.is_batched for each in self.given.values())

    @property
    def sample_size(self) -> int:
        batched = (each for each in self.given.values() if each.is_batched)
        return sum(math.prod(self.sizes[axis] for axis in each.axes) for each in batched)


def with_most_samples(problem: Problem) -> Problem:
    """A leading axis that every constraint takes point by point, as `t` in `T[t, d]`, joins the batch."""
    for axis in dict.fromkeys(each.axes[0] for each in problem.given.values() if each.axes):
        leading = {key for key, each in problem.given.items() if each.axes[:1] == (axis,)}
        is_aligned = all(
            axis not in each.axes[1:]
            and (each.is_batched == (key in leading) or not problem.has_samples)
            and not (key in leading and each.kind == "index")
            for key, each in problem.given.items()
        )
        terms = [_without_axis(term, axis, leading, problem.sizes) for term in problem.terms if is_aligned]
        if terms and all(terms):
            given = {
                key: replace(each, axes=each.axes[1:], is_batched=True) if key in leading else each
                for key, each in problem.given.items()
            }
            count = problem.samples_per_element * problem.sizes[axis]
            return with_most_samples(Problem([*filter(None, terms)], given, problem.sizes, count))
    return problem


def _without_axis(term: Term, axis: str, leading: set[Source], sizes: Sizes) -> Term | None:
    along = [
        index for index, points in term.ranges.items() if index.axis == axis and points == range(sizes[axis])
    ]
    if len(along) != 1:
        return None
    for part in parts(term.penalty, term.keep):
        subscripts = list(own_subscripts(part))
        if (
            isinstance(part, Read)
            and source(part.label) in leading
            and subscripts.pop(0).lone_atom != along[0]
        ):
            return None
        if any(along[0] in each.indices for each in subscripts) or (
            isinstance(part, Shifted) and along[0] in part.label
        ):
            return None

    def shortened(part: Expr) -> Expr:
        is_leading = isinstance(part, Read) and source(part.label) in leading
        return Read(replace(part.label, subscripts=part.label.subscripts[1:])) if is_leading else part

    ranges = {index: points for index, points in term.ranges.items() if index != along[0]}
    return Term(ranges, transform(term.penalty, shortened), transform(term.keep, shortened))


def runs_across_samples(problem: Problem, batch: int) -> bool:
    """The batch matters only for large samples, so that a new batch size compiles nothing."""
    batched = [each for each in problem.given.values() if each.is_batched]
    if not batched or any(each.kind == "index" for each in batched):
        return False
    size = problem.sample_size
    if size > _HUGE_SAMPLE or (size > _LARGE_SAMPLE and batch * problem.samples_per_element < 4):
        return False
    largest = max(batched, key=lambda each: math.prod(problem.sizes[axis] for axis in each.axes))
    exprs = [expr for term in problem.terms for expr in (term.penalty, term.keep)]
    lasts = [access.subscripts[-1] for access in accesses_in(*exprs) if access.subscripts]
    stride = max((abs(coefficient) for each in lasts for _, coefficient in each.terms), default=1)
    is_graph = any(isinstance(part, Scatter) for part in parts(*exprs)) or any(each.gathers for each in lasts)
    is_short = not largest.axes or problem.sizes[largest.axes[-1]] < _LONG_RUN * stride
    return is_graph or is_short or stride > LONGEST_STRIDE


def cheapest_vector(ranges: Mapping[Index, range], exprs: Iterable[Expr], width: int) -> Index | None:
    """The index along which vectors are fullest and need the fewest gathers."""
    exprs = list(exprs)
    accesses = set(accesses_in(*exprs))
    operations = sum(1 for _ in parts(*exprs))

    def cost(index: Index) -> float:
        gathers = sum(_needs_gather(access, index) for access in accesses)
        return (
            (operations + gathers * _GATHER_COST * width)
            * -(-len(ranges[index]) // width)
            / len(ranges[index])
        )

    used = frozenset().union(*map(depends_on, exprs))
    return min(reversed([index for index in ranges if index in used] or list(ranges)), key=cost, default=None)


def stride_of(access: Access, index: Index | None) -> int:
    """How far apart in memory it reads along the index; 0 unless that is in its last subscript alone."""
    if sum(index in each.indices for each in access.walk()) != 1:
        return 0
    return dict(access.subscripts[-1].terms).get(index, 0)  # type: ignore[arg-type]


def _needs_gather(access: Access, index: Index) -> bool:
    return (
        any(index in each.indices for each in access.walk())
        and not 0 < stride_of(access, index) <= LONGEST_STRIDE
    )
