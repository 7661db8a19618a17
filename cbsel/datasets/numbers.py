"""Numbers as people write them: decimal commas, thousands separators, currency and percent signs."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cbsel.core.dtypes import Array

# In a column of numbers these mean missing. In a column of text they are levels like any other.
MISSING_WORDS = (
    *("?", "-", "--", "---", "–", "—", ".", "..", "..."),
    *("na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "none", "nil", "missing", "\\n"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#null!"),
)
# As a target's classes, the other words for a missing value are usual.
DOUBTFUL_CLASSES = set(MISSING_WORDS) - {"none", "nil", "-"}

_SPACE = "[ \u00a0\u202f]"
_UNIT = r"(?:[A-Z]{0,2}\$|\p{Sc}|%|USD|EUR|GBP|CHF)"
# An optional sign or bracket, a unit on either side, the digits, and the trailing minus of some ledgers.
_DECORATED = (
    rf"^(?P<open>\(?)(?P<sign>[-+−]?)(?P<before>{_UNIT}?){_SPACE}*(?P<inner>[-+−]?)"
    rf"(?P<digits>[0-9.,](?:[0-9.,'’ \x{{a0}}\x{{202f}}]*[0-9.,])?(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))"
    rf"{_SPACE}*(?P<after>{_UNIT}?)(?P<trailing>-?)(?P<close>\)?)$"
)
# Excel's accounting format writes zero as a dash beside the currency.
_ACCOUNTING_ZERO = rf"^(?:({_UNIT}){_SPACE}*-|-{_SPACE}+({_UNIT}))$"
# The lowest or highest band of a scale, as in `< 1 year` and `10+`.
_OPEN_END = rf"^(?:[<>]=?|[≤≥]){_SPACE}*|([0-9])\+($|{_SPACE})"
# `<1` is read as this share of itself below 1, which keeps its place in the order.
JUST_BEYOND = 0.001
_WITH_UNIT_WORD = rf"^(?P<number>[^\pL]*[0-9]){_SPACE}*(?P<word>[\pL°][\pL°²³/.]*(?:[23]|/100 ?\pL+)?)$"


def _grammar(decimal: str, thousands: str) -> str:
    gap = rf"[{thousands}'’ \x{{a0}}\x{{202f}}]"
    # The second form is the Indian one, as in 12,34,567.
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+{gap}[0-9]{{3}})"
    return rf"^(?:(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


@dataclass
class Readings:
    """What each of some texts is worth under either decimal mark; NaN where it is no number."""

    texts: pa.Array
    values: dict[str, Array]
    missing: Array
    units: set[str]

    @classmethod
    def of(cls, texts: pa.Array) -> "Readings":
        parts = pc.extract_regex(pc.replace_substring_regex(texts, _ACCOUNTING_ZERO, r"\1\2 0"), _DECORATED)
        part = {field.name: pc.struct_field(parts, field.name) for field in parts.type}

        def has(name: str, *marks: str) -> Array:
            return _mask(pc.is_in(part[name], pa.array(marks)))

        balanced = has("open", "(") == has("close", ")")
        sign = np.where(
            has("open", "(") | has("trailing", "-") | has("sign", "-", "−") | has("inner", "-", "−"),
            -1.0,
            1.0,
        )
        values = {}
        for mark, grammar in _GRAMMARS.items():
            valid = _mask(pc.match_substring_regex(part["digits"], grammar)) & balanced
            plain = pc.replace_substring_regex(part["digits"].filter(valid), rf"[^0-9a-zA-Z+\-{mark}]", "")
            values[mark] = np.full(len(texts), np.nan)
            values[mark][valid] = pc.cast(pc.replace_substring(plain, ",", "."), pa.float64()).to_numpy()
            values[mark] *= sign
        units = {*pc.unique(part["before"]).to_pylist(), *pc.unique(part["after"]).to_pylist()} - {"", None}
        # 12% beside 0.12 may be the same quantity on another scale.
        bare = has("after", "") & has("before", "")
        if "%" in units and (np.abs(np.fmax(*values.values()))[bare] > 0).any():
            units.add("no unit")
        return cls(texts, values, _mask(pc.is_in(pc.utf8_lower(texts), pa.array(MISSING_WORDS))), units)

    def with_open_ends(self) -> "Readings":
        """Reads texts such as `< 1` and `10+` too."""
        return self._read_as(_without_open_ends(self.texts))

    def with_unit_words(self) -> "Readings":
        """Reads texts such as `1450 kg` and `10+ years` too."""
        closed = _without_open_ends(self.texts)
        parts = pc.extract_regex(closed, _WITH_UNIT_WORD)
        bare = self._read_as(pc.coalesce(pc.struct_field(parts, "number"), closed))
        words = pc.struct_field(parts, "word").filter(bare.is_number).drop_null()
        # A year and two years have one unit.
        units = set(pc.unique(pc.replace_substring_regex(words, r"^(\pL{3,})s$", r"\1")).to_pylist())
        if (np.abs(self.either) > 0).any():
            units.add("no unit")
        return replace(bare, units=bare.units | units)

    def _read_as(self, numbers: pa.Array) -> "Readings":
        """Each text has the value of its number, or just beyond that if it starts with < or >."""
        read = Readings.of(numbers)
        above, below = (_mask(pc.match_substring_regex(self.texts, f"^{sign}[^=]")) for sign in "><")
        step = JUST_BEYOND * (above.astype(int) - below)
        values = {
            mark: values + step * np.where(np.isfinite(values) & (values != 0), np.abs(values), 1)
            for mark, values in read.values.items()
        }
        return replace(self, values=values, units=read.units)

    @property
    def either(self) -> Array:
        """The value under the decimal point, or else under the comma."""
        return np.where(np.isnan(self.values["."]), self.values[","], self.values["."])

    @property
    def is_number(self) -> Array:
        return ~np.isnan(self.either)

    @property
    def ambiguous(self) -> Array:
        """Texts such as 1,234, which are different numbers under the two marks."""
        return (self.values["."] < self.values[","]) | (self.values["."] > self.values[","])

    def proofs(self) -> dict[str, str]:
        """For each decimal mark, a text that only that mark can read."""
        found = {}
        for mark, other in (".,", ",."):
            only = np.isnan(self.values[other]) & ~np.isnan(self.values[mark])
            if only.any():
                found[mark] = self.first(only)
        return found

    def first(self, mask: Array) -> str:
        return self.texts[int(mask.argmax())].as_py()


def _without_open_ends(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _OPEN_END, r"\1\2")


def _mask(flags: pa.Array) -> Array:
    return pc.fill_null(flags, False).to_numpy(zero_copy_only=False)
