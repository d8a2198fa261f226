"""The cautious way, for systems far from convex or not smooth: from an easy problem to the true one.

The rows start as weak springs, which pull the point along a nearly shortest path as they stiffen. Norms start
rounded at the origin, and the arguments of roots and logarithms start well inside their domains.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from pgnn_dsl.runtime.projection.linearization import Linearization
from pgnn_dsl.runtime.projection.solvers.box import Box
from pgnn_dsl.runtime.projection.solvers.newton import FAILED, Effort, descend
from pgnn_dsl.runtime.projection.system import Array, Solution, System, solve_some

_SOFTNESS = (1, 1e-1, 1e-2, 1e-3, 1e-5, 1e-7)
_EASING = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)  # Relative to the distance.
_STAGE, _FINISH = Effort(steps=30, setbacks=8, accuracy=1e-3), Effort(steps=80, setbacks=8)


def follow(system: System, solution: Solution) -> Array:
    rows = system.rows
    model = Linearization(system, *system.evaluate(solution.values))
    size, softness = _scales(model)
    # A norm is rounded over this distance from the origin, as its slope measures it.
    slopes = model.lengths / (2 * np.sqrt(model.values[system.defines]))
    slopes = np.where(np.isfinite(slopes) & (model.lengths > 1e-20), slopes, 1)

    def ease(amount: float) -> None:
        reach = amount * size[rows.labels]
        solution.easing = np.select(
            [system.is_radicand, system.is_domain], [(reach * slopes) ** 2, reach * model.lengths]
        )

    ease(_EASING[0])
    going, before = system.is_finite(model.values, model.residuals), np.full(system.count, np.inf)
    for factor in _SOFTNESS:
        solve_some(
            partial(descend, effort=_STAGE), replace(system, softness=factor * softness), solution, going
        )
        residuals = solution.eased(system).evaluate(solution.values)[1]
        missed = rows.largest(system.violations(residuals) / np.sqrt(softness + (softness == 0)))
        # Springs that stiffen a hundredfold and come no nearer pull against each other.
        going &= (missed > 1e-4 * size) & ((missed < 0.99 * before) | (factor > 1e-3))
        before = missed
    is_eased = rows.any(solution.easing > 0)
    for amount in _EASING:
        ease(amount)
        size = np.minimum(size, system.variables.largest(abs(system.moves(solution.values))))
        solve_some(partial(descend, effort=replace(_STAGE, accuracy=amount)), system, solution, is_eased)
    rounded = solution.take(np.arange(len(system.given)), np.arange(len(system.offset)))
    solution.easing = np.zeros(len(system.offset))
    is_cornered = rows.any(_is_near_corner(system, rounded))
    np.copyto(solution.easing, rounded.easing, where=is_cornered[rows.labels])
    return descend(system, solution, _FINISH) != FAILED


def _is_near_corner(system: System, solution: Solution) -> Array:
    """The rows that have to stay eased: a norm at its origin, or an argument at the end of its domain."""
    is_origin = system.is_radicand & (solution.values[system.defines] < 1e6 * solution.easing)
    return is_origin | (system.is_domain & solution.active)


def _scales(model: Linearization) -> tuple[Array, Array]:
    """Each problem's likely distance, and each row's softness at the start."""
    system = model.system
    variables, rows = system.variables, system.rows
    violations = system.violations(system.evaluate(system.given)[1])
    violations = np.fmax(violations, system.violations(system.evaluate(Box(system).clipped(system.given))[1]))
    violations = np.where(np.isfinite(violations), violations, 0)
    # Where a row is flat its slope says nothing of the distance.
    typical = variables.largest(abs(system.scaled(system.given)))
    typical[typical == 0] = np.inf
    lengths = np.maximum(model.lengths, violations / typical[rows.labels])
    size = np.maximum(rows.largest(violations / lengths), variables.largest(abs(system.moves(model.values))))
    # From another start, the springs must be too stiff for a return to the given point.
    away = variables.total(system.moves(model.values) ** 2)[rows.labels]
    softness = np.minimum(lengths**2, np.where(violations > 0, violations**2 / (100 * away), np.inf))
    return size, np.where((system.instance >= 0) & ~Box(system).is_bound, softness, 0)
