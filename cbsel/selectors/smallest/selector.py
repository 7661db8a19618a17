"""The smallest set of features that is as good as all of them."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.blocks import check_cap, cost_of, required, units_of
from cbsel.core.dtypes import Array
from cbsel.core.errors import OutOfTime
from cbsel.core.findings import warn
from cbsel.core.result import REJECTED, SELECTED, TENTATIVE, Description, Plot, SelectionResult
from cbsel.core.settings import setting
from cbsel.core.splits import make_folds
from cbsel.core.table import Table
from cbsel.core.wording import counted, listing, number
from cbsel.engine import Engine
from cbsel.metrics.intervals import fold_margin
from cbsel.metrics.metric import loss_for
from cbsel.selectors.base import Selector
from cbsel.selectors.parameters import (
    SharedParameters,
    drawn_rows,
    max_rows_setting,
    selector_class,
)
from cbsel.selectors.smallest.costs import Bargain, cheapened
from cbsel.selectors.smallest.curve import Choice, Skill, choose
from cbsel.selectors.smallest.path import Elimination, Step, sizes_for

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

    max_features: int | None = setting(None, "The most columns to keep; null for no cap.", at_least=1)
    tolerance: float = setting(0.01, "About what share of the skill may be lost.", at_least=0, below=1)
    cv_folds: int = setting(4, "Folds for the curve. Each ranks the features for itself.", at_least=2)
    max_rows: int | None = max_rows_setting()

    def describe_method(self) -> Description:
        return Description(
            "looks for the smallest set that predicts nearly as well as all features",
            self.max_features,
            after_harm="lower selector.tolerance or raise any selector.max_features",
        )

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"tolerance": [0.002, 0.005, 0.01, 0.02, 0.05, 0.1]}

    def expected_fits(self, table: Table) -> int:
        return len(sizes_for(table, self.max_features)) * (self.cv_folds + 1)

    def check(self, table: Table) -> None:
        check_cap(table, self.max_features, "selector.max_features")

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        oversized = self._oversized_blocks(table)
        left_out = {name: block for block, names in oversized.items() for name in names}
        result = self._search(table.with_features(set(table.features) - left_out.keys()), engine)
        if not left_out:
            return result
        columns = result.by_feature().reindex(list(table.features))
        columns.loc[list(left_out), "status"] = REJECTED
        columns.loc[list(left_out), "reason"] = [
            f"Its block, {block}, is too large for the cap." for block in left_out.values()
        ]
        return result.revised(table, columns)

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

    def _search(self, table: Table, engine: Engine) -> SelectionResult:
        rows = drawn_rows(table, self.max_rows, engine, "smallest rows")
        path = Elimination(rows, make_folds(rows, self.cv_folds, engine.seed("smallest folds")), engine)
        try:
            path.descend(self.max_features)
            outcome = self._decide(path)
        except OutOfTime:
            if not path.steps:
                raise
            return _unfinished(table, path.steps[-1])
        summary = self._summary(outcome)
        curve = outcome.curve()
        return SelectionResult.from_columns(
            table,
            outcome.columns(),
            config={"summary": summary},
            tables={"curve": curve},
            plots=[self._plot(curve, loss_for(table.y).name, summary), IMPORTANCE_PLOT],
        )

    def _decide(self, path: Elimination) -> "_Outcome":
        skill, sizes = Skill.on(path.table, path.folds), np.array([len(step.features) for step in path.steps])
        skills = skill(np.array([step.scores for step in path.steps]))
        choice = choose(sizes, skills, skill, self.tolerance)
        place = max(choice.safe, int(np.argmax(sizes <= (self.max_features or sizes[0]))))
        mean = skills.mean(axis=1)
        # What the smaller size has already given up is not there to be traded away again.
        allowance = max(0.0, min(self.tolerance * mean[place], mean[place] - (1 - self.tolerance) * mean[0]))
        bargain = cheapened(frozenset(path.steps[place].features), path, skill, allowance, self.max_features)
        return _Outcome(path, skill, choice, place, bargain)

    def _summary(self, outcome: "_Outcome") -> str:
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
        shared: dict[str, Any] = {"x": "n_features", "kind": "line", "table": "curve"}
        if curve["skill_kept"].isna().any():
            title, caption = f"{metric} less that of all features, by size", f"{summary} {method}"
            return Plot(title, y="difference", interval=("low", "high"), rule=0.0, caption=caption, **shared)
        return Plot(
            "Share of the skill kept, by size",
            y="skill_kept",
            interval=("skill_low", "skill_high"),
            rule=1 - self.tolerance,
            caption=f"{summary} Skill is the loss saved over a constant, and 1 is that of all features. {method}",
            **shared,
        )


@dataclass(frozen=True)
class _Outcome:
    path: Elimination
    skill: Skill
    choice: Choice
    # Of the chosen size, among the path's steps.
    place: int
    bargain: Bargain

    def size(self, place: int) -> int:
        return len(self.path.steps[place].features)

    def curve(self) -> pd.DataFrame:
        """The chosen row is of the set as it is kept, after any trades."""
        steps, kept = self.path.steps, self.bargain.features
        points = {len(step.features): (frozenset(step.features), step.scores) for step in steps}
        points[len(kept)] = kept, steps[self.place].scores + self.bargain.score_change
        sets, by_fold = zip(*(points[size] for size in sorted(points)), strict=True)
        scores, whole = np.array(by_fold), self.skill(steps[0].scores)
        # A share of a skill that may be zero says nothing.
        shares = 1 + (self.skill(scores) - whole) / (whole.mean() if self.skill.is_sure(whole) else np.nan)
        return pd.DataFrame(
            {
                "n_features": sorted(points),
                "cost": [cost_of(self.path.table, sorted(features)) for features in sets],
                "score": scores.mean(axis=1),
                **self._interval(scores - steps[0].scores, "difference", "low", "high"),
                "chosen": [features == kept for features in sets],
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


def _unfinished(table: Table, last: Step) -> SelectionResult:
    """No size is chosen yet, so even what has been dropped may come back."""
    place = np.where(pd.Index(table.features).isin(last.features), "among", "not among")
    reasons = [f"Time ran out when it was {word} the best {len(last.features):,} columns." for word in place]
    return SelectionResult.from_columns(table, {"status": TENTATIVE, "reason": reasons})
