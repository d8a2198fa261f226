from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import pgnn_dsl
from pgnn_dsl.kernels import compiling, kernel


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PGNN_DSL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(kernel, "_native", kernel._native.__wrapped__)  # As in a new process.
    return tmp_path / "cache"


def run(_=None):
    return pgnn_dsl.loads("x <= 1", backend="fused")(x=torch.tensor([0.0, 4.0])).item()


def test_a_second_run_compiles_nothing(folder, monkeypatch):
    run()
    monkeypatch.setattr(compiling, "_compiled", None)
    assert run() == 1.5


@pytest.mark.parametrize(
    "damage", [lambda code: b"", lambda code: code[:-9], lambda code: code[:99] + code[:98:-1]]
)
def test_a_damaged_file_is_replaced(folder, damage):
    run()
    (path,) = folder.iterdir()
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert run() == 1.5
    assert path.read_bytes() == whole


def test_a_folder_that_cannot_be_written_is_harmless(folder):
    folder.write_text("a file is in the way")
    assert run() == 1.5
    assert folder.read_text() == "a file is in the way"


def test_several_writers_leave_one_whole_file(folder):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(4))) == [1.5] * 4
    assert len(list(folder.iterdir())) == 1
