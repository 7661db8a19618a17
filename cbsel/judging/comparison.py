"""Sets of features beside one another and a constant, on rows that none of their models saw.

A model's skill is the loss that it saves over the constant, or with covariates over their model. Every unseen row
gives a paired loss, and the rows of all folds are pooled (Bayle et al. 2020). Intervals rest on sums over shards
of the rows, none of which parts a group or a row's copies, and on sums over stretches of time. A run stores those
sums, so that a sweep finds the same interval again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.ranks import stretches
from cbsel.core.wording import counted
from cbsel.engine import Answer
from cbsel.engine.fit import Question
from cbsel.judging.scorer import Scorer
from cbsel.metrics.intervals import (
    CONFIDENCE,
    WIDENING_OVER_FOLDS,
    jackknife_margin,
    standard_error,
    t_quantile,
    widest_ratio_interval,
)
from cbsel.response.base import Response
from cbsel.table.splits import Fold, shards_of
from cbsel.table.table import Table

SHARDS = 50
# Stretches of time have to be long to be independent, so there are fewer.
STRETCHES = 10
# With fewer unseen rows than this, or fewer events, an interval cannot be trusted.
FEWEST_ROWS = 30
FEWEST_EVENTS = 10
FEWEST_GROUPS = 5
FEWEST_DATES = 4
# The place of the constant, or of the covariates' model, among the models. The sets come first, in the order given.
CONSTANT = -1
# The places of the two sets in a verdict's comparison.
KEPT, ALL = 0, 1


@dataclass(frozen=True)
class Predicted:
    """For the test rows of one fold: the predictions of each set's model."""

    fold: Fold
    by_set: Sequence[Array]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    # What there would have to be more of to narrow it: rows, groups or dates.
    limited_by: str = "rows"

    @property
    def standard_error(self) -> float:
        return (self.high - self.low) / 4

    @property
    def ends(self) -> tuple[float, float]:
        return self.low, self.high


@dataclass(frozen=True)
class Shortage:
    """Why no interval on these rows can be trusted. `cause` is a word for programs."""

    cause: str
    text: str


def compare_sets(
    table: Table,
    sets: Sequence[Iterable[str]],
    folds: Sequence[Fold],
    scorer: Scorer,
    trees: Sequence[int] | None = None,
) -> "Comparison":
    """Fits each set in each fold, with its own count of `trees`. Without those, a fold chooses one for all its sets."""
    views = list(map(table.with_features, sets))
    if trees is None:
        of_folds = scorer.tree_counts([table.take(fold.train) for fold in folds])
        counts = [count for count in of_folds for _ in views]
    else:
        counts = [count for _ in folds for count in trees]
    answers = iter(scorer.answers([(view, fold) for fold in folds for view in views], counts))
    by_fold = [list(islice(answers, len(views))) for _ in folds]
    predicted = [
        Predicted(fold, [answer["predictions"] for answer in own])
        for fold, own in zip(folds, by_fold, strict=True)
    ]
    return replace(compare(table, predicted, scorer), answers=by_fold)


def compare(table: Table, folds: Sequence[Predicted], scorer: Scorer) -> "Comparison":
    """`folds` index `table`, and share no test row."""
    scored = table.with_target(table.y.under(scorer.engine.params))
    predictions, saved, constant_loss = [], [], []
    for predicted, baseline in zip(folds, scorer.baseline(table, [each.fold for each in folds]), strict=True):
        train, test = scored.take(predicted.fold.train), scored.take(predicted.fold.test)
        predictions.append([*predicted.by_set, baseline])
        constant = train.y.constant_for(test.y)
        guesses = [constant, *predicted.by_set, baseline if table.covariates else constant]
        # A class that training never saw costs every model the same huge loss.
        losses = _losses(test.y, guesses) * test.y.is_known_to(train.y)[:, None]
        saved.append(losses[:, [0]] - losses[:, 1:])
        constant_loss.append(losses[:, 0])
    rows = np.concatenate([predicted.fold.test for predicted in folds])
    # With no seed, so that a row is in the same shard in every run on this table.
    shard_of_row = shards_of(table, SHARDS, seed=0)[rows]
    fold_of_row = np.repeat(np.arange(len(folds)), [len(predicted.fold.test) for predicted in folds])
    by_model = [np.concatenate(of_folds) for of_folds in zip(*predictions, strict=True)]
    return Comparison(
        table.take(rows),
        fold_of_row,
        shard_of_row,
        by_model,
        np.concatenate(saved),
        np.concatenate(constant_loss),
        scorer,
    )


