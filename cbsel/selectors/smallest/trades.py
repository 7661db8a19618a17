"""Trades a list's dear units for cheaper ones, or for nothing, while the list stays as good."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from cbsel.judging.comparison import Comparison
from cbsel.selectors.smallest.ladder import Ladder, Rung
from cbsel.selectors.smallest.walk import Standard, seems_enough
from cbsel.selectors.stand_ins import LEAST_SIMILARITY
from cbsel.stats.association import closest
from cbsel.table.blocks import cost_of, required, units_of
from cbsel.table.table import Table

# Each attempt costs up to two fits in each fold, and the dearest units come first.
MOST_ATTEMPTS = 20


@dataclass
class Bargain:
    rung: Rung
    # The units that were given up, each with the features that came in for it.
    trades: dict[str, list[str]] = field(default_factory=dict)


def cheapened(ladder: Ladder, chosen: int, standard: Standard, cap: int | None) -> Bargain:
    """Each fold makes the same trades in its own list, and the result has to pass the walk's two tests."""
    bench, table, first = ladder.bench, ladder.bench.table, ladder.rungs[chosen]
    bargain, settled = Bargain(first), set(units_of(table, required(table)))
    for _ in range(MOST_ATTEMPTS):
        units = units_of(table, bargain.rung.features)
        if not (priced := [unit for unit in units if table.costs.get(unit) and unit not in settled]):
            break
        dearest = max(priced, key=table.costs.__getitem__)
        settled.add(dearest)
        for added in _stand_ins(table, bargain.rung.features, units[dearest]):
            offer = _traded(bargain.rung, units[dearest], added)
            fits = 0 < table.column_count(offer.features) <= (cap or np.inf)
            if fits and _is_as_good(bench.ladder([ladder.rungs[0], first, offer]).found, standard):
                bargain = Bargain(offer, bargain.trades | {dearest: added})
                break
    return bargain


def _is_as_good(found: Comparison, standard: Standard) -> bool:
    """Of all features, the list before any trade, and the offer."""
    before, after = (found.skill_kept(place, 0, standard.confidence) for place in (1, 2))
    if before is None or after is None:
        return bool(found.saved[:, 2].sum() >= found.saved[:, 1].sum())
    if before.low >= standard.bar > after.low:
        return False
    # What the shorter list has already given up is not there to be traded away again.
    return seems_enough(found, 2, top=0 if before.value >= standard.aim else 1, standard=standard)


def _traded(rung: Rung, dear: Sequence[str], added: Sequence[str]) -> Rung:
    def after(features: Sequence[str]) -> tuple[str, ...]:
        return tuple(sorted({*features, *added} - set(dear)))

    return Rung(after(rung.features), tuple(map(after, rung.by_fold)))


def _stand_ins(table: Table, features: Sequence[str], dear: list[str]) -> Iterator[list[str]]:
    """First nothing, and then the cheaper columns that are most like the dear unit."""
    yield []
    price = cost_of(table, dear)
    cheaper = [
        unit
        for name, unit in units_of(table).items()
        if table.costs.get(name, 0) < price and set(features).isdisjoint(unit)
    ]
    found = closest(table, dear, [name for unit in cheaper for name in unit], LEAST_SIMILARITY)
    stand_ins = {name for name, _ in found.values()}
    added = [name for unit in cheaper if stand_ins.intersection(unit) for name in unit]
    if added and cost_of(table, added) < price:
        yield added
