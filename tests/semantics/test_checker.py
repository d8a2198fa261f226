import math

import pytest

import pgnn_dsl
from pgnn_dsl.diagnostics.source import Source
from pgnn_dsl.semantics.checker import check, elaborate
from pgnn_dsl.syntax.bundle import Bundle
from tests.checking import codes, only_diagnostic, residual, reviewed

GRID = "var T[t, d], w[d]\n"
INPUTS = {"T": [[1.0, 2.0, 4.0], [8.0, 16.0, 32.0]], "w": [1.0, 10.0, 100.0]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("T[d+1] = T[d] over d", [[1, 2], [8, 16]]),
        ("T[t, -1] = T[t, 0] over t", [3, 24]),
        ("T[d=1] = 0", [2, 16]),
        ("T[1, d] = 0 over d in 1:", [16, 32]),
        ("T[1, d] = 0 over d in -2:", [16, 32]),
        ("sum(w * T over d) = 0", [421, 3368]),
        ("sum(w[d] over d in ::2) = 0", 101),
        ("sum(w[d+k] over k in 0:2) = 0 over d", [11, 110]),
        ("sum(w[k] over k in d where k <= d) = 0 over d", [1, 11, 111]),
        ("sum(w[d] * sum(w[d] over d) over d) = 0", 111**2),
        ("sum(d * w[d] over d) = size(d)", 207),
        ("const n: 1 = 2\nsum(w[d] over d in 0:n) = w[n]", -89),
        ("U[t+1] = U[t] over t\ndef U[t] = sum(T over d)", [49]),
        ("def twice = 2 * w\ntwice[d+1] = 0 over d", [20, 200]),
        ("def total(f) = sum(f over d)\ntotal(w[d]^0 * w) = 0 over d", [111, 111, 111]),
        ("def deep = w > 5\nsum(w over d where deep) = 0", 110),
        ("def w(a) = a + 1\nw(w) = 0", [2, 11, 101]),
        ("axis d step 0.5\ncoord(d) * w = 0", [0, 5, 100]),
        ("axis d at w\ndiff(w^2, d) = 0", [20]),
        ("axis d periodic\nw[d+1] = 0 over d", [10, 100, 1]),
    ],
)
def test_indices_and_definitions(text, expected):
    assert residual(GRID + text, **INPUTS) == expected


def test_a_branch_that_a_constant_rules_out_may_be_undefined():
    box_cox = "def f(x, k) = (x^k - 1) / k if k != 0 else log(x)\n"
    assert residual(box_cox + "f(y, 0) = f(y, 2)", y=3.0) == pytest.approx(math.log(3) - 4)
    assert codes("var x\n(typo if 1 > 2 else x) = 0") == ["unknown-name"]


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("a[t, d] <= a[d+1] + b + pi over t, d", {"a": ("t", "d"), "b": ()}),
        ("A[i, j] = A[j, i] over i in n, j in n", {"A": ("n", "n")}),
        ("sum(u[t+k] over k in 0:3) <= 1 over t", {"u": ("t",)}),
        ("axis d at depth\ndiff(T[d], d) <= 0 over d", {"T": ("d",), "depth": ("d",)}),
        ("use water\nrho(x) <= k with penalty=linear\nconst k = 1 [g/L]", {"x": ()}),
    ],
)
def test_a_file_without_var_finds_its_inputs(text, inputs):
    assert {name: each.axes for name, each in reviewed(text).program.inputs.items()} == inputs


def test_an_undeclared_name_that_is_only_a_condition_is_a_bool():
    assert residual("x[t] <= (0 if ice[t] else 1) over t", x=[5.0, 5.0], ice=[True, False]) == [5, 4]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("T[d] <= 0", "unbound-index"),
        ("def f = T[d]\nf <= 0 over d", "unbound-index"),
        ("T[d, t] <= 0 over t, d", "wrong-axis"),
        ("w[t] <= 0 over t", "wrong-axis"),
        ("T[0] <= 0", "bad-subscript"),
        ("w[d, d] <= 0 over d", "bad-subscript"),
        ("w[d / 2] <= 0 over d", "bad-subscript"),
        ("w[w[d]] <= 0 over d", "bad-subscript"),
        ("var A[d, d]\nA <= 0", "bad-subscript"),
        ("w <= 0 over t", "unused-index"),
        ("sum(w over t) <= 0", "unused-index"),
        ("w[k] <= 0 over k", "unknown-axis"),
        ("w[k] <= 0 over k in 3:1", "bad-range"),
        ("w[k] <= 0 over k in range(3)", "bad-range"),
        ("w[k] <= 0 over k in 0:size(d)", "not-constant"),
        ("sum(w[k] over k in 0:d) <= 0 over d", "not-constant"),
        ("axis d step 1\nw[d] <= d over d", "index-as-position"),
        ("integral(w over d) <= 0", "no-spacing"),
        ("axis d periodic at w\ndiff(T, d) <= 0", "no-spacing"),
        ("axis t step 1\ndiff(w, t) <= 0", "bad-derivative"),
        ("diff(T, w, 1.5) <= 0", "bad-derivative"),
        ("param k = 1\ndiff(T, k) <= 0", "bad-derivative"),
        ("const k = w", "not-constant"),
        ("w <= 0 with weight=T", "not-constant"),
        ("w <= log(0)", "bad-constant"),
        ("w <= 1e200 * 1e200", "bad-constant"),
        ("w <= (-8)^(1/3)", "bad-constant"),
        ("axis d step 1e-200\ndiff(w, d, 2) <= 0", "bad-constant"),
        ("w <= 0 where T", "wrong-kind"),
        ("(w > 0) <= 1", "wrong-kind"),
        ("w <= 0 within 1", "bad-relation"),
        ("w = T = 0", "bad-relation"),
        ("w = 0 within -1", "bad-option"),
        ("w = 0 with scale=0", "bad-option"),
        ("w = 0 with reduce=max", "bad-option"),
        ("param k = 2 with max=1", "bad-option"),
        ("var ice: bool with min=0", "bad-option"),
        ("w = 0 with tol=1, tol=2", "duplicate-name"),
        ("c2: w <= 1\nw >= 0", "duplicate-name"),
        ("const a = b\nconst b = a", "recursion"),
        ("sum(w) <= 0", "wrong-arguments"),
        ("w(d) <= 0", "unknown-function"),
        ("def unused(a) = a + typo", "unknown-name"),
    ],
)
def test_mistakes_are_errors(text, code):
    assert set(codes(GRID + text)) == {code}


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("var temperature\ntemprature <= 1", "`temperature`"),
        ("var x\ne^x <= 1", "exp(x)"),
        ("ln(x) <= 1", "log(x)"),
        ("axis x step 0.1\nvar u[x]\nu = sin(x)", "coord(x)"),
        ("axis t step 1 [s]\nvar u[t]\nu[t] = 0 over t where t > 5 [s]", "coord("),
    ],
)
def test_hints(text, hint):
    assert hint in only_diagnostic(text).hint


def test_an_override_reaches_the_constants_computed_from_it():
    bundle = Bundle(Source("const b: m = 2 * a\nconst a = 1 [km]"))
    assert check(bundle, {"a": 3}).constants == {"a": 3, "b": 6000}
    with pytest.raises(pgnn_dsl.InputError, match="finite"):
        check(bundle, {"a": math.nan})


def test_the_sound_parts_of_a_faulty_file_are_still_known():
    tables, constraints = elaborate(Bundle(Source("var x: m\nbad: x <= y\ngood: x >= 0")))
    assert (list(tables.inputs), [each.name for each in constraints]) == (["x"], ["good"])
