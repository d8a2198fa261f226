"""Parses a file one statement at a time, so that every syntax error is found in one run."""

import re
from functools import cache

from lark import Lark, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Diagnostic, Fault, did_you_mean
from pgnn_dsl.diagnostics.source import Source, Span
from pgnn_dsl.syntax import limits
from pgnn_dsl.syntax.builder import Builder
from pgnn_dsl.syntax.files import bundled_folder
from pgnn_dsl.syntax.literals import canonical_name
from pgnn_dsl.syntax.nodes import Broken, Node
from pgnn_dsl.syntax.statements import split_statements

_KEYWORDS = ("axis", "var", "const", "param", "def", "extern", "use")
_CLAUSES = ("within", "over", "where", "with")
_RESERVED = (*_CLAUSES, "if", "else", "and", "or", "not", "in")
_WORD = re.compile(r"[^\W\d]\w*")
_TOKEN = re.compile(r"\w+|[<>=!]=|\*\*|.")
_HINT_FOR = {
    "&": "write `and`",
    "|": "write `or` between conditions, and `abs(x)` for |x|",
    "!": "write `not`",
    "~": "write `not`",
    ";": "put each statement on its own line",
    "{": "group with round brackets",
    "√": "write `sqrt(...)`",
    "∂": "write a derivative as `diff(u, x)`",
    "'": "write a derivative as `diff(u, x)`",
    "∑": "write a sum as `sum(x[i] over i)`",
    "≈": "write `a = b within 0.1`",
    "%": "a unit follows its number in brackets: `50 [%]`",
    "°": "a unit follows its number in brackets: `4 [°C]`",
    "[": "only a name takes subscripts, and only a plain number takes a unit: `2e3 [m]`",
    "for": "write `over`, as in `x[i] <= x[i+1] over i`",
}
_DESCRIPTIONS = {
    "NUMBER": "a value",
    "NAME": "a name",
    "UNIT_NAME": "a unit",
    "PLUS": "an operator",
    "_EQUALS": "`=`",
    "_ELSE": "`else`",
    "COLON": "`:`",
    "COMMA": "`,`",
    "RPAR": "`)`",
    "RSQB": "`]`",
    "_AT": "`at`",
    "_STEP": "`step`",
    "PERIODIC": "`periodic`",
    "$END": "the end of the statement",
}


def grammar() -> str:
    return (bundled_folder("grammars") / "pgc.lark").read_text(encoding="utf-8")


@cache
def _parser() -> Lark:
    return Lark(grammar(), parser="lalr", propagate_positions=True)


def parse(source: Source) -> tuple[list[Node], list[Diagnostic]]:
    statements: list[Node] = []
    errors: list[Diagnostic] = []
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
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        raise _explain(error, text, span) from None
    with limits.deep_recursion():
        built = Builder(span).build(tree)
    return built if isinstance(built, list) else [built]


def _broken(span: Span) -> Broken:
    words = _WORD.findall(span.source.text, span.start, span.end)
    keyword = words[0].lower() if words else None
    if keyword not in _KEYWORDS:
        return Broken(span, None, frozenset())
    return Broken(
        span, keyword, frozenset(map(canonical_name, words[1:] if keyword == "var" else words[1:2]))
    )


def _explain(error: UnexpectedInput, text: str, statement: Span) -> Fault:
    assert isinstance(error, UnexpectedToken | UnexpectedCharacters) and error.interactive_parser
    accepted = error.interactive_parser.accepts()
    expected = _expected(accepted)
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        last = Span(statement.source, *(statement.start + (error.token.end_pos or 0) + k for k in (-1, 0)))
        hint = f"{expected}; to continue a statement on the next line, indent that line"
        return Fault(Code.SYNTAX, "the statement ends too early", last, hint)
    start = error.pos_in_stream or 0
    token = _TOKEN.match(text, start)
    found = token[0] if token else text[start]
    place = Span(statement.source, statement.start + start, statement.start + start + len(found))
    shown = f"`{place.text}`" if found.isprintable() else f"character U+{ord(found[0]):04X}"
    return Fault(Code.SYNTAX, f"unexpected {shown}", place, _hint(found, text[:start], accepted) or expected)


def _expected(accepted: set[str]) -> str:
    if "UNIT_NAME" in accepted:
        accepted = accepted - {"NUMBER", "PLUS"}
    elif "NUMBER" in accepted:
        accepted = accepted - {"NAME", "PLUS"}
    choices = [words for terminal, words in _DESCRIPTIONS.items() if terminal in accepted]
    return f"expected {' or '.join(choices[:3]) or 'something else'}"


def _hint(found: str, before: str, accepted: set[str]) -> str | None:
    """The likely slip behind an unexpected token, where it has a common one."""
    starts_line = not before.rpartition("\n")[2].strip()
    if found in _RESERVED:
        if not before:
            return f"`{found}` is reserved; to continue the statement above, indent this line"
        if "NAME" in accepted:
            return f"`{found}` is reserved, and a value or a name must come here"
        return (
            "the clauses come in the order `within`, `over`, `where`, `with`" if found in _CLAUSES else None
        )
    if found in _HINT_FOR:
        return _HINT_FOR[found]
    if before and starts_line:
        return "a line indented further than the one above continues it; remove the indentation"
    if _WORD.fullmatch(before.strip()) and _WORD.match(found):
        return did_you_mean(before.strip(), _KEYWORDS, "write a product with `*`")
    if "TIMES" in accepted and (found[0].isalnum() or found == "("):
        return did_you_mean(found, _CLAUSES, "write a product with `*`, and a unit in brackets: `2 [m]`")
    if found == "," and before[-1:].isdigit():
        return "write a decimal with a point, as in `0.5`, and one constraint on each line"
    return None
