"""The smallest set of features that is as good as all of them."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.errors import InputError, OutOfTime
from cbsel.core.findings import warn
from cbsel.core.settings import setting
from cbsel.core.wording import counted, number
from cbsel.engine import Engine
from cbsel.metrics.metric import loss_for
from cbsel.selectors.base import Selector
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.selectors.rows import drawn_rows, max_rows_setting
from cbsel.selectors.smallest.budget import Budgeting, prices_for
from cbsel.selectors.smallest.costs import cheapened
from cbsel.selectors.smallest.curve import Skill, choose
from cbsel.selectors.smallest.outcome import Outcome
from cbsel.selectors.smallest.path import Elimination, Step, sizes_for
from cbsel.table.blocks import check_cap, cost_of, required, units_of, within_budget
from cbsel.table.selection import TENTATIVE, Description, Plot, SelectionResult
from cbsel.table.splits import make_folds
from cbsel.table.table import Table

# With a standard error of this many tolerances, the doubt deserves a warning.
WARNING_NOISE = 2.5

IMPORTANCE_PLOT = Plot(
    "Share of the importance when last measured",
    x="importance",
    caption="A kept feature shows its share in the chosen set; a dropped one, in the last set that held it.",
    log=True,
)


@selector_class()
class SmallestSet(SharedParameters, Selector):
    """Keeps the fewest features that predict as well as all of them, or the best set under a cap.

    >>> X, y = demo_data(rows=400)
    >>> selector = SmallestSet(max_features=3, catboost_params={"iterations": 20}).fit(X, y)
    >>> len(selector.get_feature_names_out()), int(selector.curve_["n_features"].max())
    (3, 15)
    """

    name: ClassVar[str] = "smallest"
    _result_attributes: ClassVar[tuple[str, ...]] = ("curve",)
    # Its path does that for the ranking alone.
    clears_covariates: ClassVar[bool] = False

    max_features: int | None = setting(None, "The most columns to keep; null for no cap.", at_least=1)
    tolerance: float = setting(0.01, "About what share of the skill may be lost.", at_least=0, below=1)
    cv_folds: int = setting(4, "Folds for the curve. Each ranks the features for itself.", at_least=2)
    max_rows: int | None = max_rows_setting()
    max_cost: float | None = setting(
        None, "The most that the kept columns may cost, by dataset.costs.", at_least=0
    )

    def describe_method(self) -> Description:
        return Description(
            "looks for the smallest set that predicts nearly as well as all features",
            self.max_features,
            after_harm="lower selector.tolerance or raise any selector.max_features or selector.max_cost",
            max_cost=self.max_cost,
        )

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"tolerance": [0.002, 0.005, 0.01, 0.02, 0.05, 0.1]}

    def expected_fits(self, table: Table) -> int:
        prices = [] if self.max_cost is None else prices_for(table, self.max_cost)
        return (len(sizes_for(table, self.max_features)) + len(prices)) * (self.cv_folds + 1)

    def check(self, table: Table) -> None:
        check_cap(table, self.max_features, "selector.max_features")
        if self.max_cost is None:
            return
        if not table.costs:
            raise InputError('selector.max_cost needs prices. Give them, as in "dataset.costs={income:2.5}".')
        cheapest = min(cost_of(table, unit) for unit in units_of(table).values())
        if not within_budget(least := max(cheapest, cost_of(table, required(table))), self.max_cost):
            what = "the columns of dataset.keep cost" if required(table) else "the cheapest column costs"
            raise InputError(
                f"selector.max_cost={self.max_cost:g} is too little, as {what} {least:g}. Raise it."
            )

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        oversized = self._oversized_blocks(table)
        too_large = "Its block, {}, is too large for the cap."
        left_out = {name: too_large.format(block) for block, names in oversized.items() for name in names}
        rows = drawn_rows(table, self.max_rows, engine, "smallest rows")
        folds = make_folds(rows, self.cv_folds, engine.seed("smallest folds"))
        prices = None
        if self.max_cost is not None:
            prices = Budgeting(rows.with_features(set(table.features) - left_out.keys()), folds, engine)
            left_out |= self._beyond_the_budget(prices, self.max_cost)
        path = Elimination(rows.with_features(set(table.features) - left_out.keys()), folds, engine)
        result = self._search(path, prices)
        return result.with_rejected(table, left_out) if left_out else result

    def _beyond_the_budget(self, prices: Budgeting, budget: float) -> dict[str, str]:
        """The reason for each column that the budget does not buy."""
        table = prices.table
        prices.descend(prices_for(table, budget), min(budget, cost_of(table, table.features)))
        reasons: dict[str, str] = {}
        for unit, names in units_of(table, sorted(set(table.features) - set(prices.at_cap))).items():
            cost = table.costs[unit]
            why = "is better spent on others" if within_budget(cost, budget) else "does not cover that"
            reasons |= dict.fromkeys(
                names, f"{unit} costs {number(cost)}, and the budget of {number(budget)} {why}."
            )
        return reasons

    def _oversized_blocks(self, table: Table) -> dict[str, list[str]]:
        """They can never be kept, so the other columns are ranked, and their curve is drawn, without them."""
        if self.max_features is None:
            return {}
        forced = required(table)
        free = units_of(table, (name for name in table.features if name not in forced))
        room = self.max_features - len(forced)
        oversized = {block: names for block, names in free.items() if len(names) > max(room, 1)}
        for block, names in oversized.items():
            warn(
                "limit",
                f"The block {block!r}, with {len(names)} columns, can never fit in "
                f"selector.max_features={self.max_features}.",
                "Raise the cap, or split the block.",
                features=names,
            )
        return oversized

    def _search(self, path: Elimination, prices: Budgeting | None) -> SelectionResult:
        table = path.table
        try:
            path.descend(sizes_for(table, self.max_features), self.max_features)
            outcome = self._decide(path)
        except OutOfTime:
            if not path.steps:
                raise
            return _unfinished(table, path.steps[-1])
        summary = self._summary(outcome)
        curve = outcome.curve(path, len) if prices is None else outcome.curve(prices, partial(cost_of, table))
        return SelectionResult.from_columns(
            table,
            outcome.columns(),
            config={"summary": summary},
            tables={"curve": curve},
            plots=[self._plot(curve, loss_for(table.y).name, summary), IMPORTANCE_PLOT],
        )

    def _decide(self, path: Elimination) -> Outcome:
        skill, sizes = Skill.on(path), np.array([len(step.features) for step in path.steps])
        skills = skill(np.array([step.scores for step in path.steps]))
        choice = choose(sizes, skills, skill, self.tolerance)
        place = max(choice.safe, int(np.argmax(sizes <= (self.max_features or sizes[0]))))
        mean = skills.mean(axis=1)
        # What the smaller size has already given up is not there to be traded away again.
        allowance = max(0.0, min(self.tolerance * mean[place], mean[place] - (1 - self.tolerance) * mean[0]))
        bargain = cheapened(frozenset(path.steps[place].features), path, skill, allowance, self.max_features)
        return Outcome(path, skill, choice, place, bargain)

    def _summary(self, outcome: Outcome) -> str:
        """How the size was chosen. What a reader must not miss is a warning too."""
        choice, tolerance = outcome.choice, f"{100 * self.tolerance:.3g}%"
        enough, kept = (counted(outcome.size(place), "column") for place in (choice.enough, outcome.place))
        if np.isinf(choice.noise):
            warn(
                "few_rows",
                "The rows cannot tell any set of columns from another, or from a constant, so the size is "
                "no finding.",
                "Check the target, or add rows.",
            )
            return f"The rows cannot tell how many columns are needed, so {kept} stayed."
        if outcome.place > choice.enough:
            return f"To keep the skill within {tolerance} takes about {enough}, so the cap decided the size."
        if choice.noise > WARNING_NOISE * max(self.tolerance, 0.01) and outcome.place < max(choice.enough, 1):
            warn(
                "few_rows",
                f"The rows cannot tell a loss of {tolerance} of the skill from luck, so the set errs towards "
                "more columns.",
                "For fewer, set selector.max_features or raise selector.tolerance.",
            )
        found = f"The curve seems to level off, within {tolerance} of the skill, at {enough}."
        return found if enough == kept else f"{found} The rows cannot tell for sure, so {kept} stayed."

    def _plot(self, curve: pd.DataFrame, metric: str, summary: str) -> Plot:
        method = "Each fold ranks the columns without the rows that score them. The interval is 95%."
        x, by = ("n_features", "size") if self.max_cost is None else ("cost", "price")
        shared: dict[str, Any] = {"x": x, "kind": "line", "table": "curve"}
        if curve["skill_kept"].isna().any():
            title, caption = f"{metric} less that of all features, by {by}", f"{summary} {method}"
            return Plot(title, y="difference", interval=("low", "high"), rule=0.0, caption=caption, **shared)
        return Plot(
            f"Share of the skill kept, by {by}",
            y="skill_kept",
            interval=("skill_low", "skill_high"),
            rule=1 - self.tolerance,
            caption=f"{summary} All features have a skill of 1. {method}",
            **shared,
        )


def _unfinished(table: Table, last: Step) -> SelectionResult:
    """No size is chosen yet, so even what has been dropped may come back."""
    place = np.where(pd.Index(table.features).isin(last.features), "among", "not among")
    reasons = [f"Time ran out when it was {word} the best {len(last.features):,} columns." for word in place]
    return SelectionResult.from_columns(table, {"status": TENTATIVE, "reason": reasons})
