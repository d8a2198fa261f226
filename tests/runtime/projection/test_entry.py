"""What `project` takes, returns and refuses."""

import numpy as np
import pytest
import torch

import pgnn_dsl

RISING = "x[i] <= x[i+1] over i"


def project(text, x, **others):
    return pgnn_dsl.loads(text).project(x=x, **others, adjust=["x"])["x"]


def test_samples_that_obey_come_back_bit_for_bit():
    laws = pgnn_dsl.loads("var x[t, i]\nx[i] <= x[i+1] over i with tol=0.01", normalized={"x": (0.3, 0.7)})
    x = torch.tensor([[0.1, 0.3, 0.299], [0.1, 0.5, 0.3]])
    before = x.clone()
    fixed = laws.project(x=x, adjust=["x"])["x"]
    assert torch.equal(fixed[0], x[0])
    assert fixed[1].tolist() == pytest.approx([0.1, 0.4, 0.4])
    assert torch.equal(x, before)


def test_masked_elements_come_back_as_they_were_and_part_the_chain():
    x, valid = torch.tensor([2, 1, 99, 0, -1, torch.nan]), torch.tensor([1, 1, 0, 1, 1, 0]).bool()
    expected = torch.tensor([1.5, 1.5, 99, -0.5, -0.5, torch.nan])
    torch.testing.assert_close(project(RISING, pgnn_dsl.masked(x, valid)), expected, equal_nan=True)


def test_a_gap_in_another_input_or_in_a_branch_not_taken_is_not_read():
    text = "var x[i], top[i]\nvar on[i]: bool\nx <= top\nsum((x if on else 0) over i) = 1"
    x, top = torch.tensor([2, torch.nan, 3]), torch.tensor([torch.nan, 0, 0.25])
    fixed = project(text, pgnn_dsl.masked(x), top=pgnn_dsl.masked(top), on=torch.tensor([True, False, True]))
    torch.testing.assert_close(fixed, torch.tensor([0.75, torch.nan, 0.25]), equal_nan=True)


def test_units_convert_and_distance_is_in_the_numbers_passed():
    laws = pgnn_dsl.loads("var a: km\nvar b: m\na = b", normalized={"b": (0, 1000)})
    fixed = laws.project(a=1.0, b=2.0, adjust=["a", "b"])
    assert [each.item() for each in fixed.values()] == pytest.approx([1.5, 1.5])


def test_a_shared_input_answers_to_every_sample():
    assert project("var x, y\nx >= y", 0.0, y=np.array([1.0, 5, 2])).item() == 5


def test_a_graph_is_balanced_by_scatters():
    text = "var x[line], need[bus]\nvar end[line]: index(bus)\n"
    text += "sum(x over line where end[line] == bus) = need[bus] over bus"
    fixed = project(text, torch.zeros(3), end=torch.tensor([2, 0, 2]), need=torch.tensor([1.0, 0, 4]))
    assert fixed.tolist() == [2, 1, 2]


def test_a_periodic_chain_is_flat():
    assert project(f"axis i periodic\nvar x[i]\n{RISING}", np.array([1.0, 2, 6])).tolist() == pytest.approx(
        [3] * 3
    )


def test_a_constraint_of_weight_zero_counts():
    assert project("var x\nx >= 0 with weight=0", torch.tensor([[-1.0], [2]])).tolist() == [[0], [2]]


def test_integers_come_back_as_floats_and_no_samples_as_none():
    assert project(RISING, torch.tensor([2, 1])).tolist() == [1.5, 1.5]
    assert project(RISING, torch.zeros(0, 3)).shape == (0, 3)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_no_tolerance_is_met_after_rounding(dtype):
    x = torch.randn(20, 12, generator=torch.Generator().manual_seed(0)).to(dtype)
    fixed = project("var x[i]\nx[i+1] >= x[i] + 0.1 over i with tol=0\nx <= 0.7 with tol=0", x).double()
    assert (fixed[:, :-1] + 0.1 - fixed[:, 1:]).max() <= 2e-16  # The sum can be rounded in several orders.
    assert fixed.max() <= 0.7


def test_totals_that_agree_only_to_float32_are_met():
    table = torch.rand(6, 4, 5, generator=torch.Generator().manual_seed(0)) * torch.tensor(
        [1e-3, 1, 1, 1, 100]
    )
    totals = {"rows": table.sum(-1), "columns": table.sum(-2)}
    text = "var x[i, j], rows[i], columns[j]\nsum(x over j) = rows\nsum(x over i) = columns\nx >= 0"
    fixed = project(text, table.roll(1, 0), **totals)
    torch.testing.assert_close(fixed.sum(-1), totals["rows"], rtol=2e-6, atol=0)
    torch.testing.assert_close(fixed.sum(-2), totals["columns"], rtol=2e-6, atol=0)


