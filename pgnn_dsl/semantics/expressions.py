"""The SymPy expressions of a checked program.

They are built unevaluated. Left to itself SymPy turns `x/x` into 1 and `sqrt(x)^2` into `x`, which would lose
the inputs that set a range, carry a mask or hold a NaN. The plan cancels terms later, keeping track of these.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from operator import eq, ge, gt, le, lt, ne
from typing import Any

import sympy
from sympy import Add, Expr, Mul, Pow, S

from pgnn_dsl.semantics.subscripts import Access, Index, Subscript


class Form(Expr):
    """An expression that SymPy knows nothing about, with a hashable `label` beside its arguments."""

    __slots__ = ("label",)
    __match_args__ = ("label", "args")
    is_commutative = True
    is_number = False
    label: Any

    def __new__(cls, label: Any, *args: Expr) -> Any:
        form = Expr.__new__(cls, *args)
        form.label = label
        return form

    @property
    def func(self) -> Callable[..., Expr]:
        return partial(type(self), self.label)

    def _hashable_content(self) -> tuple:
        return (self.label, *self.args)

    def _sympystr(self, printer: Any) -> str:
        return f"{type(self).__name__}({', '.join([repr(self.label), *map(printer.doprint, self.args)])})"


class Read(Form):
    """An element of an input, or a param. Label: the Access."""


class Position(Form):
    """A subscript's integer, as a value. Label: the Subscript. With an axis it is bounded as a read is."""


class Steps(Position):
    """A point's coordinate on a stepped axis, in steps: its integer, except in a table."""


class Apply(Form):
    """A built-in function of its arguments. Label: its name."""


class Extern(Form):
    """A caller's function. Label: its name, and the positions of the arguments it is differentiated by."""


class Branch(Form):
    """Arguments: a condition, the value where it holds, and the value elsewhere. Label: None."""


class Reduce(Form):
    """Arguments: the body and a condition. Label: sum, mean, prod, min or max, and the indices."""


class Condition(Form): ...


class Compare(Condition):
    """Label: the operator between its two arguments."""


class Logic(Condition):
    """Label: `and` or `or`, which short-circuit; `not`; or `is`, which reads a bool input."""


TRUE, FALSE = Logic("and"), Logic("or")
COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "==": eq, "!=": ne}


def add(*terms: Expr) -> Expr:
    if all(term.is_Number for term in terms):
        return sum(terms, S.Zero)
    return Add(*(term for term in terms if term is not S.Zero), evaluate=False)


def multiply(*factors: Expr) -> Expr:
    if all(factor.is_Number for factor in factors):
        return math.prod(factors, start=S.One)
    return Mul(*(factor for factor in factors if factor is not S.One), evaluate=False)


def negate(value: Expr) -> Expr:
    return multiply(S.NegativeOne, value)


def subtract(left: Expr, right: Expr) -> Expr:
    return add(left, negate(right))


def integer_power(base: Expr, exponent: int) -> Expr:
    """SymPy's Pow holds whole exponents only; any other power is the built-in `pow`."""
    if exponent == 1:
        return base
    return (
        base**exponent
        if base.is_Number and (base != 0 or exponent >= 0)
        else Pow(base, exponent, evaluate=False)
    )


def divide(numerator: Expr, denominator: Expr) -> Expr:
    return multiply(numerator, integer_power(denominator, -1))


def join(operator: str, *conditions: Expr) -> Expr:
    """`and` or `or` of conditions, without those that are constant."""
    neutral, decisive = (TRUE, FALSE) if operator == "and" else (FALSE, TRUE)
    kept = [condition for condition in conditions if condition != neutral]
    if kept and kept[0] == decisive:
        return decisive
    return kept[0] if len(kept) == 1 else Logic(operator, *kept)


def invert(condition: Expr) -> Expr:
    return FALSE if condition == TRUE else TRUE if condition == FALSE else Logic("not", condition)


