"""One linear row and bounds, such as a total with positive parts: a search for the row's one multiplier."""

import numpy as np

from pgnn_dsl.runtime.projection.linearization import Linearization
from pgnn_dsl.runtime.projection.solvers.box import Box
from pgnn_dsl.runtime.projection.system import Array, Solution, System

_MOST_STEPS = 50


def has_one_row(system: System, box: Box) -> Array:
    """For each problem, whether it has this form."""
    if not system.is_linear:
        return np.zeros(system.count, dtype=bool)
    return system.rows.total((system.defines < 0) & ~box.is_bound) == 1


def share_out(system: System, solution: Solution) -> Array:
    variables, box = system.variables, Box(system)
    is_main = (system.defines < 0) & ~box.is_bound
    row = np.empty(system.count, dtype=np.int64)
    row[system.rows.labels[is_main]] = np.flatnonzero(is_main)
    model = Linearization(system, *system.evaluate(system.given))
    slopes = model.pulled_back(is_main.astype(float), np.ones(len(is_main)))[1] * (system.spread > 0)
    rates = slopes * system.spread**2
    # The row falls as its multiplier rises, in straight pieces. Newton's method ends on the right one.
    multiplier, unclipped = np.zeros(system.count), system.given
    low, high = np.where(system.is_equality[row], -np.inf, 0), np.full(system.count, np.inf)
    steepest, solved = variables.total(slopes * rates), np.zeros(system.count, dtype=bool)
    for step in range(_MOST_STEPS):
        values = box.clipped(unclipped)
        is_free, terms = values == unclipped, slopes * (values - system.given)
        value, slope = (
            model.residuals[row] + variables.total(terms),
            variables.total(slopes * rates * is_free),
        )
        noise = 1e-14 * (abs(model.residuals[row]) + variables.total(abs(terms)))
        solved = (abs(value) <= noise) | (
            (value < 0) & (multiplier == low) & ~system.is_equality[row] & (low == 0)
        )
        if solved.all():
            break
        low, high = np.where(value > 0, multiplier, low), np.where(value < 0, multiplier, high)
        guess = multiplier + value / slope
        fallback = np.where(
            np.isfinite(high - low), (low + high) / 2, multiplier + 3.0**step * value / steepest
        )
        multiplier = np.where(solved, multiplier, np.where((low < guess) & (guess < high), guess, fallback))
        unclipped = system.given - multiplier[variables.labels] * rates

    # The sums above have the rounding error of the given point, which may be much larger than the result's.
    is_held = system.is_equality[row] | (multiplier > 0)
    correction = np.where(is_held & (slope > 0), system.evaluate(values)[1][row] / slope, 0)
    values = box.clipped(values - correction[variables.labels] * rates * is_free)
    np.copyto(solution.values, values, where=solved[variables.labels])
    solution.active[row] |= is_held & solved
    solution.multipliers[row] = np.where(solved, multiplier, 0)
    box.hold(solution, unclipped, solved)
    return solved & ~variables.any(box.low > box.high)
