"""For each dropped feature, the kept one that covers for it."""

import pandas as pd

from cbsel.stats.association import closest
from cbsel.table.blocks import block_names
from cbsel.table.selection import SelectionResult
from cbsel.table.table import Table

# Below this, a column explains under a quarter of the other's variation.
LEAST_SIMILARITY = 0.5


def with_stand_ins(selection: SelectionResult, table: Table) -> pd.DataFrame:
    """The selection's metrics, with the columns `block`, `stand_in` and `stand_in_similarity`."""
    dropped = [*selection.tentative_features, *selection.rejected_features]
    found = closest(table, dropped, selection.selected_features, LEAST_SIMILARITY)
    names = selection.metrics["feature"]
    return selection.metrics.assign(
        block=names.map(block_names(table)).astype(object),
        stand_in=names.map({name: kept for name, (kept, _) in found.items()}).astype(object),
        stand_in_similarity=names.map({name: alike for name, (_, alike) in found.items()}).astype(float),
    )
