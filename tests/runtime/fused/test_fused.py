"""A kernel behaves in autograd as plain operations do."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import pgnn_dsl

LAWS = "smooth: x[i+1] = sin(x[i]) over i\nlow: x[i] <= 0.5 over i with weight=3"


def by_hand(x):
    return (x[:, 1:] - x[:, :-1].sin()).square().mean() + 3 * (x - 0.5).relu().mean()


@pytest.fixture
def laws():
    return pgnn_dsl.loads(LAWS, backend="fused")


@pytest.fixture
def x():
    return torch.rand(5, 7, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).requires_grad_()


def gradient(value, x, **options):
    return torch.autograd.grad(value, x, **options)[0]


def test_the_gradient_has_the_same_bits_whatever_came_before(laws, x):
    found = {}
    for factor in (1, 7, 7, 7, 1, 0.3, 7, 1, 1, 1):
        result = gradient(factor * laws(x=x), x)
        assert torch.equal(result, found.setdefault(factor, result))
        torch.testing.assert_close(result, factor * gradient(by_hand(x), x))


def test_backward_twice_accumulates(laws, x):
    total = laws(x=x)
    total.backward(retain_graph=True)
    total.backward()
    torch.testing.assert_close(x.grad, 2 * gradient(by_hand(x), x))


def test_a_changed_input_is_noticed(laws, x):
    y = x * 1
    total = laws(x=y)
    y.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        total.backward()


def test_higher_and_batched_derivatives(laws, x):
    assert torch.autograd.gradcheck(lambda x: laws(x=x), [x], check_batched_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: tuple(laws.terms(x=x).values()), [x])


def test_second_derivatives_where_one_input_comes_from_another(x):
    laws = pgnn_dsl.loads("a * b = c", backend="fused")
    assert torch.autograd.gradgradcheck(lambda x: laws(a=x, b=x.exp(), c=x), [x])
    found = gradient(laws(a=x, b=x.exp(), c=x), x, create_graph=True)
    torch.testing.assert_close(found, gradient((x * x.exp() - x).square().mean(), x))


def test_transforms(laws, x):
    wanted = gradient(by_hand(x), x)
    torch.testing.assert_close(torch.func.grad(lambda x: laws(x=x))(x), wanted)
    stacked = torch.stack([x, 2 * x])
    torch.testing.assert_close(torch.vmap(lambda x: laws(x=x))(stacked), torch.vmap(by_hand)(stacked))
    torch.testing.assert_close(gradient(checkpoint(lambda x: laws(x=x), x, use_reentrant=False), x), wanted)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(laws(x=forward_ad.make_dual(x, torch.ones_like(x)))).tangent
    torch.testing.assert_close(tangent, wanted.sum())


def test_an_unused_term_that_is_nan_spoils_no_gradient(x):
    terms = pgnn_dsl.loads("good: x = 0\nbad: log(-x) = 0", backend="fused").terms(x=x)
    assert terms["bad"].isnan()
    torch.testing.assert_close(gradient(terms["good"], x), 2 * x / x.numel())


def test_overflow_is_infinite():
    assert pgnn_dsl.loads("x <= 0 with weight=1e30", backend="fused")(x=torch.tensor([1e30])).isinf()


@pytest.mark.parametrize(
    ("text", "length", "is_fused"),
    [
        ("var u[t]\nsum(u[s] over s in t where s <= t) = 1 over t", 8, True),
        ("var u[t]\nsum(u[s] over s in t where s <= t) = 1 over t", 100, False),
        ("var u[j], K[i, j]\nsum(K * u over j) = 1", 8, True),
        ("var u[j], K[i, j]\nsum(K * u over j) = 1", 100, False),
    ],
)
def test_auto_leaves_long_running_sums_and_matrix_products_to_torch(text, length, is_fused):
    inputs = {"u": torch.ones(64, length, requires_grad=True)} | (
        {"K": torch.eye(length)} if "K" in text else {}
    )
    assert ("_Terms" in pgnn_dsl.loads(text)(inputs).grad_fn.name()) == is_fused


def test_a_nan_reaches_the_gradient():
    x = torch.tensor([torch.nan, 0.0], requires_grad=True)
    assert gradient(pgnn_dsl.loads("x^2 <= 1", backend="fused")(x=x), x).isnan().tolist() == [True, False]


def test_a_call_that_differs_from_the_last_in_any_way_is_bound_again():
    laws = pgnn_dsl.loads("var x[n], y[e]\nvar to[e]: index(n)\nx[to[e]] = y[e] over e")
    x, y, to = torch.rand(2, 4), torch.rand(2, 4), torch.tensor([3, 0, 0, 1])
    for changed in (x.double(), x.T.contiguous().T, x[0], x.clone().requires_grad_(), x.numpy(), y):
        laws(x=x, y=y, to=to)
        found = laws(x=changed, y=y, to=to)
        wanted = (torch.as_tensor(changed)[..., to] - y).square().mean()
        torch.testing.assert_close(found, wanted)
        assert found.requires_grad == wanted.requires_grad
    laws(x=x, y=y, to=to)
    torch.testing.assert_close(laws(y=x, x=y, to=to), (y[:, to] - x).square().mean())
    to[0] = 4
    with pytest.raises(pgnn_dsl.InputError, match="`to` must hold"):
        laws(y=x, x=y, to=to)
