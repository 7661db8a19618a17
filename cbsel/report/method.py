"""For a reader who did not make the run: its rows, its method and its metric, in words."""

from collections.abc import Mapping
from typing import Any

from cbsel.core.result import Description
from cbsel.core.roles import ROLES
from cbsel.core.wording import counted, listing, number
from cbsel.datasets.names import as_list
from cbsel.report.summary import cost_text

Values = Mapping[str, Any]

_METRICS = {
    "roc_auc": "the chance that a positive row is ranked above a negative one: 0.5 is guessing and 1 is perfect",
    "gini": "twice the area under the ROC curve, less 1: 0 is guessing and 1 is perfect",
    "ks": "the widest gap between the two classes' cumulative shares: 0 is guessing and 1 is perfect",
    "concordance": "the chance that the earlier of two events has the higher risk: 0.5 is guessing and 1 is perfect",
    "discordance": "1 less Harrell's concordance: 0.5 is guessing and 0 is perfect",
    "log_loss": "the mean of minus the logarithm of the probability given to the true class",
    "rmse": "the root of the mean squared error, in the target's unit",
    "log_rmse": "the root of the mean squared error on the log scale, not in the target's unit: 0.1 is about 10%",
    "mae": "the mean absolute error, in the target's unit",
    "pinball": "the mean loss of a prediction of the {quantile:g} quantile, in the target's unit",
    "poisson_deviance": "the mean Poisson deviance, an error for counts",
    "gamma_deviance": "the mean gamma deviance, a relative error for positive amounts",
    "tweedie_deviance": "the mean Tweedie deviance at power {tweedie_power:g}, an error for amounts with zeros",
}
_CENTRES = {"log_rmse": "geometric mean", "mae": "median", "quantile": "{quantile:g} quantile"}
_LEARNERS = {
    "catboost": "CatBoost model",
    "lightgbm": "LightGBM model",
    "linear": "regularised linear model",
    "estimator": "model by your own estimator",
}
MOST_NAMED = 20


def title(result: Values) -> str:
    dataset = result["dataset"]
    target = f" for {dataset['target']}" if dataset["target"] else ""
    if result["check"]:
        return f"The features{target} from {dataset['name']}, checked on {dataset['second']['name']}"
    return f"Feature selection{target} in {dataset['name']}"


def centre(dataset: Values, config: Values) -> str:
    """What the best constant is, such as `median of 'price'`."""
    if dataset["task"] == "binary":
        return f"share of {dataset['classes'][1]!r}"
    if dataset["task"] == "multiclass":
        return "share of each class"
    if dataset["task"] == "survival":
        return "hazard, relative to that of all rows"
    kind = _CENTRES.get(dataset["objective"], "mean").format_map(config["dataset"])
    per = f" per unit of {dataset['exposure']!r}" if dataset["exposure"] else ""
    return f"{kind} of {dataset['target']!r}{per}"


def metric(result: Values, config: Values) -> str:
    evaluation = result["evaluation"]
    name, direction = evaluation["metric"], "Higher" if evaluation["higher_is_better"] else "Lower"
    meaning = _METRICS.get(name, "scikit-learn's scorer of that name").format_map(config["dataset"])
    text = f"{name} is {meaning}. {direction} is better."
    test, dataset = evaluation["test"], result["dataset"]
    if test and test["skill_kept"] is not None:
        baseline = "the model of the covariates alone" if dataset["covariates"] else "a constant"
        skill = "a model's lead in concordance" if dataset["event"] else "the loss that a model saves"
        text = f"Skill is {skill} over {baseline}, and all features have 100% of it. {text}"
    if test and test["constant"] is not None and not dataset["covariates"]:
        guess = "one risk for all" if dataset["event"] else f"the training rows' {centre(dataset, config)}"
        text += f" The constant uses no feature: it predicts {guess}."
    return text


def paragraph(result: Values, config: Values) -> str:
    return " ".join(filter(None, [_selection(result), _testing(result, config), _roles(result["dataset"])]))


