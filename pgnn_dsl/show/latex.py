"""Mathematics in LaTeX, for a document that loads amsmath, and in the Markdown that notebooks render."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pgnn_dsl.show.notation import Notation

_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ",
        """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau
        upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega""".split(),  # noqa: SIM905
        strict=True,
    )
)
_ESCAPED = {
    **{letter: rf"{{\{name}}}" for letter, name in _GREEK.items()},
    **{char: rf"\{char}" for char in "_%$ "},
    "°": r"{}^{\circ}",
}


def _escaped(text: str) -> str:
    """For math mode. No character of the text can become a command."""
    return "".join(
        _ESCAPED.get(char)
        or (char if char.isascii() and char.isalnum() else rf"\text{{{char}}}" * (char not in r"\{}&#^~"))
        for char in unicodedata.normalize("NFKC", text)
    )


class Latex(Notation):
    forms: ClassVar[Mapping[str, str]] = {
        "()": r"\left({}\right)",
        "call": r"{}\mathopen{{}}\left({}\right)",
        "subscript": "{}_{{{}}}",
        "label": "{}_{{{}}}",
        "quantity": r"{}\,{}",
        "/": r"\frac{{{}}}{{{}}}",
        "if": r"\begin{{cases}} {0} & \text{{if }} {1} \\ {2} & \text{{otherwise}} \end{{cases}}",
        "to": r"\left({} \text{{ in }} {}\right)",
        "reduction": "{}_{{{}}} {}",
        "integral": r"\int_{{{}}} {} \,{}",
        "differential": r"\mathrm{{d}}{}",
        "aside": r"\quad [{}]",
        "inline": "${}$",
    }
    functions: ClassVar[Mapping[str, str]] = {
        "abs": r"\left|{}\right|",
        "floor": r"\left\lfloor {}\right\rfloor",
        "log": r"\ln\mathopen{{}}\left({}\right)",
        "relu": r"\max\mathopen{{}}\left(0, {}\right)",
        "sqrt": r"\sqrt{{{}}}",
    }
    signs: ClassVar[Mapping[str, str]] = {
        " ": r"\,",
        "*": r"\cdot",
        "×": r"\times",
        "==": "=",
        "!=": r"\ne",
        "<=": r"\le",
        ">=": r"\ge",
        "∈": r"\in",
        "…": r"\dots",
        "ℒ": r"\mathcal{L}",
        "and": r"\text{ and }",
        "or": r"\text{ or }",
        "not": r"\text{not }",
        "sum": r"\sum",
        "prod": r"\prod",
        "min": r"\min",
        "max": r"\max",
        "mean": r"\operatorname*{mean}",
    }
    stacks_fractions = True
    line_width = 60

    def name(self, text: str) -> str:
        if greek := _GREEK.get(text, text if text in _GREEK.values() else None):
            return rf"{{\{greek}}}"
        return _escaped(text) if len(text) == 1 else self.upright(text)

    def upright(self, text: str) -> str:
        return rf"\mathrm{{{_escaped(text)}}}"

    def power(self, base: str, exponent: str, is_simple: bool = True) -> str:
        return f"{base}^{{{exponent}}}"

    def derivative(self, operand: str, is_simple: bool, variable: str, order: str | None) -> str:
        above, below = (self.power(each, order) if order else each for each in (r"\partial", variable))
        if is_simple:
            return self.form("/", f"{above} {operand}", rf"\partial {below}")
        return self.form("/", above, rf"\partial {below}") + self.form("()", operand)

    def width(self, formula: str) -> int:
        """In characters, roughly."""
        return len(re.sub(r"\\(mathrm|mathopen|left|right|text|frac)|[{}_^ ]|(?<=\\)[a-zA-Z]+", "", formula))

    def equation(self, pieces: Sequence[str]) -> str:
        lines = self.lines(pieces)
        kind = "multline" if lines[1:] else "equation"
        return "\n".join([rf"\begin{{{kind}}}", "  " + " \\\\\n  ".join(lines), rf"\end{{{kind}}}"])

    def sentence(self, text: str) -> str:
        return text

    def listing(self, items: Sequence[str]) -> str:
        return ";\n".join(items) + "."

    def section(self, title: str, paragraphs: Sequence[str]) -> str:
        return f"\\paragraph{{{title}.}}\n" + "\n\n".join(paragraphs)


class Markdown(Latex):
    line_width = 90

    def equation(self, pieces: Sequence[str]) -> str:
        return "\n$$\\begin{gathered}" + r" \\ ".join(self.lines(pieces)) + "\\end{gathered}$$\n"

    def section(self, title: str, paragraphs: Sequence[str]) -> str:
        return f"**{title}.** " + "\n\n".join(paragraphs)
