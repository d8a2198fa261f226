import os
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from tests.training import two_ranks


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """What each of two real processes found."""
    folder = tmp_path_factory.mktemp("ranks")
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, two_ranks.__file__, folder]
    processes = [
        subprocess.Popen(command, cwd=folder, env=os.environ | loopback | {"LOCAL_RANK": rank})
        for rank in "01"
    ]
    try:
        assert [each.wait(timeout=600) for each in processes] == [0, 0]
    finally:
        for each in processes:
            each.kill()
    return [torch.load(folder / f"{rank}.pt") for rank in "01"]


def assert_same(found, expected):
    assert_close(found, expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("way", two_ranks.WAYS)
def test_two_ranks_with_uneven_masks_equal_one_process(ranks, way):
    alone = two_ranks.train(None, **two_ranks.WAYS[way])
    assert all(alone["weights"].values())
    for results in ranks:
        assert_same(results[way], alone)


def test_lightning_on_two_ranks_equals_one_process(ranks):
    alone = two_ranks.train(None, "lagrangian")
    del alone["gradients"]
    for results in ranks:
        assert_same(results["lightning"], alone)


def test_batch_norm_survives_the_second_pass_through_the_model(ranks):
    assert_same(*(results["batch norm"] for results in ranks))


def test_params_outside_the_wrapper_are_refused(ranks):
    assert "wrap what `attach` returns" in ranks[0]["model alone"]
