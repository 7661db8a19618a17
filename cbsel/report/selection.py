"""A selection's table and plots: the middle of a run's report, and all that a fitted selector shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from cbsel.core.wording import counted
from cbsel.report import summary
from cbsel.report.charts import chart
from cbsel.report.rendering import render
from cbsel.table.selection import SELECTED, Plot, SelectionResult

# The page stays small enough to mail; the CSV files hold the rest.
MOST_STATISTICS = 4
MOST_FEATURE_ROWS = 5000
# The table opens with the kept features, and this many more.
UNFOLDED_OTHERS = 25
NO_STATISTICS = ("outer_fold_frequency", "stand_in_similarity", "stand_in", "block")


def fitted_selector_html(selector_name: str, result: SelectionResult) -> str:
    kept, total = len(result.selected_features), len(result.metrics)
    headline = f"{selector_name} kept {kept:,} of {counted(total, 'feature')}."
    view = selection_view(result.metrics, result.tables, result.plots)
    return render("selector.html", frame="notebook.html", headline=headline, **view)


def selection_view(
    features: pd.DataFrame, tables: Mapping[str, pd.DataFrame], plots: Sequence[Plot]
) -> dict[str, Any]:
    """What selection.html draws."""
    statistics = [name for name in features.select_dtypes("number") if name not in NO_STATISTICS]
    if not plots and statistics:
        plots = [Plot(statistics[0], x=statistics[0])]
    plotted = [name for name in map(summary.ranked_column, plots) if name in statistics]
    shown = list(dict.fromkeys([*plotted, *statistics]))[:MOST_STATISTICS]
    filled = [
        name for name in ("block", "stand_in") if name in features and features[name].dropna().ne("").any()
    ]
    columns = ["feature", "status", "kind", "reason", *shown, *filled, "outer_fold_frequency"]
    ordered = summary.in_reading_order(features, summary.strength_column(features, plots))
    return {
        "features": ordered.filter(columns).head(MOST_FEATURE_ROWS),
        "unfolded": int((features["status"] == SELECTED).sum()) + UNFOLDED_OTHERS,
        "feature_count": len(features),
        "charts": [chart(plot, tables[plot.table] if plot.table else features) for plot in plots],
    }
