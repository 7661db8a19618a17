"""Recursive feature elimination: drop the least important, refit, repeat."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.errors import InputError, OutOfTime
from cbsel.core.result import REJECTED, SELECTED, TENTATIVE, Plot, SelectionResult
from cbsel.core.settings import setting
from cbsel.core.table import Array, Table
from cbsel.engine import Engine, Fit
from cbsel.engine.fit import ImportanceType
from cbsel.selectors.base import Selector
from cbsel.selectors.parameters import SharedParameters, max_rows_setting, row_share, selector_class

COUNTS_TO_TRY = 16

PLOT = Plot(
    "Importance when last measured",
    x="importance",
    caption="A dropped feature shows its importance in the fit that dropped it; a kept one, in the last fit.",
    log=True,
)


@selector_class(
    "n_features_to_select",
    "step",
    "cat_features",
    "importance_type",
    "task_type",
    "catboost_params",
    "random_state",
    task_type="classification",
)
class CatBoostRFE(SharedParameters, Selector):
    """Keeps a given number of features, by dropping the least important again and again.

    >>> X, y = demo_data(rows=400)
    >>> CatBoostRFE(n_features_to_select=4, step=0.3).fit_transform(X, y).shape
    (400, 4)
    """

    name: ClassVar[str] = "rfe"
    _result_attributes: ClassVar[tuple[str, ...]] = ("importance_history",)

    n_features_to_select: int | float | None = setting(None, "A count or a fraction; null is half.", above=0)
    step: int | float = setting(1, "Dropped per fit: a count, or a fraction of those left.", above=0)
    importance_type: ImportanceType = setting("PredictionValuesChange", "CatBoost's measure of importance.")
    max_rows: int | None = max_rows_setting()

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        total = len(table.features)
        counts = range(1, total + 1) if total <= COUNTS_TO_TRY else np.geomspace(1, total, COUNTS_TO_TRY + 4)
        return {"n_features_to_select": sorted({round(count) for count in counts}, reverse=True)}

    def expected_fits(self, table: Table) -> int:
        return len(self._sizes(table))

    def check(self, table: Table) -> None:
        for name in ("n_features_to_select", "step"):
            value = getattr(self, name)
            if isinstance(value, float) and value > 1:
                raise InputError(f"{name} must be a whole number or a fraction up to 1; got {value}.")

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        remaining = list(table.features)
        steps: list[pd.DataFrame] = []
        sizes, share = self._sizes(table), row_share(table, self.max_rows)
        finished = True
        try:
            for iteration, size in enumerate(sizes, start=1):
                fit = Fit(
                    table.with_features(remaining), (self.importance_type,), ("rfe", iteration), sample=share
                )
                importance = engine.run([fit], "RFE", upcoming=len(sizes) - iteration)[0][
                    self.importance_type
                ]
                step = pd.DataFrame({"iteration": iteration, "feature": remaining, "importance": importance})
                # Ties, which are mostly zeros, go to the feature that has mattered more so far.
                earlier = steps[-1].set_index("feature")["rank"][remaining] if steps else np.zeros(len(step))
                order = np.lexsort((earlier, -importance, ~step["feature"].isin(table.keep)))
                step["rank"] = np.argsort(order) + 1
                steps.append(step.assign(selected=step["rank"] <= size))
                remaining = step.loc[step["rank"] <= size, "feature"].tolist()
        except OutOfTime:
            if not steps:
                raise
            finished = False
        history = pd.concat(steps, ignore_index=True)
        last = history.drop_duplicates("feature", keep="last").set_index("feature")
        columns = last[["importance"]].assign(
            ranking=np.where(last["selected"], 1, len(steps) + 2 - last["iteration"]),
            status=np.where(last["selected"], SELECTED if finished else TENTATIVE, REJECTED),
            reason=[_reason(row, len(steps[row.iteration - 1]), table) for row in last.itertuples()],
        )
        config = {"n_features_selected": len(remaining)}
        tables = {"importance_history": history}
        return SelectionResult.from_columns(table, columns, config=config, tables=tables, plots=[PLOT])

    def _sizes(self, table: Table) -> list[int]:
        """How many features remain after each fit. A smaller goal only lengthens the same path."""
        size, goal = len(table.features), self.n_features_to_select
        wanted = size // 2 if goal is None else int(goal * size) if isinstance(goal, float) else goal
        wanted = min(size, max(1, wanted, len(table.keep.intersection(table.features))))
        sizes: list[int] = []
        while size > wanted or not sizes:
            step = max(1, int(self.step * size)) if isinstance(self.step, float) else self.step
            size = max(wanted, size - step)
            sizes.append(size)
        return sizes

    def _ranking(self) -> Array:
        return self.result_.metrics["ranking"].to_numpy()


def _reason(row: Any, among: int, table: Table) -> str:
    if row.Index in table.keep:
        return "Kept on request."
    # Kept features stand first whatever their importance, so they are no part of this ranking.
    kept = len(table.keep.intersection(table.features))
    place = f"Ranked {row.rank - kept} of {among - kept} by importance"
    return f"{place} in the last fit." if row.selected else f"{place}, and dropped at step {row.iteration}."
