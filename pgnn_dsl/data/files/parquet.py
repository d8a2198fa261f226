"""Parquet files, and folders of them."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pgnn_dsl.data.files.layout import require_distinct
from pgnn_dsl.data.values import typed
from pgnn_dsl.diagnostics.extras import require


class ParquetFile:
    """Rows are numbered from 0, as pandas numbers them."""

    decimal = None

    def __init__(self, path: Path) -> None:
        self._parquet = require("pyarrow.parquet", "files", "reading Parquet")
        self._dataset = self._parquet.ParquetDataset(path.resolve())
        self.header = [name for name in self._dataset.schema.names if not name.startswith("__index_level_")]

    def read(self, columns: Sequence[str], as_text: Collection[str] = ()) -> pd.DataFrame:
        require_distinct(self.header, columns)
        # One at a time, so that Arrow's copy of the whole table is never held beside pandas'.
        read = {name: self._dataset.read([name])[name].to_pandas(date_as_object=False) for name in columns}
        return pd.DataFrame(read, copy=False)

    def write(self, path: Path, changes: Mapping[str, pd.Series]) -> None:
        import pyarrow

        table = self._dataset.read()
        for name, changed in changes.items():
            if changed.empty:
                continue
            old = table[name]
            values = typed(self.read([name])[name]).to_numpy(
                changed.to_numpy().dtype, copy=True, na_value=np.nan
            )
            values[changed.index] = changed
            new = pyarrow.array(values, mask=old.is_null().to_numpy())
            at = table.schema.get_field_index(name)
            table = table.set_column(at, table.field(at).with_type(new.type), new)
            if new.type != old.type:  # pandas would restore the type that the metadata remembers.
                table = table.replace_schema_metadata(None)
        self._parquet.write_table(table, path)
