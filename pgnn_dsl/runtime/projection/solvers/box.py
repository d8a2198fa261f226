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
        is_alone = is_whole[system.variables.labels]
        np.copyto(solution.values, self.clipped(system.given), where=is_alone)
        for rows, variables, slope, bound in self._found:
            # The derivative needs only the rows that hold a variable, since these rows have no curvature.
            pushes = slope * (system.given[variables] - bound) > 0
            holds = system.is_equality[rows] | (pushes & (solution.values[variables] == bound))
            solution.active[rows] = np.where(is_alone[variables], holds, solution.active[rows])
        return is_whole
