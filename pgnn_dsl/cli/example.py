"""`pgnn-dsl example`: list the bundled examples, or run one."""

import argparse
import importlib
from collections.abc import Mapping
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date written as YYYY-MM-DD") from None


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**30:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**30 - 1}")
    return int(text)


_OPTIONS: Mapping[str, dict[str, Any]] = {
    "data": {
        "type": Path,
        "metavar": "FILE",
        "help": "a table with the columns date, depth, observed, glm and any drivers, or one of the paper's "
        ".mat files (default: a simulated lake)",
    },
    "test": {
        "type": _day,
        "nargs": 2,
        "metavar": ("FROM", "TO"),
        "help": "the first and last dates to test on (default: a window around the median date)",
    },
    "seed": {"type": _seed, "default": 0, "metavar": "N", "help": "the random seed (default: 0)"},
    "full": {
        "action": "store_true",
        "help": "the whole study: all models, five seeds, four training sizes and a page of figures",
    },
    "out": {
        "type": Path,
        "metavar": "FOLDER",
        "help": "write predictions.csv there, and the page of --full (its default: a new folder here)",
    },
}


class Example(NamedTuple):
    name: str
    module: str  # under pgnn_dsl.examples; its `main` takes the options as keywords
    options: tuple[str, ...]
    summary: str


EXAMPLES = (
    Example("motion", "motion", ("seed",), "The smallest equality: a network learns Y = v*D + Y0."),
    Example(
        "lake",
        "lake.study",
        ("data", "test", "seed", "full", "out"),
        "Lake temperatures: denser water sinks.",
    ),
    Example("heat", "heat", ("seed",), "A cooling rod: the heat equation as a law."),
    Example("sird", "sird", ("seed",), "An epidemic: its rates recovered from noisy counts."),
    Example("power-flow", "power_flow", ("seed",), "AC power flow: laws on a graph."),
)


def register(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser("example", help="list the bundled examples, or run one")
    parser.set_defaults(run=_list)
    names = parser.add_subparsers(title="examples", metavar="NAME")
    for example in EXAMPLES:
        command = names.add_parser(example.name, help=example.summary, description=example.summary)
        for option in example.options:
            command.add_argument(f"--{option}", **_OPTIONS[option])
        command.set_defaults(run=partial(_run, example))


def _list(args: argparse.Namespace) -> int:
    width = max(len(example.name) for example in EXAMPLES)
    for example in EXAMPLES:
        print(f"{example.name:<{width}}  {example.summary}")
    print("\nRun one with: pgnn-dsl example NAME")
    return 0


def _run(example: Example, args: argparse.Namespace) -> int:
    # Imported only now: the examples need torch, and the other commands must start without it.
    module = importlib.import_module(f"pgnn_dsl.examples.{example.module}")
    module.main(**{option: getattr(args, option) for option in example.options})
    return 0
