"""An elementwise function of a few variables and constants, with its first and second derivatives."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from sympy import Expr, Mul, S

from pgnn_dsl.plan.forms import Fold, Scatter, both, depends_on
from pgnn_dsl.runtime.projection.conditions import Sources, varies
from pgnn_dsl.runtime.projection.kinks import Radicand, is_maximum
from pgnn_dsl.semantics.chain_rule import in_halves, slopes
from pgnn_dsl.semantics.expressions import (
    TRUE,
    Apply,
    Branch,
    Condition,
    Extern,
    Logic,
    Read,
    add,
    invert,
    multiply,
    parts,
    rebuild,
)
from pgnn_dsl.semantics.subscripts import Access


@dataclass(frozen=True)
class Slot:
    """What an argument of a formula stands for. Its value matters only where `guard` holds."""

    expr: Expr
    guard: Expr
    is_optional: bool = False  # The variables decide whether it is used.


@dataclass(frozen=True, eq=False)
class Formula:
    """`body` reads its variables as the inputs `v0`, `v1`, ... and its constants as `c0`, `c1`, ..."""

    body: Expr
    variables: tuple[Slot, ...]
    constants: tuple[Slot, ...]
    positives: tuple[Slot, ...]  # What its roots and logarithms take.

    @cached_property
    def slopes(self) -> list[Expr]:
        found = _gradient(self.body)
        return [found.get(k, S.Zero) for k in range(len(self.variables))]

    @cached_property
    def curvatures(self) -> dict[tuple[int, int], Expr]:
        """The second derivatives on and below the diagonal, but for those that are always 0."""
        return {
            (i, j): each
            for i, slope in enumerate(self.slopes)
            for j, each in _gradient(slope).items()
            if j <= i
        }

    @cached_property
    def has_branches(self) -> bool:
        return any(isinstance(part, Condition) and _reads_variable(part) for part in parts(self.body))

    @cached_property
    def is_linear(self) -> bool:
        bends = (part for part in parts(self.body) if isinstance(part, Apply | Extern))
        return not (self.curvatures or self.has_branches or any(map(_reads_variable, bends)))


@lru_cache(maxsize=1 << 13)
def formula_of(expr: Expr, adjusted: Sources) -> Formula:
    """Elements of adjusted inputs are its variables, and so are the reductions and maxima that read them."""
    variables: dict[Slot, int] = {}
    constants: dict[Slot, int] = {}
    positives: dict[Slot, None] = {}

    @cache
    def visit(part: Expr, guard: Expr, is_optional: bool) -> Expr:
        if part.is_Number:
            return part
        if not varies(part, adjusted):
            read = Read(Access(f"c{constants.setdefault(Slot(part, guard), len(constants))}"))
            return Logic("is", read) if isinstance(part, Condition) else read
        if isinstance(part, Read | Fold | Scatter | Radicand) or is_maximum(part):
            return Read(Access(f"v{variables.setdefault(Slot(part, guard, is_optional), len(variables))}"))
        if isinstance(part, Branch) and not varies(condition := part.args[0], adjusted):
            guards = guard, both(guard, condition), both(guard, invert(condition))
            return rebuild(part, map(visit, part.args, guards, [is_optional] * 3))
        if not is_optional and _needs_positive(part) and varies(part.args[0], adjusted):
            positives[Slot(part.args[0], guard)] = None
        return rebuild(
            part, (visit(arg, guard, is_optional or isinstance(part, Branch)) for arg in part.args)
        )

    return Formula(visit(expr, TRUE, False), tuple(variables), tuple(constants), tuple(positives))


def _needs_positive(expr: Expr) -> bool:
    if not isinstance(expr, Apply) or isinstance(expr.args[0], Radicand) or is_maximum(expr.args[0]):
        return False
    return expr.label in ("sqrt", "log", "log10") or (expr.label == "pow" and expr.args[1].is_Number)


def _reads_variable(expr: Expr) -> bool:
    return any(name.startswith("v") for name, _ in depends_on(expr))  # type: ignore[misc]


@lru_cache(maxsize=1 << 16)
def _gradient(expr: Expr) -> dict[int, Expr]:
    """By all its variables in one pass, so that a long sum takes linear time."""
    if not _reads_variable(expr):
        return {}
    match expr:
        case Read(access):
            return {int(access.name[1:]): S.One}
        case Branch(_, (condition, then, otherwise)):
            sides = _gradient(then), _gradient(otherwise)
            return {
                k: Branch(None, condition, *(side.get(k, S.Zero) for side in sides))
                for k in sides[0] | sides[1]
            }
        case Mul() if len(expr.args) > 2:
            return _gradient(in_halves(expr))
    terms = defaultdict(list)

    for slope, arg in zip(slopes(expr), expr.args, strict=True):
        for k, inner in _gradient(arg).items() if slope != 0 else ():
            terms[k].append(multiply(slope, inner))
    return {k: add(*found) for k, found in terms.items()}
