"""`diff` by an input, against closed forms and torch's own Jacobians."""

import pytest
import torch
from torch import nn

import pgnn_dsl
from tests.plan.helpers import assert_equal, laws, residuals


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def points(*shape):
    return (0.5 + torch.rand(shape, dtype=torch.float64)).requires_grad_()


def network(*middle, inputs=1):
    return nn.Sequential(nn.Linear(inputs, 8), *middle, nn.Tanh(), nn.Linear(8, 1)).double()


@pytest.mark.parametrize(
    ("side", "expected"),
    [
        ("diff(u, x)", lambda x, t: x.cos() * t**3),
        ("diff(u, x, 2)", lambda x, t: -x.sin() * t**3),
        ("diff(diff(u, t), x)", lambda x, t: 3 * x.cos() * t**2),
        ("diff(u, t, 4)", lambda x, t: 0 * t),
        ("diff(x * u^2, x)", lambda x, t: (x.sin() ** 2 + x * (2 * x).sin()) * t**6),
        ("diff(t * u, x) + diff(x, x)", lambda x, t: x.cos() * t**4 + 1),
        ("diff(u if x > 1 else 2 * u, t)", lambda x, t: 3 * x.sin() * t**2 * (2 - (x > 1).double())),
    ],
)
def test_closed_forms(side, expected):
    x, t = points(7), points(7)
    assert_equal(residuals(f"var u, x, t\n{side} = 0", u=x.sin() * t**3, x=x, t=t), expected(x, t))


def test_a_line_has_a_second_derivative_of_zero():
    x = points(4)
    assert_equal(residuals("var u, x\ndiff(u, x, 2) = 1", u=3 * x + 1, x=x), [-1] * 4)


def test_the_gradient_for_the_weights_is_that_of_the_loss_written_by_hand():
    model, x = network(), points(6, 1)
    u = model(x)
    (slope,) = torch.autograd.grad(u.sum(), x, create_graph=True)
    (curvature,) = torch.autograd.grad(slope.sum(), x, create_graph=True)
    losses = (
        laws("var u, x\ndiff(u, x, 2) = u * diff(u, x)")(u=u, x=x),
        (curvature - u * slope).square().mean(),
    )
    torch.testing.assert_close(
        *(torch.autograd.grad(each, [*model.parameters()], retain_graph=True) for each in losses)
    )


def test_gradient_and_hessian_by_a_vector():
    model, q = network(inputs=3), points(4, 3)
    hessians = torch.func.vmap(torch.func.hessian(lambda each: model(each)[0]))(q)
    declared, inputs = "var q[k], H\n", {"q": q, "H": model(q)}
    assert_equal(residuals(declared + "diff(H, q) = 0", **inputs), torch.autograd.grad(model(q).sum(), q)[0])
    found = residuals(declared + "diff(diff(H, q[i]), q[j]) = 0 over i in k, j in k", **inputs)
    assert_equal(found, hessians)
    laplacian = residuals(declared + "sum(diff(H, q[k], 2) over k) = 0", **inputs)
    assert_equal(laplacian, hessians.diagonal(0, 1, 2).sum(-1))


def test_the_divergence_of_a_vector_field_is_right_or_refused():
    x = points(5, 2)
    assert_equal(residuals("var x[k], v[k]\nsum(diff(v, x) over k) = 0", x=x, v=x**2), 2 * x.sum(-1))
    with pytest.raises(pgnn_dsl.InputError, match="an axis of its own"):
        residuals("var x[k], v[k]\nsum(diff(v, x) over k) = 0", x=x, v=x * x.flip(-1))
    found = residuals(
        "var x[k], v[c]\nsum(diff(v[c], x[k]) over c, k where c == k) = 0", x=x, v=x * x.flip(-1)
    )
    assert_equal(found, x.sum(-1))


def test_variables_that_many_values_share():
    a, x, t = points(3, 1, 1).detach(), points(5), points(4)
    u, declared = a * t[:, None] ** 2 * x.sin(), "var x[i], t[n], u[n, i]\n"
    assert_equal(residuals(declared + "diff(u, x, 2) = 0", u=u, x=x), -u)
    assert_equal(residuals(declared + "diff(diff(u, x), t) = 0", u=u, x=x, t=t), 2 * a * t[:, None] * x.cos())
    k, s = points(), points(6).detach()
    assert_equal(residuals("var u, k\ndiff(u, k) = 0", u=(k * s).exp(), k=k), s * (k * s).exp())


def test_several_outputs_of_one_point():
    t, rates = points(5, 1), torch.tensor([1.0, 2.0, 3.0])
    assert_equal(residuals("var t, c[species]\ndiff(c, t) = 0", t=t, c=rates * t**2), 2 * rates * t)


def test_derivatives_are_in_physical_units():
    z = points(5)
    x = 3 * z + 10
    law = laws(
        "var u, x\nfirst: diff(u, x) = 0\nsecond: diff(u, x, 2) = 0", normalized={"u": (5, 4), "x": (10, 3)}
    )
    found = law.residuals(u=(x**3 - 5) / 4, x=z)
    assert_equal(found["first"], 3 * x**2)
    assert_equal(found["second"], 6 * x)


def test_a_gap_drops_the_derivative_there():
    x, valid = points(3), torch.tensor([True, False, True])
    found = residuals("var u, x\ndiff(u, x) = 0", u=pgnn_dsl.masked(x**2, valid), x=x)
    assert_equal(found, (2 * x).where(valid, torch.nan))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_graph_made_earlier_serves_where_gradients_are_off(mode):
    x, law = points(5), laws("var u, x\ndiff(u, x, 2) = 0")
    u = x**3
    with mode():
        total, report = law(u=u, x=x), law.report(u=u, x=x)
    assert_equal(total, (6 * x).square().mean())
    assert report["c1"].max == pytest.approx(6 * x.max().item())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_model_that_ran_with_gradients_off_is_refused(mode):
    x = points(5)
    with mode(), pytest.raises(pgnn_dsl.InputError, match="no autograd history"):
        residuals("var u, x\ndiff(u, x) = 0", u=x**2, x=x)


