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
ANSWER_FORMAT = 6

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
    """A model to fit and the questions to ask of it. The answer has an array per question.

    The importances (`PredictionValuesChange`, `LossFunctionChange`, `ShapValues`, `gain`, `split`)
    have a value per feature in `table.features` order, then one per shadow. The table's covariates
    are in the model too, and get none. `interactions` has rows
    of two feature positions and a strength, and `model` is the model itself.
    The rest need a `fold` and use its test rows:
    `predictions`; `loss`, the model's summed loss and a constant's; `score_lost`, by how much
    `metric` worsens when each feature is shuffled, in each of `repeats` shuffles; and
    `learning_curve`, rows of a tree count and the `metric` with that many trees.

    `seed` is any label, such as `("round", 3)`. The engine mixes it with the run's seed.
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
        """Covers all that changes the answer, and nothing else."""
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
        """Those of the model's design, in order."""
        return [*self.table.features, *self.shadows, *self.table.covariates]

    @property
    def width(self) -> int:
        return len(self.table.features) + len(self.shadows)

    @property
    def cells(self) -> int:
        return int(len(self.table) * min(self.sample, 1) * self.width)
