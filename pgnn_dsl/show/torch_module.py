"""A program as a Python module that needs only torch."""

import ast
from functools import cache
from pathlib import Path

from pgnn_dsl.plan.plan import make_plan
from pgnn_dsl.semantics.program import Constraint, Program
from pgnn_dsl.show.listing import Names
from pgnn_dsl.show.torch_function import Function
from pgnn_dsl.syntax.limits import deep_recursion

_HEADER = '''"""Physical laws as a PyTorch module, written by `pgnn-dsl show --as torch`.

    laws = Laws()
    loss = laws(**inputs)  # also laws.terms(...) and laws.residuals(...)

Each constraint is a function that returns its indices, its residual, its penalty and the instances to keep.
A value has DIMS dimensions: the batch, then one for each index. Constants and units are already folded in.
"""

from __future__ import annotations
'''
_IMPORTS = {
    "math": "import math",
    "Callable": "from collections.abc import Callable, Mapping",
    "product": "from itertools import product",
    "Any": "from typing import Any",
    "torch": "\nimport torch",
    "Tensor": "from torch import Tensor",
}


def as_torch(program: Program) -> str:
    """The file's text reaches the module only through `repr`, `Names` and `_comment`."""
    reserved = {"data", *_IMPORTS, "Mapping", *_prelude()}
    names = Names(reserved)
    functions = {names.new(each.name): Function(make_plan(program, each)) for each in program.constraints}
    written = []
    for name, function in functions.items():
        with deep_recursion():
            body = [*_comment(function.plan.constraint), *function.statements(Names(reserved))]
        written.append("\n    ".join([f"def {name}(data):", *body]))
    tables = _tables(program, functions)
    needed = _closure({"Laws", *_names_in(ast.parse("\n".join(written)))})
    imports = "\n".join(line for name, line in _IMPORTS.items() if name in needed)
    declared = "\n".join(f"{name} = {value}" for name, value in tables.items() if name in needed)
    helpers = [text for name, (text, _) in _prelude().items() if name in needed and name not in tables]
    return "\n\n\n".join([f"{_HEADER}\n{imports}", *written, declared, *helpers]) + "\n"


def _comment(constraint: Constraint) -> list[str]:
    span = constraint.span
    lines = span.source.text[span.start : span.end].splitlines()
    return ["# " + "".join(char if char.isprintable() else " " for char in line).rstrip() for line in lines]


def _tables(program: Program, functions: dict[str, Function]) -> dict[str, object]:
    inputs, plans = program.inputs.values(), [function.plan for function in functions.values()]
    accesses = [access for each in program.constraints for access in each.accesses]
    params = {each.name: (each.initial, each.low, each.high) for each in program.params.values()}
    rows = []
    for name, function in functions.items():
        each = function.plan.constraint
        reads = tuple(name for name in each.reads if name in program.inputs)
        rows.append(f"    {each.name!r}: ({name}, {each.weight!r}, {each.reduce!r}, {reads!r}),")
    return {
        "CONSTRAINTS": "\n".join(["{  # function, weight, reduction, inputs", *rows, "}"]),
        "INPUTS": "\n".join(
            ["{  # with their axes", *(f"    {each.name!r}: {each.axes!r}," for each in inputs), "}"]
        ),
        "BOOL_INPUTS": tuple(each.name for each in inputs if each.kind == "bool"),
        "INDEX_INPUTS": {each.name: each.points_of for each in inputs if each.kind == "index"},
        "PARAMS": f"{params!r}  # initial value, min, max",
        "EXTERNS": program.externs,
        "DERIVATIVES": tuple(dict.fromkeys(access.name for access in accesses if access.by)),
        "DIMS": max((function.dims for function in functions.values()), default=1),
        "NEEDS_FLOAT64": any(plan.exceeds_float32 for plan in plans),
    }


@cache
def _prelude() -> dict[str, tuple[str, set[str]]]:
    """Each top-level definition in prelude/: its source, and the names that it uses."""
    found = {}
    for stem in ("declared", "laws", "data", "operations", "derivatives"):
        text = (Path(__file__).parent / "prelude" / f"{stem}.py").read_text(encoding="utf-8")
        lines = text.splitlines()
        for node in ast.parse(text).body:
            match node:
                case (
                    ast.FunctionDef(name=name)
                    | ast.ClassDef(name=name)
                    | ast.Assign(targets=[ast.Name(id=name)])
                    | ast.AnnAssign(target=ast.Name(id=name))
                ):
                    found[name] = "\n".join(lines[node.lineno - 1 : node.end_lineno]), _names_in(node)
    return found


def _names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _closure(names: set[str]) -> set[str]:
    wider = names.union(*(uses for name, (_, uses) in _prelude().items() if name in names))
    return names if wider == names else _closure(wider)
