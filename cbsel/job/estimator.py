"""The model that a run recommends: its columns, read as it read them, and its scorer's settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from cbsel.core.table import Array
from cbsel.datasets.dates import parse_dates
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.detection import CellReader
from cbsel.engine.learners.catboost.params import SCORER_PARAMS
from cbsel.job.frames import as_pandas, names_as_read
from cbsel.job.model import CatBoostModel, paired_with

_CELL_KEYS = ("na_values", "decimal", "time_format", "numeric", "keep")


@dataclass(eq=False, repr=False, kw_only=True)
class RunModel(CatBoostModel):
    """A `CatBoostModel` that first reads the cells, such as $1,200 or -999, under a run's `dataset` keys."""

    dataset: Mapping[str, Any] = field(default_factory=dict)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None) -> Self:
        return super().fit(self._read(X), *paired_with(X, y, sample_weight, groups, time))

    def _predictions(self, X: Any) -> Array:
        return super()._predictions(self._read(X))

    def _read(self, X: Any) -> pd.DataFrame:
        frame = as_pandas(X)
        frame = frame.set_axis(names_as_read(frame.columns), axis=1)
        names = [name for name in (*(self.features or ()), self.exposure) if name and name in frame]
        options, levels = DatasetOptions(**self.dataset), set(self.cat_features or ())
        # A few rows may not show that a column holds numbers, so it is said. Only a kept one may hold dates.
        numeric = [name for name in names if name not in levels and name not in options.keep]
        options = replace(options, numeric=[*options.numeric, *numeric])
        parsed = CellReader(RawTable(frame[names], from_python=True), options).read(names, levels)
        columns = {
            name: _seconds(column.values, name, options) if column.kind == "date" else column.values
            for name, column in parsed.items()
        }
        return pd.DataFrame(dict(frame.items()) | columns, index=frame.index)


def model_for(result: Mapping[str, Any], config: Mapping[str, Any]) -> RunModel:
    features, dataset, seed = result["selected_features"], result["dataset"], config["evaluation"]["seed"]
    options = DatasetOptions(**config["dataset"])
    return RunModel(
        # A default that is newer than the run must not reach its model.
        dict.fromkeys(SCORER_PARAMS) | config["scorer"],
        features=list(features),
        cat_features=[name for name in dataset["categorical"] if name in features],
        task_type=dataset["task"] or "auto",
        objective=options.objective,
        quantile=options.quantile,
        tweedie_power=options.tweedie_power,
        exposure=dataset.get("exposure"),
        random_state=config["seed"] if seed is None else seed,
        n_jobs=config["compute"]["n_jobs"],
        dataset={key: value for key in _CELL_KEYS if (value := getattr(options, key))},
    )


def _seconds(cells: pd.Series, name: str, options: DatasetOptions) -> pd.Series:
    if cells.isna().all():
        return pd.Series(float("nan"), cells.index)
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds()
    moments = parse_dates(cells, name, options.time_format)
    return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
