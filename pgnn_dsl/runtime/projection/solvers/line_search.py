"""How much of a step to take: enough to lower a merit that adds the distance and the violations."""

import numpy as np

from pgnn_dsl.runtime.projection.linearization import Linearization
from pgnn_dsl.runtime.projection.solvers.step import Step
from pgnn_dsl.runtime.projection.system import Array

_LEAST_SHARE = 1e-12


def prices_for(model: Linearization, step: Step, before: Array) -> Array:
    """What the merit charges for a violation: more than its multiplier, so that the step goes downhill."""
    wanted = 1.5 * abs(step.multipliers) + 0.01 * step.size[model.system.rows.labels] / model.lengths
    return np.maximum(wanted, (wanted + before) / 2)


def search(model: Linearization, step: Step, prices: Array, is_trusted: Array) -> tuple[Array, Array, Array]:
    """The new values and residuals, and the share of its step that each problem has taken."""
    system = model.system
    variables, rows, is_soft = system.variables, system.rows, system.softness > 0

    def merit(values: Array, residuals: Array) -> Array:
        violations = system.violations(residuals)
        charges = violations * np.divide(violations, 2 * system.softness, out=prices.copy(), where=is_soft)
        return variables.total(system.moves(values) ** 2) / 2 + rows.total(charges)

    values, residuals = model.values.copy(), model.residuals.copy()
    best, taken = merit(values, residuals), np.zeros(system.count)
    share, going = 1.0, step.is_found.copy()
    # A straight step soon leaves a curved constraint. The arc is followed as long as it is the smaller part.
    arc = (
        step.correction(model, model.bends(step.change))
        if system.is_curved and (going & ~is_trusted).any()
        else np.zeros(len(values))
    )
    reach = variables.largest(abs(system.scaled(arc))) / variables.largest(abs(system.scaled(step.change)))
    reach[is_trusted] = np.inf
    while going.any() and share > _LEAST_SHARE:
        bent = np.where(share * reach <= 1, share**2, 0)[variables.labels] * arc
        tried = system.evaluate(model.values + share * step.change + bent)
        reached = merit(*tried)
        is_better = going & ((reached < best) | (is_trusted & np.isfinite(reached) & (taken == 0)))
        np.copyto(values, tried[0], where=is_better[variables.labels])
        np.copyto(residuals, tried[1], where=is_better[rows.labels])
        best[is_better], taken[is_better] = reached[is_better], share
        # It goes on halving while that helps: a step from where a function is flat can overshoot by far.
        going &= (taken == 0) | (is_better & ~is_trusted)
        share /= 2 if share > 1e-3 or taken[going].any() else 8
    return values, residuals, taken
