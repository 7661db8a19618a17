"""The comparison with all features, in plain words."""

import math
from dataclasses import dataclass
from typing import Any

from cbsel.core.metrics import Metric
from cbsel.core.wording import counted, number


@dataclass(frozen=True)
class Comparison:
    """Scores on unseen rows. `margin` is half the width of the 95% interval for their difference."""

    selected: float
    all: float
    margin: float
    rows: int
    enough_rows: bool

    @property
    def difference(self) -> float:
        return self.selected - self.all

    def summary(self) -> dict[str, Any]:
        interval = [self.difference - self.margin, self.difference + self.margin]
        scores = {"selected": self.selected, "all": self.all, "difference": self.difference}
        return {**scores, "interval": interval, "rows": self.rows}


def verdict(
    comparison: Comparison | None, metric: Metric, kept: int, total: int, tolerance: float
) -> dict[str, str]:
    outcome, text = _decide(comparison, metric, kept, total, tolerance)
    return {"outcome": outcome, "text": text if kept else f"No feature was selected. {text}"}


def _decide(
    found: Comparison | None, metric: Metric, kept: int, total: int, tolerance: float
) -> tuple[str, str]:
    if kept == total:
        return "all_kept", "Selection did not help: it kept every feature."
    if found is None:
        return "not_tested", "No verdict: the CV score is optimistic, as the selection saw the same rows."
    subject = f"the model with {kept:,} of {counted(total, 'feature')}" if kept else "a constant prediction"
    if math.isnan(found.all):
        return (
            "unclear",
            f"Too few rows to tell: the unseen rows define no {metric.name}, as when they are one class.",
        )
    if not found.enough_rows or not math.isfinite(found.margin):
        return "unclear", f"Too few rows to tell whether {subject} is as good as the model with all features."
    gain, allowed = metric.sign * found.difference, tolerance * abs(found.all)
    if gain - found.margin > 0:
        return "better", f"Selection helped: {subject} is better than the model with all features."
    if gain - found.margin >= -allowed:
        return "as_good", (
            f"{subject.capitalize()} is as good as the model with all features: any loss is under "
            f"{tolerance * 100:g}% of its {metric.name}."
        )
    if gain + found.margin < 0:
        return "worse", f"Selection did not help: {subject} is worse than the model with all features."
    return "unclear", (
        f"Too few rows to tell: {subject} may be as good as the model with all features, or worse by up to "
        f"{number(found.margin - gain, 3)} {metric.name}."
    )