def test_constraints_that_agree_only_within_their_tolerance_are_met():
    assert 0.05 <= project("var x\nx = 0 with tol=0.1\nx = 0.15 with tol=0.1", 3.0).item() <= 0.1


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_it_works_in_every_mode(mode):
    laws = pgnn_dsl.loads("extern f(x)\nparam top = 1\nvar x\nf(x) <= top", functions={"f": torch.exp})
    with mode():
        assert laws.project(x=torch.tensor([-1.0, 2]), adjust="x")["x"].tolist() == pytest.approx(
            [-1, 0], abs=1e-7
        )


@pytest.mark.parametrize(
    "text",
    [
        "high: x >= top\nlow: x <= 0",
        "high: sum(x over i) = 3 * top\nlow: -5 <= x <= 0",
        "high: x[i] + x[i+1] >= top over i\nlow: sum(x[i] over i in 0:2) <= 0",
        "high: sum(x over i) >= 3 * top\nlow: sum(x^2 over i) <= 1",
    ],
)
def test_a_contradiction_names_its_constraints_and_samples(text):
    with pytest.raises(pgnn_dsl.ProjectionError, match=r"`high` in samples 1, 3\n  `low` in samples 1, 3$"):
        project(f"var x[i], top\n{text}", torch.full((4, 3), 0.3), top=torch.tensor([-1.0, 1, -1, 2]))


def test_a_contradiction_without_a_batch_names_its_points():
    with pytest.raises(pgnn_dsl.ProjectionError, match=r"`c1` at i=2"):
        project("var x[i], top[i]\n0 <= x <= top", torch.zeros(3), top=torch.tensor([1.0, 1, -1]))


@pytest.mark.parametrize(
    ("x", "y", "z", "words"),
    [
        ([1, np.nan], 1, 1, "masked"),
        ([1, 1], [1, np.nan], 1, "NaN"),
        ([1, 1], 1, [1, -1], "nothing that is adjusted"),
    ],
)
def test_what_no_adjustment_can_mend_is_an_error(x, y, z, words):
    with pytest.raises(pgnn_dsl.ProjectionError, match=rf"(?s){words}.*sample 1"):
        project("var x, y, z\nx <= y\nz >= 0", np.array(x, float), y=np.array(y, float), z=np.array(z, float))


@pytest.mark.parametrize(
    ("adjust", "words"),
    [
        ([], "must list"),
        (None, "must list"),
        (["z"], "not an input"),
        (["on"], "conditions"),
        (["y"], "not among"),
    ],
)
def test_a_wrong_adjust_is_refused(adjust, words):
    with pytest.raises(pgnn_dsl.InputError, match=words):
        pgnn_dsl.loads("var x, y\nvar on: bool\nx >= 0").project(x=1.0, adjust=adjust)


def test_a_tolerance_finer_than_the_dtype_is_an_error():
    with pytest.raises(pgnn_dsl.ProjectionError, match="wider dtype"):
        project("var x\nx = 0.1 with tol=1e-12", torch.zeros(2))


def test_an_input_that_nothing_reads_comes_back_if_the_rest_obeys():
    assert project("var x, y\ny >= 0", 2.0, y=1.0).item() == 2
    with pytest.raises(pgnn_dsl.ProjectionError, match="nothing that is adjusted"):
        project("var x, y\ny >= 0", 2.0, y=-1.0)


def test_a_condition_is_read_in_the_precision_of_its_input():
    fixed = project(
        "var x, a\nx = 0 where a > 0.1\nx <= 1", torch.full((2,), 2.0), a=torch.tensor([0.1, 0.2])
    )
    assert fixed.tolist() == [1, 0]


def test_an_autograd_derivative_of_an_adjusted_input_is_refused():
    with pytest.raises(pgnn_dsl.InputError, match="`decay` differentiates `x`"):
        project("var t, x\ndecay: diff(x, t) = -x", torch.ones(2), t=torch.ones(2))


def test_a_failure_names_a_point_as_a_report_does():
    laws = pgnn_dsl.loads("var x[t], cap[t]\nx[i] >= 1 over i in t\nx[i] <= cap[i] over i in t")
    with pytest.raises(pgnn_dsl.ProjectionError, match="at t=1"):
        laws.project(x=torch.zeros(2), cap=torch.tensor([2.0, 0.0]), adjust=["x"])
