"""Turns reductions into folds, and those that an index input selects for into scatters."""

from dataclasses import replace
from functools import cache

from sympy import Expr, Float, S

from pgnn_dsl.plan.bounds import outside, stays_on_axis
from pgnn_dsl.plan.forms import (
    IDENTITY,
    Count,
    Fold,
    Loop,
    Scatter,
    both,
    depends_on,
    indices_of,
    operands_of,
)
from pgnn_dsl.semantics.builtins import call
from pgnn_dsl.semantics.expressions import (
    TRUE,
    Compare,
    Position,
    Reduce,
    add,
    as_subscript,
    branch,
    divide,
    invert,
    multiply,
    parts,
    rebuild,
    substitute,
    subtract,
)
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript


class Folds:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.lower = cache(self._lower)

    def _lower(self, expr: Expr) -> Expr:
        match expr:
            case Reduce(("mean", loops), (body, condition)):
                count = Count(loops) if condition == TRUE else self._fold("sum", loops, S.One, condition)
                return divide(self._fold("sum", loops, body, condition), count)
            case Reduce((kind, loops), (body, condition)):
                return self._fold(kind, loops, body, condition)
            case Compare(operator) if (difference := self._difference(expr)) is not None:
                return Compare(operator, Position(difference), S.Zero)  # Back ends compare these as integers.
        return rebuild(expr, map(self.lower, expr.args))

    def _difference(self, comparison: Compare) -> Subscript | None:
        difference = as_subscript(subtract(*comparison.args))
        positions = (part.label for part in parts(comparison) if isinstance(part, Position))
        return None if difference is None or any(map(self._wraps, positions)) else difference

    def _wraps(self, subscript: Subscript) -> bool:
        is_periodic = subscript.axis is not None and self._program.axes[subscript.axis].periodic
        return is_periodic and not stays_on_axis(subscript, self._program)

    def _fold(self, kind: str, loops: tuple[Loop, ...], body: Expr, condition: Expr) -> Expr:
        conjuncts = operands_of("and", condition)
        for conjunct in conjuncts:
            rest = [each for each in conjuncts if each is not conjunct]
            # With `src[line] == bus or dst[line] == bus`, each alternative is a scatter of its own.
            alternatives = operands_of("or", conjunct)
            scatters = [
                self._scatter(kind, loops, body, both(each, *rest, *map(invert, alternatives[:k])))
                for k, each in enumerate(alternatives if len(alternatives) < 10 else ())
            ]
            if scatters and all(each is not None for each in scatters):
                return _combined(kind, scatters)
        return Fold((kind, loops), self.lower(body), self.lower(condition))

    def _scatter(self, kind: str, loops: tuple[Loop, ...], body: Expr, condition: Expr) -> Expr | None:
        conjuncts = operands_of("and", condition)
        for conjunct in conjuncts:
            found = self._key(conjunct, {loop.index for loop in loops})
            if found is None:
                continue
            key, at = found
            inside = [body, both(*(each for each in conjuncts if each is not conjunct))]
            if isinstance(at.lone_atom, Index) and at.lone_atom not in indices_of(key):
                inside = [substitute(each, {at.lone_atom: key}) for each in inside]
            elif indices_of(at) & (depends_on(inside[0]) | depends_on(inside[1])) - indices_of(key):
                continue
            scatter = Scatter((kind, loops, key, at), *map(self.lower, inside))
            if stays_on_axis(at, self._program):
                return scatter
            return branch(self.lower(outside(at)), Float(IDENTITY[kind]), scatter)
        return None

    def _key(self, condition: Expr, inner: set[Index]) -> tuple[Subscript, Subscript] | None:
        """The two sides of `key[inner] == at[outer]`."""
        is_equality = isinstance(condition, Compare) and condition.label == "=="
        difference = self._difference(condition) if is_equality else None
        if difference is None:
            return None
        varying = [term for term in difference.terms if indices_of(Subscript(None, (term,))) & inner]
        if len(varying) != 1 or not isinstance(gather := varying[0][0], Access) or abs(varying[0][1]) != 1:
            return None
        key = Subscript(self._program.inputs[gather.name].points_of, ((gather, 1),))
        rest = replace(difference, terms=tuple(term for term in difference.terms if term != varying[0]))
        at = Subscript.combine(key.axis, [(rest, -varying[0][1])])
        return (key, at) if indices_of(at) else None


def _combined(kind: str, results: list[Expr]) -> Expr:
    if kind in ("sum", "prod"):
        return (add if kind == "sum" else multiply)(*results)
    return results[0] if len(results) == 1 else call(kind, results[0], _combined(kind, results[1:]))
