"""Reads a table's cells as numbers, dates or levels. Stops where a guess could be wrong."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cbsel.core.dtypes import Array, as_floats, kind_of, label_text
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.wording import listing
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.missing_codes import codes_in
from cbsel.datasets.numbers import Readings
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.schema.cells import DistinctCells, with_composed_accents, without_missing_words
from cbsel.datasets.schema.decimal_marks import SAMPLE_CELLS, DecimalMarks
from cbsel.datasets.schema.detection import has_unit_words, kind_of_words, with_worded_numbers

# Beyond this, a float cannot hold every whole number.
EXACT_WHOLE = 2**53
# 1 and 1.0 are one level, but 1,000 may be a thousand.
_WHOLE_WITH_ZEROS = r"^(-?[0-9]+)[.,](?:00?|0000+)$"
DAYS = "days"

# Told the name of a column that cannot be read. If it returns, the column is left out.
OnFault = Callable[[str, InputError], None]


def stop(name: str, fault: InputError) -> None:
    raise fault


def _in_days(durations: pd.Series) -> Parsed:
    return Parsed(durations / pd.Timedelta(days=1), "numeric", DAYS)


class CellReader:
    def __init__(self, raw: RawTable, options: DatasetOptions, learnt_mark: str | None = None) -> None:
        self.raw = raw
        self.options = options
        self.marks = DecimalMarks(raw, options.decimal, learnt_mark)

    def read(
        self,
        names: Iterable[str],
        as_levels: Collection[str] = (),
        as_numbers: Mapping[str, str | None] | None = None,
        on_fault: OnFault = stop,
    ) -> dict[str, Parsed]:
        """`as_numbers` gives the columns that a schema knows for numbers, each with its unit.

        Any column may prove the decimal mark of the others, so written numbers get their values in a second pass.
        """
        levels = set(as_levels)
        first_pass: dict[str, Parsed | DistinctCells] = {}
        for name in names:
            try:
                if as_numbers and name in as_numbers:
                    first_pass[name] = self._known_numbers(name, as_numbers[name])
                else:
                    first_pass[name] = self._detected(name, name in levels)
            except InputError as fault:
                on_fault(name, fault)
        parsed = {}
        for name, column in first_pass.items():
            try:
                parsed[name] = column if isinstance(column, Parsed) else self._written_numbers(name, column)
            except InputError as fault:
                on_fault(name, fault)
        self.marks.warn_of_lists()
        return parsed

    def _detected(self, name: str, as_levels: bool) -> Parsed | DistinctCells:
        stored = self.raw.frame[name]
        kind = kind_of(stored)
        if stored.dtype.kind == "m" and self.options.event and name == self.options.target:
            return _in_days(stored)
        if kind == "numeric":
            numbers = self._numbers(name, as_floats(stored))
            if as_levels or self._loses_digits(name, numbers):
                # Long identifiers differ beyond a float's digits, so levels keep the stored values.
                return Parsed(stored.where(numbers.values.notna()), "categorical")
            return numbers
        if kind == "date" and as_levels:
            return Parsed(stored, "categorical")
        if kind != "categorical":
            return Parsed(stored, kind)

        text = self._text(name, stored)
        is_category = isinstance(stored.dtype, pd.CategoricalDtype)
        if as_levels or (is_category and name not in (self.options.target, *self.options.numeric)):
            return self._texts(pc.replace_substring_regex(text, _WHOLE_WITH_ZEROS, r"\1"), "categorical")
        if plain := self._plain_numbers(name, text):
            if self._loses_digits(name, plain):
                return self._texts(without_missing_words(text), "categorical")
            return plain
        return self._by_distinct_cells(name, text)

    def _by_distinct_cells(self, name: str, text: pa.ChunkedArray) -> Parsed | DistinctCells:
        cells = DistinctCells.of(text, self.raw.frame.index)
        if name in self.options.numeric:
            cells = cells.with_open_ends()
            cells = cells.with_unit_words() if has_unit_words(cells) else cells
            if cells.words.any() and not cells.numbers.any():
                raise InputError(
                    f"dataset.numeric names {name!r}, which holds no number. Remove it from the list."
                )
            _warn_of_lost_words(name, cells)
        else:
            if not self._holds_classes(name):
                cells = with_worded_numbers(cells)
            if cells.words.any() or not cells.numbers.any():
                # The time's own reader knows more spellings, and names any cell that it cannot read.
                reads_dates = self.options.dates == "parts" and name != self.options.time
                kind = kind_of_words(name, cells, reads_dates)
                return self._texts(without_missing_words(text) if kind == "date" else text, kind)
        _require_one_unit(
            name, cells, "Convert it to one, or list it in dataset.categorical or dataset.drop."
        )
        if not self.marks.may_be_lists(cells.readings):
            self.marks.hear(cells.readings)
        elif cells.readings.proofs() and name not in self.options.drop:
            self.marks.doubt(name)
        return cells

    def _known_numbers(self, name: str, unit: str | None) -> Parsed | DistinctCells:
        stored = self.raw.frame[name]
        if stored.dtype.kind == "m" and unit == DAYS:
            return _in_days(stored)
        if kind_of(stored) == "numeric":
            return self._numbers(name, as_floats(stored))
        text = self._text(name, stored if self.raw.separator else stored.astype(object).map(_with_proven_dot))
        if plain := self._plain_numbers(name, text) or self._plain_numbers(name, _truth_as_digits(text)):
            return plain
        cells = DistinctCells.of(text, self.raw.frame.index)
        if cells.words.any():
            cells = cells.with_open_ends()
            # With the first table's unit, one row is enough to show that it has one.
            worded = cells.with_unit_words()
            has_own_unit = bool(unit) and unit in worded.readings.units
            if has_own_unit or (has_unit_words(cells) and (unit != "" or name in self.options.numeric)):
                cells = worded
        if name in self.options.numeric:
            _warn_of_lost_words(name, cells)
        elif cells.words.any():
            word = cells.readings.first(cells.words)
            raise InputError(
                f"Column {name!r} holds {cells.describe(cells.words)} where the first table has numbers. Mend "
                f'those cells, or read them as missing with "dataset.na_values=[{word[:40]}]".'
            )
        _require_one_unit(name, cells, "Convert it to one.")
        self.marks.hear(cells.readings)
        return cells

    def _holds_classes(self, name: str) -> bool:
        options = self.options
        names_classes = options.positive or options.negative or options.task in ("binary", "multiclass")
        return name == options.target and bool(names_classes) and not options.event

    def _loses_digits(self, name: str, numbers: Parsed) -> bool:
        """Whether a feature holds long codes, many of which would become the same number."""
        options = self.options
        values = numbers.values.to_numpy()
        if not np.fmax.reduce(np.abs(values), initial=0) > EXACT_WHOLE:
            return False
        if name in (options.target, options.weight, options.time, *options.numeric):
            return False
        return numbers.values.nunique() < 0.9 * self.raw.frame[name][~np.isnan(values)].nunique()

    def _text(self, name: str, stored: pd.Series) -> pa.ChunkedArray:
        """The cells without padding, and null where they are empty or in `na_values`."""
        na_values = self._na_values(name)
        if self.raw.separator is None:
            codes, distinct = pd.factorize(
                stored.map(str, "ignore") if kind_of(stored) == "unsupported" else stored
            )
            labels = pa.array([label_text(value).strip() for value in distinct], pa.string())
            text = pa.chunked_array([labels.take(pa.array(codes, mask=codes < 0))])
        else:
            text = pa.chunked_array(pa.array(stored.array))
            if not na_values:
                return text
        return pc.if_else(pc.is_in(text, pa.array(["", *na_values])), None, text)

    def _plain_numbers(self, name: str, text: pa.ChunkedArray) -> Parsed | None:
        """The quick way, for a column that Arrow can read as it stands or once missing words are gone."""
        values = _cast(text)
        if values is None and _cast(without_missing_words(text[:SAMPLE_CELLS])) is not None:
            values = _cast(without_missing_words(text))
        if values is None or np.isnan(values).all() or not self.marks.accepts_plain(text):
            return None
        return self._numbers(name, values)

    def _written_numbers(self, name: str, cells: DistinctCells) -> Parsed:
        # An empty cell's code, -1, takes the NaN at the end.
        values = np.append(self.marks.values(name, cells.readings), np.nan)[cells.codes]
        return self._numbers(name, values, unit=next(iter(cells.readings.units), ""))

    def _numbers(self, name: str, values: Array, unit: str = "") -> Parsed:
        if na_values := self._na_values(name):
            values = np.where(np.isin(values, _as_numbers(na_values)), np.nan, values)
        return Parsed(pd.Series(values, index=self.raw.frame.index, copy=False), "numeric", unit)

    def _na_values(self, name: str) -> tuple[str, ...]:
        if not self.options.na_values:
            return ()
        return tuple(text.strip() for text in codes_in(name, self.options.na_values))

    def _texts(self, text: pa.ChunkedArray, kind: str) -> Parsed:
        cells = pd.arrays.ArrowExtensionArray(with_composed_accents(text))
        return Parsed(pd.Series(cells, index=self.raw.frame.index), kind)


@lru_cache
def _as_numbers(texts: tuple[str, ...]) -> Array:
    return Readings.of(pa.array(texts)).either


def _cast(text: pa.ChunkedArray) -> Array | None:
    try:
        if len(text) > SAMPLE_CELLS:
            # A failed cast is slow, so a few cells go first.
            pc.cast(text[:20], pa.float64())
        return pc.cast(text, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _with_proven_dot(cell: object) -> object:
    """A stored 1.234 among words must not be read as the text 1.234, which may be over a thousand."""
    if isinstance(cell, float | np.floating | Decimal) and math.isfinite(cell) and cell % 1:
        return f"{float(cell):.17e}"
    return cell


def _truth_as_digits(text: pa.ChunkedArray) -> pa.ChunkedArray:
    digit = pc.index_in(pc.utf8_lower(text), pa.array(["false", "true"]))
    return pc.coalesce(pc.cast(digit, text.type), text)


def _warn_of_lost_words(name: str, cells: DistinctCells) -> None:
    if cells.words.any():
        warn("cells", f"In {name!r}, {cells.describe(cells.words)} became missing.", features=[name])


def _require_one_unit(name: str, cells: DistinctCells, remedy: str) -> None:
    if len(cells.readings.units) > 1:
        raise InputError(f"Column {name!r} mixes the units {listing(sorted(cells.readings.units))}. {remedy}")
