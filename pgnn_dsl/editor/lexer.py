"""Highlights .pgc files wherever Pygments is used: MkDocs, Sphinx, minted, notebooks."""

from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text, Whitespace

from pgnn_dsl.editor.vocabulary import AXIS_WORDS, BOUNDS, CONSTRAINT_OPTIONS, FUNCTIONS
from pgnn_dsl.syntax.literals import KEYWORDS, RESERVED

_NAME = r"[^\W\d]\w*"
_NUMBER = r"(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+−]?\d+)?"


class PgcLexer(RegexLexer):
    name = "pgnn-dsl"
    aliases = ("pgc",)
    filenames = ("*.pgc",)

    tokens: ClassVar[Any] = {
        "root": [
            (r"#.*", Comment.Single),
            (rf"^([ \t]*)({'|'.join(KEYWORDS)})(?=[ \t]+[\w\"'])", bygroups(Whitespace, Keyword.Declaration)),
            (rf"^({_NAME})([ \t]*)(:)", bygroups(Name.Label, Whitespace, Punctuation)),
            (r"[ \t]+|\s", Whitespace),
            (r"\"[^\"\n]*\"|'[^'\n]*'", String),
            (words(RESERVED, suffix=r"\b"), Keyword),
            (rf"(?<=\w )(?:{'|'.join(AXIS_WORDS)})(?=[ \t]+[\w.(]|[ \t]*$)", Keyword),
            (words(FUNCTIONS, suffix=r"(?=[ \t]*\()"), Name.Builtin),
            (
                rf"(?:(?<=with )|(?<=, ))(?:{'|'.join(CONSTRAINT_OPTIONS + BOUNDS)})(?= ?=[^=])",
                Name.Attribute,
            ),
            (rf"({_NUMBER})([ \t]*)(\[[^\]\n]*\])", bygroups(Number, Whitespace, Keyword.Type)),
            (_NUMBER, Number),
            (rf"{_NAME}(?=[ \t]*\()", Name.Function),
            (_NAME, Name),
            (r"[-+*/^<>=!≤≥≠−×·]+", Operator),
            (r"[][(),:]", Punctuation),
            (r".", Text),
        ]
    }
