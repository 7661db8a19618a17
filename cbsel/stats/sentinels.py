"""Whole numbers, such as -999, that stand apart from a column's other values."""

import numpy as np

from cbsel.core.dtypes import Array

FEWEST_ROWS = 3
# With no more distinct values than this, gaps are usual, and trees can single out each value.
FEW_VALUES = 10
# Codes come in sets, such as -997, -998 and -999.
MOST_CODES = 3


def sentinels_in(values: Array) -> list[int]:
    return sentinels(*np.unique(values, return_counts=True))


def sentinels(distinct: Array, counts: Array) -> list[int]:
    """The whole numbers at either end that lie far outside all the other values."""
    distinct, counts = distinct[np.isfinite(distinct)], counts[np.isfinite(distinct)]
    if not len(distinct) or (distinct[0] % 1 and distinct[-1] % 1):
        return []
    if len(distinct) > 2 * MOST_CODES + 1 and distinct[0] >= 0 and not _has_a_far_end(distinct):
        return []
    places = np.arange(len(distinct))
    splits = [(low, size - low) for size in range(1, MOST_CODES + 1) for low in range(size + 1)]
    for low, high in splits:
        is_end = (places < low) | (places >= len(distinct) - high)
        if (~is_end).sum() >= 2 and _stand_apart(distinct[is_end], counts[is_end], distinct[~is_end]):
            return distinct[is_end].astype(int).tolist()
    return []


def _has_a_far_end(distinct: Array) -> bool:
    """A quick look that most columns fail: a code lies further from the rest than twice their range."""
    middle = distinct[-1 - MOST_CODES] - distinct[MOST_CODES]
    return bool(
        max(distinct[MOST_CODES] - distinct[0], distinct[-1] - distinct[-1 - MOST_CODES]) > 2 * middle
    )


def _stand_apart(codes: Array, counts: Array, rest: Array) -> bool:
    if (codes % 1).any() or (np.abs(codes) < 9).any():
        return False
    digits = [f"{abs(code):.0f}" for code in codes]
    nines = max(
        (len(text) for text, code in zip(digits, codes, strict=True) if set(text) == {"9"} and code != 9),
        default=0,
    )
    # One row of 999 is no chance. Several outliers are a set of codes only if one is all nines.
    if (counts.sum() < FEWEST_ROWS and nines < 3) or (len(codes) > 1 and not nines):
        return False
    many = len(rest) > FEW_VALUES
    # Among few values, such as the prices 9, 49, 199 and 999, wide gaps are usual.
    is_far = np.maximum(rest[0] - codes, codes - rest[-1]) > (2 if many else 8) * (rest[-1] - rest[0])
    is_lone_negative = (codes < 0) & (rest[0] >= 0)
    return bool((is_far | is_lone_negative).all() and (nines or many))
