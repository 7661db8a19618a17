"""What the engine asks of a kind of model. It draws the rows, adds any shadows, and scores the predictions itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.engine.design import Design, design_of
from cbsel.engine.start import Start
from cbsel.response.base import Response
from cbsel.response.objectives import Objective
from cbsel.table.table import Table

if TYPE_CHECKING:
    from cbsel.engine.fit import Fit

Params = Mapping[str, Any]
Json = dict[str, Any]


@dataclass(frozen=True)
class TrainingSet:
    # The target and the roles of the rows of `design`. Neither the target nor every column is constant.
    table: Table
    design: Design
    objective: Objective
    # What a model with no features predicts: a rate, or each class's share.
    constant: Any
    # The class codes that these rows have; None for a regression.
    classes: Array | None
    # The positions of the fit's columns that `design` holds.
    offered: Array
    # The rows on which to stop early, if the fit asks for that.
    validation: Table | None
    # Where the model is to start, if the learner takes that. The labels and weights of a regression allow for it.
    start: Start | None = None

    def weights(self, table: Table | None = None) -> Array:
        """Of the training rows, or of the validation rows."""
        return self._labelled(self.table if table is None else table)[1]

    def labels(self, table: Table | None = None) -> Array:
        """Places among `classes`, or rates on the scale that the objective learns."""
        return self._labelled(self.table if table is None else table)[0]

    def class_scores(self, table: Table) -> Array | None:
        """The raw scores of the `start`, for a model of classes."""
        if self.start is None or self.classes is None:
            return None
        return self.start.class_scores(_of_covariates(table), self.classes)

    def _labelled(self, table: Table) -> tuple[Array, Array]:
        weight = np.ones(len(table)) if table.y.training_weight is None else table.y.training_weight
        if self.classes is not None:
            return np.searchsorted(self.classes, table.y.values), weight
        labels = self.objective.forward(table.y.rates)
        if self.start is None:
            return labels, weight
        return self.start.taken_from(labels, weight, _of_covariates(table), self.objective)

    def scaling(self) -> tuple[Any, float]:
        """What to subtract from the labels, and then divide them by."""
        return self.objective.scaling(self.labels(), self.weights()) if self.classes is None else (0.0, 1.0)


def _of_covariates(table: Table) -> Design:
    return design_of(table.with_features(()))


class Predictor(Protocol):
    """A trained model. Its size is the number of steps that it took, such as trees."""

    @property
    def size(self) -> int: ...

    @property
    def best_size(self) -> int:
        """Where the validation rows scored best, if there were any."""

    def predict(self, design: Design, sizes: Sequence[int]) -> Iterator[Array]:
        """At each size: a rate for each row, or the probabilities of the training rows' classes."""

    def importance(self, question: str) -> Array:
        """A value for each column of the design. A learner that only scores gives shares of 100 to any question."""

    def saved(self) -> tuple[bytes, Json]:
        """The model in its library's own format, and whatever else `Learner.restored` needs."""

    def without_rows(self) -> "Predictor":
        """One that can only predict, and can be pickled."""


class Learner(Protocol):
    """It travels to workers with each fit, so it is small and loads its library only when it trains."""

    @property
    def name(self) -> str: ...

    @property
    def fits_cox(self) -> bool:
        """Whether it finds the baseline hazard itself, and needs none that is settled."""

    @property
    def defaults(self) -> Params:
        """As a scorer."""

    @property
    def cache_key(self) -> Any:
        """Whatever changes its answers beside the fit itself, such as its library's version."""

    def merged(self, *layers: Params | None) -> dict[str, Any]:
        """Later layers of parameters win, and None unsets one."""

    def settled(self, params: Params, fit: "Fit") -> dict[str, Any]:
        """The parameters of one fit: the engine's, the fit's own, and those that follow the rows and columns."""

    def variants(self, params: Params, rows: int) -> list[dict[str, Any]]:
        """As a scorer: a calm and a deep set of further parameters for the data to choose between, or none."""

    def fixed_size(self, size: int) -> dict[str, Any]:
        """The parameters that grow a model to this size, without stopping early."""

    def weighs_classes(self, params: Params) -> bool:
        """Whether the parameters make some classes count for more."""

    def takes_a_start(self, fit: "Fit") -> bool:
        """Whether it can go on from a model of the covariates."""

    def check_columns(self, params: Params, table: Table, key: str) -> None:
        """Raise `InputError`, naming the config group `key`, if the parameters do not suit these columns."""

    def check_target(self, params: Params, target: Response | None, key: str) -> None:
        """Likewise for the parameters themselves and the kind of target. It may be slow, and is asked once."""

    def train(self, fit: "Fit", rows: TrainingSet, threads: int, deadline: float | None) -> Predictor:
        """Raises `FitError` if the data defeats it, and `OutOfTime` after the deadline."""

    def restored(self, file: bytes, state: Json, objective: Objective, threads: int) -> Predictor:
        """From what a predictor saved. It can only predict."""
