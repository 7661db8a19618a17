"""The report of one run: an offline page, or a notebook's output."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cbsel.records.folder import config_text
from cbsel.records.result import Result
from cbsel.report import column_sections, method, summary
from cbsel.report.advice import next_step
from cbsel.report.charts import score_bars
from cbsel.report.column_sections import Tables
from cbsel.report.kept import kept_columns, stand_in_groups
from cbsel.report.method import Values
from cbsel.report.rendering import render
from cbsel.report.response import baseline_name, centre
from cbsel.report.selection import selection_view

# The page stays small enough to mail; the CSV files hold the rest.
MOST_PREVIEW_ROWS, MOST_PREVIEW_COLUMNS = 12, 10


def run_page(result: Result, features: pd.DataFrame, tables: Tables, config: Values) -> str:
    return render("run.html", frame="base.html", **_content(result, features, tables, config))


def run_output(result: Result, features: pd.DataFrame, tables: Tables, config: Values) -> str:
    """The same report as a part of a notebook's page."""
    return render("run.html", frame="notebook.html", **_content(result, features, tables, config))


def _content(result: Result, features: pd.DataFrame, tables: Tables, config: Values) -> Mapping[str, Any]:
    test = result.evaluation and result.evaluation.test
    kept = kept_columns(result, features, tables)
    return {
        "kept": kept,
        "stand_ins": stand_in_groups(kept),
        "result": result,
        "config": config,
        "summary": summary,
        "method": method,
        "centre": centre(result.dataset, config),
        "next_step": next_step(result),
        "constraints": method.constraints(result, config),
        "bars": score_bars(test, config["evaluation"]["tolerance"], baseline_name(result.dataset))
        if test
        else [],
        "drift": column_sections.drift_sections(result, features, tables),
        "drift_plots": column_sections.drift_plots(tables),
        "leaks": column_sections.leak_rows(result, tables),
        "changes": column_sections.change_rows(result, tables),
        "protected": column_sections.protected_rows(tables),
        "small_plots": column_sections.small_plots(tables),
        **selection_view(features, tables, result.plots),
        "previews": {
            name: (frame.iloc[:MOST_PREVIEW_ROWS, :MOST_PREVIEW_COLUMNS], frame.shape)
            for name, frame in tables.items()
        },
        "config_text": config_text(config),
    }
