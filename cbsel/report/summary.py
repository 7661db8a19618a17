"""What the terminal and the page both say about a run."""

from collections.abc import Sequence

import pandas as pd

from cbsel.core.wording import counted, listing, number
from cbsel.records.data import DatasetSummary
from cbsel.records.evaluation import Evaluation, Tuning
from cbsel.records.result import Changes, Result
from cbsel.report.names import STATUS_WORDS
from cbsel.report.response import baseline_name, change_text, roles_in_brief
from cbsel.table.selection import REJECTED, STATUSES, TENTATIVE, Plot

IMPORTANCE, RANK = "importance", "rank"
# The statistics that can order the features, the most telling first.
STRENGTHS = (IMPORTANCE, "evidence", "iv", "frequency")
MOST_CHANGES = 30


def describe_dataset(dataset: DatasetSummary) -> str:
    kinds = f"{len(dataset.numeric):,} numeric and {len(dataset.categorical):,} categorical features"
    for noun, names in (("date", dataset.dates), ("text", dataset.text)):
        kinds += f", {counted(len(names), noun)}" if names else ""
    text = f"{dataset.name}: {counted(dataset.rows, 'case' if dataset.count else 'row')}, {kinds}"
    if dataset.task:
        text += f"; target {dataset.target!r}, read as {dataset.task}"
    if dataset.objective != "auto":
        text += f" with the objective {dataset.objective}"
    if dataset.task == "binary":
        text += f" (positive class {dataset.classes[1]!r})"
    elif dataset.classes:
        text += f" ({len(dataset.classes)} classes)"
    return "; ".join([text, *roles_in_brief(dataset)]) + "."


def row_accounts(result: Result) -> list[str]:
    """A sentence for each file that has rows which were not used."""
    sentences = []
    for file in result.row_counts:
        if file.used < file.rows:
            fates = [
                f"{count:,} {fate.replace('_', ' ')}"
                for fate in ("used", "filtered", "unlabelled", "dropped", "not_sampled")
                if (count := getattr(file, fate))
            ]
            sentences.append(f"Of the {file.rows:,} rows of {file.name}: {', '.join(fates)}.")
    return sentences


def headline(result: Result) -> str:
    kept = len(result.selected_features)
    total = len(result.judged)
    if result.check:
        failures = result.check.failures
        outcome = f"The check failed: {'; '.join(failures)}." if failures else "The check passed."
        size = f"The frozen list has {kept:,} of {counted(total, 'feature')}."
        return size if failures is None else f"{outcome} {size}"
    others = [
        f"{len(names):,} {STATUS_WORDS[status]}"
        for status in (TENTATIVE, REJECTED)
        if (names := result.having(status))
    ]
    rest = f" ({', '.join(others)})" if others else ""
    text = f"{result.selector['name']} kept {kept:,} of {counted(total, 'feature')}{rest}."
    if excluded := len(result.excluded_features):
        text += f" {counted(excluded, 'other column')} {'was' if excluded == 1 else 'were'} excluded first."
    return text


def changes_text(changes: Changes | None, of: str = "The current list") -> str:
    if changes is None:
        return ""
    sides = {"gains": changes.added, "loses": changes.removed}
    said = [f"{verb} {listing(names, MOST_CHANGES)}" for verb, names in sides.items() if names]
    return f"{of} {' and '.join(said) or 'stays as it is'}."


def open_suspects(result: Result) -> list[str]:
    """Those that were not dropped."""
    return [name for name in result.suspects if name not in result.excluded_features]


def has_alarming_drift(result: Result) -> bool:
    drift = result.drift
    return bool(drift and (drift.kept or drift.target))


def outcome_drift_text(result: Result) -> str:
    """Of the target and of the model's scores."""
    drift, sentences = result.drift, []
    if drift and drift.target_shift:
        change = change_text(result.dataset, drift.target_shift)
        where = "" if result.dataset.second else " in the last fifth of the rows"
        sentences.append(f"The target has {'' if drift.target else 'not surely '}drifted: {change}{where}.")
    if drift and drift.score_psi is not None:
        sentences.append(f"The model's scores have a PSI of {drift.score_psi:.2f}.")
    return " ".join(sentences)


def cost_text(result: Result) -> str:
    if not (cost := result.dataset.cost):
        return ""
    return f"The kept features cost {number(cost.selected)}, and all features {number(cost.all)}."


def verdict_text(result: Result) -> str:
    if result.evaluation:
        return result.evaluation.verdict.text
    if result.status == "partial":
        return "No verdict: time ran out."
    if result.check:
        return "No verdict: the later table has too few new rows with a target."
    return "No verdict: the run was not scored."


def score_table(evaluation: Evaluation, dataset: DatasetSummary) -> list[list[str]]:
    """A header, then the unseen rows' scores and the CV's."""
    direction, test, cv = "higher" if evaluation.higher_is_better else "lower", evaluation.test, evaluation.cv
    names = ["kept", "all"]
    if test and test.constant is not None:
        names.append(baseline_name(dataset))
    rows = [[f"{evaluation.metric} ({direction} is better)", *names, "difference", "95% interval"]]
    if test:
        source = test.table or ("Holdout" if evaluation.method == "holdout" else "Nested CV")
        kind = "rows (optimistic)" if test.optimistic else "unseen rows"
        scores = [number(score) for score in (test.selected, test.all, test.constant)][: len(names)]
        interval = " to ".join(number(end, 2, signed=True) for end in test.interval if end is not None)
        rows.append(
            [f"{source}, {test.rows:,} {kind}", *scores, number(test.difference, 2, signed=True), interval]
        )
    if cv.all_std is None:
        label, scores = "One fold of the selection's rows (optimistic)", [number(cv.selected), number(cv.all)]
    else:
        label = "CV on the selection's rows (optimistic)"
        sides = [(cv.selected, cv.selected_std), (cv.all, cv.all_std)]
        scores = [f"{number(mean)} ± {number(spread, digits=2)}" for mean, spread in sides]
    return [*rows, [label, *scores, *[""] * len(names)]]


def describe_tuning(tuning: Tuning) -> str:
    best = ", ".join(f"{key}={value}" for key, value in tuning.best_params.items()) or "all features"
    return (
        f"The search ran {counted(tuning.trials, 'trial')} ({counted(tuning.distinct_sets, 'distinct set')}) "
        f"and picked {best}, with a CV score of {number(tuning.best_score)} {tuning.metric} (optimistic)."
    )


def ranked_column(plot: Plot) -> str:
    """The column of the features that a ranking draws. A chain prefixes a step's table and statistics alike."""
    return (plot.table or "").removesuffix("features") + plot.x


def strength_column(features: pd.DataFrame, plots: Sequence[Plot]) -> str | None:
    """The statistic that orders the features, if the selector gives one."""
    numeric = features.select_dtypes("number")
    for statistic in STRENGTHS:
        for name in (statistic, *(ranked_column(plot) for plot in plots if plot.x == statistic)):
            if name in numeric:
                return name
    return None


def in_reading_order(features: pd.DataFrame, strength: str | None) -> pd.DataFrame:
    """By status, and the most important first where the selector says."""
    ordered = features.sort_values(strength, ascending=False, kind="stable") if strength else features
    ordered = ordered.sort_values(RANK, kind="stable") if RANK in ordered else ordered
    return ordered.sort_values("status", key=lambda column: column.map(STATUSES.index), kind="stable")
