"""Which constraints kernels can compute."""

from pgnn_dsl.plan.forms import Fold, Scatter, Sizes
from pgnn_dsl.plan.plan import Plan
from pgnn_dsl.semantics.expressions import Extern, parts

MOST_PARTS = 4_000  # Of all of a file's kernels, so that compiling takes seconds at most.


def size_of(plan: Plan) -> int:
    return sum(1 for _ in parts(plan.penalty, plan.keep))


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
