import math

import pytest

from tests.checking import codes, residual, reviewed

DECLARED = {
    "km": ("km", 2.0),
    "m": ("m", 500.0),
    "s": ("s", 10.0),
    "C": ("degC", 20.0),
    "C2": ("degC", 14.0),
    "F": ("degF", 50.0),
    "K": ("K", 300.0),
    "K2": ("K", 290.0),
    "dT": ("delta_degC", 3.0),
    "lapse": ("K/km", 6.5),
    "q": ("W/m^2", 100.0),
    "h": ("W/(m^2 K)", 25.0),
    "RH": ("%", 80.0),
    "f": ("1", 0.5),
    "angle": ("deg", 60.0),
    "phase": ("rad", 1.0),
    "V": ("pu", 1.02),
    "n": ("rpm", 60.0),
    "usd": ("USD", 5.0),
    "eur": ("EUR", 5.0),
    "cars": ("veh", 7.0),
    "free": (None, 4.0),
}
HEAD = "".join(f"var {name}{f': {unit}' if unit else ''}\n" for name, (unit, _) in DECLARED.items())
HEAD += """
const T0 = 0 [degC]
def in_celsius(T: degC) -> m = T
def in_kelvin(T: K) -> m = in_celsius(T) + in_celsius(T - 273.15) + in_celsius(1)
def area(r) -> m^2 = r^2
"""


@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        ("km = m", 1.5),
        ("m = km", -1500),
        ("0 <= km - m", -1.5),
        ("1 [km] <= m <= km", 500),
        ("m + km = 0", 2500),
        ("km = m within 100 [m]", 1.4),
        ("km = m within 0.5", 1),
        ("max(0, m, km) = 0", 2000),
        ("(km if m < km else m) = 0", 2),
        ("sqrt(km * m) = 0 [m]", math.sqrt(1000)),
        ("log(km / m) = 0", math.log(4)),
        ("1 - m / km = 0", 0.75),
        ("atan2(m, km) = 0", math.atan2(1, 4)),
        ("area(km) = 0", 4e6),
        ("to(km, [m]) = free", 1996),
        ("free + m <= 3", 501),
        ("RH = f", 30),
        ("f = RH", -0.3),
        ("m = RH * km", -1100),
        ("RH = 100 [%] * f", 30),
        ("f = 100 [1] * RH", -79.5),
        ("cos(angle) = 0", 0.5),
        ("angle = phase", 60 - 180 / math.pi),
        ("phase <= pi / 2", 1 - math.pi / 2),
        ("0.95 <= V <= 1.05", -0.03),
        ("cars <= 10", -3),
        ("cars / km <= 1 [1/m]", -996.5),
        ("usd <= 0.001 [kUSD]", 4),
        ("m / s = n * m", 50 - 1000 * math.pi),
        ("C = K", -6.85),
        ("K = C", 6.85),
        ("C = F", 10),
        ("F = C", -18),
        ("C >= 0", -20),
        ("C >= -5 [degC]", -25),
        ("C <= 300 [K]", -6.85),
        ("K <= 30 [degC]", -3.15),
        ("C <= C2 + 2 [K]", 4),
        ("F + 5 [K] <= C", -9),
        ("C = C2 + dT", 3),
        ("dT + C2 = K", -9.85),
        ("C - F <= 2 [degC]", 8),
        ("F - C <= 5 [degC]", -27),
        ("2 [degF] >= K - K2", 16),
        ("C - C2 <= (1 [degC] if f > 0 else 2 [degC])", 5),
        ("abs(C - K) <= dT", 3.85),
        ("C = F within 9 [degF]", 5),
        ("(C + F) / 2 = C2", 1),
        ("0.25 * C + 0.75 * K = C2", 11.1375),
        ("C + f * (C2 - C) = F", 7),
        ("C - 2 * C2 + F <= 0", 2),
        ("K - K2 + 2 [degC] >= 0", -12),
        ("max(C, K, 0) = 0", 26.85),
        ("C2 = C - lapse * km", 7),
        ("C - lapse * km >= 0", -7),
        ("lapse * km <= 3 [degC]", 10),
        ("C2 = C - q / h", -2),
        ("q = h * (C - F)", -150),
        ("q = h * (K - T0)", 100 - 25 * 26.85),
        ("to(C, [K]) / K = 0", 293.15 / 300),
        ("to(F - C, [K]) = 0", -10),
        ("C + to(q / h, [K]) = C2", 10),
        ("h * (K - 273.15 [K]) = q", 25 * 26.85 - 100),
        ("in_celsius(F) = 0", 10),
        ("in_kelvin(C) = 0", 41),
    ],
)
def test_residuals_are_in_the_left_unit(relation, expected):
    inputs = {name: value for name, (_, value) in DECLARED.items()}
    assert residual(HEAD + relation, **inputs) == pytest.approx(expected)