def test_a_derivative_that_would_be_a_silent_zero_is_refused():
    text, both, x = "var u, x, k\ndiff(k * u, x) = 0", points(5, 2), points(5)
    cases = {
        "slice": {"u": network(inputs=2)(both), "x": both[:, 0], "k": 1.0},
        "requires_grad_": {"u": x**2, "x": x.detach(), "k": 1.0},
        "`k` was not computed": {"u": x**2, "x": x, "k": x.detach()},
    }
    for hint, inputs in cases.items():
        with pytest.raises(pgnn_dsl.InputError, match=hint):
            residuals(text, **inputs)


def test_constants_and_the_models_other_arguments_do_not_vary():
    x, t = points(5), points(5).detach().requires_grad_()
    for k in (2.0, torch.full((5,), 2.0)):
        assert_equal(residuals("var u, x, t, k\ndiff(k * t * u, x) = 0", u=x * t, x=x, t=t, k=k), 2 * t**2)


class Mixing(nn.Module):
    def __init__(self, mix, layer=None):
        super().__init__()
        self.mix, self.layer = mix, layer

    def forward(self, h):
        return self.mix(h, self.layer)


INTERACTING = {
    "batch norm": lambda: nn.BatchNorm1d(8),
    "RNN": lambda: Mixing(lambda h, layer: layer(h)[0], nn.GRU(8, 8)),
    "attention": lambda: Mixing(lambda h, layer: layer(h, h, h)[0], nn.MultiheadAttention(8, 2)),
    "convolution": lambda: Mixing(lambda h, layer: layer(h.T).T, nn.Conv1d(8, 8, 3, padding=1)),
    "softmax over points": lambda: nn.Softmax(0),
    "a faint mean": lambda: Mixing(lambda h, _: h + 1e-3 * h.mean(0)),
    "a shuffle": lambda: Mixing(lambda h, _: h.roll(1, 0)),
}
POINTWISE = {
    "batch norm in evaluation": lambda: nn.BatchNorm1d(8).eval(),
    "layer norm": lambda: nn.LayerNorm(8),
    "dropout": lambda: nn.Dropout(0.5),
    "ReLU": nn.ReLU,
    "softmax over features": lambda: nn.Softmax(1),
    "Fourier features": lambda: Mixing(lambda h, _: (30 * h).sin()),
    "a detached mean": lambda: Mixing(lambda h, _: h - h.mean(0).detach()),
    "attention within a point": lambda: Mixing(
        lambda h, layer: layer(*[h.view(-1, 2, 4)] * 3)[0].flatten(1),
        nn.MultiheadAttention(4, 1, batch_first=True),
    ),
}


@pytest.mark.parametrize("count", [3, 200])
@pytest.mark.parametrize("name", INTERACTING)
def test_points_that_interact_are_refused(name, count):
    x = points(count, 1).float()
    with pytest.raises(pgnn_dsl.InputError, match="other points"):
        residuals("var u, x\ndiff(u, x) = 0", u=network(INTERACTING[name]()).float()(x), x=x)


@pytest.mark.parametrize("count", [1, 200])
@pytest.mark.parametrize("name", POINTWISE)
def test_pointwise_networks_are_accepted(name, count):
    x = points(count, 1).float()
    u = network(POINTWISE[name]()).float()(x)
    assert_equal(residuals("var u, x\ndiff(u, x) = 0", u=u, x=x), torch.autograd.grad(u.sum(), x)[0][:, 0])


def test_batch_norm_is_refused_once_training_resumes():
    law, model, x = laws("var u, x\ndiff(u, x) = 0"), network(nn.BatchNorm1d(8)).eval(), points(9, 1)
    for _ in range(5):
        law(u=model(x), x=x)
    with pytest.raises(pgnn_dsl.InputError, match="other points"):
        law(u=model.train()(x), x=x)


def test_a_shared_input_is_a_constant_without_any_model():
    x = points(5)
    assert_equal(residuals("var k, x\ndiff(k * sin(x), x) = 0", k=2.0, x=x), 2 * x.cos())
    with pytest.raises(pgnn_dsl.InputError, match="not computed from"):
        residuals("var u, x\ndiff(u, x) = 0", u=x[0].detach(), x=x[0])


class Cubed(torch.autograd.Function):
    """Its backward pass is invisible to autograd."""

    @staticmethod
    def forward(ctx, values):
        ctx.save_for_backward(values)
        return values**3

    @staticmethod
    def backward(ctx, gradient):
        return (3 * ctx.saved_tensors[0] ** 2 * gradient).detach()


@pytest.mark.parametrize("cubed", [lambda t: t**3, Cubed.apply])
def test_several_functions_of_one_variable(cubed):
    t, rate = torch.rand(5, requires_grad=True), torch.tensor(0.7, requires_grad=True)
    laws = pgnn_dsl.loads("a: diff(u, t) = 0\nb: diff(v, t) = 0\nc: diff(u, t, 2) = 0")
    found = laws.residuals(t=t, u=(rate * t).sin(), v=cubed(t))
    wanted = {"a": rate * (rate * t).cos(), "b": 3 * t**2, "c": -(rate**2) * (rate * t).sin()}
    torch.testing.assert_close(found, wanted)
    by_rate = (torch.autograd.grad((each["a"] * each["c"]).sum(), rate) for each in (found, wanted))
    torch.testing.assert_close(*by_rate)
