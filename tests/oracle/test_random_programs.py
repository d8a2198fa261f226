import pytest

from tests.oracle.compare import Declined, check


@pytest.mark.parametrize("seed", range(250))
def test_torch_agrees_with_the_naive_evaluator(seed):
    check(seed, "torch")


@pytest.mark.parametrize("seed", range(1000, 1030))
def test_fused_agrees_with_the_naive_evaluator(seed):
    try:
        check(seed, "fused")
    except Declined as reason:
        pytest.skip(str(reason))
