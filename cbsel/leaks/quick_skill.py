"""The audit's own small model. It takes no setting of the user's, so every job of a sweep sees the same."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from cbsel.engine import Engine
from cbsel.judging.small_model import SmallModel
from cbsel.table.splits import make_folds
from cbsel.table.table import Table

PARAMS = {"iterations": 60, "depth": 4, "learning_rate": 0.25, "l2_leaf_reg": 3, "rsm": 1}
FOLDS = 3
# From this many rows on, one fold is steady enough.
ROWS_FOR_ONE_FOLD = 3000
MOST_FITTED_ROWS, MOST_FITTED_COLUMNS = 5000, 200


def quick_skills(
    tables: Sequence[Table], engine: Engine, params: Mapping[str, Any] | None = None
) -> list[SmallModel]:
    engine = engine.configured(PARAMS | dict(params or {})).in_stage("Looking for leaks")

    def model_of(table: Table) -> SmallModel:
        folds = make_folds(table, FOLDS, engine.seed("audit folds"))
        # Of forward folds, the last has the most rows to learn from.
        return SmallModel.of(table, folds[-1:] if len(table) >= ROWS_FOR_ONE_FOLD else folds, engine)

    return engine.side_by_side([partial(model_of, table) for table in tables])
