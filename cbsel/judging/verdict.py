"""From the share of the skill that a list keeps to an outcome, and to plain words."""

import math
from collections.abc import Sequence

import msgspec

from cbsel.core.wording import counted, number
from cbsel.judging.comparison import ALL, CONSTANT, KEPT, Comparison, Estimate
from cbsel.judging.level import gains_only_the_level
from cbsel.judging.trial import Checks
from cbsel.metrics.intervals import CONFIDENCE, FIRST_LOOK_CONFIDENCE
from cbsel.records.evaluation import Conclusion

# Beyond this many times the rows, it is the nearness to the bar that leaves a case open.
MOST_ROWS_WORTH_ASKING = 10


def outcome_of(found: Comparison, tolerance: float, confidence: float = CONFIDENCE) -> str:
    if found.shortage:
        return "unclear"
    share = found.skill_kept(KEPT, ALL, confidence)
    if share is None:
        # Between two models that predict nothing, one that is "better" has only overfitted less.
        leads = all(found.surely_beats(KEPT, other, confidence) for other in (ALL, CONSTANT))
        return "better" if leads else "unclear"
    return _outcome_for(share, tolerance)


def settles_at_first_look(found: Comparison, tolerance: float) -> bool:
    """Whether a small holdout may stand. A wide interval that clears the bar only by lying high is mostly luck."""
    share = None if found.shortage else found.skill_kept(KEPT, ALL, FIRST_LOOK_CONFIDENCE)
    if share and share.low < 1 + tolerance < share.high:
        return False
    return outcome_of(found, tolerance, FIRST_LOOK_CONFIDENCE) != "unclear"


def _outcome_for(share: Estimate, tolerance: float) -> str:
    if share.low > 1:
        return "better"
    if share.low >= 1 - tolerance:
        return "as_good"
    return "worse" if share.high < 1 - tolerance else "unclear"


def _checked_outcome(found: Comparison, tolerance: float, checks: Checks) -> str:
    share = checks.share(found)
    outcome = _outcome_for(share, tolerance) if share else outcome_of(found, tolerance)
    if checks.is_a_guess and outcome != "worse":
        return "unclear"
    # The walk protects only the claim that a list is above the bar.
    if outcome == "better" and checks.cross_chosen and outcome_of(checks.cross_chosen, tolerance) != "better":
        return "as_good" if share else "unclear"
    return outcome


def verdict(
    found: Comparison | None,
    kept: int,
    total: int,
    tolerance: float,
    lacking: int = 0,
    columns: Sequence[int] = (),
    checks: Checks | None = None,
) -> Conclusion:
    """`lacking` counts the features that are not among the `total`, as the unseen rows do not have them.

    `columns` are the two counts as the user sees them, with each date as one.
    """
    kept_columns, all_columns = columns or (kept, total)
    beats_constant = (
        None if found is None else any(found.surely_beats(model, CONSTANT) for model in (KEPT, ALL))
    )
    if kept == total and lacking:
        said = Conclusion(
            "not_tested", "The later table has only the kept features, so no other model is compared."
        )
    elif kept == total:
        said = Conclusion(
            "all_kept", f"Every feature was kept, so there is nothing to compare.{_own_score(found)}"
        )
    elif found is None:
        said = Conclusion(
            "not_tested", "No verdict: the CV score is optimistic, as the selection saw the same rows."
        )
    else:
        the_list = f"list of {kept_columns:,} of {counted(all_columns, 'feature')}"
        if kept_columns == all_columns:
            the_list = "full list, with only the needed parts of its dates and texts,"
        said = _on_unseen_rows(found, the_list, tolerance, checks or Checks())
    if found is not None and kept == total and not beats_constant and not found.shortage:
        said = said.followed_by(f"The model does not surely beat {_baseline(found)}.")
    if found is not None and kept and not found.shortage:
        said = said.followed_by(_lead_over_baseline(found, beats_constant))
        if not beats_constant and _leads_in_the_metric(found):
            said = msgspec.structs.replace(said, cause="ranks_only")
    if found is not None and not found.shortage and gains_only_the_level(found, ALL):
        beats_constant = False
        text = (
            "All features gain only by guessing the target's level, as any column that wanders over time can."
        )
        outcome = said.outcome if kept == total else "unclear"
        said = Conclusion(outcome, f"{text} They show no skill for a list to keep.", cause="no_skill")
    if not kept:
        said = msgspec.structs.replace(said, text=f"No feature was selected. {said.text}")
    return msgspec.structs.replace(said, beats_constant=beats_constant)


def _scores(found: Comparison) -> str:
    """Empty where the rows do not define the metric."""
    kept, every = (number(found.score(model).value) for model in (KEPT, ALL))
    return f"its {found.scorer.metric.name} is {kept} against {every}" if kept and every else ""


def _own_score(found: Comparison | None) -> str:
    score = number(found.score(KEPT).value) if found else ""
    return f" On unseen rows their {found.scorer.metric.name} is {score}." if found and score else ""


