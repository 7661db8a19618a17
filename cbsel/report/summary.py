"""What the terminal and the page both say about a run."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from cbsel.core.result import REJECTED, SELECTED, STATUSES, TENTATIVE, Plot
from cbsel.core.roles import ROLES
from cbsel.core.wording import counted, listing, number
from cbsel.report.names import STATUS_WORDS

# How many times the runner-up's importance makes a feature worth a second look.
DOMINANCE = 2.5
# The statistic under which a selector gives a model's importances, and that for a test's strength.
IMPORTANCE, EVIDENCE = "importance", "evidence"


def describe_dataset(dataset: Mapping[str, Any]) -> str:
    kinds = f"{len(dataset['numeric']):,} numeric and {len(dataset['categorical']):,} categorical features"
    for noun, names in (("date", dataset["dates"]), ("text", dataset["text"])):
        kinds += f", {counted(len(names), noun)}" if names else ""
    text = (
        f"{dataset['name']}: {counted(dataset['rows'], 'case' if dataset.get('count') else 'row')}, {kinds}"
    )
    if dataset["task"]:
        text += f"; target {dataset['target']!r}, read as {dataset['task']}"
    if dataset["objective"] != "auto":
        text += f" with the objective {dataset['objective']}"
    if dataset["task"] == "binary":
        text += f" (positive class {dataset['classes'][1]!r})"
    elif dataset["classes"]:
        text += f" ({len(dataset['classes'])} classes)"
    roles = [f"; {role.name} {name!r}" for role in ROLES if (name := dataset.get(role.name))]
    if dataset["covariates"]:
        roles.append(f"; covariates {listing(dataset['covariates'])}")
    return text + "".join(roles) + "."


def row_accounts(result: Mapping[str, Any]) -> list[str]:
    """A sentence for each file that has rows which were not used."""
    sentences = []
    for file in result["row_counts"]:
        if file["used"] < file["rows"]:
            fates = [
                f"{file[fate]:,} {fate}"
                for fate in ("used", "filtered", "unlabelled", "dropped")
                if file[fate]
            ]
            sentences.append(f"Of the {file['rows']:,} rows of {file['name']}: {', '.join(fates)}.")
    return sentences


def headline(result: Mapping[str, Any]) -> str:
    kept = len(result["selected_features"])
    total = kept + len(result["tentative_features"]) + len(result["rejected_features"])
    if result["check"]:
        failures = result["check"].get("failures")
        outcome = f"The check failed: {'; '.join(failures)}." if failures else "The check passed."
        size = f"The frozen list has {kept:,} of {counted(total, 'feature')}."
        return size if failures is None else f"{outcome} {size}"
    others = [
        f"{len(names):,} {STATUS_WORDS[status]}"
        for status in (TENTATIVE, REJECTED)
        if (names := result[f"{status}_features"])
    ]
    rest = f" ({', '.join(others)})" if others else ""
    text = f"{result['selector']['name']} kept {kept:,} of {counted(total, 'feature')}{rest}."
    if excluded := len(result["excluded_features"]):
        text += f" {counted(excluded, 'other column')} {'was' if excluded == 1 else 'were'} excluded first."
    return text


def open_suspects(result: Mapping[str, Any]) -> list[str]:
    """Those that were not dropped."""
    return [name for name in result["suspects"] if name not in result["excluded_features"]]


def has_alarming_drift(result: Mapping[str, Any]) -> bool:
    drift = result["drift"]
    return bool(drift and (drift["kept"] or drift["target"]))


def outcome_drift_text(result: Mapping[str, Any]) -> str:
    """Of the target and of the model's scores."""
    drift, sentences = result["drift"] or {}, []
    if shift := drift.get("target_shift"):
        if result["dataset"]["event"]:
            change = f"its hazard is {number(shift['after'], 3)} times what it was"
        elif shift["label"] is None:
            change = f"its mean went from {number(shift['before'])} to {number(shift['after'])}"
        else:
            change = (
                f"the share of {shift['label']!r} went from {shift['before']:.1%} to {shift['after']:.1%}"
            )
        where = "" if "second" in result["dataset"] else " in the last fifth of the rows"
        sentences.append(
            f"The target has {'' if drift['target'] else 'not surely '}drifted: {change}{where}."
        )
    if drift.get("score_psi") is not None:
        sentences.append(f"The model's scores have a PSI of {drift['score_psi']:.2f}.")
    return " ".join(sentences)


