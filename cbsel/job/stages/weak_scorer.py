"""The stage that asks whether a scorer of the user's choice has learnt enough to judge a list."""

import msgspec

from cbsel.engine import Engine
from cbsel.job.stages.assessment import Assessment
from cbsel.judging.comparison import ALL, KEPT
from cbsel.judging.small_model import SmallModel
from cbsel.records.evaluation import Evaluation

# Of the skill that a small CatBoost model has with the same columns.
LEAST_SHARE = 0.25


def with_weak_scorer(engine: Engine, assessment: Assessment, evaluation: Evaluation) -> Evaluation:
    """One that sees little of the signal cannot miss a column, so any list would be as good to it."""
    found, verdict = assessment.comparison, evaluation.verdict
    if found is None or verdict.outcome not in ("as_good", "better"):
        return evaluation
    if (own := max(0, found.share_saved(KEPT), found.share_saved(ALL))) >= LEAST_SHARE:
        return evaluation
    reached = SmallModel.of(
        assessment.rows.table, assessment.unseen_folds(found.scorer), engine
    ).comparison.skill(0)
    if reached is None or own >= min(reached.low, LEAST_SHARE * reached.value):
        return evaluation
    text = (
        f"The scorer has learnt too little to judge the list: it saves {own:.1%} of a constant's loss, where a small "
        f"CatBoost model saves {reached.value:.0%}."
    )
    verdict = msgspec.structs.replace(verdict, outcome="unclear", text=text, cause="weak_scorer")
    return msgspec.structs.replace(evaluation, verdict=verdict)
