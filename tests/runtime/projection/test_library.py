"""Each bundled file without autograd derivatives, from a noisy copy of its true solution."""

import numpy as np
import pytest

import pgnn_dsl
from tests.constraints.solutions import SOLUTIONS

ADJUSTED = [
    ("ac_power_flow", "V theta"),
    ("aerosol_mass", "mass_change number_change"),
    ("atmospheric_column", "dT dq_vapour dq_liquid rain latent"),
    ("atom_balance", "after"),
    ("basin_water", "storage evaporation discharge"),
    ("battery_fade", "capacity resistance"),
    ("bond_lengths", "position"),
    ("burgers", "u"),
    ("darcy", "head"),
    ("dc_optimal_power_flow", "output theta"),
    ("downscaling", "fine"),
    ("flood_volume", "depth flow"),
    ("hamiltonian", "dq_dt"),
    ("joint_limits", "q"),
    ("lake_density", "T"),
    ("lake_energy", "T"),
    ("no_arbitrage", "call"),
    ("soil_heat", "T"),
    ("traffic_flow", "density flow"),
]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("name", "adjusted"), ADJUSTED)
def test_result_obeys_and_is_no_farther_than_the_true_solution(name, adjusted, dtype):
    case, rng = SOLUTIONS[name](16), np.random.default_rng(1)
    laws = pgnn_dsl.load(name, constants=case.constants)
    true = {each: case.inputs[each] for each in adjusted.split()}
    noisy = {each: (x + 0.2 * x.std() * rng.normal(size=x.shape)).astype(dtype) for each, x in true.items()}
    assert not laws.report(case.inputs | noisy).ok
    fixed = laws.project(case.inputs | noisy, adjust=true)
    assert laws.report(case.inputs | fixed).ok
    ours = sum(((fixed[each].detach().numpy() - noisy[each]) ** 2).sum() for each in true)
    assert ours <= sum(((true[each] - noisy[each]) ** 2).sum() for each in true) * (1 + 1e-5)
