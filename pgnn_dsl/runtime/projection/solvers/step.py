"""One step towards the nearest point: the solution of the quadratic program that models the system there."""

from dataclasses import dataclass, replace

import numpy as np

from pgnn_dsl.runtime.projection.linearization import Linearization
from pgnn_dsl.runtime.projection.solvers.active_set import settle
from pgnn_dsl.runtime.projection.solvers.interior import approach
from pgnn_dsl.runtime.projection.solvers.quadratic import SLACK, Quadratic
from pgnn_dsl.runtime.projection.system import Array, Solution

EPSILON = np.finfo(float).eps
_GUESSES, _GUESSES_TO_POLISH = 12, 4
_OUT_OF_REACH = 1e12


@dataclass(frozen=True, eq=False)
class Step:
    # For each variable, or each row.
    change: Array
    multipliers: Array
    active: Array
    # For each problem.
    size: Array  # About how far the nearest point is from the given one.
    imbalance: Array  # How far the new multipliers are from balancing the pull to the given point.
    damping: Array
    is_found: Array
    problem: Quadratic

    def correction(self, model: Linearization, errors: Array) -> Array:
        """The least change that takes these amounts off the active rows."""
        problem, size = self.problem, len(self.change)
        problem.factors.update(problem.damping, SLACK * ~self.active, counts_signs=False)
        found = (
            -problem.factors.solve(np.pad(errors / model.lengths * self.active, (size, 0)))[:size]
            * model.scales
        )
        return np.where(np.isfinite(found) & (model.system.spread > 0), found, 0)


def step_from(model: Linearization, solution: Solution, damping: Array) -> Step:
    system = model.system
    variables, rows = system.variables, system.rows
    multipliers, is_equality, is_left_out = model.roles(solution.multipliers)
    moves, residuals = system.moves(model.values), model.residuals / model.lengths
    compliance = system.softness / model.lengths**2
    violations = system.violations(residuals)
    size = np.maximum(variables.largest(abs(moves)), rows.largest(violations / (1 + compliance)))
    size[size == 0] = 1
    by_row = size[rows.labels]
    residuals = np.where(is_left_out, -_OUT_OF_REACH, np.maximum(residuals / by_row, -_OUT_OF_REACH))
    noise = model.noise / by_row
    holds = (solution.active | (violations > 0) | (system.is_kink & (residuals == 0))) & ~is_left_out
    problem = Quadratic(
        model.matrix(multipliers),
        np.concatenate([moves / size[variables.labels], residuals]),
        variables,
        rows,
        system.is_defined,
        is_equality,
        noise=EPSILON / 4 * (noise + abs(residuals)),
        allowance=2 * system.epsilon * noise + 8 * EPSILON * abs(residuals),
        damping=damping.copy(),
        state=np.concatenate([np.zeros(len(moves)), multipliers * model.lengths / by_row]),
        active=is_equality | holds,
        is_curved=bool(multipliers.any()) and system.is_curved,
    )
    is_found = _solve(problem)
    if not is_found.all():
        problem.damping[~is_found] = damping[~is_found]
        problem.state[~is_found[problem.unknowns.labels]] = 0
        is_found |= replace(problem, uses_pivots=True).solve_some(~is_found, _solve)
    forces = problem.product(np.pad(problem.step, (0, len(noise))))[: len(moves)]
    return Step(
        np.where(is_found[variables.labels], problem.step * size[variables.labels] * model.scales, 0),
        np.where(is_found[rows.labels], problem.multipliers * by_row / model.lengths, 0),
        problem.active,
        size,
        variables.largest(abs(forces)) * size,
        problem.damping,
        is_found,
        problem,
    )


def _solve(problem: Quadratic) -> Array:
    damping = problem.damping.copy()
    is_exact = settle(problem, _GUESSES)
    problem.damping[~is_exact] = damping[~is_exact]
    is_near = problem.solve_some(~is_exact & problem.rows.any(~problem.is_equality), approach)
    problem.solve_some(is_near, _polish)
    return is_exact | is_near


def _polish(problem: Quadratic) -> Array:
    """Puts an interior point on the rows that hold it back, or leaves it as it is."""
    state, active, damping = problem.state.copy(), problem.active.copy(), problem.damping.copy()
    failed = ~settle(problem, _GUESSES_TO_POLISH)
    np.copyto(problem.state, state, where=failed[problem.unknowns.labels])
    np.copyto(problem.active, active, where=failed[problem.rows.labels])
    np.copyto(problem.damping, damping, where=failed)
    return ~failed
