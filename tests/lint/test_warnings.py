import re

import pytest

from pgnn_dsl.lint.review import review
from pgnn_dsl.syntax.files import library, read_source
from tests.checking import codes, only_diagnostic

UNIT = "var x with min=0, max=1\n"
SIGNED = "var x with min=-1, max=2\n"
AIR = "var p: Pa with min=9e4, max=1.1e5\nvar q: 1 with min=0, max=0.02\n"

WARNED = {
    "unused-input": ["var x, y\nx <= 1", "param k = 1\nx <= 1", "var x, y\ndef f = y\nx <= 1"],
    "always-true": [
        "x = x",
        "T[d] <= T[d] over d",
        "x <= x + 1",
        "a * b = b * a",
        "2 * (x + y) = 2 * x + 2 * y",
        "x^2 >= 0",
        "x * x + abs(y) >= -1",
        "-1 <= sin(x) <= 1",
        "sum(exp(x[i]) over i) >= 0",
        "1 <= 2",
        "param k = 0.5 with min=0, max=1\nk >= 0",
        UNIT + "x <= 100",
        UNIT + "x = 0 where x > 50",
    ],
    "never-true": [
        "x = x + 1",
        "x^2 + 1 <= 0",
        "exp(x) = -1",
        "sigmoid(x) >= 2 where y > 0",
        "1 <= x <= 0",
        "abs(x) <= -1",
        "2 <= 1",
        "var x: m with min=0, max=10\nx >= 1 [km]",
    ],
    "contradiction": [
        "x <= 0\nx >= 1",
        "x = 1\nx <= 5\nx = 2",
        "0 <= x <= 1\nx = 3 within 1",
        "2 * a <= b\nb - 2 * a <= -1",
        "T[d] <= T[d+1] over d\nT[d] >= T[d+1] + 1 over d",
        "var T[d]\nT[0] = 5\nT <= 3",
        "var T[d]\nT <= 3\nT[0] = 5",
        "x <= 0 where y > 0\nx >= 1 where y > 0",
        "x <= 0 where y > 0\nx >= 1",
        "var T: K\nT >= 30 [degC]\nT <= 300 [K]",
    ],
    "outside-domain": [
        SIGNED + "log(x) <= 0",
        SIGNED + "sqrt(x) <= 1",
        SIGNED + "x^1.5 <= 1",
        SIGNED + "asin(x) <= 1",
        SIGNED + "1 / (x - 0.3) <= 1",
        SIGNED + "1 / x^2 <= 2",
        SIGNED + "log(x) <= 0 where x < 1",
        SIGNED + "(1 if x > 0 else sqrt(x)) <= 0.5",
        UNIT + "log(x) <= -1",
        "var x[d] with min=0\nsum(x * log(x) over d) <= 1",
        "var u, v with min=-1, max=1\nu / sqrt(u^2 + v^2) <= 0.5",
        "param tau = 1 with min=0\nx / tau <= 1",
        "use water\nvar T: degC with min=-80, max=40\nrho(T) >= 990 [kg/m^3]",
    ],
    "drowned-term": [AIR + "p = 1e5 [Pa]\nq = 0.01", AIR + "p <= 1e5 [Pa]\nq >= 0"],
}