def _on_unseen_rows(found: Comparison, the_list: str, tolerance: float, checks: Checks) -> Conclusion:
    if found.shortage:
        cause = found.shortage.cause
        text = (
            f"Too few {cause} to tell what the {the_list} keeps of the model's skill: {found.shortage.text}."
        )
        return Conclusion("unclear", text, cause=cause)
    outcome, share = _checked_outcome(found, tolerance, checks), checks.share(found)
    if share is None:
        return _without_a_share(found, outcome, the_list)

    bar = 1 - tolerance
    value, low, high = _percentages(share, bar)
    skill = (
        "the skill that all features add to the covariates"
        if found.tested.covariates
        else "the model's skill"
    )
    figures = f"keeps {value} of {skill} (95% interval {low} to {high})"
    figures += f", and {scores}." if (scores := _scores(found)) else "."
    figure = f"The {the_list} {figures}"
    if outcome == "unclear" and checks.is_a_guess:
        doubt = f"It is a best guess: no list that is shorter than all surely reaches {100 * bar:g}%."
        if share.low >= bar:
            doubt = (
                f"It is a best guess: a longer list did not surely reach {100 * bar:g}%, so this may be luck."
            )
        return Conclusion(outcome, f"{figure} {doubt}", cause="best_guess")
    if outcome == "unclear":
        cause, remedy = _what_would_settle(share, bar)
        return Conclusion(
            outcome, f"{figure} That may or may not reach {100 * bar:g}%. {remedy}", cause=cause
        )
    meaning = {
        "better": "better than all features",
        "as_good": f"as good as all features, to within {100 * tolerance:g}%",
        "worse": f"worse than all features, by over {100 * tolerance:g}%",
    }
    return Conclusion(outcome, f"The {the_list} is {meaning[outcome]}: it {figures}")


def _without_a_share(found: Comparison, outcome: str, the_list: str) -> Conclusion:
    if not found.surely_beats(KEPT, CONSTANT) and _leads_in_the_metric(found):
        text = f"The {the_list} ranks the rows, and {_scores(found)}, but no model's predicted values save a sure loss."
        return Conclusion(outcome, text, cause="no_skill")
    if not found.surely_beats(KEPT, CONSTANT):
        text = (
            f"Neither model surely beats {_baseline(found)}, so there is no skill for the {the_list} to keep."
        )
        return Conclusion(outcome, text, cause="no_skill")
    opening = (
        f"The model with all features does not surely beat {_baseline(found)}, so it has no skill to share."
    )
    if outcome == "better":
        return Conclusion(outcome, f"{opening} Selection helped: the {the_list} surely beats both.")
    return Conclusion(
        outcome, f"{opening} The {the_list} does, but is not surely ahead of all features.", cause="rows"
    )


def _lead_over_baseline(found: Comparison, has_skill: bool | None) -> str:
    """In the metric: what the list adds to the covariates, or a sure lead that the skill seems to deny."""
    if has_skill and not found.tested.covariates:
        return ""
    lead, metric = found.difference(KEPT, CONSTANT), found.scorer.metric
    value, low, high = (number(end, 2, signed=True) for end in (lead.value, lead.low, lead.high))
    figure = (
        f"Against {_baseline(found)}, the list's {metric.name} is {value} (95% interval {low} to {high})."
    )
    if not has_skill and _leads_in_the_metric(found):
        return figure
    return figure if found.tested.covariates and math.isfinite(lead.low) else ""


def _leads_in_the_metric(found: Comparison) -> bool:
    return all(found.scorer.metric.sign * end > 0 for end in found.difference(KEPT, CONSTANT).ends)


def _baseline(found: Comparison) -> str:
    return "the covariates alone" if found.tested.covariates else "a constant"


def _what_would_settle(share: Estimate, bar: float) -> tuple[str, str]:
    """The cause and a sentence. An interval narrows with the root of the rows, if the estimate stays where it is."""
    margin = share.value - share.low if share.value >= bar else share.high - share.value
    distance = abs(share.value - bar)
    if margin**2 > MOST_ROWS_WORTH_ASKING * distance**2 and margin <= 1 - bar:
        return "near_the_bar", "The estimate lies so near that bar that more rows would hardly settle it."
    if margin**2 > MOST_ROWS_WORTH_ASKING * distance**2:
        return share.limited_by, f"Four times the {share.limited_by} would halve the interval."
    times = max(2, math.ceil((margin / distance) ** 2))
    return share.limited_by, f"About {times} times the {share.limited_by} would settle it."


def _percentages(share: Estimate, bar: float) -> list[str]:
    """Whole, unless an end would then seem to lie on the bar, on 100%, or on the other end."""
    low, high, at_bar = (round(100 * value) for value in (share.low, share.high, bar))
    is_blurred = at_bar in (low, high) or low == high or (low == 100 and share.low > 1)
    decimals = 1 if is_blurred and share.high - share.low > 1e-6 else 0
    value, low_end, high_end = (f"{100 * end:z.{decimals}f}%" for end in (share.value, share.low, share.high))
    # Where all features have barely any sure skill, an end runs off to thousands of percent.
    return [value, "under 0%" if share.low < -1 < share.value else low_end, high_end]
