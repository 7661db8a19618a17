"""For a reader who did not make the run: its rows, its method and its metric, in words."""

from collections.abc import Mapping
from typing import Any

from cbsel.core.wording import counted, listing, number
from cbsel.datasets.names import as_list
from cbsel.datasets.options import condition_text
from cbsel.records.data import DatasetSummary
from cbsel.records.evaluation import Evaluation
from cbsel.records.result import Result
from cbsel.report.response import constant_text, skill_text, split_cells, unjudged_text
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
_LEARNERS = {
    "catboost": "CatBoost model",
    "lightgbm": "LightGBM model",
    "linear": "regularised linear model",
    "estimator": "model by your own estimator",
}
MOST_NAMED = 20


def title(result: Result) -> str:
    dataset = result.dataset
    target = f" for {dataset.target}" if dataset.target else ""
    if result.check and dataset.second:
        return f"The features{target} from {dataset.name}, checked on {dataset.second.name}"
    return f"Feature selection{target} in {dataset.name}"


def metric(evaluation: Evaluation, dataset: DatasetSummary, config: Values) -> str:
    name, direction = evaluation.metric, "Higher" if evaluation.higher_is_better else "Lower"
    meaning = _METRICS.get(name, "scikit-learn's scorer of that name").format_map(config["dataset"])
    sentences, test = [f"{name} is {meaning}. {direction} is better."], evaluation.test
    if test and test.skill_kept is not None:
        sentences.insert(0, skill_text(dataset))
    if test and test.constant is not None:
        sentences.append(constant_text(dataset, config))
    return " ".join(filter(None, sentences))


def paragraph(result: Result, config: Values) -> str:
    return " ".join(
        filter(None, [_selection(result), _testing(result, config), _roles(result.dataset), _gap(config)])
    )


def audit(result: Result) -> str:
    """Silence would read as a clean bill."""
    if result.audited_rows is None:
        return ""
    found = counted(len(result.suspects), "suspect") if result.suspects else "no suspect"
    return (
        f"The leak audit looked at {result.audited_rows:,} rows and named {found}. It cannot know when a value became "
        "known, so a leak that looks like an ordinary strong column passes. Ask of each kept column whether you have "
        "it at prediction time."
    )


def constraints(result: Result, config: Values) -> str:
    """What the user laid down, which a reviewer must not take for findings."""
    keys, sentences = config["dataset"], []
    caps = [result.method.max_features]
    if result.tuning:
        caps.append(config["tune"].get("max_features"))
    if cap := min(filter(None, caps), default=None):
        sentences.append(f"At most {counted(cap, 'feature')} could be kept.")
    if (budget := result.method.max_cost) is not None:
        sentences.append(f"The kept features could cost at most {number(budget)}.")
    if estimator := config["scorer"].get("python_object"):
        sentences.append(f"The scorer was {estimator}, which is not saved in the run folder.")
    if keys.get("rows"):
        conditions = [condition_text(name, wanted) for name, wanted in keys["rows"].items()]
        sentences.append(f"Only rows are used where {' and '.join(conditions)}.")
    sentences.append(unjudged_text(result.dataset))
    if keys.get("negative"):
        positive, negative = (listing(as_list(keys[side]), MOST_NAMED) for side in ("positive", "negative"))
        sentences.append(
            f"The target sets {positive or 'its other label'} against {negative}, and rows with neither are unlabelled."
        )
    if keys.get("keep"):
        sentences.append(f"Kept on request: {listing(keys['keep'], MOST_NAMED)}.")
    if keys.get("blocks"):
        sentences.append(f"Blocks, whose columns stay or go together: {listing(keys['blocks'], MOST_NAMED)}.")
    return " ".join(filter(None, [*sentences, cost_text(result)]))


def split_table(result: Result) -> list[list[str]]:
    """A header, then a row for each split. Empty for a run that recorded none."""
    dataset = result.dataset
    names = {
        "selection": "Selection",
        "holdout": "Holdout",
        "second": f"Second table, {dataset.second and dataset.second.name}",
    }
    rows = [{"split": names[split.name], **split_cells(split, dataset)} for split in result.splits]
    header = list(dict.fromkeys(key for row in rows for key in row))
    return [header, *([row.get(key, "") for key in header] for row in rows)] if rows else []


