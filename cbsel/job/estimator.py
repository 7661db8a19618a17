"""The model that a run recommends: its columns, target and roles, read as it read them, and its scorer's settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.findings import unheard
from cbsel.core.roles import ROLES
from cbsel.core.table import Table
from cbsel.datasets.files.reading import RawTable, with_usual_types
from cbsel.datasets.frames import names_as_read
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.names import as_list
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.schema import Schema
from cbsel.engine.learners.catboost.params import SCORER_PARAMS, TARGET_PARAMS
from cbsel.job.model import CatBoostModel

# With the roles, these are the `dataset` keys that bear on the rows that a model trains on.
_TRAINING_KEYS = ("positive", "na_values", "numeric", "time_format", "repeated_rows")


@dataclass(eq=False, repr=False, kw_only=True)
class RunModel(CatBoostModel):
    """A `CatBoostModel` that trains on `X` and `y` as a run would on a table of both.

    A role that `fit` is not given, such as the weight, is taken from the column of `X` that the run used.
    """

    schema: Schema = field(default_factory=lambda: Schema({}))
    dataset: Mapping[str, Any] = field(default_factory=dict)

    def _names_of(self, frame: pd.DataFrame) -> list[str]:
        return names_as_read(frame.columns)

    def _learn(self, X: Any, used: list[str], y: pd.Series, **roles: pd.Series) -> tuple[Table, Schema]:
        columns = dict(self._columns(X, used).items())
        if not used:
            # A model of no features predicts a constant, but a table needs a column.
            columns["constant"] = pd.Series(0, y.index)
        features = list(columns)

        def added(name: str, cells: pd.Series) -> str:
            while name in columns or name in self._names:
                name += "_"
            columns[name] = cells
            return name

        keys: dict[str, Any] = {**self.dataset, "exposure": self.exposure}
        for role in ROLES:
            name = keys.get(role.name)
            if role.keyword in roles:
                keys[role.name] = added(role.keyword, roles[role.keyword])
            elif name and role.kind == "amount" and role.keyword and name not in self._names:
                raise InputError(
                    f"The run's {role.name} is {name!r}, which X lacks. Add it, or pass {role.keyword}."
                )
            elif name and (role.kind == "amount" or name in self._names):
                columns[name] = self._columns(X, [name])[name]
            else:
                keys[role.name] = None
        labels, keys["positive"] = self._labels(y)
        keys |= {
            "target": added("y", labels),
            "task": "auto" if self.task_type == "classification" else self.task_type,
            "objective": self.objective or "auto",
            "quantile": self.quantile,
            "tweedie_power": self.tweedie_power,
            "keep": features,
            "categorical": [name for name in as_list(self.cat_features) if name in used],
            "numeric": [name for name in keys.get("numeric", ()) if name in columns],
        }
        raw = RawTable(with_usual_types(pd.DataFrame(columns).reset_index(drop=True)), from_python=True)
        dataset = load_dataset(DatasetOptions(**keys), frame=raw, earlier=self.schema)
        return dataset.table.with_features(used), replace(dataset.schema.only(used), target=None)

    def _labels(self, y: pd.Series) -> tuple[pd.Series, str | None]:
        """`y` with its classes spelt as the run's were, and the positive one."""
        rule = self.schema.target
        if rule is None or not rule.classes:
            return y, None
        raw = RawTable(y.to_frame(rule.name), from_python=True)
        with unheard():
            labels = self.schema.read(raw, [rule.name])[rule.name].values
        if labels.dropna().isin(rule.classes).all():
            return labels, self.dataset.get("positive")
        # scikit-learn's wrappers number the classes. Which is positive then matters only to a few parameters.
        params = self.catboost_params or {}
        if rule.reversed and (bound := [name for name in TARGET_PARAMS if params.get(name) is not None]):
            raise InputError(
                f"scorer.{bound[0]} refers to the positive class {rule.classes[1]!r}, but y holds other labels. "
                "Pass the target as the run's table has it."
            )
        return y, None


def model_for(result: Mapping[str, Any], config: Mapping[str, Any], schema: Schema) -> RunModel:
    features = result["selected_features"]
    dataset = result["dataset"]
    options = DatasetOptions(**config["dataset"])
    seed = config["evaluation"]["seed"]
    keys = {key: getattr(options, key) for key in _TRAINING_KEYS}
    # The result has the names as they were found in the table.
    roles = {role.name: dataset.get(role.name) for role in ROLES}
    return RunModel(
        # A parameter that the run's scorer did not have must not reach its model.
        dict.fromkeys(SCORER_PARAMS) | config["scorer"],
        features=list(features),
        cat_features=[name for name in dataset["categorical"] if name in features],
        task_type=dataset["task"] or "auto",
        objective=options.objective,
        quantile=options.quantile,
        tweedie_power=options.tweedie_power,
        exposure=roles.pop("exposure"),
        random_state=config["seed"] if seed is None else seed,
        n_jobs=config["compute"]["n_jobs"],
        schema=schema.only(features),
        dataset={key: value for key, value in (keys | roles).items() if value},
    )
