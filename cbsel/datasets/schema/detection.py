"""Decides what each column holds: numbers, dates or levels. Stops where a guess could be wrong."""

import contextlib
import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cbsel.core.encoding import as_floats, kind_of, label_text
from cbsel.core.errors import CbselWarning, InputError, warn
from cbsel.core.table import Array
from cbsel.core.wording import counted, listing
from cbsel.datasets.dates import DATE_PATTERN
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.numbers import MISSING_WORDS, Readings
from cbsel.datasets.options import DatasetOptions

# With more distinct numbers than this, words in the same column are strays, not levels.
MOST_NUMBER_LEVELS = 10
SAMPLE_CELLS = 1000
# Beyond this, a float cannot hold every whole number.
EXACT_WHOLE = 2**53
_TICKED_ANSWERS = r"^(?:[1-9]|1[0-9])(?:,(?:[1-9]|1[0-9]))?$"


@dataclass
class Parsed:
    values: pd.Series
    kind: str


@dataclass
class _Pending:
    """A column of numbers that waits for the file's decimal mark."""

    readings: Readings
    codes: Array


class CellReader:
    def __init__(self, raw: RawTable, options: DatasetOptions) -> None:
        self.raw, self.options = raw, options
        self._na_texts = pa.array(["", *(text.strip() for text in options.na_values)])
        self._na_numbers = Readings.of(self._na_texts).either
        self._proofs: set[str] = set()
        # Columns whose commas could be decimal marks or could part ticked answers, as in 1,5.
        self._lists: list[str] = []
        self._point_is_usual = raw.separator == "," or raw.from_python
        # Plain numbers are read at once, unless 1.234 could mean over a thousand.
        self._dots_are_decimal = options.decimal == "." or (options.decimal is None and self._point_is_usual)

    def read(self, names: Iterable[str], as_levels: Iterable[str]) -> dict[str, Parsed]:
        levels = set(as_levels)
        first_pass = {name: self._column(name, name in levels) for name in names}
        parsed = {name: self._settle(name, column) for name, column in first_pass.items()}
        if self._lists and "," not in self._proofs:
            warn(
                f"The commas in {listing(self._lists)} are read as decimal marks. If they part ticked answers, "
                "list such columns in dataset.categorical; if not, set dataset.decimal=, to say so."
            )
        return parsed

    def sure_numbers(self) -> dict[str, pd.Series]:
        """The columns that read as numbers beyond doubt, given all the others."""
        first_pass, found = {}, {}
        with warnings.catch_warnings(action="ignore", category=CbselWarning):
            for name in self.raw.frame.columns:
                with contextlib.suppress(InputError):
                    first_pass[name] = self._column(name, name in self.options.categorical)
            for name, column in first_pass.items():
                with contextlib.suppress(InputError):
                    found[name] = self._settle(name, column)
        return {name: parsed.values for name, parsed in found.items() if parsed.kind == "numeric"}

    def _column(self, name: str, as_levels: bool) -> Parsed | _Pending:
        series = self.raw.frame[name]
        kind = kind_of(series)
        if kind == "numeric":
            numbers = self._numbers(as_floats(series))
            as_levels = as_levels or self._loses_digits(name, numbers)
            # Long identifiers differ beyond a float's digits, so levels keep the stored values.
            return Parsed(series.where(numbers.values.notna()), "categorical") if as_levels else numbers
        if kind != "categorical":
            return Parsed(series, "categorical" if as_levels and kind == "date" else kind)
        text = self._text(series)
        declared_category = isinstance(series.dtype, pd.CategoricalDtype) and name not in self.options.numeric
        if as_levels or (declared_category and name != self.options.target):
            # 1 and 1.0 are one level, but 1,000 may be a thousand.
            return self._levels(pc.replace_substring_regex(text, r"^(-?[0-9]+)[.,](?:00?|0000+)$", r"\1"))
        if plain := self._plain_numbers(text):
            return self._levels(_without_missing_words(text)) if self._loses_digits(name, plain) else plain
        return self._by_distinct_cells(name, text)

    def _loses_digits(self, name: str, numbers: Parsed) -> bool:
        """Whether a feature holds long codes, many of which would become the same number."""
        options, values = self.options, numbers.values.to_numpy()
        if not np.fmax.reduce(np.abs(values), initial=0) > EXACT_WHOLE:
            return False
        if name in (options.target, options.weight, options.time, *options.numeric):
            return False
        return numbers.values.nunique() < 0.9 * self.raw.frame[name][~np.isnan(values)].nunique()

    def _text(self, series: pd.Series) -> pa.ChunkedArray:
        if self.raw.separator is not None:
            text = pa.chunked_array(pa.array(series))
            if not self.options.na_values:
                return text
        else:
            codes, distinct = pd.factorize(series)
            labels = pa.array([label_text(value).strip() for value in distinct], pa.string())
            text = pa.chunked_array([labels.take(pa.array(codes, mask=codes < 0))])
        return pc.if_else(pc.is_in(text, self._na_texts), None, text)

    def _plain_numbers(self, text: pa.ChunkedArray) -> Parsed | None:
        """The quick way, for a column that Arrow can read as it stands or once missing words are gone."""
        values = _cast(text)
        if values is None and _cast(_without_missing_words(text[:SAMPLE_CELLS])) is not None:
            values = _cast(_without_missing_words(text))
        if values is None or np.isnan(values).all():
            return None
        if not self._dots_are_decimal or not self._proofs:
            if self.options.decimal is None and _proves_dot(text[:SAMPLE_CELLS]):
                self._proofs.add(".")
            elif not self._dots_are_decimal and pc.any(pc.match_substring(text, ".")).as_py():
                return None
        return self._numbers(values)

    def _by_distinct_cells(self, name: str, text: pa.ChunkedArray) -> Parsed | _Pending:
        encoded = pc.dictionary_encode(text.combine_chunks())
        readings = Readings.of(encoded.dictionary)
        codes = pc.fill_null(encoded.indices, -1).to_numpy()
        rows = np.bincount(codes[codes >= 0], minlength=len(readings.texts))
        numbers = readings.is_number
        words = ~numbers & ~readings.missing
        if name in self.options.numeric:
            if not rows[numbers].sum() > rows[words].sum():
                worded = readings.with_unit_words()
                if rows[worded.is_number].sum() > 2 * rows[numbers].sum():
                    readings, numbers, words = worded, worded.is_number, words & ~worded.is_number
            if words.any() and not numbers.any():
                raise InputError(
                    f"dataset.numeric names {name!r}, which holds no number. Remove it from the list."
                )
            if words.any():
                warn(f"In {name!r}, {_describe(readings, words, rows, codes)} became missing.")
        elif words.any() or not numbers.any():
            dates = pc.match_substring_regex(readings.texts, DATE_PATTERN).to_numpy(zero_copy_only=False)
            dated = rows[dates].sum() / max(1, rows[~readings.missing].sum())
            if dated >= 0.95:
                return Parsed(self._levels(_without_missing_words(text)).values, "date")
            if dated >= 0.5 and name != self.options.time:
                remarks = _describe(readings, ~dates & ~readings.missing, rows, codes)
                warn(
                    f"Column {name!r} holds dates, but also {remarks}, so it is read as categorical. "
                    "List those in dataset.na_values, or the column in dataset.drop."
                )
            self._check_strays(name, readings, words, rows, codes)
            _hint_at_unit_words(name, readings, rows)
            _warn_of_case_twins(name, readings.texts)
            return self._levels(text)
        if len(readings.units) > 1:
            raise InputError(
                f"Column {name!r} mixes the units {listing(sorted(readings.units))}. Convert it to one, "
                "or list it in dataset.categorical or dataset.drop."
            )
        ticks = pc.all(pc.match_substring_regex(readings.texts.filter(numbers), _TICKED_ANSWERS)).as_py()
        if not ticks or self.raw.separator == ";" or self.options.decimal:
            self._proofs |= set(readings.proofs())
        elif readings.proofs() and name not in self.options.drop:
            self._lists.append(name)
        return _Pending(readings, codes)

    def _check_strays(self, name: str, readings: Readings, words: Array, rows: Array, codes: Array) -> None:
        numbers = readings.is_number
        if not words.any():
            return
        share = rows[numbers].sum() / rows[numbers | words].sum()
        many = numbers.sum() > MOST_NUMBER_LEVELS
        found = f"Column {name!r} holds numbers, but also {_describe(readings, words, rows, codes)}"
        if many and (share >= 0.9 or words.sum() <= min(MOST_NUMBER_LEVELS, numbers.sum() / 3)):
            raise InputError(
                f"{found}. List them in dataset.na_values or the column in dataset.numeric to read them as "
                "missing, or list the column in dataset.categorical."
            )
        if share >= 0.9 or (many and share >= 0.5):
            warn(
                f"{found}, so it is read as categorical. List it in dataset.numeric to read those as missing."
            )

    def _settle(self, name: str, column: Parsed | _Pending) -> Parsed:
        if isinstance(column, Parsed):
            return column
        readings, proofs = column.readings, column.readings.proofs()
        mark = self.options.decimal or self._decimal_mark(name, readings)
        if contrary := [text for proven, text in proofs.items() if proven != mark]:
            raise InputError(
                f"Column {name!r} holds {contrary[0]!r}, which is no number with {mark!r} as the decimal mark. "
                "Use one mark in the column, change dataset.decimal, or list it in dataset.categorical."
            )
        return self._numbers(np.append(readings.values[mark], np.nan)[column.codes])

    def _decimal_mark(self, name: str, readings: Readings) -> str:
        """The column's own proof decides, then the rest of the file's, then the custom of the format."""
        for proven in (set(readings.proofs()), self._proofs):
            if len(proven) == 1:
                return next(iter(proven))
        if readings.proofs() or not readings.ambiguous.any():
            return "."
        example = readings.first(readings.ambiguous)
        if self._lists:
            raise InputError(
                f"In column {name!r}, {example!r} depends on whether the commas in {listing(self._lists)} are decimal "
                "marks. If so, set dataset.decimal=, and otherwise list such columns in dataset.categorical."
            )
        if self._point_is_usual or ("." in example and self.raw.separator != ";" and not self._proofs):
            return "."
        raise InputError(
            f"In column {name!r}, {example!r} could have a decimal mark or a thousands separator. "
            "Set dataset.decimal=. or dataset.decimal=, to say which mark is decimal."
        )

    def _numbers(self, values: Array) -> Parsed:
        if self.options.na_values:
            values = np.where(np.isin(values, self._na_numbers), np.nan, values)
        return Parsed(pd.Series(values, index=self.raw.frame.index, copy=False), "numeric")

    def _levels(self, text: pa.ChunkedArray) -> Parsed:
        if pc.all(pc.string_is_ascii(text)).as_py() is False:
            # An accent can be stored with its letter or after it.
            levels = pc.unique(text)
            composed = [level and unicodedata.normalize("NFC", level) for level in levels.to_pylist()]
            text = pc.take(pa.array(composed), pc.index_in(text, levels))
        return Parsed(
            pd.Series(pd.arrays.ArrowExtensionArray(text), index=self.raw.frame.index), "categorical"
        )


