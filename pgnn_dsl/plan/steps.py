"""Sums and products as the steps that every back end takes, in one order, so that all round alike."""

from sympy import Add, Expr, Mul, Pow, S

from pgnn_dsl.semantics.expressions import multiply


def steps(expr: Add | Mul) -> tuple[Expr, list[tuple[str, Expr]]]:
    """The first operand, and each operator with the next. `x/10` stays a division, since 0.1 is inexact."""
    if isinstance(expr, Add):
        found = [_signed(arg) for arg in expr.args]
        if found[0][0] == "-" and found[1][0] == "+":
            found[:2] = found[1], found[0]
        return (found[0][1] if found[0][0] == "+" else expr.args[0]), found[1:]
    found = [_factor(arg) for arg in expr.args]
    if found[0][0] == "/" and found[1][0] == "*":
        found[:2] = found[1], found[0]
    return (found[0][1], found[1:]) if found[0][0] == "*" else (S.One, found)


def _signed(term: Expr) -> tuple[str, Expr]:
    if isinstance(term, Mul) and term.args[0].is_Rational and term.args[0].is_negative:
        return "-", multiply(-term.args[0], *term.args[1:])
    return "+", term


def _factor(factor: Expr) -> tuple[str, Expr]:
    if isinstance(factor, Pow) and factor.exp == -1:
        return "/", factor.base
    if factor.is_Rational and abs(factor.p) == 1 and factor.q & (factor.q - 1) and factor.q < 1 << 24:
        return "/", 1 / factor
    return "*", factor
