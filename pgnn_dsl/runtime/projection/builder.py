"""Collects variables and rows, and finds the independent problems among them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from pgnn_dsl.runtime.plain.lowering import Data
from pgnn_dsl.runtime.projection.elements import Elements
from pgnn_dsl.runtime.projection.formula import Formula
from pgnn_dsl.runtime.projection.system import Array, Block, Groups, System

_NONE = np.empty(0, dtype=np.int64)


class Terms(NamedTuple):
    """A formula at some points, with its variables and constants there."""

    formula: Formula
    reads: Array
    constants: list[Tensor]


class Builder:
    """Its first variables are the elements of the adjusted inputs."""

    def __init__(self, data: Data, elements: Elements) -> None:
        self.data, self._elements = data, elements
        self._blocks: list[Block] = []
        self.radicands = [_NONE]  # The variables that are squares of norms.
        self._given = [elements.given]
        self._is_equality, self._defines, self._instance = [_NONE.astype(bool)], [_NONE], [_NONE]
        self._variable_count, self._row_count = len(elements.given), 0

    def variables(self, count: int, value: float = 0.0) -> Array:
        """New ones, which keep this value unless they are defined."""
        self._given.append(np.full(count, value))
        self._variable_count += count
        return np.arange(self._variable_count - count, self._variable_count)

    def filled(self, variables: Array, value: float) -> Array:
        """With a fixed variable for each -1: one each, or it would join the problems that read it."""
        is_missing = variables < 0
        variables[is_missing] = self.variables(int(is_missing.sum()), value)
        return variables

    def constrain(self, terms: Terms, instances: Array, is_equality: bool) -> None:
        rows = self._rows(is_equality, np.full(len(instances), -1), instances)
        self._blocks.append(Block(terms.formula, terms.reads, terms.constants, rows, False, self.data))

    def define(self, terms: Terms, targets: Array, is_sum: bool) -> None:
        """Each target is the sum, or else the largest, of the formula at the points that name it."""
        is_first = np.diff(targets, prepend=-1) != 0 if is_sum else np.ones(len(targets), dtype=bool)
        rows = self._rows(is_sum, targets[is_first], np.full(np.count_nonzero(is_first), -1))
        self._blocks.append(
            Block(terms.formula, terms.reads, terms.constants, rows[np.cumsum(is_first) - 1], True, self.data)
        )

    def _rows(self, is_equality: bool, defines: Array, instances: Array) -> Array:
        self._is_equality.append(np.full(len(defines), is_equality))
        self._defines.append(defines)
        self._instance.append(instances)
        self._row_count += len(defines)
        return np.arange(self._row_count - len(defines), self._row_count)

    def finish(self, epsilon: float) -> System:
        blocks = [block for block in self._blocks if len(block.rows)]
        defines, extra = np.concatenate(self._defines), self._variable_count - len(self._elements.given)
        variables, rows = self._problems(blocks, defines)
        return System(
            blocks,
            variables,
            np.concatenate(self._given),
            np.pad(self._elements.spread, (0, extra)),
            np.pad(np.arange(len(self._elements.given)), (0, extra), constant_values=-1),
            rows,
            np.concatenate(self._is_equality),
            defines,
            np.concatenate(self._instance),
            np.isin(defines, np.concatenate(self.radicands)),
            np.zeros(self._row_count),
            np.zeros(self._row_count),
            epsilon,
        )

    def _problems(self, blocks: list[Block], defines: Array) -> tuple[Groups, Groups]:
        """The connected parts of the graph that joins each row to its variables."""
        first_row, size = self._variable_count, self._variable_count + self._row_count
        defining = np.flatnonzero(defines >= 0)
        rows = np.concatenate([defining, *(np.tile(block.rows, len(block.reads)) for block in blocks)])
        variables = np.concatenate([defines[defining], *(block.reads.ravel() for block in blocks)])
        graph = coo_array((np.ones(len(rows)), (first_row + rows, variables)), shape=(size, size))
        count, labels = connected_components(graph, directed=False)
        labels = labels.astype(np.int64)
        return Groups(labels[:first_row], count), Groups(labels[first_row:], count)
