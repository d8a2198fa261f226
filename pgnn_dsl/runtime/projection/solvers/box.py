"""Bounds on single variables, which are met exactly by clipping."""

import numpy as np

from pgnn_dsl.runtime.projection.system import Array, Solution, System


class Box:
    """The rows that are linear in one element."""

    def __init__(self, system: System) -> None:
        self._system = system
        self.low, self.high = np.full((2, len(system.given)), [[-np.inf], [np.inf]])
        self.is_bound = np.zeros(len(system.offset), dtype=bool)
        self._found = []
        for block in system.blocks:
            formula = block.formula
            if block.is_definition or len(block.reads) != 1 or not formula.is_linear:
                continue
            value, slope = block.evaluate([formula.body, *formula.slopes], np.zeros(block.reads.shape))
            bound = -(value + system.offset[block.rows]) / slope + 0.0  # Adding 0 clears the sign of −0.
            is_bound = np.isfinite(bound) & (system.spread[block.reads[0]] > 0)
            rows, variables, slope, bound = (
                each[is_bound] for each in (block.rows, *block.reads, slope, bound)
            )
            is_equality = system.is_equality[rows]
            np.minimum.at(self.high, variables, np.where(is_equality | (slope > 0), bound, np.inf))
            np.maximum.at(self.low, variables, np.where(is_equality | (slope < 0), bound, -np.inf))
            self.is_bound[rows] = True
            self._found.append((rows, variables, slope, bound))

    def clipped(self, values: Array) -> Array:
        return np.clip(values, self.low, self.high)

    def solve(self, solution: Solution) -> Array:
        """The problems that have no other rows."""
        system = self._system
        is_whole = ~system.rows.any(~self.is_bound)
        np.copyto(solution.values, self.clipped(system.given), where=is_whole[system.variables.labels])
        self.hold(solution, system.given, is_whole)
        return is_whole & ~system.variables.any(self.low > self.high)

    def hold(self, solution: Solution, unclipped: Array, problems: Array) -> None:
        """Marks the bounds that hold these problems back. Derivatives do not need their multipliers."""
        for rows, variables, slope, bound in self._found:
            pushes = (slope * (unclipped[variables] - bound) > 0) & (solution.values[variables] == bound)
            solution.active[rows] |= pushes & problems[self._system.variables.labels[variables]]

    def pinned(self, active: Array) -> tuple[Array, Array]:
        """The active bounds, and their variables."""
        found = [np.stack([rows, variables])[:, active[rows]] for rows, variables, *_ in self._found]
        rows, variables = np.concatenate([np.empty((2, 0), dtype=np.int64), *found], axis=1)
        return rows, variables
