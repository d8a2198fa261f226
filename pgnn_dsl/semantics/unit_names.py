"""What a written unit means. The grammar reads its syntax; Pint is asked about single names only."""

from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.semantics.units import ONE, Unit
from pgnn_dsl.syntax import nodes

# Spellings in use that Pint lacks or takes for something else: to it `mb` is a millibarn, `pu` a picodalton.
_SPELLINGS = {
    "mb": "millibar",
    "psu": "gram / kilogram",
    "PSU": "gram / kilogram",
    "ppmv": "ppm",
    "ppb": "ppm * millimeter / meter",
    "ppbv": "ppm * millimeter / meter",
    "pu": "count",
    "Nm": "newton * meter",
    "kNm": "kilonewton * meter",
    "cfs": "foot ** 3 / second",
    "AU": "astronomical_unit",
    "Ohm": "ohm",
    **{f"{prefix}{name}": f"{prefix}VA" for prefix in ("", "k", "M") for name in ("var", "VAr", "VAR")},
    **dict.fromkeys(("degrees_north", "degrees_east", "degree_north", "degree_east", "°"), "degree"),
    **dict.fromkeys(("deg_C", "degree_C", "degrees_C", "degrees_Celsius", "Celsius", "° C"), "degC"),
    **dict.fromkeys(("deg_F", "degree_F", "degrees_F", "Fahrenheit", "° F"), "degF"),
    **dict.fromkeys(("deg_K", "degree_K", "degrees_K", "Kelvin", "° K"), "kelvin"),
    **{f"delta_°{scale}": f"delta_deg{scale}" for scale in "CF"},
    "delta_K": "delta_degC",
}
_AMBIGUOUS = {
    "ppt": "write `g/kg` for parts per thousand, or `1e-12` for parts per trillion",
    "Pas": "write `Pa s`",
    "mPas": "write `mPa s`",
    "ton": "write `tonne`, `short_ton` or `long_ton`",
    "tons": "write `tonne`, `short_ton` or `long_ton`",
}
# Pint puts any prefix on any unit, so that many a typing error is a valid unit such as the pico-pint.
_TAKE_PREFIXES = set(
    """meter gram second ampere kelvin mole candela radian steradian hertz newton pascal joule watt coulomb volt
    farad ohm siemens weber tesla henry lumen lux becquerel gray sievert katal liter bar metric_ton electron_volt
    calorie watt_hour ampere_hour volt_ampere molar dalton year parsec poise stokes gauss curie rem torr darcy
    galileo byte bit jansky""".split()  # noqa: SIM905
)


def resolve_unit(written: nodes.Unit) -> Unit:
    units = [
        (_named(base) if isinstance(base, nodes.Name) else _factor(base), power)
        for base, power in written.factors
    ]
    if len(units) == 1 and units[0][1] == 1:
        return replace(units[0][0], spelling=written.span.text)
    product = ONE
    try:
        for unit, power in units:
            product *= unit.difference**power
    except OverflowError:
        message = f"`{written.span.text}` is outside the range of float64"
        raise Fault(Code.BAD_CONSTANT, message, written.span, "check its exponents") from None
    return replace(product, spelling=written.span.text)


def _factor(scale: Fraction) -> Unit:
    return ONE if scale == 1 else Unit(scale=scale, names=((f"{float(scale):g}", Fraction(1)),))


def _named(name: nodes.Name) -> Unit:
    if name.text in _AMBIGUOUS:
        raise Fault(
            Code.AMBIGUOUS_UNIT, f"`{name.text}` has more than one meaning", name.span, _AMBIGUOUS[name.text]
        )
    unit = _look_up(name.text)
    if unit is None:
        known = sorted((each for each in _registry() if each[0] == name.text[0].lower()), key=len)
        hint = did_you_mean(name.text, known, "write a product of units with spaces, as in `kg m-3`")
        raise Fault(Code.UNKNOWN_UNIT, f"`{name.span.text}` is not a unit", name.span, hint)
    if name.text.startswith("dB") or name.text in _LOGARITHMIC:
        message = f"`{name.text}` is logarithmic, and does not convert by a factor"
        raise Fault(Code.UNKNOWN_UNIT, message, name.span, "leave the unit out, or use a linear one")
    return unit


_LOGARITHMIC = {
    "decibel",
    "decibelwatt",
    "decibelmilliwatt",
    "decibelmicrowatt",
    "Np",
    "neper",
    "octave",
    "oct",
    "decade",
}


@lru_cache(maxsize=1024)
def _look_up(name: str) -> Unit | None:
    registry = _registry()
    readings = registry.parse_unit_name(name)
    if name in _SPELLINGS:
        found = registry.Unit(_SPELLINGS[name])
    elif name in ("dimensionless", "unitless"):
        return ONE
    elif readings and (not readings[0][0] or readings[0][1] in _TAKE_PREFIXES):
        found = registry.Unit(registry.UnitsContainer({registry.get_name(name): 1}))
    else:
        return None
    dimensions = tuple(sorted((base, Fraction(power)) for base, power in found.dimensionality.items()))
    scale = Fraction(registry.get_root_units(found, check_nonmult=False)[0])
    is_temperature = dimensions == (("[temperature]", 1),)
    zero = registry.Quantity(Fraction(0), found).to_root_units().magnitude if is_temperature else 0
    return Unit(dimensions, scale, Fraction(zero), ((name, Fraction(1)),))


@cache
def _registry() -> Any:
    import pint  # As slow to load as SymPy, so only for a file that has units.

    return pint.UnitRegistry(non_int_type=Fraction)
