"""Which of the laws' inputs a model's arguments and results are."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.inputs.masks import Masked
from pgnn_dsl.runtime.inputs.names import declared_input
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.syntax.literals import canonical_name

Names = str | tuple[str | None, ...] | None  # Of the whole tensor, or of its columns or items.


def checked_names(option: str, given: object, program: Program) -> Names:
    if given is None:
        return None
    if isinstance(given, str):
        return _declared(option, given, program)
    if not isinstance(given, Sequence) or not all(isinstance(each, str | None) for each in given):
        raise InputError(f"`{option}` must be a name, or a list of names and Nones, not {given!r}")
    names = tuple(None if each is None else _declared(option, each, program) for each in given)
    found = listed(names)
    if not found:
        raise InputError(f"`{option}` names nothing")
    if len(set(found)) < len(found):
        raise InputError(f"`{option}` names `{max(found, key=found.count)}` twice")
    return names


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else [each for each in names or () if each is not None]


def has_columns(result: Any, names: Names) -> bool:
    return isinstance(names, tuple) and isinstance(result, Tensor | Masked)


def named_parts(result: Any, names: Names, program: Program) -> dict[str, Any]:
    """The parts of a model's result that the laws read."""
    if isinstance(result, Tensor | Masked):
        if names is None:
            raise InputError(
                "the model returns a tensor, so `attach` needs its name or those of its columns, "
                f'as in outputs="{next(iter(program.inputs), "y")}"'
            )
        return {names: result} if isinstance(names, str) else columns_of(result, names, "outputs")
    return {name: result[key] for name, key in _keys(result, names, program).items()}


def with_parts(result: Any, names: Names, program: Program, parts: Mapping[str, Tensor]) -> Any:
    """A result of the same form, with these in place of the parts that have their names."""
    if isinstance(result, Masked):
        return result._replace(values=with_parts(result.values, names, program, parts))
    if isinstance(result, Tensor):
        if isinstance(names, str):
            return parts[names].reshape(result.shape)
        columns = zip(names or (), result.unbind(-1), strict=True)
        return torch.stack([parts.get(name or "", old).view_as(old) for name, old in columns], -1)
    items = dict(result if isinstance(result, Mapping) else enumerate(result))
    for name, key in _keys(result, names, program).items():
        if name in parts:
            items[key] = with_parts(items[key], name, program, parts)
    form: Any = type(result)
    return form(items) if isinstance(result, Mapping) else getattr(form, "_make", form)(items.values())


def columns_of(table: Tensor | Masked, names: tuple[str | None, ...], option: str) -> dict[str, Any]:
    if isinstance(table, Masked):
        valid = ~table.values.isnan() if table.valid is None else table.valid
        masks = (
            columns_of(valid.expand_as(table.values), names, option)
            if valid.ndim == table.values.ndim
            else {}
        )
        columns = columns_of(table.values, names, option)
        return {name: Masked(each, masks.get(name, valid)) for name, each in columns.items()}
    check_width(table, names, option)
    return {name: each for name, each in zip(names, table.unbind(-1), strict=True) if name is not None}


def check_width(table: Tensor, names: tuple[str | None, ...], option: str) -> None:
    if table.shape[-1:] != (len(names),):
        what = "output" if option == "outputs" else "first argument"
        raise InputError(
            f"{option}={list(names)} names the columns of the last dimension, but the model's {what} has "
            f"shape {list(table.shape)}; None skips a column, and a name without a list is the whole tensor"
        )


def _keys(result: Any, names: Names, program: Program) -> dict[str, Any]:
    """Where each name is in a dict or a tuple."""
    if isinstance(result, Mapping):
        return _by_key({canonical_name(str(key)): key for key in result}, names, program)
    if not isinstance(result, tuple | list):
        raise InputError(f"the model must return a tensor, a tuple or a dict, not {type(result).__name__}")
    if isinstance(names, tuple) and len(names) == len(result):
        return {name: place for place, name in enumerate(names) if name is not None}
    if names is None and hasattr(result, "_fields"):
        return _by_key({field: place for place, field in enumerate(result._fields)}, names, program)
    example = [*(listed(names) or list(program.inputs))[:1], *[None] * (len(result) - 1)]
    raise InputError(
        f"the model returns {len(result)} items, so `outputs` needs a name or None for each, "
        f"as in outputs={example}"
    )


def _by_key(keys: dict[str, Any], names: Names, program: Program) -> dict[str, Any]:
    wanted = listed(names) or [name for name in keys if name in program.inputs]
    if not wanted or not all(name in keys for name in wanted):
        expected = " and ".join(wanted) or f"any of the laws' inputs ({', '.join(program.inputs)})"
        raise InputError(f"the model returns {', '.join(keys) or 'nothing'}, but not {expected}")
    return {name: keys[name] for name in wanted}


def _declared(option: str, name: str, program: Program) -> str:
    try:
        return declared_input(program, name).name
    except InputError as error:
        raise InputError(f"{option}: {error}") from None
