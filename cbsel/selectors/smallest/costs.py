"""Trades a set's dear units for cheaper ones, or for nothing, while the set stays as good."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.selectors.smallest.curve import Skill, standard_error
from cbsel.selectors.smallest.path import Elimination
from cbsel.selectors.stand_ins import LEAST_SIMILARITY
from cbsel.stats.association import TWIN_SIMILARITY, closest
from cbsel.table.blocks import cost_of, required, units_of
from cbsel.table.table import Table

# Each attempt costs up to two fits in each fold, and the dearest units come first.
MOST_ATTEMPTS = 20


@dataclass
class Bargain:
    features: frozenset[str]
    # In each fold, this set's score less that of the set before any trade.
    score_change: Array
    # The units that were given up, each with the features that came in for it.
    trades: dict[str, list[str]] = field(default_factory=dict)


def cheapened(
    features: frozenset[str], path: Elimination, skill: Skill, allowance: float, cap: int | None
) -> Bargain:
    """All the trades together may cost as much skill as `allowance`."""
    table, bargain = path.table, Bargain(features, np.zeros(len(path.folds)))
    settled = set(units_of(table, required(table)))
    for _ in range(MOST_ATTEMPTS):
        units = units_of(table, sorted(bargain.features))
        if not (priced := [unit for unit in units if table.costs.get(unit) and unit not in settled]):
            break
        dearest = max(priced, key=table.costs.__getitem__)
        settled.add(dearest)
        offers = [
            o for o in _offers(table, bargain.features, units[dearest]) if 0 < len(o) <= (cap or len(o))
        ]
        first, *scores = path.scores([features, *offers], "Trying cheaper sets")
        for offer, score in zip(offers, scores, strict=True):
            lost = skill(first) - skill(score)
            # Where near copies take over, only a loss that the rows can show outweighs the price.
            covered = len(closest(table, units[dearest], list(offer), TWIN_SIMILARITY)) == len(units[dearest])
            doubt = 2 * np.nan_to_num(standard_error(lost), posinf=0) if covered else 0
            if lost.mean() - doubt <= allowance:
                trades = bargain.trades | {dearest: sorted(offer - bargain.features)}
                bargain = Bargain(offer, score - first, trades)
                break
    return bargain


def _offers(table: Table, features: frozenset[str], dear: list[str]) -> Iterator[frozenset[str]]:
    """The set without the dear unit; then with the cheaper columns that are most like it."""
    rest, price = features.difference(dear), cost_of(table, dear)
    yield rest
    cheaper = [
        unit
        for name, unit in units_of(table).items()
        if table.costs.get(name, 0) < price and features.isdisjoint(unit)
    ]
    found = closest(table, dear, [name for unit in cheaper for name in unit], LEAST_SIMILARITY)
    stand_ins = {name for name, _ in found.values()}
    added = [name for unit in cheaper if stand_ins.intersection(unit) for name in unit]
    if added and cost_of(table, added) < price:
        yield rest.union(added)
