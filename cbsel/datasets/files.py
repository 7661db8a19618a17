"""Opens a table file of any supported format, with its cells as they were stored."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from python_calamine import CalamineError, CalamineWorkbook

from cbsel.core.encoding import label_text
from cbsel.core.errors import InputError
from cbsel.core.memory import check_fits_in_memory
from cbsel.core.wording import listing, suggestion
from cbsel.datasets import layout
from cbsel.datasets.delimited import read_delimited
from cbsel.datasets.options import DatasetOptions

PARQUET_SUFFIXES = (".parquet", ".pq")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# A workbook is compressed, and each cell becomes a Python object.
EXCEL_EXPANSION = 10


@dataclass
class RawTable:
    frame: pd.DataFrame
    # None unless the file is delimited text.
    separator: str | None = None


def read_file(path: Path, options: DatasetOptions, expected: Collection[str]) -> RawTable:
    """`expected` names help to tell the header from a title."""
    if not path.is_file():
        siblings = [other.name for other in path.parent.glob("*") if other.is_file()]
        hint = suggestion(path.name, siblings)
        cause = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}. {hint if hint.startswith('Did') else 'Check the path.'}")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return RawTable(_read_parquet(path))
    if path.suffix.lower() in EXCEL_SUFFIXES:
        return RawTable(_read_excel(path, options, expected))
    return RawTable(*read_delimited(path, options, expected))


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        with parquet.ParquetFile(path) as file:
            layout.check_width(file.metadata.num_columns)
            check_fits_in_memory(path.name, 8 * file.metadata.num_rows * file.metadata.num_columns)
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path.name} cannot be read as Parquet ({error}). Check that it is whole."
        ) from None
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    # Whole numbers stay whole beside missing values, and categories stay categories.
    frame = table.to_pandas(
        ignore_metadata=True,
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
    )
    return layout.with_names(frame, [layout.clean_name(name) for name in frame.columns])


def _read_excel(path: Path, options: DatasetOptions, expected: Collection[str]) -> pd.DataFrame:
    check_fits_in_memory(path.name, EXCEL_EXPANSION * path.stat().st_size)
    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in _named_sheets(book.sheet_names, options.sheet)
        }
    except (CalamineError, OSError) as error:
        raise InputError(
            f"{path.name} cannot be read as a workbook ({error}). Save it again as .xlsx."
        ) from None
    skipped = (options.header_row or 1) - 1
    tops = {
        name: [[label_text(cell) for cell in row] for row in rows[skipped : skipped + layout.TOP_ROWS]]
        for name, rows in sheets.items()
    }
    used = [name for name, top in tops.items() if any(map(layout.filled, top))]
    if not used:
        raise InputError(f"{path.name} is empty. Check dataset.sheet and dataset.header_row.")
    places = {name: 0 if options.header_row else layout.find_header(tops[name], expected) for name in used}
    fitting = [name for name in used if set(expected) & set(map(layout.clean_name, tops[name][places[name]]))]
    sheet, *others = fitting or used
    if others:
        raise InputError(
            f"{path.name} has tables on the sheets {listing(fitting or used)}. Set dataset.sheet."
        )
    header, rows = tops[sheet][places[sheet]], sheets[sheet][skipped + places[sheet] + 1 :]
    cells = [[_excel_cell(cell) for cell in row] for row in rows]
    return layout.named(pd.DataFrame(cells, columns=range(len(header)), dtype=object), header)


def _excel_cell(cell: object) -> object:
    if isinstance(cell, str):
        return cell.strip() or None
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _named_sheets(names: list[str], wanted: str | None) -> list[str]:
    if wanted is None:
        return names
    if wanted in names:
        return [wanted]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return [names[int(wanted) - 1]]
    raise InputError(
        f"dataset.sheet={wanted} is not a sheet (numbers start at 1). {suggestion(wanted, names)}"
    )
