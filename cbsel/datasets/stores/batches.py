"""Any table as a series of batches of like size, whose rows are numbered through."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals
from pyarrow import fs

from cbsel.core.addresses import WEB_SCHEMES, is_database, scheme_of, title_of
from cbsel.core.errors import InputError
from cbsel.core.passwords import first_cause, whole_url
from cbsel.core.wording import listing
from cbsel.datasets.files import layout
from cbsel.datasets.files.reading import (
    RawTable,
    file_batches,
    from_arrow,
    is_parquet,
    no_such_file,
    with_usual_types,
)
from cbsel.datasets.filters import passing
from cbsel.datasets.names import clean_name
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.stores.databases import query_batches
from cbsel.datasets.stores.lakes import Part, Place, Unread, data_files, delta_parts, parquet_parts

# A table of under this many cells is one batch, however many files it has.
CELLS_PER_BATCH = 4_000_000
BLANK = pd.ArrowDtype(pa.null())


@dataclass
class Batches:
    """Each pass over it reads the table again. Partitions that `dataset.rows` rules out are never opened."""

    address: str
    options: DatasetOptions
    # Names that help to tell a header from a title.
    expected: Sequence[str] = ()
    is_unread: Unread = lambda name: False
    # Once it has been read: a row for each partition, opened or not.
    partitions: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __iter__(self) -> Iterator[RawTable]:
        first = 1
        for batch in self._unnumbered():
            yield replace(batch, frame=batch.frame.set_axis(pd.RangeIndex(first, first + len(batch.frame))))
            first += len(batch.frame)

    def _unnumbered(self) -> Iterator[RawTable]:
        address = self.address
        if scheme_of(address) in WEB_SCHEMES:
            raise InputError(
                "cbsel does not read web addresses. Download the file, or use its s3:// or gs:// URL."
            )
        if self.options.query and not is_database(address):
            raise InputError(f"dataset.query is for a database, and {title_of(address)} is none. Remove it.")
        if is_database(address):
            with self._naming_the_cause():
                yield from self._from_arrow(query_batches(whole_url(address), self.options.query))
            return
        with self._naming_the_cause():
            place = Place.of(whole_url(address))
            files = [] if place.is_delta else place.files()
            files = files if files == [place.path] else data_files(place, files) if files else []
            if place.is_delta or (files and all(map(self._is_parquet, files, [place] * len(files)))):
                parts = delta_parts(place) if place.is_delta else parquet_parts(place, files)
                yield from self._from_arrow(self._read(parts))
                return
        if not files:
            raise no_such_file(address)
        if files != [place.path] and "*" not in address:
            raise InputError(
                f"{address} is a folder without Parquet files. Name a file in it, or a pattern such as *.csv."
            )
        for path in files:
            with self._naming_the_cause(), _on_this_machine(place, path) as file:
                yield from file_batches(file, self.options, self.expected)

    @staticmethod
    def _is_parquet(path: str, place: Place) -> bool:
        """Hive's parts have no suffix."""
        return is_parquet(path) or (path != place.path and not PurePosixPath(path).suffix)

    def _read(self, parts: Sequence[Part]) -> Iterator[pa.Table]:
        self.partitions = pd.DataFrame([part.partition for part in parts], dtype=object)
        rows = {name: own for name, own in (self.options.rows or {}).items() if name in self.partitions}
        for part, is_wanted in zip(parts, passing(self.partitions, rows, self.options), strict=True):
            for table in part.read(lambda name: self.is_unread(clean_name(name))) if is_wanted else ():
                for name in [name for name in part.partition if name not in table.column_names]:
                    table = table.append_column(name, pa.repeat(part.partition[name], table.num_rows))
                yield table

    def _from_arrow(self, tables: Iterable[pa.Table]) -> Iterator[RawTable]:
        waiting: list[pd.DataFrame] = []
        for table in tables:
            layout.check_width(table.num_columns)
            names, frame = list(map(clean_name, table.column_names)), with_usual_types(from_arrow(table))
            if self.options.transpose:
                waiting.append(frame.set_axis(names, axis=1))
                continue
            waiting.append(layout.with_names(frame, names))
            if sum(own.size for own in waiting) >= CELLS_PER_BATCH:
                yield RawTable(joined(waiting))
                waiting = []
        if waiting and self.options.transpose:
            whole = pd.concat(waiting)
            yield RawTable(layout.table_below(list(whole), whole, self.options, self.expected))
        elif waiting:
            yield RawTable(joined(waiting))

    @contextlib.contextmanager
    def _naming_the_cause(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(
                str(error).replace("It ", f"{title_of(self.address)} ", str(error).startswith("It "))
            ) from None
        except (MemoryError, Warning):
            raise
        except Exception as error:  # Each driver and file system has its own types.
            raise InputError(f"{title_of(self.address)} cannot be read: {first_cause(error)}") from None


@contextlib.contextmanager
def _on_this_machine(place: Place, path: str) -> Iterator[Path]:
    if isinstance(place.system, fs.LocalFileSystem):
        yield Path(path)
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, PurePosixPath(path).name)
        fs.copy_files(path, str(copy), source_filesystem=place.system)
        yield copy


def blank(index: pd.Index) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.nulls(len(index))), index)


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One below the other. A column that some lack is empty there, and categories stay categories."""
    if all(frame.dtypes.equals(frames[0].dtypes) for frame in frames):
        return pd.concat(frames) if len(frames) > 1 else frames[0]
    names = list(dict.fromkeys(name for frame in frames for name in frame))
    narrowest = min((frame.columns for frame in frames), key=len)
    if len(narrowest) <= len(names) / 2:
        raise InputError(
            f"The files hold different tables: one has only {listing(narrowest)}, of {len(names)} columns. "
            "Name those of one table, as with a pattern."
        )
    index, columns = frames[0].index.append([frame.index for frame in frames[1:]]), {}
    for name in names:
        pieces = [frame[name] if name in frame else blank(frame.index) for frame in frames]
        is_empty = [piece.isna().all() for piece in pieces]
        typed = pieces[is_empty.index(False) if False in is_empty else 0]
        pieces = [
            typed.iloc[:0].reindex(piece.index) if empty else piece
            for piece, empty in zip(pieces, is_empty, strict=True)
        ]
        is_category = all(isinstance(piece.dtype, pd.CategoricalDtype) for piece in pieces)
        columns[name] = (
            union_categoricals(pieces, ignore_order=True) if is_category else pd.concat(pieces).array
        )
    return pd.DataFrame(columns, index, copy=False).set_axis(pd.Index(list(columns), dtype=object), axis=1)
