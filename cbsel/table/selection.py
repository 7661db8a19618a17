"""What a selector returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pandas as pd

from cbsel.table.table import Table

SELECTED, TENTATIVE, REJECTED, EXCLUDED = STATUSES = ("selected", "tentative", "rejected", "excluded")


@dataclass(frozen=True)
class Plot:
    """How the report should draw columns of a table: a detail table by name, or else the features.

    `ranking` draws a row per `y` with a dot at `x`, a whisker over the two `interval` columns and a
    grey band over the two `band` columns. `line` and `scatter` draw `y` against `x`, a colour per
    value of `series`, with any `interval` around `y`; they mark the rows where a column `chosen` is true.
    `histograms` draws, for each `y`, the columns `series`_1, `series`_2 and so on, with a line at the mean of
    the columns `x`_1, `x`_2 and so on. `rule` marks a threshold on the statistic, and `log` puts it
    on a log scale.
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

    `clause` follows "the selector NAME, which". `max_features` is the most that it may keep, and `max_cost` the most
    that it may spend. `after_harm` follows "Unless that loss is acceptable,".
    `settling_keys` are the settings that, if true, leave no feature undecided.
    """

    clause: str = ""
    max_features: int | None = None
    after_harm: str = ""
    settling_keys: Sequence[str] = ()
    max_cost: float | None = None
    fell_short: bool = False

    def of(self, name: str) -> str:
        return f"the selector {name}, which {self.clause}" if self.clause else f"the selector {name}"


@dataclass
class SelectionResult:
    """The outcome of a selection.

    `metrics` has a row per feature: `feature`, `status`, `reason`, then the selector's statistics.
    `config` holds the settings and any summary figures, and `tables` the named detail tables.
    `partial` says that the time budget ended first.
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
        """Build a result from `status`, `reason` and any statistics, each in `table.features` order.

        A Series or a DataFrame indexed by feature may be in any order. `details` are `config`,
        `tables` and `plots`.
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
        """A copy of `metrics`, indexed by feature."""
        return self.metrics.set_index("feature")

    def with_excluded(self, reasons: Mapping[str, str], order: Sequence[str]) -> "SelectionResult":
        """With a row for each column that no selector saw. Those count among the `rejected_features`."""
        if not reasons:
            return self
        metrics = self.by_feature().reindex(pd.Index(order, name="feature", dtype=object))
        metrics[["status", "reason"]] = metrics[["status", "reason"]].astype(object)
        metrics.loc[list(reasons), "status"] = EXCLUDED
        metrics.loc[list(reasons), "reason"] = list(reasons.values())
        rejected = metrics.index[metrics["status"].isin([REJECTED, EXCLUDED])].tolist()
        return replace(self, metrics=metrics.reset_index(), rejected_features=rejected)

    def with_rejected(self, table: Table, reasons: Mapping[str, str]) -> "SelectionResult":
        """With a row for each of these features of `table`, which the selector left aside."""
        columns = self.by_feature().reindex(list(table.features))
        columns.loc[list(reasons), "status"] = REJECTED
        columns.loc[list(reasons), "reason"] = list(reasons.values())
        return self.revised(table, columns)

    def revised(self, table: Table, columns: pd.DataFrame) -> "SelectionResult":
        """The same details with other per-feature columns."""
        details = {
            name: getattr(self, name)
            for name in ("config", "random_state", "tables", "plots", "partial", "description")
        }
        return self.from_columns(table, columns, **details)
