"""Some of a program's constraints, by name. It needs no torch, so an audit can refuse a slip at once."""

from collections.abc import Iterable
from dataclasses import replace

from pgnn_dsl.diagnostics.diagnostic import did_you_mean
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.syntax.literals import canonical_name


def with_only(program: Program, names: Iterable[str]) -> Program:
    known = dict.fromkeys(constraint.name for constraint in program.constraints)
    wanted = dict.fromkeys(canonical_name(str(name)) for name in names)
    if unknown := [name for name in wanted if name not in known]:
        hint = did_you_mean(unknown[0], known, f"the constraints are: {', '.join(list(known)[:50])}")
        raise InputError(f"no constraint is called `{unknown[0]}`; {hint}")
    return replace(program, constraints=tuple(each for each in program.constraints if each.name in wanted))
