"""netCDF files, Zarr stores and npz archives."""

import warnings
import zipfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgnn_dsl.data.names import split_unit
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.diagnostics.extras import require

_PACKING = ("dtype", "scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned", "fill_value")


class Store:
    """Of netCDF or Zarr. Nothing but coordinates is read until it is asked for."""

    def __init__(self, path: Path, is_zarr: bool) -> None:
        xarray = require("xarray", "files", "reading netCDF or Zarr")
        require("zarr" if is_zarr else "netCDF4", "files", f"reading {'Zarr' if is_zarr else 'netCDF'}")
        self._is_zarr = is_zarr
        with warnings.catch_warnings(action="ignore"):  # About how fast the metadata can be read.
            self.dataset = xarray.open_dataset(
                path.resolve(), engine="zarr" if is_zarr else "netcdf4", cache=False, decode_timedelta=False
            )
        self.arrays: Mapping[str, Any] = self.dataset.variables

    def write(self, path: Path, arrays: Mapping[str, np.ndarray]) -> None:
        """A copy with these in place of the variables of their names."""
        dataset = self.dataset.copy()
        for name, values in arrays.items():
            dataset[name] = variable = dataset[name].variable.copy(data=values)
            if np.dtype(variable.encoding.get("dtype", float)).kind != "f":  # Packing would round them again.
                dataset[name].encoding = {k: v for k, v in variable.encoding.items() if k not in _PACKING}
        with warnings.catch_warnings(action="ignore"):
            if self._is_zarr:
                is_old = (Path(self.dataset.encoding["source"]) / ".zgroup").exists()
                dataset.to_zarr(path, zarr_format=2 if is_old else 3)
            else:
                dataset.to_netcdf(path, engine="netcdf4")


class Archive:
    """An npz file, whose arrays have no names for their dimensions."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if not zipfile.is_zipfile(path):
            raise InputError("this is not an npz archive; save the arrays with numpy.savez")
        self.arrays: Mapping[str, Any] = np.load(path, allow_pickle=False)

    def write(self, path: Path, arrays: Mapping[str, np.ndarray]) -> None:
        with zipfile.ZipFile(self._path) as old, zipfile.ZipFile(path, "w") as new:
            for member in old.infolist():
                name, content = member.filename.removesuffix(".npy"), old.read(member)
                with new.open(member, "w", force_zip64=True) as file:
                    if name in arrays:
                        np.save(file, arrays[name].reshape(self.arrays[name].shape))
                    else:
                        file.write(content)


class ArrayTable:
    """Arrays of one length as the columns of a table, as netCDF keeps scattered observations."""

    decimal = None

    def __init__(self, source: Store | Archive, names: Collection[str]) -> None:
        self._source = source
        units = {name: getattr(source.arrays[name], "attrs", {}).get("units") for name in names}
        self._names = {
            f"{name} ({unit})" if unit and not split_unit(name)[1] else name: name
            for name, unit in units.items()
        }
        self.header = list(self._names)

    def read(self, columns: Sequence[str], as_text: Collection[str] = ()) -> pd.DataFrame:
        return pd.DataFrame({column: self._values(column) for column in columns})

    def write(self, path: Path, changes: Mapping[str, pd.Series]) -> None:
        arrays = {}
        for column, changed in changes.items():
            arrays[self._names[column]] = values = self._values(column).astype(changed.to_numpy().dtype)
            values[changed.index] = changed
        self._source.write(path, arrays)

    def _values(self, column: str) -> np.ndarray:
        values = np.asarray(self._source.arrays[self._names[column]])
        return (
            values.astype(str) if values.dtype.kind == "S" else values.astype(values.dtype.newbyteorder("="))
        )
