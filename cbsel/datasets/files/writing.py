"""Writes a table in the format that its file's name asks for."""

import bz2
import contextlib
import gzip
import io
import lzma
import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, Literal

import pandas as pd
import pyarrow as pa
from pyarrow import feather, parquet

from cbsel.core.errors import InputError
from cbsel.core.files import replacing
from cbsel.core.wording import listing
from cbsel.datasets.files.reading import PARQUET_SUFFIXES

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767
# Excel keeps 15 digits and no infinity, so longer whole numbers and infinities become text.
EXCEL_EXACT = 10**15
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def format_to_write(path: Path) -> Literal["parquet", "excel", "text"]:
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return "parquet"
    if path.suffix.lower() == ".xlsx":
        return "excel"
    if _unpacked_suffix(path) in (".csv", ".tsv", ".txt"):
        return "text"
    raise InputError(
        f"Cannot tell the format of {path.name}. End it in .csv, .tsv, .csv.gz, .parquet or .xlsx."
    )


def write_batches(frames: Iterable[pd.DataFrame], path: Path, separator: str = ",") -> tuple[int, list[str]]:
    """Returns the count of the rows, and the columns. If a batch fails, nothing is written."""
    kind, rows, columns = format_to_write(path), 0, list[str]()

    def alike() -> Iterator[pd.DataFrame]:
        nonlocal rows, columns
        for frame in frames:
            rows, columns = rows + len(frame), columns or list(frame)
            if kind == "excel" and (rows > EXCEL_ROWS or len(columns) > EXCEL_COLUMNS):
                raise InputError("The table is larger than an Excel sheet. Write .csv or .parquet.")
            if late := [name for name in frame if name not in columns]:
                raise InputError(
                    f"Only later parts of the table have {listing(late)}. Read those parts by themselves."
                )
            yield frame.reindex(columns=columns)

    with replacing(path) as partial:
        if kind == "parquet":
            _write_parquet(alike(), partial)
        elif kind == "excel":
            partial.write_bytes(_workbook(pd.concat(alike())))
        else:
            separator = "\t" if _unpacked_suffix(path) == ".tsv" else separator
            with _packing(partial, path) as file:
                for number, frame in enumerate(alike()):
                    file.write(frame.to_csv(sep=separator, index=False, header=not number).encode())
    return rows, columns


@contextlib.contextmanager
def _packing(partial: Path, path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() != ".zip":
        with _OPENERS.get(path.suffix.lower(), open)(partial, "wb") as file:
            yield file
        return
    with (
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open(path.stem, "w", force_zip64=True) as file,
    ):
        yield file


def _write_parquet(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """A column's type is known only once all its cells are, so the batches wait on disk."""
    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        parts, schemas = [], []
        for number, frame in enumerate(frames):
            table = pa.Table.from_pandas(frame, preserve_index=False)
            parts.append(Path(folder, str(number)))
            schemas.append(table.schema)
            feather.write_feather(table, parts[-1])
        schema = schemas[0]
        if not all(map(schema.equals, schemas)):
            schema = pa.schema(_common([own.field(name) for own in schemas]) for name in schema.names)
        with parquet.ParquetWriter(path, schema) as writer:
            for part in parts:
                writer.write_table(feather.read_table(part, memory_map=False).cast(schema, safe=False))
                part.unlink()


def _common(fields: Sequence[pa.Field]) -> pa.Field:
    try:
        return pa.unify_schemas([pa.schema([own]) for own in fields], promote_options="permissive").field(0)
    except pa.ArrowTypeError:
        return pa.field(fields[0].name, pa.string())


def _unpacked_suffix(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in (*_OPENERS, ".zip") else path).suffix.lower()


def _workbook(frame: pd.DataFrame) -> bytes:
    # Imported here, since openpyxl is slow to load.
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils.exceptions import IllegalCharacterError

    book, content = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet()

    def cell(value: object) -> WriteOnlyCell:
        value = _excel_value(value)
        written = WriteOnlyCell(sheet, value)
        if isinstance(value, str):
            # Otherwise text that starts with = becomes a formula.
            written.data_type = "s"
        return written

    try:
        for row in [frame.columns, *frame.astype(object).itertuples(index=False)]:
            sheet.append([cell(value) for value in row])
        sheet.close()
        book.save(content)
    except (IllegalCharacterError, TypeError, ValueError) as error:
        raise InputError(
            f"Excel cannot hold a value of this table ({error}). Write .csv or .parquet."
        ) from None
    finally:
        # A sheet left open by an error would print a traceback as it is collected.
        with contextlib.suppress(Exception):
            sheet.close()
    return content.getvalue()


def _excel_value(value: object) -> object:
    if isinstance(value, str) and len(value) > EXCEL_CHARACTERS:
        raise ValueError(f"a text has {len(value):,} characters, and a cell takes {EXCEL_CHARACTERS:,}")
    if isinstance(value, int | float) and abs(value) >= EXCEL_EXACT:
        return value if isinstance(value, float) and math.isfinite(value) else str(value)
    if isinstance(value, Decimal) and value != Decimal(f"{value:.15g}"):
        return str(value)
    return None if pd.isna(value) else value
