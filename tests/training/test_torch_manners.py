"""What a torch user expects of any module."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import pgnn_dsl

SOURCE = "param k = 0.5\nvar T[d]\nrising: k * T[d] <= T[d+1] over d"


def make(weighting="lagrangian", **options):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 4))
    return pgnn_dsl.attach(model, pgnn_dsl.loads(SOURCE), outputs="T", weighting=weighting, **options)


def points():
    return torch.randn(6, 2, generator=torch.Generator().manual_seed(1))


def term(T):
    return (0.5 * T[..., :-1] - T[..., 1:]).relu().mean()


def loss_of(guided, x):
    return guided.loss(guided(x).square().mean(), x)


def gradients(loss, guided):
    return torch.autograd.grad(loss, list(guided.model.parameters()))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_has_the_state_and_goes_its_own_way(clone):
    guided, x = make(), points()
    loss_of(guided, x)
    twin, before = clone(guided), guided.weights
    assert_close(twin.penalty(x), before["rising"] * term(guided(x)))
    for _ in range(5):
        loss_of(twin, 2 * x)
    assert guided.weights == before != twin.weights


def test_changing_the_dtype_keeps_the_weights():
    guided, x = make(), points()
    loss_of(guided, x)
    before = guided.weights
    assert guided.to(torch.bfloat16).penalty(x.bfloat16()).dtype == torch.float32
    assert guided.double().penalty(x.double()).dtype == torch.float64
    assert guided.weights == before


def test_under_autocast_the_penalty_is_float32():
    guided, plain, x = make(), make(), points()
    with torch.autocast("cpu", torch.bfloat16):
        loss = guided.loss(guided(x).float().square().mean(), x)
        assert_close(guided.penalty(x), guided.weights["rising"] * term(guided(x).float()))
    loss.backward()
    loss_of(plain, x)
    assert guided.weights == pytest.approx(plain.weights, rel=0.1)


def test_losses_may_be_accumulated_across_an_update():
    guided, losses, expected = make(), [], []
    for x in points().split(1):
        losses.append(loss_of(guided, x))
        expected.append(guided(x).square().mean() + guided.weights["rising"] * term(guided(x)))
    assert_close(gradients(sum(losses), guided), gradients(sum(expected), guided))


@pytest.mark.parametrize("enforce", [False, True])
def test_a_compiled_module_trains_like_the_plain_one(enforce):
    torch.compiler.reset()
    compiled, plain, x = (
        torch.compile(make(enforce=enforce), backend="aot_eager"),
        make(enforce=enforce),
        points(),
    )
    for step in range(5):  # The new shape is compiled between two measurements.
        batch = x[: 6 if step == 0 else 5]
        assert_close(*(gradients(loss_of(each, batch), each) for each in (compiled, plain)))


@pytest.mark.parametrize("weighting", [3.0, "balanced"])
def test_a_whole_step_may_be_compiled(weighting):
    torch.compiler.reset()
    guided, plain, x = make(weighting), make(weighting), points()
    compiled = torch.compile(loss_of, backend="aot_eager")
    for _ in range(5):
        assert_close(gradients(compiled(guided, x), guided), gradients(loss_of(plain, x), plain))


def test_torch_func_gives_per_sample_gradients():
    guided, x = make(3.0), points()
    found = torch.func.vmap(torch.func.grad(guided.penalty))(x)
    assert_close(found, torch.func.grad(lambda x: 3 * len(x) * term(guided.model(x)))(x))
    zeros = {name: torch.zeros_like(each) for name, each in guided.named_parameters()}
    assert not torch.func.functional_call(guided, zeros, x).any()


def test_automatic_weights_refuse_to_update_inside_torch_func():
    guided = make()
    with pytest.raises(pgnn_dsl.InputError, match=r"guided\.penalty"):
        torch.func.grad(lambda x: loss_of(guided, x))(points())
