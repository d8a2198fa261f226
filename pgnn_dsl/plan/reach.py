"""Conditions that say where evaluating an expression meets a gap, a NaN or some other trouble."""

from collections.abc import Callable
from functools import cache

from sympy import Expr, S

from pgnn_dsl.plan.forms import both, depends_on, either, is_index_only, operands_of
from pgnn_dsl.semantics.expressions import FALSE, TRUE, Branch, Compare, Logic, Reduce, invert, join

Steering = Callable[[Expr, bool], Expr]


def exactly(condition: Expr, outcome: bool) -> Expr:
    return condition if outcome else invert(condition)


def by_index(condition: Expr, outcome: bool) -> Expr:
    """Where the condition can have this outcome, judged by its parts on indices alone."""
    if is_index_only(condition):
        return exactly(condition, outcome)
    if not isinstance(condition, Logic) or condition.label == "is":
        return TRUE
    if condition.label == "not":
        return by_index(condition.args[0], not outcome)
    combine = both if (condition.label == "and") == outcome else either
    return combine(*(by_index(each, outcome) for each in condition.args))


def reach(trouble: Callable[[Expr], Expr], steering: Steering = exactly) -> Callable[[Expr], Expr]:
    """`trouble` judges one part alone. What a branch, a `where` or a short circuit skips does not count."""

    @cache
    def visit(expr: Expr) -> Expr:
        match expr:
            case Branch(_, (condition, then, otherwise)):
                taken = (
                    both(steering(condition, True), visit(then)),
                    both(steering(condition, False), visit(otherwise)),
                )
                return either(visit(condition), *taken)
            case Logic("and" | "or" as operator, args) if len(args) > 1:
                first, rest = join(operator, *args[: len(args) // 2]), join(operator, *args[len(args) // 2 :])
                return either(visit(first), both(steering(first, operator == "and"), visit(rest)))
            case Reduce((_, loops), (body, condition)):
                # One conjunct at a time, so that each test keeps the form of a scatter.
                conjuncts = operands_of("and", condition)
                found = [
                    anywhere(loops, [*(steering(each, True) for each in conjuncts[:k]), met])
                    for k, met in enumerate(map(visit, (*conjuncts, body)))
                    if met != FALSE
                ]
                return either(trouble(expr), *found)
        return either(trouble(expr), *map(visit, expr.args))

    return visit


def anywhere(loops: tuple, conditions: list[Expr]) -> Expr:
    condition = both(*conditions)
    if not depends_on(condition) & {loop.index for loop in loops}:
        return condition
    return Compare(">", Reduce(("sum", loops), S.One, condition), S.Zero)
