"""Chains f(x[i]) <= f(x[i+1]), where f is monotone or turns once, by pooling adjacent violators.

Where f turns, what is ordered is each value's level: √|f − f(turn)|, which is nearly its distance from the
turn, on whichever side it lies. Pooling the levels is repeated as they are linearised anew.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from pgnn_dsl.runtime.projection.solvers.pooling import pool, walk
from pgnn_dsl.runtime.projection.system import Array, Block, Groups, Solution, System

_GRID = 1000
_MOST_ROUNDS = 40
_ACCURACY = 1e-13


class _Curve:
    """The f of a block whose formula is f(v0) − f(v1)."""

    def __init__(self, block: Block) -> None:
        self._block = replace(block, constants=[each[:1] for each in block.constants])

    def rise(self, values: Array, base: float) -> Array:
        return self._block.evaluate(
            [self._block.formula.body], np.stack([values, np.full_like(values, base)])
        )[0]

    def slope(self, values: Array) -> Array:
        return self._block.evaluate(self._block.formula.slopes[:1], np.atleast_1d(values)[None])[0]

    def fits(self, grid: Array) -> bool:
        """Whether the formula, a sum of g(v0) and h(v1), has this form on the grid."""
        formula = self._block.formula
        value, first, second = self._block.evaluate([formula.body, *formula.slopes], np.stack([grid, grid]))
        return not (abs(value) + abs(grid * (first + second)) > 1e-13 * abs(grid * first).max()).any()


def order_chains(system: System, solution: Solution) -> Array:
    """Solves the problems whose other rows hold once their chains are in order. The rest get a start."""
    is_ordered = np.zeros(len(system.given), dtype=bool)
    is_met = np.zeros(len(system.offset), dtype=bool)
    for block in filter(_may_be_chain, system.blocks):
        is_link = (system.spread[block.reads] > 0).all(0) & ~is_ordered[block.reads].any(0)
        is_link &= ~system.is_equality[block.rows] & (system.offset[block.rows] == 0)
        is_link &= np.isfinite(system.given[block.reads]).all(0)
        links = np.flatnonzero(is_link)
        variables, leaving = walk(block.reads[0, links], block.reads[1, links], len(system.given))
        if len(variables):
            rows = np.where(leaving >= 0, block.rows[links][leaving], -1)
            is_done = _order(_Curve(block), system, solution, variables, rows)
            is_ordered[variables[is_done]] = is_met[rows[is_done & (rows >= 0)]] = True
    if not is_met.any():
        return np.zeros(system.count, dtype=bool)
    is_unmet = ~is_met
    if is_unmet.any():
        is_unmet &= ~(system.evaluate(solution.values)[1] <= 0) | system.is_equality
    return ~system.rows.any(is_unmet)


def _may_be_chain(block: Block) -> bool:
    formula = block.formula
    if block.is_definition or len(block.reads) != 2 or (1, 0) in formula.curvatures or formula.has_branches:
        return False
    return all(bool((each == each[0]).all()) for each in block.constants)


def _order(curve: _Curve, system: System, solution: Solution, variables: Array, rows: Array) -> Array:
    """`variables` lists the chains end to end, and `rows` ties each to the next. Says which are done."""
    given, weights, is_last = system.given[variables], system.spread[variables] ** -2.0, rows < 0
    starts = np.flatnonzero(np.roll(is_last, 1))
    chains = Groups(np.cumsum(np.roll(is_last, 1)) - 1, len(starts))
    low, high = np.minimum.reduceat(given, starts), np.maximum.reduceat(given, starts)
    even = np.linspace(low.min(), high.max(), _GRID)
    grid = np.unique(np.concatenate([even, given[:: 1 + len(given) // _GRID]]))
    is_done, values = np.zeros(len(given), dtype=bool), given.copy()
    if not curve.fits(grid):
        return is_done
    signs = np.sign(curve.slope(grid))
    grid, signs = grid[signs != 0], signs[signs != 0]
    if not len(grid):
        return is_done
    turns = np.flatnonzero(signs[:-1] != signs[1:])  # Each lies between this point of the grid and the next.
    first, last = np.searchsorted(grid[turns + 1], low), np.searchsorted(grid[turns], high, side="right")

    direction = signs[np.append(turns, -1)[first]]
    chosen = ((first == last) & np.isfinite(direction))[chains.labels]
    direction = direction[chains.labels[chosen]]
    values[chosen] = direction * pool(direction * given[chosen], weights[chosen], is_last[chosen])
    is_done |= chosen
    is_tied = values == np.roll(values, -1)
    for turn in np.unique(first[last == first + 1]):
        if signs[turns[turn]] * signs[turns[turn] + 1] == -1:
            chosen = ((first == turn) & (last == turn + 1))[chains.labels]
            around = grid[turns[turn] : turns[turn] + 2]
            found = _fold(curve, around, given[chosen], weights[chosen], is_last[chosen])
            values[chosen], is_tied[chosen], is_done[chosen] = found

    is_done = ~chains.any(~is_done)[chains.labels]
    is_tied &= ~is_last & is_done
    solution.values[variables[is_done]] = values[is_done]
    solution.active[rows[is_tied]] = True
    solution.multipliers[rows[is_tied]] = _multipliers(curve, values, weights * (given - values), is_tied)[
        is_tied
    ]
    return is_done


def _fold(
    curve: _Curve, around: Array, given: Array, weights: Array, is_last: Array
) -> tuple[Array, Array, Array]:
    """The values of chains across a turn, whether each is level with the next, and whether it has settled."""
    turn = brentq(lambda at: curve.slope(at)[0], *around, xtol=1e-300, rtol=1e-15, disp=False)
    direction = -np.sign(curve.slope(around[0])[0])  # Levels fall towards a peak, and rise from a trough.
    reach = abs(given - turn).max()
    near = 1e-6 * reach  # Closer to the turn, f is mostly rounding error, and a parabola serves better.
    rate_at_turn = np.sqrt(abs(np.diff(curve.slope(turn + np.array([-near, near])))[0]) / (4 * near))
    values, is_tied, is_settled = (
        given.copy(),
        np.zeros(len(given), dtype=bool),
        np.zeros(len(given), dtype=bool),
    )
    going = np.arange(len(given))
    for _ in range(_MOST_ROUNDS):
        at, wanted, ends = values[going], given[going], is_last[going]
        level = np.sqrt(abs(curve.rise(at, turn)))
        rate = abs(curve.slope(at)) / (2 * level)
        is_near = abs(at - turn) < near
        level[is_near], rate[is_near] = rate_at_turn * abs(at[is_near] - turn), rate_at_turn
        side = np.where(at < turn, -1, 1)
        target = level + rate * side * (wanted - at)
        pooled = np.maximum(direction * pool(direction * target, weights[going] / rate**2, ends), 0)
        change = side * (pooled - level) / rate
        values[going], is_tied[going] = at + change, pooled == np.roll(pooled, -1)
        chains = Groups(np.cumsum(np.roll(ends, 1)) - 1, int(ends.sum()))
        error = chains.largest(abs(change))[chains.labels]
        is_settled[going] = error <= _ACCURACY * (reach + abs(turn))
        going = going[~is_settled[going] & np.isfinite(error)]
        if not len(going):
            break
    return values, is_tied, is_settled


def _multipliers(curve: _Curve, values: Array, pull: Array, is_tied: Array) -> Array:
    """Each link of a pool carries what pulls on the values before it."""
    carried = np.cumsum(np.nan_to_num(pull / curve.slope(values), posinf=0, neginf=0))
    is_first = ~np.roll(is_tied, 1)
    return carried - np.append(0, carried[:-1])[is_first][np.cumsum(is_first) - 1]