def constraints(result: Values, config: Values) -> str:
    """What the user laid down, which a reviewer must not take for findings."""
    dataset, sentences = config["dataset"], []
    caps = [result["method"]["max_features"]]
    if result["tuning"]:
        caps.append(config["tune"].get("max_features"))
    if cap := min(filter(None, caps), default=None):
        sentences.append(f"At most {counted(cap, 'feature')} could be kept.")
    if (budget := result["method"]["max_cost"]) is not None:
        sentences.append(f"The kept features could cost at most {number(budget)}.")
    if estimator := config["scorer"].get("python_object"):
        sentences.append(f"The scorer was {estimator}, which is not saved in the run folder.")
    if dataset.get("rows"):
        conditions = [
            f"{name!r} is one of {listing(values, MOST_NAMED)}" for name, values in dataset["rows"].items()
        ]
        sentences.append(f"Only rows are used where {' and '.join(conditions)}.")
    if covariates := result["dataset"]["covariates"]:
        sentences.append(
            f"Every model has the covariates {listing(covariates, MOST_NAMED)}, which are not judged."
        )
    if dataset.get("negative"):
        positive, negative = (listing(as_list(dataset[key]), MOST_NAMED) for key in ("positive", "negative"))
        sentences.append(
            f"The target sets {positive or 'its other label'} against {negative}, and rows with neither are unlabelled."
        )
    if dataset.get("keep"):
        sentences.append(f"Kept on request: {listing(dataset['keep'], MOST_NAMED)}.")
    if dataset.get("blocks"):
        sentences.append(
            f"Blocks, whose columns stay or go together: {listing(dataset['blocks'], MOST_NAMED)}."
        )
    return " ".join(filter(None, [*sentences, cost_text(result)]))


def split_table(result: Values) -> list[list[str]]:
    """A header, then a row for each split. Empty for a run that recorded none."""
    dataset = result["dataset"]
    names = {
        "selection": "Training" if result["check"] else "Selection",
        "holdout": "Holdout",
        "second": f"Second table, {dataset.get('second', {}).get('name')}",
    }
    rows = [{"split": names[split["name"]], **_cells(split, dataset)} for split in result["splits"]]
    header = list(dict.fromkeys(key for row in rows for key in row))
    return [header, *([row.get(key, "") for key in header] for row in rows)] if rows else []


def row_table(result: Values) -> list[list[str]]:
    """A header, then what became of each file's rows. Empty for a run that recorded none."""
    keys = ["rows", "used", "filtered", "unlabelled", "dropped"]
    rows = [[file["name"], *(f"{file[key]:,}" for key in keys)] for file in result["row_counts"]]
    return [["file", *keys], *rows] if rows else []


def _cells(split: Values, dataset: Values) -> dict[str, str]:
    cells = {key: number(split[key]) for key in ("rows", "events", "groups", "exposure") if key in split}
    counts = dict(zip(dataset["classes"], split.get("classes", ()), strict=False))
    if counts and dataset["task"] == "binary":
        positive = dataset["classes"][1]
        cells |= {
            f"events (class {positive})": f"{counts[positive]:,}",
            "rate": f"{counts[positive] / split['rows']:.1%}",
        }
    elif counts:
        shown = [f"{label}: {count:,}" for label, count in counts.items()]
        cells["classes"] = ", ".join(shown[:8]) + (", …" if len(shown) > 8 else "")
    if "mean" in split:
        cells["target per exposure" if "exposure" in split else "mean target"] = number(split["mean"])
    if "period" in split:
        cells["period"] = " to ".join(dict.fromkeys(split["period"]))
    return cells


def _selection(result: Values) -> str:
    if check := result["check"]:
        return f"The list comes from an earlier run of the selector {check['selector']}, and nothing was selected anew."
    text = f"The features were chosen by {Description(**result['method']).of(result['selector']['name'])}."
    if result["tuning"]:
        text += f" Its settings were the best of {counted(result['tuning']['trials'], 'trial')} by cross-validation."
    return text


def _testing(result: Values, config: Values) -> str:
    evaluation, dataset = result["evaluation"], result["dataset"]
    if not evaluation:
        return "No model was scored."
    test = evaluation["test"]
    learner = _LEARNERS[config["scorer"].get("name", "catboost")]
    models = f"One {learner} with the kept features and one with all features"
    if not test:
        return f"{models} were cross-validated on the rows that selection saw, which flatters them."
    if evaluation["method"] == "nested":
        opening = "A holdout could not decide, so the" if config["evaluation"]["method"] == "auto" else "The"
        return (
            f"{opening} whole selection was repeated inside each outer fold, and the final list was selected on all "
            f"rows. {models} were scored on each fold's other rows, {test['rows']:,} in all."
        )
    by_time = dataset["time"] and not (dataset["group"] and config["evaluation"]["split"] == "group")
    rows = (
        f"the {test['rows']:,} rows of {test['table']}"
        if "table" in test
        else f"{test['rows']:,} held-out rows"
    )
    how = " from the end of the period" if by_time else " drawn at random"
    if "table" in test:
        how = ""
    elif dataset.get("fold"):
        how = f", the last of the folds in {dataset['fold']!r}"
    unseen = "" if test.get("optimistic") else " Those took no part in selecting, tuning or stopping."
    return (
        f"{models} were trained on the {evaluation['selection_rows']:,} rows that selection saw, and scored on "
        f"{rows}{how}.{unseen} The 95% intervals cover the luck of the scored rows and not of the "
        "training."
    )


def _roles(dataset: Values) -> str:
    return " ".join(role.sentence.format(name) for role in ROLES if (name := dataset.get(role.name)))
