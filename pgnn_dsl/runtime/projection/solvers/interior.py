"""Mehrotra's interior-point method. It needs no guess, and takes some twenty steps whatever the size."""

import numpy as np

from pgnn_dsl.runtime.projection.solvers.quadratic import Quadratic
from pgnn_dsl.runtime.projection.system import Array, Groups

_MOST_STEPS = 100
_PATIENCE = 15  # Steps without progress, after which the rows are taken to contradict each other.
_GAP, _RESIDUAL = 1e-13, 1e-9
_TO_BOUNDARY = 0.995


def approach(problem: Quadratic) -> Array:
    """Leaves the rows that hold the point back in `problem.active`."""
    variables, rows = problem.variables, problem.rows
    loose = np.flatnonzero(~problem.is_equality)
    pairs = Groups(rows.labels[loose], rows.count)
    count = np.maximum(np.bincount(pairs.labels, minlength=rows.count), 1)
    problem.state[:] = 0
    slack = np.maximum(-problem.residuals()[1][loose], 1)
    problem.multipliers[loose] = 1 / slack
    solved, going = np.zeros(rows.count, dtype=bool), np.ones(rows.count, dtype=bool)
    best, idle = np.full(rows.count, np.inf), np.zeros(rows.count)
    for _ in range(_MOST_STEPS):
        gradient, missed = problem.residuals()
        missed[loose] += slack * (1 - 1e-15)
        missed[loose] = np.sign(missed[loose]) * np.maximum(abs(missed[loose]) - 1e-14 * slack, 0)
        gap = pairs.total(slack * problem.multipliers[loose]) / count
        largest = 1 + rows.largest(abs(problem.multipliers))
        error = np.maximum(
            variables.largest(abs(gradient)) / largest, rows.largest(abs(missed) - problem.allowance)
        )
        solved |= going & (gap <= _GAP * largest) & (error <= _RESIDUAL)
        distance = np.maximum(error, gap / largest)
        idle = np.where(distance < 0.7 * best, 0, idle + 1)
        best = np.where(idle == 0, distance, best)
        going &= ~solved & (idle < _PATIENCE) & np.isfinite(distance)
        if not going.any():
            break
        change, slack_change, length = _direction(problem, loose, pairs, slack, gap, count)
        labels = problem.unknowns.labels
        np.add(slack, length[pairs.labels] * slack_change, out=slack, where=going[pairs.labels])
        np.add(problem.state, length[labels] * change, out=problem.state, where=going[labels])
    problem.active[loose] = problem.multipliers[loose] > slack
    return solved


def _direction(
    problem: Quadratic, loose: Array, pairs: Groups, slack: Array, gap: Array, count: Array
) -> tuple[Array, Array, Array]:
    """The change of the state and of the slack, and the share of it that keeps each problem inside."""
    size, forces = len(problem.is_defined), problem.multipliers[loose]
    compliance = np.zeros(len(problem.is_equality))
    compliance[loose] = ratio = slack / forces
    problem.factor(compliance)
    right = -np.concatenate(problem.residuals())

    def follow(change: Array, target: Array | float) -> tuple[Array, Array, Array]:
        force_change = change[size + loose]
        slack_change = target - slack - ratio * force_change
        fastest = pairs.largest(-np.minimum(force_change / forces, slack_change / slack))
        return force_change, slack_change, 1 / np.maximum(fastest / _TO_BOUNDARY, 1)

    force_change, slack_change, length = follow(problem.factors.solve(right), 0)
    along = length[pairs.labels]
    reached = pairs.total((forces + along * force_change) * (slack + along * slack_change)) / count
    centre = np.maximum(gap * np.fmin(reached / gap, 1) ** 3, _GAP / 100)
    target = (centre[pairs.labels] - along * force_change * slack_change) / forces
    right[size + loose] -= target
    change = problem.factors.solve(right)
    right -= problem.product(change)
    right[size:] += compliance * change[size:]
    change += problem.factors.solve(right)
    return change, *follow(change, target)[1:]
