"""A target that is a sum, a product or a ratio of a few columns. Trees see those only roughly."""

from collections.abc import Iterator, Sequence

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.ranks import dense
from cbsel.core.wording import listing
from cbsel.leaks.facet import Facet
from cbsel.leaks.quick_skill import MOST_FITTED_ROWS
from cbsel.leaks.sign import Sign
from cbsel.stats.association import thinned
from cbsel.table.table import Table

MOST_TERMS = 4
# Shares of the target that a formula may leave. It may leave more if its terms apart explain under half as much as it
# does: a loan's instalment and its amount each say nothing of its rate.
LEFT_BY_FORMULA, LEFT_BY_RATIO = 0.01, 0.2
# Of the amounts that correlate with such a ratio's terms, any two are suspects that explain this much more together
# than apart, as the interest and the principal paid do.
LEAST_CORRELATION, LEAST_SYNERGY = 0.5, 0.1
# On fewer rows, some four of many columns fit anything.
FEWEST_ROWS = 50
MOST_COLUMNS = 500


def formula_signs(facet: Facet, among: Sequence[str]) -> Iterator[Sign]:
    """Each formula is peeled off, so that the next one shows."""
    if facet.rows.y.is_classes or len(facet.rows) < FEWEST_ROWS:
        return
    table = thinned(facet.rows, MOST_FITTED_ROWS)
    numbers = [name for name in among if not table.is_categorical(name) or _is_a_flag(table, name)]
    names = sorted(numbers, key=facet.news)[-MOST_COLUMNS:]
    for kind in ("sum", "product"):
        correlations, left_over = _correlations(table, names, kind), list(range(len(names)))
        while len(left_over) > 1:
            terms = _fewest_terms(correlations, _forward(correlations, left_over))
            left = _left(correlations, terms)
            apart = correlations[-1, terms] ** 2
            unknown = 1 - facet.beyond_the_known(1 - left)
            # Honest columns may tip a near copy of the target over the bar, and are no part of any formula.
            is_exact = unknown < LEFT_BY_FORMULA and 2 * left < 1 - apart.max()
            is_a_ratio = kind == "product" and unknown < LEFT_BY_RATIO and 2 * apart.sum() < 1 - left
            if not (is_exact or is_a_ratio):
                break
            named = table.in_file_order(names[place] for place in terms)
            reason = (
                f"The target is a weighted {kind} of {listing(named)}, to within {max(left, 0.0001):.2%}."
            )
            yield from (Sign(name, "formula", 1 - left, reason) for name in named)
            if is_a_ratio:
                yield from _other_ratios(correlations, names, terms)
            left_over = [place for place in left_over if place not in terms]


def _is_a_flag(table: Table, name: str) -> bool:
    return len(np.unique(table.values(name))) == 2


def _correlations(table: Table, names: Sequence[str], kind: str) -> Array:
    """(columns + 1, columns + 1), with the target last. For a product they are those of the logarithms."""
    columns = [dense(table.values(name)) if _is_a_flag(table, name) else table.values(name) for name in names]
    values = np.column_stack([*columns, table.y.values]).astype(float)
    if kind == "product":
        is_scaled = np.array([*(not _is_a_flag(table, name) for name in names), True])
        values[:, is_scaled] = np.log(np.where(values > 0, values, np.nan))[:, is_scaled]
    values = values[np.isfinite(values[:, -1])]
    if 2 * len(values) < len(table):
        return np.eye(len(names) + 1)
    # A term that is absent counts as nothing, in a sum or in a product.
    values = np.where(np.isfinite(values), values, 0)
    values /= np.maximum(np.abs(values).max(axis=0), 1e-300)
    values -= values.mean(axis=0)
    values /= np.maximum(np.linalg.norm(values, axis=0), 1e-9)
    return values.T @ values


def _gains_of_pairs(products: Array) -> Array:
    """(columns, columns): what each two save of the last column's sum of squares. The diagonal is each one's own."""
    squares, with_target, between = products.diagonal()[:-1], products[-1, :-1], products[:-1, :-1]
    own = with_target**2 / np.where(squares > 1e-9, squares, np.inf)
    # The second column, less its fit on the first.
    slope = between / np.where(squares > 1e-9, squares, np.inf)[:, None]
    rest = squares - slope * between
    return own[:, None] + (with_target - slope * with_target[:, None]) ** 2 / np.where(
        rest > 1e-9, rest, np.inf
    )


def _forward(correlations: Array, among: Sequence[int]) -> list[int]:
    """Least squares, two columns at a time, since the two sides of a ratio may each say nothing."""
    products, terms = correlations[np.ix_([*among, -1], [*among, -1])], []
    for _ in range(MOST_TERMS):
        gains = _gains_of_pairs(products)
        for place in divmod(int(gains.argmax()), len(gains)):
            if products[place, place] > 1e-9:
                terms.append(among[place])
                products = products - np.outer(products[place], products[place]) / products[place, place]
    return terms or [among[0]]


def _fewest_terms(correlations: Array, terms: list[int]) -> list[int]:
    """Without those whose loss would neither break an exact formula, nor double what a rough one leaves."""
    while len(terms) > 1:
        fewer = min(
            ([own for own in terms if own != term] for term in terms),
            key=lambda own: _left(correlations, own),
        )
        now, then = _left(correlations, terms), _left(correlations, fewer)
        if len(terms) <= MOST_TERMS and then >= (LEFT_BY_FORMULA if now < LEFT_BY_FORMULA else 2 * now):
            break
        terms = fewer
    return terms


def _left(correlations: Array, terms: list[int]) -> float:
    with_target = correlations[-1, terms]
    return float(1 - with_target @ np.linalg.lstsq(correlations[np.ix_(terms, terms)], with_target)[0])


def _other_ratios(correlations: Array, names: Sequence[str], terms: list[int]) -> Iterator[Sign]:
    is_akin = np.abs(correlations[terms, :-1]).max(axis=0) >= LEAST_CORRELATION
    together, own = _gains_of_pairs(correlations), correlations[-1, :-1] ** 2
    synergy = (together - own - own[:, None]) * np.outer(is_akin, is_akin)
    for place, partner in enumerate(synergy.argmax(axis=1)):
        if synergy[place, partner] >= LEAST_SYNERGY:
            share, apart = together[place, partner], own[place] + own[partner]
            reason = (
                f"With {names[partner]!r} it explains {share:.0%}, and apart the two explain {apart:.0%}."
            )
            yield Sign(names[place], "hidden", float(share), reason)
