import io
import math

import pytest
import torch
from torch import nn
from torch.nn.functional import mse_loss
from torch.testing import assert_close

import pgnn_dsl

X = torch.linspace(-1, 1, 9, dtype=torch.float64)[:, None]
automatic = pytest.mark.parametrize("weighting", ["balanced", "lagrangian"])


def line(source, weighting, backend="torch"):
    """y = 2x + 1"""
    model = nn.Linear(1, 1).double()
    model.load_state_dict({"weight": torch.tensor([[2.0]]), "bias": torch.tensor([1.0])})
    return pgnn_dsl.attach(model, pgnn_dsl.loads(source, backend=backend), outputs="y", weighting=weighting)


def loss_of(guided):
    return guided.loss(mse_loss(guided(X), X), X)


def train(guided, steps):
    optimizer = torch.optim.Adam(guided.parameters(), lr=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        optimizer.zero_grad()
        loss_of(guided).backward()
        optimizer.step()
        schedule.step()
    return guided


# At y = 2x + 1, with mean x² = 5/12, the data loss has the gradient (5/6, 2) by slope and intercept.
DATA_NORM = math.hypot(5 / 6, 2)
LEVEL_RATIO = DATA_NORM / math.hypot(5 / 3, 2)  # Of `y = 0`, which holds at one of the nine points.
LEVEL = LEVEL_RATIO * math.sqrt(8 / 9)
START = 0.3


def test_balanced_weights_by_hand():
    guided = line("level: y = 0 with weight=7\ncap: y <= 2.2", "balanced")
    loss = loss_of(guided)
    cap = DATA_NORM / math.hypot(1.75 / 9, 2 / 9) * math.sqrt(2 / 9)  # Violated at x = 0.75 and 1.
    assert loss.item() == pytest.approx(17 / 12 + START * (LEVEL * 8 / 3 + cap * 1.1 / 9))
    for _ in range(500):
        loss_of(guided)
    assert guided.weights == pytest.approx({"level": LEVEL, "cap": cap}, rel=0.12)
    assert all(each.grad is None for each in guided.parameters())


def test_the_multiplier_starts_low_and_rises_to_its_ceiling():
    guided, weights = line("y = 0", "lagrangian"), []
    for _ in range(500):
        loss_of(guided)
        weights.append(guided.weights["c1"] / LEVEL)
    assert weights[:60] == pytest.approx([START] * 60)
    assert weights[60:] == sorted(weights[60:])
    assert weights[-1] * LEVEL == pytest.approx(10 * LEVEL_RATIO)


def test_lagrangian_reaches_the_constrained_optimum():
    guided = train(line("-0.5 <= y <= 0.5", "lagrangian"), 600)
    assert_close(guided(X), 0.5 * X, atol=0.02, rtol=0)


def test_lagrangian_enforces_an_equality_that_the_data_contradicts():
    guided = train(line("y = 0.5", "lagrangian"), 1200)
    assert_close(guided(X), torch.full_like(X, 0.5), atol=0.02, rtol=0)


@automatic
def test_the_unit_makes_no_difference(weighting):
    sources = ("y = 0.5\ny >= -0.2", "1e-9 * y = 0.5e-9\n1e6 * y >= -0.2e6")
    assert_close(*(train(line(source, weighting), 100)(X) for source in sources))


@automatic
def test_a_law_that_holds_changes_nothing_until_it_is_violated(weighting):
    guided = train(line("y <= 100", weighting), 200)
    assert guided.weights == {"c1": 0}
    assert_close(guided(X), X, atol=0.01, rtol=0)
    guided.loss(guided(X).sum(), 1000 * X)
    assert 0 < guided.weights["c1"] < math.inf


@automatic
def test_rounding_errors_are_not_amplified(weighting):
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(2, 7), nn.Softmax(-1)), torch.randn(200, 2)
    laws = pgnn_dsl.loads("var p[k]\nsum(p over k) = 1 with tol=1e-9", backend="torch")
    guided = pgnn_dsl.attach(model, laws, outputs="p", weighting=weighting)
    guided.loss(guided(x)[:, 0].mean(), x)
    assert guided.terms(x)["c1"] > 0
    assert guided.weights == {"c1": 0}


@automatic
def test_weights_rest_outside_training_and_at_a_nan(weighting):
    guided = train(line("y = 0.5", weighting), 5)
    before = guided.weighting.get_extra_state()
    guided.penalty(X)
    assert guided.loss(guided(X).sum(), X * torch.nan).isnan()
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            loss_of(guided)
    loss_of(guided.eval())
    assert torch.equal(guided.weighting.get_extra_state(), before)


@pytest.mark.parametrize("backend", ["torch", "auto"])
def test_a_constraint_that_is_switched_off_stays_off(backend):
    guided = line("y = 0\nsqrt(y) = 1 with weight=0", "balanced", backend)
    loss_of(guided).backward()
    assert guided.weights == pytest.approx({"c1": START * LEVEL, "c2": 0})
    assert guided.model.bias.grad.item() == pytest.approx(2 + 2 * START * LEVEL)


def test_without_data_each_term_pulls_equally():
    guided = line("y = 0", "balanced")
    guided.loss(0.0, X).backward()
    assert math.hypot(*(each.grad.item() for each in guided.parameters())) == pytest.approx(
        START * math.sqrt(8 / 9)
    )


def test_a_violation_from_elsewhere_keeps_its_written_weight():
    guided, z = line("y = 0\nz = 0 with weight=4", "lagrangian"), torch.tensor(1.0, requires_grad=True)
    guided.loss(guided(X).sum(), X, z=z).backward()
    assert z.grad == 8


@automatic
def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(weighting):
    def start(seed):
        torch.manual_seed(seed)
        laws = pgnn_dsl.loads("param k = 0.3 with min=0\ndiff(y, x) = -k * y\ny <= 0.8")
        model = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))
        guided = pgnn_dsl.attach(model, laws, outputs="y", inputs=["x"], weighting=weighting)
        return guided, torch.optim.Adam(guided.parameters(), lr=0.02)

    def run(guided, optimizer, steps):
        for step in steps:
            x = torch.rand(16, 1, generator=torch.Generator().manual_seed(step))
            optimizer.zero_grad()
            guided.loss(mse_loss(guided(x), (-x).exp()), 2 * x).backward()
            optimizer.step()

    unbroken, resumed, file = start(0), start(1), io.BytesIO()
    run(*unbroken, range(83))
    torch.save([each.state_dict() for each in unbroken], file)
    run(*unbroken, range(83, 125))
    file.seek(0)
    for each, state in zip(resumed, torch.load(file, weights_only=True), strict=True):
        each.load_state_dict(state)
    run(*resumed, range(83, 125))
    assert all(unbroken[0].weights.values())
    assert_close(resumed[0].state_dict(), unbroken[0].state_dict(), atol=0, rtol=0)


def test_the_state_of_another_weighting_is_refused():
    with pytest.raises(pgnn_dsl.InputError, match='weighting="balanced"'):
        line("y = 0", "balanced").load_state_dict(line("y = 0", "lagrangian").state_dict())
