"""Which values an index takes."""

import pytest
import torch

import pgnn_dsl
from tests.plan.helpers import NAN, assert_equal, gradient, residuals

U = [1.0, 2.0, 4.0, 8.0, 16.0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("u[t+1] - u[t] = 0 over t", [1, 2, 4, 8]),
        ("u[t+1] - 2*u[t] + u[t-1] = 0 over t", [1, 2, 4]),
        ("u[2*t] = 0 over t", [1, 4, 16]),
        ("u[2*t + 1] = 0 over t", [2, 8]),
        ("u[size(t) - 1 - t] = 0 over t", [16, 8, 4, 2, 1]),
        ("u[t] = 0 over t in 1:-1", [2, 4, 8]),
        ("u[t] = 0 over t in -2:", [8, 16]),
        ("u[t-2] = 0 over t in 1:-1", [1, 2]),
        ("u[t] = 0 over t in 1::2", [2, NAN, 8, NAN]),
        ("u[k] = 0 over k in 0:2", [1, 2]),
        ("u[t] - u[0] = u[-1] over t", [-16, -15, -13, -9, -1]),
        ("def rise[t] = u[t+1] - u[t]\nrise[t+1] - rise[t] = 0 over t", [1, 2, 4]),
        ("u[t] = 0 over t where u[t+1] > 2", [NAN, 2, 4, 8]),
        ("t * u[t] = size(t) over t", [-5, -3, 3, 19, 59]),
        ("u[t] - u[t] + 0*u[t+2] = 1 over t", [-1, -1, -1]),
        ("sum(u[t+k] over k in 0:3) = 0 over t", [7, 14, 28]),
        ("sum(u[t+1] over t) = 0", 30),
        ("sum(u[t-k] over k in 0:3 where k <= t) = 0 over t", [1, 3, 7, 14, 28]),
        ("sum(u[t-k] over k in 0:3 where u[t-k] > 1 and k <= t) = 0 over t", [0, 2, 6, 14, 28]),
        ("(u[t-1] if t > 0 else 0) = 0 over t", [0, 1, 2, 4, 8]),
        ("u[t] = sum(u[t] over t) over t", [-30, -29, -27, -23, -15]),
        ("axis t periodic\nu[t+1] - u[t] = 0 over t", [1, 2, 4, 8, -15]),
        ("axis t periodic\nu[t-7] = 0 over t", [8, 16, 1, 2, 4]),
        ("axis t periodic\nsum(u[t+k] over k in -1:2) = 0 over t", [19, 7, 14, 28, 25]),
    ],
)
def test_an_index_takes_the_values_that_keep_subscripts_on_their_axes(text, expected):
    assert_equal(residuals(f"var u[t]\n{text}", u=U), expected)


def test_blocks_of_a_finer_axis():
    text = "var fine[x], coarse[i]\nmean(fine[2*i + k] over k in 0:2) = coarse[i] over i"
    assert_equal(residuals(text, fine=U, coarse=[0.0, 1.0, 2.0]), [1.5, 5])


def test_named_indices_give_every_pair():
    assert_equal(residuals("var u[n]\nu[i] = u[j] over i in n, j in n", u=[1.0, 3.0]), [[0, -2], [2, 0]])


def test_an_axis_without_a_subscript_is_elementwise_or_follows_its_index():
    T, A = [[1.0, 2.0], [3.0, 5.0]], [10.0, 1.0]
    assert_equal(residuals("var T[t, d]\nT[d+1] = T over d", T=T), [[1], [2]])
    assert_equal(residuals("var T[t, d]\nT[d=0] = 0", T=T), [1, 3])
    assert_equal(residuals("var T[t, d], A[d]\nsum(A * T over d) = 0", T=T, A=A), [12, 35])


def test_a_definition_does_not_capture_its_callers_index():
    text = "var u[t]\ndef spread(a) = sum(a - u[k] over k in t)\nspread(u[k]) = 0 over k in t"
    assert_equal(residuals(text, u=U), [5 * each - 31 for each in U])


def test_a_gather_that_leaves_its_axis_drops_the_instance():
    text = "var u[t], at[k]: 1\nvar pick[k]: index(t)\nu[pick[k] + 1] = 0 over k"
    assert_equal(residuals(text, u=U, pick=torch.tensor([0, 4, 2])), [2, NAN, 8])
    assert_equal(gradient(text, "u", u=U, pick=torch.tensor([0, 4, 2])), [0, 2, 0, 8, 0])


@pytest.mark.parametrize("text", ["u[t+2] = u[t] over t", "u[2] = 0", "u[-3] = 0", "max(u[t+2] over t) = 0"])
def test_an_axis_too_short_for_any_instance_is_an_error(text):
    with pytest.raises(pgnn_dsl.InputError, match="`t` has 2 points"):
        residuals(f"var u[t]\n{text}", u=[1.0, 2.0])
