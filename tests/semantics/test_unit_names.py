import json
import math
import os
from pathlib import Path

import pytest

from pgnn_dsl.semantics import unit_names
from tests.checking import codes, only_diagnostic, reviewed

# A spelling, and what one of it is in plain units.
SPELLINGS = """
W m-2 | 1 kg/s^3;  W·m^−2 | 1 kg/s^3;  W m⁻² | 1 kg/s^3;  W/m2/K | 1 kg/(s^3 K);  m.s-1 | 1 m/s;  m**2 | 1 m^2
kg m-2 s-1 | 1 kg/(m^2 s);  m3 m-3 | 1 1;  meters per second | 1 m/s;  N-m | 1 J;  Nm | 1 J;  kNm | 1000 J
MPa m^(1/2) | 1e6 Pa m^0.5;  1e-3 | 0.001 1;  10^3 kg | 1000 kg;  L/(100 km) | 1e-8 m^2;  - | 1 1
% | 0.01 1;  ‰ | 0.001 1;  psu | 1 g/kg;  ppmv | 1e-6 1;  ppb | 1e-9 1;  pu | 1 1;  dimensionless | 1 1
degrees_north | 1 deg;  ° | 0.017453292519943295 rad;  rpm | 0.10471975511965977 rad/s;  cycles/s | 1 Hz
hPa | 100 Pa;  mb | 100 Pa;  dbar | 1e4 Pa;  µatm | 0.101325 Pa;  mmHg | 133.322387415 Pa;  cmH2O | 98.0665 Pa
µm | 1e-6 m;  μm | 1e-6 m;  um | 1e-6 m;  Å | 1e-10 m;  in | 0.0254 m;  AU | 149597870700 m;  Meters | 1 m
kΩ | 1000 V/A;  kOhm | 1000 V/A;  mAh | 3.6 C;  Mvar | 1e6 W;  kWh | 3.6e6 J;  µS/cm | 1e-4 S/m;  Watts | 1 W
hrs | 3600 s;  days | 86400 s;  y | 365.25 day;  Ma | 1e6 yr;  K/decade | 0.1 K/yr
/day | 7 1/week;  per second | 1 Hz;  mcd | 0.001 cd;  ms | 0.001 s;  bpm | 1 1/min
mg/dL | 0.01 kg/m^3;  mcg | 1e-9 kg;  mM | 1 mol/m^3;  kcal/mol | 4184 J/mol
mEq/L | 0.001 Eq/L;  cP | 0.001 Pa s
cfs | 0.028316846592 m^3/s;  sverdrup | 1e6 m^3/s;  t/ha | 0.1 kg/m^2;  PgC | 1e12 kg;  gC m-2 | 0.001 kg/m^2
kUSD | 1000 USD;  $/MWh | 0.001 USD/kWh;  M€ | 1e6 EUR;  £ | 1 GBP;  JPY/day | 7 JPY/week;  dB | 1 dB
veh/h | 1 1/h;  people/km^2 | 1 1/km^2;  molecule cm-3 | 1e6 m^-3;  cells/mL | 1e6 m^-3;  mm/cycle | 1 mm
degC/km | 1 K/km;  J/(kg °C) | 1 J/(kg K);  delta_degF | 0.5555555555555556 K;  Δ°C | 1 K;  deg K | 1 K
"""


EVERYDAY = """m km cm mm um μm nm angstrom Å s ms min h hr d day days yr year kg g mg ug μg t K degK degC
°C degF delta_degC mol mmol umol L mL ha N kN Pa hPa kPa MPa GPa bar mbar atm J kJ MJ eV Wh kWh MWh W
kW MW V mV kV A mA Ah C ohm mohm S T Hz rad deg degree % percent ppm psu pu veh USD EUR meter second kelvin"""


def test_the_kept_answers_are_those_of_pint():
    """After changing the names or their definitions, run with REWRITE=1."""
    path = Path(unit_names.__file__).with_name("everyday_units.json")
    answers = {name: unit_names.ask_pint(name) for name in EVERYDAY.split()}
    if os.environ.get("REWRITE"):
        rows = (json.dumps({name: each}, ensure_ascii=False)[1:-1] for name, each in answers.items())
        path.write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")
    assert json.loads(path.read_text(encoding="utf-8")) == answers


def value_in(literal, unit):
    result = reviewed(f"const x: {unit} = {literal}")
    assert not result.diagnostics
    return result.program.constants["x"]


@pytest.mark.parametrize("row", SPELLINGS.strip().replace("\n", ";").split(";"), ids=str.strip)
def test_spellings(row):
    spelling, plain = row.split("|")
    expected, unit = plain.split(maxsplit=1)
    assert value_in(f"1 [{spelling}]", unit) == pytest.approx(float(expected), rel=1e-12)


@pytest.mark.parametrize(
    "spelling",
    ["degC", "°C", "℃", "ºC", "˚C", "° C", "deg C", "deg_C", "degree_Celsius", "degrees Celsius", "Celsius"],
)
def test_celsius_however_it_is_typed(spelling):
    assert value_in(f"-40 [{spelling}]", "degrees_F") == pytest.approx(-40)
    assert value_in(f"20 [{spelling}]", "Kelvin") == pytest.approx(293.15)


@pytest.mark.parametrize("literal", ["2.5 × 10⁻³ [km]", "2.5 * 10^-3 [km]", "2.5e-3 [km]"])
def test_a_power_of_ten_is_one_number_before_its_unit(literal):
    assert math.isclose(value_in(literal, "m"), 2.5)


@pytest.mark.parametrize(
    "unit", ["J/kg K", "W/m*K", "kg/m-s", "s/m^1/3", "m 2", "ppt", "ton", "bbl", "cms", "pH", "rads", "¥"]
)
def test_a_unit_with_two_readings_is_refused(unit):
    assert codes(f"var x: {unit}") == ["ambiguous-unit"]


@pytest.mark.parametrize(
    ("unit", "hint"),
    [
        ("metrs", "met"),
        ("Kg", "`kg`"),
        ("KPa", "`kPa`"),
        ("hpa", "`hPa`"),
        ("Wm-2", "spaces"),
        ("mPas", ""),
        ("kms-1", ""),
        ("ppint", ""),
        ("float", "no type"),
    ],
)
def test_a_slip_is_not_taken_for_some_other_unit(unit, hint):
    diagnostic = only_diagnostic(f"var x: {unit}")
    assert diagnostic.code == "unknown-unit"
    assert hint in diagnostic.hint


@pytest.mark.parametrize(("typed", "meant"), [("C", "degC"), ("ms-1", "m s-1"), ("k", "K")])
def test_a_mismatch_names_a_unit_that_is_often_typed_for_another(typed, meant):
    assert f"`{meant}`" in only_diagnostic(f"var a: {typed}\nvar b: {meant}\na = b").hint
