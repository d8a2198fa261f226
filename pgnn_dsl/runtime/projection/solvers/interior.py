"""Mehrotra's interior-point method. It needs no guess, and takes some twenty steps whatever the size.

Each multiplier has a floor and a ceiling, so rows that contradict each other are no obstacle: they are
missed by as little as can be.
"""

import numpy as np

from pgnn_dsl.runtime.projection.solvers.quadratic import Quadratic
from pgnn_dsl.runtime.projection.system import Array

_MOST_STEPS = 80
_GAP, _RESIDUAL = 1e-13, 1e-9
_SIDES = np.array([[1.0], [-1.0]])


def approach(problem: Quadratic) -> Array:
    """Leaves the rows that hold the point back in `problem.active`."""
    variables, rows, is_equality = problem.variables, problem.rows, problem.is_equality
    limit, pairs = problem.limit[rows.labels], 2 * np.maximum(rows.total(np.ones(len(is_equality))), 1)
    problem.state[:] = 0
    problem.multipliers[:] = ~is_equality / np.maximum(-problem.residuals()[1], 1)
    # Each multiplier's distance from its floor and its ceiling, and how far its row is below and above 0.
    room = np.stack([problem.multipliers + limit * is_equality, limit - problem.multipliers])
    excess = 1 / room
    solved, going = np.zeros(rows.count, dtype=bool), np.ones(rows.count, dtype=bool)
    for _ in range(_MOST_STEPS):
        gradient, values = problem.residuals()
        gap, largest = rows.total((room * excess).sum(0)) / pairs, 1 + rows.largest(abs(problem.multipliers))
        missed = abs(values + excess[0] - excess[1]) - problem.allowance - 1e-12 * abs(values)
        error = np.maximum(variables.largest(abs(gradient)) / largest, rows.largest(missed))
        solved |= going & (gap <= _GAP * largest) & (error <= _RESIDUAL)
        going &= ~solved & (gap > 1e-20) & np.isfinite(error)
        if not going.any():
            break
        ratio = excess / room
        compliance = ratio.sum(0)
        damping = problem.damping.copy()
        problem.factor(compliance)
        if (damping != problem.damping).any():
            gradient, values = problem.residuals()

        target = np.zeros_like(room)
        for is_corrector in (False, True):
            right = -np.concatenate([gradient, values + target[0] - target[1]])
            change = _refined(problem, compliance, right) if is_corrector else problem.factors.solve(right)
            room_change = _SIDES * change[len(gradient) :]
            excess_change = target - excess - ratio * room_change
            fastest = -np.minimum(room_change / room, excess_change / excess).min(0)
            length = 1 / np.maximum(rows.largest(fastest) / (0.995 if is_corrector else 1), 1)
            along = length[rows.labels]
            if not is_corrector:
                products = (room + along * room_change) * (excess + along * excess_change)
                centre = gap * np.minimum(rows.total(products.sum(0)) / pairs / gap, 1) ** 3
                target = (centre[rows.labels] - along * room_change * excess_change) / room

        moves = going[rows.labels]
        np.add(room, along * room_change, out=room, where=moves)
        np.add(excess, along * excess_change, out=excess, where=moves)
        labels = problem.unknowns.labels
        np.add(problem.state, length[labels] * change, out=problem.state, where=going[labels])
    problem.active[:] = is_equality | (room[0] > excess[0])
    return solved


def _refined(problem: Quadratic, compliance: Array, right: Array) -> Array:
    change = problem.factors.solve(right)
    left = problem.product(change)
    left[len(problem.is_defined) :] -= compliance * change[len(problem.is_defined) :]
    return change + problem.factors.solve(right - left)
