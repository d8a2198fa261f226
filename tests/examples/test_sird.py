import numpy as np
import pytest
from scipy.integrate import solve_ivp

from pgnn_dsl.examples import sird


def test_simulation_agrees_with_scipy():
    def slopes(_, y):
        return [-0.45 * y[0] * y[1], (0.45 * y[0] - 0.09) * y[1], 0.07 * y[1], 0.02 * y[1]]

    solved = solve_ivp(slopes, (0, 60), [0.99, 0.01, 0, 0], t_eval=np.arange(1, 61), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(sird.simulate(), solved.y.T, rtol=1e-3)


def test_rates_are_recovered():
    assert sird.recover(seed=0, rounds=20) == pytest.approx(
        {"beta": 0.45, "gamma": 0.07, "mu": 0.02}, rel=0.05
    )
