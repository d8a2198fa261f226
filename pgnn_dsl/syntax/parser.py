"""Parses a file one statement at a time, so that every syntax error is found in one run."""

from functools import cache, lru_cache

from lark import Lark, Tree, UnexpectedCharacters, UnexpectedToken

from pgnn_dsl.diagnostics.diagnostic import Diagnostic, Fault
from pgnn_dsl.diagnostics.source import Source, Span
from pgnn_dsl.syntax import limits
from pgnn_dsl.syntax.builder import Builder
from pgnn_dsl.syntax.files import bundled_folder, check_size
from pgnn_dsl.syntax.literals import KEYWORDS, WORD, canonical_name
from pgnn_dsl.syntax.nodes import Broken, Node
from pgnn_dsl.syntax.statements import split_statements
from pgnn_dsl.syntax.syntax_errors import explain

_SHORT = 300


def grammar() -> str:
    return (bundled_folder("grammars") / "pgc.lark").read_text(encoding="utf-8")


@cache
def _parser() -> Lark:
    return Lark(grammar(), parser="lalr", propagate_positions=True)


@lru_cache(maxsize=1024)
def _remembered_tree(text: str) -> Tree:
    """An editor checks the file at each keystroke, and all statements but one are as they were."""
    return _parser().parse(text)


def parse(source: Source) -> tuple[list[Node], list[Diagnostic]]:
    statements: list[Node] = []
    errors: list[Diagnostic] = []
    try:
        check_size(len(source.text.encode(errors="replace")), Span(source, 0, 0))
    except Fault as fault:
        return [], [fault.diagnostic]
    for span, bracket_fault in split_statements(source):
        try:
            if bracket_fault:
                raise bracket_fault
            statements += _parse_statement(span)
        except Fault as fault:
            errors.append(fault.diagnostic)
            statements.append(_broken(span))
            if len(errors) > limits.ERRORS:
                break
    return statements, errors


def _parse_statement(span: Span) -> list[Node]:
    text = span.source.text[span.start : span.end]
    try:
        tree = _remembered_tree(text) if len(text) < _SHORT else _parser().parse(text)
    except (UnexpectedToken, UnexpectedCharacters) as error:
        raise explain(error, span) from None
    with limits.deep_recursion():
        built = Builder(span).build(tree)
    return built if isinstance(built, list) else [built]


def _broken(span: Span) -> Broken:
    words = WORD.findall(span.source.text, span.start, span.end)
    keyword = words[0].lower() if words else None
    if keyword not in KEYWORDS:
        return Broken(span, None, frozenset())
    declared = words[1:] if keyword == "var" else words[1:2]
    return Broken(span, keyword, frozenset(map(canonical_name, declared)))
