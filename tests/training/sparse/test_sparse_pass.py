"""Whatever a model does, the sparse pass gives the values and gradients of a plain call."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import pgnn_dsl
from pgnn_dsl.training.sparse import sparse_pass
from pgnn_dsl.training.sparse.sparse_pass import SparsePass


@pytest.fixture(autouse=True)
def small_grids_count(monkeypatch):
    monkeypatch.setattr(sparse_pass, "_FEWEST_POINTS", 2)
    monkeypatch.setattr(sparse_pass, "_FEWEST_ACTIVATIONS", 0)
    monkeypatch.setattr(sparse_pass, "_SHORTEST_CHUNK", 7)
    monkeypatch.setattr(sparse_pass, "_CHUNK_BYTES", 1)
    torch.manual_seed(0)


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values):
        return values

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


class Net(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body, self.calls = body, 0
        self.a, self.b, self.out = nn.Linear(3, 6), nn.Linear(6, 6), nn.Linear(6, 1)
        self.scale = nn.Parameter(torch.rand(6))
        self.double()

    def forward(self, x):
        self.calls += 1
        return self.body(self, x)


def keeps_features(m, x):
    m.features = m.a(x).tanh()
    return m.out(m.features)


def changes_a_weight(m, x):
    weight = m.scale.clone()
    hidden = m.a(x) + weight
    weight.mul_(2)
    return m.out(hidden * weight)


def overwrites_a_view(m, x):
    hidden = m.a(x)
    F.relu(hidden[..., :2], inplace=True)
    return m.out(hidden)


POINTWISE = {
    "mlp": lambda m, x: m.out(F.elu(m.b(torch.tanh(m.a(x))))),
    "residual": lambda m, x: x[..., 0] + 2 * m.out(F.gelu(h := m.a(x)) + F.layer_norm(h, (6,))).squeeze(-1),
    "flattened": lambda m, x: m.out(m.a(x.reshape(-1, 3)).sigmoid()).view(len(x), -1),
    "features": lambda m, x: m.out(m.b(torch.cat([x.sin(), 1 - x**2], dim=2)) * m.scale.exp()),
    "in place": lambda m, x: m.out(F.dropout(F.relu(m.a(x), inplace=True), 0.5, training=False)),
    "several": lambda m, x: {"u": (h := m.a(x))[:, :, 1], "v": (h.softmax(-1) @ m.scale, h.sum(-1))},
}
OTHERS = {
    "centred": lambda m, x: m.out((h := m.a(x)) - h.mean(1, keepdim=True)),
    "cumulative": lambda m, x: m.out(m.a(x)).squeeze(-1).cumsum(-1),
    "softmax over points": lambda m, x: m.out(m.a(x))[..., 0].softmax(dim=-1),
    "per depth": lambda m, x: m.out(m.a(x))[..., 0] * m.scale,
    "shifted": lambda m, x: m.out(m.a(x)[:, 1:] + m.a(x)[:, :-1]),
    "regrouped": lambda m, x: m.out(m.b(m.a(x).reshape(-1, 6, 6).transpose(1, 2))),
    "flattened depths": lambda m, x: m.b(m.out(m.a(x)).flatten(1)),
    "dropout": lambda m, x: m.out(F.dropout(m.a(x), 0.5)),
    "noise": lambda m, x: m.out(m.a(x + torch.randn_like(x))),
    "branches on values": lambda m, x: m.out(m.a(x if x.sum() > 0 else -x)),
    "custom function": lambda m, x: m.out(F.dropout(m.a(x), 0.5) * Reversed.apply(m.a(x))),
    "detached": lambda m, x: m.out(m.a(x) * m.a(x).detach()),
    "keeps features": keeps_features,
    "changes a weight": changes_a_weight,
    "overwrites a view": overwrites_a_view,
}


def sparse():
    return SparsePass(pgnn_dsl.loads("y <= 0").program)


def outputs_and_gradients(call, model, x, share):
    torch.manual_seed(1)
    outputs = torch.utils._pytree.tree_leaves(call(model, x))
    chosen = torch.rand(x.shape[:2]) < share
    loss = sum(
        (each.reshape(30) * chosen.flatten() if each.numel() == 30 else each).square().sum()
        for each in outputs
    )
    return outputs, torch.autograd.grad(loss, [x, *model.parameters()], allow_unused=True)


@pytest.mark.parametrize("share", [0, 0.2, 1])
@pytest.mark.parametrize("name", POINTWISE | OTHERS)
def test_it_equals_a_plain_call(name, share):
    model, x = Net((POINTWISE | OTHERS)[name]), torch.randn(5, 6, 3, dtype=torch.float64, requires_grad=True)
    wanted = outputs_and_gradients(lambda model, x: model(x), model, x, share)
    call = sparse()
    for _ in range(2):
        found = outputs_and_gradients(call, model, x, share)
        torch.testing.assert_close(found, wanted, rtol=1e-12, atol=1e-12)
        is_replayed = "Replayed" in str(found[0][0].grad_fn.next_functions)
        assert is_replayed == (name in POINTWISE)


def test_a_model_runs_once_even_if_it_mixes_points():
    model = Net(OTHERS["centred"])
    sparse()(model, torch.randn(5, 6, 3, dtype=torch.float64))
    assert model.calls == 1


def test_batch_norm_learns_its_statistics_once():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))
    twin, x = copy.deepcopy(model), torch.randn(30, 3)
    torch.testing.assert_close(sparse()(model, x), twin(x))
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


@pytest.mark.parametrize("share", [0.2, 0.9])
def test_earlier_steps_change_no_bit(share):
    model, x = Net(POINTWISE["mlp"]), torch.randn(5, 6, 3, dtype=torch.float64, requires_grad=True)
    used = sparse()
    outputs_and_gradients(used, model, x, 1)
    fresh = outputs_and_gradients(sparse(), model, x, share)
    torch.testing.assert_close(outputs_and_gradients(used, model, x, share), fresh, rtol=0, atol=0)


def test_second_derivatives():
    model, call = Net(POINTWISE["mlp"]), sparse()
    x = torch.randn(2, 2, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: call(model, x), [x])
