"""What a selector returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pandas as pd

from cbsel.table.table import Table

SELECTED, TENTATIVE, REJECTED, EXCLUDED = STATUSES = ("selected", "tentative", "rejected", "excluded")


@dataclass(frozen=True)
class Plot:
    """How the report should draw columns of a result. A selector lists its plots in `SelectionResult.from_columns`.

    Parameters
    ----------
    title : str
        The heading.
    x : str
        The column on the horizontal axis.
    y : str, default "feature"
        The column that names the rows of a ranking or of histograms. For the other kinds, the vertical axis.
    kind : {"ranking", "line", "scatter", "histograms"}, default "ranking"
        "ranking" draws a row for each `y`, with a dot at `x`. "line" and "scatter" draw `y` against `x`, and mark
        the rows where a column `chosen` is true. "histograms" draws, for each `y`, the columns `series`_1,
        `series`_2 and so on. It adds a line at the mean of the columns `x`_1, `x`_2 and so on.
    table : str, optional
        The name of the detail table to draw. None is the features' own table, `metrics`.
    caption : str, optional
        How to read the plot.
    interval : (str, str), optional
        The columns with the two ends of an interval. It is around `x` in a ranking, and otherwise around `y`.
    band : (str, str), optional
        The columns with the two ends of a grey band in a ranking.
    series : str, optional
        The column whose values each get a colour. For histograms, the stem of the columns to draw.
    label : str, optional
        The column that names the points of a line or a scatter, in their tooltips.
    rule : float, optional
        A threshold to mark on the statistic.
    log : bool, default False
        Whether the statistic is on a log scale.

    Examples
    --------
    >>> from cbsel import Plot
    >>> Plot("Share of the gain", x="share", rule=0.02).kind
    'ranking'
    """

    title: str
    x: str
    y: str = "feature"
    kind: Literal["ranking", "line", "scatter", "histograms"] = "ranking"
    table: str | None = None
    caption: str = ""
    interval: tuple[str, str] | None = None
    band: tuple[str, str] | None = None
    series: str | None = None
    label: str | None = None
    rule: float | None = None
    log: bool = False


@dataclass(frozen=True)
class Description:
    """What a selector says of itself in a report, and the advice that goes with its settings.

    A selector returns one from `describe_method`.

    Parameters
    ----------
    clause : str, optional
        What the selector does. It follows "the selector NAME, which".
    max_features : int, optional
        The most columns that it may keep.
    after_harm : str, optional
        What to change if the list is worse than all features. It follows "Unless that loss is acceptable,".
    settling_keys : list of str, optional
        The settings that, if true, leave no feature undecided.
    max_cost : float, optional
        The most that its columns may cost.
    fell_short : bool, default False
        Whether a cap or a budget held the list back. `after_harm` then names the limit that would not.

    Examples
    --------
    >>> from cbsel import Description
    >>> Description("keeps what carries gain", after_harm="lower selector.threshold").of("gain_share")
    'the selector gain_share, which keeps what carries gain'
    """

    clause: str = ""
    max_features: int | None = None
    after_harm: str = ""
    settling_keys: Sequence[str] = ()
    max_cost: float | None = None
    fell_short: bool = False

    def of(self, name: str) -> str:
        """Return "the selector `name`, which" and the clause. Without a clause, it stops after the name."""
        return f"the selector {name}, which {self.clause}" if self.clause else f"the selector {name}"


@dataclass
class SelectionResult:
    """The outcome of a selection: each feature's status, with its reason and statistics.

    A fitted selector gives one from `get_selection_result`. A plugin builds one with `from_columns`.

    Attributes
    ----------
    selected_features : list of str
        The features to keep. All three lists are in the table's order.
    rejected_features : list of str
        The features that were dropped. After `fit`, the excluded columns are among them.
    tentative_features : list of str
        The features that are undecided. They are not kept.
    metrics : DataFrame
        A row for each feature: `feature`, `status`, `reason`, then the statistics that the selector's help lists.
        The status is "selected", "tentative", "rejected" or "excluded".
    config : dict
        The settings, and any summary figures.
    random_state : int or None
        The seed that was used.
    tables : dict of DataFrame
        The detail tables, by name.
    plots : list of Plot
        What a report or a notebook draws.
    partial : bool
        Whether the time budget ended first.
    description : Description or None
        What the selector says of itself.

    Examples
    --------
    >>> from cbsel import InformationValue, demo_data
    >>> X, y = demo_data(rows=1000)
    >>> result = InformationValue(max_features=1, verbose=False).fit(X, y).get_selection_result()
    >>> result.selected_features
    ['debt_to_income']
    >>> result.by_feature().loc["shoe_size", "status"]
    'rejected'
    """

    selected_features: list[str]
    rejected_features: list[str]
    tentative_features: list[str] = field(default_factory=list)
    metrics: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    config: dict[str, Any] = field(default_factory=dict, repr=False)
    random_state: int | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    plots: list[Plot] = field(default_factory=list, repr=False)
    partial: bool = field(default=False, kw_only=True, repr=False)
    description: Description | None = field(default=None, kw_only=True, repr=False)

    @classmethod
    def from_columns(
        cls, table: Table, columns: Mapping[str, Any] | pd.DataFrame, **details: Any
    ) -> "SelectionResult":
        """Build a result from each feature's status, reason and statistics. A selector's `select` ends with this.

        Parameters
        ----------
        table : Table
            The table that `select` was given.
        columns : dict or DataFrame
            `status`, `reason` and any statistics. A status is "selected", "tentative" or "rejected". Each column has
            one value for all, or a value for each feature in the order of `table.features`. A Series or a DataFrame
            that is indexed by feature may be in any order.
        **details
            `config` for summary figures, `tables` for frames by name, and `plots` for a list of `Plot`.

        Returns
        -------
        SelectionResult
            With the features in the order of the table's columns.

        Raises
        ------
        ValueError
            If `status` or `reason` is missing, or a status is not one of the three.

        Examples
        --------
        >>> from cbsel import SelectionResult, Selector, demo_data
        >>> class KeepAll(Selector):
        ...     def select(self, table, engine):
        ...         return SelectionResult.from_columns(table, {"status": "selected", "reason": "All stay."})
        >>> KeepAll().fit_transform(*demo_data(rows=300)).shape
        (300, 15)
        """
        metrics = pd.DataFrame(columns, index=pd.Index(table.features, name="feature", dtype=object))
        if not {"status", "reason"} <= set(metrics) or not metrics["status"].isin(STATUSES[:3]).all():
            raise ValueError("Each feature needs a reason, and a status of selected, tentative or rejected.")
        ordered = ["status", "reason", *metrics.columns.drop(["status", "reason"])]
        metrics = metrics.loc[table.in_file_order(table.features), ordered].reset_index()

        def having(status: str) -> list[str]:
            return metrics.loc[metrics["status"] == status, "feature"].tolist()

        return cls(having(SELECTED), having(REJECTED), having(TENTATIVE), metrics, **details)

    def by_feature(self) -> pd.DataFrame:
        """Get `metrics` in a form for looking features up.

        Returns
        -------
        DataFrame
            A copy of `metrics`, indexed by feature.
        """
        return self.metrics.set_index("feature")

    def with_excluded(self, reasons: Mapping[str, str], order: Sequence[str]) -> "SelectionResult":
        """Add a row for each column that no selector saw. Those count among the `rejected_features`.

        Parameters
        ----------
        reasons : dict of str to str
            Why each such column was excluded.
        order : list of str
            All the columns, in the order that the rows should have.

        Returns
        -------
        SelectionResult
            A new result, or this one if `reasons` is empty.
        """
        if not reasons:
            return self
        metrics = self.by_feature().reindex(pd.Index(order, name="feature", dtype=object))
        metrics[["status", "reason"]] = metrics[["status", "reason"]].astype(object)
        metrics.loc[list(reasons), "status"] = EXCLUDED
        metrics.loc[list(reasons), "reason"] = list(reasons.values())
        rejected = metrics.index[metrics["status"].isin([REJECTED, EXCLUDED])].tolist()
        return replace(self, metrics=metrics.reset_index(), rejected_features=rejected)

    def with_rejected(self, table: Table, reasons: Mapping[str, str]) -> "SelectionResult":
        """Add a rejected row for each feature that the selector left aside.

        Parameters
        ----------
        table : Table
            Its features are those of this result and those left aside.
        reasons : dict of str to str
            Why each was left aside.

        Returns
        -------
        SelectionResult
            A new result, with a row for each feature of `table`.
        """
        columns = self.by_feature().reindex(list(table.features))
        columns.loc[list(reasons), "status"] = REJECTED
        columns.loc[list(reasons), "reason"] = list(reasons.values())
        return self.revised(table, columns)

    def revised(self, table: Table, columns: pd.DataFrame) -> "SelectionResult":
        """Replace the statuses, reasons and statistics, and keep all the other details.

        Parameters
        ----------
        table : Table
            The table whose features are judged.
        columns : DataFrame
            As in `from_columns`. It is often a changed copy from `by_feature`.

        Returns
        -------
        SelectionResult
            A new result.
        """
        details = {
            name: getattr(self, name)
            for name in ("config", "random_state", "tables", "plots", "partial", "description")
        }
        return self.from_columns(table, columns, **details)
