import copy
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import pgnn_dsl
from pgnn_dsl import InputError

RISING = "var T[d]\nrising: T[d] <= T[d+1] over d"
PAIR = "var u, v\nu = 2 * v"


def attach(model, source, **options):
    return pgnn_dsl.attach(model, pgnn_dsl.loads(source, backend="torch"), **options)


def falls(T):
    return (T[..., :-1] - T[..., 1:]).relu().mean()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_loss_is_the_data_loss_plus_the_weighted_penalty():
    model, x, grid = nn.Linear(3, 1), torch.randn(5, 3), torch.randn(4, 6, 3)
    guided = attach(model, RISING + " with weight=3", outputs="T", weighting=10)
    loss = guided.loss(guided(x).square().mean(), grid)
    expected = model(x).square().mean() + 30 * falls(model(grid)[..., 0])
    assert_close(loss, expected)
    assert_close(*(torch.autograd.grad(each, model.weight) for each in (loss, expected)))
    assert_close(guided.terms(grid), {"rising": falls(model(grid)[..., 0])})
    assert guided.weights == {"rising": 30}
    assert guided.report(grid)["rising"].violated == (model(grid).diff(dim=1) < 0).sum()


def test_a_weighting_of_zero_hides_a_nan():
    guided = attach(nn.Identity(), "sqrt(y) = 1", outputs="y", weighting=0)
    assert guided.loss(torch.tensor(2.0), -torch.ones(3)) == 2


@pytest.mark.parametrize(
    ("source", "shape", "others", "meant"),
    [
        ("var T[t, d]\nsum(T over d) = 1", (4, 3, 1), {}, (4, 3)),
        ("var T[t, d]\nsum(T over d) = 1", (4, 1), {}, (4, 1)),
        ("var T[t, d]\nsum(T over d) = 1", (4, 1, 1), {}, (4, 1)),
        ("var T[t, d]\nsum(T over d) = 1", (1, 3, 1), {}, (1, 3)),
        ("var T[d], z[d]\nsum(T * z over d) = 1", (4, 1), {"z": (4,)}, (4,)),
        ("var T[d], z[d]\nsum(T * z over d) = 1", (4, 1), {"z": (1,)}, (4, 1)),
        ("var T[d], q\nsum(T over d) = q", (4, 1), {"q": (4,)}, (4, 1)),
        ("var T[d], q\nsum(T over d) = q", (4, 3, 1), {"q": (4,)}, (4, 3)),
        ("var T[t, d], q[t]\nsum(T over d) = q", (2, 4, 1), {"q": (2, 4)}, (2, 4, 1)),
    ],
)
def test_a_last_dimension_of_one_is_dropped_unless_it_is_an_axis(source, shape, others, meant):
    T, ones = torch.randn(shape), {name: np.ones(each, np.float32) for name, each in others.items()}
    penalty = attach(nn.Identity(), source, outputs="T").penalty(T, **ones)
    assert_close(penalty, (T.view(meant).sum(-1) - 1).square().mean())


Fields = namedtuple("Fields", ["u", "hidden", "v"])
FORMS = {
    "columns": (lambda x: x, ["u", None, "v"]),
    "tuple": (lambda x: (x[:, :1], ("state",), x[:, 2]), ["u", None, "v"]),
    "list": (lambda x: [x[:, 0], x[:, 2]], ["u", "v"]),
    "dict": (lambda x: {"u": x[:, 0], "hidden": x, "v": x[:, 2:]}, None),
    "named tuple": (lambda x: Fields(x[:, 0], x, x[:, 2]), None),
}


@pytest.mark.parametrize(("model", "outputs"), FORMS.values(), ids=FORMS)
def test_every_form_of_output_is_named_and_enforced(model, outputs):
    x = torch.randn(5, 3, dtype=torch.float64)
    guided = attach(model, PAIR, outputs=outputs, enforce=True)
    gap = x[:, 0] - 2 * x[:, 2]
    assert_close(guided.penalty(x), gap.square().mean())
    assert guided.report(x).ok

    fixed, expected = guided(x), model(x - gap[:, None] * torch.tensor([1, 0, -2]) / 5)
    assert type(fixed) is type(expected)
    places = ["u", "v"] if isinstance(fixed, dict) else [0, -1] if isinstance(fixed, tuple | list) else [...]
    for place in places:
        assert_close(fixed[place], expected[place])


def test_enforce_takes_other_inputs_and_passes_gradients():
    model, x, total = nn.Linear(2, 1), torch.randn(3, 4, 2), torch.randn(3)
    guided = attach(model, "var w[k], total\nsum(w over k) = total", outputs="w", enforce=True)
    expected = model(x) + (total.view(3, 1, 1) - model(x).sum(1, keepdim=True)) / 4
    fixed = guided(x, total=total)
    assert_close(fixed, expected)
    assert_close(*(torch.autograd.grad(each.square().sum(), model.weight) for each in (fixed, expected)))
    with torch.inference_mode():
        assert_close(guided(x, total=total), expected)


def test_a_model_may_mask_its_output():
    T = torch.tensor([[3.0], [2], [torch.nan], [5], [1]])
    guided = attach(pgnn_dsl.masked, RISING, outputs="T", enforce=True)
    assert guided.penalty(T) == 2.5
    assert guided.report(T).ok
    assert_close(guided(T).values[:, 0], torch.tensor([2.5, 2.5, torch.nan, 3, 3]), equal_nan=True)


def test_recurrent_and_convolutional_networks():
    lstm, conv = nn.LSTM(2, 1, batch_first=True), nn.Conv1d(2, 1, 3)
    x = torch.randn(3, 7, 2)
    assert_close(attach(lstm, RISING, outputs=["T", None]).penalty(x), falls(lstm(x)[0][..., 0]))
    assert_close(attach(conv, RISING, outputs="T").penalty(x.mT), falls(conv(x.mT)))


