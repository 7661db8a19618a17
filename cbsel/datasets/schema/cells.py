"""A column's cells once they are read, and the text of those that are yet to be."""

import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cbsel.core.dtypes import Array
from cbsel.core.wording import counted, listing
from cbsel.datasets.numbers import MISSING_WORDS, Readings


@dataclass(frozen=True)
class DistinctCells:
    """A column of text, with each different cell read once. The masks have a value for each of those."""

    readings: Readings
    # For each row, the place of its cell among the readings; -1 where it is empty.
    codes: Array
    row_numbers: pd.Index

    @classmethod
    def of(cls, text: pa.ChunkedArray, row_numbers: pd.Index) -> "DistinctCells":
        encoded = pc.dictionary_encode(text.combine_chunks())
        return cls(Readings.of(encoded.dictionary), pc.fill_null(encoded.indices, -1).to_numpy(), row_numbers)

    @property
    def numbers(self) -> Array:
        return self.readings.is_number

    @property
    def words(self) -> Array:
        """The cells that are no number, and do not mean missing."""
        return ~self.numbers & ~self.readings.missing

    def rows_with(self, cells: Array) -> int:
        return int(self._rows[cells].sum())

    def with_unit_words(self) -> "DistinctCells":
        return replace(self, readings=self.readings.with_unit_words())

    def with_open_ends(self) -> "DistinctCells":
        return replace(self, readings=self.readings.with_open_ends())

    def describe(self, cells: Array) -> str:
        """Such as: 'unknown' (3 cells, the first in data row 7)."""
        first_row = self.row_numbers[int(np.argmax(self.codes == cells.argmax()))]
        texts = listing(text[:40] for text in self.readings.texts.filter(cells).to_pylist())
        return f"{texts} ({counted(self.rows_with(cells), 'cell')}, the first in data row {first_row:,})"

    @cached_property
    def _rows(self) -> Array:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.readings.texts))


def without_missing_words(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(MISSING_WORDS)), None, text)


def with_composed_accents(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """An accent can be stored with its letter or after it."""
    if pc.all(pc.string_is_ascii(text)).as_py() is not False:
        return text
    distinct = pc.unique(text)
    composed = [cell and unicodedata.normalize("NFC", cell) for cell in distinct.to_pylist()]
    return pc.take(pa.array(composed), pc.index_in(text, distinct))
