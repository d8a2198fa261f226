"""The bundled files against their true solutions."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import pgnn_dsl
from pgnn_dsl.cli.main import main
from tests.constraints.solutions import SOLUTIONS

ROOT = Path(__file__).parents[2]
FILES = sorted((ROOT / "constraints").rglob("*.pgc"))


@cache
def laws_of(name):
    return pgnn_dsl.load(name, constants=SOLUTIONS[name](16).constants, backend="torch")


def violated(report):
    return {name for name, result in report.to_dict()["constraints"].items() if result["violated"]}


def test_every_file_has_one_name_and_a_solution():
    assert sorted(path.stem for path in FILES) == sorted([*SOLUTIONS, "water"])


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_file_opens_with_its_summary_and_assumptions(path):
    summary, assumptions = path.read_text(encoding="utf-8").splitlines()[:2]
    assert summary.startswith("# ")
    assert assumptions.startswith("# Assumes ")
    row = f"| `{path.stem}` | {summary.removeprefix('# ')} |"
    assert row in (ROOT / "docs/library.md").read_text(encoding="utf-8")


def test_every_file_passes_a_strict_check():
    assert main(["check", "--strict", str(ROOT / "constraints")]) == 0


@pytest.mark.parametrize(
    ("T", "density"), [(0, 999.868), (4, 1000), (10, 999.728), (20, 998.234), (30, 995.678)]
)
def test_water_has_its_tabulated_density(T, density):
    """The table is in kg per 1000 old litres, on which the peak is exactly 1000."""
    laws = pgnn_dsl.loads("use water\nvar T: degC\nmatches: rho(T) = 1000 [kg/m^3]")
    assert 1000 + laws.residuals(T=float(T))["matches"].item() == pytest.approx(density, abs=0.002)


@pytest.mark.parametrize("size", [16, 101])
@pytest.mark.parametrize("name", SOLUTIONS)
def test_true_solution_violates_nothing(name, size):
    report = laws_of(name).report(SOLUTIONS[name](size).inputs)
    assert not violated(report), report
    assert all(result["count"] for result in report.to_dict()["constraints"].values())


@pytest.mark.parametrize("name", SOLUTIONS)
def test_each_constraint_catches_its_perturbation(name):
    case, laws = SOLUTIONS[name](16), laws_of(name)
    true_terms = laws.terms(case.inputs)
    assert set(case.breaks) == set(true_terms)
    for constraint, changes in case.breaks.items():
        assert constraint in violated(laws.report(case.inputs, **changes))
        assert laws.terms(case.inputs, **changes)[constraint] > true_terms[constraint]


def rounded(value, dtype):
    return value.astype(dtype) if getattr(value, "dtype", None) == np.float64 else value


@pytest.mark.parametrize("name", SOLUTIONS)
def test_true_solution_passes_in_single_precision(name):
    inputs = {key: rounded(value, np.float32) for key, value in SOLUTIONS[name](16).inputs.items()}
    report = laws_of(name).report(inputs)
    assert report.ok, report
