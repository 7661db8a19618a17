"""The `tune` settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from cbsel.core.settings import setting

DEFAULT_TRIALS = 30


@dataclass
class TuneOptions:
    method: Literal["none", "grid", "tpe", "pareto"] = "none"
    n_trials: int | None = setting(None, f"null is the whole grid, or else {DEFAULT_TRIALS}.", at_least=1)
    space: Mapping[str, Any] | None = setting(
        None, "What to try for each setting; null is the selector's own."
    )
    pick: Literal["best", "one_se"] = setting(
        "best", "one_se takes the smallest set within a standard error."
    )
    max_features: int | None = setting(None, "No larger set can win, not even all features.", at_least=1)
    batch_size: int | None = setting(
        None,
        "Trials that are proposed and run together; null is 100 for grid, or else 10.",
        at_least=1,
    )
    prune: bool = setting(
        True, "Stop scoring a set that is far behind after three of more folds. Not for pareto."
    )
    storage: str | None = setting(None, "A database URL that also receives the study.")
    study_name: str | None = setting(None, "Its name there; null derives one from the run's settings.")

    @property
    def trials_per_batch(self) -> int:
        # A sampler learns only between batches, and a grid has nothing to learn.
        return self.batch_size or (100 if self.method == "grid" else 10)
