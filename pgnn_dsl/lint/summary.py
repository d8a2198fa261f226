"""What a good file asks of its caller, and what it enforces."""

from itertools import zip_longest

from pgnn_dsl.semantics.program import Constraint, Input, Param, Program

Row = tuple[str, ...]


def summary(program: Program) -> list[str]:
    sections: dict[str, list[Row]] = {
        "inputs": [_input(each) for each in program.inputs.values()],
        "params": [_param(each) for each in program.params.values()],
        "externs": [(name,) for name in program.externs],
        "constraints": [_constraint(each) for each in program.constraints],
    }
    return [line for title, rows in sections.items() if rows for line in (f"  {title}", *_aligned(rows))]


def _input(source: Input) -> Row:
    kinds = {"real": str(source.unit or ""), "bool": "bool", "index": f"index({source.points_of})"}
    return _with_axes(source.name, source.axes), kinds[source.kind], _bounds(source)


def _param(param: Param) -> Row:
    return f"{param.name} = {param.initial:g}", str(param.unit or ""), _bounds(param)


def _constraint(constraint: Constraint) -> Row:
    name = _with_axes(constraint.name, tuple(index.name for index in constraint.indices))
    weight = f"weight {constraint.weight:g}" if constraint.weight != 1 else ""
    return name, str(constraint.unit or ""), "equality" if constraint.is_equality else "inequality", weight


def _with_axes(name: str, axes: tuple[str, ...]) -> str:
    return f"{name}[{', '.join(axes)}]" if axes else name


def _bounds(value: Input | Param) -> str:
    given = {"min": value.low, "max": value.high}
    return ", ".join(f"{name} {bound:g}" for name, bound in given.items() if bound is not None)


def _aligned(rows: list[Row]) -> list[str]:
    widths = [min(max(map(len, column)), 40) for column in zip_longest(*rows, fillvalue="")]
    cells = ((cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width) for row in rows)
    return [f"    {'  '.join(row)}".rstrip() for row in cells]
