"""How much work a kernel has, and how far threads may divide it."""

import math
from collections import defaultdict

from pgnn_dsl.kernels.design import Design, Edge, Home, Stage
from pgnn_dsl.kernels.table import Table
from pgnn_dsl.plan.forms import extremes, source
from pgnn_dsl.semantics.expressions import Apply, Read
from pgnn_dsl.semantics.subscripts import Access

_CALL_COST = 4


def operations(stage: Stage, table: Table) -> int:
    """On one sample, roughly."""
    return sum(
        (_CALL_COST if isinstance(part, Apply) else 1) * math.prod(map(len, around.values()))
        for statement in stage.statements
        for part, around in table.parts(statement, stage.runs)
        if not part.is_Number
    )


def most_shares(stage: Stage, is_backward: bool, design: Design, table: Table) -> int:
    """Into how many its outermost loop can be cut, with only neighbouring halves writing to one element."""
    if not stage.runs:
        return 1
    ranges, index, edges = table.ranges(stage.runs), stage.runs[0].index, dict(stage.edges)
    written: dict[tuple, list[tuple[Access, dict]]] = defaultdict(list)
    for statement in stage.statements:
        if isinstance(statement.target, Access) and not is_backward:
            written[source(statement.target)].append((statement.target, ranges))
            continue
        for part, around in table.parts(statement, stage.runs):
            if isinstance(part, Read) and part.label != statement.target:
                array = design.by_source[source(part.label)]
                if array.has_gradient and array.home is not Home.SHARED:
                    written[array.source].append((part.label, around))

    def reach(accesses: list[tuple[Access, dict]], dim: int) -> float:
        """How far apart two points of the loop can be that write to one position of this dimension."""
        subscripts = [access.subscripts[dim] for access, _ in accesses]
        stride, *others = {dict(each.terms).get(index, 0) for each in subscripts}
        leaves = {edges[each] for each in subscripts if each in edges}
        is_one_turn = abs(stride) == 1 and index.axis == subscripts[0].axis
        if (
            others
            or not stride
            or any(each.gathers for each in subscripts)
            or (leaves and not (leaves == {Edge.WRAP} and is_one_turn))
        ):
            return math.inf
        ends = [
            end
            for each, (_, around) in zip(subscripts, accesses, strict=True)
            for end in extremes(each, around | {index: range(1)}, table.sizes)
        ]
        return (max(ends) - min(ends)) // abs(stride)

    reaches = [
        min((reach(found, dim) for dim in range(len(found[0][0].subscripts))), default=math.inf)
        for found in written.values()
    ]
    return max(1, int(len(ranges[index]) / (2 * (max(reaches, default=0) + 1))))
