import importlib
import inspect
from datetime import date
from pathlib import Path

import pytest

from pgnn_dsl.cli.example import EXAMPLES
from pgnn_dsl.cli.main import main
from pgnn_dsl.examples.lake import study


def test_without_a_name_the_examples_are_listed(capsys):
    assert main(["example"]) == 0
    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line}
    assert {"motion", "lake", "heat", "sird", "power-flow"} <= listed


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_each_example_takes_the_options_that_it_offers(example):
    module = importlib.import_module(f"pgnn_dsl.examples.{example.module}")
    assert set(inspect.signature(module.main).parameters) == set(example.options)


def test_options_reach_the_example(monkeypatch):
    received = {}
    monkeypatch.setattr(study, "main", received.update)
    command = "example lake --data a.csv --test 2001-02-03 2004-05-06 --seed 7 --full --out results"
    assert main(command.split()) == 0
    window = [date(2001, 2, 3), date(2004, 5, 6)]
    assert received == {
        "data": Path("a.csv"),
        "test": window,
        "seed": 7,
        "full": True,
        "out": Path("results"),
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lake --test 03/04/2010 2011-01-01", "YYYY-MM-DD"),
        ("motion --seed -1", "not a whole number"),
        ("pond", "invalid choice"),
    ],
)
def test_a_bad_argument_is_a_usage_error(arguments, message, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["example", *arguments.split()])
    assert stop.value.code == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("content", "message"), [(None, "lake.csv"), ("a,b\n1,2\n", "no column 'depth'")])
def test_a_bad_table_is_one_line_and_status_2(content, message, tmp_path, capsys):
    if content:
        (tmp_path / "lake.csv").write_text(content)
    assert main(["example", "lake", "--data", str(tmp_path / "lake.csv")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
