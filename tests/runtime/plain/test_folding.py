"""Reductions against torch written by hand, and the size of what they build."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pgnn_dsl import InputError, masked
from tests.plan.helpers import NAN, assert_equal, gradient, laws, residuals

GRAPH = "var f[line], p[bus]\nvar src[line], dst[line]: index(bus)\n"


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations, self.largest = [], 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view and isinstance(result, torch.Tensor):
            self.operations.append(operation.__name__.partition(".")[0])
            self.largest = max(self.largest, result.numel())
        return result


def graph(lines, buses, device="cpu"):
    torch.manual_seed(0)
    ends = {name: torch.randint(buses, (lines,), device=device) for name in ("src", "dst")}
    sizes = {"f": lines, "p": buses}
    return ends | {name: torch.randn(size, device=device, requires_grad=True) for name, size in sizes.items()}


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("sum", [7, 0, 3]),
        ("prod", [10, 1, 3]),
        ("mean", [3.5, NAN, 3]),
        ("min", [2, NAN, 3]),
        ("max", [5, NAN, 3]),
    ],
)
def test_scatter(kind, expected):
    text = f"{GRAPH}{kind}(f[line] over line where src[line] == bus) = p[bus] over bus"
    assert_equal(residuals(text, f=[2.0, 3.0, 5.0], p=[0.0] * 3, src=torch.tensor([0, 2, 0])), expected)


REDUCTIONS = [
    "sum(f[line] over line where src[line] == bus)",
    "mean(f[line] * p[bus] over line where bus == dst[line] and f[line] > 0)",
    "max(f[line] - p[dst[line]] over line where src[line] == bus or dst[line] == bus)",
    "sum(exp(p[other]) over other in bus where other < bus)",
    "mean(p[other] over other in bus where other >= bus and p[other] > 0)",
    "sum(f[line] * max(p[bus] over bus) over line)",
]


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_memory_is_linear_in_the_inputs(reduction, has_gaps):
    law, inputs = laws(f"{GRAPH}{reduction} = p[bus] over bus"), graph(600, 300)
    if has_gaps:
        inputs |= {name: masked(inputs[name], inputs[name] < 2) for name in ("f", "p")}
    with Recorder() as recorder:
        law(inputs).backward()
        law.report(inputs)
    assert recorder.largest <= 600


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_the_loss_never_reads_a_value_back_from_the_device(reduction):
    """A tensor on the meta device has no values, so that would raise."""
    inputs = graph(6, 3, "meta")
    total = laws(f"{GRAPH}sqrt({reduction}) = p[bus] over bus where p[bus] > 0")(
        inputs, f=masked(inputs["f"])
    )
    assert torch.autograd.grad(total, inputs["p"])[0].is_meta


def test_a_matrix_product_is_not_written_out():
    torch.manual_seed(0)
    K, u = torch.randn(30, 40, dtype=torch.float64), torch.randn(50, 40, dtype=torch.float64)
    with Recorder() as recorder:
        found = residuals("var K[i, j], u[j]\nsum(2 * K[i, j] * u[j]^2 over j) = 0 over i", K=K, u=u)
    assert_equal(found, 2 * u**2 @ K.T)
    assert recorder.largest <= u.numel()


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("s <= t", [1, 3, 7]),
        ("s < t", [0, 1, 3]),
        ("t < s", [6, 4, 0]),
        ("s >= t - 1", [7, 7, 6]),
        ("s < 2*t", [0, 3, 7]),
    ],
)
def test_running_sums(where, expected):
    assert_equal(
        residuals(f"var u[t]\nsum(u[s] over s in t where {where}) = 0 over t", u=[1.0, 2.0, 4.0]), expected
    )


def test_a_term_that_no_running_sum_takes_does_not_reach_the_gradient():
    text = "var u[t]\nsum(log(u[s]) over s in t where s < t) >= 9 over t with reduce=sum"
    assert_equal(gradient(text, "u", u=[1.0, 2.0, 0.0]), [-2, -0.5, 0])


@pytest.mark.parametrize(
    ("text", "operations"),
    [
        ("u[x] <= u[x+1] over x", "sub relu mean"),
        ("tanh(u[x]) <= tanh(u[x+1]) over x", "tanh sub relu mean"),
        ("axis x periodic\nu[x+1] = u[x] over x", "roll sub pow mean"),
        ("var c[i]\nsum(u[2*i + k] over k in 0:2) = c[i] over i", "sum sub pow mean"),
    ],
)
def test_no_more_operations_than_by_hand(text, operations):
    law, inputs = (
        laws(f"var u[x]\n{text}"),
        {"u": torch.ones(8)} | ({"c": torch.ones(4)} if "c[" in text else {}),
    )
    with Recorder() as recorder:
        law(inputs)
    assert recorder.operations == operations.split()


@pytest.mark.parametrize("reduction", REDUCTIONS[:3])
def test_a_graph_without_lines(reduction):
    law, inputs = laws(f"{GRAPH}{reduction} = p[bus] over bus"), graph(0, 3)
    if reduction.startswith("sum"):
        assert_equal(law(inputs), inputs["p"].square().mean())
        assert law.report(inputs)["c1"].violated == 3
    else:
        with pytest.raises(InputError, match="`line` has 0 points"):
            law(inputs)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_an_empty_batch(reduction):
    law, inputs = laws(f"{GRAPH}{reduction} = p[bus] over bus where p[bus] > 0"), graph(6, 3)
    assert law(inputs, p=torch.ones(0, 3)) == 0
    assert law.residuals(inputs, p=torch.ones(0, 3))["c1"].shape == (0, 3)
    assert law.report(inputs, p=torch.ones(0, 3))["c1"].count == 0


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_second_derivatives_and_vmap(reduction):
    law, inputs = laws(f"{GRAPH}{reduction} = sqrt(p[bus]) over bus where p[bus] > 0"), graph(6, 4)
    p = torch.tensor([[0.5, -1.0, 2.0, 1.5], [1.0, 0.3, -2.0, 0.7]], dtype=torch.float64, requires_grad=True)

    def penalty(p):
        return law(inputs, p=p)

    assert torch.autograd.gradgradcheck(penalty, p, fast_mode=True)
    one_by_one = torch.stack([torch.autograd.grad(penalty(each), each)[0] for each in p])
    assert_equal(torch.func.vmap(torch.func.grad(penalty))(p), one_by_one)
