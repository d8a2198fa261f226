"""One constraint, with every decision made that back ends share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from sympy import Expr, S

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.plan.bounds import Bounds
from pgnn_dsl.plan.cancel import cancel
from pgnn_dsl.plan.folds import Folds
from pgnn_dsl.plan.forms import Limit, Loop, Sizes, both, either, is_index_only, mask_of, own_subscripts
from pgnn_dsl.plan.reach import anywhere, reach
from pgnn_dsl.plan.rounding import magnitude
from pgnn_dsl.plan.sharing import share_shifts
from pgnn_dsl.semantics.builtins import BUILTINS, call
from pgnn_dsl.semantics.expressions import (
    FALSE,
    TRUE,
    Apply,
    Compare,
    Logic,
    Position,
    Read,
    Reduce,
    branch,
    divide,
    integer_power,
    invert,
    multiply,
    number,
    parts,
    subtract,
    transform,
)
from pgnn_dsl.semantics.program import Constraint, Program
from pgnn_dsl.semantics.subscripts import Access
from pgnn_dsl.syntax.limits import deep_recursion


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

    def ranges(self, sizes: Sizes) -> tuple[range, ...]:
        """Of its loops, for axes of these lengths."""
        for axis in self.axes:
            if axis not in sizes:
                message = f"`{self.constraint.name}` needs the length of the axis `{axis}`, and no input has that axis"
                raise InputError(f"{message}: declare and pass one that has")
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
            lengths = " and ".join(
                f"`{axis}` has {sizes[axis]} point{'s' * (sizes[axis] != 1)}" for axis in axes if axis
            )
            raise InputError(
                f"`{self.constraint.name}` has no instance: {lengths}, too few for its subscripts"
            )
        return ranges


def make_plan(program: Program, constraint: Constraint, masked: frozenset[str] = frozenset()) -> Plan:
    with deep_recursion():
        bounds = Bounds(program)
        written = (transform(each, _spelled_out) for each in (constraint.residual, constraint.condition))
        bounded = bounds.bind(constraint.indices, *written, is_outermost=True)  # type: ignore[call-arg, misc]
        residual, condition = cancel(bounded.body), cancel(bounded.condition)

        def met(trouble: Callable[[Expr], Expr]) -> Expr:
            meets = reach(trouble)
            return either(meets(condition), both(condition, meets(residual)))

        is_undefined = met(lambda part: either(_reads_gap(part, program, masked), _averages_nothing(part)))
        is_nan = met(_compares_nan)
        is_dropped = met(lambda part: _reads_gap(part, program, masked))
        keep = both(
            invert(is_dropped),
            either(is_nan, both(condition, invert(is_undefined) if is_undefined != is_dropped else TRUE)),
        )
        lower = Folds(program).lower
        value = branch(lower(is_nan), S.NaN, lower(share_shifts(residual)))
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
            tuple(bounded.pending),
            averaged,
        )


def _spelled_out(part: Expr) -> Expr:
    builtin = BUILTINS[part.label] if isinstance(part, Apply) else None
    return builtin.formula(*part.args) if builtin and builtin.formula and not builtin.torch else part


def _reads_gap(part: Expr, program: Program, masked: frozenset[str]) -> Expr:
    accesses = [gather for subscript in own_subscripts(part) for gather in subscript.gathers]
    if isinstance(part, Read):
        accesses += _elements_behind(part.label, program)
    masks = (Read(Access(mask_of(each.name), each.subscripts)) for each in accesses if each.name in masked)
    return either(*(invert(Logic("is", mask)) for mask in masks))


def _elements_behind(access: Access, program: Program) -> list[Access]:
    """A derivative reads its input and its variables."""
    if not access.by:
        return [access]
    own = program.inputs[access.name].axes
    along, added = dict(zip(own, access.subscripts, strict=False)), iter(access.subscripts[len(own) :])
    variables = [
        Access(name, tuple(along.get(axis) or next(added) for axis in program.inputs[name].axes))
        for name in access.by
    ]
    return [Access(access.name, access.subscripts[: len(own)]), *variables]


def _averages_nothing(part: Expr) -> Expr:
    if not isinstance(part, Reduce) or part.label[0] in ("sum", "prod"):
        return FALSE
    return invert(anywhere(part.label[1], [part.args[1]]))


def _compares_nan(part: Expr) -> Expr:
    if not isinstance(part, Compare):
        return FALSE
    may_be_nan = (side for side in part.args if not is_index_only(side) and not isinstance(side, Position))
    return either(*(Compare("!=", side, side) for side in may_be_nan))


def _penalty(residual: Expr, constraint: Constraint) -> Expr:
    scaled = divide(residual, number(constraint.scale))
    if constraint.is_equality and constraint.penalty == "squared":
        return integer_power(scaled, 2)
    violation = call("abs" if constraint.is_equality else "relu", scaled)
    if constraint.penalty == "huber":
        within = call("min", violation, number(constraint.huber_delta))
        return multiply(within, subtract(violation, multiply(S.Half, within)))
    return integer_power(violation, 2 if constraint.penalty == "squared" else 1)
