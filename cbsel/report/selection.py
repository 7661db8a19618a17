"""A selection's table and plots: the middle of a run's report, and all that a fitted selector shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from cbsel.core.result import Plot, SelectionResult
from cbsel.core.wording import counted
from cbsel.report import summary
from cbsel.report.charts import chart
from cbsel.report.rendering import render

# The page stays small enough to mail; the CSV files hold the rest.
MOST_STATISTICS = 4
MOST_FEATURE_ROWS = 5000


def fitted_selector_html(selector_name: str, result: SelectionResult) -> str:
    kept, total = len(result.selected_features), len(result.metrics)
    headline = f"{selector_name} kept {kept:,} of {counted(total, 'feature')}."
    view = selection_view(result.metrics, result.tables, result.plots)
    return render("selector.html", frame="notebook.html", headline=headline, **view)


def selection_view(
    features: pd.DataFrame, tables: Mapping[str, pd.DataFrame], plots: Sequence[Plot]
) -> dict[str, Any]:
    """What selection.html draws."""
    statistics = [name for name in features.select_dtypes("number") if name != "outer_fold_frequency"]
    if not plots and statistics:
        plots = [Plot(statistics[0], x=statistics[0])]
    plotted = [name for name in map(summary.ranked_column, plots) if name in statistics]
    shown = list(dict.fromkeys([*plotted, *statistics]))[:MOST_STATISTICS]
    columns = ["feature", "status", "kind", "reason", *shown, "outer_fold_frequency"]
    importance = summary.importance_column(features, plots)
    return {
        "note": summary.dominance_note(features, importance),
        "features": summary.in_reading_order(features, importance).filter(columns).head(MOST_FEATURE_ROWS),
        "feature_count": len(features),
        "charts": [chart(plot, tables[plot.table] if plot.table else features) for plot in plots],
    }
