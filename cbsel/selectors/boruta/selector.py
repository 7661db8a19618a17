"""Boruta: keep the features that beat shuffled copies of themselves more often than a coin would."""

from math import ceil
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.errors import OutOfTime
from cbsel.core.findings import warn
from cbsel.core.settings import setting
from cbsel.engine import Engine
from cbsel.engine.fit import ImportanceType
from cbsel.selectors.boruta.fits import SHORT_TABLE_ROWS, Contest, on_one_scale
from cbsel.selectors.boruta.tally import Tally
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.selectors.relevance.signals import Signal, tests_of
from cbsel.selectors.rows import max_rows_setting, rows_for_trees
from cbsel.stats.association import closest, thinned
from cbsel.stats.corrections import Correction, adjust
from cbsel.table.selection import REJECTED, SELECTED, TENTATIVE, Description, Plot, SelectionResult
from cbsel.table.table import Table

# Iterations run in batches whose size depends on the tally alone, never on the number of workers.
BATCH_STEP = 2
USUAL_ITERATIONS = 30
# One of a deep model, and one of stumps.
FITS_PER_ITERATION = 2
ECHO_P = 0.05
# A feature that no model has used in this many iterations is rejected, where there are enough of those to matter.
UNUSED_ITERATIONS, FEWEST_UNUSED = 4, 20
# A sketch stops after this many iterations, and keeps what had a hit in so many of them.
SKETCH_ITERATIONS, SKETCH_HITS = 10, 7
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
)
class BorutaMethod(SharedParameters, Method):
    """Finds all the relevant features, by testing each against shuffled copies.

    Each iteration adds shuffled copies of the features, called shadows. It then fits two CatBoost models: deep trees
    and stumps. A feature scores a hit if it is more important than the best shadow in either model. Two binomial
    tests on the hits confirm or reject it for good. Features in between stay tentative, and are not kept.

    Use it to find all that CatBoost can make use of, near copies included. The tests are repeated on the same rows,
    so `alpha` is not a guaranteed error rate.

    Attributes
    ----------
    result_.metrics : DataFrame
        Has these statistics for each feature:

        - `importance`, `importance_low`, `importance_high`: the median over the iterations, and the quartiles.
        - `shadow_max`, `shadow_low`, `shadow_high`: the same for the best shadow.
        - `hits`, `iterations`: its hits, and the iterations until it was decided or the search ended.
        - `adjusted_p`: the smaller of the two tests' p-values. It is small for a sure rejection too.
        - `rough_fix`: whether the rough fix settled it.
    n_iter_ : int
        The number of iterations that ran.
    importance_history_ : DataFrame
        A row for each iteration and each feature in its models, with `importance`, `shadow_max` and `hit`.
    decision_log_ : DataFrame
        A row for each iteration and each feature that it tested, with `hits`, the p-values and `status`.

    See Also
    --------
    RelevanceTest : Quicker, and finds more on short, wide tables.

    References
    ----------
    .. [1] Kursa, M. B. and Rudnicki, W. R. (2010). Feature Selection with the Boruta Package.

    Examples
    --------
    >>> from cbsel import BorutaCatBoost, demo_data
    >>> X, y = demo_data(rows=400)
    >>> selector = BorutaCatBoost(max_iter=12, catboost_params={"iterations": 20}, verbose=False)
    >>> "debt_to_income" in selector.fit(X[["debt_to_income", "shoe_size"]], y).get_feature_names_out()
    True
    """

    name: ClassVar[str] = "boruta"

    max_iter: int = setting(100, "The most iterations.", at_least=1)
    alpha: float = setting(0.05, "The level of the two binomial tests.", above=0, below=1)
    correction_method: Correction = setting("bonferroni", "Corrects for testing many features.")
    importance_type: ImportanceType = setting("PredictionValuesChange", "CatBoost's measure of importance.")
    patience: int = setting(5, "Has no effect, as decisions are final. catboost-utility has it.", at_least=1)
    drop_rejected: bool = setting(True, "Leave rejected features out of later fits.")
    rough_fix: bool = setting(False, "Settle leftover tentative features by their median importance.")
    sample_fraction: float = setting(
        0.85, "The most of the rows that a fit draws, as a share.", above=0, at_most=1
    )
    max_rows: int | None = max_rows_setting()

    @property
    def n_iter_(self) -> int:
        """The number of iterations that `fit` ran, which is at most `max_iter`."""
        return self.get_selection_result().config["n_iterations_done"]

    def describe_method(self) -> Description:
        clause = "keeps the features that are more important to CatBoost than shuffled copies of them, time after time"
        return Description(clause, settling_keys=() if self.rough_fix else ["rough_fix"])

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"alpha": [0.001, 0.01, 0.05, 0.1], "correction_method": ["bonferroni", "holm", "bh"]}

    def expected_fits(self, table: Table) -> int:
        return min(self.max_iter, USUAL_ITERATIONS) * FITS_PER_ITERATION

    def unused_settings(self) -> set[str]:
        return {"patience"}

    def sketch(self) -> "BorutaMethod":
        return self if self.max_iter <= SKETCH_ITERATIONS else _Sketch(**self.settings())

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        table = rows_for_trees(table, self.max_rows, engine)
        tally = Tally(table.features, self.alpha, self.correction_method)
        if tally.wait_for_decision(self.max_iter) is None:
            warn(
                "limit",
                f"Boruta can decide nothing in max_iter={self.max_iter} iterations with this alpha and "
                f"correction. It needs at least {tally.wait_for_decision(10000)}.",
            )
        if len(table) < max(FEWEST_TELLING_ROWS, ROWS_PER_FEATURE * len(table.features)):
            warn(
                "few_rows",
                "The table has too few rows for Boruta to find any but the strongest features.",
                "selector=relevance (RelevanceTest in Python) finds more on such a table.",
            )
        finished = True
        try:
            while batch := self._next_batch(tally, table):
                self._run_batch(batch, tally, table, engine)
        except OutOfTime:
            if not tally.iteration:
                raise
            finished = False
        return self._result(tally, table, engine, settle=self.rough_fix and finished)

    def _next_batch(self, tally: Tally, table: Table) -> range:
        """The numbers of the iterations to run together. Empty when the search is over."""
        left = self.max_iter - tally.iteration
        size = min(left, ceil(self._iterations_wanted(tally, table) / BATCH_STEP) * BATCH_STEP)
        return range(tally.iteration + 1, tally.iteration + 1 + size)

    def _iterations_wanted(self, tally: Tally, table: Table) -> int:
        if not tally.iteration:
            # A first look shows how many features lead, and so how high the bar has to be.
            return BATCH_STEP
        wanted = tally.wait_for_decision(self.max_iter - tally.iteration)
        if wanted is None or tally.is_hopeless(self.max_iter, short=len(table) <= SHORT_TABLE_ROWS):
            return 0
        if _has_many_unused(tally) and tally.iteration < UNUSED_ITERATIONS:
            wanted = min(wanted, UNUSED_ITERATIONS - tally.iteration)
        if table.resampled:
            # Many runs go side by side, and the slowest must not keep the workers waiting with small batches.
            wanted = max(wanted, tally.iteration // 2)
        return wanted

    def _run_batch(self, batch: range, tally: Tally, table: Table, engine: Engine) -> None:
        in_model = (tally.status != REJECTED) | (not self.drop_rejected)
        contest = Contest(table, tally, in_model, self.importance_type, self.sample_fraction, self.max_rows)
        # The deep fits go first, since they take longest.
        kinds = zip(*(contest.fits(number, engine.seed("shadows", number)) for number in batch), strict=True)
        upcoming = max(0, self.expected_fits(table) - batch[-1] * FITS_PER_ITERATION)
        answers = engine.run([fit for kind in kinds for fit in kind], "Boruta", upcoming)
        measured = [answer[self.importance_type] for answer in answers]
        for step in range(len(batch)):
            tally.record(in_model, *on_one_scale(in_model.sum(), *measured[step :: len(batch)]))
        tally.used[in_model] |= np.any([found[: in_model.sum()] for found in measured], axis=0)
        if _has_many_unused(tally) and tally.iteration == UNUSED_ITERATIONS:
            tally.reject_unused()

    def _result(self, tally: Tally, table: Table, engine: Engine, settle: bool) -> SelectionResult:
        columns = tally.summary()
        columns["rough_fix"] = settle & (columns["status"] == TENTATIVE)
        above = columns["importance"] > columns["shadow_max"]
        columns.loc[columns["rough_fix"], "status"] = above.map({True: SELECTED, False: REJECTED})
        echoes = _echoes(table, engine, columns)
        columns["reason"] = [
            _reason(row, used, echoes.get(row.Index))
            for row, used in zip(columns.itertuples(), tally.used, strict=True)
        ]
        tables = {"importance_history": tally.history(), "decision_log": tally.log()}
        for frame in tables.values():
            frame.insert(1, "iteration_seed", engine.root_seed + frame["iteration"])
        config = {"n_iterations_done": tally.iteration}
        return SelectionResult.from_columns(table, columns, config=config, tables=tables, plots=[PLOT])


class _Sketch(BorutaMethod):
    """Most iterations go on the columns that are close to the bar, which matter least to a score."""

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        table = rows_for_trees(table, self.max_rows, engine)
        tally = Tally(table.features, self.alpha, self.correction_method)
        while batch := self._next_batch(tally, table)[: SKETCH_ITERATIONS - tally.iteration]:
            self._run_batch(batch, tally, table, engine)
        is_kept = (tally.status == SELECTED) | (tally.hits >= SKETCH_HITS)
        return SelectionResult.from_columns(
            table, {"status": np.where(is_kept, SELECTED, REJECTED), "reason": ""}
        )


def _echoes(table: Table, engine: Engine, columns: pd.DataFrame) -> dict[str, str]:
    """For each rejected feature that is surely related to the target: the kept one that is most like it."""
    rejected, kept = (list(columns.index[columns["status"] == status]) for status in (REJECTED, SELECTED))
    if not rejected or not kept:
        return {}
    rows = thinned(table).with_features(rejected)
    signal = Signal(
        rows, tests_of(rows), rows.y.signal(rows.y.constant_for(rows.y)), None, engine.seed("echoes")
    )
    p = adjust(np.exp(signal.test(None, None, lambda: None).log_p), "holm")
    related = [name for name, own in zip(rows.features, p, strict=True) if own < ECHO_P]
    return {name: alike for name, (alike, _) in closest(table, related, kept, least=0).items()}


def _has_many_unused(tally: Tally) -> bool:
    return bool(np.sum(~tally.used) >= FEWEST_UNUSED)


def _reason(row: Any, used: bool, covered_by: str | None) -> str:
    record = f"beat the best shuffled copy in {row.hits} of {row.iterations} iterations"
    if row.rough_fix:
        side = "above" if row.status == SELECTED else "not above"
        return f"Settled by the rough fix: it {record}, and its median importance is {side} that copy's."
    if row.status == TENTATIVE:
        return f"Too close to call: it {record}."
    if covered_by:
        return (
            f"Covered by {covered_by}: it is related to the target, but beside the kept features it {record}."
        )
    if row.status == REJECTED and not used:
        return f"No better than noise: no model used it in {row.iterations} iterations."
    # The p-value of a rejection would read as a sign that the feature matters.
    if row.status == REJECTED:
        return f"No better than noise: it {record}."
    return f"Better than noise: it {record} (adjusted p = {row.adjusted_p:.2g})."