REFUSED = {
    "unit-mismatch": """
        m + s = 0;  m <= 3;  m <= 1 + km;  0 <= m <= 1;  m = s within 1;  m <= km with tol=1 [s];  usd = eur
        RH <= 100;  1 - RH = f;  angle <= 90;  RH <= (10 if f > 0 else 20);  exp(m) = f;  2^s = f;  m^f = m
        min(m, s) = 0;  (m if f > 0 else s) = 0;  f <= 1 where m > 2;  sqrt(m) = m;  exp(C) = f
        in_celsius(m) = 0;  in_celsius(20) = 0;  area(s) = 0;  to(m, [s]) = 0;  f = 0 with weight=1 [m]""",
    "temperature-scale": """
        C^4 = free;  h * C = q;  C / C2 = f;  sqrt(C) = free;  abs(C) = dT;  C + C2 = F;  C + C2 <= 0
        C = dT;  C - C2 = F;  C <= C2 + 2 [degC];  C + K = C2;  2 * C = K;  C - C2 <= T0;  q / h <= 2 [degC]
        C - q / h = 0;  in_celsius(C - C2) = 0;  to(C, [delta_degC]) = dT""",
    "converted-twice": """
        RH / 100 = f;  RH = 100 * f;  100 * f = RH;  m = 0.01 * RH * m;  RH / 100 <= 1
        sin(angle * pi / 180) = f;  angle = 180 / pi * phase;  K = C + 273.15 [K];  K - 273 [K] = C
        to(C + 273.15 [K], [K]) = K;  in_celsius(K - 273.15 [K]) = 0""",
    "ambiguous-unit": "n <= 50 [Hz];  n <= 3000 [1/min]",
}


@pytest.mark.parametrize(
    ("code", "relation"),
    [
        (code, each.strip())
        for code, text in REFUSED.items()
        for each in text.strip().replace("\n", ";").split(";")
    ],
)
def test_mistakes_are_errors(code, relation):
    assert set(codes(HEAD + relation)) == {code}


@pytest.mark.parametrize(
    ("expression", "unit"),
    [
        ("diff(T, z)", "degC/m"),
        ("diff(u, z, 2)", "1/(m s)"),
        ("integral(u over z)", "m^2/s"),
        ("sum(u over z)", "m/s"),
        ("mean(T over z)", "delta_degC"),
        ("diff(u, T)", "m/(s degC)"),
        ("coord(z)", "m"),
    ],
)
def test_the_unit_of_a_derivative_or_a_reduction(expression, unit):
    text = f"axis z step 2 [m]\nvar T[z]: degC\nvar u[z]: m/s\n{expression} = 0"
    assert str(reviewed(text).program.constraints[0].unit) == unit


def test_options_and_ranges_convert():
    program = reviewed("""
        var T: K with min=0 [degC], max=400
        var a, b: m
        param share = 0.3 with max=50 [%]
        T = 20 [degC] with tol=9 [degF], scale=2 [degC], penalty=huber(1 [K]), weight=50 [%]
        a / b <= share with tol=1 [%]
    """).program
    first, second = program.constraints
    assert (program.inputs["T"].low, program.inputs["T"].high, program.params["share"].high) == (
        273.15,
        400,
        0.5,
    )
    assert (first.tol, first.scale, first.huber_delta, first.weight, second.tol) == (5, 2, 0.5, 0.5, 0.01)
