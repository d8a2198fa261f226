"""One constraint, with every decision made that back ends share."""

from dataclasses import dataclass
from functools import cached_property

from sympy import Expr, Pow, S

from pgnn_dsl.diagnostics.diagnostic import counted
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.plan.bounds import Bounds
from pgnn_dsl.plan.cancel import cancel
from pgnn_dsl.plan.folds import Folds
from pgnn_dsl.plan.forms import Limit, Loop, Sizes, own_subscripts
from pgnn_dsl.plan.instances import kept_instances
from pgnn_dsl.plan.rounding import magnitude
from pgnn_dsl.plan.sharing import share_shifts
from pgnn_dsl.semantics.builtins import BUILTINS, call
from pgnn_dsl.semantics.expressions import (
    Apply,
    Branch,
    Compare,
    Position,
    Reduce,
    branch,
    divide,
    integer_power,
    multiply,
    number,
    parts,
    subtract,
    transform,
)
from pgnn_dsl.semantics.program import Constraint, Program
from pgnn_dsl.semantics.subscripts import Access
from pgnn_dsl.syntax.limits import deep_recursion, without_collection


@dataclass(frozen=True, eq=False)
class Plan:
    """The instances are the points of `loops` where `keep` holds. Back ends evaluate, and decide nothing."""

    program: Program
    constraint: Constraint
    loops: tuple[Loop, ...]
    keep: Expr
    residual: Expr
    penalty: Expr
    is_loose: bool  # A subscript may leave its axis, at points whose value is not used.
    cancelled: Expr  # The residual before its reductions are lowered and its shifts shared.
    written: Expr  # The residual as it was written, and 0 where its condition fails.
    fixed_points: tuple[Limit, ...]
    averaged: tuple[Loop, ...]  # Those of a mean, min or max, which has no value if one is empty.

    @cached_property
    def magnitude(self) -> Expr:
        with deep_recursion():
            return Folds(self.program).lower(magnitude(self.cancelled))

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """Those whose length it needs."""
        written = parts(self.constraint.residual, self.constraint.condition)
        subscripts = [subscript for part in written for subscript in own_subscripts(part)]
        atoms = [atom for subscript in subscripts for atom, _ in subscript.terms]
        picked = [self.program.inputs[atom.name].points_of for atom in atoms if isinstance(atom, Access)]
        named = [each.axis for each in (*subscripts, *atoms) if not isinstance(each, Access)]
        return tuple(axis for axis in dict.fromkeys([*named, *picked]) if axis)

    @cached_property
    def counts_points(self) -> bool:
        return any(isinstance(part, Position) for part in parts(self.residual, self.keep))

    @cached_property
    def exceeds_float32(self) -> bool:
        """Whether it has a constant that float32 would turn into 0 or infinity."""
        sizes = (
            abs(part.p / part.q) for part in parts(self.penalty, self.keep) if part.is_Rational and part.p
        )
        return not all(2.0**-126 < size < 2.0**127 for size in sizes)

    def ranges(self, sizes: Sizes) -> tuple[range, ...]:
        """Of its loops, for axes of these lengths."""
        for axis in self.axes:
            if axis not in sizes:
                raise InputError(
                    f"`{self.constraint.name}` needs the length of the axis `{axis}`, and no input has that "
                    "axis: declare and pass one that has"
                )
        ranges = tuple(loop.range(sizes) for loop in self.loops)
        too_short = [loop for loop in (*self.loops, *self.averaged) if not loop.range(sizes)]
        rooms = {limit: limit.room(sizes) for limit in self.fixed_points}
        missed = [limit for limit, room in rooms.items() if room and not room[0] <= 0 <= room[1]]
        limits = [*missed, *(limit for loop in too_short for limit in loop.limits)]
        axes = [*(loop.index.axis for loop in too_short), *(limit.subscript.axis for limit in limits)]
        if axes := [
            *dict.fromkeys(filter(None, axes)),
            *(axis for axis in self.axes if not sizes[axis] and self.program.axes[axis].periodic),
        ]:
            lengths = " and ".join(f"`{axis}` has {counted(sizes[axis], 'point')}" for axis in axes if axis)
            raise InputError(
                f"`{self.constraint.name}` has no instance: {lengths}, too few for its subscripts"
            )
        return ranges


def make_plan(program: Program, constraint: Constraint, masked: frozenset[str] = frozenset()) -> Plan:
    with deep_recursion(), without_collection():
        bounds = Bounds(program)
        written = [transform(each, _spelled_out) for each in (constraint.residual, constraint.condition)]
        bounded = bounds.bind(constraint.indices, written[0], written[1], is_outermost=True)
        residual, condition = cancel(bounded.body), cancel(bounded.condition)
        keep, is_nan = kept_instances(program, residual, condition, masked)
        lower = Folds(program).lower
        value = branch(lower(is_nan), S.NaN, lower(share_shifts(residual, program)))
        reductions = [part for part in parts(residual, condition) if isinstance(part, Reduce)]
        averaged = tuple(
            loop for each in reductions if each.label[0] not in ("sum", "prod") for loop in each.label[1]
        )
        penalty = _penalty(value, constraint)
        return Plan(
            program,
            constraint,
            bounded.loops,
            lower(keep),
            value,
            penalty,
            bounds.is_loose,
            residual,
            branch(bounded.condition, bounded.body, S.Zero),
            tuple(bounded.pending),
            averaged,
        )


def _spelled_out(part: Expr) -> Expr:
    if isinstance(part, Pow) and part.exp == 0:  # NaN^0 is 1, but a NaN that is compared is never hidden.
        return Branch(None, Compare("==", part.base, part.base), S.One, S.One)
    builtin = BUILTINS[part.label] if isinstance(part, Apply) else None
    return builtin.formula(*part.args) if builtin and builtin.formula and not builtin.torch else part


def _penalty(residual: Expr, constraint: Constraint) -> Expr:
    scaled = divide(residual, number(constraint.scale))
    if constraint.is_equality and constraint.penalty == "squared":
        return integer_power(scaled, 2)
    violation = call("abs" if constraint.is_equality else "relu", scaled)
    if constraint.penalty == "huber":
        within = call("min", violation, number(constraint.huber_delta))
        return multiply(within, subtract(violation, multiply(S.Half, within)))
    return integer_power(violation, 2 if constraint.penalty == "squared" else 1)