def test_a_graph_network_shares_its_edges_with_the_laws():
    def model(x, edges):
        return x.index_add(0, edges[1], x[edges[0]])

    source = "var h[node]\nvar a[edge], b[edge]: index(node)\nh[a[edge]] = h[b[edge]] over edge"
    x, edges = torch.randn(4, 1), torch.tensor([[0, 1, 2], [1, 2, 3]])
    penalty = attach(model, source, outputs="h").penalty(x, edges, a=edges[0], b=edges[1])
    assert_close(penalty, model(x, edges).diff(dim=0).square().mean())


class Wave(nn.Module):
    def __init__(self):
        super().__init__()
        self.k = nn.Parameter(torch.tensor(1.5))

    def forward(self, *parts):
        x, *_, t = torch.column_stack(parts).unbind(-1)
        return (self.k * x).sin() * t


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_derivatives_by_inputs_in_every_mode(mode):
    source = "diff(u, x, 2) + diff(u, t) = x"
    by_columns = attach(Wave(), source, outputs="u", inputs=["x", None, "t"])
    by_keywords = attach(Wave(), source, outputs="u")
    with mode():
        points = torch.rand(6, 3)
        x, _, t = points.unbind(-1)
        residual = (1 - 1.5**2 * t) * (1.5 * x).sin() - x
        for penalty in (by_columns.penalty(points), by_keywords.penalty(x, t, x=x, t=t)):
            assert_close(penalty, residual.square().mean())
            assert penalty.requires_grad == (mode is torch.enable_grad)
        assert by_columns.report(points)["c1"].max == pytest.approx(residual.abs().max().item(), rel=1e-5)
    assert not x.requires_grad


def test_a_name_without_a_list_is_the_whole_argument():
    t = torch.rand(5)
    penalty = attach(torch.exp, "diff(y, t) = 0", outputs="y", inputs="t").penalty(t)
    assert_close(penalty, (2 * t).exp().mean())


def test_any_name_may_be_a_keyword():
    guided = attach(nn.Identity(), "y = self + data_loss + args", outputs="y")
    assert guided.loss(1.0, torch.tensor([9.0]), self=1, data_loss=2, args=3) == 10


@pytest.mark.parametrize("weighting", [2.0, "lagrangian"])
def test_a_table_gives_one_prediction_for_each_row(weighting):
    frame = pd.DataFrame({"day": [1, 2, 1, 2, 1], "depth": [5.0, 1, 0, 3, 2]})
    rows = pgnn_dsl.loads("var T[t, d]\nT[d] <= T[d+1] over d").for_rows(frame, {"t": "day", "d": "depth"})
    model, x = nn.Linear(1, 1), torch.randn(5, 1)
    guided = copy.deepcopy(pgnn_dsl.attach(model, rows, outputs="T", weighting=weighting))
    loss, T = guided.loss(0.0, x), model(x)[:, 0]
    assert guided.weights["c1"] > 0
    assert_close(loss, guided.weights["c1"] * (T[[2, 4, 1]] - T[[4, 0, 3]]).relu().mean())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"outputs": "uu"}, "outputs: `uu` is not an input.*did you mean `u`"),
        ({"outputs": ["u", "u"]}, "`u` twice"),
        ({"outputs": [None]}, "names nothing"),
        ({"outputs": 3}, "must be a name"),
        ({"outputs": "u", "inputs": ["u"]}, "both"),
        ({"weighting": "lagrange"}, "did you mean `lagrangian`"),
        ({"weighting": -1}, "0 or more"),
        ({"weighting": float("nan")}, "finite"),
        ({"enforce": "no"}, "True or False"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        attach(nn.Identity(), PAIR, **options)


@pytest.mark.parametrize(
    ("model", "options", "named", "words"),
    [
        (lambda x: x, {}, {}, 'outputs="u"'),
        (lambda x: x, {"outputs": ["u", "v"]}, {}, r"output has shape \[4, 3\]"),
        (lambda x: (x, x), {"outputs": "u"}, {}, r"outputs=\['u', None\]"),
        (lambda x: {"w": x}, {}, {}, "returns w, but not any"),
        (lambda x: None, {"outputs": "u"}, {}, "not NoneType"),
        (lambda x: x, {"outputs": "u"}, {"u": 1}, "given twice, by the model's output and a keyword"),
        (lambda x: x, {"outputs": "u"}, {"w": 1}, "`w` is not an input"),
        (lambda x: x, {"outputs": "u", "inputs": ["v"]}, {}, r"first argument has shape \[4, 3\]"),
    ],
)
def test_bad_calls_are_refused(model, options, named, words):
    with pytest.raises(InputError, match=words):
        attach(model, PAIR, **options).penalty(torch.zeros(4, 3), **named)


def test_swapped_arguments_are_refused():
    laws, x = pgnn_dsl.loads(PAIR), torch.zeros(4, 2)
    with pytest.raises(InputError, match="model first"):
        pgnn_dsl.attach(laws, nn.Identity())
    with pytest.raises(InputError, match=r"data loss first.*\[4, 2\]"):
        pgnn_dsl.attach(nn.Identity(), laws, outputs=["u", "v"]).loss(x)


def test_a_column_with_too_few_axes_is_not_taken_for_a_batch():
    guided = attach(nn.Linear(2, 1), "var T[t, d], z[d]\nT <= z", outputs="T", inputs=[None, "z"])
    with pytest.raises(InputError, match=r"give it the axes \[t, d\]"):
        guided.penalty(torch.zeros(3, 4, 2))
