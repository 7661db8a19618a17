"""What each price buys: an elimination that gives up first the units that are worth least for their cost."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.selectors.smallest.path import Elimination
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


@dataclass
class Budgeting(Elimination):
    """Its sizes are prices. Whatever is free stays throughout."""

    # For each split: the share of the importance that each unit had when it was last fitted.
    _worth: dict[int, dict[str, float]] = field(default_factory=dict)

    def _leading(self, split: int, size: float, fill: bool) -> tuple[str, ...]:
        """The better of two greedy sets, since one dear unit may be worth more than all the bargains."""
        units, costs = units_of(self.table), self.table.costs
        worth = self._worth.get(split, dict.fromkeys(units, 1.0))
        by_bargain = sorted(units, key=lambda unit: -worth[unit] / (costs.get(unit) or 1))
        by_worth = sorted(units, key=lambda unit: -worth[unit])
        best = max(
            (self._bought(order, size) for order in (by_bargain, by_worth)),
            key=lambda bought: sum(worth[unit] for unit in sorted(bought)),
        )
        return tuple(sorted(name for unit in best for name in units[unit]))

    def _bought(self, order: Iterable[str], price: float) -> set[str]:
        bought = set(units_of(self.table, required(self.table)))
        spent = cost_of(self.table, required(self.table))
        for unit in order:
            if unit not in bought and within_budget(spent + self.table.costs.get(unit, 0), price):
                bought.add(unit)
                spent += self.table.costs.get(unit, 0)
        return bought

    def _reorder(self, split: int, fitted: tuple[str, ...], importance: Array) -> None:
        positive = np.maximum(importance, 0)
        share = dict(zip(fitted, positive / (positive.sum() or 1), strict=True))
        units = units_of(self.table, fitted)
        self._worth.setdefault(split, {}).update(
            {unit: sum(map(share.__getitem__, units[unit])) for unit in units}
        )

    def _width(self, size: float, sets: Sequence[Collection[str]]) -> float:
        return max(map(len, sets))

    def _is_new(self, features: Collection[str]) -> bool:
        return not self.steps or cost_of(self.table, features) < cost_of(self.table, self.steps[-1].features)
