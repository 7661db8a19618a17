"""A run's model on new rows. `cbsel predict` and `Run.predict` share it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import stopping_at, unheard
from cbsel.core.saved_model import SavedModel
from cbsel.core.wording import listing
from cbsel.datasets import export
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.files.writing import write_batches
from cbsel.datasets.loading import dataset_like
from cbsel.datasets.new_rows import NewRows
from cbsel.datasets.opening import open_table
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.levels import NO_SHARED_LEVEL
from cbsel.datasets.schema.schema import Schema
from cbsel.datasets.schema.target import TargetRule
from cbsel.datasets.stores.batches import joined
from cbsel.engine.saving import restored
from cbsel.engine.training import Model
from cbsel.engine.workers import share_of_cores
from cbsel.judging.scorer_config import ScorerConfig
from cbsel.prediction.apply import Reduction, new_rows
from cbsel.prediction.model_input import checked_predictions_for
from cbsel.records.result import Result
from cbsel.records.settings import config_to_repeat

PREDICTION = "prediction"

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Predictions:
    reduction: Reduction
    model: Model
    target: TargetRule
    exposure: str | None

    @classmethod
    def of_run(
        cls,
        result: Result,
        config: Values,
        schema: Schema,
        saved: SavedModel | None,
        ids: Sequence[str],
        tentative: bool,
        table: str | pd.DataFrame | None,
        estimator: Any = None,
    ) -> "Predictions":
        """`table` is the run's own, if it has moved or is a frame. Only a model that was not saved needs it."""
        if not result.dataset.target:
            raise InputError("The run has no target, so it has no model. Run it with a dataset.target.")
        reduction = Reduction.of_run(result, config, schema, list(dict.fromkeys(ids)), tentative)
        inputs = result.inputs(tentative)
        if saved and schema.target and inputs == result.inputs():
            threads = share_of_cores(config["compute"]["n_jobs"])
            learner = ScorerConfig.parse(config["scorer"], estimator).learner(schema)
            model = restored(saved, schema.target.without_rows(), len(inputs), threads, learner)
        else:
            model, schema = _trained(result, config, schema, inputs, table, estimator)
        assert schema.target is not None
        exposure = result.dataset.exposure
        needed = [*reduction.needed, *reduction.ids, *filter(None, [exposure])]
        reduction = replace(reduction, schema=schema.only(inputs), needed=needed)
        return cls(reduction, model, schema.target, exposure)

    def write(self, rows: NewRows, output: Path) -> tuple[int, list[str]]:
        """Returns the count of the rows that were written, and the columns."""
        self.reduction.refuse_to_overwrite(output, rows, writes=self.reduction.ids)
        return write_batches(self._by_batch(rows, partial(export.cells_for, output)), output)

    def _by_batch(
        self, rows: NewRows, ids_from: Callable[[RawTable, Schema, DatasetOptions], pd.DataFrame]
    ) -> Iterator[pd.DataFrame]:
        def scored(raw: RawTable, options: DatasetOptions) -> pd.DataFrame:
            return self._beside(ids_from(self._ids_of(raw), Schema({}), options), raw, options)

        return self.reduction.by_batch(rows, scored, stops_at=NO_SHARED_LEVEL)

    def of(self, data: Any, keys: Values) -> pd.DataFrame:
        """With the index of a pandas frame."""
        rows = new_rows(data, keys)
        if isinstance(rows.source, str):
            return joined(list(self._by_batch(rows, export.typed))).reset_index(drop=True)
        reduced, raw, options = self.reduction.taken_from(data, rows)
        with rows.named_in_messages(), stopping_at(NO_SHARED_LEVEL):
            frame = self._beside(self._ids_of(raw).frame, raw, options)
        return frame.set_axis(
            reduced.index if isinstance(reduced, pd.DataFrame) else pd.RangeIndex(len(frame))
        )

    def _ids_of(self, raw: RawTable) -> RawTable:
        return replace(raw, frame=raw.frame[list(self.reduction.ids)])

    def _beside(self, ids: pd.DataFrame, raw: RawTable, options: DatasetOptions) -> pd.DataFrame:
        predicted = np.empty((0, *np.shape(self.model.constant)))
        if len(raw.frame):
            predicted = checked_predictions_for(
                self.model, raw, self.reduction.schema, self.exposure, options
            )
        columns = pd.DataFrame(_columns(predicted, self.target), index=raw.frame.index)
        if taken := [name for name in ids if name in columns]:
            raise InputError(f"The id {listing(taken)} has the name of a column of predictions. Rename it.")
        return ids.reindex(columns.index).join(columns)


def _columns(predicted: Array, target: TargetRule) -> dict[str, Array]:
    if not target.classes:
        return {PREDICTION: predicted}
    if target.task == "binary":
        return {PREDICTION: predicted[:, 1]}
    labels = pd.Series(target.classes, dtype=object)
    # Classes that were whole numbers go out as numbers.
    labels = labels.astype(int) if labels.str.fullmatch(r"0|-?[1-9][0-9]{0,14}").all() else labels
    probabilities = {f"probability_{name}": predicted[:, code] for code, name in enumerate(target.classes)}
    return {PREDICTION: labels.to_numpy()[predicted.argmax(axis=1)], **probabilities}


def _trained(
    result: Result,
    config: Values,
    schema: Schema,
    features: Sequence[str],
    table: str | pd.DataFrame | None,
    estimator: Any,
) -> tuple[Model, Schema]:
    """The model that the run's estimator would learn from the run's table."""
    # A scorer that is gone is the graver lack, so it is named first.
    ScorerConfig.parse(config["scorer"], estimator)
    frame, path = (table, None) if isinstance(table, pd.DataFrame) else (None, table)
    try:
        keys = config_to_repeat(config, path, frame is not None)["dataset"]
    except InputError as error:
        raise InputError(
            f"The run saved no model of these features, so one has to be trained. {error}"
        ) from None
    options = DatasetOptions(**keys | {"task": result.dataset.task})
    with unheard():
        dataset = dataset_like(schema, open_table(options, frame))
    dataset.require_as_selected_on(features, result.dataset.digest if table is None else None)
    return trained_model(result, config, dataset, features, estimator), dataset.schema


def trained_model(
    result: Result, config: Values, dataset: Dataset, features: Sequence[str], estimator: Any
) -> Model:
    # Imported here, since scikit-learn is slow to load.
    from cbsel.prediction.run_model import model_for

    model = model_for(result, config, dataset.schema, features, estimator)
    return model.trained_on(dataset.table.with_features(features), dataset.schema)
