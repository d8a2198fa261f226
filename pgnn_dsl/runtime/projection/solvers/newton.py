"""Any system: sequential quadratic programming with exact second derivatives and a line search."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pgnn_dsl.runtime.projection.linearization import Linearization
from pgnn_dsl.runtime.projection.solvers.line_search import prices_for, search
from pgnn_dsl.runtime.projection.solvers.step import EPSILON, Step, step_from
from pgnn_dsl.runtime.projection.system import Array, Solution, System

FAILED, DOUBTFUL, SOLVED = 0, 1, 2  # A doubtful point is locally nearest, but the way there was not convex.

_KICKS = 2
_LEAST_DAMPING = 1e-7  # Where a whole surface is equally near, rounding error alone would steer the steps.


@dataclass(frozen=True)
class Effort:
    steps: int
    setbacks: int  # Steps that had to be cut to less than a tenth.
    accuracy: float = 1e-9  # Of the last step, relative to the distance. It leaves an error of its square.


@dataclass(eq=False)
class _Progress:
    """Of each problem."""

    damping: Array
    previous: Array  # The length of the last step.
    shortest: Array  # And that of the shortest that was taken whole.
    setbacks: Array
    kicks: Array
    bends: Array

    def take(self, problems: Array) -> _Progress:
        return _Progress(*(each[problems] for each in vars(self).values()))


def descend(system: System, solution: Solution, effort: Effort) -> Array:
    progress = _Progress(
        *(
            np.full(system.count, each)
            for each in (_LEAST_DAMPING * system.is_curved, np.inf, np.nan, 0, 0, 0)
        )
    )
    return _descend(solution.eased(system), solution, effort, progress, np.zeros(len(system.offset)))


def _descend(system: System, solution: Solution, effort: Effort, progress: _Progress, prices: Array) -> Array:
    solution.values, residuals = system.evaluate(solution.values)
    going = system.is_finite(solution.values, residuals)
    status, steps = np.full(system.count, FAILED), effort.steps
    while going.all() and steps:
        steps -= 1
        model = Linearization(system, solution.values, residuals)
        step = step_from(model, solution, progress.damping)
        solution.active = step.active
        if system.is_linear:
            solution.values, solution.multipliers = _refined(model, step), step.multipliers
            return SOLVED * step.is_found
        prices = prices_for(model, step, prices)
        length = system.variables.largest(abs(system.scaled(step.change)))
        is_there = _has_arrived(model, step, length, progress.previous, effort.accuracy)
        # Near the solution a good step may raise the merit, through the curvature of the rows.
        is_trusted = is_there | (length <= np.minimum(progress.shortest / 2, step.size / 20))
        solution.values, residuals, share = search(model, step, prices, is_trusted)
        solution.multipliers += share[system.rows.labels] * (step.multipliers - solution.multipliers)

        is_saddle = is_there & (step.damping > 10 * progress.damping) & (progress.kicks < _KICKS)
        _record(progress, step, length, share)
        if is_saddle.any():  # Symmetry can lead there. A push starts the slide down from it.
            push = (0.05 * step.size * is_saddle)[system.variables.labels] * system.spread
            push *= np.random.default_rng(steps).uniform(-1, 1, len(push))
            solution.values, residuals = system.evaluate(solution.values + push)
            progress.kicks += is_saddle
            progress.shortest[is_saddle] = np.nan
        status = np.where(is_there & ~is_saddle, np.where(progress.bends, DOUBTFUL, SOLVED), FAILED)
        going = (status == FAILED) & step.is_found & (progress.setbacks <= effort.setbacks)
    if going.any() and steps:
        rest, variables, rows = system.take(going)
        part = solution.take(variables, rows)
        status[going] = _descend(rest, part, replace(effort, steps=steps), progress.take(going), prices[rows])
        solution.put(part, variables, rows)
    return status


def _refined(model: Linearization, step: Step) -> Array:
    """The whole step, less the rounding error of where it started."""
    values, residuals = model.system.evaluate(model.values + step.change)
    is_rounding = abs(residuals) < 1e-12 * model.lengths * step.size[model.system.rows.labels]
    return values + step.correction(model, np.where(is_rounding, residuals, 0))


def _has_arrived(model: Linearization, step: Step, length: Array, previous: Array, accuracy: float) -> Array:
    system = model.system
    floor = 2 * EPSILON * system.variables.largest(abs(system.scaled(model.values)))
    undamped = length * (1 + step.damping) - floor
    # Steps that shrink by a steady factor approach a multiple root, and have to go all the way.
    is_steady = (length > previous / 10) & (length < 0.9 * previous) & (accuracy < 1e-6)
    # Those that have stopped shrinking are rounding error.
    wanted = np.where(is_steady, 1e-15, np.where(length >= 0.9 * previous, max(accuracy, 1e-7), accuracy))
    distance = system.variables.largest(abs(system.moves(model.values)))
    # A step is short, too, where stale multipliers give a false curvature.
    is_balanced = step.imbalance <= max(1e-4, 10 * accuracy) * distance + 1e3 * floor
    return step.is_found & (undamped <= wanted * distance) & (is_balanced | is_steady)


def _record(progress: _Progress, step: Step, length: Array, share: Array) -> None:
    is_whole, is_setback = share == 1, share < 0.1
    progress.bends += step.damping > progress.damping
    progress.bends += is_setback
    progress.setbacks += is_setback
    progress.previous = length
    progress.shortest = np.where(is_whole, np.fmin(length, progress.shortest), progress.shortest)
    relaxed = np.where(
        is_whole,
        np.where(
            progress.damping > 0.05, progress.damping / 10, np.minimum(progress.damping, _LEAST_DAMPING)
        ),
        progress.damping,
    )
    progress.damping = np.where(is_setback, np.maximum(4 * step.damping, 1), relaxed)
