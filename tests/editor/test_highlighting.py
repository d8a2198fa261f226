"""The Pygments lexer and the TextMate grammar, against each other and the language's tables."""

import json
import re
from pathlib import Path

import pytest
from pygments.token import Comment, Error, Keyword, Name, Number, String

from pgnn_dsl.editor.lexer import PgcLexer
from pgnn_dsl.editor.vocabulary import AXIS_WORDS, BOUNDS, CONSTRAINT_OPTIONS, FUNCTIONS
from pgnn_dsl.syntax.files import library
from pgnn_dsl.syntax.literals import KEYWORDS, RESERVED
from pgnn_dsl.syntax.parser import grammar

GRAMMARS = Path(__file__).parents[2] / "grammars"
RULES = json.loads((GRAMMARS / "pgc.tmLanguage.json").read_text(encoding="utf-8"))["patterns"]
TOKENS = {
    "comment.line.number-sign.pgc": Comment.Single,
    "string.quoted.pgc": String,
    "storage.type.pgc": Keyword.Declaration,
    "entity.name.tag.constraint.pgc": Name.Label,
    "keyword.control.pgc": Keyword,
    "keyword.other.axis.pgc": Keyword,
    "support.function.pgc": Name.Builtin,
    "variable.parameter.option.pgc": Name.Attribute,
    "constant.numeric.pgc": Number,
    "support.type.unit.pgc": Keyword.Type,
    "entity.name.function.pgc": Name.Function,
    "variable.other.pgc": Name,
}


def by_pygments(text):
    return [(kind, word) for kind, word in PgcLexer().get_tokens(text) if kind in {*TOKENS.values(), Error}]


def by_textmate(text):
    """On each line the earliest match wins, and of those the first rule."""
    found = []
    for line in text.splitlines():
        position = 0
        while matches := [
            (m, rule) for rule in RULES if (m := re.compile(rule["match"]).search(line, position))
        ]:
            match, rule = min(matches, key=lambda each: each[0].start())
            groups = rule.get("captures", {"0": rule})
            found += [(TOKENS.get(each["name"]), match[int(group)]) for group, each in groups.items()]
            position = match.end()
    return [(kind, word) for kind, word in found if kind and word]


@pytest.mark.parametrize("tokens", [by_pygments, by_textmate])
def test_words_are_told_apart_by_their_place(tokens):
    assert tokens('use "a#b"\nvar sum\nc: sum(overflow over d) <= f(2e-3 [m]) with weight=sum # or') == [
        (Keyword.Declaration, "use"), (String, '"a#b"'), (Keyword.Declaration, "var"), (Name, "sum"),
        (Name.Label, "c"), (Name.Builtin, "sum"), (Name, "overflow"), (Keyword, "over"), (Name, "d"),
        (Name.Function, "f"), (Number, "2e-3"), (Keyword.Type, "[m]"), (Keyword, "with"),
        (Name.Attribute, "weight"), (Name, "sum"), (Comment.Single, "# or"),
    ]  # fmt: skip


def test_both_read_the_bundled_files_alike():
    for path in library().values():
        text = path.read_text(encoding="utf-8")
        assert by_pygments(text) == by_textmate(text), path


def test_textmate_grammar_lists_the_words_of_the_language():
    lists = [re.search(r"\((\w+(?:\|\w+)+)\)", rule["match"]) for rule in RULES]
    expected = KEYWORDS, RESERVED, AXIS_WORDS, FUNCTIONS, CONSTRAINT_OPTIONS + BOUNDS
    assert [sorted(found[1].split("|")) for found in lists if found] == list(map(sorted, expected))


def test_keywords_are_those_of_the_parser():
    words = re.findall(r'(?m)^\w+\.2: ["/]([a-z]+)', grammar())
    assert sorted(words) == sorted([*KEYWORDS, *RESERVED, *AXIS_WORDS, "index", "per"])


def test_extension_manifest_points_at_the_grammar():
    (entry,) = json.loads((GRAMMARS / "package.json").read_text(encoding="utf-8"))["contributes"]["grammars"]
    assert (
        json.loads((GRAMMARS / entry["path"]).read_text(encoding="utf-8"))["scopeName"] == entry["scopeName"]
    )
