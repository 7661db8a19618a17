"""The rounds of the relevance test: the looks that each takes at the columns, and how they share the level."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.engine import Engine
from cbsel.selectors.relevance.scores import row_scores, scores_to_clear, strongest_pairs, unlike
from cbsel.selectors.relevance.signals import Signal, tests_of
from cbsel.selectors.residuals import out_of_fold_predictions
from cbsel.stats.contrasts import TEST_SHARES
from cbsel.stats.direct import Evidence
from cbsel.table.feature_map import TEXT
from cbsel.table.table import Table

# A column's p-value is its best look's, divided by that look's share. So the correction is applied
# once for the whole run, not afresh in each round. What the shares leave of one pays for the rounds' retests.
SHARES = {"alone": 0.3, "residual": 0.35, "product": 0.06, "pair": 0.04}
# A target's second signal, such as the sizes of claims, gets this share twice: alone, and beside the columns found.
SECOND_SHARE = 0.1
# The looks lend half of their shares to the plain test on this many rows, or once it finds this many columns.
HALF_LOAN_ROWS, HALF_LOAN_COLUMNS = 600, 3
MOST_PARTNERS, NOMINATED_PAIRS = 8, 2
# To join a round, a column must keep this share of its log p-value beside the stronger ones that join it.
OWN_EVIDENCE = 0.5
# A step or a hinge has about three quarters of its effect in the straight line.
STRAIGHT_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Look:
    """One test of all the columns: against a signal, or its product with a partner's row score."""

    kind: str
    signal: Signal
    share: float
    partner: str = ""
    partner_score: Array | None = None

    def evidence(self, check_time: Callable[[], None], beside: list[str] | None = None) -> Evidence:
        return self.signal.test(
            self.partner_score, scores_to_clear(self.signal.table, beside or []), check_time
        )


