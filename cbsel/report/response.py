"""How a report speaks of the target, by its kind and its roles."""

from collections.abc import Mapping
from typing import Any

from cbsel.core.roles import ROLE_KEYS
from cbsel.core.wording import listing, number
from cbsel.records.data import DatasetSummary, SplitSummary, TargetChange

_CENTRES = {"log_rmse": "geometric mean", "mae": "median", "quantile": "{quantile:g} quantile"}
MOST_NAMED = 20


def centre(dataset: DatasetSummary, config: Mapping[str, Any]) -> str:
    """What the best constant is, such as `median of 'price'`."""
    if dataset.task == "binary":
        return f"share of {dataset.classes[1]!r}"
    if dataset.task == "multiclass":
        return "share of each class"
    if dataset.task == "survival":
        return "hazard, relative to that of all rows"
    kind = _CENTRES.get(dataset.objective, "mean").format_map(config["dataset"])
    per = f" per unit of {dataset.exposure!r}" if dataset.exposure else ""
    return f"{kind} of {dataset.target!r}{per}"


def roles_in_brief(dataset: DatasetSummary) -> list[str]:
    roles = [f"{role.name} {name!r}" for role, name in dataset.roles.items()]
    return [*roles, f"covariates {listing(dataset.covariates)}"] if dataset.covariates else roles


def unjudged_text(dataset: DatasetSummary) -> str:
    if not dataset.covariates:
        return ""
    return f"Every model has the covariates {listing(dataset.covariates, MOST_NAMED)}, which are not judged."


def role_of(dataset: DatasetSummary, column: str) -> str | None:
    """For a column that is no feature."""
    if column in dataset.covariates:
        return "a covariate that every model has"
    role = next((role for role in ROLE_KEYS if getattr(dataset, role) == column), None)
    return role and f"the run's {role}"


def baseline_name(dataset: DatasetSummary) -> str:
    """Of the model without any feature, which files call `constant`."""
    return "covariates" if dataset.covariates else "constant"


def skill_text(dataset: DatasetSummary) -> str:
    baseline = "the model of the covariates alone" if dataset.covariates else "a constant"
    skill = "a model's lead in concordance" if dataset.event else "the loss that a model saves"
    return f"Skill is {skill} over {baseline}, and all features have 100% of it."


def constant_text(dataset: DatasetSummary, config: Mapping[str, Any]) -> str:
    if dataset.covariates:
        return ""
    guess = "one risk for all" if dataset.event else f"the training rows' {centre(dataset, config)}"
    return f"The constant uses no feature: it predicts {guess}."


def change_text(dataset: DatasetSummary, shift: TargetChange) -> str:
    if dataset.event:
        return f"its hazard is {number(shift.after, 3)} times what it was"
    if shift.label is None:
        return f"its mean went from {number(shift.before)} to {number(shift.after)}"
    return f"the share of {shift.label!r} went from {shift.before:.1%} to {shift.after:.1%}"


def split_cells(split: SplitSummary, dataset: DatasetSummary) -> dict[str, str]:
    """Its row of the table of splits."""
    counts = {"rows": split.rows, "events": split.events, "groups": split.groups, "exposure": split.exposure}
    cells = {key: number(count) for key, count in counts.items() if count is not None}
    by_class = dict(zip(dataset.classes, split.classes or (), strict=False))
    if by_class and dataset.task == "binary":
        positive = dataset.classes[1]
        cells[f"events (class {positive})"] = f"{by_class[positive]:,}"
        cells["rate"] = f"{by_class[positive] / split.rows:.1%}"
    elif by_class:
        shown = [f"{label}: {count:,}" for label, count in by_class.items()]
        cells["classes"] = ", ".join(shown[:8]) + (", …" if len(shown) > 8 else "")
    if split.mean is not None:
        cells["mean target" if split.exposure is None else "target per exposure"] = number(split.mean)
    if split.period:
        cells["period"] = " to ".join(dict.fromkeys(split.period))
    return cells
