import pytest
from lark import Lark

from pgnn_dsl.syntax.parser import grammar
from tests.checking import codes, only_diagnostic, residual, reviewed


def test_the_grammar_has_no_conflict_or_collision():
    assert Lark(grammar(), parser="lalr", strict=True).parse("x <= 1").data == "constraint"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-x^2", -9),
        ("2^x^2", 512),
        ("2**-x", 0.125),
        ("x - 2 - 1", 0),
        ("x / 2 * 4", 6),
        ("-2^2 + x", -1),
        ("(-2)^2 + x", 7),
        ("1 if x > 2 else 2 if x > 1 else 3", 1),
        ("1 if not x > 2 and x > 5 or x == 3 else 0", 1),
        ("1 if 1 < x <= 2 else 0", 0),
        ("x * 1_000 + .5 + 5. + 1E+1", 3015.5),
        ("max(x, 1, 7, 2,)", 7),
        ("2·x − x²", -3),
        ("x⁻¹ × 10² ÷ 4", 25 / 3),
        ("½ * x + 1e−1", 1.6),
        ("x\u00a0+\u2009\u200b1", 4),
        ("1 if x ≥ 3 and x ≤ 3 and x ≠ 2 else 0", 1),
        ("cos(π) * x", -3),
    ],
)
def test_expressions_mean_what_they_look_like(expression, expected):
    assert residual(f"{expression} = 0", x=3.0) == pytest.approx(expected)


NAMES = "E I S N e beta gamma lambda overflow within_1 iffy sum weight var use def at step per ρ 温度 ताप"


@pytest.mark.parametrize("name", NAMES.split())
def test_a_name_means_only_what_the_file_says(name):
    assert list(reviewed(f"var {name}\n{name} <= 1 with weight=2").program.inputs) == [name]


def test_look_alike_letters_are_one_name():
    assert list(reviewed("µ <= 1\nμ >= 0\n𝑇 <= T₁\nT <= T1").program.inputs) == ["μ", "T", "T1"]


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r", "\u2028"])
def test_any_line_break_ends_a_comment_and_a_statement(line_break):
    text = line_break.join(["\ufeff# first", "a: x <= 1 # (", "b: x >= 0", ""])
    assert [each.name for each in reviewed(text).program.constraints] == ["a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "x +\n  1 <= 0",
        "x\n\t+ 1\n\n  # aside\n\t<= 0",
        "(x +\n1\n) <= 0",
        "x + 1 <= 0\n  with weight=2,\n  tol=1,",
    ],
)
def test_a_statement_continues_in_brackets_and_on_indented_lines(text):
    assert residual(text, x=3.0) == 4


def test_every_bad_statement_is_reported_in_one_run():
    found = reviewed("var x\nx <= * 1\nx = (1\nx >= y\nx ) 2\nx <= 5").diagnostics
    assert {2, 4} <= {each.line for each in found}


def test_a_broken_declaration_raises_no_more_errors():
    assert codes("var x y\nconst k = = 1\ndef f(a) a\nf(x) <= k * y") == ["syntax"] * 3


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("x <= 2y", "`*`"),
        ("const g = 9.81 m/s^2", "[m]"),
        ("x <= 0,5", "decimal point"),
        ("x =< 1", "`<=`"),
        ("|x| <= 1", "abs(x)"),
        ("x <= 1;", "own line"),
        ("x <= 50%", "[%]"),
        ("x <= 1 // at most", "`#`"),
        ("x <= 1 and y <= 2", "one constraint"),
        ("x <= 1 if y > 0", "`where`"),
        ("x <= 1 where y > 0 && z > 0", "`and`"),
        ("x[i] <= 1 where i > 0 over i", "order"),
        ("x[i] <= 1 for i in n", "`over`"),
        ("sum(x[i] for i in n) <= 1", "`over`"),
        ("x[1:] <= 1", "slice the index"),
        ("x[i][j] <= 1 over i, j", "T[t, d]"),
        ("np.exp(x) <= 1", "bare name"),
        ("x' = 1", "diff("),
        ("x = 1 + \\\n  2", "indent"),
        ("x = 1\nwith weight=2", "indent this line"),
        ("x = 1\n+ y", "indent this line"),
        ("x = 1\n  y = 2", "remove the indentation"),
        ("var v [m/s]", "colon"),
        ("var v: [m/s]", "no brackets"),
        ("var x = 1", "`const`"),
        ("var in", "reserved"),
        ("var t: days since 1970-01-01", "elapsed"),
        ("vra x", "`var`"),
        ("param k", "starts from"),
        ("def f(x): x", "`=`"),
        ("use thermo.pgc", "quotes"),
    ],
)
def test_a_common_slip_gets_its_own_hint(text, hint):
    assert hint in only_diagnostic(text).hint