def cost_text(result: Mapping[str, Any]) -> str:
    if not (cost := result["dataset"].get("cost")):
        return ""
    return f"The kept features cost {number(cost['selected'])}, and all features {number(cost['all'])}."


def verdict_text(result: Mapping[str, Any]) -> str:
    if result["evaluation"]:
        return result["evaluation"]["verdict"]["text"]
    if result["status"] == "partial":
        return "No verdict: time ran out."
    if result["check"]:
        return "No verdict: the later table has too few new rows with a target."
    return "No verdict: the run was not scored."


def baseline_name(result: Mapping[str, Any]) -> str:
    """Of the model without any feature, which files call `constant`."""
    return "covariates" if result["dataset"]["covariates"] else "constant"


def score_table(result: Mapping[str, Any]) -> list[list[str]]:
    """A header, then the unseen rows' scores and the CV's."""
    evaluation = result["evaluation"]
    direction, test = "higher" if evaluation["higher_is_better"] else "lower", evaluation["test"]
    models = ["selected", "all"]
    if test and test["constant"] is not None:
        models.append("constant")
    names = ["kept", "all", baseline_name(result)][: len(models)]
    rows = [[f"{evaluation['metric']} ({direction} is better)", *names, "difference", "95% interval"]]
    if test:
        source = test.get("table") or ("Holdout" if evaluation["method"] == "holdout" else "Nested CV")
        kind = "rows (optimistic)" if test.get("optimistic") else "unseen rows"
        interval = " to ".join(number(end, 2, signed=True) for end in test["interval"] if end is not None)
        scores = [*(number(test[model]) for model in models), number(test["difference"], 2, signed=True)]
        rows.append([f"{source}, {test['rows']:,} {kind}", *scores, interval])
    cv = evaluation["cv"]
    if cv["all_std"] is None:
        label = "One fold of the selection's rows (optimistic)"
        scores = [number(cv[side]) for side in ("selected", "all")]
    else:
        label = "CV on the selection's rows (optimistic)"
        scores = [
            f"{number(cv[side])} ± {number(cv[side + '_std'], digits=2)}" for side in ("selected", "all")
        ]
    return [*rows, [label, *scores, *[""] * len(models)]]


def describe_tuning(tuning: Mapping[str, Any]) -> str:
    best = ", ".join(f"{key}={value}" for key, value in tuning["best_params"].items()) or "all features"
    return (
        f"The search ran {counted(tuning['trials'], 'trial')} ({counted(tuning['distinct_sets'], 'distinct set')}) "
        f"and picked {best}, with a CV score of {number(tuning['best_score'])} {tuning['metric']} (optimistic)."
    )


def plots_of(result: Mapping[str, Any]) -> list[Plot]:
    return [Plot(**plot) for plot in result["plots"]]


def ranked_column(plot: Plot) -> str:
    """The column of the features that a ranking draws. A chain prefixes a step's table and statistics alike."""
    return (plot.table or "").removesuffix("features") + plot.x


def importance_column(
    features: pd.DataFrame, plots: Sequence[Plot], statistic: str = IMPORTANCE
) -> str | None:
    names = [statistic, *(ranked_column(plot) for plot in plots if plot.x == statistic)]
    return next((name for name in names if name in features.select_dtypes("number")), None)


def strength_column(features: pd.DataFrame, plots: Sequence[Plot]) -> str | None:
    return importance_column(features, plots) or importance_column(features, plots, EVIDENCE)


def in_reading_order(features: pd.DataFrame, strength: str | None) -> pd.DataFrame:
    """By status, and the most important first where the selector says."""
    ordered = features.sort_values(strength, ascending=False, kind="stable") if strength else features
    return ordered.sort_values("status", key=lambda column: column.map(STATUSES.index), kind="stable")


def dominance_note(features: pd.DataFrame, strength: str | None) -> str:
    """A leak that does not give the target away still tends to tower over the other features."""
    if strength is None:
        return ""
    top = features[features["status"] == SELECTED].dropna(subset=strength).nlargest(2, strength)
    if len(top) < 2 or not top[strength].iloc[0] >= DOMINANCE * top[strength].iloc[1] > 0:
        return ""
    return (
        f"{top['feature'].iloc[0]!r} is {top[strength].iloc[0] / top[strength].iloc[1]:.1f} times as important as "
        "any other feature. If it is not known at prediction time, it is a leak: list it in dataset.drop."
    )
