import json
import subprocess
import sys

import pytest

from pgnn_dsl.cli.main import main

GOOD = """
param k: 1/s = 0.5 with min=0
var u[t, x]: m/s with min=-3, max=3
var a[t]: m/s^2
var dry[x]: bool
drag: a = -k * u where not dry with weight=2
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {
        "good.pgc": GOOD,
        "idle.pgc": "var x, y\nx <= 1",
        "laws/deep/bad.pgc": "var x\n  \nx <= y",
        "laws/user.pgc": 'use "deep/bad.pgc"',
        "laws/.venv/other.pgc": "?",
        "empty/notes.txt": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return lambda *arguments: (main(["check", *arguments]), *capsys.readouterr())


def test_a_good_file_is_summarised(check):
    status, out, _ = check("good.pgc")
    assert status == 0
    assert [" ".join(line.split()) for line in out.splitlines()] == [
        "good.pgc:",
        *("inputs", "u[t, x] m/s min -3, max 3", "a[t] m/s^2", "dry[x] bool"),
        *("params", "k = 0.5 1/s min 0"),
        *("constraints", "drag[t, x] m/s^2 equality weight 2"),
        *("", "no problems in 1 file"),
    ]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("idle.pgc", 0),
        ("idle.pgc --strict", 1),
        ("water --strict", 0),
        ("good.pgc laws", 1),
        ("empty", 2),
        ("good.pgc absent.pgc", 2),
    ],
)
def test_exit_status(check, arguments, status):
    assert check(*arguments.split())[0] == status


def test_a_folder_reports_each_fault_once_and_skips_hidden_folders(check):
    (found,) = json.loads(check("laws", "--format", "json")[1])["diagnostics"]
    assert found.pop("file").endswith("bad.pgc")
    assert found.pop("hint")
    assert found == {
        "code": "unknown-name",
        "severity": "error",
        "message": "`y` is not declared",
        "line": 3,
        "column": 6,
    }


def test_a_misspelt_path_gets_a_suggestion(check):
    assert "`good.pgc`" in check("goood.pgc")[2]


def test_torch_is_never_imported_and_pint_only_for_a_rare_unit(tmp_path):
    (tmp_path / "rare.pgc").write_text("x <= 1 [furlong]")
    script = """
import sys
from pgnn_dsl.cli.main import main
assert main(["check", "lake_energy"]) == 0 and "pint" not in sys.modules
assert main(["check", sys.argv[1]]) == 0 and "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "rare.pgc"]).returncode == 0
