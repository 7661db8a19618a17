"""Drops the features that do not hold over time, or in a second table."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.settings import setting
from cbsel.drift.features import ALPHA, LARGE_PSI, drift_between, drift_over_time, findings
from cbsel.engine import Engine
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.table.selection import REJECTED, SELECTED, Description, Plot, SelectionResult
from cbsel.table.table import Table


@selector_class()
class DriftMethod(SharedParameters, Method):
    """Drops the features that do not hold over time, or in a second table.

    A feature is dropped if its values have surely shifted, with a population stability index (PSI) of at least
    `min_psi`. It is also dropped if its effect on the target has surely faded, with under half of it left.

    `fit` needs both `y` and `time`, and compares later rows with earlier ones. Under `cbsel.run`, it compares the
    two tables if `dataset` has a `test_path`. A verdict on that second table is then labelled optimistic.

    Use it as the first step of a `Chain`. It fits no model, and it keeps useless columns that are steady.

    Attributes
    ----------
    result_.metrics : DataFrame
        Has these statistics for each feature:

        - `psi`: the size of the shift. Over time, it is taken at the cut that parts the column best.
        - `adjusted_p`: the shift's p-value, corrected for all the tests by the method of [1]_.
        - `effect_left`: 1 if the earlier effect holds, 0 if it is gone, and below 0 if it is reversed. It is NaN
          without a sure earlier effect.
        - `effect_adjusted_p`: the corrected p-value for a loss of effect.

    References
    ----------
    .. [1] Holm, S. (1979). A Simple Sequentially Rejective Multiple Test Procedure.

    Examples
    --------
    >>> from cbsel import DriftScreen, demo_data
    >>> X, y = demo_data(rows=2000)
    >>> X.loc[1000:, "annual_income"] *= 2
    >>> DriftScreen(verbose=False).fit(X, y, time=X.index // 200).get_selection_result().rejected_features
    ['annual_income']
    """

    name: ClassVar[str] = "drift"
    # The job then hands it the second table, and labels the verdict on that table as optimistic.
    reads_second_table: ClassVar[bool] = True
    judges_columns: ClassVar[bool] = False

    alpha: float = setting(
        ALPHA, "The chance of dropping any feature when none has drifted.", above=0, below=1
    )
    min_psi: float = setting(LARGE_PSI, "A sure shift counts from this PSI on.", at_least=0)

    def describe_method(self) -> Description:
        return Description("drops the features whose values shift, or whose effect fades, in later rows")

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"min_psi": [0.05, 0.1, 0.25, 0.5]}

    def expected_fits(self, table: Table) -> int:
        return 0

    def check(self, table: Table) -> None:
        if table.second is None and table.time is None:
            raise InputError(
                "selector=drift needs later rows to compare with. Set dataset.time or dataset.test_path; "
                "in Python, pass time= to fit."
            )

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        if table.second is not None:
            found = drift_between(table, table.second, self.alpha, self.min_psi)
        elif table.has_dates:
            found = drift_over_time(table, self.alpha, self.min_psi)
        else:
            raise InputError(
                "selector=drift is left with rows of one date, as the later ones are held out. "
                "Set evaluation=cv, or give the later rows as dataset.test_path."
            )
        which_rows = (
            "" if table.second is not None else f" That is in the {len(table):,} rows that the selector saw."
        )
        columns = found.set_index("feature")[
            ["psi", "adjusted_p", "effect_left", "effect_adjusted_p"]
        ].assign(
            status=np.where(found["drifted"], REJECTED, SELECTED),
            reason=[f"{findings(row) or _why_kept(row)}{which_rows}" for row in found.itertuples()],
        )
        caption = (
            "A feature is dropped if its shift is sure and reaches the line, or if it has lost its effect."
        )
        plot = Plot("Shift in each feature", "psi", rule=self.min_psi, log=True, caption=caption)
        return SelectionResult.from_columns(table, columns, plots=[plot])


def _why_kept(row: Any) -> str:
    effect = "" if pd.isna(row.effect_left) else ", and no sure loss of its effect"
    return f"No shift that is both sure and large (PSI {row.psi:.2f}){effect}."
