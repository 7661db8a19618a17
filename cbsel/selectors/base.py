"""`Selector`: a `Method` with scikit-learn's face on top. pandas, Polars and NumPy in, frames out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, TransformerTags

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.progress import Progress
from cbsel.core.settings import check_settings
from cbsel.core.wording import listing
from cbsel.datasets.arguments import table_from_frame
from cbsel.datasets.frames import as_frame, column_names, has_names, take_columns
from cbsel.datasets.names import named_columns
from cbsel.engine import Engine
from cbsel.engine.cache import Cache
from cbsel.engine.workers import LocalWorkers
from cbsel.response.choice import implied_task
from cbsel.selectors.contract import Method
from cbsel.selectors.screening import screened
from cbsel.table.selection import SELECTED, TENTATIVE, SelectionResult
from cbsel.table.table import Table


class NotFitted(NotFittedError, RuntimeError):
    """scikit-learn expects the first base, and scripts written for catboost-utility the second."""


class Selector(Method, BaseEstimator):
    """The base class of all selectors. Subclass it to write your own.

    Make the subclass a dataclass, declare its parameters with `setting`, and write `select`. The other methods have
    defaults. scikit-learn's `fit` and `transform` come with the class. A subclass gets the same fitted attributes as
    the built-in selectors, whose help lists them.

    To use it by name, list it under the entry point group `cbsel.selectors`.

    See Also
    --------
    cbsel.testing.check_selector : Tests that a selector keeps the contract.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from cbsel import SelectionResult, Selector, demo_data, setting
    >>> @dataclass
    ... class Filled(Selector):
    ...     share: float = setting(0.99, "The share of the rows that need a value.", at_least=0, at_most=1)
    ...
    ...     def select(self, table, engine):
    ...         filled = [table.present(name).mean() for name in table.features]
    ...         status = ["selected" if own >= self.share else "rejected" for own in filled]
    ...         reason = [f"Has a value in {own:.0%} of the rows." for own in filled]
    ...         return SelectionResult.from_columns(table, {"status": status, "reason": reason})
    >>> X, y = demo_data(rows=300)
    >>> Filled().fit(X, y).get_selection_result().rejected_features
    ['utilization', 'employment']
    """

    _result_attributes: ClassVar[tuple[str, ...]] = ()
    # The labels of the fitted frame's columns, or None for an array.
    _labels: list[Any] | None

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Select among the columns of `X`.

        A selector that needs a target first excludes identifiers and constants, with a warning, unless `keep` names
        them. Signs of a leak only warn. This gives no verdict on the selection. For one, use `cbsel.run`.

        Parameters
        ----------
        X : pandas or Polars frame, or array of shape (n_samples, n_features)
            The features. Text, boolean and category columns are categorical. Values may be missing.
            An array's columns are named x0, x1 and so on.
        y : array-like of shape (n_samples,), optional
            Class labels or numbers. Rows that lack one are left out. It is required if `needs_target()` is true.
        sample_weight : array-like of shape (n_samples,), optional
            Row weights of zero or more. Rows of weight zero are left out.
        groups : array-like of shape (n_samples,), optional
            Each row's entity, such as a customer. Splits and shuffles follow the groups.
        time : array-like of shape (n_samples,), optional
            Each row's date, or a number. Only the order counts. Splits and shuffles follow it.

        Returns
        -------
        self : Selector
            The fitted selector.

        Raises
        ------
        InputError
            If a parameter is not allowed, or a required `y` is missing. If `X` repeats a column name, or has a
            datetime, timedelta or complex column. If a Series does not have the index of a pandas `X`.

        Examples
        --------
        >>> from cbsel import InformationValue, demo_data
        >>> X, y = demo_data(rows=300)
        >>> selector = InformationValue(max_features=2, verbose=False).fit(X, y)
        >>> selector.n_features_in_, int(selector.support_.sum())
        (15, 2)
        """
        check_settings(self)
        if y is None and self.needs_target():
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = X.collect() if hasattr(X, "collect") else X
        table, excluded = screened(
            self._table(X, y, sample_weight=sample_weight, groups=groups, time=time), self.needs_target()
        )
        engine = Engine(LocalWorkers(self.n_jobs), Cache(self.cache_dir))
        with Progress(logged=False) as progress:
            result = self.run(table, replace(engine, progress=progress) if self.verbose else engine)
        self.result_ = result.with_excluded(excluded, order=list(table.columns))
        self._labels = list(as_frame(X).columns) if has_names(X) else None
        self.feature_names_in_ = np.array(list(table.columns), dtype=object)
        self.n_features_in_ = len(table.columns)
        status = self.result_.metrics["status"].to_numpy()
        self.support_, self.support_weak_ = status == SELECTED, status == TENTATIVE
        self.ranking_ = self._ranking()
        for name in self._result_attributes:
            setattr(self, f"{name}_", self.result_.tables.get(name, pd.DataFrame()))
        return self

    def transform(self, X: Any) -> Any:
        """Reduce `X` to the selected columns, with their values untouched.

        Parameters
        ----------
        X : pandas or Polars frame, or array
            A frame needs only the selected columns, which are found by name. An array needs all the fitted columns,
            in the fitted order.

        Returns
        -------
        DataFrame
            The selected columns, in the fitted order. It is a pandas frame unless `set_output` or scikit-learn's
            config asks for Polars.

        Raises
        ------
        NotFittedError
            If the selector is not fitted.
        InputError
            If a frame lacks a selected column, or an array has another width than in `fit`.

        Examples
        --------
        >>> from cbsel import InformationValue, demo_data
        >>> X, y = demo_data(rows=300)
        >>> InformationValue(max_features=2, verbose=False).fit(X, y).transform(X.head(3)).shape
        (3, 2)
        """
        selected, frame = self.get_selection_result().selected_features, as_frame(X)
        if not has_names(X):
            frame = frame.set_axis(self._names_for_array(frame.shape[1]), axis=1)
        position = {name: place for place, name in enumerate(column_names(frame))}
        if missing := [name for name in selected if name not in position]:
            raise InputError(f"X is missing selected columns: {listing(missing, most=20)}.")
        reduced = frame.iloc[:, [position[name] for name in selected]].copy()
        output = getattr(self, "_sklearn_output_config", {}).get(
            "transform", get_config()["transform_output"]
        )
        if output != "polars":
            return reduced
        import polars

        if isinstance(X, polars.DataFrame | polars.LazyFrame):
            return take_columns(X.lazy(), [position[name] for name in selected]).collect()
        return polars.from_pandas(reduced.set_axis(selected, axis=1))

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Select among the columns of `X`, and return those selected.

        Parameters
        ----------
        X, y
            As in `fit`.
        **fit_params
            `sample_weight`, `groups` and `time`, as in `fit`.

        Returns
        -------
        DataFrame
            What `transform` gives for `X`.
        """
        self.fit(X, y, **fit_params)
        return self.transform(X)

    def get_selection_result(self) -> SelectionResult:
        """Get each feature's status, reason and statistics.

        Returns
        -------
        SelectionResult
            The selector's own `result_`, and not a copy.

        Raises
        ------
        NotFittedError
            If the selector is not fitted.

        Examples
        --------
        >>> from cbsel import InformationValue, demo_data
        >>> X, y = demo_data(rows=300)
        >>> list(InformationValue(verbose=False).fit(X, y).get_selection_result().metrics)
        ['feature', 'status', 'reason', 'iv', 'iv_low', 'iv_high']
        """
        if not hasattr(self, "result_"):
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit() first.")
        return self.result_

    def get_support(self, indices: bool = False) -> Array:
        """Get a mask of the selected columns, or their positions. Tentative columns do not count.

        Parameters
        ----------
        indices : bool, default False
            Whether to return positions in place of the mask.

        Returns
        -------
        ndarray
            A boolean for each fitted column, or the positions of those selected.

        Raises
        ------
        NotFittedError
            If the selector is not fitted.
        """
        self.get_selection_result()
        return np.flatnonzero(self.support_) if indices else self.support_.copy()

    def get_feature_names_out(self, input_features: Any = None) -> list[Any]:
        """Get the selected columns' own labels, so that `X[names]` works.

        Parameters
        ----------
        input_features : array-like, optional
            A name for each fitted column, to use in place of its own.

        Returns
        -------
        list
            The labels, in the fitted order. An array's columns are named x0, x1 and so on.

        Raises
        ------
        NotFittedError
            If the selector is not fitted.
        """
        self.get_selection_result()
        labels = self._labels or self.feature_names_in_ if input_features is None else list(input_features)
        return [label for label, kept in zip(labels, self.support_, strict=True) if kept]

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the kind of frame that `transform` and `fit_transform` return.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            "default" gives pandas too. None changes nothing.

        Returns
        -------
        self : Selector
            This selector.

        Raises
        ------
        InputError
            For any other value.
        """
        if transform not in (None, "default", "pandas", "polars"):
            raise InputError(f"transform returns pandas or polars frames, not {transform}.")
        if transform is not None:
            # scikit-learn's clone carries this attribute along.
            self._sklearn_output_config = {"transform": transform}
        return self

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """A notebook shows a fitted selector's table and plots, and scikit-learn's diagram until then."""
        if not hasattr(self, "result_"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    @property
    def _repr_html_(self) -> Callable[[], str]:
        if not hasattr(self, "result_"):
            return super()._repr_html_
        from cbsel.report.selection import fitted_selector_html

        return lambda: fitted_selector_html(type(self).__name__, self.result_)

    def _table(self, X: Any, y: Any, **roles: Any) -> Table:
        names = column_names(as_frame(X))

        def of_all_parts(parameter: str) -> list[str]:
            return [
                name
                for part in self.walk()
                for name in named_columns(getattr(part, parameter), names, parameter)
            ]

        task = implied_task(self.task_type, self.catboost_params)
        columns = {name: of_all_parts(name) for name in ("cat_features", "keep")}
        reads_target = self.needs_target() or any(part.reads_any_target for part in self.walk())
        return table_from_frame(X, y if reads_target else None, task=task, **columns, **roles)

    def _names_for_array(self, width: int) -> pd.Index:
        if width != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        if self._labels is None:
            # As np.str_ these work as text, but a Pipeline's next step does not mistake them for the real names.
            return pd.Index([np.str_(name) for name in self.feature_names_in_], dtype=object)
        warn(
            "absent_columns",
            f"X has no feature names, but {type(self).__name__} was fitted with them. They cannot be "
            "checked, so the columns are taken to be in the fitted order.",
        )
        return pd.Index(self.feature_names_in_)

    def _ranking(self) -> Array:
        return np.select([self.support_, self.support_weak_], [1, 2], 3)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        tags.target_tags.required = self.needs_target()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags
