"""The built-in methods as scikit-learn transformers. A run uses the methods alone, as scikit-learn is slow to load."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.selectors.base import Selector
from cbsel.selectors.boruta.selector import BorutaMethod
from cbsel.selectors.chain import ChainMethod
from cbsel.selectors.drift import DriftMethod
from cbsel.selectors.fixed import FixedMethod
from cbsel.selectors.information_value import InformationValueMethod
from cbsel.selectors.null_importance.selector import NullImportanceMethod
from cbsel.selectors.permutation import PermutationMethod
from cbsel.selectors.relevance.selector import RelevanceMethod
from cbsel.selectors.rfe import RFEMethod
from cbsel.selectors.smallest.selector import SmallestMethod
from cbsel.selectors.stability import StabilityMethod
from cbsel.selectors.vif.selector import VIFMethod
from cbsel.table.selection import SelectionResult


class SmallestSet(SmallestMethod, Selector):
    __doc__ = SmallestMethod.__doc__
    _result_attributes: ClassVar[tuple[str, ...]] = ("curve",)


class BorutaCatBoost(BorutaMethod, Selector):
    __doc__ = BorutaMethod.__doc__
    _result_attributes: ClassVar[tuple[str, ...]] = ("importance_history", "decision_log")


class RelevanceTest(RelevanceMethod, Selector):
    __doc__ = RelevanceMethod.__doc__


class NullImportance(NullImportanceMethod, Selector):
    __doc__ = NullImportanceMethod.__doc__


class CatBoostVIF(VIFMethod, Selector):
    __doc__ = VIFMethod.__doc__

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> pd.DataFrame:
        """Measure each feature's VIF, and drop the redundant features.

        It returns the table of VIFs, so calls cannot be chained. The selector is fitted all the same.

        Parameters
        ----------
        X : pandas or Polars frame, or array of shape (n_samples, n_features)
            The features. Text, boolean and category columns are categorical. Values may be missing.
        y : array-like of shape (n_samples,), optional
            A target, to decide which of two near copies stays. Rows that lack one are left out.
        sample_weight, groups, time : array-like of shape (n_samples,), optional
            Each row's weight, entity and date, as in `Selector.fit`.

        Returns
        -------
        DataFrame
            A row for each feature before any drop, with the highest VIF first. Its columns are `feature`, `vif`,
            `r_squared`, `is_categorical` and `clamped`.

        Examples
        --------
        >>> from cbsel import CatBoostVIF, demo_data
        >>> X, _ = demo_data(rows=400)
        >>> table = CatBoostVIF(model="linear", verbose=False).fit(X[["age", "birth_year", "debt_to_income"]])
        >>> sorted(table.loc[table["vif"] > 5, "feature"])
        ['age', 'birth_year']
        """
        super().fit(X, y, sample_weight, groups, time)
        return self.result_.tables["initial_vif"].copy()

    def fit_eliminate(self, X: Any, **fit_params: Any) -> SelectionResult:
        """Fit, and return the selection in place of the table of VIFs.

        Parameters
        ----------
        X : pandas or Polars frame, or array of shape (n_samples, n_features)
            The features.
        **fit_params
            `y`, `sample_weight`, `groups` and `time`, as in `fit`.

        Returns
        -------
        SelectionResult
            What `get_selection_result` gives.

        Examples
        --------
        >>> from cbsel import CatBoostVIF, demo_data
        >>> X, _ = demo_data(rows=400)
        >>> selector = CatBoostVIF(model="linear", keep=["age"], verbose=False)
        >>> selector.fit_eliminate(X[["age", "birth_year", "debt_to_income"]]).rejected_features
        ['birth_year']
        """
        self.fit(X, **fit_params)
        return self.result_

    def get_retained_features(self) -> list[str]:
        """Get the labels of the columns that stayed, as `get_feature_names_out` does.

        Returns
        -------
        list
            The labels, in the fitted order.
        """
        return self.get_feature_names_out()


class CatBoostRFE(RFEMethod, Selector):
    __doc__ = RFEMethod.__doc__
    _result_attributes: ClassVar[tuple[str, ...]] = ("importance_history",)

    def _ranking(self) -> Array:
        """Excluded columns come last."""
        ranking = self.result_.metrics.get("ranking", pd.Series(np.nan, self.result_.metrics.index))
        return ranking.fillna(ranking.fillna(1).max() + 1).to_numpy(int)


class PermutationImportance(PermutationMethod, Selector):
    __doc__ = PermutationMethod.__doc__


class StabilitySelection(StabilityMethod, Selector):
    __doc__ = StabilityMethod.__doc__


class InformationValue(InformationValueMethod, Selector):
    __doc__ = InformationValueMethod.__doc__


class DriftScreen(DriftMethod, Selector):
    __doc__ = DriftMethod.__doc__


class Chain(ChainMethod, Selector):
    __doc__ = ChainMethod.__doc__


class FixedList(FixedMethod, Selector):
    __doc__ = FixedMethod.__doc__
