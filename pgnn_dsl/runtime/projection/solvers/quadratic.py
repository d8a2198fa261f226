"""Quadratic programs side by side, and the sparse linear systems that solve them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import qdldl
from scipy.sparse import csc_array, csr_array, diags_array
from scipy.sparse.linalg import SuperLU, splu

from pgnn_dsl.runtime.projection.system import Array, Groups

SLACK = 1e30  # The compliance of a row that does not hold the point back.

# Factors are those of a slightly softer system, which has them even if rows are redundant. Without pivots
# the two amounts must multiply to more than the precision. Iterating on the true system removes their effect.
_SOFT_VARIABLE, _SOFT_ROW, _SOFT_ROW_WITH_PIVOTS = 1.3e-6, 1.1e-8, 1e-20


@dataclass(eq=False)
class Quadratic:
    """Minimise ½ dᵀ(W + damping) d + gᵀd, where each row of c + J d is 0, or at most 0.

    `state` is d and then the rows' multipliers. Each problem is scaled so that its d is about 1.
    """

    matrix: csr_array  # [[W, Jᵀ], [J, 0]]
    vector: Array  # [g, c]
    variables: Groups
    rows: Groups
    is_defined: Array  # Variables that the objective leaves alone.
    is_equality: Array
    noise: Array  # Each row's rounding error here.
    allowance: Array  # By how much rows that contradict each other may be missed.
    damping: Array
    state: Array
    active: Array
    is_curved: bool = False  # Whether W may be indefinite.
    uses_pivots: bool = False

    @property
    def step(self) -> Array:
        return self.state[: len(self.is_defined)]

    @property
    def multipliers(self) -> Array:
        return self.state[len(self.is_defined) :]

    @cached_property
    def unknowns(self) -> Groups:
        return Groups(np.concatenate([self.variables.labels, self.rows.labels]), self.rows.count)

    @cached_property
    def factors(self) -> Factors:
        return Factors(self.matrix, self.variables, self.unknowns, self.is_defined, self.uses_pivots)

    def factor(self, compliance: Array) -> None:
        """Damps each problem that is not convex along the rows that are stiff."""
        for _ in range(40):
            self.factors.update(self.damping, compliance, counts_signs=self.is_curved)
            if not self.is_curved or not (concave := self.factors.concave()).any():
                return
            self.damping[concave] = np.maximum(3.1 * self.damping[concave], 0.11)

    def residuals(self, state: Array | None = None) -> tuple[Array, Array]:
        """The Lagrangian's gradient, and the rows' values."""
        found, size = self.vector + self.product(self.state if state is None else state), len(self.is_defined)
        return found[:size], found[size:]

    def product(self, state: Array) -> Array:
        found, size = self.matrix @ state, len(self.is_defined)
        if self.damping.any():
            found[:size] += self.damping[self.variables.labels] * state[:size]
        return found

    def solve_some(self, problems: Array, solver: Callable[..., Array], *options: int) -> Array:
        """Runs a solver on the problems that are marked, and says which of all it has solved."""
        if problems.all() or not problems.any():
            return solver(self, *options) if problems.any() else problems.copy()
        (variables, by_variable), (rows, by_row) = self.variables.take(problems), self.rows.take(problems)
        unknowns = np.concatenate([variables, len(self.is_defined) + rows])
        part = replace(
            self,
            matrix=self.matrix[unknowns][:, unknowns],
            vector=self.vector[unknowns],
            variables=by_variable,
            rows=by_row,
            is_defined=self.is_defined[variables],
            damping=self.damping[problems],
            state=self.state[unknowns],
            **{name: getattr(self, name)[rows] for name in ("is_equality", "noise", "allowance", "active")},
        )
        solved = problems.copy()
        solved[problems] = solver(part, *options)
        self.state[unknowns], self.active[rows], self.damping[problems] = (
            part.state,
            part.active,
            part.damping,
        )
        return solved


class Factors:
    """Of [[W + damping, Jᵀ], [J, −compliance]]. LU with pivots takes nearer rows than LDLᵀ, but is slower."""

    def __init__(
        self, matrix: csr_array, variables: Groups, unknowns: Groups, is_defined: Array, uses_pivots: bool
    ) -> None:
        self._matrix, self._variables, self._unknowns = matrix, variables, unknowns
        self._softness, self._uses_pivots = _SOFT_VARIABLE * is_defined, uses_pivots
        # The lower triangle by rows is the upper one by columns.
        is_lower = matrix.indices <= np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        starts = np.concatenate([[0], np.cumsum(is_lower)])[matrix.indptr]
        self._upper = csc_array((matrix.data[is_lower], matrix.indices[is_lower], starts), matrix.shape)
        self._places = starts[1:] - 1
        self._diagonal = self._upper.data[self._places]
        self._symmetric: qdldl.Solver | None = None
        self._pivoted: SuperLU | None = None
        self._current = np.empty(0)

    def update(self, damping: Array, compliance: Array, counts_signs: bool) -> None:
        wanted = np.concatenate([damping, compliance])
        if not counts_signs and np.array_equal(wanted, self._current):
            return
        self._current, added = wanted, damping[self._variables.labels] + self._softness
        if counts_signs or not self._uses_pivots:
            self._factor(np.concatenate([added, -compliance - _SOFT_ROW * self._give(damping)]), counts_signs)
        if self._uses_pivots:
            self._added = np.concatenate([added, -compliance - _SOFT_ROW_WITH_PIVOTS])
            self._pivoted = None

    def _give(self, damping: Array) -> Array | float:
        """How far each row moves under a unit force. Its softness has to be small beside that."""
        size = len(self._softness)
        stiffness = np.maximum(abs(self._diagonal[:size]) + damping[self._variables.labels], 1)
        if stiffness.max(initial=1) < 100:
            return 1.0
        give = (self._matrix.power(2) @ np.pad(1 / stiffness, (0, len(self._diagonal) - size)))[size:]
        return np.where(give > 0, give, 1)

    def _factor(self, added: Array, counts_signs: bool) -> None:
        # A pivot that is exactly 0 stops the work on every problem, so the diagonal is nudged off it.
        for nudge in (0, 1e-15, 1e-13, 1e-11, 1e-9, 1e-7):
            self._upper.data[self._places] = (self._diagonal + added) * (1 + nudge) + nudge * np.sign(added)
            try:
                if self._symmetric is None:
                    self._symmetric = qdldl.Solver(self._upper, upper=True)
                else:
                    self._symmetric.update(self._upper, upper=True)
            except RuntimeError:
                continue
            if not counts_signs:
                return
            _, self._pivots, self._order = self._symmetric.factors()
            if self._pivots.all():
                return

    def concave(self) -> Array:
        """A problem is convex if it has a positive pivot for each variable."""
        unknowns = self._unknowns
        others = np.bincount(unknowns.labels[self._order[~(self._pivots < 0)]], minlength=unknowns.count)
        return others < np.bincount(self._variables.labels, minlength=unknowns.count)

    def solve(self, right: Array) -> Array:
        if not self._uses_pivots:
            return right * np.nan if self._symmetric is None else self._symmetric.solve(right)
        # Rows that are slack are scaled down, or they would all be chosen as pivots.
        scales = 1 / np.sqrt(np.maximum(abs(self._added), 1))
        if self._pivoted is None:
            scaled = diags_array(scales) @ (self._matrix + diags_array(self._added)) @ diags_array(scales)
            try:
                self._pivoted = splu(scaled.tocsc(), diag_pivot_thresh=0.1)
            except RuntimeError:  # It is singular.
                return right * np.nan
        return scales * self._pivoted.solve(scales * right)
