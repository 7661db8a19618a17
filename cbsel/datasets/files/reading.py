"""Opens a file of any supported format but Parquet, with its cells as they were stored."""

import codecs
import json
import re
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import feather

from cbsel.core.addresses import scheme_of
from cbsel.core.errors import InputError
from cbsel.core.memory import bytes_to_read, check_fits_in_memory
from cbsel.core.wording import suggestion
from cbsel.datasets.files import layout
from cbsel.datasets.files.delimited import read_delimited
from cbsel.datasets.files.text import PACKED_SUFFIXES, as_utf8
from cbsel.datasets.files.workbooks import read_workbook
from cbsel.datasets.names import clean_name
from cbsel.datasets.options import DatasetOptions, literal_hint

PARQUET_SUFFIXES = (".parquet", ".pq")
_SUFFIXES = {
    "Excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "Feather": (".feather", ".arrow"),
    "Stata": (".dta",),
    "JSON Lines": (".jsonl", ".ndjson"),
    "JSON": (".json",),
    "SAS": (".sas7bdat", ".xpt"),
    # The rest are known only so that they can be named.
    "SPSS": (".sav", ".zsav"),
    "R": (".rds", ".rda", ".rdata"),
    "pickle": (".pkl", ".pickle"),
    "HDF5": (".h5", ".hdf5", ".h5ad"),
    "NumPy": (".npy", ".npz"),
    "SQLite": (".sqlite", ".sqlite3", ".db"),
    "DuckDB": (".duckdb", ".ddb"),
    "archive": (".tar", ".tgz", ".7z", ".rar"),
    **{name: (f".{name.lower()}",) for name in ("ARFF", "ORC", "Avro", "XML", "HTML", "PDF")},
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}
_RARER_TYPES = re.compile(r"extension<arrow\.(uuid|json)|(string|binary)_view")


@dataclass
class RawTable:
    frame: pd.DataFrame
    # None unless the file is delimited text.
    separator: str | None = None
    # A caller's frame, whose text is read as that of a comma-separated file is.
    from_python: bool = False
    # The most rows that it could hold, and how many were left out as it was read.
    most_rows: int | None = None
    filtered: int = 0
    not_sampled: int = 0
    # By row, where a sample spared a rare class.
    weights: pd.Series | None = None
    # For the columns whose values the user names: some of those that all the rows had.
    noted: dict[str, list[pd.Series]] = field(default_factory=dict)

    def values_met(self, name: str) -> pd.Series:
        """With any that the user named, even if only rows that were left out had them."""
        if name not in self.noted:
            return self.frame[name]
        return pd.concat([own.astype(object) for own in self.noted[name]])


def file_batches(path: Path, options: DatasetOptions, expected: Collection[str]) -> Iterator[RawTable]:
    """Only delimited text comes in several. `expected` names help to tell the header from a title."""
    if name := _format_of(path):
        yield _read_whole(path, name, options, expected)
    else:
        yield from (RawTable(*batch) for batch in read_delimited(path, options, expected))


def is_parquet(path: str) -> bool:
    """By custom, .parquet.gzip is plain Parquet, compressed inside."""
    file = Path(path.lower())
    return (Path(file.stem) if file.suffix in PACKED_SUFFIXES else file).suffix in PARQUET_SUFFIXES


def no_such_file(address: str) -> InputError:
    path = Path(address)
    if scheme_of(address) or "*" in address or path.is_dir():
        return InputError(f"There is no table at {address}. Check the path.")
    siblings = [other.name for other in path.parent.glob("*")]
    hint = literal_hint(address) or suggestion(path.name, siblings, "Check the path.")
    return InputError(f"{path} does not exist. {hint}")


def _read_whole(path: Path, name: str, options: DatasetOptions, expected: Collection[str]) -> RawTable:
    if name == "Excel":
        return RawTable(read_workbook(path, options, expected))
    try:
        frame = _read_typed(path, name, options.encoding)
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, TypeError, RecursionError, struct.error) as error:
        raise InputError(
            f"{path.name} cannot be read as {name} ({error}). Check that it is whole and unpacked, or save it as CSV."
        ) from None
    names, frame = [clean_name(label) for label in frame.columns], with_usual_types(frame)
    if options.transpose:
        return RawTable(layout.table_below(names, frame, options, expected))
    return RawTable(layout.with_names(frame, names))


