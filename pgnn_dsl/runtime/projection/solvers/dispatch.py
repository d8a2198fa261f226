"""Gives each problem to the fastest solver that its structure allows."""

from functools import partial

import numpy as np

from pgnn_dsl.runtime.projection.solvers.box import Box
from pgnn_dsl.runtime.projection.solvers.chain import order_chains
from pgnn_dsl.runtime.projection.solvers.newton import descend
from pgnn_dsl.runtime.projection.system import Array, Solution, System, solve_some

_FITS_CACHE = 40_000  # Variables and rows.
_DUST = 1e-13


def solve(system: System, solution: Solution) -> Array:
    box = Box(system)
    solved = box.solve(solution)
    solved = solved | solve_some(order_chains, system, solution, ~solved)
    return solved | solve_some(solve_again, system, solution, ~solved)


def solve_again(system: System, solution: Solution) -> Array:
    """From the state that `solution` holds."""
    if len(system.given) + len(system.offset) > _FITS_CACHE and system.count > 1:
        is_early = np.arange(system.count) < system.count // 2
        return solve_some(solve_again, system, solution, is_early) | solve_some(
            solve_again, system, solution, ~is_early
        )
    box = Box(system)
    solved = descend(system, solution)
    if not solved.all():
        solution.multipliers[~solved[system.rows.labels]] = 0
        solved |= solve_some(partial(descend, uses_pivots=True), system, solution, ~solved)
    # Beside 0 the report leaves no room for rounding.
    size = system.variables.largest(abs(system.moves(solution.values)))[system.variables.labels]
    solution.values[abs(solution.values) < _DUST * size * system.spread] = 0
    solution.values = box.clipped(solution.values)
    return solved


def restart(system: System, solution: Solution, attempt: int) -> Array:
    """From another point: the given one may be outside a function's domain, or have no slope to follow."""
    size = system.variables.largest(abs(system.scaled(system.given)))
    size[size == 0] = 1
    reach = size[system.variables.labels] * system.spread * min(0.01 * 10**attempt, attempt + 1)
    pushes = np.random.default_rng(attempt).uniform(-1, 1, len(reach)) * reach
    box = Box(system)
    inset = np.minimum(abs(pushes), (box.high - box.low) / 2)
    start = (
        np.where(system.spread > 0, abs(system.given), system.given) + abs(pushes)
        if attempt % 2
        else system.given + pushes
    )
    solution.values = np.clip(start, box.low + inset, box.high - inset)
    return solve_again(system, solution)
