"""Whether 1,234 is about one or about a thousand. One cell such as 1,5 or 0.25 can prove it for a whole file."""

import pyarrow as pa
import pyarrow.compute as pc

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.wording import listing
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.numbers import Readings

SAMPLE_CELLS = 1000
# A survey stores the ticked answers 1 and 5 as 1,5.
_TICKED_ANSWERS = r"^(?:[1-9]|1[0-9])(?:,(?:[1-9]|1[0-9]))?$"
_DOT_PROVES_NOTHING = r"^-?[1-9]\d{0,2}\.\d{3}$|^\.+$"
_DECIMAL_MARK_BY_SEPARATOR = {",": ".", ";": ","}


class DecimalMarks:
    """Hears the evidence of all of a table's columns, and then gives each its values.

    `given` is the user's word for this table, and `learnt` the mark of the table that a schema came from.
    """

    def __init__(self, raw: RawTable, given: str | None, learnt: str | None) -> None:
        self._separator = raw.separator
        self._given = given
        self._learnt = learnt
        self._point_is_usual = (raw.separator == "," or raw.from_python) and learnt != ","
        self._proven: set[str] = set()
        # Columns whose commas could be decimal marks or could part ticked answers.
        self._possible_lists: list[str] = []

    @property
    def of_table(self) -> str | None:
        """The table's one mark, if that is known."""
        if self._given:
            return self._given
        return next(iter(self._proven)) if len(self._proven) == 1 else self._learnt

    def accepts_plain(self, text: pa.ChunkedArray) -> bool:
        """Whether cells that Arrow reads as numbers are worth just that, as they are unless 1.234 is a thousand."""
        dots_are_decimal = self._given == "." or (self._given is None and self._point_is_usual)
        if dots_are_decimal and self._proven:
            return True
        if self._given is None and _proves_dot(text[:SAMPLE_CELLS]):
            self._proven.add(".")
            return True
        return dots_are_decimal or not pc.any(pc.match_substring(text, ".")).as_py()

    def hear(self, readings: Readings) -> None:
        self._proven |= set(readings.proofs())

    def may_be_lists(self, readings: Readings) -> bool:
        """Such a column proves nothing."""
        if self._separator == ";" or self._given:
            return False
        numbers = readings.texts.filter(readings.is_number)
        return bool(pc.all(pc.match_substring_regex(numbers, _TICKED_ANSWERS)).as_py())

    def doubt(self, name: str) -> None:
        self._possible_lists.append(name)

    def values(self, name: str, readings: Readings) -> Array:
        mark = self._given or self._mark_of(name, readings)
        if contrary := [text for proven, text in readings.proofs().items() if proven != mark]:
            raise InputError(
                f"Column {name!r} holds {contrary[0]!r}, which is no number with {mark!r} as the decimal mark. "
                "Use one mark in the column, change dataset.decimal, or list it in dataset.categorical."
            )
        return readings.values[mark]

    def warn_of_lists(self) -> None:
        if self._possible_lists and "," not in self._proven:
            warn(
                "cells",
                f"The commas in {listing(self._possible_lists)} are read as decimal marks.",
                "If they part ticked answers, list such columns in dataset.categorical; if not, set "
                "dataset.decimal=, to say so.",
                features=self._possible_lists,
            )

    def _mark_of(self, name: str, readings: Readings) -> str:
        """The column's own proof decides, then the rest of the file's, then the schema, then the format's custom."""
        for proven in (set(readings.proofs()), self._proven):
            if len(proven) == 1:
                return next(iter(proven))
        if readings.proofs() or not readings.ambiguous.any():
            # Either the mark makes no difference, or the column has both and will be refused.
            return "."
        example = readings.first(readings.ambiguous)
        if self._possible_lists:
            raise InputError(
                f"In column {name!r}, {example!r} depends on whether the commas in {listing(self._possible_lists)} "
                "are decimal marks. If so, set dataset.decimal=, and otherwise list such columns in "
                "dataset.categorical."
            )
        if mark := self._unproven_mark(written="." if "." in example else ","):
            return mark
        raise InputError(
            f"In column {name!r}, {example!r} could have a decimal mark or a thousands separator. "
            "Set dataset.decimal=. or dataset.decimal=, to say which mark is decimal."
        )

    def _unproven_mark(self, written: str) -> str | None:
        """For a cell such as 1.234, in which the mark `written` could be either."""
        if self._learnt:
            saved_anew = _DECIMAL_MARK_BY_SEPARATOR.get(self._separator or "") == written != self._learnt
            return None if saved_anew else self._learnt
        if self._point_is_usual or (written == "." and self._separator != ";" and not self._proven):
            return "."
        return None


def _proves_dot(plain_numbers: pa.ChunkedArray) -> bool:
    """Whether some cell has a dot that cannot be a thousands separator."""
    dotted = plain_numbers.filter(pc.match_substring(plain_numbers, "."))
    return len(dotted) > 0 and not pc.all(pc.match_substring_regex(dotted, _DOT_PROVES_NOTHING)).as_py()
