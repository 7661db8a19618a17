"""The shortest list that can be vouched for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.settings import setting
from cbsel.engine import Engine
from cbsel.engine.learners.catboost.params import SCORER_PARAMS, TARGET_PARAMS, merge_params
from cbsel.judging.scorer import Scorer
from cbsel.judging.trial import Trial
from cbsel.metrics.metric import Metric
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.selectors.rows import max_rows_setting
from cbsel.selectors.smallest.account import Account
from cbsel.selectors.smallest.budget import prices_for
from cbsel.selectors.smallest.current import Current
from cbsel.selectors.smallest.loop import Loop
from cbsel.selectors.smallest.ranking import refitted_sizes
from cbsel.selectors.smallest.revision import Reviser
from cbsel.selectors.smallest.trades import Bargain, cheapened
from cbsel.table.blocks import block_names, check_cap, cost_of, required, units_of, within_budget
from cbsel.table.selection import Description, SelectionResult
from cbsel.table.splits import Fold, folds_to_score
from cbsel.table.table import Table

# As many as a run has beside a holdout.
TREE_COUNT_FOLDS = 3


@selector_class()
class SmallestMethod(SharedParameters, Method):
    """Keeps the shortest list that a test on unseen rows can vouch for, or the best list under a cap.

    Each fold ranks the columns by backward elimination on its training rows. The scorer predicts its test rows with
    ever shorter lists. A size is vouched for if it, and every larger one, surely keeps 95% of the skill of all
    features [1]_. Of those sizes it takes the smallest that seems to lose at most `tolerance`, give or take a
    standard error. If none is vouched for, the list is a best guess, and `result_.config["summary"]` says so.

    Use it for a short list that predicts as well as all columns. A dropped column may still be relevant. With
    `current`, that list stays unless a fresh one is surely better by `tolerance`, and then changes as little as it can.

    Attributes
    ----------
    result_.metrics : DataFrame
        Has these statistics for each feature:

        - `rank`: 1 for the last column to go. A block's columns share one.
        - `importance`: its percentage of the importance, in the last model that ranked it.
        - `smallest_size`: the size of the shortest list tried that has it.
        - `fold_frequency`: the share of the folds whose list of the chosen size has it.
        - `gain`: with `current`, the share of the skill that was gained when it joined or left.
    curve_ : DataFrame
        A row for each size: `n_features`, the `skill_kept` from `skill_low` to `skill_high`, and whether it is
        `vouched` for and `chosen`.

    References
    ----------
    .. [1] Angelopoulos, A. N., Bates, S., Candès, E. J., Jordan, M. I. and Lei, L. (2021). Learn then Test:
       Calibrating Predictive Algorithms to Achieve Risk Control.

    Examples
    --------
    >>> from cbsel import SmallestSet, demo_data
    >>> X, y = demo_data(rows=600)
    >>> selector = SmallestSet(max_features=1, verbose=False).fit(X[["debt_to_income", "shoe_size"]], y)
    >>> selector.get_feature_names_out(), selector.curve_["n_features"].tolist()
    (['debt_to_income'], [1, 2])
    """

    name: ClassVar[str] = "smallest"
    # It does that for the ranking alone.
    clears_covariates: ClassVar[bool] = False

    max_features: int | None = setting(None, "The most columns to keep; null for no cap.", at_least=1)
    tolerance: float = setting(
        0.01, "About what share of the skill the list may seem to lose.", at_least=0, below=1
    )
    cv_folds: int = setting(4, "Folds, where it chooses without those of a verdict.", at_least=2)
    max_rows: int | None = max_rows_setting()
    max_cost: float | None = setting(
        None, "The most that the kept columns may cost, by dataset.costs.", at_least=0
    )
    current: str | list[str] | None = setting(
        None, "The list in use, as a run's folder or as columns. It changes only where that surely pays."
    )

    def describe_method(self) -> Description:
        return Description(
            "ranks the columns, and keeps the shortest list that a test on unseen rows can vouch for",
            self.max_features,
            after_harm="lower selector.tolerance or evaluation.tolerance",
            max_cost=self.max_cost,
        )

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"tolerance": [0.002, 0.005, 0.01, 0.02, 0.05, 0.1]}

    def expected_fits(self, table: Table) -> int:
        prices = [] if self.max_cost is None else prices_for(table, self.max_cost)
        return (len(refitted_sizes(table)) + len(prices)) * (self.cv_folds + 1)

    def check(self, table: Table) -> None:
        check_cap(table, self.max_features, "selector.max_features")
        if self.max_cost is None:
            return
        if not table.costs:
            raise InputError('selector.max_cost needs prices. Give them, as in "dataset.costs={income:2.5}".')
        cheapest = min(cost_of(table, unit) for unit in units_of(table).values())
        if not within_budget(least := max(cheapest, cost_of(table, required(table))), self.max_cost):
            what = "the columns of dataset.keep cost" if required(table) else "the cheapest column costs"
            raise InputError(
                f"selector.max_cost={self.max_cost:g} is too little, as {what} {least:g}. Raise it."
            )

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        judge = engine.judge or _default_judge(engine)
        judge.check_params(table)
        folds = folds_to_score(table, self.cv_folds, engine.seed("smallest folds"))
        scorer = Scorer(judge, Metric(table.y.default_metric), TREE_COUNT_FOLDS, spares_folds=True)
        # Of forward folds, the last has the most rows to learn from.
        folds = folds[::-1]
        scorer = scorer.suited_to(table.take(folds[0].train))
        return self._account(table, folds, engine, scorer, tries_one_fold=True).result(self.describe_method())

    def run_on_folds(
        self, table: Table, folds: Sequence[Fold], engine: Engine, scorer: Scorer, tries_one_fold: bool
    ) -> tuple[SelectionResult, Trial | None]:
        """`run`, on a run's outer folds, whose predictions then give the verdict too. No trial if time runs out.

        The `scorer` predicts the `folds` of `table`, and `engine` ranks. With `tries_one_fold`, a large first
        fold may decide alone.
        """
        trials: list[Trial] = []

        def select(engine: Engine) -> SelectionResult:
            account = self._account(table, folds, engine, scorer, tries_one_fold)
            result = account.result(self.describe_method())
            trials.append(account.trial())
            return result

        return self._completed(table, engine, select), next(iter(trials), None)

    def _account(
        self, table: Table, folds: Sequence[Fold], engine: Engine, scorer: Scorer, tries_one_fold: bool
    ) -> Account:
        copies = _exact_copies(table)
        distinct = table.with_features(set(table.features) - copies.keys())
        oversized = self._oversized_blocks(distinct)
        loop = Loop(
            distinct.with_features(set(distinct.features) - oversized.keys()),
            distinct.features,
            engine,
            scorer,
            aim=1 - self.tolerance,
            cap=self.max_features,
            budget=self.max_cost,
            max_rows=self.max_rows,
        )
        found = loop.run(folds, tries_one_fold)
        bargain = cheapened(found.ladder, found.choice.place, found.standard, self.max_features)
        if self.current is None:
            return Account(table, found, bargain, copies | oversized, self.max_cost)
        revision = Reviser(loop, found, bargain.rung).revised(Current.of(self.current).features_in(table))
        return Account(table, found, Bargain(revision.rung), copies | oversized, self.max_cost, revision)

    def _oversized_blocks(self, table: Table) -> dict[str, str]:
        """A reason for each of their columns. They can never be kept, so the others are ranked without them."""
        if self.max_features is None:
            return {}
        forced = required(table)
        free = units_of(table, (name for name in table.features if name not in forced))
        room = self.max_features - table.column_count(forced)
        oversized = {
            block: names
            for block, names in free.items()
            if block in table.blocks and table.column_count(names) > max(room, 1)
        }
        for block, names in oversized.items():
            warn(
                "limit",
                f"The block {block!r}, with {table.column_count(names)} columns, can never fit in "
                f"selector.max_features={self.max_features}.",
                "Raise the cap, or split the block.",
                features=names,
            )
        return {
            name: f"Its block, {block}, is too large for the cap."
            for block in oversized
            for name in oversized[block]
        }


def _default_judge(engine: Engine) -> Engine:
    """Outside a run: the default scorer, under any loss and class weights that the selector was given."""
    of_target = {name: value for name, value in engine.params.items() if name in TARGET_PARAMS}
    return replace(engine, params=merge_params(SCORER_PARAMS, of_target), role="scorer")


def _exact_copies(table: Table) -> dict[str, str]:
    """A reason for each column that repeats another. No ranking could tell them apart, and none needs a test to go."""
    free = set(table.as_given().features) - block_names(table).keys()
    # Of each set, one that is kept on request stays, or else the cheapest.
    in_order = sorted(free, key=lambda name: (name not in table.keep, table.costs.get(name, 0), name))
    originals: dict[tuple[str, bool], str] = {}
    reasons = {}
    for name in in_order:
        original = originals.setdefault((table.column_digest(name), table.is_categorical(name)), name)
        if original != name and name not in table.keep:
            reasons[name] = f"An exact copy of {original}."
    return reasons
