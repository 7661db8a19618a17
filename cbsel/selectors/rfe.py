"""Recursive feature elimination: drop the least important, refit, repeat."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.errors import InputError, OutOfTime
from cbsel.core.findings import warn
from cbsel.core.settings import setting
from cbsel.core.wording import counted
from cbsel.engine import Engine, Fit
from cbsel.engine.fit import ImportanceType
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.selectors.rows import max_rows_setting, row_share, rows_for_trees
from cbsel.table.blocks import places_of, required, units_of
from cbsel.table.selection import REJECTED, SELECTED, TENTATIVE, Description, Plot, SelectionResult
from cbsel.table.table import Table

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
)
class RFEMethod(SharedParameters, Method):
    """Keeps a given number of features, by dropping the least important again and again.

    This is recursive feature elimination. It fits CatBoost, drops the `step` least important features, and fits again
    until `n_features_to_select` are left. The columns of `keep` count towards that number.

    Use it when you know how many features you want. It tests nothing, so it may keep noise. On a wide table,
    `step=0.1` saves most of the fits.

    Attributes
    ----------
    result_.metrics : DataFrame
        Has these statistics for each feature:

        - `importance`: in the fit that dropped it, or else in the last fit.
        - `ranking`: its place in the order of elimination, as in `ranking_`.
    ranking_ : ndarray of int
        1 for the selected columns, 2 for those that the last step dropped, and so on. Excluded columns come last.
    importance_history_ : DataFrame
        A row for each fit and each feature in it: `iteration`, `feature`, `importance`, `rank` and `selected`.

    See Also
    --------
    SmallestSet : Finds the number of features by itself.

    References
    ----------
    .. [1] Guyon, I., Weston, J., Barnhill, S. and Vapnik, V. (2002). Gene Selection for Cancer Classification using
       Support Vector Machines.

    Examples
    --------
    >>> from cbsel import CatBoostRFE, demo_data
    >>> X, y = demo_data(rows=400)
    >>> CatBoostRFE(4, step=0.5, catboost_params={"iterations": 20}, verbose=False).fit_transform(X, y).shape
    (400, 4)
    """

    name: ClassVar[str] = "rfe"

    n_features_to_select: int | float | None = setting(None, "A count or a fraction; null is half.", above=0)
    step: int | float = setting(
        1, "Features or blocks dropped per fit: a count, or a fraction of those left.", above=0
    )
    importance_type: ImportanceType = setting("PredictionValuesChange", "CatBoost's measure of importance.")
    max_rows: int | None = max_rows_setting()

    def describe_method(self) -> Description:
        return Description("drops the features least important to CatBoost, a few at a time")

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        total = table.column_count()
        counts = range(1, total + 1) if total <= COUNTS_TO_TRY else np.geomspace(1, total, COUNTS_TO_TRY + 4)
        return {"n_features_to_select": sorted({round(count) for count in counts}, reverse=True)}

    def expected_fits(self, table: Table) -> int:
        units, goal, fits = list(units_of(table).values()), self._goal(table), 1
        while not _is_enough(units := self._survivors(units, goal, table), goal, table):
            fits += 1
        return fits

    def check(self, table: Table) -> None:
        for name in ("n_features_to_select", "step"):
            value = getattr(self, name)
            if isinstance(value, float) and value > 1:
                raise InputError(f"{name} must be a whole number or a fraction up to 1; got {value}.")

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        table = rows_for_trees(table, self.max_rows, engine)
        if isinstance(self.n_features_to_select, int) and self.n_features_to_select > table.column_count():
            warn(
                "limit",
                f"n_features_to_select={self.n_features_to_select} is more than the "
                f"{counted(table.column_count(), 'feature')} to choose from, so all are kept.",
                "Lower it to drop some.",
            )
        steps: list[pd.DataFrame] = []
        finished = True
        try:
            for step in self._steps(table, engine):
                steps.append(step)
        except OutOfTime:
            if not steps:
                raise
            finished = False
        history = pd.concat(steps, ignore_index=True)
        last = history.drop_duplicates("feature", keep="last").set_index("feature")
        forced = len(units_of(table, required(table)))
        places = [places_of(table, step.sort_values("rank")["feature"]) for step in steps]
        columns = last[["importance"]].assign(
            ranking=np.where(last["selected"], 1, len(steps) + 2 - last["iteration"]),
            status=np.where(last["selected"], SELECTED if finished else TENTATIVE, REJECTED),
            reason=[_reason(row, places[row.iteration - 1], forced, table) for row in last.itertuples()],
        )
        config = {"n_features_selected": table.column_count(last.index[last["selected"]])}
        tables = {"importance_history": history}
        return SelectionResult.from_columns(table, columns, config=config, tables=tables, plots=[PLOT])

    def _steps(self, table: Table, engine: Engine) -> Iterator[pd.DataFrame]:
        """Each fit's ranking. A smaller goal only lengthens the same path."""
        goal, share, fits = self._goal(table), row_share(table, self.max_rows), self.expected_fits(table)
        units = list(units_of(table).values())
        for iteration in itertools.count(1):
            view = table.with_features(name for unit in units for name in unit)
            fit = Fit(view, (self.importance_type,), ("rfe", iteration), sample=share)
            answer = engine.run([fit], "RFE", upcoming=max(0, fits - iteration))[0]
            importance = dict(zip(view.features, answer[self.importance_type], strict=True))
            ranked = _ranked(units, importance, table, goal)
            units = self._survivors(ranked, goal, table)
            rank = {name: place for place, unit in enumerate(ranked, start=1) for name in unit}
            step = pd.DataFrame(importance.items(), columns=["feature", "importance"])
            step.insert(0, "iteration", iteration)
            step["rank"] = step["feature"].map(rank)
            yield step.assign(selected=step["rank"] <= len(units))
            if _is_enough(units, goal, table):
                return

    def _goal(self, table: Table) -> int:
        size, goal = table.column_count(), self.n_features_to_select
        wanted = size // 2 if goal is None else int(goal * size) if isinstance(goal, float) else goal
        return min(size, max(1, wanted, table.column_count(required(table))))

    def _survivors(self, ranked: list[list[str]], goal: int, table: Table) -> list[list[str]]:
        """All but a step's worth of units, and at least those that fit within `goal` columns."""
        step = max(1, int(self.step * len(ranked))) if isinstance(self.step, float) else self.step
        fitting = sum(columns <= goal for columns in table.feature_map.running_counts(ranked))
        return ranked[: max(1, fitting, len(ranked) - step)]


def _ranked(units: list[list[str]], importance: dict[str, float], table: Table, goal: int) -> list[list[str]]:
    """What is kept on request comes first, and a block too large to stay comes last.

    Ties, which are mostly zeros, keep their order, so they go to the unit that has mattered more so far.
    """
    room = goal - table.column_count(required(table))
    return sorted(
        units,
        key=lambda unit: (
            table.keep.isdisjoint(unit),
            table.column_count(unit) > room,
            -sum(importance[name] for name in unit),
        ),
    )


def _is_enough(units: list[list[str]], goal: int, table: Table) -> bool:
    return len(units) == 1 or table.column_count(itertools.chain(*units)) <= goal


def _reason(row: Any, places: Mapping[str, int], forced: int, table: Table) -> str:
    """The `forced` units stand first whatever their importance, so they are no part of the ranking."""
    if row.rank <= forced:
        return (
            "Kept on request."
            if row.Index in table.keep
            else "In a block with a column that is kept on request."
        )
    place = f"Ranked {places[row.Index] - forced} of {max(places.values()) - forced} by importance"
    return f"{place} in the last fit." if row.selected else f"{place}, and dropped at step {row.iteration}."
