"""A list that a person or another tool made, to be scored like any selection."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from cbsel.core.errors import InputError
from cbsel.core.settings import setting
from cbsel.core.wording import suggestion
from cbsel.datasets.names import columns_like
from cbsel.engine import Engine
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.table.selection import REJECTED, SELECTED, Description, SelectionResult
from cbsel.table.table import Table


@selector_class()
class FixedMethod(SharedParameters, Method):
    """Keeps the features that you list, so that the list gets a verdict and a report.

    Use it with `cbsel.run` to judge a list that a person or another method made. The verdict is honest only if the
    list was made without these rows. It fits no model, and its result has no statistics. An empty list is an
    `InputError`, and so is an entry that matches no usable column.

    Examples
    --------
    >>> from cbsel import demo_data
    >>> from cbsel.selectors.transformers import FixedList
    >>> X, y = demo_data(rows=100)
    >>> FixedList(["*ly_income", "age"], verbose=False).fit(X, y).get_feature_names_out()
    ['age', 'monthly_income']
    """

    name: ClassVar[str] = "fixed"
    judges_columns: ClassVar[bool] = False

    features: Sequence[str] | str = setting((), "The columns to keep; * matches any text.")

    def describe_method(self) -> Description:
        return Description("takes a given list")

    def expected_fits(self, table: Table) -> int:
        return 0

    def check(self, table: Table) -> None:
        self._listed(table)

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        listed = self._listed(table)
        is_listed = [name in listed for name in table.features]
        columns = {
            "status": np.where(is_listed, SELECTED, REJECTED),
            "reason": np.where(is_listed, "On the given list.", "Not on the given list."),
        }
        return SelectionResult.from_columns(table, columns)

    def _listed(self, table: Table) -> set[str]:
        if not self.features:
            raise InputError('selector=fixed has no list. Give one, as in "selector.features=[age,income]".')
        listed, names = set(), table.feature_map.sources_of(table.columns)
        for item in map(str, [self.features] if isinstance(self.features, str) else self.features):
            if not (matches := columns_like(item, names)):
                raise InputError(
                    f"selector.features has {item!r}, which matches no usable column. {suggestion(item, names)} "
                    "The target and excluded columns, such as constants, cannot be listed."
                )
            listed.update(matches)
        return {name for name in table.columns if listed.issuperset(table.feature_map.sources_of([name]))}