class Search:
    """Each column's best evidence so far. A column that is found keeps the evidence that found it.

    With `conditional`, only the evidence of the latest round counts. `vouched` says which of some log p-values
    pass a correction whose bar falls with each discovery.
    """

    def __init__(
        self, table: Table, engine: Engine, conditional: bool, vouched: Callable[[Array], Array]
    ) -> None:
        self.table, self.engine, self.round = table, engine, 0
        self._conditional, self._vouched = conditional, vouched
        self._target = table.y.under(engine.params)
        self._tests = tests_of(table)
        positions = self._target.rows_of_second_signal()
        self._second = None if positions is None else (positions, tests_of(table.take(positions)))
        numbers = {"log_p": 0.0, "strength": 0.0, "adjusted_p": np.nan, "round": np.nan}
        words = {"look": "", "partner": "", "shape": ""}
        self.found = pd.DataFrame(numbers | words, index=pd.Index(table.features, dtype=object))
        self._alone = self.found.copy()
        # (columns,): the part of each column's level that its plain test has borrowed.
        self._loan = np.zeros(len(table.features))
        # The look that gave each column its evidence in this round.
        self._best_looks: dict[str, Look] = {}

    @property
    def open(self) -> pd.Series:
        return self.found["round"].isna()

    def strongest(self, among: pd.Series) -> list[str]:
        return list(self.found.loc[among, "log_p"].sort_values(kind="stable").index)

    def next_round(self) -> Signal:
        """Later rounds replace one another, so a column gets no more chances from more rounds."""
        known, number = self.strongest(~self.open), self.round + 1
        self._best_looks = {}
        signal = self._look_beside(known, number) if known else self._look_alone(number)
        self.round = number
        return signal

    def look_at_pairs(self, signal: Signal) -> None:
        """Two columns may matter together though neither does alone."""
        names = self.strongest(self.open | True)
        share = self._share("pair") / len(names)
        for name, score in strongest_pairs(self.table, names, signal.outputs, NOMINATED_PAIRS):
            self._take(Look("pair", signal, share, name, score))

    def without_echoes(self, passing: list[str]) -> list[str]:
        """A few of these that each add to the ones before. The others wait for a later round."""
        # A rare flag's p-value allows for its skew, so a blurred copy may beat it there, but not in strength.
        by_strength = self.found.loc[passing, "strength"].sort_values(ascending=False, kind="stable")
        taken: list[str] = []
        for name in unlike(self.table, list(by_strength.index)):
            if not taken or self._holds_beside(name, taken):
                taken.append(name)
        return taken

    def _holds_beside(self, name: str, others: list[str]) -> bool:
        """A rare flag correlates little with its own echoes, so only a second test can tell them."""
        if name not in self._best_looks:
            return False
        look, place = self._best_looks[name], self.table.features.index(name)
        log_p = look.evidence(self.engine.check_time, beside=others).log_p[place]
        return bool(log_p < OWN_EVIDENCE * (self.found.at[name, "log_p"] + np.log(look.share)))

    def _look_alone(self, number: int) -> Signal:
        signal, second = self._signals([], number)
        look = Look("alone", signal, self._share("alone"))
        evidence = look.evidence(self.engine.check_time)
        self._loan = self._loans(evidence.plain_log_p)
        self._note(look, evidence, self._log_p(look, evidence))
        # The plain test also has its part of this look's share.
        own_share = look.share * TEST_SHARES[0] / TEST_SHARES.sum()
        plain_share = self._loan + (1 - self._loan) * own_share
        self._note(look, evidence, evidence.plain_log_p - np.log(plain_share))
        self._look_at_second(second)
        if not self._conditional:
            self._alone = self.found.copy()
        return signal

    def _look_beside(self, known: list[str], number: int) -> Signal:
        signal, second = self._signals(known, number)
        self.found.loc[self.open] = self._alone.loc[self.open]
        if self._conditional:
            # The plain test's evidence is gone, and so is its loan.
            self._loan = np.zeros_like(self._loan)
        self._take(Look("residual", signal, self._share("residual")))
        most = max(2, MOST_PARTNERS // signal.outputs.shape[1])
        scores, owner = row_scores(self.table, known[:most])
        for score, place in zip(scores.T[:most], owner, strict=False):
            share = self._share("product") / min(most, len(owner))
            self._take(Look("product", signal, share, known[place], score))
        self._look_at_second(second)
        return signal

    def _look_at_second(self, signal: Signal | None) -> None:
        if signal:
            self._take(Look(self._target.second_aspect, signal, SECOND_SHARE))

    def _signals(self, known: list[str], number: int) -> tuple[Signal, Signal | None]:
        found = self.table.with_features(known)
        if found.inputs:
            rows, predicted = out_of_fold_predictions(
                found, self.engine, number, f"Relevance, round {number}"
            )
            predicted = predicted[np.argsort(rows)]
        else:
            predicted = self._target.constant_for(self._target)
        given, seed = scores_to_clear(self.table, known), self.engine.seed("relevance shuffles", number)
        first = Signal(self.table, self._tests, self._target.signal(predicted), given, seed)
        if self._second is None:
            return first, None
        positions, tests = self._second
        own, seed = self.table.take(positions), self.engine.seed("relevance sizes", number)
        left = own.y.second_signal(predicted[positions])
        return first, Signal(own, tests, left, scores_to_clear(own, known), seed)

    def _share(self, kind: str) -> float:
        return SHARES[kind] * (1 if self._second is None else 1 - 2 * SECOND_SHARE)

    def _loans(self, plain_log_p: Array) -> Array:
        """Few rows can show little but a plain effect, and where many columns have one, more are likely to.

        Each column's weights come from the other columns alone, as in Ignatiadis and Huber (2021). A discovery
        lowers the bar by more than it borrows, so the other looks never lose by it.
        """
        passes = self._vouched(plain_log_p)
        other_discoveries = passes.sum() - passes
        odds = HALF_LOAN_ROWS / len(self.table) + other_discoveries / HALF_LOAN_COLUMNS
        return odds / (1 + odds)

    def _log_p(self, look: Look, evidence: Evidence) -> Array:
        return evidence.log_p - np.log(look.share * (1 - self._loan))

    def _take(self, look: Look) -> None:
        evidence = look.evidence(self.engine.check_time)
        self._note(look, evidence, self._log_p(look, evidence))

    def _note(self, look: Look, evidence: Evidence, log_p: Array) -> None:
        found = self.found
        better = (self.open & (log_p < found["log_p"]) & (found.index != look.partner)).to_numpy()
        names = found.index[better]
        found.loc[better, "log_p"] = log_p[better]
        found.loc[better, "strength"] = evidence.strength[better]
        found.loc[better, ["look", "partner"]] = look.kind, look.partner
        found.loc[better, "shape"] = [
            _shape(self.table, name, z) for name, z in zip(names, evidence.shape[better], strict=True)
        ]
        self._best_looks |= dict.fromkeys(names, look)


def _shape(table: Table, name: str, z: Array) -> str:
    """What was seen, from the z scores of the polynomials and of being missing."""
    subject = table.y.noun
    if table.is_categorical(name):
        return f"The {subject} differs between its levels"
    if name in table.feature_map.of_kind(TEXT):
        return f"Its words predict the {subject}"
    # Noise alone gives each square about 1.
    *orders, missing = np.maximum(z**2 - 1, 0)
    if missing > sum(orders):
        return f"The {subject} differs where it is missing"
    if table.y.task == "multiclass":
        return "Differs between the classes"
    if orders[0] >= STRAIGHT_SHARE * sum(orders):
        return f"Rises with the {subject}" if z[0] > 0 else f"Falls as the {subject} rises"
    if orders[1] > sum(orders[2:]):
        return f"U-shaped: the {subject} is {'lowest' if z[1] > 0 else 'highest'} at its middle values"
    return f"The {subject} rises and falls along it"
