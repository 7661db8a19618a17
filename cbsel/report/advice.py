"""What to do after a verdict. It is worked out from the saved result."""

from cbsel.core.wording import counted, list_override, listing
from cbsel.records.evaluation import UnseenScores
from cbsel.records.result import Result
from cbsel.report.summary import open_suspects

USE_THEM = "Use the kept features, if each is known at prediction time."
_SMALLEST = "use selector=smallest, which finds the shortest list that can be vouched for"
_BY_CAUSE = {
    "no_skill": "Check the target, or add rows or other columns.",
    "ranks_only": "Use the kept features to rank rows. For predicted values that can be trusted too, add rows.",
    "weak_scorer": "Loosen the scorer's settings, or use scorer=default.",
    "no_new_rows": "For a verdict, add rows that the current run did not see.",
    "no_outcomes": "Leave out the rows whose outcomes are not yet in.",
    "unsteady_lists": "Add rows: with a fold's rows fewer, the selector finds other columns. Until then, trust "
    "the columns with a high outer_fold_frequency.",
}


def next_step(result: Result) -> str:
    if result.status == "partial":
        return "Run it again with a larger compute.max_seconds. With a cache, it continues where it stopped."
    return " ".join(filter(None, [_for_doubts(result) or _after_verdict(result), _for_undecided(result)]))


def _for_doubts(result: Result) -> str:
    """These come before any comparison with all features."""
    evaluation = result.evaluation
    if result.drift and result.drift.may_be_unfinished and not open_suspects(result):
        return _for_unfinished(result)
    if result.outcome == "decayed":
        return "Do not rely on this model. Check the source of any drifted column, then select again on recent rows."
    if suspects := open_suspects(result):
        return _for_suspects(suspects, result)
    if result.open_dates:
        return " ".join(f"Say what {date.feature!r} is. {date.question}" for date in result.open_dates)
    is_too_soon = evaluation and evaluation.verdict.cause == "no_outcomes"
    drift = "" if is_too_soon else _for_drift(result)
    return f"{drift} {_after_verdict(result)}".removesuffix(USE_THEM).strip() if drift else ""


def _after_verdict(result: Result) -> str:
    evaluation, checked = result.evaluation, bool(result.check)
    if checked and not evaluation:
        return "Read the drift now, and check again once the later rows have their target."
    if not result.dataset.target:
        return "To score the kept features, name a dataset.target."
    if checked and evaluation and evaluation.test and result.outcome == "not_tested":
        if evaluation.test.all is None:
            return "To compare the list with all features too, name the run's own table with --data."
        return "To compare the list with all features too, add the dropped columns to the later table."
    if not evaluation or not evaluation.test:
        return "For a verdict, use evaluation=auto."
    verdict = evaluation.verdict
    has_no_skill = verdict.beats_constant is False and evaluation.test.all is not None
    cause = verdict.cause or ("no_skill" if has_no_skill else None)
    if cause in ("no_skill", "ranks_only") and not (result.model and result.model.learner == "linear"):
        return f"{_BY_CAUSE[cause]} On few rows, scorer=linear often finds more skill."
    if cause in _BY_CAUSE:
        return _BY_CAUSE[cause]
    if verdict.outcome == "worse":
        return _after_harm(result)
    if verdict.outcome == "unclear":
        return _choices(result, evaluation.verdict.cause, evaluation.test)
    if verdict.outcome == "all_kept":
        return "To drop some all the same, use selector=smallest with selector.max_features."
    return USE_THEM


def _for_suspects(suspects: list[str], result: Result) -> str:
    again = "Select again with" if result.check else "Set"
    advice = (
        f"Ask of each suspect whether it is known at prediction time. {again} dataset.suspects=drop to go on without "
        f"them, or {list_override('dataset.trusted', suspects)} with those that are."
    )
    if covariates := [name for name in suspects if name in result.dataset.covariates]:
        advice += f" Covariates stay, so move {listing(covariates)} from dataset.covariates to dataset.drop."
    return advice


def _for_unfinished(result: Result) -> str:
    remedy = (
        "check again later"
        if result.check
        else "leave those rows out, and set evaluation.gap to the time that they take"
    )
    return (
        "The rate falls away only in the latest rows, as it does where outcomes are unfinished. Find out whether they "
        f"are all in before you train on those rows or trust a score from them. If they are not, {remedy}."
    )


def _for_drift(result: Result) -> str:
    drift = result.drift
    if not drift:
        return ""
    # What drifted inside the run's own table is old news to a check.
    ignored = result.check.ignored if result.check else ()
    if kept := [name for name in drift.kept if name not in ignored] or (
        not result.check and drift.kept_over_time
    ):
        return (
            f"Before you rely on the list, find out why {listing(kept)} drifted, and drop what will not hold."
        )
    if drift.target and result.dataset.target not in ignored:
        return "The target has drifted, so train again on recent rows before you rely on the predictions."
    if result.check and result.check.failures:
        return "The scores have shifted, so find out what has changed in the rows before you rely on any cut-off."
    return ""


def _after_harm(result: Result) -> str:
    if result.check:
        return "Select again, on rows that include the later ones."
    remedy = result.method.after_harm or _SMALLEST
    return f"Unless that loss is acceptable, {remedy}."


def _choices(result: Result, cause: str | None, test: UnseenScores) -> str:
    """After an unclear verdict: the list and all columns, with what each may cost, and the way to a surer answer."""
    kept, total = len(result.selected_features), len(result.judged)
    risk = "at a cost in skill that these rows cannot bound"
    if test.skill_interval and test.skill_interval[0] > 0:
        risk = f"which may cost up to {max(0.01, 1 - test.skill_interval[0]):.0%} of the skill"
    the_list = "this best guess" if cause == "best_guess" else "this list"
    more = counted(total - kept, "more column")
    choice = f"Use {the_list}, {risk}, or all {total:,} columns, which cost no skill but take {more}."
    return f"{choice} {_surer(result, test)}"


def _surer(result: Result, test: UnseenScores) -> str:
    if test.table:
        return "To be sure, check the list on a larger later table."
    if result.method.fell_short:
        return f"For a list that is sure, {result.method.after_harm}."
    if result.selector["name"] != "smallest":
        return f"Or {_SMALLEST}."
    if test.fold_sizes is None:
        return "evaluation=auto tests on more of the rows."
    return "More rows, or a larger evaluation.tolerance, would let a shorter list be vouched for."


def _for_undecided(result: Result) -> str:
    if result.open_dates or not (count := len(result.tentative_features)):
        return ""
    keys = " ".join(f"selector.{key}=true" for key in result.method.settling_keys)
    remedy = f"To settle that, set {keys}." if keys else "To keep any, list it in dataset.keep."
    return f"{counted(count, 'feature')} stayed undecided, so not kept. {remedy}"
