"""Each limit, from both sides, in a process that is killed if it takes too much CPU time or memory."""

import json
import subprocess
import sys

import numpy as np
import pytest

resource = pytest.importorskip("resource")


def lines(count, line):
    return "".join(line(k) + "\n" for k in range(count))


def doubling(times):
    return "def f0 = x\n" + lines(times, lambda k: f"def f{k + 1} = f{k} * f{k}") + f"f{times} = 1"


REFUSED = {
    "size": "x = 1\n" * 175_000,
    "brackets": "x = " + "(" * 101 + "1" + ")" * 101,
    "endless_brackets": "x = " + "sin(" * 50_000 + "1" + ")" * 50_000,
    "signs": "x = " + "-" * 5000 + "1",
    "tower": "x = " + "x^" * 2000 + "1",
    "use_chain": 'use ".links/0.pgc"',
    "exponent": "x^1001 = 1",
    "computed_exponent": "x = 9^9^9^9",
    "unit_exponent": "var x: (m^100)^100",
    "doubling": doubling(60),
    "composition": "def f0(x) = x + sin(x)\n" + lines(40, lambda k: f"def f{k + 1}(x) = f{k}(f{k}(x))"),
    "doubling_in_all": doubling(17) + "\nf17 = 2" * 100,
    "aliases": "def f0 = x\n" + lines(700, lambda k: f"def f{k + 1} = f{k}"),
    "stencils": "axis x step 1\nvar u[x]\n" + "diff(" * 30 + "u" + ", x)" * 30 + " = 0",
    "derivatives": "diff(" + "tanh(" * 12 + "u * x" + ")" * 12 + ", x, 8) = 0",
    "indices": "var u[" + ", ".join(f"a{k}" for k in range(33)) + "]",
    "subscript": "u[i + 1e10] = 0 over i",
    "errors": "x <= * 1\n" * 50_000,
}
UNDEFINED = {
    "huge": "x = 1e999999999",
    "tiny": "x = 1e-999999999",
    "squared": "const c0 = 3\n" + lines(60, lambda k: f"const c{k + 1} = c{k} * c{k}"),
    "by_zero": "x = 1/0",
    "unit_scale": "var x: Ym^900",
}
ACCEPTED = {
    "full_size": "x = 1\n" + "#" * (2**20 - 6),
    "deepest": "x = " + "sin(1 + 2 * " * 100 + "x" + ")" * 100,
    "longest_chain": 'use ".links/1.pgc"',
    "steepest": "x^1000 = 1",
    "long_constant": "const a = 1." + "0" * 80 + "1\nx = " + " + ".join(["a^1000"] * 300),
    "largest": doubling(17),
}


def run_capped(arguments, folder, seconds, gigabytes):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_AS, (gigabytes << 30, gigabytes << 30))

    result = subprocess.run(
        [sys.executable, *arguments, folder], preexec_fn=cap, capture_output=True, text=True
    )
    assert result.returncode in (0, 1) and result.stdout, (result.returncode, result.stderr[-2000:])
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def diagnostics(tmp_path_factory):
    """By file. One process checks them all, since starting it is most of the cost."""
    folder = tmp_path_factory.mktemp("limits")
    for name, text in (REFUSED | UNDEFINED | ACCEPTED).items():
        (folder / f"{name}.pgc").write_text(text)
    (folder / ".links").mkdir()
    for k in range(33):
        (folder / ".links" / f"{k}.pgc").write_text(f'use "{k + 1}.pgc"' if k < 32 else "x = 1")
    found = run_capped(["-m", "pgnn_dsl", "check", "--format", "json"], folder, seconds=30, gigabytes=2)
    by_file = {}
    for each in found["diagnostics"]:
        name = (
            "use_chain" if ".links" in each["file"] else each["file"].rpartition("/")[2].removesuffix(".pgc")
        )
        by_file.setdefault(name, set()).add(each["code"])
    return by_file


@pytest.mark.parametrize("name", REFUSED)
def test_past_a_limit(diagnostics, name):
    assert "limit" in diagnostics[name]


@pytest.mark.parametrize("name", UNDEFINED)
def test_a_constant_without_a_float64(diagnostics, name):
    assert diagnostics[name] == {"bad-constant"}


@pytest.mark.parametrize("name", ACCEPTED)
def test_at_a_limit(diagnostics, name):
    assert name not in diagnostics


TRAIN = """
import contextlib, json, sys, torch, pgnn_dsl
from pgnn_dsl.cli.main import main
with contextlib.redirect_stdout(sys.stderr):
    assert main(["check", "--strict", sys.argv[1]]) == 0
x = torch.tensor(2.5, dtype=torch.float64, requires_grad=True)
total = pgnn_dsl.load(sys.argv[1])(x=x)
total.backward()
print(json.dumps([total.item(), x.grad.item()]))
"""


def test_ten_thousand_terms_are_ordinary(tmp_path):
    k = np.arange(1, 10_001)
    (tmp_path / "sum.pgc").write_text(" + ".join(f"{each}*x" for each in k) + " = 0")
    found = run_capped(["-c", TRAIN], tmp_path / "sum.pgc", seconds=90, gigabytes=16)
    assert found == pytest.approx([(2.5 * k.sum()) ** 2, 5 * float(k.sum()) ** 2])


def test_five_thousand_constraints_are_ordinary(tmp_path):
    (tmp_path / "many.pgc").write_text(lines(5000, lambda k: f"x <= {k}"))
    assert run_capped(["-c", TRAIN], tmp_path / "many.pgc", seconds=90, gigabytes=16) == [2.5 + 1.5 + 0.5, 3]
