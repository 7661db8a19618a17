"""Relevance: test each column directly, then against what the columns found leave unexplained."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import OutOfTime
from cbsel.core.settings import setting
from cbsel.engine import Engine
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.selectors.relevance.search import Search
from cbsel.selectors.residuals import RESIDUAL_FOLDS
from cbsel.selectors.rows import drawn_rows, max_rows_setting
from cbsel.stats.corrections import Correction, adjust
from cbsel.stats.explained import Explained
from cbsel.table.selection import REJECTED, SELECTED, TENTATIVE, Description, Plot, SelectionResult
from cbsel.table.table import Table

# The corrections whose bar falls in step with the discoveries.
STEP_UP = ("bh", "by", "storey")
# How a reason goes on, by the look that found the column.
CIRCUMSTANCES = {
    "residual": ", once stronger features are allowed for",
    "size": ", among the rows where the target is not zero",
    "timing": ", early in the follow-up as against late",
}

PLOT = Plot(
    "Evidence of a relation to the target",
    x="evidence",
    caption="Evidence is −log10 of the p-value, before the correction: 2 means 0.01, and 6 one in a million.",
    log=True,
)


@selector_class()
class RelevanceMethod(SharedParameters, Method):
    """Keeps the features that are related to the target, with control of false discoveries.

    The first round tests each column directly against the target. Later rounds test the other columns against what
    a CatBoost model of those found leaves unexplained. It also looks for pairs that matter only together. Each
    reason says what was seen, such as "Rises with the target".

    Use it for a quick list of all that is relevant, above all on short, wide tables. It keeps near copies unless
    `conditional` is true. It cannot see three columns that matter only all together.

    Attributes
    ----------
    result_.metrics : DataFrame
        Has these statistics for each feature:

        - `p_value`: from its best test, allowing for the several tests that each column gets.
        - `evidence`: −log10 of that p-value.
        - `adjusted_p`: the p-value after the correction for many features. It is compared with `alpha`.
        - `round`: the round that found it, or NaN. With `conditional`, the columns of `keep` have 0.
        - `partner`: the other column, if its best test was that of a pair.

    References
    ----------
    .. [1] Neyman, J. (1937). "Smooth test" for goodness of fit.
    .. [2] Benjamini, Y. and Hochberg, Y. (1995). Controlling the False Discovery Rate: A Practical and Powerful
       Approach to Multiple Testing.

    Examples
    --------
    >>> from cbsel import RelevanceTest, demo_data
    >>> X, y = demo_data(rows=400)
    >>> "debt_to_income" in RelevanceTest(max_rounds=1, verbose=False).fit(X, y).get_feature_names_out()
    True
    """

    name: ClassVar[str] = "relevance"

    alpha: float = setting(0.05, "The level for adjusted p-values.", above=0, below=1)
    correction_method: Correction = setting("bh", "Corrects for testing many features.")
    conditional: bool = setting(False, "Keep only what adds to the features already found.")
    max_rounds: int = setting(20, "Rounds after the first test the rest on residuals.", at_least=1)
    max_rows: int | None = max_rows_setting()

    def describe_method(self) -> Description:
        return Description(
            "tests each feature directly for a relation to the target, and corrects for the number of tests"
        )

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"alpha": [0.001, 0.01, 0.05, 0.2], "conditional": [False, True]}

    def expected_fits(self, table: Table) -> int:
        return RESIDUAL_FOLDS * min(self.max_rounds - 1, 6 if self.conditional else 2)

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        rows = drawn_rows(table, self.max_rows, engine, "relevance rows")
        search = Search(rows, engine, self.conditional, self._vouched)
        if self.conditional:
            search.found["round"] = np.where(search.found.index.isin(table.keep), 0, np.nan)
        finished = True
        try:
            while search.round < self.max_rounds and search.open.any() and self._found_more(search):
                pass
        except OutOfTime:
            finished = False
        columns = search.found.assign(
            status=np.where(search.open, REJECTED if finished else TENTATIVE, SELECTED),
            evidence=search.found["log_p"].abs() / np.log(10),
            p_value=np.exp(search.found["log_p"]),
        )
        columns["adjusted_p"] = columns["adjusted_p"].fillna(self._adjusted(search))
        columns["reason"] = [self._reason(row, bool(table.covariates)) for row in columns.itertuples()]
        rejected = [] if self.conditional else list(columns.index[columns["status"] == REJECTED])
        for name, share in _too_slow_to_test(rows, rejected).items():
            columns.loc[name, ["status", "reason"]] = (
                TENTATIVE,
                (
                    f"It explains {share:.0%} of the target, but both move so slowly that these dates cannot tell that "
                    "from coincidence."
                ),
            )
        shown = columns[["status", "reason", "evidence", "adjusted_p", "p_value", "round", "partner"]]
        return SelectionResult.from_columns(table, shown, config={"rounds": search.round}, plots=[PLOT])

    def _found_more(self, search: Search) -> bool:
        signal = search.next_round()
        if self._accept(search):
            return True
        search.look_at_pairs(signal)
        return self._accept(search)

    def _vouched(self, log_p: Array) -> Array:
        if self.correction_method not in STEP_UP:
            return np.zeros(len(log_p), dtype=bool)
        return adjust(np.exp(log_p), self.correction_method) < self.alpha

    def _adjusted(self, search: Search) -> pd.Series:
        return pd.Series(adjust(np.exp(search.found["log_p"]), self.correction_method), search.found.index)

    def _accept(self, search: Search) -> bool:
        adjusted = self._adjusted(search)
        passing = search.strongest((adjusted < self.alpha) & search.open)
        if self.conditional:
            passing = search.without_echoes(passing)
        search.found.loc[passing, "round"] = search.round
        search.found.loc[passing, "adjusted_p"] = adjusted[passing]
        return bool(passing)

    def _reason(self, row: Any, has_covariates: bool) -> str:
        p = f"(adjusted p = {row.adjusted_p:.2g})" if row.adjusted_p > 1e-300 else "(adjusted p < 1e-300)"
        if row.round == 0:
            return "Kept on request, and the others had to add to it."
        if row.status == TENTATIVE:
            return f"No relation to the target was found so far {p}, and time ran out before the last round."
        if row.status == REJECTED and row.adjusted_p < self.alpha:
            return f"Was still waiting for its turn when max_rounds={self.max_rounds} ended the search {p}."
        if row.status == REJECTED and self.conditional:
            return f"Adds nothing clear to the features kept {p}."
        if row.status == REJECTED and has_covariates:
            return f"Adds nothing clear to the covariates {p}."
        if row.status == REJECTED:
            return f"Shows no clear relation to the target {p}."
        if row.partner:
            return f"Matters only together with {row.partner} {p}."
        return f"{row.shape}{CIRCUMSTANCES.get(row.look, '')} {p}."


def _too_slow_to_test(table: Table, rejected: list[str]) -> dict[str, float]:
    """As an index of one season is. Each explains most of the target in stretches of time that taught nothing."""
    if not table.has_dates or table.covariates:
        return {}
    explained = Explained(table)
    return {name: share for name in rejected if (share := explained.by(name)) >= 0.5}
