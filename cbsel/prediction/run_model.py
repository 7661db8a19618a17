"""The model that a run recommends: its columns, target and roles, read as it read them, and its scorer's settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import as_floats
from cbsel.core.errors import InputError
from cbsel.core.findings import unheard, warn
from cbsel.core.roles import ROLES
from cbsel.core.wording import counted
from cbsel.datasets.arguments import aligned
from cbsel.datasets.files.reading import RawTable, with_usual_types
from cbsel.datasets.frames import as_frame, names_as_read
from cbsel.datasets.loading import dataset_like
from cbsel.datasets.missing_codes import by_column
from cbsel.datasets.names import as_list, columns_like
from cbsel.datasets.opening import open_table
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.schema.schema import Schema
from cbsel.engine import Engine
from cbsel.engine.learner import Learner
from cbsel.engine.learners.catboost.params import TARGET_PARAMS
from cbsel.judging.scorer_config import DEFAULT, ScorerConfig
from cbsel.prediction.model import CatBoostModel
from cbsel.records.result import Result
from cbsel.response.survival import FollowUp
from cbsel.table.table import Table

# With the roles, these are the `dataset` keys that bear on the rows that a model trains on.
_TRAINING_KEYS = ("rows", "positive", "negative", "na_values", "numeric", "time_format", "repeated_rows")


@dataclass(eq=False, repr=False, kw_only=True)
class RunModel(CatBoostModel):
    """A `CatBoostModel` that trains on `X` and `y` as a run would on a table of both.

    Get one from `Run.estimator`, which fills in the parameters. Use it to train the run's model on other rows, or
    where a scikit-learn estimator is needed. It picks the selected columns out of the raw table by itself.

    A role that `fit` is not given, such as the weight, is taken from the column of `X` that the run used. The run's
    `dataset.rows` filters the training rows, where `X` has those columns.

    Parameters
    ----------
    catboost_params : dict, optional
        The scorer's parameters, with the run's tree count if it saved a model.
    features : list of str, optional
        The selected columns.
    cat_features, task_type, objective, quantile, tweedie_power, exposure, random_state, n_jobs
        As in `CatBoostModel`, with the run's values.
    schema : Schema
        How the run read its columns and its target.
    dataset : dict
        The run's `dataset` keys that bear on training, such as its roles and its filter.
    parts : list of str
        The kept parts of the dates and texts among `features`.
    scorer : ScorerConfig, optional
        The run's scorer, if that was not the default CatBoost.

    Attributes
    ----------
    classes_, feature_importances_, n_features_in_, feature_names_in_, model_
        As in `CatBoostModel`. With another scorer, the importances are that scorer's. With your own estimator,
        they are all 0.

    Examples
    --------
    >>> import cbsel
    >>> X, y = cbsel.demo_data(rows=300)
    >>> run = cbsel.run(
    ...     X.join(y), "default", selector="iv", scorer={"iterations": 10}, evaluation="none", verbose=False
    ... )
    >>> run.estimator().fit(X, y).predict_proba(X.head(3)).shape
    (3, 2)
    """

    schema: Schema = field(default_factory=lambda: Schema({}))
    dataset: Mapping[str, Any] = field(default_factory=dict)
    # The kept parts of the dates and texts among `features`.
    parts: Sequence[str] = ()
    # Another scorer than CatBoost, if the run had one. `catboost_params` are then its parameters.
    scorer: ScorerConfig | None = None

    def _learner(self, schema: Schema) -> Learner:
        return self.scorer.learner(schema) if self.scorer else super()._learner(schema)

    def _chooses_its_size(self, engine: Engine) -> bool:
        if self.scorer is None:
            return super()._chooses_its_size(engine)
        is_given = engine.learner.fixed_size(1).keys() <= (self.catboost_params or {}).keys()
        return not is_given or bool(engine.params.get("early_stopping_round"))

    def _names_of(self, frame: pd.DataFrame) -> list[str]:
        return names_as_read(frame.columns)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions: accuracy for classes, R² for a quantity, and the concordance for survival.

        If the run joined labels into classes, `y` is joined likewise. Rows without a class are left out.

        Parameters
        ----------
        X : pandas or Polars frame, or array
            As in `predict`. For survival, it also needs the run's event column.
        y : array-like of shape (n_samples,)
            The true labels or values. For survival, the follow-up times.
        sample_weight : array-like of shape (n_samples,), optional
            Row weights.

        Returns
        -------
        float
            Higher is better, and 1 is the best.
        """
        if self.schema.events:
            return self._concordance(X, y, sample_weight)
        labels = self._classes_of(aligned(y, X, len(as_frame(X)), "y"))
        known = labels.notna().to_numpy()
        weight = None if sample_weight is None else np.asarray(sample_weight)[known]
        return super().score(X if known.all() else as_frame(X)[known], labels[known], weight)

    def _concordance(self, X: Any, y: Any, sample_weight: Any) -> float:
        assert self.schema.events is not None
        name, frame = self.schema.events.name, as_frame(X)
        times = aligned(y, X, len(frame), "y").set_axis(frame.index)
        parsed = {name: Parsed(self._columns(X, [name])[name], "categorical"), "": Parsed(times, "numeric")}
        parsed = self.schema.events.read(parsed, "")
        time, event = (as_floats(parsed[key].values) for key in ("", name))
        weight = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
        known = np.flatnonzero(~np.isnan(time))
        return FollowUp(time, event, weight=weight).take(known).concordance(self.predict(X)[known])

    def _learn(self, X: Any, used: list[str], y: pd.Series, **roles: pd.Series) -> tuple[Table, Schema]:
        keys: dict[str, Any] = {**self.dataset, "exposure": self.exposure}
        keys["rows"] = {name: values for name, values in keys.get("rows", {}).items() if name in self._names}
        # Rows are the same only if they are so in all that the run compared.
        compared = self.schema.features if keys.get("repeated_rows") == "drop" else ()
        features = list(dict.fromkeys([*used, *(name for name in compared if name in self._names)]))
        columns = dict(
            self._columns(X, list(dict.fromkeys([*features, *self.schema.covariates, *keys["rows"]]))).items()
        )

        only_parts = self.schema.sources.keys() - self.schema.features.keys()
        inputs = [*(name for name in used if name not in only_parts), *self.parts]

        def added(name: str, cells: pd.Series) -> str:
            while name in columns or name in self._names:
                name += "_"
            columns[name] = cells
            return name

        # A model of no features predicts a constant, but a table needs a column.
        features = features or [added("constant", pd.Series(0, y.index))]
        for role in ROLES:
            name = keys.get(role.name)
            if role.keyword in roles:
                keys[role.name] = added(role.keyword, roles[role.keyword])
            elif name and role.kind in ("amount", "outcome") and name not in self._names:
                remedy = f"Add it, or pass {role.keyword}" if role.keyword else "Add it"
                raise InputError(f"The run's {role.name} is {name!r}, which X lacks. {remedy}.")
            elif name in self._names:
                columns[name] = self._columns(X, [name])[name]
            else:
                keys[role.name] = None
        target = self.schema.target.name if self.schema.target else added("y", y)
        columns[target], is_the_runs = self._labels(y)
        if not is_the_runs:
            keys |= {"positive": None, "negative": None}
            keys["rows"].pop(target, None)
        codes = by_column(keys.get("na_values", ()))
        keys |= {
            "target": target,
            "task": "auto" if self.task_type == "classification" or keys["event"] else self.task_type,
            "objective": self.objective or "auto",
            "quantile": self.quantile,
            "tweedie_power": self.tweedie_power,
            "keep": [name for name in features if name not in only_parts],
            "text": [name for name in self.schema.texts if name in used],
            "categorical": [name for name in as_list(self.cat_features) if name in used],
            "numeric": [name for name in columns if self._has_words_as_missing(name)],
            "na_values": {
                pattern: codes[pattern] for pattern in codes if columns_like(pattern, list(columns))
            },
        }
        if isinstance(formats := keys.get("time_format"), Mapping):
            keys["time_format"] = {
                name: own for name, own in formats.items() if columns_like(name, list(columns))
            }
        frame = with_usual_types(pd.DataFrame(columns))
        raw = RawTable(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), from_python=True)
        dataset = dataset_like(self.schema, open_table(DatasetOptions(**keys), raw))
        if left_out := dataset.row_counts.filtered:
            warn("unused_rows", f"Left out {counted(left_out, 'row')}, as the run's dataset.rows says.")
        return dataset.table.with_features(inputs), replace(dataset.schema.only(inputs), target=None)

    def _has_words_as_missing(self, name: str) -> bool:
        return any(columns_like(pattern, [name]) for pattern in self.dataset.get("numeric", ()))

    def _learn_classes(self, table: Table, y: pd.Series) -> None:
        super()._learn_classes(table, self._classes_of(y))

    def _classes_of(self, y: pd.Series) -> pd.Series:
        """`y`, with the name of its class in place of each label that the run joined with others."""
        rule = self.schema.target
        labels, is_the_runs = self._labels(y)
        if not (rule and rule.grouping and is_the_runs):
            return y
        with unheard():
            classes = rule.grouping.joined(Parsed(labels, "categorical")).values.astype(object)
        are_single = len(rule.grouping.positive) == len(rule.grouping.negative) == 1
        return y.where(classes.notna()) if are_single and not rule.grouping.others_are_negative else classes

    def _labels(self, y: pd.Series) -> tuple[pd.Series, bool]:
        """`y`, spelt as the run's target was, and whether it holds that target's labels."""
        rule = self.schema.target
        if rule is None or not rule.classes:
            return y, True
        raw = RawTable(y.to_frame(rule.name), from_python=True)
        with unheard():
            labels = self.schema.read(raw, [rule.name])[rule.name].values
        if rule.grouping and all(
            labels.isin(side).any() for side in (rule.grouping.negative, rule.grouping.positive)
        ):
            return labels, True
        if not rule.grouping and labels.dropna().isin(rule.classes).all():
            return labels, True
        # scikit-learn's wrappers number the classes. Which is positive then matters only to a few parameters.
        params = self.catboost_params or {}
        if rule.reversed and (bound := [name for name in TARGET_PARAMS if params.get(name) is not None]):
            raise InputError(
                f"scorer.{bound[0]} refers to the positive class {rule.classes[1]!r}, but y holds other labels. "
                "Pass the target as the run's table has it."
            )
        return y, False


