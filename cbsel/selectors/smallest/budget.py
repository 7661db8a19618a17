"""What each price buys: an elimination that gives up first the units that are worth least for their cost."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from cbsel.selectors.smallest.ranking import Ranking
from cbsel.table.blocks import cost_of, required, units_of, within_budget
from cbsel.table.table import Table

PRICES = 12


def prices_for(table: Table, budget: float) -> list[float]:
    """From the cost of all features down. The budget is among them."""
    total, least = cost_of(table, table.features), cost_of(table, required(table))
    cheapest = min((table.costs[unit] for unit in units_of(table) if table.costs.get(unit)), default=0)
    if total == least:
        return [total]
    between = least + np.geomspace(cheapest, total - least, PRICES)[:-1]
    return sorted({total, min(budget, total), least, *between.tolist()}, reverse=True)


def bought_at(prices: Sequence[float], ranking: Ranking) -> list[tuple[str, ...]]:
    """The features that each of these falling prices buys. Whatever is free stays throughout."""
    table, sets = ranking.table, []
    units = units_of(table)
    for number, price in enumerate(prices, start=1):
        worth = {
            unit: sum(ranking.importance.get(name, 1.0) for name in names) for unit, names in units.items()
        }
        sets.append(tuple(sorted(name for unit in _best_buy(table, worth, price) for name in units[unit])))
        ranking.refit(sets[-1], upcoming=len(prices) - number)
    return sets


def _best_buy(table: Table, worth: Mapping[str, float], price: float) -> set[str]:
    """The better of two greedy sets, since one dear unit may be worth more than all the bargains."""
    by_bargain = sorted(worth, key=lambda unit: -worth[unit] / (table.costs.get(unit) or 1))
    by_worth = sorted(worth, key=lambda unit: -worth[unit])
    return max(
        (_bought(table, order, price) for order in (by_bargain, by_worth)),
        key=lambda bought: sum(worth[unit] for unit in sorted(bought)),
    )


def _bought(table: Table, order: Iterable[str], price: float) -> set[str]:
    bought = set(units_of(table, required(table)))
    spent = cost_of(table, required(table))
    for unit in order:
        if unit not in bought and within_budget(spent + table.costs.get(unit, 0), price):
            bought.add(unit)
            spent += table.costs.get(unit, 0)
    return bought
