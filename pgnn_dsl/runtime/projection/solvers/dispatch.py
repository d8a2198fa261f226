"""Gives each problem to the fastest solver that its structure allows."""

from functools import partial

import numpy as np

from pgnn_dsl.runtime.projection.solvers.box import Box
from pgnn_dsl.runtime.projection.solvers.chain import order_chains
from pgnn_dsl.runtime.projection.solvers.dual import is_small, take_in
from pgnn_dsl.runtime.projection.solvers.homotopy import follow
from pgnn_dsl.runtime.projection.solvers.knapsack import has_one_row, share_out
from pgnn_dsl.runtime.projection.solvers.newton import DOUBTFUL, FAILED, SOLVED, Effort, descend
from pgnn_dsl.runtime.projection.system import Array, Solution, Solver, System, solve_some

_FITS_CACHE = 40_000  # Variables and rows.
_DUST = 1e-13
_QUICK = partial(descend, effort=Effort(steps=60, setbacks=2))
_STARTS = (  # From the given point, a distance of its own size, and random signs.
    lambda given, reach, signs: given + 0.05 * reach * signs,
    lambda given, reach, signs: 0.1 * reach,
    lambda given, reach, signs: abs(given) + reach,
    lambda given, reach, signs: -abs(given) - reach,
    lambda given, reach, signs: given + 3 * reach * signs,
)
RESTARTS = len(_STARTS)


def solve(system: System, solution: Solution) -> Array:
    box = Box(system)
    solved = box.solve(solution)
    solved |= solve_some(share_out, system, solution, has_one_row(system, box))
    solved |= solve_some(order_chains, system, solution, ~solved)
    solved |= solve_some(partial(_in_batches, take_in), system, solution, ~solved & is_small(system))
    return solved | solve_some(partial(_in_batches, _generally), system, solution, ~solved)


def resume(system: System, solution: Solution) -> Array:
    """From a point that is nearly right."""
    return _in_batches(lambda part, state: _QUICK(part, state) != FAILED, system, solution)


def restart(system: System, solution: Solution, attempt: int) -> Array:
    """From another point: the given one may be outside a function's domain, or have no slope to follow."""
    size = system.variables.largest(abs(system.scaled(system.given)))
    size[size == 0] = 1
    random = np.random.default_rng(attempt)
    reach = size[system.variables.labels] * system.spread * random.uniform(0.5, 1, len(system.given))
    start = _STARTS[attempt](system.given, reach, random.choice([-1, 1], len(reach)))
    box = Box(system)
    inset = np.minimum(0.1 * reach, (box.high - box.low) / 4)
    np.copyto(solution.values, np.clip(start, box.low + inset, box.high - inset), where=system.spread > 0)
    return _in_batches(follow, system, solution)


def _in_batches(solver: Solver, system: System, solution: Solution) -> Array:
    if len(system.given) + len(system.offset) > _FITS_CACHE and system.count > 1:
        is_early, half = np.arange(system.count) < system.count // 2, partial(_in_batches, solver)
        return solve_some(half, system, solution, is_early) | solve_some(half, system, solution, ~is_early)
    solved = solver(system, solution)
    _tidy(system, solution)
    return solved


def _generally(system: System, solution: Solution) -> Array:
    has_start = system.variables.any(system.moves(solution.values) != 0)
    status = _QUICK(system, solution)
    if system.is_linear:
        return status != FAILED
    # The start that a chain gave may have tied a value to one side of a turn, and a root has no slope at 0.
    is_open = (has_start & system.is_curved) | system.rows.any(system.is_domain & solution.active)
    status[is_open & (status == SOLVED)] = DOUBTFUL
    solved = status != FAILED
    for solver, problems in ((resume, has_start & (status != SOLVED)), (follow, status != SOLVED)):
        other = Solution.at(system, system.given)
        is_found = solve_some(solver, system, other, problems)
        distance, before = (
            system.variables.total(system.moves(each.values) ** 2) for each in (other, solution)
        )
        is_nearer = is_found & (~solved | (distance < (1 - 1e-9) * before))
        places = system.variables.take(is_nearer)[0], system.rows.take(is_nearer)[0]
        solution.put(other.take(*places), *places)
        solved |= is_found
    return solved


def _tidy(system: System, solution: Solution) -> None:
    """Puts values on 0 and on their bounds, beside which the report leaves no room for rounding."""
    size = system.variables.largest(abs(system.moves(solution.values)))[system.variables.labels]
    is_dust = abs(solution.values) < _DUST * size * system.spread
    has_margin = (system.offset > 0) & ~system.is_equality
    for block in system.blocks if has_margin.any() else ():
        is_dust[block.reads[:, has_margin[block.rows]]] = False
    solution.values = Box(system).clipped(np.where(is_dust, 0, solution.values))
