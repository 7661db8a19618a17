"""The rows that a selector works on: how many of them, which, and with what to predict."""

from typing import Any

import numpy as np

from cbsel.core.findings import warn
from cbsel.core.settings import setting
from cbsel.engine import Engine
from cbsel.selectors.residuals import unexplained_by_covariates
from cbsel.table.splits import subsample, subsample_for_rare_classes
from cbsel.table.table import Table

MAX_ROWS = 100_000


def max_rows_setting() -> Any:
    return setting(MAX_ROWS, "Each fit draws at most this many rows; null for all.", at_least=10)


def sparing_rare_classes(table: Table, max_rows: int | None, engine: Engine) -> Table:
    """The table, or where `max_rows` would thin a rare class, that class with a sample of the other rows.

    The rows get no weights. Tests need none, and with them a model's penalty would drown the few events again.
    """
    if max_rows is None or not table.y.is_classes:
        return table
    rng = np.random.default_rng(engine.seed("rare classes"))
    drawn = subsample_for_rare_classes(table.y.values, max_rows, rng)
    if drawn is None:
        return table
    warn(
        "limit",
        f"The selector draws {len(drawn):,} of the rows, the rare classes first, so its own scores are for rows "
        "in which those are less rare.",
        "Set selector.max_rows=null to lift that limit.",
    )
    return table.take(drawn)


def drawn_rows(table: Table, max_rows: int | None, engine: Engine, label: str) -> Table:
    """At most `max_rows` of the rows, for a selector whose fits all share one draw. `label` seeds it."""
    table = sparing_rare_classes(table, max_rows, engine)
    rng = np.random.default_rng(engine.seed(label))
    return table.take(subsample(table, row_share(table, max_rows), rng))


def row_share(table: Table, max_rows: int | None, wanted: float = 1.0) -> float:
    """The share of the rows for each fit to draw."""
    if max_rows is None or len(table) * wanted <= max_rows:
        return wanted
    warn(
        "limit",
        f"Each selector fit draws {max_rows:,} of the rows.",
        "Set selector.max_rows=null to lift that limit.",
    )
    return max_rows / len(table)


def rows_for_trees(table: Table, max_rows: int | None, engine: Engine) -> Table:
    """For a selector that judges by importances, and whose fits each draw a `row_share` of their own."""
    return unexplained_by_covariates(sparing_rare_classes(table, max_rows, engine), engine)
