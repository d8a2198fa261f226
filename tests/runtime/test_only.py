import pickle

import pytest
import torch

import pgnn_dsl

DECAY = "param cap = 1\nvar t, y\ndecay: diff(y, t) = -y\ncapped: y <= cap"


def test_a_bound_is_enforced_beside_a_differential_equation_with_the_trained_param():
    laws = pgnn_dsl.loads(DECAY)
    bound = laws.only("capped")
    with torch.no_grad():
        laws.params["cap"].fill_(2.0)
    exact = pgnn_dsl.attach(torch.nn.Identity(), bound, inputs=["t"], outputs="y", enforce=True)
    assert exact(torch.tensor([[1.5], [3.0]])).tolist() == [[1.5], [2.0]]
    assert len(laws.program.constraints) == 2


def test_the_choice_survives_pickling():
    restored = pickle.loads(pickle.dumps(pgnn_dsl.loads(DECAY).only("capped")))
    assert restored.terms(y=3.0) == {"capped": 2.0}


def test_a_misspelt_name_is_refused():
    with pytest.raises(pgnn_dsl.InputError, match="did you mean `capped`"):
        pgnn_dsl.loads(DECAY).only("caped")


@pytest.mark.parametrize("names", [(), (["capped"],)])
def test_choosing_nothing_is_refused(names):
    with pytest.raises(pgnn_dsl.InputError, match="one or more names"):
        pgnn_dsl.loads(DECAY).only(*names)


def test_a_notebook_does_not_show_the_constraints_that_were_left_out():
    bound = pgnn_dsl.loads(DECAY).only("capped")
    assert bound._repr_markdown_() is None
    assert "decay" not in repr(bound)
