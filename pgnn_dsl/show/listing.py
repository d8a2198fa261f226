"""Python expressions as a graph, printed as a function's statements with nothing computed twice."""

from __future__ import annotations

import builtins
import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

_LONGEST_VALUE = 90


class Binds(IntEnum):
    """Python's precedence."""

    COMPARISON = 0
    OR = 1
    AND = 2
    SUM = 3
    PRODUCT = 4
    UNARY = 5
    POWER = 6
    ATOM = 7


@dataclass(eq=False)
class Code:
    """`pieces` are text, and operands each with the precedence that it needs to stand without brackets."""

    pieces: tuple[str | tuple[Code, Binds], ...]
    binds: Binds
    name: str | None  # If it has one, it gets a statement of its own.
    is_literal: bool = False
    hint: str = "part"  # What to call it if it needs a name.
    is_cheap: bool = False  # Such as `d + 1`, which is clearer repeated than named.

    def hinted(self, hint: str) -> Code:
        self.hint = hint
        return self

    def cheap(self) -> Code:
        self.is_cheap = True
        return self

    @property
    def operands(self) -> list[Code]:
        return [piece[0] for piece in self.pieces if not isinstance(piece, str)]


class Names:
    """Distinct ASCII identifiers that resemble the words asked for, and hide nothing."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = {*taken, *keyword.kwlist, *vars(builtins)}
        self._counts: Counter[str] = Counter()

    def new(self, word: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", "".join(map(_spelled, word[:60]))).strip("_")
        stem = name = stem if stem[:1].isalpha() else f"v{stem}"
        while name in self.taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self.taken.add(name)
        return name


def _spelled(char: str) -> str:
    if char.isascii():
        return char
    letter = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(char, ""))
    if letter:
        return letter[2].lower() if letter[1] == "SMALL" else letter[2].title()
    return unicodedata.normalize("NFD", char)[0]


_BINDS = (
    {"|": Binds.OR, "&": Binds.AND} | dict.fromkeys("+-", Binds.SUM) | dict.fromkeys("*/%", Binds.PRODUCT)
)


class Listing:
    """Equal expressions are one object, and each is made after its operands."""

    def __init__(self) -> None:
        self._made: dict[tuple, Code] = {}

    def code(
        self, *pieces: str | tuple[Code, Binds], binds: Binds = Binds.ATOM, name: str | None = None
    ) -> Code:
        return self._made.setdefault(pieces, Code(pieces, binds, name))

    def literal(self, value: object) -> Code:
        text = {"inf": "math.inf", "-inf": "-math.inf", "nan": "math.nan"}.get(repr(value), repr(value))
        return Code((text,), Binds.UNARY if text.startswith("-") else Binds.ATOM, None, is_literal=True)

    def binary(self, left: Code, symbol: str, right: Code) -> Code:
        if symbol == "**":
            return self.code(
                self._of(left, Binds.ATOM), " ** ", self._of(right, Binds.UNARY), binds=Binds.POWER
            )
        if symbol == "+" and right.is_literal and right.binds == Binds.UNARY:
            symbol, right = "-", Code((f"{right.pieces[0]}"[1:],), Binds.ATOM, None, is_literal=True)
        binds = _BINDS.get(symbol, Binds.COMPARISON)
        first = self._of(left, max(binds, Binds.OR))
        return self.code(first, f" {symbol} ", self._of(right, Binds(binds + 1)), binds=binds)

    def prefixed(self, symbol: str, operand: Code) -> Code:
        return self.code(symbol, self._of(operand, Binds.POWER), binds=Binds.UNARY)

    def suffixed(self, operand: Code, suffix: str) -> Code:
        return self.code(self._of(operand, Binds.ATOM), suffix)

    def call(
        self, function: str, *arguments: Code | str, name: str | None = None, **keywords: Code | None
    ) -> Code:
        """An argument that is a str is the printer's own text, never the user's."""
        items = [[self._of(each) if isinstance(each, Code) else each] for each in arguments]
        items += [[f"{key}=", self._of(each)] for key, each in keywords.items() if each]
        return self.code(f"{function}(", *_with_commas(items), ")", name=name)

    def sequence(self, brackets: str, items: Iterable[Code]) -> Code:
        return self.code(
            brackets[0], *_with_commas([[self._of(each)] for each in items]), brackets[1]
        ).cheap()

    def subscripted(self, array: Code, subscripts: list[Code]) -> Code:
        return self.code(self._of(array), "[", *_with_commas([[self._of(each)] for each in subscripts]), "]")

    def _of(self, operand: Code, needed: Binds = Binds.COMPARISON) -> str | tuple[Code, Binds]:
        if not operand.is_literal:
            return operand, needed
        return f"{operand.pieces[0]}" if operand.binds >= needed else f"({operand.pieces[0]})"

    def statements(self, checks: list[Code], results: list[Code], names: Names) -> list[str]:
        """A function's body. What is used twice or would make a line too long is given a name."""
        uses = Counter([*checks, *results])
        for code in reversed(self._made.values()):
            if uses[code]:
                uses.update(code.operands)
        opening: list[str] = []
        lines: list[str] = []
        printed: dict[Code, tuple[str, Binds]] = {}

        def assign(code: Code) -> None:
            name = names.new(code.name or code.hint)
            (lines if code.operands else opening).append(f"{name} = {printed[code][0]}")
            printed[code] = name, Binds.ATOM

        def text_of(piece: str | tuple[Code, Binds]) -> str:
            if isinstance(piece, str):
                return piece
            text, binds = printed[piece[0]]
            return text if binds >= piece[1] else f"({text})"

        for code in filter(uses.__getitem__, self._made.values()):
            for operand in sorted(dict.fromkeys(code.operands), key=lambda each: -len(printed[each][0])):
                is_too_long = sum(len(text_of(piece)) for piece in code.pieces) > _LONGEST_VALUE
                if is_too_long and not printed[operand][0].isidentifier() and len(printed[operand][0]) > 20:
                    assign(operand)
            printed[code] = "".join(map(text_of, code.pieces)), code.binds
            if code in checks:
                lines.append(printed[code][0])
            elif code.name or (uses[code] > 1 and code.operands and not code.is_cheap):
                assign(code)
        return [*opening, *lines, f"return {', '.join(printed[each][0] for each in results)}"]


def _with_commas(items: list[list]) -> list:
    return [piece for position, item in enumerate(items) for piece in ([", "] * bool(position) + item)]
