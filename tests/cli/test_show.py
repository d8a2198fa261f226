import runpy

import pytest
import torch

from pgnn_dsl.cli.main import main


@pytest.mark.parametrize(
    ("options", "expected"), [([], "rho(T[d]) ≤ rho(T[d + 1])"), (["--as", "latex"], r"\begin{equation}")]
)
def test_bundled_file_is_shown_by_name(options, expected, capsys):
    assert main(["show", "lake_density", *options]) == 0
    assert expected in capsys.readouterr().out


def test_torch_module_runs_from_a_file(tmp_path, capsysbinary):
    (tmp_path / "laws.pgc").write_text("ρ[d] <= ρ[d+1] over d", encoding="utf-8")
    assert main(["show", str(tmp_path / "laws.pgc"), "--as", "torch"]) == 0
    (tmp_path / "laws.py").write_bytes(capsysbinary.readouterr().out)
    laws = runpy.run_path(tmp_path / "laws.py")["Laws"]()
    assert laws(ρ=torch.tensor([1.0, 4.0, 3.0])) == 0.5


@pytest.mark.parametrize("form", ["math", "torch"])
@pytest.mark.parametrize(("name", "message"), [("bad.pgc", "bad.pgc:2:5"), ("absent.pgc", "cannot read")])
def test_fault_prints_nothing_to_redirect(name, message, form, tmp_path, capsys):
    (tmp_path / "bad.pgc").write_text("var x\nx = y")
    assert main(["show", str(tmp_path / name), "--as", form]) == 2
    printed = capsys.readouterr()
    assert not printed.out
    assert message in printed.err
