"""The audit's own small model. It takes no setting of the user's, so every job of a sweep sees the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbsel.engine import Engine, Fit
from cbsel.table.splits import make_folds
from cbsel.table.table import Table

PARAMS = {"iterations": 60, "depth": 4, "learning_rate": 0.25, "l2_leaf_reg": 3, "rsm": 1}
FOLDS = 3
# From this many rows on, one fold is steady enough.
ROWS_FOR_ONE_FOLD = 3000


@dataclass(frozen=True)
class QuickSkill:
    # The share of a constant's loss that the model saves on unseen rows.
    skill: float
    importance: pd.Series


def quick_skills(
    tables: Sequence[Table], engine: Engine, params: Mapping[str, Any] | None = None
) -> list[QuickSkill]:
    def skill_of(table: Table) -> QuickSkill:
        if not table.features:
            return QuickSkill(0.0, pd.Series(dtype=float))
        folds = make_folds(table, FOLDS, engine.seed("audit folds"))
        # Of forward folds, the last has the most rows to learn from.
        folds = folds[-1:] if len(table) >= ROWS_FOR_ONE_FOLD else folds
        fits = [
            Fit(table, ("loss", "PredictionValuesChange"), "audit", fold, params=PARAMS | dict(params or {}))
            for fold in folds
        ]
        answers = engine.run(fits, "Looking for leaks")
        loss, constant = np.sum([answer["loss"] for answer in answers], axis=0)
        importance = np.sum([answer["PredictionValuesChange"] for answer in answers], axis=0)
        return QuickSkill(
            float(1 - loss / constant) if constant else 0.0, pd.Series(importance, list(table.features))
        )

    return engine.side_by_side([partial(skill_of, table) for table in tables])
