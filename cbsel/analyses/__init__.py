"""Analyses of a selected set. They select nothing."""

from collections.abc import Mapping
from typing import Any

from cbsel.analyses.base import Analysis, AnalysisResult, Subject
from cbsel.analyses.calibration import Calibration
from cbsel.analyses.interactions import Interactions
from cbsel.analyses.oof import OutOfFold
from cbsel.analyses.worth import Worth
from cbsel.core.errors import InputError
from cbsel.core.settings import from_mapping
from cbsel.core.wording import suggestion
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine import Engine
from cbsel.engine.engine import DEFAULT_SEED
from cbsel.engine.learners.catboost.params import SCORER_PARAMS
from cbsel.engine.workers import LocalWorkers
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import metric_for
from cbsel.response.choice import implied_task
from cbsel.table.copies import with_repeated_rows

ANALYSES: dict[str, type[Analysis]] = {
    kind.name: kind for kind in (Calibration, Interactions, OutOfFold, Worth)
}


def build_analysis(name: object, settings: Mapping[str, Any]) -> Analysis:
    if not isinstance(name, str) or name not in ANALYSES:
        raise InputError(f"{name!r} is not an analysis. {suggestion(name, ANALYSES)}")
    return from_mapping(ANALYSES[name], settings, f"{name}.")


def analyze(
    name: str,
    X: Any,
    y: Any,
    *,
    cat_features: Any = None,
    task_type: str = "auto",
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    folds: int = 5,
    catboost_params: Mapping[str, Any] | None = None,
    random_state: int = DEFAULT_SEED,
    n_jobs: int | None = None,
    **settings: Any,
) -> AnalysisResult:
    """Run one analysis of a CatBoost model on all the columns of `X`. It selects nothing.

    Use it on the columns that a selector kept. If these rows chose the columns, the scores are optimistic. For an
    analysis on a holdout, give `analysis` to `cbsel.run`.

    Parameters
    ----------
    name : {"calibration", "interactions", "oof", "worth"}
        Each gives a table of its own name.

        - "calibration": Brier scores before and after sigmoid and isotonic calibration. It needs classes. With two,
          it also finds the best decision threshold. Its other tables include `reliability` and `calibration_map`.
        - "interactions": pairs of columns, ranked by CatBoost's interaction strength. It tests nothing.
        - "oof": an out-of-fold prediction for each row, with its fold. Rows are numbered from 1.
        - "worth": the score that is lost when the model is trained without each column, with a 95% interval.
          Columns that cover for each other each look worthless.
    X : pandas or Polars frame, or array of shape (n_samples, n_features)
        The features. Values may be missing.
    y : array-like of shape (n_samples,)
        Class labels or numbers.
    cat_features : list of str or int, optional
        Numeric columns to read as categories, by name or position.
    task_type : {"auto", "classification", "binary", "multiclass", "regression"}, default "auto"
        The kind of target.
    sample_weight : array-like of shape (n_samples,), optional
        Row weights of zero or more.
    groups : array-like of shape (n_samples,), optional
        Each row's entity, such as a customer. No fold parts a group.
    time : array-like of shape (n_samples,), optional
        Each row's date, or a number. Folds then train on earlier rows, so the earliest rows get no prediction.
    folds : int, default 5
        The number of folds.
    catboost_params : dict, optional
        CatBoost parameters, added to the scorer's defaults.
    random_state : int, default 42
        The seed.
    n_jobs : int, optional
        Cores to use. None is all, and -2 all but one.
    **settings
        Only "calibration" has any. `objective` is what its threshold optimises: "f1" (the default), "youden" or
        "cost". For "cost", give `false_positive_cost` and `false_negative_cost`, which are 1 by default.

    Returns
    -------
    AnalysisResult
        The finding as `text`, its figures in `summary`, and the details in `tables`.

    Raises
    ------
    InputError
        If the name or a setting is unknown, or the analysis does not suit the target.

    Examples
    --------
    >>> from cbsel import analyze, demo_data
    >>> X, y = demo_data(rows=300)
    >>> found = analyze("oof", X[["age", "debt_to_income"]], y, folds=2, catboost_params={"iterations": 10})
    >>> list(found.tables["oof"])
    ['row', 'fold', 'prediction']
    """
    analysis = build_analysis(name, settings)
    roles = {"sample_weight": sample_weight, "groups": groups, "time": time}
    task = implied_task(task_type, catboost_params)
    table = with_repeated_rows(table_from_frame(X, y, task=task, cat_features=cat_features, **roles), "auto")
    analysis.check(table)
    engine = Engine(LocalWorkers(n_jobs), params=SCORER_PARAMS).configured(catboost_params, random_state)
    engine.check_params(table)
    scorer = Scorer(engine, metric_for(table, None, "metric"), folds)
    return analysis.run(Subject(table, scorer, None, len(table.columns[table.features[0]].values)))
