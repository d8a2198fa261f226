"""Which column of a table, or which dimension or variable of a dataset, each axis and input is."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pgnn_dsl.data.names import find_names, match_names, quoted, suggestion
from pgnn_dsl.diagnostics.diagnostic import did_you_mean
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.semantics.expressions import subscripts_in
from pgnn_dsl.semantics.program import Input, Program
from pgnn_dsl.semantics.subscripts import Index, Size
from pgnn_dsl.syntax.literals import canonical_name


@dataclass(frozen=True)
class Columns:
    groups: dict[str, str]
    axes: dict[str, str]
    inputs: dict[str, str]  # Of those that the table holds.

    @property
    def keys(self) -> dict[str, str]:
        """Those that together tell one row from another."""
        return self.groups | self.axes

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys([*self.keys.values(), *self.inputs.values()]))


def read_inputs(program: Program) -> list[Input]:
    names = dict.fromkeys(name for constraint in program.constraints for name in constraint.reads)
    return [program.inputs[name] for name in names if name in program.inputs]


def used_axes(program: Program) -> list[str]:
    """In the order of the input that has the most."""
    inputs = sorted(read_inputs(program), key=lambda each: -len(each.axes))
    written = [expr for each in program.constraints for expr in (each.residual, each.condition)]
    atoms = [atom for subscript in subscripts_in(*written) for atom, _ in subscript.terms]
    named = [atom.axis for atom in atoms if isinstance(atom, Size) or getattr(atom, "axis", None)]  # type: ignore[union-attr]
    return list(dict.fromkeys([*(axis for each in inputs for axis in each.axes), *map(str, named)]))


def find_columns(
    program: Program, header: Collection[str], mapping: Mapping[str, str], by: Sequence[str] = ()
) -> Columns:
    """A name in `mapping` that the laws do not use groups the rows, as a batch dimension does."""
    mapping = {canonical_name(str(name)): str(column) for name, column in mapping.items()}
    for name, column in mapping.items():
        is_named = column in program.axes or column in program.inputs
        if is_named and name in header and not find_names([column], header):
            raise InputError(
                f"the laws' name comes first and the column second: `{column}` is {name!r}, "
                f"as in --map {column}={name} or columns={{{column!r}: {name!r}}}"
            )
        require_known(program, name)
    found = match_names([*mapping.values(), *by], header)
    chosen = {name: found[column] for name, column in mapping.items()}

    axes, inputs = used_axes(program), [each.name for each in read_inputs(program)]
    coordinates = {axis: at for axis in axes if (at := program.axes[axis].coordinate)}
    names = [name for name in (*axes, *coordinates.values(), *inputs) if name not in chosen]
    # A column that has been given a part keeps it, unless another name is exactly its own.
    spare = [column for column in header if column not in found.values() or column in names]
    own = find_names(names, spare) | chosen
    for axis, coordinate in coordinates.items():
        if axis in own or coordinate in own:
            own.setdefault(axis, chosen.get(coordinate) or own.get(coordinate, ""))
            own.setdefault(coordinate, own[axis])
    require_all([axis for axis in axes if axis not in own], header, own.values(), "column")

    groups = {name: column for name, column in chosen.items() if name not in (*axes, *program.inputs)}
    groups |= {
        name: found[name] for name in by if found[name] not in (own[each] for each in (*groups, *axes))
    }
    if clash := [name for name in groups if name in axes]:
        raise InputError(f"`{clash[0]}` is an axis, and cannot also name a group; rename that column")
    return Columns(
        groups, {axis: own[axis] for axis in axes}, {name: own[name] for name in inputs if name in own}
    )


def require_all(missing: list[str], header: Collection[str], taken: Collection[str], noun: str) -> None:
    if missing:
        spare = [column for column in header if column not in taken]
        problems = ", ".join(f"no {noun} for `{name}`{suggestion(name, spare)}" for name in missing)
        advice = f"Say which it is: --map {missing[0]}=NAME"
        if noun == "column":
            advice += f" in an audit, columns={{'{missing[0]}': NAME}} in Python"
        raise InputError(f"{problems}; the {noun}s are {quoted(header)}. {advice}")


def require_known(program: Program, name: str) -> None:
    """Refuses what is more likely a slip than the name of a group."""
    known = [*program.axes, *program.inputs]
    if name in program.constants or name in program.params:
        raise InputError(f"`{name}` is a `const` or a `param`, which data cannot set; declare it with `var`")
    if name not in known and len(name) > 1 and (hint := did_you_mean(name, known)):
        raise InputError(f"`{name}` is neither an axis nor an input of these laws; {hint}")


def place_names(indices: Collection[Index]) -> dict[str, Index]:
    """An index goes by its axis's name, unless another has that axis too."""
    on_axis = Counter(index.axis for index in indices)
    return {each.axis if each.axis and on_axis[each.axis] == 1 else each.name: each for each in indices}
