"""The primal-dual active-set method: guess the rows that hold the point back, solve, and correct the guess.

It is exact and usually ends in a few steps, but it may cycle, or guess rows that contradict each other.
"""

import numpy as np

from pgnn_dsl.runtime.projection.solvers.quadratic import SLACK, Quadratic
from pgnn_dsl.runtime.projection.system import Array

_ACCURACY = 1e-14
_WORTH_SPLITTING = 5000  # Unknowns. For fewer, carrying the finished problems along costs less.


def settle(problem: Quadratic, guesses: int) -> Array:
    variables, rows, active = problem.variables, problem.rows, problem.active
    multipliers, is_inequality = problem.multipliers, ~problem.is_equality
    solved, going = np.zeros(rows.count, dtype=bool), np.ones(rows.count, dtype=bool)
    before, is_new = np.full(rows.count, np.inf), True
    while going.any():
        if is_new:
            multipliers *= active
            problem.factor(SLACK * ~active)
            gradient, values = problem.residuals()
        problem.state -= problem.factors.solve(np.concatenate([gradient, values * active]))
        multipliers *= active
        gradient, values = problem.residuals()

        largest = rows.largest(abs(multipliers))
        missed = abs(values) * active
        unbalanced = variables.largest(abs(gradient)) - _ACCURACY * (1 + largest)
        error = np.maximum(rows.largest(missed - problem.noise), unbalanced)
        doubt = 10 * error[rows.labels]
        is_wrong = np.where(
            active, is_inequality & (multipliers < -doubt - _ACCURACY), values > doubt + problem.noise
        )
        changes = rows.any(is_wrong) & going

        is_exact = error <= _ACCURACY * (variables.largest(abs(problem.step)) + 1e-6)
        is_stuck = ~(error < before / 2)
        ends = going & ~changes & (is_exact | is_stuck)
        if ends.any():
            is_tolerable = ~rows.any(~(missed <= problem.allowance + 100 * _ACCURACY)) & (unbalanced <= 1e-9)
            solved |= ends & is_tolerable
        is_new = changes.any()
        guesses -= is_new
        going &= ~ends & ~(changes & (guesses < 0))
        active ^= is_wrong & going[rows.labels]
        before = np.where(changes, np.inf, error)
        if is_new and len(problem.state) > _WORTH_SPLITTING and going.mean() < 0.4:
            return solved | problem.solve_some(going, settle, guesses)
    return solved
