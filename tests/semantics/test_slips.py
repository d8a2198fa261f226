"""What people type on their first day: it works, or the hint leads to what they meant."""

import pytest

from tests.checking import codes, only_diagnostic, residual


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("a = b within 5 [%]", "0.05 * abs(b)"),
        ("a = b with tol=5 [%]", "0.05 * abs(b)"),
        ("var a, b: m\na = b within 5 [%]", "0.05 * abs(b)"),
        ("a <= 5 [%] * b", "fraction"),
        ("const loss = 3 [%]\na <= loss * b", "fraction"),
        ("var a, b: USD\nvar r: %\na = b * (1 + r)", "`1 [1]`"),
        ("var T: degC\nvar x: K\nx = T + 273.15", "to(T, [K])"),
        ("var W: t/ha\nvar N: %\nN <= 8.3 * W^-0.44", "fitted formula"),
        ("var a: g C/m2\nvar b: kg/m2\na = b", "leave the substance out"),
        ("const GM = 4 * pi^2 [au^3/yr^2]", "* 1 [au^3/yr^2]"),
        ("var t, x\ndiff(x, t, t) = 0", "diff(u, x, 2)"),
        ("var x\ndx = 0", "diff(u, x)"),
        ("y = erfc(x)", "1 - erf(x)"),
        ("var b: m w.e./yr", "leave `w.e.` out"),
        ("var W with min=0 max=30", "commas"),
        ("mass balance: a = b", "one word"),
        ("const a = [1, 2]", "one number"),
        ("x = A @ x", "matrix product"),
        ("const k = 1 [MPa·√m]", "m^0.5"),
        ("if x > 0: y >= 0", "where"),
    ],
)
def test_the_hint_leads_to_what_was_meant(text, hint):
    assert hint in only_diagnostic(text).hint


@pytest.mark.parametrize(
    ("text", "a", "b", "expected"),
    [
        ("var a: 1\nvar b: %\na = 1 [1] + b", 2.0, 5.0, 0.95),
        ("var a, b: m\na = b within 5 [%] * b", 108.0, 100.0, 3),
        ("var a, b: %\na = b within 5 [%]", 58.0, 50.0, 3),
        ("var a: wt%\nvar b: g/kg\na = b", 3.0, 10.0, 2),
        ("var a: at.%/um\nvar b: 1/um\na = b", 3.0, 0.01, 2),
        ("var a: million USD\nvar b: billion USD\na = b", 1500.0, 1.0, 500),
        ("var a: solMass\nvar b: kg\na = b", 3.0, 1.98841e30, 2),
    ],
)
def test_units_as_their_field_writes_them(text, a, b, expected):
    assert residual(text, a=a, b=b) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("var f\nvar b: km", ["not-converted"]),
        ("var f: 1\nvar b: km", []),
        ("var f\nvar b: m", []),
        ("var f\nvar b: h", []),  # Here f is a speed, in a unit that is not known.
    ],
)
def test_a_conversion_lost_to_an_input_without_a_unit_is_pointed_out(declared, expected):
    assert codes(f"var a: m\n{declared}\na = f * b") == expected
