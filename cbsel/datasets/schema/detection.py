"""What a column holds that is not all numbers: dates, levels, or numbers among stray words, which stop the run."""

import pyarrow.compute as pc

from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.wording import listing
from cbsel.datasets.dates.spelling import DATE_PATTERN
from cbsel.datasets.schema.cells import DistinctCells

# With more distinct numbers than this, words in the same column are strays, not levels.
MOST_NUMBER_LEVELS = 10
# Shares of a column's filled rows.
NEARLY_ALL = 0.9
MOST = 0.5
# So many different amounts are no levels, even if they come in up to this many units.
MANY_AMOUNTS, MOST_MIXED_UNITS = 50, 3


def kind_of_words(name: str, cells: DistinctCells, reads_dates: bool) -> str:
    """Either date or categorical. Where dates are left out, remarks among them do no harm."""
    filled = ~cells.readings.missing
    dates = pc.match_substring_regex(cells.readings.texts, DATE_PATTERN).to_numpy(zero_copy_only=False)
    if cells.rows_with(dates) >= MOST * max(1, cells.rows_with(filled)):
        if not reads_dates or not (filled & ~dates).any():
            return "date"
        raise InputError(
            f"Column {name!r} holds dates, but also {cells.describe(filled & ~dates)}. List those in "
            "dataset.na_values, or the column in dataset.drop or dataset.categorical."
        )
    _check_strays(name, cells)
    _warn_of_case_twins(name, cells)
    return "categorical"


def with_worded_numbers(cells: DistinctCells) -> DistinctCells:
    """With `1450 kg` and `10+` as numbers, if that makes a column of numbers. A few such values stay levels."""
    texts = cells.readings.texts
    if not cells.words.any() or len(texts) <= MOST_NUMBER_LEVELS:
        return cells
    # Free text is the usual case, and a few cells show it.
    if not pc.any(pc.match_substring_regex(texts[:100], r"^[^\pL]*\d")).as_py():
        return cells
    # Codes have leading zeros or masked digits, as in 070xx.
    if pc.any(pc.match_substring_regex(texts, r"(?i)^0\d|\dxx+$")).as_py():
        return cells
    worded = cells.with_open_ends()
    if has_unit_words(worded):
        worded = worded.with_unit_words()
        units = len(worded.readings.units)
        # Without a space, 12A and 12B may be seats.
        is_spaced = pc.all(pc.match_substring_regex(texts.filter(worded.numbers), r"\s|\d$")).as_py()
        if units > 1 and not (units <= MOST_MIXED_UNITS and len(texts) > MANY_AMOUNTS and is_spaced):
            return cells
    # Beside a word such as Unemployed, a dozen bands are levels. Among many amounts, that word is a stray.
    fewest = MANY_AMOUNTS if worded.words.any() else MOST_NUMBER_LEVELS
    return worded if worded.numbers.sum() > fewest else cells


def has_unit_words(cells: DistinctCells) -> bool:
    """Whether most of a column's numbers are written as in 1450 kg."""
    bare = cells.rows_with(cells.numbers)
    if bare > cells.rows_with(cells.words):
        return False
    return cells.rows_with(cells.with_unit_words().numbers) > 2 * bare


def _check_strays(name: str, cells: DistinctCells) -> None:
    if not cells.words.any():
        return
    number_share = cells.rows_with(cells.numbers) / cells.rows_with(cells.numbers | cells.words)
    many_numbers = cells.numbers.sum() > MOST_NUMBER_LEVELS
    few_words = cells.words.sum() <= min(MOST_NUMBER_LEVELS, cells.numbers.sum() / 3)
    found = f"Column {name!r} holds numbers, but also {cells.describe(cells.words)}"
    if many_numbers and (number_share >= NEARLY_ALL or few_words):
        raise InputError(
            f"{found}. List them in dataset.na_values or the column in dataset.numeric to read them as "
            "missing, or list the column in dataset.categorical."
        )
    if number_share >= NEARLY_ALL or (many_numbers and number_share >= MOST):
        warn(
            "cells",
            f"{found}, so it is read as categorical.",
            "List it in dataset.numeric to read those as missing.",
            features=[name],
        )


def _warn_of_case_twins(name: str, cells: DistinctCells) -> None:
    levels = cells.readings.texts
    is_twin = pc.utf8_lower(levels).to_pandas().duplicated(keep=False).to_numpy()
    if is_twin.any():
        twins = listing(sorted(levels.filter(is_twin).to_pylist(), key=str.lower))
        warn("cells", f"In {name!r}, levels that differ only in case stay apart: {twins}.", features=[name])
