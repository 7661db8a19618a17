"""report.html: one offline page about one run."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cbsel.core.result import Plot
from cbsel.report import summary
from cbsel.report.charts import chart
from cbsel.report.rendering import render

# The page stays small enough to mail; the CSV files hold the rest.
MOST_STATISTICS = 4
MOST_FEATURE_ROWS = 5000
MOST_PREVIEW_ROWS, MOST_PREVIEW_COLUMNS = 12, 10


def run_page(
    result: Mapping[str, Any], features: pd.DataFrame, tables: Mapping[str, pd.DataFrame], config_text: str
) -> str:
    statistics = [name for name in features.select_dtypes("number") if name != "outer_fold_frequency"]
    plots = [Plot(**plot) for plot in result["plots"]]
    if not plots and statistics:
        plots = [Plot(statistics[0], x=statistics[0])]
    plotted = [name for name in statistics if any(name.endswith(plot.x) for plot in plots)]
    shown = list(dict.fromkeys([*plotted, *statistics]))[:MOST_STATISTICS]
    columns = [
        "feature",
        "status",
        "kind",
        "reason",
        *shown,
        *features.columns.intersection(["outer_fold_frequency"]),
    ]
    return render(
        "run.html",
        result=result,
        summary=summary,
        note=summary.dominance_note(features),
        features=summary.in_reading_order(features)[columns].head(MOST_FEATURE_ROWS),
        feature_count=len(features),
        charts=[chart(plot, tables[plot.table] if plot.table else features) for plot in plots],
        previews={
            name: (frame.iloc[:MOST_PREVIEW_ROWS, :MOST_PREVIEW_COLUMNS], frame.shape)
            for name, frame in tables.items()
        },
        config_text=config_text,
    )