def compare_given(
    tested: Table, by_set: Sequence[Array], constant: Array, baseline: Array, scorer: Scorer
) -> "Comparison":
    """Of predictions for all these rows, by models whose training rows need not be at hand."""
    losses = _losses(tested.y.under(scorer.engine.params), [constant, *by_set, baseline])
    one_fold, shard_of_row = np.zeros(len(tested), dtype=int), shards_of(tested, SHARDS, seed=0)
    saved = losses[:, [0]] - losses[:, 1:]
    return Comparison(tested, one_fold, shard_of_row, [*by_set, baseline], saved, losses[:, 0], scorer)


def _losses(y: Response, guesses: Sequence[Array]) -> Array:
    """(rows, guesses), with the rows' weights."""
    return y.weights[:, None] * np.column_stack([y.row_losses(guess) for guess in guesses])


_BY_ROW = ("fold_of_row", "shard_of_row", "over_constant", "constant_loss")


@dataclass(frozen=True, eq=False)
class Comparison:
    # The unseen rows, fold after fold.
    tested: Table
    fold_of_row: Array
    shard_of_row: Array
    # For each model, its predictions of those rows.
    predictions: list[Array]
    # (rows, models): the loss that each model saves over a constant, on each row.
    over_constant: Array
    # (rows,)
    constant_loss: Array
    scorer: Scorer
    # From `compare_sets`: for each fold, the whole answer of each set's model.
    answers: Sequence[Sequence[Answer]] = ()

    def without_fold(self, fold: int) -> "Comparison":
        rows = np.flatnonzero(self.fold_of_row != fold)
        by_row = {name: getattr(self, name)[rows] for name in _BY_ROW}
        predictions = [predicted[rows] for predicted in self.predictions]
        return replace(self, tested=self.tested.take(rows), predictions=predictions, **by_row)

    def importance(self, model: int, question: Question) -> Array:
        """Summed over the folds. The scorer must have asked for it."""
        return np.sum([own[model][question] for own in self.answers], axis=0)

    def share_saved(self, model: int) -> float:
        """The value of `skill`, however unsure that is."""
        total = self.constant_loss.sum()
        return float(self.over_constant[:, model].sum() / total) if total else 0.0

    @cached_property
    def saved(self) -> Array:
        """(rows, models): each model's skill, on each row."""
        return self.over_constant - self.over_constant[:, [CONSTANT]]

    def skill_kept(self, model: int, of: int, confidence: float = CONFIDENCE) -> Estimate | None:
        """One model's skill as a share of another's. None unless that other surely has some."""
        return self._ratio(self.saved[:, model], self.saved[:, of], confidence)

    def skill(self, model: int) -> Estimate | None:
        """With what any covariates give, as a share of the constant's loss."""
        return self._ratio(self.over_constant[:, model], self.constant_loss, CONFIDENCE)

    def _ratio(self, top: Array, bottom: Array, confidence: float) -> Estimate | None:
        sums = {name: (self._sums(name, top), self._sums(name, bottom)) for name in self._partitions}
        if (widest := widest_ratio_interval(sums, confidence, self._widening)) is None:
            return None
        name, ends = widest
        limited_by = "groups" if name == "rows" and self.tested.group is not None else name
        return Estimate(float(top.sum() / bottom.sum()), *ends, limited_by)

    def _sums(self, partition: str, by_row: Array) -> Array:
        shard = self._partitions[partition]
        return np.bincount(shard, by_row)[np.bincount(shard) > 0]

    def surely_beats(self, model: int, other: int, confidence: float = CONFIDENCE, by: float = 0.0) -> bool:
        """`by` is a share of its own skill."""
        lead = (1 - by) * self.saved[:, model] - self.saved[:, other]
        for name in self._partitions:
            sums = self._sums(name, lead)
            if len(sums) < 2:
                return False
            margin = self._widening * t_quantile(len(sums), confidence) * standard_error(sums)
            if not sums.mean() > margin:
                return False
        return True

    def score(self, model: int) -> Estimate:
        """In the scorer's metric. NaN if the rows define none."""
        found = self._estimate(np.eye(len(self.predictions))[model])
        low, high = np.clip([found.low, found.high], *self.scorer.metric.bounds)
        return replace(found, low=float(low), high=float(high))

    def difference(self, model: int, other: int) -> Estimate:
        """Likewise, one model's score less another's."""
        models = np.eye(len(self.predictions))
        return self._estimate(models[model] - models[other])

    @cached_property
    def scores(self) -> Array:
        """Of each model, in the scorer's metric."""
        return self._mean_scores(np.arange(len(self.tested)))

    def fold_scores(self, rows: Array | None = None) -> Array:
        """(folds, models), on all the unseen rows or on some of them."""
        rows = np.arange(len(self.tested)) if rows is None else rows
        scores = np.full((self.fold_of_row.max() + 1, len(self.predictions)), np.nan)
        for fold in np.unique(self.fold_of_row[rows]):
            own = rows[self.fold_of_row[rows] == fold]
            part = self.tested.take(own)
            scores[fold] = [self.scorer.metric(part, predicted[own]) for predicted in self.predictions]
        return scores

    def by_shard(self, kept: int, every: int) -> pd.DataFrame:
        """Sums over shards of the unseen rows. They are all that it takes to set this run beside another."""
        frames = []
        for name, shard in (self._partitions | {"folds": self.fold_of_row}).items():
            losses = {"part": shard, "saved_selected": self.saved[:, kept], "saved_all": self.saved[:, every]}
            sums = (
                pd.DataFrame(losses | {"constant_loss": self.constant_loss})
                .groupby("part", as_index=False)
                .sum()
            )
            if name in self._scores_without_shards:
                sums["selected_without"], sums["all_without"] = self._scores_without_shards[name][
                    :, [kept, every]
                ].T
            frames.append(sums.assign(partition=name))
        return pd.concat(frames, ignore_index=True).set_index("partition").reset_index()

    @cached_property
    def shortage(self) -> Shortage | None:
        distinct = self.tested.without_copies()
        if len(distinct) < FEWEST_ROWS:
            return Shortage("rows", f"only {len(distinct)} were unseen, and it takes {FEWEST_ROWS}")
        if distinct.group is not None and (groups := len(np.unique(distinct.group))) < FEWEST_GROUPS:
            return Shortage(
                "groups", f"the unseen rows hold {counted(groups, 'group')}, and it takes {FEWEST_GROUPS}"
            )
        if (events := distinct.y.event_count) < FEWEST_EVENTS:
            text = f"the unseen rows hold {events} {distinct.y.events_noun}, and it takes {FEWEST_EVENTS}"
            return Shortage("events", text)
        return None

    @cached_property
    def stretch_of_row(self) -> Array | None:
        return None if self.tested.time is None else stretches(self.tested.time, STRETCHES)

    @property
    def _widening(self) -> float:
        """A single fold tests the very models that it speaks for."""
        return WIDENING_OVER_FOLDS if np.ptp(self.fold_of_row) else 1.0

    def _estimate(self, contrast: Array) -> Estimate:
        value = float(self.scores @ contrast)
        margin = self._widening * float(
            np.fmax.reduce(
                [jackknife_margin(without @ contrast) for without in self._scores_without_shards.values()]
            )
        )
        return Estimate(value, value - margin, value + margin)

    @cached_property
    def _scores_without_shards(self) -> dict[str, Array]:
        """For each partition, (shards, models). A metric such as AUC is no mean over rows, so it is jackknifed."""
        return {
            name: np.array(
                [self._mean_scores(np.flatnonzero(shards != shard)) for shard in np.unique(shards)]
            )
            for name, shards in self._partitions.items()
        }

    @cached_property
    def _partitions(self) -> dict[str, Array]:
        """Each way of cutting the rows into independent shards. The one with the widest interval counts."""
        dates = self.stretch_of_row
        if dates is None or dates.max() + 1 < FEWEST_DATES:
            return {"rows": self.shard_of_row}
        return {"rows": self.shard_of_row, "dates": dates}

    def _mean_scores(self, rows: Array) -> Array:
        """The mean over the folds that define the metric, by their rows. Ranks do not compare across folds."""
        scores = self.fold_scores(rows)
        sizes = np.bincount(self.fold_of_row[rows], minlength=len(scores))
        defined = np.isfinite(scores).all(axis=1)
        if not defined.any():
            return np.full(scores.shape[1], np.nan)
        return np.average(scores[defined], axis=0, weights=sizes[defined])
