import argparse
import io
import sys
from pathlib import Path

import pytest

from pgnn_dsl.cli import library
from pgnn_dsl.diagnostics.errors import Error

CONSTRAINTS = Path(__file__).parents[2] / "constraints"


def run(*words):
    parser = argparse.ArgumentParser()
    library.register(parser.add_subparsers())
    args = parser.parse_args(["library", *words])
    return args.run(args)


def test_lists_every_file_under_its_field(capsys):
    assert run() == 0
    listed, field = {}, None
    for line in capsys.readouterr().out.split("\n\n")[0].splitlines():
        if line.startswith(" "):
            name, summary = line.split(maxsplit=1)
            listed[CONSTRAINTS / field / f"{name}.pgc"] = summary
        else:
            field = line
    assert set(listed) == set(CONSTRAINTS.rglob("*.pgc"))
    assert listed[CONSTRAINTS / "physics/heat.pgc"] == "The heat equation along a rod."


@pytest.mark.parametrize("name", ["water", "water.pgc", "limnology/water", "limnology/water.pgc"])
def test_prints_a_file_byte_for_byte_whatever_the_encoding(name, monkeypatch):
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, encoding="ascii"))
    assert run(name) == 0
    assert written.getvalue() == (CONSTRAINTS / "limnology/water.pgc").read_bytes()


@pytest.mark.parametrize(
    ("name", "hint"),
    [("burger", "`burgers`"), ("", "pgnn-dsl library"), ("../pyproject.toml", "pgnn-dsl library")],
)
def test_an_unknown_name_gets_a_hint(name, hint):
    with pytest.raises(Error, match=f"no bundled file is called.*{hint}"):
        run(name)
