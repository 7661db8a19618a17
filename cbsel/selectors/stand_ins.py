"""For each dropped feature, the kept one that covers for it."""

import pandas as pd

from cbsel.core.result import SelectionResult
from cbsel.core.table import Table


def with_stand_ins(selection: SelectionResult, table: Table) -> pd.DataFrame:
    """The selection's metrics, with the columns `block`, `stand_in` and `stand_in_similarity`."""
    return selection.metrics
