"""Matching the names that a caller asks for to the names in a header."""

import difflib
import re
from collections.abc import Sequence

from pgnn_dsl.diagnostics.errors import InputError


def fold(name: str) -> str:
    """A name without what people vary freely: letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def match_names(wanted: Sequence[str], header: Sequence[str]) -> dict[str, str]:
    """Map header names to the wanted names that they stand for. Exact matches win, so `T` is not `t`."""
    matches = {name: name for name in wanted if name in header}
    missing = []
    for name in dict.fromkeys(wanted):
        if name in header:
            continue
        alike = [column for column in header if fold(column) == fold(name) and column not in matches]
        if len(alike) > 1:
            raise InputError(f"the columns {_quoted(alike)} could each be {name!r}; rename all but one")
        if alike:
            matches[alike[0]] = name
        else:
            missing.append(name)
    if missing:
        spare = [column for column in header if column not in matches]
        problems = ", ".join(f"no column {name!r}{_suggestion(name, spare)}" for name in missing)
        raise InputError(f"{problems}; the columns are {_quoted(header)}")
    return matches


def _suggestion(name: str, columns: Sequence[str]) -> str:
    by_fold = {fold(column): column for column in columns}
    close = difflib.get_close_matches(fold(name), by_fold, n=1) or [
        folded for folded in by_fold if len(name) > 2 and fold(name) in folded
    ]
    return f" (did you mean {by_fold[close[0]]!r}?)" if close else ""


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))
