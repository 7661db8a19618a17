"""Null importance: keep the features that matter more for the real target than for shuffled ones."""

from dataclasses import replace
from math import ceil
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError, OutOfTime
from cbsel.core.findings import warn
from cbsel.core.settings import setting
from cbsel.engine import Engine, Fit
from cbsel.engine.fit import Question
from cbsel.selectors.contract import Method
from cbsel.selectors.null_importance.scores import Importances, permutations_needed
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.selectors.residuals import out_of_fold_residuals
from cbsel.selectors.rows import max_rows_setting, row_share, rows_for_trees
from cbsel.stats.corrections import Correction
from cbsel.table.selection import REJECTED, SELECTED, TENTATIVE, Description, Plot, SelectionResult
from cbsel.table.table import Table

QUESTIONS: dict[str, Question] = {
    "gain": "gain",
    "split": "split",
    "loss_change": "LossFunctionChange",
    "shap": "ShapValues",
}
DEFAULT_THRESHOLDS = {"log_ratio": 0.0, "percentile": 95.0}
PERCENTILE_GRID = [0, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99]
PERMUTATIONS_PER_BATCH = 20
# Residuals hold little signal, and a full-size model would bury it under the gain of its overfitting.
RESIDUAL_TREE_SHARE = 0.25
# A heavy penalty damps a tiny leaf to 0, and its gap to a sibling that holds real signal counts as gain. Shuffled
# targets have no such sibling, so a seldom-set column would beat its luck. A light one costs the others their power.
LIGHT_PENALTY = {"l2_leaf_reg": 1}
# A column is seldom set if under this share of the rows differ from its commonest value.
SELDOM = 0.05

PLOT = Plot(
    "Actual importance against the null distribution",
    x="importance",
    band=("null_low", "null_high"),
    caption="The dot is the importance for the real target. The grey band holds the middle 90% of the "
    "same feature's importances for shuffled targets. Both come from the round that decided the feature. "
    "The more features there are, the further a dot must clear its band for a small adjusted p-value.",
    log=True,
)
HISTOGRAMS = Plot(
    "Each feature against its own nulls",
    x="actual",
    kind="histograms",
    table="deciding_nulls",
    series="null",
    caption="Grey is the feature's importance with shuffled targets. The line is that with the real one: green if "
    "the feature was kept, and red if not.",
)


