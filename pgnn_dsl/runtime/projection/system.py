"""Constraints written out over numbered variables, as many independent problems side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from sympy import Expr
from torch import Tensor

from pgnn_dsl.runtime.plain.lowering import Data
from pgnn_dsl.runtime.projection.formula import Formula

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Groups:
    """The problem that each of some items belongs to."""

    labels: Array
    count: int

    def largest(self, values: Array) -> Array:
        """In each problem; at least 0, and NaN if any is."""
        found = np.zeros(self.count)
        np.maximum.at(found, self.labels, values)
        return found

    def total(self, values: Array) -> Array:
        return np.bincount(self.labels, values, self.count)

    def any(self, holds: Array) -> Array:
        return np.bincount(self.labels[holds], minlength=self.count) > 0

    def take(self, problems: Array) -> tuple[Array, Groups]:
        """The items of the problems that are marked, and their groups."""
        items = np.flatnonzero(problems[self.labels])
        return items, Groups((np.cumsum(problems) - 1)[self.labels[items]], int(problems.sum()))


@dataclass(frozen=True, eq=False)
class Block:
    """A formula at many points. The values of consecutive points with the same row are added up."""

    formula: Formula
    reads: Array  # For each variable of the formula, the system's variable at each point.
    constants: list[Tensor]  # Each has a value for each point, or one for all.
    rows: Array
    is_definition: bool
    data: Data  # For its device and its externs.

    @cached_property
    def starts(self) -> Array:
        """The first point of each row."""
        return np.flatnonzero(np.diff(self.rows, prepend=-1))

    def tensors(self, exprs: Iterable[Expr], arguments: Array) -> Iterator[Tensor]:
        """Expressions of its formula, where its variables have these values."""
        data = self.data
        named = {f"v{k}": torch.from_numpy(each).to(data.device) for k, each in enumerate(arguments)}
        named |= {f"c{k}": each for k, each in enumerate(self.constants)}
        return map(data.on({(name, ()): each for name, each in named.items()}).frame({}).tensor, exprs)

    def evaluate(self, exprs: list[Expr], arguments: Array) -> Array:
        found = np.empty((len(exprs), arguments.shape[1]))
        with torch.no_grad():
            for row, tensor in zip(found, self.tensors(exprs, arguments), strict=True):
                row[:] = tensor.detach().cpu().numpy()
        return found

    def take(self, points: Array) -> Block:
        index = torch.from_numpy(points).to(self.data.device)
        constants = [each if len(each) == 1 else each[index] for each in self.constants]
        return replace(self, reads=self.reads.take(points, 1), constants=constants, rows=self.rows[points])


@dataclass(frozen=True, eq=False)
class System:
    """Each row is 0, or at most 0. The nearest point has the least sum of ((value − given) / spread)².

    A reduction or a maximum is a variable too, which keeps the derivatives sparse. It is the largest of the
    rows that define it, in blocks that come before those that read it.
    """

    blocks: list[Block]
    variables: Groups
    given: Array
    spread: Array  # 0 for a variable that is defined, or fixed.
    element: Array  # Its place among the elements of the adjusted inputs, or -1.
    rows: Groups
    is_equality: Array
    defines: Array  # The variable, or -1 for the row of a constraint.
    instance: Array  # Its place among the instances of all constraints, or -1.
    is_radicand: Array  # Whether it defines the square of a norm.
    offset: Array  # Added to the row.
    softness: Array  # If positive, the row is a spring: its violation² / softness adds to the distance².
    epsilon: float  # The precision of the inputs.

    @property
    def count(self) -> int:
        return self.variables.count

    @cached_property
    def is_defined(self) -> Array:
        return np.bincount(self.defines[self.defines >= 0], minlength=len(self.given)) > 0

    @cached_property
    def is_kink(self) -> Array:
        """For each row, whether it is one of the pieces of a maximum."""
        return (self.defines >= 0) & ~self.is_equality

    @cached_property
    def is_domain(self) -> Array:
        """For each row, whether it keeps the argument of a root or a logarithm from going negative."""
        return (self.defines < 0) & (self.instance < 0)

    @cached_property
    def is_curved(self) -> bool:
        return any(block.formula.curvatures for block in self.blocks)

    @cached_property
    def is_linear(self) -> bool:
        return all(block.formula.is_linear for block in self.blocks) and not self.is_kink.any()

    def take(self, problems: Array) -> tuple[System, Array, Array]:
        """The problems that are marked, and which of the variables and rows they have."""
        if problems.all():
            return self, np.arange(len(self.given)), np.arange(len(self.offset))
        (variables, by_variable), (rows, by_row) = self.variables.take(problems), self.rows.take(problems)
        new_variable, new_row = _renumbering(variables, len(self.given)), _renumbering(rows, len(self.offset))
        blocks = [block.take(np.flatnonzero(new_row[block.rows] >= 0)) for block in self.blocks]
        part = System(
            [
                replace(block, reads=new_variable[block.reads], rows=new_row[block.rows])
                for block in blocks
                if len(block.rows)
            ],
            by_variable,
            self.given[variables],
            self.spread[variables],
            self.element[variables],
            by_row,
            self.is_equality[rows],
            new_variable[self.defines[rows]],
            self.instance[rows],
            self.is_radicand[rows],
            self.offset[rows],
            self.softness[rows],
            self.epsilon,
        )
        return part, variables, rows

    def evaluate(self, values: Array) -> tuple[Array, Array]:
        """`values` with the defined variables worked out from the others, and each row's residual."""
        values, residuals = values.copy(), self.offset.copy()
        values[self.is_defined] = -np.inf
        for block in self.blocks:
            found = block.evaluate([block.formula.body], values[block.reads])[0]
            rows = block.rows[block.starts]
            residuals[rows] += found if len(rows) == len(found) else np.add.reduceat(found, block.starts)
            if block.is_definition:
                np.maximum.at(values, self.defines[rows], residuals[rows])
        rows = np.flatnonzero(self.defines >= 0)
        residuals[rows] -= values[self.defines[rows]]
        return values, residuals

    def violations(self, residuals: Array) -> Array:
        return np.where(self.is_equality, abs(residuals), np.maximum(residuals, 0))

    def is_finite(self, values: Array, residuals: Array) -> Array:
        """For each problem."""
        return np.isfinite(
            self.rows.largest(self.violations(residuals)) + self.variables.largest(abs(self.moves(values)))
        )

    def scaled(self, changes: Array) -> Array:
        """As the distance counts them."""
        return np.divide(changes, self.spread, out=np.zeros(len(changes)), where=self.spread > 0)

    def moves(self, values: Array) -> Array:
        return self.scaled(values - self.given)