def _cast(text: pa.ChunkedArray) -> Array | None:
    try:
        # A failed cast is slow, so a few cells go first.
        pc.cast(text[:20], pa.float64())
        return pc.cast(text, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _proves_dot(plain_numbers: pa.ChunkedArray) -> bool:
    """Whether some cell has a dot that cannot be a thousands separator."""
    dotted = plain_numbers.filter(pc.match_substring(plain_numbers, "."))
    return (
        len(dotted) > 0
        and not pc.all(pc.match_substring_regex(dotted, r"^-?[1-9]\d{0,2}\.\d{3}$|^\.+$")).as_py()
    )


def _without_missing_words(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(MISSING_WORDS)), None, text)


def _describe(readings: Readings, words: Array, rows: Array, codes: Array) -> str:
    first_row = int(np.argmax(codes == words.argmax())) + 1
    cells = listing(text[:40] for text in readings.texts.filter(words).to_pylist())
    return f"{cells} ({counted(int(rows[words].sum()), 'cell')}, the first in data row {first_row:,})"


def _hint_at_unit_words(name: str, readings: Readings, rows: Array) -> None:
    if len(readings.texts) <= MOST_NUMBER_LEVELS or readings.is_number.sum() > 1:
        return
    worded = readings.with_unit_words()
    if len(worded.units) == 1 and rows[worded.is_number].sum() >= 0.9 * rows[~readings.missing].sum():
        warn(
            f"Column {name!r} holds numbers with a unit, such as {worded.first(worded.is_number)!r}, and is read as "
            "text. List it in dataset.numeric to read the numbers."
        )


def _warn_of_case_twins(name: str, levels: pa.Array) -> None:
    folded = pc.utf8_lower(levels).to_pandas()
    twins = levels.filter(folded.duplicated(keep=False).to_numpy())
    if len(twins):
        names = listing(sorted(twins.to_pylist(), key=str.lower))
        warn(f"In {name!r}, levels that differ only in case stay apart: {names}.")
