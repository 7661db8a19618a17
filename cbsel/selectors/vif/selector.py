"""Variance inflation: drop the features that the others can predict."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from cbsel.core.errors import InputError, OutOfTime
from cbsel.core.findings import warn
from cbsel.core.settings import setting
from cbsel.engine import Engine
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.selectors.rows import max_rows_setting, row_share
from cbsel.selectors.vif.models import BoostedInflation, Inflation, LinearInflation
from cbsel.stats.association import TWIN_SIMILARITY, closest, thinned
from cbsel.stats.explained import Explained
from cbsel.table.blocks import block_names, cost_of
from cbsel.table.selection import REJECTED, SELECTED, TENTATIVE, Description, Plot, SelectionResult
from cbsel.table.splits import subsample
from cbsel.table.table import Table

TABLE_COLUMNS = ["feature", "vif", "r_squared", "is_categorical", "clamped"]
HISTORY_COLUMNS = ["iteration", "dropped_feature", "dropped_vif", "remaining_features"]


@selector_class(
    "cat_features",
    "threshold",
    "scoring_method",
    "cv_folds",
    "holdout_fraction",
    "n_jobs",
    "max_target_cardinality",
    "catboost_params",
    "random_state",
    n_jobs=1,
)
class VIFMethod(SharedParameters, Method):
    """Drops redundant features, numeric or categorical. Needs no target.

    It predicts each feature from the others with CatBoost, and scores that on unseen rows. The variance inflation
    factor (VIF) is 1 / (1 − R²). So 1 means no overlap, and 5 means that the others explain 80%. The feature with the
    highest VIF is dropped until none is above `threshold`. Given a target, it keeps the better predictor of two near
    copies. A feature that gets no VIF stays.

    Use it to thin out overlapping columns, alone or after a test of relevance. Trees miss exact sums of many columns.
    For those, use `model="linear"`. Unlike other selectors, its `fit` returns a table and not the selector.

    Attributes
    ----------
    result_.metrics : DataFrame
        Has these statistics for each feature:

        - `vif`, `r_squared`: as last measured, or NaN. A category is scored by McFadden's R².
        - `initial_vif`: its VIF among all the features.
        - `is_categorical`: whether it was read as a category.
        - `clamped`: whether its R² had to be brought into the range from 0 to just under 1.
        - `fresh`: whether it was measured among the final features, or at the moment of its drop.
        - `predicted_by`: the features that did most to predict it.
    result_.tables : dict of DataFrame
        `initial_vif` is the table that `fit` returns. `elimination_history` has a row for each drop.

    References
    ----------
    .. [1] Marquardt, D. W. (1970). Generalized Inverses, Ridge Regression, Biased Linear Estimation, and Nonlinear
       Estimation.
    .. [2] McFadden, D. (1974). Conditional logit analysis of qualitative choice behavior.

    Examples
    --------
    >>> from cbsel import CatBoostVIF, demo_data
    >>> X, _ = demo_data(rows=400)
    >>> selector = CatBoostVIF(model="linear", verbose=False)
    >>> selector.fit_transform(X[["age", "annual_income", "monthly_income"]]).shape
    (400, 2)
    """

    name: ClassVar[str] = "vif"
    reads_any_target: ClassVar[bool] = True

    threshold: float = setting(5.0, "Drop until no VIF is above this: 2.5 is strict, 10 lenient.", above=0)
    scoring_method: Literal["oof", "holdout"] = setting("oof", "Where the unseen rows come from.")
    cv_folds: int = setting(5, "Folds for scoring_method=oof.", at_least=2)
    holdout_fraction: float = setting(0.2, "The share of rows for scoring_method=holdout.", above=0, below=1)
    max_target_cardinality: int = setting(50, "A categorical with more levels gets no VIF.", at_least=2)
    model: Literal["catboost", "linear"] = setting(
        "catboost", "linear is the textbook VIF, for numeric columns."
    )
    max_rows: int | None = max_rows_setting()

    def needs_target(self) -> bool:
        """Return False, since a VIF is measured among the features alone."""
        return False

    def describe_method(self) -> Description:
        return Description("drops, one at a time, the features that the others predict too well")

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"threshold": [1.5, 2.0, 2.5, 3.5, 5.0, 7.5, 10.0, 20.0]}

    def expected_fits(self, table: Table) -> int:
        folds = self.cv_folds if self.scoring_method == "oof" else 1
        return 0 if self.model == "linear" else round(1.3 * len(table.features) * folds)

    def unused_settings(self) -> set[str]:
        if self.model == "linear":
            return {"scoring_method", "cv_folds", "holdout_fraction", "max_target_cardinality"}
        return {"cv_folds"} if self.scoring_method == "holdout" else set()

    def check(self, table: Table) -> None:
        if self.n_jobs == 0:
            raise InputError("n_jobs must be a positive count, or -1 for all cores; got 0.")

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        rng = np.random.default_rng(engine.seed("vif rows"))
        rows = replace(table.predicting(None), fold=None)
        rows = rows.take(subsample(rows, row_share(table, self.max_rows), rng))
        folds = self.cv_folds if self.scoring_method == "oof" else None
        model = (
            LinearInflation(rows)
            if self.model == "linear"
            else BoostedInflation(rows, engine, folds, self.holdout_fraction, self.max_target_cardinality)
        )
        remaining = list(table.features)
        initial = model.measure(remaining, remaining)
        if all(np.isnan(inflation.vif) for inflation in initial.values()):
            warn("vif", "No feature has a VIF, so elimination stopped with every feature kept.")
        latest = dict(initial)
        history: list[tuple[int, str, float, int]] = []
        try:
            # Dropping a feature can hardly raise another's VIF, so an old value is an upper bound
            # and only the leader needs measuring again.
            while leader := self._leader(latest, remaining, table):
                if table.target:
                    leader = self._weaker_twin(leader, latest, remaining, table)
                if latest[leader].among != len(remaining):
                    latest |= model.measure([leader], remaining)
                    continue
                remaining.remove(leader)
                history.append((len(history), leader, latest[leader].vif, len(remaining)))
            # A feature that is kept on request never leads, though the one that inflated it may be gone.
            spared = [name for name in remaining if name in table.keep and latest[name].vif > self.threshold]
            latest |= model.measure(
                [name for name in spared if latest[name].among != len(remaining)], remaining
            )
        except OutOfTime:
            pass
        return self._result(table, initial, latest, pd.DataFrame(history, columns=HISTORY_COLUMNS))

    def _leader(self, latest: dict[str, Inflation], remaining: list[str], table: Table) -> str | None:
        over = self._droppable(latest, remaining, table)
        return max(over, key=lambda name: latest[name].vif) if over and len(remaining) > 1 else None

    def _droppable(self, latest: dict[str, Inflation], remaining: list[str], table: Table) -> list[str]:
        """A block's members come last, since one that stays brings the others back."""
        over = [name for name in remaining if name not in table.keep and latest[name].vif > self.threshold]
        in_blocks = block_names(table)
        return [name for name in over if name not in in_blocks] or over

    def _weaker_twin(
        self, leader: str, latest: dict[str, Inflation], remaining: list[str], table: Table
    ) -> str:
        """The leader, unless it has a near copy that costs more, or costs the same and predicts worse."""
        over, explained = self._droppable(latest, remaining, table), Explained(thinned(table))

        def merit(name: str) -> tuple[float, float]:
            return -cost_of(table, [name]), explained.by(name)

        while True:
            twins = closest(table, [name for name in over if name != leader], [leader], TWIN_SIMILARITY)
            if (weakest := min([leader, *twins], key=merit)) == leader:
                return leader
            leader = weakest

    def _result(
        self, table: Table, initial: dict[str, Inflation], latest: dict[str, Inflation], history: pd.DataFrame
    ) -> SelectionResult:
        dropped = set(history["dropped_feature"])
        left = len(table.features) - len(dropped)
        columns = _frame(table, latest).set_index("feature")
        columns["fresh"] = [name in dropped or latest[name].among == left for name in table.features]
        columns["initial_vif"] = [initial[name].vif for name in table.features]
        columns["predicted_by"] = [", ".join(latest[name].predictors) for name in table.features]
        columns[["status", "reason"]] = [
            self._outcome(latest[name], name in dropped, name in table.keep, left) for name in table.features
        ]
        first = _frame(table, initial).sort_values("vif", ascending=False, kind="stable", ignore_index=True)
        caption = "A dropped feature shows its VIF when it went; a kept one, its last measured VIF."
        plots = [Plot("VIF against the threshold", x="vif", rule=self.threshold, log=True, caption=caption)]
        if dropped:
            plots.append(
                Plot(
                    "Elimination path",
                    x="iteration",
                    y="dropped_vif",
                    kind="line",
                    table="elimination_history",
                    label="dropped_feature",
                    rule=self.threshold,
                    log=True,
                )
            )
        return SelectionResult.from_columns(
            table,
            columns,
            config={"elimination_history": history.to_dict("records")},
            tables={"initial_vif": first, "elimination_history": history},
            plots=plots,
        )

    def _outcome(self, inflation: Inflation, dropped: bool, kept: bool, left: int) -> tuple[str, str]:
        if np.isnan(inflation.vif):
            return SELECTED, f"Has no VIF, so it stays: {inflation.problem}."
        over = f"VIF {inflation.vif:.3g} is above {self.threshold:g}"
        if dropped:
            source = f": predicted by {', '.join(inflation.predictors)}" if inflation.predictors else ""
            return REJECTED, f"{over}{source}."
        if left == 1:
            return SELECTED, "It is the only feature left."
        if inflation.vif <= self.threshold:
            stale = "" if inflation.among == left else ", measured before the last drop"
            return SELECTED, f"VIF {inflation.vif:.3g} is within {self.threshold:g}{stale}."
        return (
            (SELECTED, f"Kept on request, though {over}.") if kept else (TENTATIVE, f"{over}; time ran out.")
        )


def _frame(table: Table, measured: dict[str, Inflation]) -> pd.DataFrame:
    rows = [
        (
            name,
            measured[name].vif,
            measured[name].r_squared,
            table.is_categorical(name),
            measured[name].clamped,
        )
        for name in table.features
    ]
    return pd.DataFrame(rows, columns=TABLE_COLUMNS)
