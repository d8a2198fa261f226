"""Cuts a file into statements, by brackets and indentation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.diagnostics.source import Source, Span
from pgnn_dsl.syntax import limits

_LANDMARK = re.compile(r"""#.*|"[^"\n]*"|'[^'\n]*'|[][()]""")
_CODE_LINE = re.compile(r"^((?:[^\S\n]|[\u200b\u2060\ufeff])*+)[^\s#].*", re.MULTILINE)
_OPENER_OF = {")": "(", "]": "["}


@dataclass
class _Brackets:
    closed_at: dict[int, int]
    unmatched: list[int]
    too_deep: list[int]


def split_statements(source: Source) -> Iterator[tuple[Span, Fault | None]]:
    """Each statement's place, with the fault of its brackets if they have one."""
    brackets = _match_brackets(source.text)
    faults = sorted(
        [(offset, False) for offset in brackets.unmatched] + [(offset, True) for offset in brackets.too_deep],
        reverse=True,
    )
    for start, end in _extents(source.text, brackets.closed_at):
        inside = []
        while faults and faults[-1][0] < end:
            inside.append(faults.pop())
        yield Span(source, start, end), _bracket_fault(source, *inside[0]) if inside else None


def _match_brackets(text: str) -> _Brackets:
    found = _Brackets({}, [], [])
    stack: list[int] = []
    for landmark in _LANDMARK.finditer(text):
        char, offset = landmark[0], landmark.start()
        if char in "([":
            stack.append(offset)
        elif char in _OPENER_OF:
            if stack and text[stack[-1]] == _OPENER_OF[char]:
                found.closed_at[stack.pop()] = offset
            else:
                found.unmatched.append(stack.pop() if stack else offset)
    found.unmatched += stack
    # Depth counts closed brackets only: many unclosed ones, each in its own statement, are not nesting.
    ends: list[int] = []
    for opening, closing in sorted(found.closed_at.items()):
        while ends and ends[-1] < opening:
            ends.pop()
        ends.append(closing)
        if len(ends) == limits.NESTING + 1:
            found.too_deep.append(opening)
    return found


def _extents(text: str, closed_at: dict[int, int]) -> Iterator[tuple[int, int]]:
    openings = sorted(closed_at, reverse=True)
    start, end, indent, open_until = None, 0, 0, -1
    for line in _CODE_LINE.finditer(text):
        line_indent = len(line[1].expandtabs())
        if start is None or (line.start() > open_until and line_indent <= indent):
            if start is not None:
                yield start, end
            start, indent = line.end(1), line_indent
        end = line.end()
        while openings and openings[-1] < end:
            open_until = max(open_until, closed_at[openings.pop()])
    if start is not None:
        yield start, end


def _bracket_fault(source: Source, offset: int, too_deep: bool) -> Fault:
    place, char = Span(source, offset, offset + 1), source.text[offset]
    if too_deep:
        return nesting_fault(place)
    if char in _OPENER_OF:
        hint = f"remove it, or add the missing `{_OPENER_OF[char]}`"
        return Fault(Code.UNMATCHED_BRACKET, f"this `{char}` closes nothing", place, hint)
    hint = f"add the missing `{')' if char == '(' else ']'}`"
    return Fault(Code.UNMATCHED_BRACKET, f"this `{char}` is never closed", place, hint)


def nesting_fault(place: Span) -> Fault:
    message = f"the expression is nested more than {limits.NESTING} deep"
    return Fault(Code.LIMIT, message, place, "name its inner parts with `def`")
