"""Small linear problems, by Goldfarb and Idnani's method: take in the worst row, and let go of others.

The active rows' Gram matrix is kept as a dense Cholesky factor, so the cost is cubic in the variables.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array

from pgnn_dsl.runtime.projection.linearization import Linearization
from pgnn_dsl.runtime.projection.solvers.compiling import compiled
from pgnn_dsl.runtime.projection.system import Array, Solution, System

_MOST_VARIABLES = 100
_DEPENDENT = 1e-10  # A unit row's squared distance from the span of the others.
_ACCURACY = 1e-14

Rows = tuple[Array, Array, Array]  # A sparse matrix: where each row starts, the columns and the entries.


def is_small(system: System) -> Array:
    return (system.variables.total(system.spread > 0) <= _MOST_VARIABLES) & system.is_linear


def take_in(system: System, solution: Solution) -> Array:
    # Rows are computed from 0, or the result would have the rounding error of the given point.
    model = Linearization(system, *system.evaluate(np.where(system.spread > 0, 0, system.given)))
    rows = np.flatnonzero(system.defines < 0)
    rows = rows[np.argsort(system.rows.labels[rows], kind="stable")]
    matrix = _gradients(model, rows)
    lengths = np.sqrt(matrix.power(2).sum(1))
    lengths[lengths == 0] = 1
    entries = matrix.data / np.repeat(lengths, np.diff(matrix.indptr))
    point, multipliers = system.scaled(system.given), np.zeros(len(rows))
    offsets = model.residuals[rows] / lengths
    sizes = system.variables.largest(abs(point)) + system.rows.largest(
        system.violations(model.residuals) / model.lengths
    )
    ends = np.cumsum(np.bincount(system.rows.labels[rows], minlength=system.count))
    solved = np.zeros(system.count, dtype=bool)
    _solve_all(
        (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), entries),
        offsets,
        system.is_equality[rows],
        ends,
        sizes,
        (point, multipliers, solved),
        (
            np.zeros(len(point)),
            np.zeros((_MOST_VARIABLES + 3, _MOST_VARIABLES + 1)),
            np.zeros(_MOST_VARIABLES + 1, dtype=np.int64),
        ),
    )
    solved &= ~system.rows.any(~np.isfinite(model.residuals)) & np.isfinite(system.variables.total(point))
    values = np.where(point == system.scaled(system.given), system.given, point * system.spread)
    np.copyto(solution.values, values, where=solved[system.variables.labels])
    is_done = solved[system.rows.labels[rows]]
    rows, multipliers = rows[is_done], (multipliers / lengths)[is_done]
    solution.multipliers[rows], solution.active[rows] = (
        multipliers,
        system.is_equality[rows] | (multipliers > 0),
    )
    return solved


def _gradients(model: Linearization, rows: Array) -> csr_array:
    """Of these rows, by the free variables in their spreads."""
    system = model.system
    places = np.concatenate([np.tile(block.rows, len(block.reads)) for block in system.blocks])
    columns = np.concatenate([block.reads.ravel() for block in system.blocks])
    entries = np.concatenate([each.ravel() for each in model.slopes])
    whole = csr_array((entries, (places, columns)), shape=(len(system.offset), len(system.given)))
    found, defining = whole[rows], np.flatnonzero(system.defines >= 0)
    if len(defining):
        to_rows = csr_array(
            (np.ones(len(defining)), (system.defines[defining], defining)), shape=whole.shape[::-1]
        )
        substitution = to_rows @ whole + diags_array(1.0 - system.is_defined)
        while system.is_defined[found.indices].any():
            found = found @ substitution
    found.data *= system.spread[found.indices]
    return found


@compiled
def _solve_all(
    rows: Rows, offsets: Array, is_equality: Array, ends: Array, sizes: Array, results: tuple, work: tuple
) -> None:
    point, multipliers, solved = results
    dense, factor, active = work
    shares, along = factor[-1], factor[-2]
    first = 0
    for problem in range(len(ends)):
        count, last = 0, ends[problem]
        row, sign = -1, 1.0
        for _ in range(20 * (last - first)):
            if row < 0:
                worst = _ACCURACY * sizes[problem]
                for other in range(first, last):
                    value = offsets[other] + _dot(rows, other, point)
                    if multipliers[other] == 0 and (abs(value) if is_equality[other] else value) > worst:
                        row, sign, worst = other, 1.0 if value > 0 else -1.0, abs(value)
                if row < 0:
                    solved[problem] = True
                    break
            # The new row is `shares` of the active ones, and a remainder along which the point can move.
            _add(rows, row, 1.0, dense)
            for k in range(count):
                shares[k] = _dot(rows, active[k], dense)
            _add(rows, row, -1.0, dense)
            remainder = 1 - _solve(factor, count, shares, along)
            step = (
                abs(offsets[row] + _dot(rows, row, point)) / remainder if remainder > _DEPENDENT else np.inf
            )
            leaving = -1
            for k in range(count):
                rate = sign * shares[k]
                if not is_equality[active[k]] and rate > 1e-12 and multipliers[active[k]] < step * rate:
                    leaving, step = k, multipliers[active[k]] / rate
            if not step < np.inf or (leaving < 0 and count == len(active) - 1):
                break
            for k in range(count):
                multipliers[active[k]] -= sign * step * shares[k]
                _add(rows, active[k], sign * step * shares[k], point)
            multipliers[row] += sign * step
            _add(rows, row, -sign * step, point)
            if leaving >= 0:
                multipliers[active[leaving]] = 0
                count -= 1
                _drop(factor, active, count, leaving)
            else:
                along[count] = remainder**0.5
                for k in range(count + 1):
                    factor[count, k] = along[k]
                active[count], count, row = row, count + 1, -1
        for _ in range(2):  # Takes out the rounding error that the steps have left in the active rows.
            for k in range(count):
                shares[k] = offsets[active[k]] + _dot(rows, active[k], point)
            _solve(factor, count, shares, along)
            for k in range(count):
                _add(rows, active[k], -shares[k], point)
        first = last


@compiled
def _dot(rows: Rows, row: int, vector: Array) -> float:
    starts, columns, entries = rows
    total = 0.0
    for at in range(starts[row], starts[row + 1]):
        total += entries[at] * vector[columns[at]]
    return total


@compiled
def _add(rows: Rows, row: int, amount: float, vector: Array) -> None:
    starts, columns, entries = rows
    for at in range(starts[row], starts[row + 1]):
        vector[columns[at]] += amount * entries[at]


@compiled
def _solve(factor: Array, count: int, right: Array, half: Array) -> float:
    """Leaves (L Lᵀ)⁻¹ right in `right` and L⁻¹ right in `half`, and returns the latter's squared length."""
    total = 0.0
    for i in range(count):
        value = right[i]
        for j in range(i):
            value -= factor[i, j] * half[j]
        half[i] = right[i] = value / factor[i, i]
        total += half[i] * half[i]
    for i in range(count - 1, -1, -1):
        right[i] = value = right[i] / factor[i, i]
        for j in range(i):
            right[j] -= factor[i, j] * value
    return total


@compiled
def _drop(factor: Array, active: Array, count: int, leaving: int) -> None:
    """Removes a row, leaving `count`, and rotates the factor back into a triangle."""
    for i in range(leaving, count):
        active[i] = active[i + 1]
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    for j in range(leaving, count):
        length = (factor[j, j] * factor[j, j] + factor[j, j + 1] * factor[j, j + 1]) ** 0.5
        cosine, sine = factor[j, j] / length, factor[j, j + 1] / length
        for i in range(j, count):
            left, right = factor[i, j], factor[i, j + 1]
            factor[i, j], factor[i, j + 1] = cosine * left + sine * right, cosine * right - sine * left
