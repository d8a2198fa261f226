"""What may be typed at the cursor. It goes by the text, since the statement seldom parses yet."""

import re
from collections.abc import Iterable

from lsprotocol.types import CompletionItem
from lsprotocol.types import CompletionItemKind as Kind

from pgnn_dsl.editor.document import Document
from pgnn_dsl.editor.lookup import NAME
from pgnn_dsl.editor.symbols import Symbol, Symbols
from pgnn_dsl.editor.vocabulary import AXIS_WORDS, BOUNDS, CHOICES, CONSTRAINT_OPTIONS
from pgnn_dsl.syntax.files import library
from pgnn_dsl.syntax.literals import KEYWORDS, RESERVED

_KINDS = {"constant": Kind.Constant, "function": Kind.Function, "axis": Kind.TypeParameter}


def completions(document: Document, offset: int) -> list[CompletionItem]:
    text = document.source.text
    line_start = text.rfind("\n", 0, offset) + 1
    if "#" in text[line_start:offset]:
        return []
    # A statement's continuation lines are indented.
    start = max((found.start() for found in re.finditer(r"(?m)^[^\s#]", text[:offset])), default=0)
    statement = re.sub("#.*", "", text[offset if offset == line_start else start : offset]).lstrip()
    before = re.sub(r"\w*\Z", "", statement[-2000:])
    keyword = next((each for each in KEYWORDS if statement.startswith(f"{each} ")), None)
    symbols, tables = Symbols(document.tables), document.tables
    axes = _described((name, symbols.axis(name)) for name in tables.axes)

    if keyword == "use":
        return _words(library(), Kind.Module) if before.strip() == "use" else []
    if re.search(r"\bwith\s([^(),]*(\([^()]*\)[^(),]*)*,)*\s*\Z", before):
        return _words(BOUNDS if keyword else CONSTRAINT_OPTIONS, Kind.Property)
    if option := re.search(rf"\b({'|'.join(CHOICES)})\s*=\s*\Z", before):
        return _words(CHOICES[option[1]], Kind.EnumMember)
    if re.search(r"\b(over|in)\s+\Z", before) or (keyword == "var" and re.search(r"[\[(][^\])]*\Z", before)):
        return axes
    if re.search(r"\b\d[\w.]*\s*\[\Z", before) or (keyword and re.search(r"(:|->)\s*\Z", before)):
        units = [each.unit for each in tables.inputs.values()] + [
            each.unit for each in tables.constants.values()
        ]
        spelled = dict.fromkeys(unit.spelling for unit in units if unit and unit.spelling)
        return _words(
            [*spelled, *["bool", "index"] * (keyword == "var" and "[" not in before[-1:])], Kind.Unit
        )
    named = [
        *_described((name, symbols.value(name)) for name in symbols.value_names),
        *axes,
        *_described((name, symbols.function(name)) for name in symbols.function_names),
    ]
    keywords = AXIS_WORDS if keyword == "axis" else RESERVED if before else KEYWORDS
    head = re.match(rf"def\s+{NAME}\s*[(\[]([^=]*)=", statement)
    own = re.findall(rf"(?:^|,)\s*({NAME})", head[1]) if head else []
    return [
        *_words([name for name in own if name not in tables.axes], Kind.Variable),
        *named,
        *_words(keywords, Kind.Keyword),
    ]


def _words(words: Iterable[str], kind: Kind) -> list[CompletionItem]:
    return [CompletionItem(word, kind=kind) for word in words]


def _described(symbols: Iterable[tuple[str, Symbol | None]]) -> list[CompletionItem]:
    return [
        CompletionItem(
            name,
            kind=_KINDS.get(symbol.kind, Kind.Variable),
            detail=symbol.signature,
            documentation=symbol.comment or None,
        )
        for name, symbol in symbols
        if symbol
    ]