@selector_class()
class NullImportanceMethod(SharedParameters, Method):
    """Keeps the features that beat their own luck, with control of false discoveries.

    It fits CatBoost to the real target, and many times to shuffled targets. Each feature's real importance is set
    against the importances under shuffling, called nulls. That cancels the advantage of columns with many values.
    Later rounds test the other features against what those found leave unexplained.

    Use it when you want p-values for CatBoost's importances. Only `score="p_value"` controls an error rate. The other
    scores are plain thresholds on the first round. Weak features that are also redundant can be missed.

    Attributes
    ----------
    result_.metrics : DataFrame
        Has these statistics for each feature:

        - `round`: the round that found it, or else 1. The other figures come from that round.
        - `importance`: the mean for the real target. Except with "split", the unit makes the mean null 1,000.
        - `null_median`, `null_low`, `null_high`: the median of its nulls, and their 5th and 95th percentiles.
        - `p_value`, `adjusted_p`: before and after the correction for many features.
        - `percentile`: the percentage of its nulls below the lower quartile of its real importances.
        - `log_ratio`: ln(importance / (1 + the upper quartile of its nulls)).
    result_.tables : dict of DataFrame
        `null_distributions` has every fit's importance, in a row for each round and tested feature.
        `deciding_nulls` has only the row of each feature's `round`.

    References
    ----------
    .. [1] Altmann, A., Toloşi, L., Sander, O. and Lengauer, T. (2010). Permutation importance: a corrected feature
       importance measure.

    Examples
    --------
    >>> from cbsel import NullImportance, demo_data
    >>> X, y = demo_data(rows=400)
    >>> selector = NullImportance(
    ...     n_permutations=25, n_actual=2, max_rounds=1, catboost_params={"iterations": 10}, verbose=False
    ... )
    >>> "debt_to_income" in selector.fit(X[["debt_to_income", "shoe_size"]], y).get_feature_names_out()
    True
    """

    name: ClassVar[str] = "null_importance"

    n_permutations: int = setting(80, "Fits on shuffled targets, in each round.", at_least=1)
    n_actual: int = setting(16, "Fits on the real target, in each round.", at_least=1)
    importance: Literal["gain", "split", "loss_change", "shap"] = setting(
        "gain", "The measure of importance."
    )
    score: Literal["p_value", "log_ratio", "percentile"] = setting("p_value", "The statistic that decides.")
    threshold: float | None = setting(
        None, "The score to reach: null means 0 for log_ratio, 95 for percentile."
    )
    alpha: float = setting(0.05, "The level for adjusted p-values.", above=0, below=1)
    correction_method: Literal[Correction, "max_t"] = setting("bh", "Corrects for testing many features.")
    max_rounds: int = setting(5, "Rounds after the first test the rest on residuals.", at_least=1)
    max_rows: int | None = max_rows_setting()

    def describe_method(self) -> Description:
        return Description(
            "keeps the features that are more important to CatBoost than when the target is shuffled"
        )

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"score": ["percentile"], "importance": ["split", "gain"], "threshold": PERCENTILE_GRID}

    def expected_fits(self, table: Table) -> int:
        rounds = min(self.max_rounds, 2) if self.score == "p_value" else 1
        return rounds * (self.n_actual + self.n_permutations)

    def unused_settings(self) -> set[str]:
        if self.score == "p_value":
            return {"threshold"}
        return {"alpha", "correction_method", "max_rounds"}

    def check(self, table: Table) -> None:
        if self.score == "percentile" and not 0 <= self._threshold <= 100:
            raise InputError(f"threshold must be from 0 to 100 for score=percentile; got {self.threshold}.")

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        table = rows_for_trees(table, self.max_rows, engine)
        if self.score == "p_value":
            self._warn_if_few_permutations(len(table.features))
        samples = [self._first_sample(table, engine)]
        columns = self._judge(samples[0], number=1)
        try:
            kind = "rest" if (columns["status"] == SELECTED).any() or table.has_dates else None
            while kind and self._has_another_round(columns, len(samples)):
                samples.append(
                    self._residual_round(table, engine, columns, len(samples) + 1, kind == "partners")
                )
                judged = self._judge(samples[-1], len(samples))
                found = judged[judged["status"] == SELECTED]
                columns.loc[found.index] = found
                if len(found):
                    kind = "rest"
                elif kind == "rest" and (columns["status"] == SELECTED).any():
                    # The found features draw splits away from weak ones, so they join only once those are exhausted.
                    kind = "partners"
                else:
                    kind = None
        except OutOfTime:
            columns.loc[columns["status"] == REJECTED, "status"] = TENTATIVE
        columns["reason"] = [self._reason(row, len(samples)) for row in columns.itertuples()]
        distributions = pd.concat([sample.frame(number) for number, sample in enumerate(samples, start=1)])
        deciding = distributions.merge(columns[["round", "status"]].rename_axis("feature").reset_index())
        return SelectionResult.from_columns(
            table,
            columns,
            config={"rounds": len(samples)},
            tables={"null_distributions": distributions, "deciding_nulls": deciding},
            plots=[PLOT, HISTOGRAMS],
        )

    @property
    def _threshold(self) -> float:
        return DEFAULT_THRESHOLDS[self.score] if self.threshold is None else self.threshold

    def _warn_if_few_permutations(self, features: int) -> None:
        for_any, for_one = permutations_needed(features, self.alpha, self.correction_method)
        if self.n_permutations < for_one:
            outcome = "no feature can pass" if self.n_permutations < for_any else "no feature can pass alone"
            warn(
                "limit",
                f"With n_permutations={self.n_permutations}, {outcome} at alpha={self.alpha} with correction "
                f"{self.correction_method}.",
                f"Use at least {for_one} permutations.",
            )

    def _has_another_round(self, columns: pd.DataFrame, done: int) -> bool:
        return self.score == "p_value" and done < self.max_rounds and (columns["status"] != SELECTED).any()

    def _first_sample(self, table: Table, engine: Engine) -> Importances:
        """If a seldom-set column passes, all such columns are measured again under the light penalty."""
        sample = self._sample(table, engine, 1, table.features)
        passes = (self._judge(sample, number=1)["status"] == SELECTED).to_numpy()
        is_seldom_set = np.array([_is_seldom_set(table.values(name)) for name in table.features])
        if "l2_leaf_reg" in engine.params or not (passes & is_seldom_set).any():
            return sample
        light = self._sample(table, engine.configured(LIGHT_PENALTY), 1, table.features)
        return replace(
            sample,
            actual=np.where(is_seldom_set, light.actual, sample.actual),
            null=np.where(is_seldom_set, light.null, sample.null),
        )

    def _residual_round(
        self, table: Table, engine: Engine, columns: pd.DataFrame, number: int, partners: bool
    ) -> Importances:
        """Test the features not yet found against what those found leave unexplained."""
        selected = columns["status"] == SELECTED
        found, share = table.with_features(columns.index[selected]), row_share(table, self.max_rows)
        rows, residuals = out_of_fold_residuals(found, engine, number, _label(number), share)
        tested = table.take(rows).with_target(table.y.take(rows).leaving(residuals))
        smaller = engine.configured(
            {"iterations": ceil(RESIDUAL_TREE_SHARE * engine.params.get("iterations", 1000))}
        )
        rest = tuple(columns.index[~selected])
        return self._sample(tested if partners else tested.with_features(rest), smaller, number, rest)

    def _sample(self, table: Table, engine: Engine, number: int, tested: tuple[str, ...]) -> Importances:
        question = QUESTIONS[self.importance]
        # A search of the first round tries both gain and split, which one set of fits can answer.
        ask: tuple[Question, ...] = (
            ("gain", "split") if number == 1 and question in ("gain", "split") else (question,)
        )
        share, places = row_share(table, self.max_rows), pd.Index(table.features).get_indexer(tested)
        # Unrelated series look alike in their levels, so later rounds look at what varies within periods.
        within = number > 1 and table.has_dates

        def importances(shuffled: bool, repeats: range, upcoming: int) -> list[Any]:
            seeds = [("null importance", number, shuffled, repeat) for repeat in repeats]
            fits = [
                Fit(table, ask, seed, sample=share, shuffle_target=shuffled, within=within) for seed in seeds
            ]
            return [answer[question][places] for answer in engine.run(fits, _label(number), upcoming)]

        total = self.n_permutations
        actual, null = np.array(importances(False, range(self.n_actual), total)), []
        # The first round always runs in full, so that other settings can reuse it.
        step = total if number == 1 else max(PERMUTATIONS_PER_BATCH, ceil(total / 4))
        for start in range(0, total, step):
            stop = min(total, start + step)
            null += importances(True, range(start, stop), total - stop)
            sample = Importances(tested, actual, np.array(null), rescale=self.importance != "split")
            if not sample.could_pass(total, self.alpha, self.correction_method):
                break
        return sample

    def _judge(self, sample: Importances, number: int) -> pd.DataFrame:
        columns = sample.statistics(self.correction_method)
        passed = (
            columns["adjusted_p"] < self.alpha
            if self.score == "p_value"
            else columns[self.score] >= self._threshold
        )
        if self.score != "p_value":
            # The statistic that decides goes where the report shows it.
            columns.insert(1, self.score, columns.pop(self.score))
        return columns.assign(round=number, status=np.where(passed, SELECTED, REJECTED))

    def _reason(self, row: Any, rounds: int) -> str:
        if self.score != "p_value":
            side = "reaches" if row.status == SELECTED else "is under"
            score = getattr(row, self.score)
            return f"Its {self.importance} {self.score} of {score:.3g} {side} the threshold of {self._threshold:g}."
        p = f"adjusted p = {row.adjusted_p:.2g}"
        if row.status == SELECTED:
            where = (
                f" in round {row.round}, on what stronger features left unexplained" if row.round > 1 else ""
            )
            return f"Matters more than with shuffled targets{where} ({p})."
        if row.status == TENTATIVE:
            return f"Did not pass so far ({p}), and time ran out before the last round."
        later = ", nor on the residuals" if rounds > 1 else ""
        return f"Not clearly above its own luck ({p}){later}."


def _label(number: int) -> str:
    return f"Null importance, round {number}"


def _is_seldom_set(values: Array) -> bool:
    _, counts = np.unique(values, return_counts=True)
    return bool(counts.max() > (1 - SELDOM) * len(values))
