"""The report of one run: an offline page, or a notebook's output."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cbsel.report import summary
from cbsel.report.rendering import render
from cbsel.report.selection import selection_view

# The page stays small enough to mail; the CSV files hold the rest.
MOST_PREVIEW_ROWS, MOST_PREVIEW_COLUMNS = 12, 10


def run_page(
    result: Mapping[str, Any], features: pd.DataFrame, tables: Mapping[str, pd.DataFrame], config_text: str
) -> str:
    return render("run.html", frame="base.html", **_content(result, features, tables, config_text))


def run_output(
    result: Mapping[str, Any], features: pd.DataFrame, tables: Mapping[str, pd.DataFrame], config_text: str
) -> str:
    """The same report as a part of a notebook's page."""
    return render("run.html", frame="notebook.html", **_content(result, features, tables, config_text))


def _content(
    result: Mapping[str, Any], features: pd.DataFrame, tables: Mapping[str, pd.DataFrame], config_text: str
) -> dict[str, Any]:
    return {
        "result": result,
        "summary": summary,
        **selection_view(features, tables, summary.plots_of(result)),
        "previews": {
            name: (frame.iloc[:MOST_PREVIEW_ROWS, :MOST_PREVIEW_COLUMNS], frame.shape)
            for name, frame in tables.items()
        },
        "config_text": config_text,
    }
