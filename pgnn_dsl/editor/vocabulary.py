"""The language's own words, for highlighting and completion."""

from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.calls import SPECIAL
from pgnn_dsl.semantics.constraints import OPTIONS
from pgnn_dsl.semantics.reductions import REDUCTIONS

FUNCTIONS = tuple(dict.fromkeys([*BUILTINS, *REDUCTIONS, *SPECIAL]))
AXIS_WORDS = ("at", "step", "periodic")
CONSTRAINT_OPTIONS, BOUNDS = OPTIONS, ("min", "max")
CHOICES = {"penalty": ("squared", "linear", "huber"), "reduce": ("mean", "sum")}


def usage(function: str) -> list[str]:
    """The ways to call one of FUNCTIONS."""
    found = [SPECIAL[function]] if function in SPECIAL else []
    if builtin := BUILTINS.get(function):
        arguments = ["x"] if builtin.arity == 1 else list("abcdef"[: builtin.arity])
        found.append(f"{function}({', '.join(arguments + ['...'] * builtin.folds)})")
    return found + [f"{function}(x[i] over i where ...)"] * (function in REDUCTIONS)
