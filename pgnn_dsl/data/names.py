"""Matching the names that a caller asks for to the names in a header."""

import difflib
import re
from collections.abc import Collection, Sequence

from pgnn_dsl.diagnostics.errors import InputError

_WITH_UNIT = re.compile(r"(.+?)(?:\((.{1,100})\)|\[(.{1,100})\])")
_MOST_LISTED = 60


def fold(name: str) -> str:
    """A name without what people vary freely: letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def split_unit(column: str) -> tuple[str, str | None]:
    """`depth (ft)` and `depth [ft]` are depth, in ft."""
    found = _WITH_UNIT.fullmatch(column.strip())
    return (found[1].strip(), found[2] or found[3]) if found else (column, None)


def find_names(wanted: Sequence[str], header: Collection[str]) -> dict[str, str]:
    """The column of each wanted name that has one. Closer matches win, so `T` is not `t`."""
    found = {name: name for name in wanted if name in header}
    for spelling in (str.strip, fold):
        for name in [name for name in dict.fromkeys(wanted) if name not in found]:
            alike = [
                column
                for column in header
                if spelling(name) in (spelling(column), spelling(split_unit(column)[0]))
                and column not in found.values()
            ]
            if len(alike) > 1:
                raise InputError(f"the columns {quoted(alike)} could each be {name!r}; rename all but one")
            if alike:
                found[name] = alike[0]
    return found


def match_names(wanted: Sequence[str], header: Collection[str], noun: str = "column") -> dict[str, str]:
    """The column of each wanted name, or an error that lists the columns."""
    found = find_names(wanted, header)
    if missing := [name for name in dict.fromkeys(wanted) if name not in found]:
        spare = [column for column in header if column not in found.values()]
        problems = ", ".join(f"no {noun} {name!r}{suggestion(name, spare)}" for name in missing)
        raise InputError(f"{problems}; the {noun}s are {quoted(header)}")
    return found


def suggestion(name: str, columns: Collection[str]) -> str:
    by_fold = {fold(column): column for column in columns}
    close = difflib.get_close_matches(fold(name), by_fold, n=1) or [
        folded
        for folded in by_fold
        if folded.startswith(fold(name)) or (len(name) > 2 and fold(name) in folded)
    ]
    return f" (did you mean {' or '.join(repr(by_fold[each]) for each in close[:3])}?)" if close else ""


def quoted(names: Collection[str]) -> str:
    listed = ", ".join(map(repr, list(names)[:_MOST_LISTED])) or "none"
    return listed + f" and {len(names) - _MOST_LISTED:,} more" * (len(names) > _MOST_LISTED)
