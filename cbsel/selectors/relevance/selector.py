"""Relevance: test each column directly, then against what the columns found leave unexplained."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import OutOfTime
from cbsel.core.result import REJECTED, SELECTED, TENTATIVE, Description, Plot, SelectionResult
from cbsel.core.settings import setting
from cbsel.core.splits import subsample
from cbsel.core.table import Table
from cbsel.engine import Engine
from cbsel.metrics.objectives import objective_of
from cbsel.metrics.residuals import residuals
from cbsel.selectors.base import Selector
from cbsel.selectors.parameters import SharedParameters, max_rows_setting, row_share, selector_class
from cbsel.selectors.relevance.looks import Signal, row_scores, strongest_pairs
from cbsel.selectors.residuals import RESIDUAL_FOLDS, out_of_fold_residuals
from cbsel.stats.corrections import Correction, adjust
from cbsel.stats.direct import ColumnTests, Evidence

# A column's p-value is its best look's, divided by that look's share. So the correction is applied
# once for the whole run, not afresh in each round. What the shares leave of one pays for the rounds' retests.
SHARES = {"alone": 0.3, "residual": 0.35, "product": 0.06, "pair": 0.04}
MOST_PARTNERS, NOMINATED_PAIRS = 8, 2
# The residuals are cleared of polynomials of the found columns, while that takes under this share of the rows.
CLEARED_ORDERS, CLEARED_SHARE, MOST_CLEARED = 4, 0.15, 300
# With conditional=true, a round adds at most this many columns, and none that is this like another of them.
ADDED_PER_ROUND, ALIKE = 6, 0.3
# A step or a hinge has about three quarters of its effect in the straight line.
STRAIGHT_SHARE = 0.6

PLOT = Plot(
    "Evidence of a relation to the target",
    x="evidence",
    caption="Evidence is −log10 of the p-value, before the correction: 2 means 0.01, and 6 one in a million.",
    log=True,
)


@selector_class()
class RelevanceTest(SharedParameters, Selector):
    """Keeps the features that are related to the target, with control of false discoveries.

    >>> X, y = demo_data(rows=400)
    >>> "debt_to_income" in RelevanceTest().fit(X, y).get_feature_names_out()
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
        rng = np.random.default_rng(engine.seed("relevance rows"))
        rows = table.take(subsample(table, row_share(table, self.max_rows), rng))
        search = _Search(rows, engine)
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
            evidence=-search.found["log_p"] / np.log(10),
            p_value=np.exp(search.found["log_p"]),
        )
        columns["adjusted_p"] = columns["adjusted_p"].fillna(self._adjusted(search))
        columns["reason"] = [self._reason(row) for row in columns.itertuples()]
        shown = columns[["status", "reason", "evidence", "adjusted_p", "p_value", "round", "partner"]]
        return SelectionResult.from_columns(table, shown, config={"rounds": search.round}, plots=[PLOT])

    def _found_more(self, search: "_Search") -> bool:
        signal = search.next_round(forget=self.conditional)
        if self._accept(search):
            return True
        search.look_at_pairs(signal)
        return self._accept(search)

    def _adjusted(self, search: "_Search") -> pd.Series:
        return pd.Series(adjust(np.exp(search.found["log_p"]), self.correction_method), search.found.index)

    def _accept(self, search: "_Search") -> bool:
        adjusted = self._adjusted(search)
        passing = search.strongest((adjusted < self.alpha) & search.open)
        if self.conditional:
            passing = _unlike(search.table, passing)
        search.found.loc[passing, "round"] = search.round
        search.found.loc[passing, "adjusted_p"] = adjusted[passing]
        return bool(passing)

    def _reason(self, row: Any) -> str:
        p = f"(adjusted p = {row.adjusted_p:.2g})" if row.adjusted_p > 1e-300 else "(adjusted p < 1e-300)"
        if row.round == 0:
            return "Kept on request, and the others had to add to it."
        if row.status == TENTATIVE:
            return f"No relation to the target was found so far {p}, and time ran out before the last round."
        if row.status == REJECTED and row.adjusted_p < self.alpha:
            return f"Was still waiting for its turn when max_rounds={self.max_rounds} ended the search {p}."
        if row.status == REJECTED:
            unseen = (
                "Adds nothing clear to the features kept"
                if self.conditional
                else "Shows no clear relation to the target"
            )
            return f"{unseen} {p}."
        if row.partner:
            return f"Matters only together with {row.partner} {p}."
        return (
            f"{row.shape}{', once stronger features are allowed for' if row.look == 'residual' else ''} {p}."
        )


