"""The usual first screen in credit work: each column's information value against a cut."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.settings import setting
from cbsel.engine import Engine
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.stats.profile import profile
from cbsel.table.blocks import check_cap, required, units_of
from cbsel.table.selection import REJECTED, SELECTED, Description, Plot, SelectionResult
from cbsel.table.shuffles import bands_of
from cbsel.table.table import Table


@selector_class()
class InformationValueMethod(SharedParameters, Method):
    """Keeps the features whose information value reaches a cut. For two classes.

    The information value (IV) says how well one column alone parts the classes. Each column is cut into bins. Each
    fold is scored with the other folds' weights of evidence, so noise scores lower than in the textbook formula.

    Use it as a quick first screen, such as the first step of a `Chain`. It fits no model. It judges each column
    alone, so it keeps near copies and misses columns that matter only together.

    Attributes
    ----------
    result_.metrics : DataFrame
        Has these statistics for each feature:

        - `iv`: its information value, out of fold. It is compared with `min_iv`.
        - `iv_low`, `iv_high`: the 95% interval.

    References
    ----------
    .. [1] Siddiqi, N. (2006). Credit Risk Scorecards: Developing and Implementing Intelligent Credit Scoring.

    Examples
    --------
    >>> from cbsel import InformationValue, demo_data
    >>> X, y = demo_data(rows=1000)
    >>> InformationValue(max_features=1, verbose=False).fit(X, y).get_feature_names_out()
    ['debt_to_income']
    """

    name: ClassVar[str] = "iv"

    min_iv: float = setting(0.02, "Keep a feature from this information value on.", at_least=0)
    max_features: int | None = setting(None, "Keep at most this many, the highest first.", at_least=1)

    def describe_method(self) -> Description:
        return Description(
            "keeps the features whose information value, each taken alone and out of fold, reaches a cut",
            max_features=self.max_features,
            after_harm="lower selector.min_iv or raise any selector.max_features",
        )

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"min_iv": [0.005, 0.01, 0.02, 0.05, 0.1, 0.2]}

    def expected_fits(self, table: Table) -> int:
        return 0

    def check(self, table: Table) -> None:
        if table.y.task != "binary":
            raise InputError(
                "selector=iv needs a target of two classes. Make two with dataset.positive, or use selector=relevance."
            )
        check_cap(table, self.max_features, "selector.max_features")

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        columns = profile(_balanced(table)).set_index("feature")[["iv", "iv_low", "iv_high"]]
        kept = self._within_cap(table, columns["iv"])
        status = [SELECTED if name in kept else REJECTED for name in columns.index]
        reason = [self._reason(row, row.Index in kept) for row in columns.itertuples()]
        plot = Plot(
            "Information value",
            "iv",
            interval=("iv_low", "iv_high"),
            rule=self.min_iv,
            caption="Each column alone, scored out of fold, with its 95% interval. The line is the cut.",
        )
        return SelectionResult.from_columns(table, columns.assign(status=status, reason=reason), plots=[plot])

    def _within_cap(self, table: Table, iv: pd.Series) -> set[str]:
        """A block takes the room of all its columns, and what is kept on request comes first."""
        passing = {name for name in table.features if iv[name] >= self.min_iv}
        taken = set(required(table))
        for unit in sorted(units_of(table).values(), key=lambda unit: -iv[unit].max()):
            has_room = self.max_features is None or table.column_count(taken.union(unit)) <= self.max_features
            if passing.intersection(unit) and has_room:
                taken.update(unit)
        return passing & taken

    def _reason(self, row: Any, is_kept: bool) -> str:
        figure = f"IV {row.iv:.3f}"
        if is_kept:
            return f"{figure} reaches {self.min_iv:g}."
        if row.iv >= self.min_iv:
            return f"{figure} reaches {self.min_iv:g}, but max_features={self.max_features} leaves no room."
        return f"{figure} is under {self.min_iv:g}."


def _balanced(table: Table) -> Table:
    """With overlap weights (Li, Morgan and Zaslavsky 2018), under which a row's band says nothing of its class."""
    if (band := bands_of(table)) is None:
        return table
    weight = table.y.weights
    rate = (np.bincount(band, weight * table.y.values) / np.bincount(band, weight))[band]
    overlap = weight * np.abs(table.y.values - rate)
    return replace(table, weight=overlap).take(np.flatnonzero(overlap)) if overlap.any() else table
