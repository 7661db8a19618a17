"""Row scores: a few standardised columns that stand for a feature, as a partner or as what is already known."""

from collections.abc import Iterator, Sequence

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.ranks import rank_polynomials
from cbsel.table.dependence import within
from cbsel.table.table import Table

# A signal is cleared of polynomials of the found columns, while that takes under this share of the rows.
CLEARED_ORDERS, CLEARED_SHARE, MOST_CLEARED = 4, 0.15, 300
# The search for pairs multiplies rows × columns × columns numbers, at most this many.
PAIR_BUDGET = 5e9
# With conditional=true, a round adds at most this many columns, and none that is this like another of them.
ADDED_PER_ROUND, ALIKE = 6, 0.3


def row_scores(table: Table, names: Sequence[str], orders: int = 1) -> tuple[Array, Array]:
    """Standardised columns that stand for these features, and the place in `names` of each one's feature.

    A number gives polynomials of its rank, and a category the indicators of its commonest levels.
    """
    scores = [(place, score) for place, name in enumerate(names) for score in _scores(table, name, orders)]
    varied = [(place, (score - score.mean()) / score.std()) for place, score in scores if np.ptp(score)]
    matrix = np.array([score for _, score in varied], dtype=np.float32).reshape(len(varied), len(table))
    return matrix.T, np.array([place for place, _ in varied], dtype=int)


def _scores(table: Table, name: str, orders: int) -> Iterator[Array]:
    values = table.values(name)
    if table.is_categorical(name):
        levels, counts = np.unique(values, return_counts=True)
        for level in levels[np.argsort(-counts, kind="stable")][: min(len(levels) - 1, 3 * orders)]:
            yield (values == level).astype(float)
        return
    missing = np.isnan(values)
    polynomials = rank_polynomials(values, orders).T
    rank = polynomials[0]
    yield from polynomials[: max(1, len(np.unique(rank)) - 1)]
    if orders > 1 or not rank.any():
        yield missing.astype(float)


def scores_to_clear(table: Table, known: Sequence[str]) -> Array | None:
    """(rows, scores): as many as the rows can spare, the first of `known` first."""
    if not known:
        return None
    room = min(MOST_CLEARED, int(CLEARED_SHARE * len(table)))
    orders = max(1, min(CLEARED_ORDERS, room // len(known)))
    return row_scores(table, known[:room], orders)[0][:, :room]


def strongest_pairs(
    table: Table, names: Sequence[str], outputs: Array, count: int
) -> list[tuple[str, Array]]:
    """Both members of the pairs whose products follow the outputs most closely, each with its row score.

    This only nominates partners, so their test has to allow for every column that could have been one.
    Where there are too many columns, the first of `names` are searched.
    """
    names = names[: int(np.sqrt(PAIR_BUDGET / outputs.size))]
    scores, owner = row_scores(table, names)
    outputs = (within(table, outputs) if table.is_dependent else outputs).T[:, :, None]
    strength = sum((scores.T @ (scores * output)) ** 2 for output in outputs)
    # Scaled by the products' own size, or two rare flags that share a row would always win.
    strength /= (scores**2).T @ (scores**2 * np.mean(outputs**2, axis=0)) + 1e-9
    strength[owner[:, None] >= owner] = 0
    best = np.argsort(-strength.max(axis=1, initial=0), kind="stable")[:count]
    members = dict.fromkeys(member for first in best for member in (first, strength[first].argmax()))
    return [(names[owner[member]], scores[:, member]) for member in members]


def unlike(table: Table, names: list[str]) -> list[str]:
    """The first few of these, without any that might only repeat an earlier one."""
    names = names[: 20 * ADDED_PER_ROUND]
    scores, owner = row_scores(table, names, orders=2)
    alike = np.abs(scores.T @ scores) > ALIKE * len(table)
    taken: list[int] = []
    for place in range(len(names)):
        if len(taken) < ADDED_PER_ROUND and not alike[owner == place][:, np.isin(owner, taken)].any():
            taken.append(place)
    return [names[place] for place in taken]