def model_for(
    result: Result,
    config: Mapping[str, Any],
    schema: Schema,
    features: Sequence[str],
    estimator: Any,
) -> RunModel:
    """`estimator` is the run's scorer, if that was the user's own."""
    result.require_complete()
    scorer = ScorerConfig.parse(config["scorer"], estimator).with_params(
        result.model.variant if result.model else {}
    )
    learner = scorer.learner(schema)
    # A parameter that the run's scorer did not have must not reach its model.
    params = dict.fromkeys(learner.defaults) | scorer.params
    if result.model and list(features) == result.inputs():
        params |= learner.fixed_size(result.model.trees)
    dataset = result.dataset
    options = DatasetOptions(**config["dataset"])
    seed = config["evaluation"]["seed"]
    keys = {key: getattr(options, key) for key in _TRAINING_KEYS}
    # The result has the names as they were found in the table.
    roles = {role.name: getattr(dataset, role.name) for role in ROLES if role.kind != "plan"}
    keys["covariates"] = dataset.covariates
    columns = [*result.selected_features, *result.tentative_features]
    task: Any = "regression" if dataset.event else dataset.task or "auto"
    wanted = {*features, *schema.only(features).sources}
    return RunModel(
        params,
        features=[name for name in columns if name in wanted],
        parts=[name for name in features if name in schema.parts],
        cat_features=[name for name in dataset.categorical if name in features],
        task_type=task,
        objective=options.objective,
        quantile=options.quantile,
        tweedie_power=options.tweedie_power,
        exposure=roles.pop("exposure"),
        random_state=config["seed"] if seed is None else seed,
        n_jobs=config["compute"]["n_jobs"],
        schema=schema if options.repeated_rows == "drop" else schema.only(features),
        scorer=None if scorer.name == DEFAULT else scorer,
        dataset={key: value for key, value in (keys | roles).items() if value},
    )
