"""A first or last row that holds the sums of the others, and is no case."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from cbsel.core.findings import warn
from cbsel.datasets.files.layout import TOTAL_LABEL
from cbsel.datasets.schema.cells import Parsed


def without_totals(parsed: dict[str, Parsed]) -> dict[str, Parsed]:
    numeric = [name for name, column in parsed.items() if column.kind == "numeric"]
    row = _totals_row({name: column.values for name, column in parsed.items()}, numeric)
    if row is None:
        return parsed
    warn("layout", f"Skipped data row {row + 1:,}, which holds the totals of the others.")
    others = slice(row) if row else slice(1, None)
    return {name: column.take(others) for name, column in parsed.items()}


def _totals_row(columns: Mapping[str, pd.Series], numeric: Collection[str]) -> int | None:
    """The last or first row's position, if it holds the sums of the others."""
    arrays = [columns[name].to_numpy() for name in numeric]
    for end in (-1, 0):
        given = [values for values in arrays if np.isfinite(values[end]) and values[end]]
        sums = sum(
            abs(values.sum(where=np.isfinite(values)) / values[end] - 2) < 1e-3
            and np.count_nonzero(np.abs(values) > 0) > 3
            and np.count_nonzero(np.abs(values) >= abs(values[end])) == 1
            for values in given
        )
        if sums >= max(2, len(given) / 3) or (
            sums and any(TOTAL_LABEL.match(str(cells.iloc[end])) for cells in columns.values())
        ):
            return end % len(given[0])
    return None