def rebuild(expr: Expr, args: Iterable[Expr]) -> Expr:
    """`expr` with other arguments, still unevaluated."""
    args = tuple(args)
    if all(new is old for new, old in zip(args, expr.args, strict=True)):
        return expr
    if isinstance(expr, Pow):
        return integer_power(args[0], int(args[1]))
    if isinstance(expr, Add):
        return add(*args)
    return multiply(*args) if isinstance(expr, Mul) else expr.func(*args)


def transform(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Applies `change` from the leaves up, once to each distinct part."""
    done: dict[Expr, Expr] = {}

    def visit(part: Expr) -> Expr:
        if part not in done:
            done[part] = change(rebuild(part, [visit(arg) for arg in part.args]))
        return done[part]

    return visit(expr)


def substitute(expr: Expr, replacements: Mapping[Index, Subscript]) -> Expr:
    def change(part: Expr) -> Expr:
        return type(part)(part.label.substitute(replacements)) if isinstance(part, Read | Position) else part

    return transform(expr, change) if replacements else expr


def shift(expr: Expr, indices: Iterable[Index], by: int) -> Expr:
    return substitute(expr, {index: Subscript.of(index, by) for index in indices})


def reduction(kind: str, indices: Iterable[Index], body: Expr, condition: Expr = TRUE) -> Expr:
    inner = [part.label[1][0].serial for part in parts(body, condition) if isinstance(part, Reduce)]
    closed = {index: replace(index, serial=min(inner, default=0) - 1) for index in indices}
    renaming = {index: Subscript.of(own) for index, own in closed.items()}
    return Reduce((kind, tuple(closed.values())), substitute(body, renaming), substitute(condition, renaming))


def parts(*exprs: Expr, closed: type | tuple[type, ...] = ()) -> Iterator[Expr]:
    """Each distinct part, in the order in which it is written; none inside one of a `closed` kind."""
    seen: set[Expr] = set()
    stack = list(reversed(exprs))
    while stack:
        part = stack.pop()
        if part not in seen:
            seen.add(part)
            yield part
            stack += () if isinstance(part, closed) else reversed(part.args)


def subscripts_in(*exprs: Expr) -> Iterator[Subscript]:
    for part in parts(*exprs):
        if isinstance(part, Read | Position):
            yield from part.label.walk()


def accesses_in(*exprs: Expr) -> Iterator[Access]:
    """What is read, index inputs inside subscripts included."""
    for part in parts(*exprs):
        if isinstance(part, Read):
            yield part.label
        if isinstance(part, Read | Position):
            yield from (gather for subscript in part.label.walk() for gather in subscript.gathers)


def free_indices(*exprs: Expr) -> list[Index]:
    found = (index for subscript in subscripts_in(*exprs) for index in subscript.indices)
    return [index for index in dict.fromkeys(found) if index.is_free]


def ordered_indices(*exprs: Expr) -> list[Index]:
    """The free indices, in the order of the axes of the input that has the most of them."""
    reads = [free_indices(part) for part in parts(*exprs) if isinstance(part, Read)]
    return list(dict.fromkeys([*max(reads, key=len, default=[]), *free_indices(*exprs)]))


def as_subscript(expr: Expr) -> Subscript | None:
    """The expression as an integer-linear form, if it is one."""
    if expr.is_Integer:
        return Subscript(None, (), int(expr))
    if isinstance(expr, Position):
        return expr.label
    if not isinstance(expr, Add | Mul):
        return None
    found = [subscript for arg in expr.args if (subscript := as_subscript(arg))]
    varying = [subscript for subscript in found if subscript.terms]
    if len(found) < len(expr.args) or (isinstance(expr, Mul) and len(varying) != 1):
        return None
    if isinstance(expr, Add):
        return Subscript.combine(None, [(subscript, 1) for subscript in found])
    return Subscript.combine(None, [(varying[0], math.prod(each.offset for each in found if not each.terms))])


def branch(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    if condition in (TRUE, FALSE):
        return then if condition == TRUE else otherwise
    return Branch(None, condition, then, otherwise)


def number(value: Any) -> Expr:
    """Exact, as a rational: SymPy rewrites expressions around its own Floats."""
    return sympy.Rational(*value.as_integer_ratio())
