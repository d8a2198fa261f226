"""Holds the reference pages in step with the public names, the commands and what they print."""

import argparse
import inspect
import math
import re
from pathlib import Path

import pandas as pd
import pytest
import torch

import pgnn_dsl
from pgnn_dsl.cli.main import COMMANDS, main
from pgnn_dsl.semantics import builtins

DOCS = Path(__file__).parent.parent / "docs"
INTERNAL = {"bind", "program", "of"}


def page(name):
    return (DOCS / f"{name}.md").read_text(encoding="utf-8")


def words_in_code(text):
    return {word for code in re.findall(r"`([^`\n]+)`", text) for word in re.findall(r"[\w-]+", code)}


@pytest.mark.parametrize("name", pgnn_dsl.__all__)
def test_public_name_and_its_parameters_are_listed(name):
    value = getattr(pgnn_dsl, name)
    parameters = inspect.signature(value).parameters if inspect.isfunction(value) else ()
    assert {name, *parameters} <= words_in_code(page("api"))


@pytest.mark.parametrize("owner", ["laws", "guided", "rows", "report", "outcome"])
def test_listed_members_exist_and_no_method_of_a_module_is_missing(owner):
    laws = pgnn_dsl.loads("x >= 0")
    value = {
        "laws": laws,
        "guided": pgnn_dsl.attach(torch.nn.Identity(), laws, outputs="x"),
        "rows": laws.for_rows(pd.DataFrame({"x": [1.0]})),
        "report": laws.report(x=1.0),
        "outcome": laws.report(x=1.0)["c1"],
    }[owner]
    listed = set(re.findall(rf"`{owner}\.(\w+)", page("api")))
    assert listed <= set(dir(value))
    if isinstance(value, torch.nn.Module):
        added = {name for name in vars(type(value)) if not name.startswith("_")}
        assert added - set(dir(torch.nn.Module)) - INTERNAL <= listed


def options_of(parser):
    actions = parser._actions
    nested = [
        each for action in actions if isinstance(action.choices, dict) for each in action.choices.values()
    ]
    return {flag for action in actions for flag in action.option_strings}.union(*map(options_of, nested))


def test_commands_and_their_options_are_listed():
    subparsers = argparse.ArgumentParser().add_subparsers()
    for command in COMMANDS:
        command.register(subparsers)
    sections = dict(re.findall(r"(?ms)^## `(\w+)`$(.*?)(?=^## |\Z)", page("commands")))
    listed = {name: set(re.findall(r"(?m)^\| `(--[\w-]+)", text)) for name, text in sections.items()}
    assert listed == {name: options_of(each) - {"-h", "--help"} for name, each in subparsers.choices.items()}


def test_show_prints_what_its_page_says(tmp_path, monkeypatch, capsys):
    laws, text, function, usage = re.findall(r"(?s)```(?:pgc|text|py)\n(.*?)```", page("show"))
    (tmp_path / "soil.pgc").write_text(laws, encoding="utf-8")
    for form, expected in (("math", text), ("torch", function)):
        main(["show", str(tmp_path / "soil.pgc"), "--as", form])
        printed = capsys.readouterr().out
        assert expected in printed
    (tmp_path / "soil_laws.py").write_text(printed, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    exec(usage, names := {})
    assert names["loss"] > 0


@pytest.mark.parametrize("backend", ["torch", "fused"])
def test_row_on_the_architecture_page_adds_a_built_in(backend, monkeypatch):
    (row,) = re.findall(r"(?s)```py\n(.*?)```", page("architecture"))
    monkeypatch.setitem(builtins.BUILTINS, "asinh", eval(f"{{{row}}}", vars(builtins))["asinh"])
    x = torch.tensor([0.75], requires_grad=True)
    loss = pgnn_dsl.loads("asinh(x) <= 0", backend=backend)(x=x)
    loss.backward()
    assert (loss.item(), x.grad.item()) == pytest.approx((math.log(2), 0.8))
