"""The comparison with all features, in plain words."""

import math
from typing import Any

from cbsel.core.wording import counted, number
from cbsel.judging.comparison import Comparison
from cbsel.metrics.metric import Metric


def verdict(
    found: Comparison | None, metric: Metric, kept: int, total: int, tolerance: float, lacking: int = 0
) -> dict[str, Any]:
    """`lacking` counts the features that are not among the `total`, as the unseen rows do not have them."""
    outcome, text = _decide(found, metric, kept, total, tolerance)
    if lacking and kept == total:
        outcome, text = (
            "not_tested",
            "The later table has only the kept features, so no other model is compared.",
        )
    opening = [] if kept else ["No feature was selected."]
    if found is not None and not found.beats_constant and math.isfinite(found.all):
        opening.insert(
            0, f"Neither model surely beats a constant, which scores {number(found.constant)} {metric.name}."
        )
        # Between two models that predict nothing, one that is "better" has only overfitted less.
        if kept != total and found.enough_rows:
            outcome, text = (
                "unclear",
                "So the comparison says little.",
            )
    return {
        "outcome": outcome,
        "text": " ".join([*opening, text]),
        "beats_constant": found and found.beats_constant,
    }


def _decide(
    found: Comparison | None, metric: Metric, kept: int, total: int, tolerance: float
) -> tuple[str, str]:
    if kept == total:
        return "all_kept", "Every feature was kept, so there is nothing to compare."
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
        return "worse", (
            f"Selection did harm: {subject} is worse than the model with all features, by about "
            f"{number(-gain, 3)} {metric.name}."
        )
    return "unclear", (
        f"Too few rows to tell: {subject} may be as good as the model with all features, or worse by up to "
        f"{number(found.margin - gain, 3)} {metric.name}."
    )