class _Search:
    """Each column's best evidence so far. A column that is found keeps the evidence that found it."""

    def __init__(self, table: Table, engine: Engine) -> None:
        self.table, self.engine, self.round = table, engine, 0
        self._tests = ColumnTests(
            ((table.values(n), table.is_categorical(n)) for n in table.features), len(table)
        )
        start = {"log_p": 0.0, "adjusted_p": np.nan, "round": np.nan, "look": "", "partner": "", "shape": ""}
        self.found = pd.DataFrame(start, index=pd.Index(table.features, dtype=object))
        self._alone = self.found.copy()

    @property
    def open(self) -> pd.Series:
        return self.found["round"].isna()

    def strongest(self, among: pd.Series) -> list[str]:
        return list(self.found.loc[among, "log_p"].sort_values(kind="stable").index)

    def next_round(self, forget: bool) -> Signal:
        """Later rounds replace one another, so a column gets no more chances from more rounds."""
        table, known, number = self.table, self.strongest(~self.open), self.round + 1
        seed = self.engine.seed("relevance shuffles", number)
        if not known:
            signal = Signal(
                table, self._tests, residuals(table, objective_of(table.y, self.engine.params)), None, seed
            )
            self._note(signal.test(), "alone")
            self._alone, self.round = self._alone if forget else self.found.copy(), number
            return signal
        label = f"Relevance, round {number}"
        rows, left = out_of_fold_residuals(table.with_features(known), self.engine, number, label)
        room = min(MOST_CLEARED, int(CLEARED_SHARE * len(table)))
        cleared = row_scores(table, known[:room], max(1, min(CLEARED_ORDERS, room // len(known))))[0]
        signal = Signal(table, self._tests, left[np.argsort(rows)], cleared[:, :room], seed)
        self.found.loc[self.open], self.round = self._alone.loc[self.open], number
        self._note(signal.test(), "residual")
        most = max(2, MOST_PARTNERS // signal.outputs.shape[1])
        partners, owner = row_scores(table, known[:most])
        for partner, place in zip(partners.T[:most], owner, strict=False):
            self._note(signal.test(partner), "product", known[place], min(most, len(owner)))
        return signal

    def look_at_pairs(self, signal: Signal) -> None:
        """Two columns may matter together though neither does alone."""
        table, names = self.table, self.strongest(self.open | True)
        for name, partner in strongest_pairs(table, names, signal, NOMINATED_PAIRS):
            self._note(signal.test(partner), "pair", name, len(names))

    def _note(self, evidence: Evidence, look: str, partner: str = "", chances: int = 1) -> None:
        log_p = evidence.log_p - np.log(SHARES[look] / chances)
        better = (self.open & (log_p < self.found["log_p"]) & (self.found.index != partner)).to_numpy()
        self.found.loc[better, "log_p"] = log_p[better]
        self.found.loc[better, ["look", "partner"]] = look, partner
        names = self.found.index[better]
        table = self.table
        self.found.loc[better, "shape"] = [
            _shape(table, *pair) for pair in zip(names, evidence.shape[better], strict=True)
        ]


def _shape(table: Table, name: str, z: Array) -> str:
    """What was seen, from the z scores of the polynomials and of being missing."""
    if table.is_categorical(name):
        return "The target differs between its levels"
    # Noise alone gives each square about 1.
    *orders, missing = np.maximum(z**2 - 1, 0)
    if missing > sum(orders):
        return "The target differs where it is missing"
    if table.y.task == "multiclass":
        return "Differs between the classes"
    if orders[0] >= STRAIGHT_SHARE * sum(orders):
        return "Rises with the target" if z[0] > 0 else "Falls as the target rises"
    if orders[1] > sum(orders[2:]):
        return f"U-shaped: the target is {'lowest' if z[1] > 0 else 'highest'} at its middle values"
    return "The target rises and falls along it"


def _unlike(table: Table, names: list[str]) -> list[str]:
    """The first few of these, without any that might only repeat an earlier one."""
    names = names[: 20 * ADDED_PER_ROUND]
    scores, owner = row_scores(table, names, orders=2)
    alike = np.abs(scores.T @ scores) > ALIKE * len(table)
    taken: list[int] = []
    for place in range(len(names)):
        if len(taken) < ADDED_PER_ROUND and not alike[owner == place][:, np.isin(owner, taken)].any():
            taken.append(place)
    return [names[place] for place in taken]
