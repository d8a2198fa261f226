"""The derivative of the nearest point, by the implicit function theorem on its optimality conditions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pgnn_dsl.runtime.projection.linearization import Linearization
from pgnn_dsl.runtime.projection.solvers.active_set import settle
from pgnn_dsl.runtime.projection.solvers.quadratic import Quadratic
from pgnn_dsl.runtime.projection.system import Array, Groups, Solution, System


@dataclass(frozen=True, eq=False)
class Piece:
    """The problems of a system whose solution is a part of the result."""

    system: System
    solution: Solution
    problems: Array

    def pull_back(self, gradient: Array) -> list[Tensor]:
        """Turns the gradient by the result's elements into that by the given ones, in place.

        Returns terms whose sum has the gradient by everything else that the constraints read.
        """
        problems = self.problems & self.system.rows.any(self.solution.active)
        if not problems.any():
            return []
        system, variables, rows = self.system.take(problems)
        solution, is_element = self.solution.take(variables, rows), system.element >= 0
        system = solution.eased(system)
        model = Linearization(system, *system.evaluate(solution.values))
        multipliers, active = _holding(model, solution)
        pull = np.where(is_element, gradient[system.element], 0)
        shift, weights = _respond(model, multipliers, active, pull * model.scales)
        gradient[system.element[is_element]] = system.scaled(shift)[is_element]
        return list(_terms(model, active, multipliers, shift * model.scales, weights / model.lengths))


def _holding(model: Linearization, solution: Solution) -> tuple[Array, Array]:
    """The multipliers and the active rows, with a piece for each maximum."""
    system = model.system
    multipliers, is_equality, is_left_out = model.roles(solution.multipliers * solution.active)
    active = (solution.active & ~is_left_out) | (system.is_kink & (is_equality | (model.residuals == 0)))
    return multipliers, active


def _respond(model: Linearization, multipliers: Array, active: Array, pull: Array) -> tuple[Array, Array]:
    """How the point and the multipliers give way to a pull, if the active rows stay active."""
    system = model.system
    size = system.variables.largest(abs(pull))
    size[size == 0] = 1
    kept = np.concatenate([np.ones(len(pull), dtype=bool), active])
    count = np.count_nonzero(active)
    problem = Quadratic(
        model.matrix(multipliers)[kept][:, kept],
        np.pad(-pull / size[system.variables.labels], (0, count)),
        system.variables,
        Groups(system.rows.labels[active], system.count),
        system.is_defined,
        is_equality=np.ones(count, dtype=bool),
        noise=np.zeros(count),
        allowance=np.zeros(count),
        damping=np.zeros(system.count),
        state=np.zeros(len(pull) + count),
        active=np.ones(count, dtype=bool),
    )
    is_solved = settle(problem, 0)
    if not is_solved.all():
        problem = replace(problem, uses_pivots=True)
        problem.state[(~is_solved & np.isfinite(size))[problem.unknowns.labels]] = 0
        problem.solve_some(~is_solved & np.isfinite(size), settle, 0)
    weights = np.zeros(len(active))
    weights[active] = problem.multipliers
    return problem.step * size[system.variables.labels], weights * size[system.rows.labels]


def _terms(
    model: Linearization, active: Array, multipliers: Array, shift: Array, weights: Array
) -> Iterator[Tensor]:
    for block in model.system.blocks:
        if block.data.functions or any(each.requires_grad for each in block.constants):
            block = block.take(np.flatnonzero(active[block.rows]))
            factors = [weights[block.rows], *(multipliers[block.rows] * shift[block.reads])]
            values = block.tensors([block.formula.body, *block.formula.slopes], model.values[block.reads])
            for factor, value in zip(factors, values, strict=True):
                yield -(torch.from_numpy(factor).to(value.device) * value).sum()
