"""Boruta: keep the features that beat shuffled copies of themselves more often than a coin would."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from itertools import cycle, islice
from math import ceil
from typing import Any, ClassVar

import numpy as np

from cbsel.core.corrections import Correction
from cbsel.core.errors import OutOfTime, warn
from cbsel.core.result import REJECTED, SELECTED, TENTATIVE, Plot, SelectionResult
from cbsel.core.settings import setting
from cbsel.core.table import Table
from cbsel.engine import Engine, Fit
from cbsel.engine.fit import ImportanceType
from cbsel.selectors.base import KeywordOptions, Selector, max_rows_setting, row_share
from cbsel.selectors.boruta_tally import Tally
from cbsel.selectors.estimator import TaskType

FEWEST_SHADOWS = 5
# Iterations run in batches whose size depends on the tally alone, never on the number of workers.
BATCH_STEP = 2
# On fewer rows than this, a subsample leaves too little to learn from.
FEWEST_ROWS_TO_SAMPLE = 20

PLOT = Plot(
    "Importance against the best shadow",
    x="importance",
    interval=("importance_low", "importance_high"),
    band=("shadow_low", "shadow_high"),
    caption="The dot is the median importance over the iterations and the whisker its middle half. "
    "The grey band is the middle half of the best shadow's importance in the same iterations.",
    log=True,
)


@dataclass(eq=False, repr=False)
class BorutaCatBoost(KeywordOptions, Selector):
    """Finds all the relevant features, by testing each against shuffled copies.

    >>> X, y = demo_data(rows=400)
    >>> "debt_to_income" in BorutaCatBoost().fit(X, y).get_feature_names_out()
    True
    """

    name: ClassVar[str] = "boruta"
    _result_attributes: ClassVar[tuple[str, ...]] = ("importance_history", "decision_log")

    cat_features: Any = None
    max_iter: int = setting(100, "The most iterations, each one fit.", at_least=1)
    alpha: float = setting(0.05, "The level of the two binomial tests.", above=0, below=1)
    correction_method: Correction = setting("bonferroni", "Corrects for testing many features.")
    importance_type: ImportanceType = setting("PredictionValuesChange", "CatBoost's measure of importance.")
    patience: int = setting(5, "Has no effect: decisions are final, so it stops at the last.", at_least=1)
    task_type: TaskType = "classification"
    catboost_params: Mapping[str, Any] | None = None
    random_state: int | None = 42
    _: KW_ONLY
    drop_rejected: bool = setting(True, "Leave rejected features out of later fits.")
    rough_fix: bool = setting(False, "Settle leftover tentative features by their median importance.")
    sample_fraction: float = setting(
        0.6, "The share of the rows drawn for each iteration.", above=0, at_most=1
    )
    max_rows: int | None = max_rows_setting()
    n_jobs: int | None = None

    @property
    def n_iter_(self) -> int:
        return self.get_selection_result().config["n_iterations_done"]

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"alpha": [0.001, 0.01, 0.05, 0.1], "correction_method": ["bonferroni", "holm", "bh"]}

    def expected_fits(self, table: Table) -> int:
        return min(self.max_iter, 60)

    def unused_settings(self) -> set[str]:
        return {"patience"}

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        tally = Tally(table.features, self.alpha, self.correction_method)
        wanted = self.sample_fraction if len(table) >= FEWEST_ROWS_TO_SAMPLE else 1.0
        share = row_share(table, self.max_rows, wanted)
        if tally.wait_for_decision(self.max_iter) is None:
            warn(
                f"Boruta can decide nothing in max_iter={self.max_iter} iterations with this alpha and "
                f"correction. It needs at least {tally.wait_for_decision(10_000)}."
            )
        finished = True
        try:
            while batch := self._next_batch(tally):
                self._run_batch(batch, tally, table, engine, share)
        except OutOfTime:
            if not tally.iteration:
                raise
            finished = False
        return self._result(tally, table, engine.root_seed, settle=self.rough_fix and finished)

    def _next_batch(self, tally: Tally) -> range:
        left = self.max_iter - tally.iteration
        # Even where nothing can be decided, the first batch runs, so that there are importances to show.
        wait = tally.wait_for_decision(left) or (0 if tally.iteration else left)
        size = min(left, ceil(wait / BATCH_STEP) * BATCH_STEP)
        return range(tally.iteration + 1, tally.iteration + 1 + size)

    def _run_batch(self, batch: range, tally: Tally, table: Table, engine: Engine, share: float) -> None:
        names = np.array(table.features, dtype=object)
        in_model = (tally.status != REJECTED) | (not self.drop_rejected)
        remaining = table.with_features(names[in_model])
        # Survivors are the luckiest of all the features, so a few shadows would be too low a bar. As in a
        # step-up test, the bar may fall only as features are confirmed.
        count = max(
            FEWEST_SHADOWS, in_model.sum(), ceil(len(names) / max(1, (tally.status == SELECTED).sum()))
        )
        fits = []
        for iteration in batch:
            others = np.random.default_rng(engine.seed("shadows", iteration)).permutation(names[~in_model])
            shadows = tuple(islice(cycle([*remaining.features, *others]), count))
            fits.append(
                Fit(remaining, (self.importance_type,), ("boruta", iteration), sample=share, shadows=shadows)
            )
        for answer in engine.run(fits, "Boruta", upcoming=self.max_iter - batch[-1]):
            importance, shadow = np.split(answer[self.importance_type], [in_model.sum()])
            tally.record(in_model, importance, shadow.max())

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


def _reason(row: Any) -> str:
    record = f"Beat the best shadow in {row.hits} of {row.iterations} iterations"
    if row.rough_fix:
        side = "above" if row.status == SELECTED else "not above"
        return f"{record}; settled by the rough fix, as its median importance is {side} the best shadow's."
    if row.status == TENTATIVE:
        return f"{record}, too near half to decide."
    return f"{record} (adjusted p = {row.adjusted_p:.2g})."
