"""Reads CSV and its relatives into columns of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.memory import bytes_to_read, check_fits_in_memory
from cbsel.core.wording import counted, listing
from cbsel.datasets.files import layout
from cbsel.datasets.files.header import find_header, header_place, holds_any
from cbsel.datasets.files.text import utf8_blocks
from cbsel.datasets.options import DatasetOptions

SEPARATORS = (",", ";", "\t", "|")
_DIGITS = re.compile(r" *-?[\d.,]+ *")
_EMPTY = pa.scalar("")
_CHUNK = 1 << 21
_ONE_BLOCK = 1 << 26
BLOCK_BYTES = 1 << 25
# The top of the file is judged from this much text, or from its first rows if those are longer.
_TOP_CHARACTERS = 1 << 20


def read_delimited(
    path: Path, options: DatasetOptions, expected: Collection[str]
) -> Iterator[tuple[pd.DataFrame, str]]:
    """For each block of the file: the cells as text without padding, empty ones missing; and the separator."""
    blocks = utf8_blocks(path, options.encoding, None if options.transpose else BLOCK_BYTES, options.escape)
    separator = options.separator
    if separator == "whitespace":
        blocks, separator = map(_single_spaced, blocks), " "
    content = next(blocks)
    top = _top_lines(content)
    skipped = (options.header_row or 1) - 1
    if not "".join(top[skipped:]).strip():
        remedy = "Lower dataset.header_row" if skipped else "Give a file with a header and rows"
        raise InputError(
            f"{path.name} is empty{f' from line {skipped + 1} on' if skipped else ''}. {remedy}."
        )
    separator = separator or _find_separator(top[skipped:], expected, path.name, options)
    rows, ends = _parse(top[skipped:], separator, options.escape)
    if not any(map(layout.filled, rows)):
        raise InputError(f"{path.name} has only empty cells. Give a file with a header and rows.")
    place = header_place(rows, ends, options, expected)
    header, start = (rows[place], skipped + ends[place]) if place >= 0 else ([], 0)
    width = max(map(len, rows)) if options.short_rows else _body_width(header, rows[place + 1 :])
    layout.check_width(width)
    read, file = _read_short_rows if options.short_rows else _read_body, _File(path.name)
    for number, block in enumerate(chain([content], blocks)):
        lines = block.count(b"\n")
        check_fits_in_memory(path.name, bytes_to_read(len(block), lines, width), len(block))
        body = read(block, 0 if number else start, separator, options.escape, width, file)
        yield _named(body, header if place >= 0 else None, path.name, start, options, expected), separator
        file = _File(path.name, file.lines_above + lines)


@dataclass(frozen=True)
class _File:
    name: str
    # Those of its earlier blocks.
    lines_above: int = 0


def _named(
    body: pd.DataFrame,
    given: list[str] | None,
    file: str,
    line: int,
    options: DatasetOptions,
    expected: Collection[str],
) -> pd.DataFrame:
    header, width = given or [], body.shape[1]
    if header and width > len(header) and body.iloc[:, len(header) :].notna().any(axis=None):
        labels = body.iloc[:, 0]
        if width > len(header) + 1 or not labels.is_unique or labels.str.contains(r"^-?\d*[.,]\d+$").any():
            raise InputError(
                f"{file} has {counted(len(header), 'name')} on line {line} but {width} cells in its rows. "
                "Name every column, or set dataset.header_row or dataset.separator, such as whitespace."
            )
        warn(
            "layout",
            f"Each row has one cell more than the header, so the first, as in {labels.iloc[0]!r}, is its "
            "label.",
        )
        header, body = (["", *header], body) if options.transpose else (header, body.iloc[:, 1:])
    names = (header + [""] * width)[: body.shape[1]] if given is not None else None
    frame = layout.table_below(names, body, options, expected)
    return frame.astype(pd.ArrowDtype(pa.string())) if options.transpose else frame


def _single_spaced(content: bytearray) -> bytearray:
    """One space between cells, and none around a line. Spaces in quotes stay."""
    whole = pa.scalar(pa.py_buffer(content).to_pybytes(), pa.large_binary())
    spaced = pc.replace_substring_regex(whole, r'[ \t]*("[^"]*"\S*|\S+)[ \t]*', r"\1 ")
    return bytearray(pc.replace_substring(spaced, " \n", "\n").as_buffer())


def _top_lines(content: bytearray) -> list[str]:
    lines: list[str] = []
    for line in islice(re.finditer(b"[^\n]*\n", content), 5 * layout.TOP_ROWS):
        lines.append(line.group().decode())
        if line.end() > _TOP_CHARACTERS and len(lines) > 20:
            break
    return lines


def _parse(lines: list[str], separator: str, escape: str | None) -> tuple[list[list[str]], list[int]]:
    """The top rows, and the number of the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, escapechar=escape, skipinitialspace=separator != " ")
    rows, ends = [], []
    try:
        for row in islice(reader, layout.TOP_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        # Split by a wrong separator, a long line is one oversized cell.
        pass
    return rows, ends


def _find_separator(lines: list[str], expected: Collection[str], file: str, options: DatasetOptions) -> str:
    """The separator that reveals the expected names, and then gives the most rows the header's width."""

    def merit(separator: str) -> tuple[bool, float]:
        rows = [row for row in _parse(lines, separator, options.escape)[0] if layout.filled(row)]
        if not rows or max(map(len, rows)) < 2:
            return False, 0
        place = find_header(rows, expected)
        header = rows[place]
        agreeing = sum(len(row) == len(header) for row in rows[place:]) / len(rows) if len(header) > 1 else 0
        return len(header) > 1 and holds_any(header, expected), agreeing

    merits = {separator: merit(separator) for separator in SEPARATORS}
    best = [separator for separator in SEPARATORS if merits[separator] == max(merits.values())]
    if len(best) > 1 and merits[best[0]][1]:
        raise InputError(
            f"{file} splits equally well on {listing(best)}. Set dataset.separator to one of them."
        )
    return best[0]


def _body_width(header: list[str], rows: list[list[str]]) -> int:
    """The header's width, unless the header or the rows alone end in separators."""
    widths = Counter(len(row) for row in rows if layout.filled(row) > 1)
    usual = widths.most_common(1)[0][0] if widths else len(header) or 1
    return len(header) if layout.filled(header[usual:]) else usual


def _read_short_rows(
    content: bytearray, skip: int, separator: str, escape: str | None, width: int, file: _File
) -> pd.DataFrame:
    """Arrow can only skip or refuse a short line, and pandas fills it up."""
    body = io.BytesIO(content[_after_lines(content, skip) :])
    try:
        cells = pd.read_csv(
            body, sep=separator, escapechar=escape, names=range(width), dtype=str, na_filter=False
        )
    except pd.errors.ParserError as error:
        raise InputError(
            f"{file.name} cannot be parsed below its header ({str(error).strip()}). Mend that line."
        ) from None
    return _as_frame(
        pa.Table.from_pandas(cells).cast(pa.schema((str(place), pa.string()) for place in cells)).columns
    )


def _after_lines(content: bytearray, count: int) -> int:
    start = 0
    for _ in range(count):
        start = content.index(b"\n", start) + 1
    return start


def _read_body(
    content: bytearray, skip: int, separator: str, escape: str | None, width: int, file: _File
) -> pd.DataFrame:
    notes: list[str] = []
    ragged: list[Any] = []

    def on_other_width(row: Any) -> str:
        cells = next(iter(_parse([row.text], separator, escape)[0]), [])
        if not layout.filled(cells):
            return "skip"
        is_note = layout.filled(cells) == 1 and layout.filled(cells[:1]) and "\n" not in row.text
        notes.append(row.text) if is_note else ragged.append(row)
        return "skip" if is_note else "error"

    start = _after_lines(content, skip)
    names = [str(place) for place in range(width)]
    if start == len(content):
        return pd.DataFrame(columns=names, dtype=pd.ArrowDtype(pa.string()))
    # Small blocks parse a large file twice as fast. In one block, an open quote can be traced to its line.
    block = _CHUNK + 1024 * width if len(content) > _ONE_BLOCK else _ONE_BLOCK
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(content).slice(start)),
            arrow_csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=separator,
                escape_char=escape or False,
                newlines_in_values=True,
                invalid_row_handler=on_other_width,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(
                f"{file.name} cannot be parsed ({error}). Check its quotes and separator."
            ) from None
        raise _ragged(ragged[0], width, separator, _place(content, ragged[0].text, file)) from None
    _refuse_open_quote(table, separator, content, file)
    if notes:
        warn(
            "layout",
            f"Skipped {counted(len(notes), 'line')} holding one cell: "
            f"{listing(note[:60] for note in notes)}.",
        )
    columns = table.columns
    del table
    return _as_frame(columns)


