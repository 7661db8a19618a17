"""Permutation importance: how much worse the model scores on unseen rows when a feature is shuffled."""

from typing import Any, ClassVar

import numpy as np

from cbsel.core.errors import InputError
from cbsel.core.settings import setting
from cbsel.engine import Engine, Fit
from cbsel.metrics.intervals import fold_margin
from cbsel.metrics.metric import loss_for, metric_for
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.selectors.residuals import unexplained_by_covariates
from cbsel.selectors.rows import drawn_rows, max_rows_setting
from cbsel.table.selection import REJECTED, SELECTED, Description, Plot, SelectionResult
from cbsel.table.splits import make_folds
from cbsel.table.table import Table


@selector_class()
class PermutationMethod(SharedParameters, Method):
    """Keeps the features whose shuffling surely costs score on held-out rows.

    It fits CatBoost once for each fold, and shuffles one feature at a time in the fold's held-out rows. A feature is
    kept if the 95% interval of the lost score lies above the threshold.

    Use it to see what a fitted model leans on. The intervals are not corrected for the number of features. Near
    copies cover for each other, so both may be dropped.

    Attributes
    ----------
    result_.metrics : DataFrame
        Has these statistics for each feature:

        - `importance`: the score that its shuffling loses, as a mean over the repeats and the folds.
        - `importance_low`, `importance_high`: the 95% interval. It allows for the rows that folds share.

    References
    ----------
    .. [1] Breiman, L. (2001). Random Forests.
    .. [2] Nadeau, C. and Bengio, Y. (2003). Inference for the Generalization Error.

    Examples
    --------
    >>> from cbsel import PermutationImportance, demo_data
    >>> X, y = demo_data(rows=1000)
    >>> selector = PermutationImportance(n_repeats=1, catboost_params={"iterations": 20}, verbose=False)
    >>> "debt_to_income" in selector.fit(X[["debt_to_income", "shoe_size"]], y).get_feature_names_out()
    True
    """

    name: ClassVar[str] = "permutation"

    threshold: float = setting(0.0, "The interval must lie above this share of the score without shuffling.")
    cv_folds: int = setting(10, "Folds, each one fit.", at_least=2)
    n_repeats: int = setting(3, "Shuffles of each feature in each fold.", at_least=1)
    metric: str | None = setting(None, "The score; null is log loss, or RMSE for regression.")
    max_rows: int | None = max_rows_setting()

    def describe_method(self) -> Description:
        return Description("keeps the features whose shuffling harms the score on held-out rows")

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"threshold": [-0.003, -0.001, -0.0003, 0.0, 0.001, 0.003, 0.01, 0.03]}

    def expected_fits(self, table: Table) -> int:
        return self.cv_folds

    def check(self, table: Table) -> None:
        if self.metric and table.covariates:
            raise InputError(
                "With covariates, permutation scores what they leave by its RMSE. Remove selector.metric."
            )
        if self.metric:
            metric_for(table, self.metric, "selector.metric")

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        rows = unexplained_by_covariates(drawn_rows(table, self.max_rows, engine, "permutation rows"), engine)
        metric = metric_for(table, self.metric, "selector.metric") if self.metric else loss_for(rows.y)
        folds = make_folds(rows, self.cv_folds, engine.seed("permutation folds"))
        fits = [
            Fit(
                rows,
                ("score_lost", "predictions"),
                ("permutation", k),
                fold,
                metric=metric.name,
                repeats=self.n_repeats,
            )
            for k, fold in enumerate(folds)
        ]
        answers = engine.run(fits, "Permutation importance")
        intact = np.array(
            [metric(rows.take(f.test), a["predictions"]) for f, a in zip(folds, answers, strict=True)]
        )
        scored = np.isfinite(intact)
        if scored.sum() < 2:
            raise InputError(f"Too few folds have a {metric.name}. Lower selector.cv_folds or add rows.")
        lost = np.array([answer["score_lost"].mean(axis=0) for answer in answers])[scored]
        mean, margin = lost.mean(axis=0), fold_margin(lost, folds)
        bar = self.threshold * abs(intact[scored].mean())
        low, high = mean - margin, mean + margin
        columns = {
            "status": np.where(low > bar, SELECTED, REJECTED),
            "reason": [
                f"Shuffling it costs {m:.2g} {metric.name} (95% interval {a:.2g} to {b:.2g}), "
                f"{'surely' if a > bar else 'not surely'} more than {bar:.2g}."
                for m, a, b in zip(mean, low, high, strict=True)
            ],
            "importance": mean,
            "importance_low": low,
            "importance_high": high,
        }
        plot = Plot(
            f"{metric.name} lost when the feature is shuffled",
            x="importance",
            interval=("importance_low", "importance_high"),
            rule=bar,
            caption="The mean over folds, with its 95% interval. A feature is kept if the interval clears the line.",
        )
        return SelectionResult.from_columns(table, columns, plots=[plot])
