"""What each kept column does in the linear model, beside what it does alone."""

import numpy as np

from cbsel.analyses.base import AnalysisResult
from cbsel.core.dtypes import Array
from cbsel.core.findings import warn
from cbsel.core.ranks import rank_scores
from cbsel.core.saved_model import SavedModel
from cbsel.core.wording import listing, number
from cbsel.engine.design import design_of
from cbsel.engine.learners.linear import Scorecard
from cbsel.engine.saving import restored
from cbsel.response.objectives import LogLoss, LogSquaredError, Objective, Tweedie
from cbsel.stats.association import thinned
from cbsel.stats.profile import profile
from cbsel.table.selection import SELECTED, Plot
from cbsel.table.table import Table

# A curve rises or falls if it correlates this much with the column's rank. Otherwise it is bent.
STRAIGHT = 0.7
# An effect under this share of the largest has no sign worth a flag.
FAINT = 0.05


def effects_in(saved: SavedModel, table: Table) -> AnalysisResult | None:
    """None for any other model. `table` has the rows and the features that it was trained on."""
    if saved.recipe["learner"] != "linear" or not table.features:
        return None
    card = restored(saved, table.y, len(table.features), threads=1).predictor
    if not isinstance(card, Scorecard):
        return None
    rows = thinned(table)
    unit, factor = _scale_of(card.objective, card.scale)
    added = dict(zip(rows.features, card.contributions(design_of(rows)), strict=False))
    frame = profile(rows)[["feature", "direction"]].rename(columns={"direction": "direction_alone"})
    frame.insert(1, "direction", [_direction(rows, name, added[name]) for name in frame["feature"]])
    size = np.array([factor * np.sqrt(added[name].var(axis=0).mean()) for name in frame["feature"]])
    frame.insert(1, "effect", np.where(frame["direction"] == "down", -size, size))
    is_reversed = frame["direction"].map({"up": "down", "down": "up"}) == frame["direction_alone"].fillna("")
    frame["reversed"] = is_reversed & (size >= FAINT * size.max())
    frame = frame.iloc[np.argsort(-size, kind="stable")].reset_index(drop=True)
    flagged = frame.loc[frame["reversed"], "feature"].tolist()
    if flagged:
        warn(
            "reversed_effect",
            f"In the linear model, the effect of {listing(flagged)} runs against what the column does alone.",
            "Usually a like column is kept too: drop one of the two.",
            features=flagged,
        )
    caption = (
        f"The standard deviation of what the column adds to {unit}. It is negative where that falls as the column "
        "rises. A category or a bent effect has no sign. tables/effects.csv has them all."
    )
    plot = Plot("Each kept column's effect", "effect", table="effects", rule=0.0, caption=caption)
    top = frame.iloc[0]
    text = (
        f"{top['feature']} has the largest effect: a standard deviation of {number(size.max(), 3)} in {unit}."
    )
    return AnalysisResult(text, {"reversed": flagged}, {"effects": frame.assign(status=SELECTED)}, [plot])


def _scale_of(objective: Objective, scale: float) -> tuple[str, float]:
    """What the model's score is, and what turns it into that."""
    if isinstance(objective, LogLoss):
        return "the log odds", 1.0
    if isinstance(objective, Tweedie):
        return "the logarithm of the prediction", 1.0
    return "the logarithm of the prediction" if isinstance(
        objective, LogSquaredError
    ) else "the prediction", scale


def _direction(rows: Table, name: str, added: Array) -> str | None:
    present = rows.present(name)
    if rows.is_categorical(name) or added.shape[1] > 1 or not present.any() or not np.ptp(added[present]):
        return None
    agreement = np.corrcoef(rank_scores(rows.values(name)[present]), rank_scores(added[present, 0]))[0, 1]
    if abs(agreement) < STRAIGHT:
        return "mixed"
    return "up" if agreement > 0 else "down"
