import pytest
import torch

import pgnn_dsl
from tests.checking import reviewed


@pytest.mark.parametrize("derivative", ["diff(diff(t * u, x), t)", "diff(diff(t * u, t), x)"])
def test_a_mixed_derivative_of_an_expression_that_holds_its_variable(derivative):
    x, t = (torch.tensor(each, requires_grad=True) for each in ([1.0, 2.0], [3.0, 5.0]))
    found = pgnn_dsl.loads(f"var x, t, u\n{derivative} = 0").residuals(x=x, t=t, u=x**2 * t)["c1"]
    assert found.tolist() == (4 * x * t).tolist()


def test_the_same_by_a_vector_is_accepted():
    assert reviewed("var x[k], t, u\ndiff(diff(t * u, x), t) = 0").program
