"""golden/CODE.pgc is a bad file and CODE.txt its message. After changing a message, run with REWRITE=1."""

import os
import re
from pathlib import Path

import pytest

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.render import render, render_all
from pgnn_dsl.diagnostics.source import Source
from pgnn_dsl.lint.review import review
from tests.checking import only_diagnostic

GOLDEN = Path(__file__).with_name("golden")
MANUAL = Path(__file__).parents[2] / "docs" / "errors.md"


def diagnostics_of(code):
    return review(Source((GOLDEN / f"{code}.pgc").read_text(encoding="utf-8"), f"{code}.pgc")).diagnostics


@pytest.mark.parametrize("code", Code)
def test_every_code_has_a_bad_file_and_its_message(code):
    diagnostics, expected = diagnostics_of(code), GOLDEN / f"{code}.txt"
    assert {each.code for each in diagnostics} == {code}
    if os.environ.get("REWRITE"):
        expected.write_text(render_all(diagnostics) + "\n", encoding="utf-8")
    assert render_all(diagnostics) + "\n" == expected.read_text(encoding="utf-8")


def test_the_manual_lists_each_code_once_under_its_severity():
    sections = MANUAL.read_text(encoding="utf-8").split("\n## Warnings")
    listed = [
        (code, severity)
        for section, severity in zip(sections, ("error", "warning"), strict=True)
        for code in re.findall(r"^\| `([a-z][a-z-]+)` \|", section, re.MULTILINE)
    ]
    assert listed == [(code, diagnostics_of(code)[0].severity) for code in Code]


def test_the_manual_shows_a_real_message():
    assert render_all(diagnostics_of("temperature-scale")) in MANUAL.read_text(encoding="utf-8")


def test_carets_stand_under_the_fault_after_wide_letters_and_tabs():
    assert render(only_diagnostic("var 温度\n温度\t<= y")).splitlines()[1:3] == [
        "  2 | 温度 <= y",
        "    |         ^",
    ]


def test_a_long_line_is_cut_around_the_fault():
    _, line, carets, _ = render(
        only_diagnostic("var x\n" + "x + " * 500 + "y" + " + x" * 500 + " = 0")
    ).splitlines()
    assert len(line) < 160
    assert line[carets.index("^")] == "y"


def test_control_characters_do_not_reach_the_terminal():
    assert "\x1b" not in render(only_diagnostic("x <= \x1b[2J]"))
