"""The description of one fit."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, astuple, dataclass, field, replace
from typing import Any, Literal, cast, get_args

import numpy as np

from cbsel.core.digests import derive_seed, digest
from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.engine.learner import Learner
from cbsel.table.splits import Fold, subsample
from cbsel.table.table import Table

# Raise this whenever the same description would get another answer.
ANSWER_FORMAT = 8

ImportanceType = Literal["PredictionValuesChange", "LossFunctionChange", "ShapValues"]
Question = Literal[
    ImportanceType,
    "gain",
    "split",
    "interactions",
    "predictions",
    "loss",
    "score_lost",
    "learning_curve",
    "model",
]
Answer = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Fit:
    """A model to fit, and the questions to ask of it. A selector hands these to `Engine.run`.

    The answer is a dict with an array for each question. It also has `trees`, the model's tree count.

    Parameters
    ----------
    table : Table
        The rows, the features and the target. The table's covariates are in the model too.
    ask : tuple of str
        The questions:

        - "PredictionValuesChange", "LossFunctionChange", "ShapValues", "gain" and "split" are importances. Each has
          a value for each feature in the order of `table.features`, then one for each shadow. Covariates get none.
        - "interactions" has rows of two feature positions and a strength.
        - "model" gives the model itself, in its saved form.

        The others use the test rows of `fold`. They cannot go with `shadows`, `shortlist` or `within`.

        - "predictions" has a value for each test row, or a probability for each class.
        - "loss" has the model's summed loss, and a constant's.
        - "score_lost" says how much `metric` worsens when a feature is shuffled. It has a row for each of `repeats`,
          and a column for each feature.
        - "learning_curve" has rows of a tree count and the `metric` with that many trees.
    seed : object, default 0
        Any label, such as `("round", 3)`. The engine mixes it with the run's seed.
    fold : Fold, optional
        The positions of the rows to `train` on and to `test` on, from `cbsel.table.splits`. None trains on all.
    sample : float, default 1.0
        The share of the training rows to draw.
    shuffle_target : bool, default False
        Whether to train on a shuffled target.
    shadows : tuple of str, optional
        Features to add a shuffled copy of. A name may repeat.
    stop_early : bool, default False
        Whether to stop when the fold's test rows stop improving. The answer's `trees` says where.
    metric : str, optional
        The score for "score_lost" and "learning_curve". None is the target's own loss.
    repeats : int, default 1
        The shuffles of each feature for "score_lost".
    params : dict, optional
        CatBoost parameters for this fit, added to the engine's.
    shortlist : int, optional
        Offer the model only this many of the features and shadows: the strongest by a direct test.
    within : bool, default False
        Whether to take group and period means off the numbers and the target, once any shuffling is done.
    learner : Learner
        Leave it out. The engine sets it.

    Raises
    ------
    InputError
        If `ask` is not a tuple of those questions.

    Examples
    --------
    >>> from cbsel import Fit, SelectionResult, Selector, demo_data
    >>> class BeatsShadow(Selector):
    ...     def select(self, table, engine):
    ...         fit = Fit(table, ask=("gain",), shadows=table.features, params={"iterations": 20})
    ...         real, shadow = engine.run([fit])[0]["gain"].reshape(2, -1)
    ...         status = ["selected" if wins else "rejected" for wins in real > shadow]
    ...         return SelectionResult.from_columns(table, {"status": status, "reason": "Against its shadow."})
    >>> "debt_to_income" in BeatsShadow().fit(*demo_data(rows=400)).get_feature_names_out()
    True
    """

    table: Table
    ask: tuple[Question, ...]
    seed: Any = 0
    fold: Fold | None = None
    # The share of the training rows to draw.
    sample: float = 1.0
    shuffle_target: bool = False
    # Features to add a shuffled copy of; a name may repeat.
    shadows: tuple[str, ...] = ()
    # Stop when the fold's test rows stop improving. The answer's `trees` says where.
    stop_early: bool = False
    metric: str | None = None
    repeats: int = 1
    params: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    # Offer the model only this many of the features and shadows: the strongest by a direct test.
    shortlist: int | None = None
    # Take group and period means off the numbers and the target, once any shuffling is done.
    within: bool = False
    # The engine sets this, as it settles the seed and the parameters.
    learner: Learner = field(default=cast(Learner, None), repr=False)

    def __post_init__(self) -> None:
        known = get_args(Question)
        if not set(self.ask) <= set(known):
            raise InputError(f"ask takes a tuple of questions from {', '.join(known)}; got {self.ask!r}.")

    def key(self) -> str:
        """The fit's name in the cache: a hash of all that changes the answer, and of nothing else."""
        return digest(
            [ANSWER_FORMAT, self.learner.cache_key, self.table.digest, self.fold and self.fold.digest],
            [self.table.column_digest(name) for name in self.shadows],
            [sorted(self.ask), self.seed, self.sample, self.shuffle_target, self.stop_early],
            [self.table.target and astuple(self.table.target.choice)],
            [self.metric, self.repeats, dict(self.params), self.shortlist, self.within],
        )

    def drawn(self) -> "Fit":
        """The same fit with its sample of training rows drawn."""
        if self.sample >= 1:
            return self
        rng = np.random.default_rng(derive_seed(self.seed, "sample"))
        if self.fold is None:
            return replace(self, table=self.table.take(subsample(self.table, self.sample, rng)), sample=1.0)
        train = self.fold.train[subsample(self.table.take(self.fold.train), self.sample, rng)]
        return replace(self, fold=replace(self.fold, train=train), sample=1.0)

    def packed(self) -> "Fit":
        """The same fit with only the cells that it reads, to send to another process."""
        fit = self.drawn()
        table = fit.table
        columns = {name: replace(table.columns[name], values=table.values(name)) for name in set(fit.columns)}
        return replace(
            fit, table=replace(table, columns=columns, rows=np.arange(len(table)), _column_digests={})
        )

    @property
    def columns(self) -> list[str]:
        """The names of the model's columns, in order: the features, the shadows and the covariates."""
        return [*self.table.features, *self.shadows, *self.table.covariates]

    @property
    def only_ranks(self) -> bool:
        """Whether it is asked only for importances, so that it never predicts."""
        return bool(self.ask) and self.fold is None and "model" not in self.ask

    @property
    def width(self) -> int:
        """The number of features and shadows, which is the length of an importance."""
        return len(self.table.features) + len(self.shadows)

    @property
    def cells(self) -> int:
        """About how many values the fit holds: its share of the table's rows, times its `width`."""
        return int(len(self.table) * min(self.sample, 1) * self.width)
