"""A chosen size and its trades, as the rows of the curve and a reason for each feature."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.wording import counted, listing, number
from cbsel.metrics.intervals import fold_margin
from cbsel.selectors.smallest.costs import Bargain
from cbsel.selectors.smallest.curve import Choice, Skill
from cbsel.selectors.smallest.path import Elimination
from cbsel.table.blocks import cost_of, required, units_of
from cbsel.table.selection import REJECTED, SELECTED

# A set, and its score in each fold.
Point = tuple[frozenset[str], Array]


@dataclass(frozen=True)
class Outcome:
    path: Elimination
    skill: Skill
    choice: Choice
    # Of the chosen size, among the path's steps.
    place: int
    bargain: Bargain

    def size(self, place: int) -> int:
        return len(self.path.steps[place].features)

    @property
    def kept(self) -> Point:
        """The set as it is kept, after any trades."""
        return self.bargain.features, self.path.steps[self.place].scores + self.bargain.score_change

    def curve(self, path: Elimination, measure: Callable[[Collection[str]], float]) -> pd.DataFrame:
        """A row for each step of a path on the same folds, by size or by price. The kept set has one of its own."""
        steps = [(frozenset(step.features), step.scores) for step in path.steps]
        points = {measure(features): (features, scores) for features, scores in (*steps, self.kept)}
        sets, by_fold = zip(*(points[key] for key in sorted(points)), strict=True)
        scores, of_all = np.array(by_fold), path.steps[0].scores
        whole = self.skill(of_all)
        # A share of a skill that may be zero says nothing.
        shares = 1 + (self.skill(scores) - whole) / (whole.mean() if self.skill.is_sure(whole) else np.nan)
        return pd.DataFrame(
            {
                "n_features": list(map(len, sets)),
                "cost": [cost_of(path.table, sorted(features)) for features in sets],
                "score": scores.mean(axis=1),
                **self._interval(scores - of_all, "difference", "low", "high"),
                "chosen": [features == self.bargain.features for features in sets],
                **self._interval(shares, "skill_kept", "skill_low", "skill_high"),
            }
        )

    def columns(self) -> pd.DataFrame:
        steps, features = self.path.steps, list(self.path.table.features)
        last = {name: place for place, step in enumerate(steps) for name in step.features}
        shares = {
            name: share
            for step in steps[: self.place + 1]
            for name, share in zip(step.features, _shares(step.importance), strict=True)
        }
        chosen = set(steps[self.place].features)
        reasons = {
            name: self._reason(last[name], name in chosen) for name in features
        } | self._trade_reasons()
        reasons |= dict.fromkeys(
            required(self.path.table), "In a block with a column that is kept on request."
        )
        reasons |= dict.fromkeys(self.path.table.keep, "Kept on request.")
        by_fold = [pd.Index(features).isin(own) for own in steps[self.place].fold_features]
        columns = {
            "status": [SELECTED if name in self.bargain.features else REJECTED for name in features],
            "reason": pd.Series(reasons),
            "importance": pd.Series(shares),
            "smallest_size": pd.Series({name: self.size(place) for name, place in last.items()}),
            "fold_frequency": np.mean(by_fold, axis=0),
        }
        return pd.DataFrame(columns, index=features)

    def _reason(self, last_place: int, chosen: bool) -> str:
        size = self.size(last_place)
        among = "The best single column" if size == 1 else f"Among the best {size:,} columns"
        if chosen and last_place >= self.choice.enough and np.isfinite(self.choice.noise):
            return f"{among}."
        if chosen:
            return f"{among}. Kept to be safe: the rows cannot tell whether it is needed."
        why = "is all that the cap allows" if self.place > self.choice.enough else "seems as good"
        return f"Not in the best set of {counted(self.size(self.place), 'column')}, which {why}."

    def _trade_reasons(self) -> dict[str, str]:
        table, reasons = self.path.table, dict[str, str]()
        for unit, added in self.bargain.trades.items():
            instead = f"with {listing(added)} in its place" if added else "without it"
            price = f"{unit} costs {number(table.costs[unit])}, and the set is as good {instead}."
            reasons |= dict.fromkeys(units_of(table)[unit], price)
            reasons |= dict.fromkeys(added, f"Kept in place of {unit}, which costs more and is no better.")
        return reasons

    def _interval(self, by_fold: Array, *names: str) -> dict[str, Array]:
        mean, margin = by_fold.mean(axis=1), fold_margin(by_fold.T, self.path.folds)
        return dict(zip(names, (mean, mean - margin, mean + margin), strict=True))


def _shares(importance: Array) -> Array:
    positive = np.maximum(importance, 0)
    return 100 * positive / (positive.sum() or 1)
