"""Tables that are kept as Parquet files: one, a folder, a pattern or a Delta table, here or in an object store."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from pyarrow import fs, parquet

from cbsel.core.addresses import absolute, fits_pattern, scheme_of
from cbsel.core.errors import InputError
from cbsel.datasets.files.reading import PARQUET_SUFFIXES

DELTA_LOG = "_delta_log"
# Their folders hold deleted rows too, which only their own readers can tell.
OTHER_TABLE_FORMATS = {"Hudi": r"(^|/)\.hoodie/", "Iceberg": r"(^|/)metadata/[^/]*\.metadata\.json$"}
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
ROWS_PER_READ = 65_536

# Says which of some names not to read.
Unread = Callable[[str], bool]


@dataclass(frozen=True)
class Part:
    """One file of a table. Nothing opens it until it is read."""

    # What its place says of all its rows, as year=2024 does.
    partition: Mapping[str, Any]
    read: Callable[[Unread], Iterator[pa.Table]]


@dataclass(frozen=True)
class Place:
    address: str
    system: fs.FileSystem
    path: str

    @classmethod
    def of(cls, address: str) -> "Place":
        if not scheme_of(address):
            return cls(address, fs.LocalFileSystem(), absolute(address).replace(os.sep, "/"))
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        uri = address
        if scheme_of(address) == "s3" and region and "region=" not in address:
            # Without one in the URL, Arrow would ask Amazon for the bucket's region.
            uri += f"{'&' if '?' in address else '?'}region={region}"
        system, path = fs.FileSystem.from_uri(uri)
        return cls(address, system, path.rstrip("/"))

    def files(self) -> list[str]:
        """The one that it names, or all that lie in the folders or fit the pattern. Empty if there is none."""
        kind = self.system.get_file_info(self.path).type
        if kind == fs.FileType.File:
            return [self.path]
        if kind == fs.FileType.NotFound and "*" not in self.path:
            return []
        is_a_folder = kind == fs.FileType.Directory
        root = self.path if is_a_folder else self.path.partition("*")[0].rpartition("/")[0]
        is_deep = is_a_folder or "/" in self.path.partition("*")[2] or not PurePosixPath(self.path).suffix
        listed = self.system.get_file_info(fs.FileSelector(root, recursive=is_deep, allow_not_found=True))
        paths = sorted(info.path for info in listed if info.is_file)
        if is_a_folder:
            return paths
        return [path for path in paths if fits_pattern(path, self.path)]

    def below(self, path: str) -> str:
        """The part of a file's path that the address leaves open."""
        root = (
            self.path if path.startswith(f"{self.path}/") else self.path.partition("*")[0].rpartition("/")[0]
        )
        return path[len(root) + 1 :]

    @property
    def is_delta(self) -> bool:
        return self.system.get_file_info(f"{self.path}/{DELTA_LOG}").type == fs.FileType.Directory


def data_files(place: Place, files: Sequence[str]) -> list[str]:
    """Without what writers leave beside them, such as _SUCCESS. Beside Parquet files, all else is such."""
    inner = [place.below(path) for path in files]
    for name, pattern in OTHER_TABLE_FORMATS.items():
        if any(re.search(pattern, path) for path in inner):
            raise InputError(
                f"It is a table of {name}, whose folder holds deleted rows too. Export it, or query it."
            )
    # An object store may refuse to say what lies above.
    above = PurePosixPath(place.path).parents if isinstance(place.system, fs.LocalFileSystem) else ()
    is_inside = any(Place("", place.system, str(folder)).is_delta for folder in above)
    if is_inside or any(DELTA_LOG in path.split("/") for path in inner):
        raise InputError(
            "It holds files of a Delta table, deleted rows among them. Name that table's own folder."
        )
    shown = [
        path for path, own in zip(files, inner, strict=True) if not re.search(r"(^|/)(\.|_[^/=]*(/|$))", own)
    ]
    return [path for path in shown if path.lower().endswith(PARQUET_SUFFIXES)] or shown


def parquet_parts(place: Place, files: Sequence[str]) -> list[Part]:
    """A partition's values are whole numbers if they all are. A leading zero marks a code."""
    folders = [re.findall(r"([^/=]+)=([^/]*)/", place.below(path)) for path in files]
    values = pd.DataFrame(
        [{unquote(key): unquote(value) for key, value in own} for own in folders], dtype=object
    )
    values = values.where(values.notna() & (values != HIVE_NULL), None)
    for name, texts in values.items():
        if texts.dropna().str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
            values[name] = pd.Series([text and int(text) for text in texts], dtype=object)
    return [
        Part(values.iloc[number].to_dict(), partial(_read_parquet, place.system, path))
        for number, path in enumerate(files)
    ]


def _read_parquet(system: fs.FileSystem, path: str, is_unread: Unread) -> Iterator[pa.Table]:
    """Arrow's scanner would read far ahead."""
    with system.open_input_file(path) as stored:
        file = parquet.ParquetFile(stored, pre_buffer=False, buffer_size=1 << 20)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        # A name that repeats cannot be asked for.
        wanted = [name for name in names if not is_unread(name)] if len(set(names)) == len(names) else None
        if not file.metadata.num_rows:
            yield _with_blanks(file.read(wanted), names)
        for batch in file.iter_batches(ROWS_PER_READ, columns=wanted):
            yield _with_blanks(pa.Table.from_batches([batch]), names)


def delta_parts(place: Place) -> list[Part]:
    """Only the files that its log counts."""
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise InputError('It is a Delta table, which needs an extra: pip install "cbsel[delta]".') from None
    from pyarrow.dataset import get_partition_keys

    table = DeltaTable(place.address if scheme_of(place.address) else place.path)
    rows, keys = table.to_pyarrow_dataset(), table.metadata().partition_columns

    def read(fragment: Any, is_unread: Unread) -> Iterator[pa.Table]:
        wanted = [name for name in rows.schema.names if not is_unread(name)]
        for batch in fragment.to_batches(rows.schema, wanted, batch_size=ROWS_PER_READ, batch_readahead=1):
            yield _with_blanks(pa.Table.from_batches([batch]), rows.schema.names)

    fragments = sorted(rows.get_fragments(), key=lambda fragment: fragment.path)
    known = [get_partition_keys(fragment.partition_expression) for fragment in fragments]
    return [
        Part({key: own.get(key) for key in keys}, partial(read, fragment))
        for own, fragment in zip(known, fragments, strict=True)
    ]


def _with_blanks(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """A column that was not read keeps its name and its place, and takes no memory."""
    if len(set(names)) < len(names):
        return table
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table({name: columns[name] if name in columns else pa.nulls(table.num_rows) for name in names})
