import pytest
import torch
from torch import nn

import pgnn_dsl


def test_norms_run_over_the_model_as_one_vector_without_the_params():
    model = nn.Linear(1, 1)
    model.load_state_dict({"weight": torch.tensor([[3.0]]), "bias": torch.tensor([-4.0])})
    guided = pgnn_dsl.attach(model, pgnn_dsl.loads("param k = 9\ny = k"), outputs="y")
    assert pgnn_dsl.regularization(guided, l1=2, l2=10) == 2 * 7 + 10 * 5


def test_a_negative_factor_is_refused():
    with pytest.raises(pgnn_dsl.InputError, match="`l2`"):
        pgnn_dsl.regularization(nn.Linear(1, 1), l2=-1)
