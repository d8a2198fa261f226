"""Derivatives of the projection, against finite differences."""

import pytest
import torch

import pgnn_dsl


def randn(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def check(function, *tensors):
    leaves = [each.clone().requires_grad_() for each in tensors]
    assert torch.autograd.gradcheck(function, leaves, eps=1e-5, atol=1e-5, rtol=1e-4, fast_mode=True)


@pytest.mark.parametrize(
    "text",
    [
        "-a <= x <= a / 2",
        "sum(a * x over i) = 1\nx >= a - 1",
        "x[i+1] - x[i] >= a[i] / 10 over i\nx <= a\nsum(x over i) = -1",
        "sum(x over i) = a[0]\n2 * sum(x over i) = 2 * a[0]",
        "sum(a * x^2 over i) = 1",
        "sqrt(sum((x - a)^2 over i)) <= a[0]",
        "sum(a * abs(x) over i) <= 1",
        "max(a * x over i) = 0.3",
        "x[i+1] = a[i] * tanh(x[i]) over i",
        "use water\nrho(4 + x[i]) <= rho(4 + x[i+1]) over i\na >= 0",
        "sum(log(a - 1) * x over i where a > 1) <= -1",
    ],
)
def test_gradient_by_adjusted_and_other_inputs(text):
    laws = pgnn_dsl.loads(f"var x[i], a[i]\n{text}")
    check(lambda x, a: laws.project(x=x, a=a, adjust=["x"])["x"], randn(3, 6), 1 + 0.2 * randn(6, seed=1))


def test_gradient_with_two_adjusted_inputs_of_which_one_is_normalised_and_one_shared():
    laws = pgnn_dsl.loads("var x[i], top\nsum(x^2 over i) <= top", normalized={"x": (1.0, 3.0)})
    check(
        lambda x, top: tuple(laws.project(x=x, top=top, adjust=["x", "top"]).values()),
        randn(3, 4),
        torch.tensor(20.0).double(),
    )


def test_gradient_at_a_point_that_obeys_an_equality_stays_in_its_plane():
    laws = pgnn_dsl.loads("var x[i], total\nsum(x over i) = total")
    x, total = torch.tensor([[0.5, 0.25, 0.25]]).double(), torch.ones(1).double()
    check(lambda x, total: laws.project(x=x, total=total, adjust=["x"])["x"], x, total)


def test_gradient_is_the_identity_inside_and_at_gaps():
    x = torch.tensor([1.0, torch.nan, 3, 2, 5], requires_grad=True)
    fixed = pgnn_dsl.loads("x[i] <= x[i+1] over i").project(x=pgnn_dsl.masked(x), adjust=["x"])["x"]
    fixed.backward(torch.tensor([1.0, 2, 3, 5, 7]))
    assert x.grad.tolist() == pytest.approx([1, 2, 4, 4, 7])


def test_a_tie_inside_a_slack_constraint_holds_nothing():
    x = torch.tensor([0.0, 5, 0]).double().requires_grad_()
    laws = pgnn_dsl.loads("var x[i]\nsum(abs(x) over i) <= 10\nx[1] <= 1")
    laws.project(x=x, adjust=["x"])["x"].sum().backward()
    assert x.grad.tolist() == pytest.approx([1, 0, 1])


def test_gradient_reaches_params_and_what_externs_learn():
    gain = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    text = "param top = 3\nextern f(x)\nvar x\nf(x) <= top"
    laws = pgnn_dsl.loads(text, functions={"f": lambda x: gain * x.exp()})
    fixed = laws.project(x=torch.tensor([0.0, 1, 2]).double(), adjust=["x"])["x"]
    fixed.sum().backward()  # Two of them are log(top / gain).
    assert laws.params["top"].grad.item() == pytest.approx(2 / 3)
    assert gain.grad.item() == pytest.approx(-2 / 2)


def test_gradient_reaches_a_derivative_that_is_not_adjusted():
    t, k = torch.tensor([1.0, 2], requires_grad=True), torch.tensor(3.0, requires_grad=True)
    fixed = pgnn_dsl.loads("var t, x, v\nv = diff(x, t)").project(
        t=t, x=k * t**2, v=torch.zeros(2), adjust=["v"]
    )["v"]
    assert fixed.tolist() == [6, 12]
    assert torch.autograd.grad(fixed.sum(), k)[0].item() == pytest.approx(6)


def test_torch_func_gives_what_autograd_gives():
    laws = pgnn_dsl.loads("var x[i], a\nsum(x^2 over i) = a")
    x, a = randn(3, 4), torch.tensor(4.0).double()

    def ours(x, a):
        return laws.project(x=x, a=a, adjust=["x"])["x"]

    def exact(x, a):
        return x * a.sqrt() / x.norm(dim=-1, keepdim=True)

    for transform in (
        lambda f: torch.func.jacrev(f, (0, 1)),
        lambda f: torch.func.vmap(f, (0, None)),
        lambda f: torch.func.vmap(torch.func.grad(lambda x, a: f(x, a)[0], (0, 1)), (0, None)),
    ):
        torch.testing.assert_close(transform(ours)(x, a), transform(exact)(x, a))


def test_a_second_derivative_is_refused():
    x = randn(4).requires_grad_()
    fixed = pgnn_dsl.loads("var x[i]\nsum(x^2 over i) = 1").project(x=x, adjust=["x"])["x"]
    (slope,) = torch.autograd.grad(fixed[0], x, create_graph=True)
    with pytest.raises(pgnn_dsl.ProjectionError, match="once"):
        slope.sum().backward()