@dataclass(eq=False)
class Solution:
    """A system's state, which solvers start from and change in place."""

    values: Array
    multipliers: Array
    active: Array  # The rows that hold the point back.
    easing: Array  # Added to rows, to round off the corners that the point is in.

    @classmethod
    def at(cls, system: System, values: Array) -> Solution:
        count = len(system.offset)
        return cls(values.copy(), np.zeros(count), system.is_equality.copy(), np.zeros(count))

    def eased(self, system: System) -> System:
        return replace(system, offset=system.offset + self.easing) if self.easing.any() else system

    def take(self, variables: Array, rows: Array) -> Solution:
        return Solution(self.values[variables], self.multipliers[rows], self.active[rows], self.easing[rows])

    def put(self, part: Solution, variables: Array, rows: Array) -> None:
        self.values[variables], self.multipliers[rows] = part.values, part.multipliers
        self.active[rows], self.easing[rows] = part.active, part.easing


Solver = Callable[[System, Solution], Array]


def solve_some(solver: Solver, system: System, solution: Solution, problems: Array) -> Array:
    """Runs a solver on the problems that are marked, and says which of all it has solved."""
    solved = problems.copy()
    if problems.any():
        part, variables, rows = system.take(problems)
        state = solution.take(variables, rows)
        solved[problems] = solver(part, state)
        solution.put(state, variables, rows)
    return solved


def _renumbering(kept: Array, length: int) -> Array:
    """With one more entry, so that -1 stays -1."""
    new = np.full(length + 1, -1)
    new[kept] = np.arange(len(kept))
    return new
