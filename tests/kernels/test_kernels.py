"""Kernels on inputs long enough for several vectors and threads, against hand-written torch."""

import dataclasses
import multiprocessing

import pytest
import torch

import pgnn_dsl
from benchmarks.library import graphs, grids  # noqa: F401
from benchmarks.library.case import CASES
from pgnn_dsl.kernels import kernel
from pgnn_dsl.runtime.fused import node
from tests.oracle.compare import Declined, check


@pytest.fixture(params=["across samples", "along an axis"])
def either_way(request, monkeypatch):
    if request.param == "along an axis":
        monkeypatch.setattr(node, "runs_across_samples", lambda *_: False)


@pytest.fixture
def three_threads(monkeypatch):
    monkeypatch.setattr(kernel, "_OPERATIONS_PER_SHARE", 1)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def assert_agrees(laws, by_hand, inputs):
    leaves = [each.requires_grad_() for each in inputs.values() if each.is_floating_point()]
    found = laws({name: each for name, each in inputs.items() if name not in laws.params})
    wanted = by_hand(**inputs)
    torch.testing.assert_close(found, wanted, rtol=1e-9, atol=0)
    for got, want in zip(
        torch.autograd.grad(found, leaves), torch.autograd.grad(wanted, leaves), strict=True
    ):
        torch.testing.assert_close(got, want, rtol=0, atol=1e-8 * want.abs().max().item())


@pytest.mark.parametrize("name", CASES)
def test_bundled_laws_equal_the_hand_written_losses(name, either_way, three_threads):
    torch.manual_seed(0)
    case, laws = CASES[name], pgnn_dsl.load(name, backend="fused").double()
    inputs = case.inputs(*case.shapes[0]) | dict(laws.params.items())
    assert_agrees(laws, lambda **inputs: case.by_hand(**inputs, valid=None), inputs)


@pytest.mark.parametrize("length", [5, 16, 17, 131, 1000])
def test_threads_divide_one_long_ring(length, three_threads):
    laws = pgnn_dsl.loads(
        "axis x periodic\nvar u[x]\nu[x-2] * u[x+3] = exp(u[x]) + u[x+19] over x", backend="fused"
    )

    def by_hand(u):
        return (u.roll(2) * u.roll(-3) - u.exp() - u.roll(-19)).square().mean()

    assert_agrees(laws, by_hand, {"u": torch.rand(length, dtype=torch.float64)})


def test_a_processor_with_short_vectors_and_no_vector_functions(monkeypatch, either_way, three_threads):
    plain = dataclasses.replace(
        node.machine(), cpu="generic", features="", vector_bytes=16, sleef_suffix="none"
    )
    monkeypatch.setattr(node, "machine", lambda: plain)
    checked = 0
    for seed in range(1000, 1008):
        try:
            check(seed, "fused")
            checked += 1
        except Declined:
            pass
    assert checked > 4


def test_sums_of_millions_are_accurate_and_repeat(three_threads):
    x = torch.full((3_000_001,), 0.1)
    for text in ("x <= 0 with reduce=sum", "sum(x[i] over i) <= 0"):
        laws = pgnn_dsl.loads(text, backend="fused")
        assert laws(x=x).item() == pytest.approx(x.double().sum().item(), rel=1e-7)
        assert laws(x=x) == laws(x=x)


def test_a_new_size_compiles_nothing(monkeypatch):
    laws = pgnn_dsl.load("lake_density", backend="fused")
    laws(T=torch.rand(64, 50, requires_grad=True)).backward()
    monkeypatch.setattr(kernel, "Native", None)
    for shape in [(1, 50), (13000, 50), (7, 31), (3, 4, 50)]:
        assert laws(T=torch.full(shape, 9.0, requires_grad=True)) == 0


def mean_excess(queue):
    queue.put(pgnn_dsl.loads("x <= 1", backend="fused")(x=torch.tensor([3.0] * 999)).item())


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_does_not_wait_for_its_parents_threads(three_threads):
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    mean_excess(queue)
    child = context.Process(target=mean_excess, args=[queue], daemon=True)
    child.start()
    assert [queue.get(timeout=300), queue.get(timeout=300)] == [2, 2]


@pytest.mark.parametrize(
    ("text", "reason"), [("prod(x[i] over i) = 1", "prod"), ("extern f(y)\nf(x[i]) = 1 over i", "`f`")]
)
def test_fused_says_why_not_and_auto_goes_on(text, reason):
    functions, x = {"f": torch.neg} if "extern" in text else {}, torch.tensor([-3.0])
    with pytest.raises(pgnn_dsl.InputError, match=reason):
        pgnn_dsl.loads(text, backend="fused", functions=functions)(x=x)
    both = pgnn_dsl.loads(f"{text}\nx[i] >= 0 over i", functions=functions)
    assert both(x=x) == (4 if functions else 16) + 3


@pytest.mark.parametrize("stride", [2, 3, 4, 5])
def test_strided_subscripts(stride, either_way, three_threads):
    laws = pgnn_dsl.loads(
        f"var fine[x], coarse[i]\nfine[{stride}*i] * fine[{stride}*i + 1] = coarse[i] over i"
    )

    def by_hand(fine, coarse):
        return (fine[:, ::stride] * fine[:, 1::stride] - coarse).square().mean()

    fine, coarse = (torch.rand(2, length, dtype=torch.float64) for length in (37 * stride, 37))
    assert_agrees(laws, by_hand, {"fine": fine, "coarse": coarse})