def row_table(result: Result) -> list[list[str]]:
    """A header, then what became of each file's rows. Empty for a run that recorded none."""
    keys = ["rows", "used", "filtered", "unlabelled", "dropped"]
    keys += ["not_sampled"] * any(file.not_sampled for file in result.row_counts)
    rows = [[file.name, *(f"{getattr(file, key):,}" for key in keys)] for file in result.row_counts]
    return [["file", *(key.replace("_", " ") for key in keys)], *rows] if rows else []


def sampling(result: Result, config: Values) -> str:
    dataset, sentences = result.dataset, []
    if result.row_counts and result.row_counts[0].not_sampled:
        units = f"whole groups of {dataset.group!r}" if dataset.group else "rows"
        sentences.append(
            f"The table is longer than dataset.max_rows={config['dataset']['max_rows']}, so it was sampled as it was "
            f"read: {units}, with any rare class spared and weighted back. "
            "The scores and the predictions speak for all of it."
        )
    if result.working_rows:
        sentences.append(
            f"The selection and the verdict needed {result.working_rows:,} of the {dataset.rows:,} rows that were held."
        )
    return " ".join(sentences)


def _selection(result: Result) -> str:
    if check := result.check:
        text = f"The list comes from an earlier run of the selector {check.selector}, and nothing was selected anew."
        if check.max_psi is not None:
            text += f" A sure shift of the scores fails the check from a PSI of {check.max_psi:g}."
        return text + (
            f" Drift in {listing(check.ignored, MOST_NAMED)} does not fail it." if check.ignored else ""
        )
    text = f"The features were chosen by {result.method.of(result.selector['name'])}."
    if result.changes:
        text += (
            " It started from the list in use, and changed that only where a fresh list was surely better."
        )
    if result.tuning:
        text += (
            f" Its settings were the best of {counted(result.tuning.trials, 'trial')} by cross-validation."
        )
    return text


def _testing(result: Result, config: Values) -> str:
    evaluation, dataset = result.evaluation, result.dataset
    if not evaluation:
        return "No model was scored."
    test = evaluation.test
    learner = _LEARNERS[config["scorer"].get("name", "catboost")]
    models = f"One {learner} with the kept features and one with all features"
    if test and result.check:
        beside = (
            " So was one with all features, trained on the run's own table." if test.all is not None else ""
        )
        return f"The run's own {learner} was scored on the {test.rows:,} rows of {test.table}.{beside}"
    if not test:
        return f"{models} were cross-validated on the rows that selection saw, which flatters them."
    # The rows that test each size then choose among them too.
    chose_the_size = (
        result.selector["name"] == "smallest"
        and config["evaluation"]["method"] == "auto"
        and not (result.tuning or result.check or result.changes)
    )
    if evaluation.method == "nested" and chose_the_size:
        return (
            f"Each outer fold ranked the columns, and one {learner} for each size was scored on its other rows, "
            f"{test.rows:,} in all. Those scores chose the size, and the final list was ranked on all rows."
        )
    if evaluation.method == "nested":
        opening = (
            "A holdout could not decide, so the"
            if config["evaluation"]["method"] == "auto" and not result.changes
            else "The"
        )
        return (
            f"{opening} whole selection was repeated inside each outer fold, and the final list was selected on all "
            f"rows. {models} were scored on each fold's other rows, {test.rows:,} in all."
        )
    by_time = dataset.time and not (dataset.group and config["evaluation"]["split"] == "group")
    rows = f"the {test.rows:,} rows of {test.table}" if test.table else f"{test.rows:,} held-out rows"
    how = " from the end of the period" if by_time else " drawn at random"
    if test.table:
        how = ""
    elif dataset.fold:
        how = f", the last of the folds in {dataset.fold!r}"
    unseen = "" if test.optimistic else " Those took no part in selecting, tuning or stopping."
    if chose_the_size and not test.table and config["evaluation"].get("every_row") is not False:
        unseen = " Those tested each size in turn, and took no part in ranking or stopping."
    return (
        f"{models} were trained on the {evaluation.selection_rows:,} rows that selection saw, and scored on "
        f"{rows}{how}.{unseen} The 95% intervals cover the luck of the scored rows and not of the "
        "training."
    )


def _roles(dataset: DatasetSummary) -> str:
    return " ".join(role.sentence.format(name) for role, name in dataset.roles.items())


def _gap(config: Values) -> str:
    gap = config["evaluation"].get("gap")
    return "" if gap is None else f"Rows within {gap} before a test period trained nothing for it."
