"""The stage that asks whether the model still works on a second table."""

import msgspec

from cbsel.job.stages.assessment import Assessment
from cbsel.judging.decay import decay_of
from cbsel.judging.scorer import Scorer
from cbsel.records.evaluation import DecayScores, Evaluation


def with_decay(scorer: Scorer, assessment: Assessment, evaluation: Evaluation) -> Evaluation:
    second, found = assessment.rows.second, assessment.comparison
    if second is None or found is None:
        return evaluation
    first = assessment.rows.seen
    sets = [assessment.selection.selected_features, first.features]
    decay = decay_of(found, first, sets, assessment.trees, scorer)
    if decay is None:
        return evaluation
    verdict, text = evaluation.verdict, decay.text(second.name)
    if decay.decayed:
        verdict = verdict.overruled("decayed", text)
    else:
        verdict = msgspec.structs.replace(verdict, text=f"{text} {verdict.text}")
    earlier, later = decay.earlier, decay.later
    scores = DecayScores(decay.decayed, earlier.value, earlier.ends, later.value, later.ends)
    return msgspec.structs.replace(evaluation, decay=scores, verdict=verdict)
