"""Writes a table in the format that its file's name asks for."""

import contextlib
import io
import math
from decimal import Decimal
from pathlib import Path
from typing import Literal

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.files import replacing
from cbsel.datasets.files.reading import PARQUET_SUFFIXES

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767
# Excel keeps 15 digits and no infinity, so longer whole numbers and infinities become text.
EXCEL_EXACT = 10**15
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}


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


def write_table(frame: pd.DataFrame, path: Path, separator: str = ",") -> None:
    kind = format_to_write(path)
    with replacing(path) as partial:
        if kind == "parquet":
            frame.to_parquet(partial, index=False)
        elif kind == "excel":
            partial.write_bytes(_workbook(frame))
        else:
            compression = {"method": _COMPRESSIONS.get(path.suffix.lower())}
            if compression["method"] == "zip":
                compression["archive_name"] = path.stem
            separator = "\t" if _unpacked_suffix(path) == ".tsv" else separator
            frame.to_csv(partial, sep=separator, index=False, compression=compression)


def _unpacked_suffix(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in _COMPRESSIONS else path).suffix.lower()


def _workbook(frame: pd.DataFrame) -> bytes:
    # Imported here, since openpyxl is slow to load.
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils.exceptions import IllegalCharacterError

    if len(frame) > EXCEL_ROWS or frame.shape[1] > EXCEL_COLUMNS:
        raise InputError("The table is larger than an Excel sheet. Write .csv or .parquet.")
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
