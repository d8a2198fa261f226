"""Mathematics and LaTeX, against text written by hand."""

import re

import pytest

import pgnn_dsl
from pgnn_dsl.diagnostics.source import Source
from pgnn_dsl.show.latex import Latex
from pgnn_dsl.show.methods import methods
from pgnn_dsl.show.notation import Notation
from pgnn_dsl.syntax.bundle import Bundle
from pgnn_dsl.syntax.files import library

GRID = "axis x step 0.5\naxis d at z\nvar a, b, c, u[x], T[t, d]\nvar wet: bool\n"


def shown(text, notation=Notation):
    return " ".join(methods(Bundle(Source(text)), notation()).split())


@pytest.mark.parametrize(
    ("written", "plain", "latex"),
    [
        ("a - (b - c)", "a − (b − c)", r"a - \left(b - c\right)"),
        ("a / (b * c)", "a / (b · c)", r"\frac{a}{b \cdot c}"),
        ("a / b * c", "a / b · c", r"\frac{a}{b} \cdot c"),
        ("-a^2 * b", "−a² · b", r"-a^{2} \cdot b"),
        ("(-a)^2 - -b", "(−a)² − (−b)", r"\left(-a\right)^{2} - \left(-b\right)"),
        ("(a^b)^(c + 1)", "(a^b)^(c + 1)", r"\left(a^{b}\right)^{c + 1}"),
        ("(a / b)^-2", "(a / b)⁻²", r"\left(\frac{a}{b}\right)^{-2}"),
        ("2.5e-7^a", "(2.5 × 10⁻⁷)^a", r"\left(2.5 \times 10^{-7}\right)^{a}"),
        ("sqrt(abs(a))", "√(|a|)", r"\sqrt{\left|a\right|}"),
        ("sum(u over x) * a", "(Σ_{x} u) · a", r"\left(\sum_{x} u\right) \cdot a"),
        (
            "sum(u + a over x in 1:-1)",
            "Σ_{x = 1, …, n_x − 2} (u + a)",
            r"\sum_{x = 1, \dots, n_{x} - 2} \left(u + a\right)",
        ),
        ("max(u over x where u != 1)", "max_{x: u ≠ 1} u", r"\max_{x: u \ne 1} u"),
        ("integral(T over d)", "∫_{d} T dz", r"\int_{d} T \,\mathrm{d}z"),
        ("diff(u, x, 2)", "∂²u/∂x²", r"\frac{\partial^{2} u}{\partial x^{2}}"),
        ("diff(a * u, x)", "∂(a · u)/∂x", r"\frac{\partial}{\partial x}\left(a \cdot u\right)"),
        ("T[d=0] - T[-1, 2]", "T[d=0] − T[−1, 2]", "T_{d=0} - T_{-1, 2}"),
        (
            "a if not (wet or b < 0) else 1",
            "(a if not (wet or b < 0), else 1)",
            r"\left(\begin{cases} a & \text{if } \text{not } \left(\mathrm{wet} \text{ or } b < 0\right) "
            r"\\ 1 & \text{otherwise} \end{cases}\right)",
        ),
    ],
)
def test_formula(written, plain, latex):
    assert f"that {plain} = 0 " in shown(f"{GRID}{written} = 0")
    assert f"{{equation}} {latex} = 0 " in shown(f"{GRID}{written} = 0", Latex)


@pytest.mark.parametrize(
    ("law", "phrase"),
    [
        ("T[d-1] <= T[d+2] over d", "for all t and d = 1, …, n_d − 3, that"),
        ("diff(u, x) = 0 where wet", "for x = 1, …, n_x − 2, wherever wet, that"),
        ("mean(u[x+k] over k in 0:3) = 0 over x", "for x = 0, …, n_x − 3, that mean_{k = 0, …, 2}"),
        ("u[x] = 0 over x in 1::2", "for x ∈ [1::2], that"),
        ("u[2*x] = 0 over x", "for x, as far as every subscript lies on its axis, that"),
        ("a = b with scale=3", "ℒ_c1 = mean (r / 3)², where r is the left side minus the right."),
        ("a > b with reduce=sum, penalty=squared", "Σ max(0, r)², where r is the right side minus the left"),
        ("a = b with penalty=huber(0.1)", "mean Huber_0.1(|r|)"),
        ("0 <= a <= 1", "mean max(0, r), where r is the distance outside the bounds"),
        ("a = b + c within 2", "|a − (b + c)| ≤ 2 Its term is ℒ_c1 = mean max(0, r)"),
        ("a = 0 with weight=2.5\nb = 0 with weight=0\nc = 0", "ℒ = 2.5 · ℒ_c1 + ℒ_c3 "),
        ("var r\nr = 0", "mean r'²"),
        ("def abs(y) = y\nabs(a) = 0", "that abs(a) = 0"),
        (
            "var h: W/m^2\nh = 0 with scale=2 [kW/m^2]",
            "(r / 2000)², where r is the left side minus the right in W m⁻²",
        ),
    ],
)
def test_range_and_penalty(law, phrase):
    assert phrase in shown(GRID + law)


def test_names_and_units_stay_text_in_latex():
    text = shown("var dew_point, input, λ: %\nvar gamma: µm\nend_: dew_point <= input + λ # \\bad $", Latex)
    assert r"$\mathrm{dew\_point}$ in $\mathrm{\%}$" in text
    assert r"${\gamma}$ in $\mathrm{{\mu}m}$" in text
    assert r"\mathrm{dew\_point} \le \mathrm{input} + {\lambda}" in text
    assert r"\mathcal{L}_{\mathrm{end\_}}" in text
    assert "bad" not in text


@pytest.mark.parametrize("name", library())
def test_bundled_file_names_all_that_it_declares_in_balanced_latex(name):
    source = library()[name].read_text(encoding="utf-8")
    plain, latex = shown(source), shown(source, Latex)
    declared = re.findall(r"(?m)^(?:(?:var|const|param|def) (\w+)|(\w+):)", source)
    assert {"".join(each) for each in declared} <= set(re.findall(r"\w+", plain))
    assert latex.isascii()
    for opening, closing in (("{", "}"), (r"\left", r"\right"), (r"\begin", r"\end")):
        assert latex.count(opening) == latex.count(closing)


def test_notebook_shows_the_constants_in_force():
    markdown = pgnn_dsl.loads("const g = 3 * 3.27\nvar a\na <= g", constants={"g": 3.71})._repr_markdown_()
    assert "**Constants.** $g = 3.71$." in markdown
    assert r"$$\begin{gathered}a \le g\end{gathered}$$" in markdown
