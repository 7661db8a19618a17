"""Boruta: keep the features that beat shuffled copies of themselves more often than a coin would."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from math import ceil
from typing import Any, ClassVar

import numpy as np

from cbsel.core.corrections import Correction
from cbsel.core.dependence import wanders
from cbsel.core.errors import OutOfTime, warn
from cbsel.core.result import REJECTED, SELECTED, TENTATIVE, Plot, SelectionResult
from cbsel.core.settings import setting
from cbsel.core.table import Array, Table
from cbsel.engine import Engine, Fit
from cbsel.engine.fit import ImportanceType
from cbsel.selectors.base import Selector
from cbsel.selectors.boruta_tally import Tally
from cbsel.selectors.parameters import SharedParameters, max_rows_setting, row_share, selector_class

FEWEST_SHADOWS = 5
# A column that follows the groups or the dates has much luck, and only its like can show how much.
WANDERING_SHADOWS = 40
# The stumps choose among this many columns beside the confirmed ones, so their shadows cost little.
SHORTLIST = 20
FEWEST_STUMP_SHADOWS = 30
SHORT_TABLE_ROWS, SHORT_TABLE_SHADOWS = 5000, 140
STUMP_PARAMS = {
    "depth": 1,
    "learning_rate": 0.5,
    "rsm": 1,
    "l2_leaf_reg": 3,
    "bootstrap_type": "No",
    "random_strength": 0,
}
# Before this many iterations, a share of hits says too little to give up on.
FEWEST_ITERATIONS = 20
# Iterations run in batches whose size depends on the tally alone, never on the number of workers.
BATCH_STEP = 2
# On fewer rows than this, a subsample leaves too little to learn from.
FEWEST_ROWS_TO_SAMPLE = 20
FEWEST_TELLING_ROWS, ROWS_PER_FEATURE = 100, 2

PLOT = Plot(
    "Importance against the best shadow",
    x="importance",
    interval=("importance_low", "importance_high"),
    band=("shadow_low", "shadow_high"),
    caption="The dot is the median importance over the iterations and the whisker its middle half. "
    "The grey band is the middle half of the best shadow's importance in the same iterations.",
    log=True,
)


@selector_class(
    "cat_features",
    "max_iter",
    "alpha",
    "correction_method",
    "importance_type",
    "patience",
    "task_type",
    "catboost_params",
    "random_state",
    task_type="classification",
)
class BorutaCatBoost(SharedParameters, Selector):
    """Finds all the relevant features, by testing each against shuffled copies.

    >>> X, y = demo_data(rows=400)
    >>> "debt_to_income" in BorutaCatBoost().fit(X, y).get_feature_names_out()
    True
    """

    name: ClassVar[str] = "boruta"
    _result_attributes: ClassVar[tuple[str, ...]] = ("importance_history", "decision_log")

    max_iter: int = setting(100, "The most iterations.", at_least=1)
    alpha: float = setting(0.05, "The level of the two binomial tests.", above=0, below=1)
    correction_method: Correction = setting("bonferroni", "Corrects for testing many features.")
    importance_type: ImportanceType = setting("PredictionValuesChange", "CatBoost's measure of importance.")
    patience: int = setting(5, "Has no effect.", at_least=1, retired="decisions are final")
    drop_rejected: bool = setting(True, "Leave rejected features out of later fits.")
    rough_fix: bool = setting(False, "Settle leftover tentative features by their median importance.")
    sample_fraction: float = setting(
        0.6, "The share of the rows for each iteration's deep model.", above=0, at_most=1
    )
    stump_fraction: float = setting(
        0.85,
        "The same for its stumps on a short table; 0 for no stumps.",
        at_least=0,
        at_most=1,
        formerly=0,
    )
    stop_early: bool = setting(
        True, "Stop once no undecided feature is likely to be confirmed.", formerly=False
    )
    max_rows: int | None = max_rows_setting()

    @property
    def n_iter_(self) -> int:
        return self.get_selection_result().config["n_iterations_done"]

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"alpha": [0.001, 0.01, 0.05, 0.1], "correction_method": ["bonferroni", "holm", "bh"]}

    def expected_fits(self, table: Table) -> int:
        return min(self.max_iter, 30 if self.stop_early else 60) * (2 if self.stump_fraction else 1)

    def unused_settings(self) -> set[str]:
        return {"patience"}

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        tally = Tally(table.features, self.alpha, self.correction_method)
        if tally.wait_for_decision(self.max_iter) is None:
            warn(
                f"Boruta can decide nothing in max_iter={self.max_iter} iterations with this alpha and "
                f"correction. It needs at least {tally.wait_for_decision(10_000)}."
            )
        if len(table) < max(FEWEST_TELLING_ROWS, ROWS_PER_FEATURE * len(table.features)):
            warn(
                "The table has too few rows for Boruta to find any but the strongest features. "
                "selector=relevance (RelevanceTest in Python) finds more on such a table."
            )
        finished = True
        try:
            while batch := self._next_batch(tally):
                self._run_batch(batch, tally, table, engine)
        except OutOfTime:
            if not tally.iteration:
                raise
            finished = False
        return self._result(tally, table, engine.root_seed, settle=self.rough_fix and finished)

    def _share(self, table: Table, wanted: float) -> float:
        return row_share(table, self.max_rows, wanted if len(table) >= FEWEST_ROWS_TO_SAMPLE else 1.0)

    def _next_batch(self, tally: Tally) -> range:
        left = self.max_iter - tally.iteration
        # Even where nothing can be decided, the first batch runs, so that there are importances to show.
        wait = tally.wait_for_decision(left) or (0 if tally.iteration else left)
        if self.stop_early and tally.iteration >= FEWEST_ITERATIONS and tally.is_hopeless(self.max_iter):
            wait = 0
        size = min(left, ceil(wait / BATCH_STEP) * BATCH_STEP)
        return range(tally.iteration + 1, tally.iteration + 1 + size)

    def _run_batch(self, batch: range, tally: Tally, table: Table, engine: Engine) -> None:
        in_model = (tally.status != REJECTED) | (not self.drop_rejected)
        remaining = table.with_features(tally.features[in_model])
        confirmed = int((tally.status == SELECTED).sum())
        # Survivors are the luckiest of all the features, so a few shadows would be too low a bar. As in a
        # step-up test, the bar may fall only as features are confirmed.
        count = max(FEWEST_SHADOWS, in_model.sum(), ceil(len(in_model) / max(1, confirmed)))
        extra = _wandering_shadows(table, tally.features[tally.status == TENTATIVE])
        deep, additive = [], []
        for iteration in batch:
            others = np.random.default_rng(engine.seed("shadows", iteration)).permutation(
                tally.features[~in_model]
            )
            names = [*remaining.features, *others]
            fit = Fit(
                remaining,
                (self.importance_type,),
                ("boruta", iteration),
                sample=self._share(table, self.sample_fraction),
            )
            deep.append(replace(fit, shadows=_cycled(names, count) + extra))
            if self.stump_fraction:
                additive.append(self._stump_fit(remaining, names, count, confirmed, iteration))
        upcoming = (self.max_iter - batch[-1]) * (2 if self.stump_fraction else 1)
        answers = engine.run(deep + additive, "Boruta", upcoming)
        measured = [np.split(answer[self.importance_type], [in_model.sum()]) for answer in answers]
        for step in range(len(batch)):
            tally.record(in_model, *_on_one_scale(*measured[step :: len(batch)]))

    def _stump_fit(self, table: Table, names: list[str], count: int, confirmed: int, iteration: int) -> Fit:
        # The more of the rows it draws, the more a lucky feature stays lucky, and the more shadows it must meet.
        short = len(table) <= SHORT_TABLE_ROWS
        share = self.stump_fraction if short else min(self.stump_fraction, self.sample_fraction)
        count = max(count, min(len(names), 2 * count), FEWEST_STUMP_SHADOWS)
        if short:
            count = max(count, SHORT_TABLE_SHADOWS // (1 if table.is_dependent else max(1, confirmed)))
        return Fit(
            table,
            (self.importance_type,),
            ("stumps", iteration),
            sample=self._share(table, share),
            shadows=_cycled(names, count),
            params=STUMP_PARAMS,
            shortlist=SHORTLIST + confirmed,
            within=table.is_dependent,
        )

    def _result(self, tally: Tally, table: Table, seed: int, settle: bool) -> SelectionResult:
        columns = tally.summary()
        columns["rough_fix"] = settle & (columns["status"] == TENTATIVE)
        above = columns["importance"] > columns["shadow_max"]
        columns.loc[columns["rough_fix"], "status"] = above.map({True: SELECTED, False: REJECTED})
        columns["reason"] = [_reason(row) for row in columns.itertuples()]
        tables = {"importance_history": tally.history(), "decision_log": tally.log()}
        for frame in tables.values():
            frame.insert(1, "iteration_seed", seed + frame["iteration"])
        config = {"n_iterations_done": tally.iteration}
        return SelectionResult.from_columns(table, columns, config=config, tables=tables, plots=[PLOT])


def _cycled(names: Sequence[str], count: int) -> tuple[str, ...]:
    return tuple(islice(cycle(names), max(0, count)))


def _wandering_shadows(table: Table, undecided: Array) -> tuple[str, ...]:
    wandering = [name for name in undecided if table.is_dependent and wanders(table, table.values(name))]
    return _cycled(wandering, WANDERING_SHADOWS - len(wandering))


def _on_one_scale(deep: Sequence[Array], additive: Sequence[Array] | None = None) -> tuple[Array, float]:
    """The features' importances and the best shadow's, from each model's pair of features and shadows.

    A feature that beats the shadows among the stumps alone is lifted above the deep model's best shadow,
    to at most twice its importance.
    """
    importance, best = deep[0], float(deep[1].max())
    if additive is None:
        return importance, best
    own, bar = additive[0], max(0.0, additive[1].max())
    lead = np.divide(own - bar, own, out=np.zeros(len(own)), where=own > bar)
    lifted = best + lead * (abs(best) or abs(importance).mean() or 1)
    return np.where((lead > 0) & (importance <= best), lifted, importance), best


def _reason(row: Any) -> str:
    record = f"Beat the best shadow in {row.hits} of {row.iterations} iterations"
    if row.rough_fix:
        side = "above" if row.status == SELECTED else "not above"
        return f"{record}; settled by the rough fix, as its median importance is {side} the best shadow's."
    if row.status == TENTATIVE:
        return f"{record}, too near half to decide."
    return f"{record} (adjusted p = {row.adjusted_p:.2g})."