def read_frame(frame: pd.DataFrame, options: DatasetOptions, expected: Collection[str]) -> RawTable:
    """The index is no column."""
    names = [str(label) for label in frame.columns]
    for place, name in enumerate(names):
        # pandas makes up a name for the empty column after a line's last separator.
        if name.startswith("Unnamed: ") and frame.iloc[:, place].isna().all():
            names[place] = ""
    return RawTable(layout.table_below(names, with_usual_types(frame), options, expected), from_python=True)


def _format_of(path: Path) -> str | None:
    """None for delimited text."""
    if path.suffix.lower() not in PACKED_SUFFIXES:
        return _FORMATS.get(path.suffix.lower())
    name = _FORMATS.get(Path(path.stem).suffix.lower())
    if name in ("Excel", "Feather", "Stata", "SAS"):
        raise InputError(f"{path.name} is a packed {name} file. Unpack it first.")
    return name


def _read_typed(path: Path, name: str, encoding: str) -> pd.DataFrame:
    if name in ("JSON", "JSON Lines"):
        content = as_utf8(path, encoding)
        check_fits_in_memory(path.name, 4 * bytes_to_read(len(content)), len(content))
        if name == "JSON":
            return _from_json(json.loads(content))
        return pd.DataFrame([json.loads(line) for line in content.splitlines() if line.strip()], dtype=object)
    if name in ("Stata", "SAS"):
        size = path.stat().st_size
        check_fits_in_memory(path.name, bytes_to_read(size, size, 1))
    if name == "SAS":
        return _read_sas(path, encoding)
    if name == "Stata":
        frame = pd.read_stata(path)
        # One label, such as 99 for refused, makes pandas call a whole column of amounts a category.
        return frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))
    if name in ("SQLite", "DuckDB"):
        raise InputError(
            f"{path.name} is a {name} database. Set dataset.path={name.lower()}:///{path.name} and a dataset.query."
        )
    if name != "Feather":
        raise InputError(
            f"cbsel does not read {name} files. Save the table in {path.name} as CSV or Parquet."
        )
    table = feather.read_table(path, memory_map=False)
    layout.check_width(table.num_columns)
    return from_arrow(
        table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    )


def _from_json(held: Any) -> pd.DataFrame:
    """Records or columns, or the layouts that pandas calls split and table."""
    keys = held.keys() if isinstance(held, dict) else set()
    if keys - {"index"} == {"columns", "data"}:
        return pd.DataFrame(held["data"], columns=held["columns"], dtype=object)
    if keys == {"schema", "data"}:
        return pd.DataFrame(held["data"], dtype=object).drop(columns="index", errors="ignore")
    return pd.DataFrame(held, dtype=object)


def _read_sas(path: Path, encoding: str) -> pd.DataFrame:
    """Columns that the file declares as dates come as dates."""
    # Imported here, since few tables are SAS files.
    import pyreadstat

    read = pyreadstat.read_xport if path.suffix.lower() == ".xpt" else pyreadstat.read_sas7bdat
    try:
        frame, _ = read(
            str(path), encoding=None if encoding == DatasetOptions.encoding else codecs.lookup(encoding).name
        )
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        raise InputError(
            f"{path.name} cannot be read as SAS ({error}). Check that it is whole, or name its encoding, as in "
            "dataset.encoding=latin-1."
        ) from None
    return frame.replace({"": None})


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Whole numbers stay whole beside missing values, and categories stay categories."""
    return table.to_pandas(
        ignore_metadata=True,
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
    )


def with_usual_types(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas can hold some types that it cannot compute with."""
    frame = frame.copy(deep=False)
    for place, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.SparseDtype):
            frame.isetitem(place, frame.iloc[:, place].sparse.to_dense())
        elif isinstance(dtype, pd.ArrowDtype) and _RARER_TYPES.search(str(dtype)):
            cells = pa.array(frame.iloc[:, place].array).to_pylist()
            plain = [cell if isinstance(cell, list | dict | None) else str(cell) for cell in cells]
            frame.isetitem(place, pd.Series(plain, dtype=object).to_numpy())
    return frame
