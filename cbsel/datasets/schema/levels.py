"""A categorical column's levels, and which of them a later cell is, however its file stores it."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal
from functools import cached_property
from typing import ClassVar

import msgspec
import numpy as np
import pandas as pd
from msgspec import Struct
from scipy.special import bdtrc

from cbsel.core.dtypes import Array, label_text
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.wording import listing, suggestion
from cbsel.datasets.numbers import MISSING_WORDS
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.rows import FEWEST_ROWS
from cbsel.table.table import MISSING_LEVEL, Column

# The kind of the finding that a column has values, but none of its levels. No model can use it.
NO_SHARED_LEVEL = "no_shared_level"
UNSEEN_LEVELS = "unseen_levels"
# Unseen levels are named from this share of the rows, if chance would give so many this seldom.
LEAST_UNSEEN_SHARE = 0.01
UNSEEN_P = 0.001
# Later rows may bring new levels this many times as often as the first table's own rows did.
USUAL_NOVELTY = 2

# 1,000 may be a thousand, so it stays text.
_NUMBER = re.compile(r"(?!-?[1-9]\d{0,2}[.,]000$)-?(?:0|[1-9]\d*)(?:[.,]\d+)?(?:[eE][-+]\d\d?)?", re.ASCII)
_LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")


class Levels(Struct, frozen=True, tag_field="kind", tag="categorical", dict=True):
    """A level's code is its place. `rows` counts each among the usable rows. Both are empty if they are not known."""

    kind: ClassVar[str] = "categorical"

    levels: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()

    @classmethod
    def learn(cls, cells: pd.Series) -> tuple["Levels", Column]:
        """Levels are in order of first appearance, so that neither dtype nor spelling changes a result."""
        codes, levels = _factorized(cells)
        return cls(tuple(levels)).seen_in(codes), Column(codes, True)

    def seen_in(self, codes: Array) -> "Levels":
        """With the counts among these, the usable rows' codes."""
        rows = np.bincount(codes[codes != MISSING_LEVEL], minlength=len(self.levels))
        return msgspec.structs.replace(self, rows=tuple(rows.tolist()))

    def is_unfamiliar(self, codes: Array) -> Array:
        """Which codes no usable row of the first table had."""
        familiar = np.flatnonzero(self.rows) if self.rows else np.arange(len(self.levels))
        return ~np.isin(codes, familiar) & (codes != MISSING_LEVEL)

    def read(self, name: str, cells: pd.Series, na_values: Collection[str]) -> Parsed:
        """The cells as text, each in the first table's spelling if that has its level."""
        codes, written = _factorized(cells)
        missing = {"", *map(_spelling, na_values)}
        matched = [None if text in na_values else self._match(text, missing) for text in written]
        changed = {
            text: level
            for text, level in zip(written, matched, strict=True)
            if level is not None and level != text and _spelling(level) != _spelling(text)
        }
        if changed:
            evidence = (
                f"In {name!r}, {listing(changed)} stand for the first table's {listing(changed.values())}."
            )
            warn("respelt_levels", evidence, features=[name])
        places, levels = pd.factorize(pd.Series(matched, dtype=object))
        respelt = pd.Categorical.from_codes(np.append(places, MISSING_LEVEL)[codes], levels)
        return Parsed(pd.Series(respelt, index=cells.index), self.kind)

    def codes(self, cells: pd.Series) -> Array:
        """For cells that `read` gave. Each unseen level gets a code of its own, after the known ones."""
        codes, written = _factorized(cells)
        places = np.array([self._place.get(text, MISSING_LEVEL) for text in written], dtype=np.int32)
        unseen = places == MISSING_LEVEL
        places[unseen] = len(self.levels) + np.arange(unseen.sum())
        return np.append(places, np.int32(MISSING_LEVEL))[codes]

    def encode(self, name: str, parsed: Parsed) -> Column:
        codes = self.codes(parsed.values)
        self._warn_of_unseen(name, parsed.values, codes)
        return Column(codes, True)

    def _match(self, text: str, missing: Collection[str]) -> str | None:
        """The level that a cell is, or else its own text. None if it is missing."""
        if text in self._place:
            return text
        spelling = _spelling(text)
        if spelling in missing or (spelling.lower() in MISSING_WORDS and self._are_numbers):
            return None
        return self._by_spelling.get(spelling) or self._by_value.get(_value(text)) or text

    def _warn_of_unseen(self, name: str, cells: pd.Series, codes: Array) -> None:
        """Unseen levels are shown beside those that vanished, which often explains them."""
        is_unseen = self.is_unfamiliar(codes)
        unseen = int(is_unseen.sum())
        filled = int((codes != MISSING_LEVEL).sum())
        if not any(self.rows) or not unseen or unseen < LEAST_UNSEEN_SHARE * filled:
            return
        # Good (1953): new levels come about as often as the first table holds a level only once.
        novelty = min(1.0, USUAL_NOVELTY * (self.rows.count(1) + 1) / sum(self.rows))
        if bdtrc(unseen - 1, filled, novelty) > UNSEEN_P:
            return
        new = listing(cells[is_unseen].astype(object).value_counts().index)
        present = set(np.unique(codes).tolist())
        commonest_first = np.argsort(-np.array(self.rows), kind="stable").tolist()
        vanished = listing(
            self.levels[code] for code in commonest_first if self.rows[code] and code not in present
        )
        respell = "If those are the same, write them as the first table does."
        if unseen == filled >= FEWEST_ROWS:
            evidence = (
                f"{name!r} has none of the first table's levels: it holds {new} in place of {vanished}."
            )
            warn(NO_SHARED_LEVEL, evidence, respell, features=[name])
            return
        evidence = f"In {name!r}, {unseen / len(codes):.0%} of the rows hold levels that the first table lacks: {new}."
        if vanished and filled >= FEWEST_ROWS:
            warn(UNSEEN_LEVELS, f"{evidence} No row holds {vanished}.", respell, features=[name])
        else:
            warn(UNSEEN_LEVELS, evidence, features=[name])

    @cached_property
    def _place(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        return self._keyed_by(_spelling)

    @cached_property
    def _by_value(self) -> dict[str, str]:
        return self._keyed_by(_value)

    @cached_property
    def _are_numbers(self) -> bool:
        return bool(self.levels) and all(_NUMBER.fullmatch(_value(level)) for level in self.levels)

    def _keyed_by(self, key: Callable[[str], str]) -> dict[str, str]:
        """Without the keys that two levels share: where the first table tells 01 from 1, so do later ones."""
        keys = pd.Series(self.levels, dtype=object).map(key).drop_duplicates(keep=False)
        return {text: self.levels[place] for place, text in keys.items()}


def holds_one_of(cells: pd.Series, values: Iterable[str]) -> Array:
    """Which cells are one of the values that a user typed. An empty value stands for the empty cells."""
    codes, written = _factorized(cells)
    # An empty cell's code, -1, takes the text at the end.
    texts = np.array([*(text.strip() for text in written), ""], dtype=object)
    is_named = np.zeros(len(texts), dtype=bool)
    for value in map(str.strip, values):
        is_written = texts == value
        # A typed file has no spelling of its own, so there 36 is 36.0, and true is True.
        is_named |= (
            is_written if is_written.any() else [_spelling(text) == _spelling(value) for text in texts]
        )
    return is_named[codes]


def require_occurring(cells: pd.Series, values: Iterable[str], key: str, column: str) -> None:
    for value in values:
        if not holds_one_of(cells, [value]).any():
            hint = suggestion(value, (text.strip() for text in _factorized(cells)[1]))
            raise InputError(f"{key} names {value!r}, which does not occur in {column}. {hint}")


def _factorized(cells: pd.Series) -> tuple[Array, list[str]]:
    """Each row's place among the different texts of the cells, and those texts."""
    codes, distinct = pd.factorize(cells)
    # Arrow tells NaN from a missing value, and an object column may hold both 1 and "1".
    texts = [None if isinstance(cell, float) and np.isnan(cell) else label_text(cell) for cell in distinct]
    places, merged = pd.factorize(pd.Series(texts, dtype=object))
    return np.append(places, MISSING_LEVEL).astype(np.int32)[codes], list(merged)


def _spelling(text: str) -> str:
    """Equal for two texts that differ only by how a format or a dtype stores one value."""
    text = unicodedata.normalize("NFC", text.strip()).removesuffix(" 00:00:00")
    if text.lower() in ("true", "false"):
        return text.lower()
    if not _NUMBER.fullmatch(text):
        return text
    number = Decimal(text.replace(",", "."))
    if number == number.to_integral_value():
        return str(int(number))
    # In single precision, 0.1 is 0.10000000149.
    return str(np.float32(float(number)))


def _value(text: str) -> str:
    """Also equal for what a spreadsheet or a database makes of a value: 1 for 01, and 1 for true."""
    spelling = _spelling(text)
    return {"true": "1", "false": "0"}.get(spelling) or _LEADING_ZEROS.sub("", spelling)
