"""Any system: sequential quadratic programming with exact second derivatives and a line search."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pgnn_dsl.runtime.projection.linearization import Linearization
from pgnn_dsl.runtime.projection.solvers.step import EPSILON, Step, step_from
from pgnn_dsl.runtime.projection.system import Array, Solution, System

_MOST_STEPS = 150
_ACCURACY = 1e-9  # Of the last step, which leaves an error of its square.
_FIRST_LIMIT, _LAST_LIMIT = 1e2, 1e12
_PATIENCE = 4


@dataclass(eq=False)
class _Progress:
    """Of each problem."""

    limit: Array
    damping: Array
    shortest: Array  # The shortest step so far that was taken whole.
    least_violation: Array
    setbacks: Array
    kicks: Array

    def take(self, problems: Array) -> _Progress:
        return _Progress(*(each[problems] for each in vars(self).values()))


def descend(system: System, solution: Solution, uses_pivots: bool = False) -> Array:
    limit = _LAST_LIMIT if system.is_linear else _FIRST_LIMIT
    progress = _Progress(*(np.full(system.count, float(each)) for each in (limit, 0, np.nan, np.inf, 0, 0)))
    return _descend(system, solution, progress, np.zeros(len(system.offset)), _MOST_STEPS, uses_pivots)


def _descend(
    system: System, solution: Solution, progress: _Progress, prices: Array, steps: int, uses_pivots: bool
) -> Array:
    solution.values, residuals = system.evaluate(solution.values)
    going = np.isfinite(system.rows.largest(system.violations(residuals)))
    going &= np.isfinite(system.variables.largest(abs(system.moves(solution.values))))
    solved = np.zeros(system.count, dtype=bool)
    while going.all() and steps:
        steps -= 1
        model = Linearization(system, solution.values, residuals)
        step = step_from(model, solution, progress.limit, progress.damping, uses_pivots)
        solution.multipliers, solution.active = step.multipliers, step.active
        if system.is_linear:
            solved = step.is_found & ~step.is_short
            solution.values += np.where(step.is_found[system.variables.labels], step.change, 0)
            return solved
        prices = _prices(model, step, prices, progress.limit)
        length = system.variables.largest(abs(system.scaled(step.change)))
        floor = 8 * EPSILON * system.variables.largest(abs(system.scaled(solution.values)))
        is_there = length * (1 + step.damping) <= _ACCURACY * step.size + floor
        # Near the solution a good step may raise the merit, through the curvature of the rows.
        is_trusted = is_there | (step.is_exact & (length <= progress.shortest / 2))
        solution.values, residuals, share = _search(model, step, prices, is_trusted)
        violation = system.rows.largest(system.violations(residuals) / model.lengths)
        solved, going = _review(progress, step, length, share, is_there, violation)
        # Where symmetry has led to a saddle, a push starts the slide down from it.
        is_saddle = solved & (step.damping > progress.damping * 10) & (progress.kicks < 2)
        progress.damping = np.where(share < 0.1, np.maximum(10 * step.damping, 1), progress.damping)
        progress.damping[share == 1] *= 0.1 * (progress.damping[share == 1] > 0.05)
        if is_saddle.any():
            push = (0.05 * step.size * is_saddle)[system.variables.labels] * system.spread
            solution.values += push * np.random.default_rng(steps).uniform(-1, 1, len(push))
            solution.values, residuals = system.evaluate(solution.values)
            progress.kicks += is_saddle
            progress.shortest[is_saddle] = np.nan
            solved, going = solved & ~is_saddle, going | is_saddle
    if going.any() and steps:
        rest, variables, rows = system.take(going)
        part = solution.take(variables, rows)
        solved[going] = _descend(rest, part, progress.take(going), prices[rows], steps, uses_pivots)
        solution.put(part, variables, rows)
    return solved


def _prices(model: Linearization, step: Step, before: Array, limit: Array) -> Array:
    """What the merit charges for a violation: more than its multiplier, so that the step goes downhill."""
    labels = model.system.rows.labels
    unit = step.size[labels] / model.lengths
    wanted = 1.5 * abs(step.multipliers) + 0.01 * unit
    return np.minimum(np.maximum(wanted, (wanted + before) / 2), limit[labels] * unit)


def _search(model: Linearization, step: Step, prices: Array, is_trusted: Array) -> tuple[Array, Array, Array]:
    """The new values and residuals, and the share of its step that each problem has taken."""
    system = model.system
    variables, rows = system.variables, system.rows

    def merit(values: Array, residuals: Array) -> Array:
        return variables.total(system.moves(values) ** 2) / 2 + rows.total(
            prices * system.violations(residuals)
        )

    start = merit(model.values, model.residuals)
    share = step.is_found.astype(float)
    while True:
        change = np.where(share[variables.labels] > 0, share[variables.labels] * step.change, 0)
        values, residuals = system.evaluate(model.values + change)
        reached = merit(values, residuals)
        is_good = (share == 0) | (reached < start) | (is_trusted & np.isfinite(reached))
        if is_good.all():
            return values, residuals, share
        share = np.where(is_good, share, share * np.where(share > 0.01, 0.5, 0.1) * (share > 1e-9))


def _review(
    progress: _Progress, step: Step, length: Array, share: Array, is_there: Array, violation: Array
) -> tuple[Array, Array]:
    """Which problems are solved, and which go on."""
    has_gained = violation < 0.9 * progress.least_violation
    progress.least_violation = np.where(
        step.is_short, np.minimum(violation, progress.least_violation), np.inf
    )
    progress.limit = np.minimum(progress.limit * np.where(step.is_short, 30, 1), _LAST_LIMIT)
    progress.shortest = np.where(share == 1, np.fmin(length, progress.shortest), progress.shortest)
    progress.setbacks = np.where((share == 0) | (step.is_short & ~has_gained), progress.setbacks + 1, 0)
    # No step lowers the merit: the point is in a corner, or rounding hides what is left.
    is_stalled = progress.setbacks >= _PATIENCE
    solved = step.is_found & ~step.is_short & (is_there | is_stalled)
    return solved, step.is_found & ~solved & ~is_stalled
