"""Small formulas that several statistics share."""

from collections.abc import Set

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array


def effective_count(weight: Array) -> float:
    """How many equal weights would be as precise as these (Kish 1965)."""
    return float(weight.sum() ** 2 / (weight @ weight))


def jaccard_index(first: Set[str], second: Set[str]) -> float:
    """The share of all their members that both sets have. Two empty sets agree."""
    either = first | second
    return len(first & second) / len(either) if either else 1.0


def f_ratio(explained: float, terms: int, left: float, free: int) -> float:
    """The sum of squares that each term explains, over what is left for each degree of freedom."""
    return float(explained / terms / max(left / free, 1e-300))


def f_test(explained: float, terms: int, left: float, free: int) -> float:
    """The p-value of that ratio. It is 1 where either side has no degree of freedom."""
    if min(terms, free) < 1:
        return 1.0
    return float(special.fdtrc(terms, free, f_ratio(explained, terms, left, free)))


def falling_fit(values: Array) -> Array:
    """The nearest sequence that never rises, by the min-max formula of isotonic regression. It suits a short one."""
    places = range(len(values))
    return np.array(
        [
            min(
                max(values[first : last + 1].mean() for last in places[place:])
                for first in places[: place + 1]
            )
            for place in places
        ]
    )
