"""`pgnn-dsl audit`: does this data obey these laws?"""

import argparse
import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from pgnn_dsl.data.failures import explained
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.diagnostics.extras import require
from pgnn_dsl.syntax.limits import without_collection

_STATUS = (
    "Exit status: 0 if the data obeys, 1 if it violates, 2 if it cannot be read or nothing can be checked."
)


def register(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "audit", help="check data or a model's output against laws", epilog=_STATUS
    )
    parser.add_argument("laws", metavar="FILE.pgc", help="a path, or the name of a bundled file")
    parser.add_argument(
        "data", metavar="DATA", type=Path, help="CSV, TSV, xlsx, Parquet, npz, netCDF or Zarr"
    )

    def several(flag: str, metavar: str, help: str, type: Any = str) -> None:
        parser.add_argument(
            flag, metavar=metavar, help=help, type=type, nargs="+", action="extend", default=[]
        )

    several("--map", "NAME=COLUMN", "the column, variable or dimension of an axis or an input", _pair)
    several("--by", "COLUMN", "a column, such as a site, whose groups of rows stand alone")
    several("--missing", "VALUE", "a number that marks a gap, as in --missing=-9999", float)
    several("--only", "CONSTRAINT", "check just these")
    several("--const", "NAME=VALUE", "another value for a `const`", _pair)
    several("--param", "NAME=VALUE", "a value for a `param`, such as a trained one", _numbered)
    parser.add_argument("--sheet", help="of a workbook")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument("--html", metavar="OUT", type=Path, help="write a page with maps and profiles")
    parser.add_argument(
        "--repair", metavar="OUT", type=Path, help="write the nearest data that obeys the laws"
    )
    several("--adjust", "INPUT", "what a repair may change")
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="of a dask.distributed cluster, for netCDF and Zarr"
    )
    parser.set_defaults(run=run)


def _pair(text: str) -> tuple[str, str]:
    name, _, value = (each.strip() for each in text.partition("="))
    if not name or not value:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, as in d=depth, not {text!r}")
    return name, value


def _numbered(text: str) -> tuple[str, float]:
    name, value = _pair(text)
    try:
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected NAME=NUMBER, as in k=0.5, not {text!r}") from None


def run(args: argparse.Namespace) -> int:
    with without_collection():
        _check_outputs(args)
        from pgnn_dsl.audit.files import audit, repair, write_page
        from pgnn_dsl.audit.laws import Laws
        from pgnn_dsl.audit.request import Request

        constants, params = _distinct("--const", args.const), _distinct("--param", args.param)
        laws = Laws(args.laws, constants, params, args.only)
    adjust = laws.adjusted(args.adjust) if args.repair else []
    with _connected(args.scheduler) if args.scheduler else nullcontext() as client:
        request = Request(_distinct("--map", args.map), args.by, args.missing, args.sheet, client)
        found = audit(laws, args.data, request)
    # Standard output holds the JSON alone.
    aside = sys.stderr if args.format == "json" else sys.stdout
    if args.format == "json":
        print(json.dumps(found.report.to_dict(), indent=2))
        print("\n".join(found.remarks), file=aside)
    else:
        print(found)
    if args.html:
        write_page(laws, found, f"{args.data.name} against {Path(args.laws).name}", args.html)
        print(f"Wrote {args.html}.", file=aside)
    if args.repair:
        print(repair(laws, found, args.data, request, args.repair, adjust), file=aside)
    return int(not found.report.ok)


def _connected(address: str) -> Any:
    distributed = require("distributed", "files", "using a cluster")
    with explained(f"cannot reach a Dask scheduler at {address}"):
        return distributed.Client(address, set_as_default=False)


def _distinct(flag: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    for name, value in pairs:
        if found[name] != value:
            raise InputError(f"{flag} gives `{name}` twice: {value!r} and {found[name]!r}")
    return found


def _check_outputs(args: argparse.Namespace) -> None:
    from pgnn_dsl.data.files.opening import require_free

    taken = [args.data, Path(args.laws)]
    for output in filter(None, (args.html, args.repair)):
        require_free(output, taken)
        taken.append(output)
    if args.adjust and not args.repair:
        raise InputError("--adjust says what --repair may change; give both")
    if args.html:
        require("matplotlib", "plot", "--html")
