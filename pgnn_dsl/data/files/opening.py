"""Which kind of file a path holds, and writing one safely."""

import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Literal, Protocol

import pandas as pd

from pgnn_dsl.data.failures import explained
from pgnn_dsl.data.files.datasets import Archive, Store
from pgnn_dsl.data.files.parquet import ParquetFile
from pgnn_dsl.data.files.text import TextFile
from pgnn_dsl.data.files.workbook import Workbook
from pgnn_dsl.data.names import suggestion
from pgnn_dsl.diagnostics.errors import InputError

Format = Literal["text", "xlsx", "Parquet", "npz", "netCDF", "Zarr"]

_BY_SUFFIX: dict[str, Format] = {
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "Parquet"),
    **dict.fromkeys((".nc", ".nc3", ".nc4", ".cdf", ".netcdf"), "netCDF"),
    ".npz": "npz",
    ".zarr": "Zarr",
}
_UNREAD = (".xls", ".ods", ".npy", ".mat", ".h5", ".hdf5", ".json", ".pkl", ".pt", ".gz", ".zip", ".pgc")


class TableFile(Protocol):
    header: list[str]

    @property
    def decimal(self) -> str | None:
        """The decimal mark in its text, if its cells prove one."""

    def read(self, columns: Sequence[str], as_text: Collection[str] = ()) -> pd.DataFrame: ...

    def write(self, path: Path, changes: Mapping[str, pd.Series]) -> None:
        """A copy with other values in some cells of some columns."""


def format_of(path: Path) -> Format:
    if any((path / name).exists() for name in ("zarr.json", ".zgroup")):
        return "Zarr"
    return _BY_SUFFIX.get(path.suffix.lower(), "Parquet" if path.is_dir() else "text")


def open_file(path: Path, wanted: Sequence[str], sheet: str | None) -> TableFile | Store | Archive:
    """`wanted` are names to look for; they tell a header from a title, and one sheet from another."""
    if not path.exists():
        nearby = [each.name for each in path.parent.glob("*.*")] if path.parent.is_dir() else []
        raise InputError(f"there is no such file{suggestion(path.name, nearby[:1000])}")
    if path.suffix.lower() in _UNREAD:
        raise InputError(
            f"{path.suffix} files are not read; use CSV, TSV, xlsx, Parquet, npz, netCDF or Zarr"
        )
    kind = format_of(path)
    if sheet is not None and kind != "xlsx":
        raise InputError("--sheet is for xlsx workbooks")
    with reading(path):
        match kind:
            case "text":
                return TextFile(path, wanted)
            case "xlsx":
                return Workbook(path, wanted, sheet)
            case "Parquet":
                return ParquetFile(path)
            case "npz":
                return Archive(path)
        return Store(path, kind == "Zarr")


def reading(path: Path) -> AbstractContextManager[None]:
    return explained(f"cannot be read as {format_of(path)}")


def require_free(output: Path, taken: Sequence[Path]) -> None:
    """Refuses a place for an output that would cost another file, before any work is done."""
    target = output.resolve()
    for other in taken:
        if target.is_relative_to(other.resolve()) or (
            target.exists() and other.exists() and target.samefile(other)
        ):
            raise InputError(f"{output} would overwrite {other}; choose another name")
    if target.exists() and not target.is_file():
        raise InputError(f"{output} exists and is not a plain file; choose another name, or remove it")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}")


@contextmanager
def atomically(output: Path) -> Iterator[Path]:
    """A path to write to. What is there takes the output's place at the end, unless something has failed."""
    target = output.resolve()
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
        draft = Path(folder, output.name)
        yield draft
        if target.is_file():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
