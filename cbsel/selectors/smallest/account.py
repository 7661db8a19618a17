"""A finished loop in words and tables: each column's rank and reason, the curve, and what to try next."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.wording import counted, listing, number
from cbsel.judging.trial import InFold, Trial
from cbsel.selectors.smallest.loop import Found
from cbsel.selectors.smallest.revision import Revision
from cbsel.selectors.smallest.trades import Bargain
from cbsel.table.blocks import cost_of, places_of, required, units_of, within_budget
from cbsel.table.selection import REJECTED, SELECTED, Description, Plot, SelectionResult
from cbsel.table.table import Table

IMPORTANCE_PLOT = Plot(
    "Share of the importance when last measured",
    x="importance",
    caption="Each feature shows its share in the last model that ranked it.",
    log=True,
)


@dataclass(frozen=True)
class Account:
    # With every feature, those that never entered the loop too.
    table: Table
    found: Found
    bargain: Bargain
    # The reason for each of those.
    left_out: Mapping[str, str]
    budget: float | None
    # What became of the list in use, if there is one. It is then the bargain.
    revision: Revision | None = None

    def result(self, description: Description) -> SelectionResult:
        curve, remedy = self._curve(), self._remedy()
        return SelectionResult.from_columns(
            self.table,
            self._columns(),
            config={"summary": self._summary()},
            tables={"curve": curve},
            plots=[self._plot(curve), IMPORTANCE_PLOT],
            description=replace(description, after_harm=remedy, fell_short=True) if remedy else description,
        )

    def trial(self) -> Trial:
        found, kept = self.found, self.bargain.rung
        bench = found.ladder.bench
        traded = bench.ladder([found.ladder.rungs[0], kept]).beside_all([1] * len(bench.folds))
        cross_chosen = found.ladder.beside_all(found.cross_chosen()) if self._is_the_walks else traded
        folds = list(map(InFold, kept.by_fold, traded))
        return Trial(
            folds,
            cross_chosen,
            bench.scorer,
            bench.trees,
            found.full_trees,
            is_a_guess=found.choice.ground == "guess" and self.revision is None,
        )

    @property
    def _is_the_walks(self) -> bool:
        return not self.bargain.trades and self.revision is None

    @property
    def _kept(self) -> int:
        return self.table.column_count(self.bargain.rung.features)

    def _columns(self) -> pd.DataFrame:
        lists, ladder, features = self.found.lists, self.found.ladder, list(self.table.features)
        kept, ranks = set(self.bargain.rung.features), self._ranks()
        smallest = {
            name: size
            for size, rung in zip(ladder.sizes, ladder.rungs, strict=True)
            for name in rung.features
        }
        reasons = {name: self._reason(name in kept, ranks[name]) for name in features}
        by_fold = [pd.Index(features).isin(own) for own in self.bargain.rung.by_fold]
        columns = {
            "status": [SELECTED if name in kept else REJECTED for name in features],
            "reason": pd.Series(reasons | self._special_reasons()),
            "rank": pd.Series(ranks),
            "importance": pd.Series(lists.ranking.importance | lists.affordable.importance, dtype=float),
            "smallest_size": pd.Series(smallest, dtype="Int64"),
            "fold_frequency": np.mean(by_fold, axis=0),
        }
        if self.revision:
            columns["gain"] = pd.Series(self.revision.gains, dtype=float)
        return pd.DataFrame(columns, index=features)

    def _ranks(self) -> dict[str, int]:
        """From 1, with what is kept first. A block's columns share one, and so does all that one column offers."""
        table, lists = self.table, self.found.lists
        order = list(
            dict.fromkeys([*required(table), *lists.affordable.order, *lists.ranking.order, *table.features])
        )
        kept = set(self.bargain.rung.features)
        order.sort(key=lambda name: name not in kept)
        return places_of(table, order)

    def _reason(self, is_kept: bool, rank: int) -> str:
        if self.revision:
            return (
                "On the current list."
                if is_kept
                else f"Ranked {rank:,}, and not surely worth a change to the list."
            )
        if is_kept:
            return f"Ranked {rank:,}."
        why = {
            "vouched": "the list is surely good enough without it",
            "better": "the list does better without it",
            "guess": "the list seems as good without it",
            "limit": "no better list within the limit has it",
            "echoes": "it only echoes the covariates",
            "no_skill": "no list with it beats the constant",
        }
        return f"Ranked {rank:,}, and {why[self.found.choice.ground]}."

    def _special_reasons(self) -> dict[str, str]:
        table, reasons = self.table, dict(self.left_out)
        if self.budget is not None:
            unbought = set(self.found.lists.ranking.order) - set(self.found.lists.affordable.order)
            for unit, names in units_of(table, sorted(unbought)).items():
                cost = table.costs[unit]
                why = (
                    "is better spent on others" if within_budget(cost, self.budget) else "does not cover that"
                )
                reasons |= dict.fromkeys(
                    names, f"{unit} costs {number(cost)}, and the budget of {number(self.budget)} {why}."
                )
        for unit, added in self.bargain.trades.items():
            instead = f"with {listing(added)} in its place" if added else "without it"
            price = f"{unit} costs {number(table.costs[unit])}, and the set is as good {instead}."
            reasons |= dict.fromkeys(units_of(table)[unit], price)
            reasons |= dict.fromkeys(added, f"Kept in place of {unit}, which costs more and is no better.")
        if self.revision:
            kept = self.revision.rung.features
            reasons = {name: why for name, why in reasons.items() if name not in kept} | self.revision.reasons
        reasons |= dict.fromkeys(required(table), "In a block with a column that is kept on request.")
        return reasons | dict.fromkeys(table.keep, "Kept on request.")

    def _curve(self) -> pd.DataFrame:
        """By size, or under a budget by price. The list as it is kept, after any trades, has a row."""
        ladder, choice, kept = self.found.ladder, self.found.choice, self.bargain.rung
        if not self.found.by_price and self._is_the_walks:
            return ladder.curve(choice.place, [0, *choice.vouched])
        measure = partial(cost_of, self.table) if self.found.by_price else self.table.column_count
        every, *others = ladder.rungs
        by_measure = {
            measure(rung.features): rung for rung in (*(self.found.by_price or others), every, kept)
        }
        rungs = [
            every,
            *(by_measure[key] for key in sorted(by_measure, reverse=True) if by_measure[key] != every),
        ]
        passed = [
            every,
            *(ladder.rungs[place] for place in choice.vouched),
            *[kept] * self._is_vouched_for(),
        ]
        vouched = [place for place, rung in enumerate(rungs) if rung in passed]
        return ladder.bench.ladder(rungs).curve(rungs.index(kept), vouched)

    def _is_vouched_for(self) -> bool:
        if self.revision is None:
            return self.found.choice.ground == "vouched"
        ladder = self.found.ladder
        found = ladder.bench.ladder([ladder.rungs[0], self.revision.rung]).found
        share = None if found.shortage else found.skill_kept(1, of=0)
        return share is not None and share.low >= self.found.standard.bar

    def _summary(self) -> str:
        """How the size was chosen."""
        choice, kept = self.found.choice, counted(self._kept, "column")
        if self.revision:
            fresh = counted(self.found.ladder.sizes[choice.place], "column")
            return f"A fresh list would have {fresh}. The current one changes only where that surely pays, to {kept}."
        bar = f"{100 * self.found.standard.bar:.3g}% of the skill"
        if choice.ground == "vouched" and choice.vouched:
            shortest = counted(self.found.ladder.sizes[choice.vouched[-1]], "column")
            return f"Down to {shortest}, each size surely keeps {bar}. The choice is {kept}."
        return {
            "vouched": "There is no shorter list to try.",
            "better": f"All features have no sure skill, and the best {kept} surely do better.",
            "guess": f"No shorter list surely keeps {bar}, so the choice of {kept} is a best guess.",
            "limit": f"No list within the limit surely keeps {bar}, so the limit decided the size.",
            "echoes": f"The columns that only echo the covariates add no sure skill, which leaves {kept}.",
            "no_skill": "No list beats the constant, so the size is no finding.",
        }[choice.ground]

    def _remedy(self) -> str:
        """The limit that would not fall short."""
        choice, ladder = self.found.choice, self.found.ladder
        if choice.ground != "limit":
            return ""
        place = max([0, *choice.vouched])
        which = "the shortest list that can be vouched for" if place else "all of them"
        if self.budget is not None and not within_budget(
            cost := cost_of(self.table, ladder.rungs[place].features), self.budget
        ):
            return f"raise selector.max_cost towards {number(cost)}, as far as the curve shows it pays"
        return f"raise selector.max_features to {ladder.sizes[place]:,}, which is {which}"

    def _plot(self, curve: pd.DataFrame) -> Plot:
        summary, method = (
            self._summary(),
            "Each fold ranks the columns without the rows that score them. The interval is 95%.",
        )
        x, by = ("n_features", "size") if self.budget is None else ("cost", "price")
        shared: dict[str, Any] = {"x": x, "kind": "line", "table": "curve"}
        if curve["skill_kept"].isna().any():
            title = f"{self.found.ladder.bench.scorer.metric.name} less that of all features, by {by}"
            return Plot(
                title,
                y="difference",
                interval=("low", "high"),
                rule=0.0,
                caption=f"{summary} {method}",
                **shared,
            )
        return Plot(
            f"Share of the skill kept, by {by}",
            y="skill_kept",
            interval=("skill_low", "skill_high"),
            rule=self.found.standard.bar,
            caption=f"{summary} All features have a skill of 1. {method}",
            **shared,
        )
