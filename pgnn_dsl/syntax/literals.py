"""What words and numbers mean, however they were typed or pasted."""

import math
import re
import unicodedata
from decimal import Decimal
from fractions import Fraction

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.diagnostics.source import Span

KEYWORDS = ("axis", "var", "const", "param", "def", "extern", "use")
CLAUSES = ("within", "over", "where", "with")
RESERVED = (*CLAUSES, "if", "else", "and", "or", "not", "in")
WORD = re.compile(r"[^\W\d]\w*")

_ASCII = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻−–‐‑×·⋅∙∗÷∕", "0123456789+-----*****//")
_COMPARATORS = {"=": "==", "≠": "!="} | dict.fromkeys("≤⩽≦", "<=") | dict.fromkeys("≥⩾≧", ">=")


def canonical_name(text: str) -> str:
    """Python normalises identifiers this way, so `laws(µ=...)` finds `µ` whichever mu was typed."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text)


def read_name(text: str, place: Span) -> str:
    if text.isascii():
        return text
    name = canonical_name(text)
    if not name.isidentifier() or any(unicodedata.decomposition(char).startswith("<super>") for char in text):
        hint = "a name holds letters, digits and `_`; write a power with `^`"
        raise Fault(Code.SYNTAX, f"`{place.text}` is not a name", place, hint)
    return name


def read_operator(text: str) -> str:
    return _COMPARATORS.get(text) or text.translate(_ASCII)


def read_number(text: str, place: Span) -> Fraction:
    """The exact value, checked through a float first: Fraction("1e999999999") would never return."""
    text = text.translate(_ASCII)
    if not text.isascii():
        return Fraction(unicodedata.numeric(text)).limit_denominator(10)
    rounded = float(text)
    is_zero = not text.lower().partition("e")[0].strip("+-0._")
    if is_zero:
        return Fraction(0)
    if math.isinf(rounded) or rounded == 0:
        raise outside_float64(place)
    return Fraction(Decimal(text)) if len(text) < 100 else Fraction(rounded)


def outside_float64(place: Span) -> Fault:
    hint = "float64 holds sizes from about 1e-308 to 1e308; choose other units"
    return Fault(Code.BAD_CONSTANT, f"`{place.text}` is outside the range of float64", place, hint)
