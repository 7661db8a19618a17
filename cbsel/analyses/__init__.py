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
    """Run `calibration`, `interactions`, `oof` or `worth` on all the columns of `X`.

    The result has `text`, `summary` and `tables`. `settings` are the analysis's own.

    >>> X, y = demo_data(rows=300)
    >>> analyze("oof", X[["age", "debt_to_income"]], y).tables["oof"].shape
    (300, 3)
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
