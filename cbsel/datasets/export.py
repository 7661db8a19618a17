"""Writes chosen columns of a table with their values untouched."""

import contextlib
import io
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cbsel.core.encoding import kind_of
from cbsel.core.errors import InputError
from cbsel.core.files import refuse_inputs, replacing
from cbsel.core.wording import listing, suggestion
from cbsel.datasets.files.reading import PARQUET_SUFFIXES, RawTable, read_file
from cbsel.datasets.numbers import Readings
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.detection import CellReader

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767
# Excel keeps 15 digits and no infinity, so longer whole numbers and infinities become text.
EXCEL_EXACT = 10**15
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}


def reduce_file(
    source: Path, output: Path, options: DatasetOptions, required: Sequence[str], if_present: Sequence[str]
) -> pd.DataFrame:
    """Write the named columns of `source`, in its order, and return them."""
    refuse_inputs([output], [source], "Give -o another name.")
    frame, raw = _read_columns(source, options, required, if_present)
    if not frame.shape[1]:
        raise InputError(
            "The run selected no feature, so there is nothing to write. Name a column with --id."
        )
    _write_table(frame, raw, output, options)
    return frame


def read_reduced(
    source: Path, options: DatasetOptions, required: Sequence[str], if_present: Sequence[str]
) -> pd.DataFrame:
    """What `reduce_file` would write to a typed format."""
    frame, raw = _read_columns(source, options, required, if_present)
    return _typed(frame, raw, options).reindex(frame.index).reset_index(drop=True)


def chosen_places(
    names: Sequence[str], required: Sequence[str], if_present: Sequence[str], table: str, remedy: str
) -> list[int]:
    present, wanted = set(names), {*required, *if_present}
    if missing := [name for name in required if name not in present]:
        hint = suggestion(missing[0], sorted(present.difference(required)), remedy)
        raise InputError(f"{table} lacks selected columns: {listing(missing, most=20)}. {hint}")
    return [place for place, name in enumerate(names) if name in wanted]


def _read_columns(
    source: Path, options: DatasetOptions, required: Sequence[str], if_present: Sequence[str]
) -> tuple[pd.DataFrame, RawTable]:
    raw = read_file(source, options, [*required, *if_present])
    remedy = "Add them, or check dataset.header_row, dataset.separator and dataset.transpose."
    places = chosen_places(list(raw.frame.columns), required, if_present, source.name, remedy)
    return raw.frame.iloc[:, places], raw


def _write_table(frame: pd.DataFrame, raw: RawTable, path: Path, options: DatasetOptions) -> None:
    """Text files get the cells as they were written. Typed formats get numbers where the cells are numbers."""
    suffix = path.suffix.lower()
    compression = _COMPRESSIONS.get(suffix)
    kind = Path(path.stem).suffix.lower() if compression else suffix
    if suffix not in (*PARQUET_SUFFIXES, ".xlsx") and kind not in (".csv", ".tsv", ".txt"):
        raise InputError(
            f"Cannot tell the format of {path.name}. End it in .csv, .tsv, .csv.gz, .parquet or .xlsx."
        )
    with replacing(path) as partial:
        if suffix in PARQUET_SUFFIXES:
            _typed(frame, raw, options).to_parquet(partial, index=False)
        elif suffix == ".xlsx":
            # A sheet's column may mix dates with remarks, and each cell keeps its type.
            dated = {name: cells for name, cells in frame.items() if _dates_among(cells).any()}
            partial.write_bytes(_workbook(pd.DataFrame(dict(_typed(frame, raw, options).items()) | dated)))
        else:
            separator = "\t" if kind == ".tsv" else ";" if raw.separator == ";" else ","
            method = {"method": "zip", "archive_name": path.stem} if compression == "zip" else compression
            frame.to_csv(partial, sep=separator, index=False, compression=method)


def _typed(frame: pd.DataFrame, raw: RawTable, options: DatasetOptions) -> pd.DataFrame:
    # A sentinel such as -999 is a value to hand on; a word for missing cannot stay among numbers.
    words = [text for text in options.na_values if not Readings.of(pa.array([text])).is_number[0]]
    numbers = CellReader(raw, replace(options, na_values=words)).sure_numbers()
    as_text = raw.separator is not None
    return pd.DataFrame(
        {name: _typed_column(cells, numbers.get(name), as_text) for name, cells in frame.items()}
    )


def _typed_column(cells: pd.Series, numbers: pd.Series | None, as_text: bool) -> pd.Series:
    if not as_text and cells.dtype != object:
        return cells
    if not as_text and (cells.dropna().map(type).nunique() == 1 or kind_of(cells) == "numeric"):
        return cells.convert_dtypes()
    # A workbook gives a time of midnight as a plain date.
    if cells.notna().any() and _dates_among(cells).equals(cells.notna()):
        return cells.astype("datetime64[us]")
    text = cells.astype("string")
    # A leading zero, or more digits than a float holds, marks a code that a number would alter.
    if numbers is None or text.str.contains(r"^\+?0\d|^-?\d{16,}$").any():
        return text
    whole = text[numbers.notna()].str.fullmatch(r"-?\d+").all()
    return numbers.astype("Int64" if whole else "Float64")


def _dates_among(cells: pd.Series) -> pd.Series:
    if cells.dtype != object:
        return pd.Series(False, cells.index)
    return cells.map(lambda cell: isinstance(cell, date)).astype(bool)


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
