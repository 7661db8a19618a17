"""Reads the sheet of a workbook that holds the table."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from cbsel.core.dtypes import label_text
from cbsel.core.errors import InputError
from cbsel.core.memory import BYTES_PER_OBJECT, bytes_to_read, check_fits_in_memory
from cbsel.core.wording import counted, listing, suggestion
from cbsel.datasets.files import layout
from cbsel.datasets.files.header import find_header, header_place, holds_any
from cbsel.datasets.options import DatasetOptions

MOST_EMPTY_CELLS = 10_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>(?!</)')


def read_workbook(path: Path, options: DatasetOptions, expected: Collection[str]) -> pd.DataFrame:
    try:
        with path.open("rb") as stream:
            _check_book_size(path)
            book = CalamineWorkbook.from_filelike(stream)
        sheets, merges = {}, {}
        for name in _named_sheets(book.sheet_names, options.sheet):
            _check_sheet_size(path, name)
            opened = book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
            sheets[name], merges[name] = opened.to_python(skip_empty_area=False), opened.merged_cell_ranges
    except (CalamineError, OSError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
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
    headers = {
        name: tops[name][0 if options.header_row else find_header(tops[name], expected)] for name in used
    }
    fitting = [name for name in used if holds_any(headers[name], expected)]
    sheet, *others = fitting or used
    if others:
        raise InputError(
            f"{path.name} has tables on the sheets {listing(fitting or used)}. Set dataset.sheet."
        )
    top, rows = tops[sheet], sheets[sheet]
    place = header_place(top, range(1, len(top) + 1), options, expected)
    start = skipped + place + 1
    # A merged cell stores its value only in its first row.
    for (first, column), (last, _) in merges[sheet] or ():
        if first >= start and column < len(top[0]):
            for row in rows[first + 1 : last + 1]:
                row[column] = rows[first][column]
    body = pd.DataFrame(
        [list(map(_cell, row)) for row in rows[start:]], columns=range(len(top[0])), dtype=object
    )
    return layout.table_below(top[place] if place >= 0 else None, body, options, expected)


def _check_book_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        # An .xls file takes about ten bytes for a cell.
        return check_fits_in_memory(path.name, BYTES_PER_OBJECT * path.stat().st_size // 10)
    with zipfile.ZipFile(path) as archive:
        return check_fits_in_memory(
            path.name, bytes_to_read(sum(part.file_size for part in archive.infolist()))
        )


def _check_sheet_size(path: Path, sheet: str) -> None:
    """A sheet takes memory for the whole rectangle that its cells span, however few they are."""
    if not zipfile.is_zipfile(path):
        return
    from openpyxl.utils import column_index_from_string

    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        count = height = width = 0
        with archive.open(_part_of(sheet, archive)) as part:
            while cells := _FILLED_CELL.findall(part.read(1 << 22)):
                letters, rows = map(set, zip(*cells, strict=True))
                count, height = count + len(cells), max(height, *map(int, rows))
                width = max(width, *(column_index_from_string(text.decode()) for text in letters))
    if height * width > MOST_EMPTY_CELLS + 20 * count:
        raise InputError(
            f"Sheet {sheet!r} of {path.name} spans {height:,} rows and {width:,} columns but fills only "
            f"{counted(count, 'cell')}. Delete the stray cells beyond the table, or copy it to a new workbook."
        )
    check_fits_in_memory(path.name, BYTES_PER_OBJECT * height * width)


def _part_of(sheet: str, archive: zipfile.ZipFile) -> str:
    book, links = (
        ElementTree.fromstring(archive.read(part))
        for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    entry = {entry.get("name"): entry for entry in book.iterfind(".//{*}sheet")}[sheet]
    ids = [value for key, value in entry.items() if key.endswith("}id")]
    target = {link.get("Id"): link.attrib["Target"] for link in links}[ids[0]]
    return "xl/" + target.lstrip("/").removeprefix("xl/")


def _cell(cell: object) -> object:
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
