"""What a written unit means. The grammar reads its syntax; Pint is asked about single names only."""

import json
from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.semantics.units import ONE, Unit
from pgnn_dsl.syntax import nodes

Answer = dict[str, Any]

_FOLDER = files("pgnn_dsl.semantics")
_CURRENCY_SIGNS = str.maketrans({"$": "USD", "€": "EUR", "£": "GBP"})
_AMBIGUOUS = {
    "ppt": "write `g/kg` for parts per thousand, or `1e-12` for parts per trillion",
    "pH": "write `1` for acidity, or `picohenry`",
    "bp": "write `basis_point`, or `count` for base pairs",
    "cms": "write `m^3/s` or `cm/s`",
    "gpm": "write `m` for geopotential metres, or `gallon/min`",
    "Hg": "write `mmHg` for a pressure; leave the substance out of a concentration",
    "gr": "write `g` or `grain`",
    "mil": "write `thou` for a length, or `mrad`",
    "mt": "write `tonne`, or `Mt` for a million of them",
    "rads": "write `rad` for radians, or `cGy` for a dose",
    "¥": "write `JPY` or `CNY`",
    **dict.fromkeys(("ton", "tons"), "write `tonne`, `short_ton` or `long_ton`"),
    **dict.fromkeys(("bbl", "barrel", "barrels"), "write `oil_barrel` or `beer_barrel`"),
}
# Pint puts any prefix on any unit, so that many a typing error is a valid unit such as the pico-pint.
_TAKE_PREFIXES = frozenset(
    """meter gram second ampere kelvin mole candela radian steradian hertz newton pascal joule watt coulomb
    volt farad ohm siemens weber tesla henry lumen lux becquerel gray sievert katal liter bar metric_ton
    electron_volt calorie watt_hour ampere_hour volt_ampere volt_ampere_reactive molar dalton year parsec
    poise stokes gauss curie rem torr darcy galileo byte bit baud jansky meter_Hg meter_H2O Nm
    standard_atmosphere degree arcsecond strain hartree rydberg enzyme_unit equivalent osmole
    international_unit tonne_of_oil_equivalent hectare gC gN tC USD EUR GBP JPY CNY CHF""".split()  # noqa: SIM905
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
    if hint := _AMBIGUOUS.get(name.text):
        raise Fault(Code.AMBIGUOUS_UNIT, f"`{name.text}` has more than one meaning", name.span, hint)
    if unit := _look_up(name.text):
        return unit
    raise Fault(Code.UNKNOWN_UNIT, f"`{name.span.text}` is not a unit", name.span, _hint(name.text))


def _hint(name: str) -> str:
    if name in ("float", "int", "real", "double", "boolean"):
        return "a number needs no type; after the colon comes a unit, `bool` or `index(axis)`"
    if len(name) < 7:  # A symbol, of which any is near to many others.
        first, rest = name[0].lower(), name[1:].lower()
        for cased in (first + name[1:], first + rest, first + rest.title(), name[0] + rest.title()):
            if _look_up(cased):
                return f"did you mean `{cased}`?"
    similar = (each for each in _pint_names() if each[0] == name[0].lower() and len(each) > 3)
    return did_you_mean(name, sorted(similar, key=len), "write a product with spaces, as in `kg m-3`")


@lru_cache(maxsize=1024)
def _look_up(name: str) -> Unit | None:
    answer = _everyday_answers().get(name) or ask_pint(name)
    if answer is None:
        return None
    dimensions = tuple((base, Fraction(power)) for base, power in answer["dimensions"].items())
    scale, zero = Fraction(answer["scale"]), Fraction(answer.get("zero", 0))
    return Unit(dimensions, scale, zero, ((name, Fraction(1)),), is_interval="is_interval" in answer)


@cache
def _everyday_answers() -> dict[str, Answer]:
    """Pint takes half a second to start, so its answers for common names are kept. A test rewrites them."""
    return json.loads((_FOLDER / "everyday_units.json").read_text(encoding="utf-8"))


def ask_pint(name: str) -> Answer | None:
    # Words may have a capital or a plural. Symbols may not: `mVs` and `kms` are products.
    symbol = name.translate(_CURRENCY_SIGNS)
    # Words may have a capital or a plural. Symbols may not: `mVs` and `kms` are products.
    is_word = len(name) > 3 and name[1:].islower()
    spellings = (name, name.lower(), name.lower().removesuffix("s")) if is_word else (symbol,)
    canonical = next(filter(None, map(_canonical, spellings)), None)
    if canonical is None:
        return None
    registry = _registry()
    found = registry.Unit(registry.UnitsContainer({canonical: 1}))
    answer: Answer = {
        "dimensions": {base: str(Fraction(power)) for base, power in sorted(found.dimensionality.items())},
        "scale": str(Fraction(registry.get_root_units(found, check_nonmult=False)[0])),
    }
    if canonical.startswith("delta_"):
        answer["is_interval"] = True
    elif zero := registry.Quantity(Fraction(0), found).to_root_units().magnitude:
        answer["zero"] = str(zero)
    return answer


def _canonical(name: str) -> str | None:
    registry = _registry()
    if name == "dimensionless":
        return "count"
    if name in _pint_names():
        return None if name in _AMBIGUOUS else registry.get_name(name)
    plurals = registry.parse_unit_name(name[:-1]) if name.endswith("s") else ()
    readings = (each for each in registry.parse_unit_name(name) if each not in plurals)
    return next(
        (registry.get_name(prefix + unit) for prefix, unit, _ in readings if unit in _TAKE_PREFIXES), None
    )


@cache
def _pint_names() -> dict[str, None]:
    """Taken once: the registry gains each prefixed unit that it is asked about."""
    return dict.fromkeys(_registry())


@cache
def _registry() -> Any:
    import pint

    # Started empty, it does not work out every unit in advance, which would double the time.
    registry: Any = pint.UnitRegistry(None, non_int_type=Fraction, on_redefinition="ignore")
    for definitions in (files("pint") / "default_en.txt", _FOLDER / "units.txt"):
        registry.load_definitions(str(definitions))
    return registry
