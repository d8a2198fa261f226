import numpy as np
import torch

from pgnn_dsl.examples import heat


def test_exact_solution_agrees_with_finite_differences():
    x = np.linspace(0, 0.1, 101)
    T = 20 + 60 * np.sin(np.pi * x / 0.1) + 20 * np.sin(3 * np.pi * x / 0.1)
    for _ in range(2000):
        T[1:-1] += 0.001 * 1.16e-4 * np.diff(T, 2) / 0.001**2
    at_two_seconds = torch.tensor(np.stack([x, np.full_like(x, 2)], -1))
    np.testing.assert_allclose(heat.exact(at_two_seconds), T, atol=0.01)


def test_the_law_fills_in_the_inside_of_the_rod():
    inside = torch.cartesian_prod(torch.linspace(0.02, 0.08, 7), torch.linspace(1, 10, 7))
    without, guided = (heat.train(weighting, seed=0, rounds=15)(inside) for weighting in (0, 1))
    assert (guided - heat.exact(inside)).abs().max() < 1
    assert (without - heat.exact(inside)).abs().max() > 5
