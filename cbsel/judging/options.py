"""The `evaluation` settings."""

from dataclasses import dataclass
from typing import Literal

from cbsel.core.settings import setting
from cbsel.engine.engine import DEFAULT_TOLERANCE
from cbsel.table.table import Split


@dataclass
class EvaluationOptions:
    method: Literal["auto", "holdout", "nested", "cv", "none"] = "auto"
    metric: str | None = setting(
        None,
        "Such as roc_auc, gini, ks, log_loss, rmse, pinball or a scikit-learn scorer; null suits the target.",
    )
    folds: int | None = setting(
        None,
        "Folds for cross-validation, and nested's outer folds; null is 3 beside a holdout, or else 5. On a long "
        "table, null scores only one of the 3.",
        at_least=2,
    )
    holdout_fraction: float = setting(0.2, "The share of rows held out for the verdict.", above=0, below=1)
    every_row: bool | None = setting(
        None,
        "Whether auto tests on every row. Null leaves that to the holdout, or in a sweep to the table's size.",
    )
    split: Split = setting(
        "both", "With a group and a time, test on later rows of new groups, of any, or on new groups."
    )
    gap: str | float | None = setting(
        None,
        "Rows this close before a test period train nothing: such as 90D, or a number in dataset.time's unit.",
    )
    tolerance: float = setting(
        DEFAULT_TOLERANCE, "A loss under this share of the skill counts as no loss.", at_least=0
    )
    seed: int | None = setting(
        None, "Fixes the splits and the scorer across a sweep of seeds; null follows seed."
    )

    @property
    def fold_count(self) -> int:
        """Beside a holdout the folds give no verdict, and three cost half as much as five."""
        return self.folds or (3 if self.method in ("auto", "holdout") else 5)