def _ragged(row: Any, width: int, separator: str, place: str) -> InputError:
    keys = "dataset.separator or dataset.header_row"
    if '\\"' in row.text:
        keys = "'dataset.escape=\\' if a backslash marks the quotes inside cells"
    elif row.actual_columns < width:
        keys = f"dataset.short_rows=true if lines leave out their empty last cells, or {keys}"
    return InputError(
        f"{place} has {counted(row.actual_columns, 'cell')}, not {width}. Mend it (quote cells that hold "
        f"{separator!r}, close any open quote), or set {keys}."
    )


def _as_frame(columns: list[pa.ChunkedArray]) -> pd.DataFrame:
    # One column at a time, so that a large table is never held twice.
    for place, column in enumerate(columns):
        columns[place] = pd.arrays.ArrowExtensionArray(_trimmed(column))
    return pd.DataFrame(dict(enumerate(columns)), copy=False)


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    # As signed bytes, all whitespace sorts below the quote, so a column of plain numbers is not copied.
    if any(
        np.frombuffer(chunk.buffers()[2], np.int8).min(initial=127) <= ord('"') for chunk in column.chunks
    ):
        column = pc.utf8_trim_whitespace(column)
        if pc.any(pc.starts_with(column, '"')).as_py():
            # The parser takes a quote that follows padding for part of the cell.
            column = pc.replace_substring_regex(column, '^"([^"]*)"$', r"\1")
    empty = pc.equal(column, _EMPTY)
    return pc.if_else(empty, None, column) if pc.any(empty).as_py() else column


