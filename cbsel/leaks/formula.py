"""A target that is a sum or a product of a few columns."""

from collections.abc import Sequence

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.wording import listing
from cbsel.leaks.sign import Sign
from cbsel.table.table import Table

MOST_TERMS = 4
# The share of the target's variance that a formula may leave.
LEFT_BY_FORMULA = 0.01
# On fewer rows, some four of many columns fit anything.
FEWEST_ROWS = 50
MOST_ROWS = 2000
# Its best term alone must leave this many times as much.
LEAST_GAIN = 3


def formula_signs(table: Table, among: Sequence[str]) -> list[Sign]:
    """For a regression."""
    numeric = [name for name in among if not table.is_categorical(name)]
    if len(table) < FEWEST_ROWS or len(numeric) < 2:
        return []
    table = table.take(np.arange(0, len(table), -(-len(table) // MOST_ROWS)))
    columns = np.column_stack([table.values(name) for name in numeric])
    for kind, on_its_scale in (("sum", np.asarray), ("product", np.log)):
        with np.errstate(divide="ignore", invalid="ignore"):
            X, y, *known = map(on_its_scale, (columns, table.y.rates, *table.y.conditions))
        rows = np.isfinite(y)
        terms, left = _forward_fit(X[rows], y[rows]) if rows.mean() > 0.9 else ([], 1.0)
        # What is known beforehand may leave little to any columns that follow it.
        unknown = min((1 - np.corrcoef(own[rows], y[rows])[0, 1] ** 2 for own in known if terms), default=1)
        if left < LEFT_BY_FORMULA * unknown and len(terms) > 1:
            names = [numeric[place] for place in terms]
            reason = (
                f"The target is a weighted {kind} of {listing(names)}, to within {max(left, 0.0001):.2%}."
            )
            return [Sign(name, "formula", 1 - left, reason) for name in names]
    return []


def _forward_fit(X: Array, y: Array) -> tuple[list[int], float]:
    """Least squares, a column at a time, and then without any that the others make needless."""
    # A term that is absent counts as nothing, in a sum or in a product.
    X = np.where(np.isfinite(X), X, 0)
    X = X / np.maximum(np.abs(X).max(axis=0), 1e-300)
    X, y = X - X.mean(axis=0), y - y.mean()
    if not y.any():
        return [], 1.0
    y = y / np.linalg.norm(y)

    def left_by(terms: list[int]) -> float:
        return float(np.sum((y - X[:, terms] @ np.linalg.lstsq(X[:, terms], y, rcond=None)[0]) ** 2))

    terms: list[int] = []
    # What the terms so far leave of each column.
    rest = X.copy()
    # A greedy first pick may be a near copy that no true formula needs, so there are two picks to spare.
    for _ in range(min(MOST_TERMS + 2, X.shape[1])):
        lengths = np.einsum("rc,rc->c", rest, rest)
        gains = (y @ rest) ** 2 / np.where(lengths > 1e-12, lengths, np.inf)
        if gains.max() < 1e-6:
            break
        terms.append(int(gains.argmax()))
        direction = rest[:, terms[-1]] / np.sqrt(lengths[terms[-1]])
        rest -= np.outer(direction, direction @ rest)
    while len(terms) > 1:
        fewer = min(([other for other in terms if other != term] for term in terms), key=left_by)
        if len(terms) <= MOST_TERMS and left_by(fewer) >= LEFT_BY_FORMULA:
            break
        terms = fewer
    # Honest columns may tip a near copy of the target over the bar, and are no part of any formula.
    if not terms or min(left_by([term]) for term in terms) < LEAST_GAIN * left_by(terms):
        return [], 1.0
    return terms, left_by(terms)
