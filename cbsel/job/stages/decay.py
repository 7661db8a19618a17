"""The stages that ask how good the model is on unseen rows of its own table, and whether it still is on a second."""

from dataclasses import replace

import msgspec

from cbsel.core.errors import in_time
from cbsel.job.stages.assessment import Assessment
from cbsel.judging.comparison import KEPT, Comparison, Estimate
from cbsel.judging.decay import Decay, UnseenSkill, cross_validated_skill, without_an_earlier_skill
from cbsel.judging.scorer import Scorer
from cbsel.records.evaluation import DecayScores, Evaluation


def with_unseen_skill(assessment: Assessment, scorer: Scorer) -> Assessment:
    """It costs fits only where the verdict did not come from rows of the first table."""
    found, rows, kept = assessment.comparison, assessment.rows, assessment.selection.selected_features
    if not assessment.trees:
        return assessment
    if found and not rows.second:
        return replace(assessment, unseen_skill=UnseenSkill.of(found))
    return replace(
        assessment, unseen_skill=in_time(cross_validated_skill, rows.seen, kept, assessment.trees, scorer)
    )


def with_decay(assessment: Assessment, evaluation: Evaluation) -> Evaluation:
    second, found, unseen = assessment.rows.second, assessment.comparison, assessment.unseen_skill
    if second is None or found is None or not assessment.selection.selected_features:
        return evaluation
    return decayed(evaluation, unseen.skill if unseen else None, found, second.name)


def decayed(evaluation: Evaluation, earlier: Estimate | None, found: Comparison, table: str) -> Evaluation:
    """`found` is on the later `table`."""
    later, verdict = None if found.shortage else found.skill(KEPT), evaluation.verdict
    if later is None:
        return evaluation
    if earlier is None:
        verdict = verdict.preceded_by(without_an_earlier_skill(later, table))
        return msgspec.structs.replace(evaluation, verdict=verdict)
    decay = Decay(earlier, later)
    text = decay.text(table)
    verdict = verdict.overruled("decayed", text) if decay.decayed else verdict.preceded_by(text)
    scores = DecayScores(decay.decayed, earlier.value, earlier.ends, later.value, later.ends)
    return msgspec.structs.replace(evaluation, decay=scores, verdict=verdict)
