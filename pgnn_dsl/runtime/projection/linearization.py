"""A system's derivatives at one point, scaled so that variables and rows are all of a size."""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array

from pgnn_dsl.runtime.projection.system import Array, System

_NEGLIGIBLE = 1e-6


class Linearization:
    def __init__(self, system: System, values: Array, residuals: Array) -> None:
        self.system, self.values, self.residuals = system, values, residuals
        self.slopes = [
            _finite(block.evaluate(block.formula.slopes, values[block.reads])) for block in system.blocks
        ]
        # Where all slopes vanish the variable still has to follow its definition.
        self.scales, lengths = self.passed_on(system.spread)
        defining = np.flatnonzero(system.defines >= 0)
        self.scales[system.is_defined & (self.scales == 0)] = 1e-30
        lengths[defining] = self.scales[system.defines[defining]]
        self.lengths = np.where(lengths > 0, lengths, 1)  # Of each row's gradient.

    def passed_on(self, changes: Array) -> tuple[Array, Array]:
        """The typical change of each variable and each row, if the free variables change by so much."""
        system = self.system
        changes, by_row = changes.copy(), np.zeros(len(system.offset))
        for block, slopes in zip(system.blocks, self.slopes, strict=True):
            rows = block.rows[block.starts]
            squares = np.square(slopes * changes[block.reads]).sum(0)
            by_row[rows] = np.sqrt(np.add.reduceat(squares, block.starts))
            if block.is_definition:
                np.maximum.at(changes, system.defines[rows], by_row[rows])
        return changes, by_row

    @cached_property
    def noise(self) -> Array:
        """Each scaled row's rounding error, as a multiple of the precision."""
        sizes = np.where(self.system.spread > 0, abs(self.values), 0)
        system, by_row = self.system, np.zeros(len(self.lengths))
        for block, slopes in zip(system.blocks, self.slopes, strict=True):
            rows = block.rows[block.starts]
            by_row[rows] = np.add.reduceat(abs(slopes * sizes[block.reads]).sum(0), block.starts)
            if block.is_definition:
                np.maximum.at(sizes, system.defines[rows], by_row[rows])
        return by_row / self.lengths

    @cached_property
    def is_top(self) -> Array:
        """Marks the largest piece of each maximum; the first, at a tie."""
        is_top = self.system.is_kink & (self.residuals == 0)
        tops = np.flatnonzero(is_top)
        is_top[np.delete(tops, np.unique(self.system.defines[tops], return_index=True)[1])] = False
        return is_top

    def pulled_back(self, weights: Array, shares: Array) -> tuple[Array, Array]:
        """Completes the weights of the constraints' rows with those of the definitions, by the chain rule.

        A maximum's pieces divide its weight by their `shares`. Also gives each variable's weight.
        """
        system = self.system
        weights, pull = weights.copy(), np.zeros(len(self.values))
        if not any(block.is_definition for block in system.blocks):
            return weights, pull
        for block, slopes in zip(system.blocks[::-1], self.slopes[::-1], strict=True):
            if block.is_definition:
                weights[block.rows] = shares[block.rows] * pull[system.defines[block.rows]]
            np.add.at(pull, block.reads.ravel(), (slopes * weights[block.rows]).ravel())
        return weights, pull

    def roles(self, multipliers: Array) -> tuple[Array, Array, Array]:
        """Multipliers that fit this point, the rows that are equalities here, and those that are left out.

        A maximum that the constraints push down only has to stay above each piece, and may end in a corner.
        One that they push up follows its largest piece.
        """
        system, is_kink, is_top = self.system, self.system.is_kink, self.is_top
        if not is_kink.any():
            return self.pulled_back(multipliers, np.ones(len(is_kink)))[0], system.is_equality, is_kink
        kinks = np.flatnonzero(is_kink)
        maxima = system.defines[kinks]
        shares = np.where(is_kink, 0.0, 1.0)
        shares[kinks] = np.maximum(multipliers[kinks], 0) + 1e-200 * is_top[kinks]
        shares[kinks] /= np.bincount(maxima, shares[kinks])[maxima]
        pull = self.pulled_back(multipliers, shares)[1][maxima]
        needs = np.where(system.violations(self.residuals) > 0, np.sign(self.residuals), 0)
        needs = (needs + _NEGLIGIBLE * ~system.is_equality) / self.lengths
        follows = is_kink.copy()
        follows[kinks] = (
            np.where(pull != 0, pull, self.pulled_back(needs, np.ones(len(is_kink)))[1][maxima]) <= 0
        )
        multipliers = self.pulled_back(multipliers, np.where(follows, is_top, shares))[0]
        return multipliers, system.is_equality | (follows & is_top), follows & ~is_top

    def bends(self, change: Array) -> Array:
        """Each row's second-order term along this change."""
        found = np.zeros(len(self.lengths))
        for block in self.system.blocks:
            if curvatures := block.formula.curvatures:
                along, values = (
                    change[block.reads],
                    block.evaluate(list(curvatures.values()), self.values[block.reads]),
                )
                terms = (
                    each * along[i] * along[j] / (1 + (i == j))
                    for (i, j), each in zip(curvatures, _finite(values), strict=True)
                )
                np.add.at(found, block.rows, sum(terms))
        return found

    def matrix(self, multipliers: Array) -> csr_array:
        """[[W, Jᵀ], [J, −softness]], scaled, with all its diagonal stored. W is the Lagrangian's Hessian."""
        system, scales = self.system, self.scales
        first_row, size = len(scales), len(scales) + len(self.lengths)
        defining = np.flatnonzero(system.defines >= 0)
        halves = [(first_row + defining, system.defines[defining], np.full(len(defining), -1.0))]
        diagonal = np.concatenate([1.0 - system.is_defined, -system.softness / self.lengths**2])
        for block, slopes in zip(system.blocks, self.slopes, strict=True):
            reads, curvatures = block.reads, block.formula.curvatures
            scaled = slopes * scales[reads] / self.lengths[block.rows]
            halves.append((np.tile(first_row + block.rows, len(reads)), reads.ravel(), scaled.ravel()))
            if curvatures and (weights := multipliers[block.rows]).any():
                bends = _finite(weights * block.evaluate(list(curvatures.values()), self.values[reads]))
                for (i, j), bend in zip(curvatures, bends, strict=True):
                    bend = bend * scales[reads[i]] * scales[reads[j]]
                    if i == j:
                        np.add.at(diagonal, reads[i], bend)
                    else:
                        halves.append((reads[i], reads[j], bend))
        rows, columns, entries = zip(*halves, strict=True)
        along = np.arange(size)
        places = (
            np.concatenate([*rows, *columns, along], dtype=np.int32),
            np.concatenate([*columns, *rows, along], dtype=np.int32),
        )
        return coo_array((np.concatenate([*entries, *entries, diagonal]), places), shape=(size, size)).tocsr()


def _finite(derivatives: Array) -> Array:
    """They are not finite in a branch that is not taken, and at the end of a function's domain."""
    derivatives[~np.isfinite(derivatives)] = 0
    return derivatives