SOUND = [
    "var x, y",
    "axis d at depth\nvar depth[d], T[d]\nT <= 1",
    "const on = 0\nvar x, y\nx <= (y if on > 0 else 1)",
    "const on = 0\nx <= 1 where on > 0",
    "var w[bus], flow[line]\nvar src[line]: index(bus)\nsum(flow over line where src == bus) = 0 over bus",
    UNIT + "0 <= x <= 1",
    UNIT + "x >= 1",
    UNIT + "x >= 1.05 with tol=0.1",
    "var c with min=0.01, max=5\nc >= 0",
    "var x with max=0.3\nx >= 0.1 + 0.2",
    "var c with min=0.01, max=5\nc = 0 where c < 0",
    "x^2 <= 0",
    "x^3 >= 0",
    "x^k >= 0",
    "1 / x <= 0",
    "x * y >= 0",
    "sum(x[i] over i) >= 0",
    "x <= 0 where x > 0",
    "x <= 1\nx >= 1",
    "x = 1 with tol=0.6\nx = 2 with tol=0.6",
    "x <= 0\nx >= 1 with weight=0",
    "x <= 0 where y > 0\nx >= 1 where y <= 0",
    "x <= 0\nx >= 1 where x > 0",
    "var T[d]\nT[0] = 5\nT[-1] = 3",
    "var T[d]\nT[0] = 5\nT[d] <= 3 over d in 1:",
    "var D[n, n]\nD[n, n] = 0 over n\nD[i, j] >= 1 over i in n, j in n where i != j",
    "log(x) + 1 / y <= sqrt(z)",
    "var x with max=5\nlog(x) <= 1",
    UNIT + "sqrt(x * (1 - x)) + acos(x) + log1p(x) <= 1",
    SIGNED + "log(x) <= 0 where x > 0",
    SIGNED + "(log(x) if x > 0 else 0) <= 0.1",
    SIGNED + "(0 if x <= 0 else sqrt(x)) <= 1",
    SIGNED + "x <= 1 where x > 0 and log(x) < 1",
    SIGNED + "1 / (x - 0.3) <= 1 where x != 0.3",
    SIGNED + "1 / (x - 0.3) <= 1 where abs(x - 0.3) > 0",
    SIGNED + "1 / (x^2 - x + 1) <= 1",
    SIGNED + "1 / (1 if x > 0.3 else -1) <= x",
    SIGNED + "sqrt(x^2 - 2 * x + 1) <= 1",
    SIGNED + "log(max(x, 1e-9)) <= 0",
    UNIT + "var wet: bool\n1 / x <= 5 where wet",
    "var p[k] with min=0, max=1\nsum(p * log(p) over k where p > 0) <= -0.1",
    "axis r at R\nvar R[r] with min=0, max=1\nvar u[r]\ndiff(u, r, 2) + diff(u, r) / R = 0",
    AIR + "p = 1e5 [Pa] with scale=1e4\nq = 0.01 with scale=0.01",
    AIR + "p = 1e5 [Pa] with weight=1e-12\nq = 0.01",
    UNIT + "var y with min=0, max=1\nx = y\nx^2 = y with weight=1e-8",
    "axis z step 0.001\nvar u[z] with min=0, max=1\ndiff(u, z, 2) = 0\nu[0] = 1",
    """
    use water
    axis t at date
    axis d at depth
    var depth[d]: m
    var T[t, d]: degC with min=-2, max=45
    stable: rho(T[d]) <= rho(T[d+1]) over d with weight=100, tol=1e-5 [kg/m^3]
    liquid: T >= -0.5 [degC]
    """,
]


@pytest.mark.parametrize(("code", "text"), [(code, text) for code in WARNED for text in WARNED[code]])
def test_a_wasteful_file_is_warned_of(code, text):
    assert codes(text) == [code]


@pytest.mark.parametrize("text", SOUND)
def test_a_sound_file_is_silent(text):
    assert codes(text) == []


def test_the_bundled_files_are_silent():
    assert not [name for name, path in library().items() if review(read_source(path)).diagnostics]


def test_the_point_of_a_division_by_zero_is_its_root():
    assert "x = 1.41421," in only_diagnostic(SIGNED + "1 / (x^2 - 2) <= 1").message


def test_the_suggested_scales_end_the_warning():
    relations = ["p = 1e5 [Pa]", "q = 0.01"]
    scales = re.findall("`(with .*?)`", only_diagnostic(AIR + "\n".join(relations)).hint)
    assert codes(AIR + "\n".join(map(" ".join, zip(relations, scales, strict=True)))) == []