def _refuse_open_quote(table: pa.Table, separator: str, content: bytearray, file: _File) -> None:
    """A quote left open in the last column swallows whole rows without changing any row's width."""
    width, last, position = table.num_columns, table.column(table.num_columns - 1), 0
    for row in np.flatnonzero(pc.match_substring(last, "\n")) if width > 1 else ():
        cell = last[row].as_py()
        first, *later = cell.strip("\n").split("\n")
        if not later or any(line.count(separator) < width - 1 for line in later):
            continue
        # Text over several lines, such as an address, is closed properly and is unlike the row that holds it.
        position = content.find(b'"%b"' % cell.replace('"', '""').encode(), position)
        own, taken = [column[row].as_py() for column in table.columns[:-1]], later[0].split(separator)
        numeric = [bool(_DIGITS.fullmatch(text)) for text in own]
        alike = any(numeric) and numeric == [bool(_DIGITS.fullmatch(text)) for text in taken[: width - 1]]
        if position < 0 or alike:
            where = _place(content, f'"{first}\n', file)
            raise InputError(
                f"{where} opens a quote that takes in the rows below it. Close or remove the quote."
            )


def _place(content: bytearray, text: str, file: _File) -> str:
    found = content.find(b"\n" + text.encode() + b"\n") + 1 or content.find(text.encode())
    line = content.count(b"\n", 0, max(found, 0)) + 1 + file.lines_above
    return f"Line {line:,} of {file.name} ({text.splitlines()[0][:40]!r})"
