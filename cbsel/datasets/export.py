"""Some columns of a file with their values untouched: as they were written, or with types."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cbsel.core.dtypes import kind_of
from cbsel.core.findings import unheard
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.files.writing import format_to_write
from cbsel.datasets.missing_codes import by_column
from cbsel.datasets.numbers import Readings
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.schema import Schema


def cells_for(path: Path, raw: RawTable, schema: Schema, options: DatasetOptions) -> pd.DataFrame:
    """A text file gets the cells as they were written, and a typed one what `typed` gives."""
    kind = format_to_write(path)
    frame = raw.frame if kind == "text" else typed(raw, schema, options)
    if kind == "excel":
        # A sheet's column may mix dates with remarks, and each cell keeps its type.
        dated = {name: cells for name, cells in raw.frame.items() if _dates_among(cells).any()}
        frame = pd.DataFrame(dict(frame.items()) | dated)
    return frame


def typed(raw: RawTable, schema: Schema, options: DatasetOptions) -> pd.DataFrame:
    """Numbers where the cells are numbers, and `category` for the categorical features that are text."""
    # A sentinel such as -999 is a value to hand on; a word for missing cannot stay among numbers.
    words = {
        pattern: [text for text in codes if not Readings.of(pa.array([text])).is_number[0]]
        for pattern, codes in by_column(options.na_values).items()
    }
    words = {pattern: texts for pattern, texts in words.items() if texts}
    with unheard():
        parsed = replace(schema, na_values={}, target=None, sources={}).read(
            raw, raw.frame, replace(options, na_values=words), on_fault=lambda name, fault: None
        )
    numbers = {name: column.values for name, column in parsed.items() if column.kind == "numeric"}
    measures = {*schema.of_kind("numeric"), options.target, options.weight, options.exposure}
    for name in numbers.keys() - measures:
        # As numbers, keys such as 1.1 and 1.10 would be one.
        if numbers[name].nunique() < raw.frame[name][numbers[name].notna()].nunique():
            del numbers[name]
    # A typed file may hold a numeric feature as text, such as 12%.
    in_words = {name for name in schema.of_kind("numeric") if kind_of(raw.frame[name]) != "numeric"}
    columns = {}
    for name, cells in raw.frame.items():
        as_text = raw.separator is not None or name in in_words
        columns[name] = _typed_column(cells, numbers.get(name), as_text)
    for name in schema.of_kind("categorical"):
        # Parquet gives categories of numbers back as plain numbers, and long ones rounded.
        if pd.api.types.is_string_dtype(columns[name]):
            levels = columns[name].to_numpy(object, na_value=None).tolist()
            columns[name] = pd.Series(levels, columns[name].index, dtype="category")
    return pd.DataFrame(columns)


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
