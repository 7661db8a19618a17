"""CatBoost on a raw table, as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import unheard, warn
from cbsel.core.settings import check_settings, setting
from cbsel.core.wording import listing
from cbsel.datasets.arguments import aligned, learn_from_frame
from cbsel.datasets.files.reading import RawTable, with_usual_types
from cbsel.datasets.frames import as_frame, column_names, has_names, labels_of
from cbsel.datasets.names import as_list, named_columns
from cbsel.datasets.schema.levels import Levels
from cbsel.datasets.schema.schema import Schema
from cbsel.engine.engine import DEFAULT_SEED, Engine, seed_from
from cbsel.engine.fit import Fit
from cbsel.engine.learner import Learner
from cbsel.engine.learners.catboost.learner import CatBoostLearner
from cbsel.engine.learners.catboost.params import STOPPING_SHARE
from cbsel.engine.training import Model, train
from cbsel.engine.workers import share_of_cores
from cbsel.prediction.model_input import predictions_for
from cbsel.response.choice import ObjectiveChoice, implied_task
from cbsel.response.encoding import MOST_DETECTED_CLASSES
from cbsel.table.copies import with_repeated_rows
from cbsel.table.splits import make_holdout
from cbsel.table.table import Table


@dataclass(eq=False, repr=False, kw_only=True)
class CatBoostModel(BaseEstimator):
    """CatBoost with the scorer's settings, for a table as it is: text, categories and missing values too.

    It tells CatBoost which columns are categorical, and gives missing levels a code. So it can follow a selector in a
    pipeline. It is a classifier or a regressor, as the target demands. By default a fifth of the rows chooses the tree
    count, and then all of them train.

    Parameters
    ----------
    catboost_params : dict, optional
        CatBoost parameters, added to the scorer's defaults. `{"early_stopping_rounds": None}` skips the choice of
        the tree count.
    features : list of str, optional
        The names of the columns to use. None is all but the exposure.
    cat_features : list of str or int, optional
        Numeric columns to read as categories, by name or position. Text, boolean and category columns always are.
    task_type : {"auto", "classification", "binary", "multiclass", "regression"}, default "auto"
        The kind of target. "auto" reads labels and up to ten whole numbers as classes. Set it in cross-validation,
        since scikit-learn does not stratify its folds for "auto".
    objective : {"auto", "rmse", "log_rmse", "mae", "quantile", "poisson", "gamma", "tweedie"}, optional
        A regression's loss. Any but "auto" makes the task a regression.
    quantile : float, default 0.5
        The quantile to predict with `objective="quantile"`, between 0 and 1.
    tweedie_power : float, default 1.5
        The variance power for `objective="tweedie"`, between 1 and 2.
    exposure : str, optional
        The column of `X`, such as years insured, that the target is proportional to. It makes the task a regression.
    random_state : int, RandomState or None, default 42
        The seed. None means 42 too.
    n_jobs : int, optional
        Cores to use. None is all, and -2 all but one.

    Attributes
    ----------
    classes_ : ndarray
        The labels of `y`, sorted. Only a classifier has it.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of CatBoost's PredictionValuesChange. It is 0 for a column that the model does not use.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of str
        Their names. It is set only if `X` is a frame whose labels are all text.
    model_ : object
        The trained model. It takes encoded columns, so use it through `predict`.

    References
    ----------
    .. [1] Prokhorenkova, L., Gusev, G., Vorobev, A., Dorogush, A. V. and Gulin, A. (2018). CatBoost: unbiased
       boosting with categorical features.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from cbsel import CatBoostModel, InformationValue, demo_data
    >>> X, y = demo_data(rows=300)
    >>> pipeline = make_pipeline(InformationValue(verbose=False), CatBoostModel({"iterations": 10})).fit(X, y)
    >>> pipeline.predict_proba(X).shape
    (300, 2)
    """

    catboost_params: Mapping[str, Any] | None = field(default=None, kw_only=False)
    features: Any = None
    cat_features: Any = None
    task_type: Literal["auto", "classification", "binary", "multiclass", "regression"] = "auto"
    objective: str | None = None
    quantile: float = setting(0.5, "For objective=quantile.", above=0, below=1)
    tweedie_power: float = setting(1.5, "For objective=tweedie.", above=1, below=2)
    exposure: str | None = None
    random_state: int | np.random.RandomState | None = DEFAULT_SEED
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None) -> Self:
        """Train the model.

        Parameters
        ----------
        X : pandas or Polars frame, or array of shape (n_samples, n_features)
            The features. Values may be missing.
        y : array-like of shape (n_samples,)
            Class labels or numbers. Rows that lack one are left out.
        sample_weight : array-like of shape (n_samples,), optional
            Row weights of zero or more.
        groups : array-like of shape (n_samples,), optional
            Each row's entity, such as a customer. Whole groups then choose the tree count.
        time : array-like of shape (n_samples,), optional
            Each row's date, or a number. The latest rows then choose the tree count.

        Returns
        -------
        self : CatBoostModel
            The fitted model.

        Raises
        ------
        InputError
            If a parameter is not allowed, `X` lacks a needed column, or `y` does not suit the task or the objective.

        Examples
        --------
        >>> from cbsel import CatBoostModel, demo_data
        >>> X, y = demo_data(rows=300)
        >>> CatBoostModel({"iterations": 10}).fit(X, y).classes_.tolist()
        ['no', 'yes']
        """
        check_settings(self)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        frame = as_frame(X)
        self.n_features_in_ = frame.shape[1]
        self._names = self._names_of(frame)
        given = {"y": y, "sample_weight": sample_weight, "groups": groups, "time": time}
        arguments = {
            key: aligned(values, X, len(frame), key).set_axis(frame.index)
            for key, values in given.items()
            if values is not None
        }
        used = [name for name in self._names if name != self.exposure]
        if self.features is not None:
            used = as_list(self.features)
        table, self._schema = self._learn(X, used, **arguments)
        self._learn_classes(table, arguments["y"])
        model = self.trained_on(table, self._schema)
        self._note_columns(X, table, model)
        self.model_ = model.without_rows()
        return self

    def predict(self, X: Any) -> Array:
        """Predict each row's class or value.

        Parameters
        ----------
        X : pandas or Polars frame, or array
            A frame needs only the columns that the model uses. An array needs all the fitted columns, in order.

        Returns
        -------
        ndarray of shape (n_samples,)
            The likeliest of `classes_`, or a regression's value. With an exposure, the value is for the row's own.

        Raises
        ------
        NotFittedError
            If the model is not fitted.
        InputError
            If `X` has no rows, or lacks a column that the model uses.

        Examples
        --------
        >>> from cbsel import CatBoostModel, demo_data
        >>> X, _ = demo_data(rows=300)
        >>> model = CatBoostModel({"iterations": 10}, features=["annual_income"]).fit(X, X["monthly_income"])
        >>> model.predict(X.head(3)).shape
        (3,)
        """
        predicted = self._predictions(X)
        return self.classes_[predicted.argmax(axis=1)] if self._kind == "classifier" else predicted

    @available_if(lambda self: self._kind != "regressor")
    def predict_proba(self, X: Any) -> Array:
        """Predict each class's probability. A regressor does not have this method.

        Parameters
        ----------
        X : pandas or Polars frame, or array
            As in `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        return self._predictions(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions: accuracy for classes, and R² for a quantity.

        Parameters
        ----------
        X : pandas or Polars frame, or array
            As in `predict`.
        y : array-like of shape (n_samples,)
            The true labels or values.
        sample_weight : array-like of shape (n_samples,), optional
            Row weights.

        Returns
        -------
        float
            Higher is better, and 1 is the best.
        """
        metric = accuracy_score if self._kind == "classifier" else r2_score
        return float(metric(np.asarray(y), self.predict(X), sample_weight=sample_weight))

    def _names_of(self, frame: pd.DataFrame) -> list[str]:
        return column_names(frame)

    def _learn(self, X: Any, used: list[str], y: pd.Series, **roles: pd.Series) -> tuple[Table, Schema]:
        """The table to train on, and the schema of the `used` columns."""
        task = "regression" if self._asks_for_numbers else implied_task(self.task_type, self.catboost_params)
        declared = named_columns(
            self._at_hand(self.cat_features, "cat_features"), self._names, "cat_features"
        )
        frame = self._columns(X, used)
        choice = ObjectiveChoice(self.objective or "auto", self.quantile, self.tweedie_power)
        # A model of no features predicts a constant, but a table needs a column.
        table, schema = learn_from_frame(
            frame if used else frame.assign(constant=0),
            y,
            task=task,
            cat_features=set(declared) & set(used),
            objective=choice,
            exposure=self.exposure and self._columns(X, [self.exposure])[self.exposure],
            **roles,
        )
        if task == "auto":
            _warn_of_doubtful_task(table)
        table.check_target(f"objective={choice.name}")
        return with_repeated_rows(table.with_features(used), "auto"), schema.only(used)

    def _learn_classes(self, table: Table, y: pd.Series) -> None:
        """`classes_` holds the caller's own labels in their sorted order, whichever class is the positive one."""
        self.__dict__.pop("classes_", None)
        if not table.y.is_classes:
            return
        classes = Levels(table.y.classes)
        with unheard():
            codes = classes.codes(classes.read("y", y, na_values=()).values)
        labels = y.to_numpy()[[np.argmax(codes == code) for code in range(len(table.y.classes))]]
        self._class_order = np.argsort(pd.factorize(labels.astype(object), sort=True)[0])
        self.classes_ = labels[self._class_order]

    def _note_columns(self, X: Any, table: Table, model: Model) -> None:
        """`feature_importances_` has a share for each column of X, and 0 for those that the model does not use."""
        self.__dict__.pop("feature_names_in_", None)
        if has_names(X) and all(isinstance(label, str) for label in labels_of(X)):
            self.feature_names_in_ = np.array(labels_of(X), dtype=object)
        percentages = model.predictor.importance("PredictionValuesChange") if model.predictor else 0.0
        owners = list(map(table.feature_map.owner_of, table.inputs))
        by_name = pd.Series(percentages, index=owners, dtype=float).groupby(level=0).sum()
        self.feature_importances_ = by_name.reindex(self._names, fill_value=0.0).to_numpy() / 100

    def trained_on(self, table: Table, schema: Schema) -> Model:
        """Train on a `table` that `schema` has encoded, and return the bare model. This is a step of `fit`."""
        learner = self._learner(schema)
        engine = Engine(params=learner.defaults, role="catboost_params", learner=learner).configured(
            self.catboost_params, seed_from(self.random_state)
        )
        # A set that lacks a constrained column needs no constraint on it.
        constraints = engine.params.get("monotone_constraints")
        if isinstance(constraints, Mapping):
            named = self._at_hand(constraints, "monotone_constraints")
            engine = engine.configured(
                {"monotone_constraints": {k: constraints[k] for k in named if k in table.inputs}}
            )
        engine.check_params(table)
        cores = share_of_cores(self.n_jobs)
        size = {}
        if self._chooses_its_size(engine):
            # Rows that are copies in these columns must not choose the tree count for one another.
            # Nor does a run's own plan of folds, which the X of an estimator need not hold.
            with unheard():
                table = with_repeated_rows(replace(table, copies=None, fold=None), "auto")
            fold = make_holdout(table, STOPPING_SHARE, engine.seed("stopping rows"))
            stopped = train(engine.settled(Fit(table, (), "tree count", fold, stop_early=True)), cores)
            size = engine.learner.fixed_size(stopped.best_size)
        return train(engine.settled(Fit(table, (), "unseen", params=size)), cores)

    def _learner(self, schema: Schema) -> Learner:
        return CatBoostLearner()

    def _chooses_its_size(self, engine: Engine) -> bool:
        return bool(engine.params.get("early_stopping_rounds"))

    def _at_hand(self, given: Any, parameter: str) -> list[Any]:
        """Without the names that X lacks: in a pipeline, a selector may have dropped those columns."""
        items = as_list(given)
        absent = [item for item in items if isinstance(item, str) and item not in self._names]
        if absent and self.features is None:
            warn(
                "absent_columns",
                f"{parameter} has no effect on {listing(absent)}, which X lacks.",
                "Unless a selector dropped it, check the spelling.",
                features=absent,
            )
        return [item for item in items if item not in absent]

    def _predictions(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        names = list(dict.fromkeys([*self._schema.columns, *filter(None, [self.exposure])]))
        frame = self._columns(X, names)
        if not len(frame):
            raise InputError("X has no rows to predict. Pass at least one.")
        raw = RawTable(with_usual_types(frame), from_python=True)
        predictions = predictions_for(self.model_, raw, self._schema, self.exposure)
        return predictions[:, self._class_order] if self._kind == "classifier" else predictions

    def _columns(self, X: Any, wanted: list[str]) -> pd.DataFrame:
        frame = as_frame(X)
        unnamed = isinstance(X, np.ndarray | list | tuple)
        if unnamed and frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        frame = frame.set_axis(self._names if unnamed else self._names_of(frame), axis=1)
        if missing := [name for name in wanted if name not in frame]:
            raise InputError(f"X is missing columns that the model uses: {listing(missing, most=20)}.")
        return frame[wanted]

    @property
    def _asks_for_numbers(self) -> bool:
        return (
            self.task_type == "regression"
            or self.objective not in (None, "auto")
            or self.exposure is not None
        )

    @property
    def _kind(self) -> str | None:
        if hasattr(self, "model_"):
            return "classifier" if hasattr(self, "classes_") else "regressor"
        if self._asks_for_numbers:
            return "regressor"
        return None if self.task_type == "auto" else "classifier"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.required = self._kind, True
        tags.classifier_tags = ClassifierTags() if self._kind == "classifier" else None
        tags.regressor_tags = RegressorTags() if self._kind == "regressor" else None
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def _warn_of_doubtful_task(table: Table) -> None:
    """Another fold of the same target may hold a few more values, and be fitted as a regression."""
    classes = table.y.classes
    if len(classes) > MOST_DETECTED_CLASSES - 3 and all(label.lstrip("-").isdecimal() for label in classes):
        warn(
            "task",
            f"y has {len(classes)} whole numbers and is read as classes, but with over {MOST_DETECTED_CLASSES} it "
            "would be a quantity, so folds may differ.",
            "Set task_type to classification or regression.",
        )
