"""Puts Lark's refusal into words, and names the likely slip behind it."""

import re

from lark import UnexpectedCharacters, UnexpectedToken

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.syntax.literals import CLAUSES, KEYWORDS, RESERVED, WORD

_TOKEN = re.compile(r"\w+|[<>=!]=|\*\*|.", re.DOTALL)
_HERE = "\0"
_CONTEXT = 200

# Each pattern is sought in the statement, with \0 where the parser stopped. The first that fits is shown.
_SLIPS = {
    r"\bsince\b.*\0": "give the unit of the elapsed time alone, as in `days`",
    r"^(var|const|param) .*:\s*\0\[": "after a colon the unit has no brackets: `var v: m/s`",
    r"^var [^:]*\[[^]]*\0[/^%°]|^(var|const|param) [^:=]*\0[(\[]": (
        "a declaration's unit follows a colon, and only a `var` has axes: `var v[t]: m/s`"
    ),
    r"\bw\.e\.\s*\0": "leave `w.e.` out: a depth of water is a length",
    r"\bwith\b.*\s\0\w+\s*=": "options are separated by commas",
    r"^const .*=\s*\0\[": "a constant is one number; declare a list as an input, `var a[k]`, and pass it",
    r"^var .*\0=": "an input has no value in the file; name a value with `const`, `param` or `def`",
    r"^param [^=]*\0": "give the value that it starts from: `param k = 0.1`",
    r"^def .*\)\s*\0:": "a definition takes `=`: `def f(x) = x^2`",
    r"^use .*\0[./]": 'a path goes in quotes: `use "thermo.pgc"`',
    r"\[[^]]*\0(:|\.\.\.)": "a subscript picks one point; slice the index instead: `x[i] ... over i in 1:-1`",
    r"\[[^]]*,\s*\0]": "remove the comma",
    r"\b(np|numpy|torch|math)\0\.": "call the function by its bare name, as in `exp(x)`",
    r"=\0[<>]": "write `<=` or `>=`",
    r"\0(//|/\*|%\s+\w+\s+\w)|/\0/": "a comment starts with `#`",
    r"\0\\\s": "no `\\` is needed: indent the next line, and it continues this one",
    r"\0(for|forall|∀)": "write `over`, as in `x[i] <= x[i+1] over i`",
    r"\0(and|or)\b": "write one constraint on each line; `a <= x <= b` gives two bounds",
    r"\bif\b((?!\belse\b).)*\0($|over|with)": "add `else`, or keep some instances only with `where`",
    r"\0&": "write `and`",
    r"\0\|": "write `or` between conditions, and `abs(x)` for |x|",
    r"\0[!~](?!=)": "write `not`",
    r"\0@": "write a matrix product as `sum(A[i, j] * x[j] over j)`",
    r"\0;": "put each statement on its own line, with no `;`",
    r"\0\{": "group with round brackets",
    r"\[[^]]*\0√": "in a unit, write a root as a power: `m^0.5`",
    r"\0√": "write `sqrt(...)`",
    r"\0[∂∇'′’]": "write a derivative as `diff(u, x)`",
    r"\0∑": "write a sum as `sum(x[i] over i)`",
    r"\0∫": "write an integral as `integral(u over x)`",
    r"\0[≈±]": "write `a = b within 0.1`",
    r"\0[%°]": "a unit follows its number in brackets: `50 [%]`, `4 [°C]`",
    r"]\0\[": "subscripts share one pair of brackets: `T[t, d]`",
    r"\0\[": "only a name takes subscripts, and only a plain number takes a unit: `2e3 [m]`",
    r"\d\0,\d": "write a number with a decimal point and no commas: `0.5`, `1000`",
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


def explain(error: UnexpectedToken | UnexpectedCharacters, statement: Span) -> Fault:
    text = statement.source.text[statement.start : statement.end]
    accepted = _accepted(error)
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        end = error.token.end_pos or 1
        hint = f"{_expected(accepted)}; to continue a statement on the next line, indent that line"
        last = Span(statement.source, statement.start + end - 1, statement.start + end)
        return Fault(Code.SYNTAX, "the statement ends too early", last, _slip(text[:end], "") or hint)
    start = error.pos_in_stream or 0
    found = _TOKEN.findall(text, start, start + _CONTEXT)[0]
    place = Span(statement.source, statement.start + start, statement.start + start + len(found))
    shown = f"`{place.text}`" if found.isprintable() else f"character U+{ord(found[0]):04X}"
    before = text[:start]
    hint = (
        _misplaced_word(found, before, accepted)
        or _slip(before, text[start:])
        or _missing_operator(found, before, accepted)
        or _expected(accepted)
    )
    return Fault(Code.SYNTAX, f"unexpected {shown}", place, hint)


def _accepted(error: UnexpectedToken | UnexpectedCharacters) -> set[str]:
    assert error.interactive_parser
    return error.interactive_parser.accepts()


def _expected(accepted: set[str]) -> str:
    if "UNIT_NAME" in accepted:
        accepted = accepted - {"NUMBER", "PLUS"}
    elif "NUMBER" in accepted:
        accepted = accepted - {"NAME", "PLUS"}
    choices = [words for terminal, words in _DESCRIPTIONS.items() if terminal in accepted]
    return f"expected {' or '.join(choices[:3]) or 'something else'}"


def _slip(before: str, after: str) -> str | None:
    text = before[-_CONTEXT:] + _HERE + after[:_CONTEXT]
    return next((hint for pattern, hint in _SLIPS.items() if re.search(pattern, text)), None)


def _misplaced_word(found: str, before: str, accepted: set[str]) -> str | None:
    if found == "if" and not before:
        return "write `y >= 0 where x > 0`; to continue the statement above, indent this line"
    if found in RESERVED and not before:
        return f"`{found}` is reserved; to continue the statement above, indent this line"
    if found in RESERVED and "NAME" in accepted:
        return f"`{found}` is reserved, and a value or a name must come here"
    if found in CLAUSES and "_ELSE" not in accepted:
        return "the clauses come once each, in the order `within`, `over`, `where`, `with`"
    return None


def _missing_operator(found: str, before: str, accepted: set[str]) -> str | None:
    if before and not before.rpartition("\n")[2].strip():
        return "a line indented further than the one above continues it; remove the indentation"
    if WORD.fullmatch(before.strip()) and WORD.match(found):
        return did_you_mean(before.strip(), KEYWORDS, "write a product with `*`, and a name as one word")
    if "TIMES" in accepted and (found[0].isalnum() or found == "("):
        return did_you_mean(found, CLAUSES, "write a product with `*`, and a unit in brackets: `2 [m]`")
    return None
