"""Finds what is needed at several shifts, as ρ is in `rho(T[d]) - rho(T[d+1])`, to compute it once."""

from collections import defaultdict
from collections.abc import Iterator

from sympy import Add, Expr, Mul, Pow

from pgnn_dsl.plan.forms import Shifted, depends_on
from pgnn_dsl.semantics.expressions import Apply, Extern, Reduce, parts, rebuild, shift, subscripts_in
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Index

_LARGEST = 400  # The search is quadratic in the parts of an expression.
_WORTH_SHARING = 4
_PLAIN = Add | Mul | Pow | Apply | Extern


def share_shifts(expr: Expr, program: Program) -> Expr:
    if not any(subscript.offset for subscript in subscripts_in(expr)) or len(list(parts(expr))) > _LARGEST:
        return expr
    shifts: dict[tuple[Expr, Index], dict[Expr, int]] = defaultdict(dict)
    for part in dict.fromkeys(_always_evaluated(expr)):
        if _cost(part) >= _WORTH_SHARING:
            for index, offset in _first_offsets(part).items():
                shifts[shift(part, [index], -offset), index][part] = offset
    repeated = [key for key, found in shifts.items() if len(found) > 1]
    if not repeated:
        return _inside_reductions(expr, program)
    body, index = max(repeated, key=lambda key: _cost(key[0]) * (len(shifts[key]) - 1))
    lead = _lead(body, index, program)
    offsets = {part: by - lead for part, by in shifts[body, index].items()}
    low, high = min(offsets.values()), max(offsets.values())
    body = share_shifts(shift(body, [index], lead), program)
    shared = {part: Shifted((index, by, low, high), body) for part, by in offsets.items()}
    return share_shifts(_replaced(expr, shared), program)


def _lead(body: Expr, index: Index, program: Program) -> int:
    """A shift that leaves no bare index on a periodic axis: that would not wrap once its range is moved."""
    if index.axis is None or not program.axes[index.axis].periodic:
        return 0
    return 1 - min((each.offset for each in subscripts_in(body) if each.terms == ((index, 1),)), default=1)


def _always_evaluated(expr: Expr) -> Iterator[Expr]:
    seen, stack = set(), [expr]
    while stack:
        part = stack.pop()
        if part not in seen:
            seen.add(part)
            yield part
            stack += part.args if isinstance(part, _PLAIN) else ()


def _replaced(expr: Expr, replacements: dict[Expr, Expr]) -> Expr:
    if expr not in replacements:
        is_plain = isinstance(expr, _PLAIN)
        replacements[expr] = (
            rebuild(expr, (_replaced(arg, replacements) for arg in expr.args)) if is_plain else expr
        )
    return replacements[expr]


def _inside_reductions(expr: Expr, program: Program) -> Expr:
    # The body of a scatter is rewritten later, which a shifted part would not survive.
    unconditional = (
        part for part in _always_evaluated(expr) if isinstance(part, Reduce) and not part.args[1].args
    )
    return _replaced(
        expr,
        {part: rebuild(part, (share_shifts(part.args[0], program), part.args[1])) for part in unconditional},
    )


def _cost(expr: Expr) -> int:
    """In multiplications, roughly. What holds a shifted part is left alone."""
    cost = 0
    for part in parts(expr):
        if isinstance(part, Shifted):
            return 0
        is_dear = isinstance(part, Apply | Extern | Reduce) or (isinstance(part, Pow) and part.exp < 0)
        cost += _WORTH_SHARING if is_dear else max(len(part.args) - 1, 0)
    return cost


def _first_offsets(expr: Expr) -> dict[Index, int]:
    offsets: dict[Index, int] = {}
    for subscript in subscripts_in(expr):
        for atom, coefficient in subscript.terms:
            if coefficient == 1 and isinstance(atom, Index) and atom in depends_on(expr):
                offsets.setdefault(atom, subscript.offset)
    return offsets
