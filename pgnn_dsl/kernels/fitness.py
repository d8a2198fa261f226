"""Which constraints kernels can compute, and which they should."""

import math
from collections.abc import Container, Mapping

from sympy import Expr

from pgnn_dsl.plan.forms import Fold, Scatter, Sizes, depends_on, factors_of, is_index_only, operands_of
from pgnn_dsl.plan.plan import Plan
from pgnn_dsl.semantics.expressions import TRUE, Compare, Extern, parts
from pgnn_dsl.semantics.subscripts import Index

MOST_PARTS = 4_000  # Of all of a file's kernels, so that compiling takes seconds at most.
_MUCH_REUSE = 48


def size_of(plan: Plan) -> int:
    return sum(max(1, len(part.args) - 1) for part in parts(plan.penalty, plan.keep) if not part.is_Number)


def obstacle(plan: Plan) -> str | None:
    """Why there can be no kernel for it."""
    for part in parts(plan.penalty, plan.keep):
        if isinstance(part, Extern):
            return f"it calls `{part.label[0]}`, a torch function"
        if isinstance(part, Fold | Scatter) and part.label[0] == "prod":
            return "it has a `prod`"
        if isinstance(part, Scatter) and part.label[0] != "sum":
            return f"it takes a `{part.label[0]}` over the edges of a graph"
    return None


def has_empty_loop(plan: Plan, sizes: Sizes) -> bool:
    """Kernels rely on every array having an element."""
    loops = [
        loop
        for part in parts(plan.penalty, plan.keep)
        if isinstance(part, Fold | Scatter)
        for loop in part.label[1]
    ]
    return not all(loop.range(sizes) for loop in loops) or not all(sizes[axis] for axis in plan.axes)


def torch_is_faster(plan: Plan, sizes: Sizes, batch: int, batched: Container[str]) -> bool:
    """Whether it has a long running sum or a large matrix product, for which torch has better algorithms."""
    folds = [part for part in parts(plan.penalty, plan.keep) if isinstance(part, Fold)]
    loops = [*plan.loops, *(loop for fold in folds for loop in fold.label[1])]
    lengths = {loop.index: len(loop.range(sizes)) for loop in loops}

    def points(expr: Expr) -> int:
        used = depends_on(expr)
        has_batch = any(isinstance(each, tuple) and each[0] in batched for each in used)
        return math.prod(length for index, length in lengths.items() if index in used) * (
            batch if has_batch else 1
        )

    return any(
        _is_running_sum(fold, lengths)
        or (
            fold.args[1] == TRUE
            and all(points(each) * _MUCH_REUSE <= points(fold.args[0]) for each in factors_of(fold.args[0]))
        )
        for fold in folds
        if fold.label[0] == "sum" and math.prod(lengths[loop.index] for loop in fold.label[1]) >= _MUCH_REUSE
    )


def _is_running_sum(fold: Fold, lengths: Mapping[Index, int]) -> bool:
    body, condition = fold.args
    orderings = [
        each
        for each in operands_of("and", condition)
        if isinstance(each, Compare) and each.label not in ("==", "!=") and is_index_only(each)
    ]
    outer = depends_on(fold) - depends_on(body)
    long = {index for index, length in lengths.items() if length >= _MUCH_REUSE}
    return any(depends_on(each) & outer & long for each in orderings)
