"""`cbsel.run`: Python's keywords become the config that the command line would compose."""

import datetime
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.settings import OBJECT
from cbsel.datasets.arguments import with_target
from cbsel.datasets.frames import as_pandas, has_names
from cbsel.job.config.instances import described, shared_settings, wired_copy
from cbsel.job.config.parsing import defaults
from cbsel.job.config.presets import own_file, preset, presets
from cbsel.job.context import Context
from cbsel.job.job import Job
from cbsel.job.observers import observing
from cbsel.job.right_call import naming_the_right_call
from cbsel.job.run import Run, files_of, perform
from cbsel.job.tracking import Tracked, is_tracked, track
from cbsel.judging.scorer_config import settings_of_estimator
from cbsel.records.folder import new_run_name
from cbsel.selectors.contract import Method
from cbsel.selectors.registry import registry

Group = str | Mapping[str, Any] | None


@naming_the_right_call
def run(
    data: Any = None,
    target: Any = None,
    *,
    selector: Group | Method = None,
    dataset: Group = None,
    correction: Group = None,
    catboost: Group = None,
    scorer: Any = None,
    tune: Group = None,
    evaluation: Group = None,
    analysis: str | Sequence[str] | None = None,
    calibration: Group = None,
    compute: Group = None,
    tracking: Group = None,
    seed: int | None = None,
    verbose: bool = True,
) -> Run:
    """Select among a table's columns, and test the selection on unseen rows, as the command line does.

    Use it when you want a verdict on the list, a report, or a model to predict with. It also takes dates, texts,
    covariates and survival targets, which a selector's own `fit` does not. Nothing is written to disk, unless
    `compute` names a `cache_dir`, `tune` a `storage`, or `tracking` is on.

    `dataset`, `correction`, `catboost`, `scorer`, `tune`, `evaluation`, `calibration`, `compute` and `tracking` are
    the groups of the config. Each takes an option's name, as in `tune="grid"`. Each also takes a dict of its keys,
    where `name` picks the option, as in `tune={"name": "tpe", "n_trials": 20}`. `cbsel list` shows the options.

    Parameters
    ----------
    data : pandas or Polars frame, array or path, optional
        The table. A frame's index is no column. Leave it out if `dataset` names a table or a `path`.
    target : str or array-like, optional
        The name of the column to predict, or its values. A Series takes the place of any column of its name. Without
        a target, only a selector such as "vif" can run, and nothing is scored.
    selector : str, dict or Selector, optional
        A name such as "relevance", a dict of settings with a `name`, or a selector object. The object itself is not
        fitted. Its shared parameters stand for their config keys, unless a keyword here sets those.
        None is "smallest".
    dataset : str or dict, optional
        How to read the table, and the roles of its columns, as in `{"group": "customer"}`. Its `test_path` gives a
        second table for the verdict, and may be a frame. The built-in tables are "demo", "breast_cancer" and
        "diabetes".
    correction : str or dict, optional
        The correction for testing many features, such as "bh" or "holm". By default the selector uses its own.
    catboost : str or dict, optional
        The parameters of the selector's models, as in "fast" or `{"depth": 4}`.
    scorer : str, dict or scikit-learn estimator, optional
        The model that judges the list and predicts: "default" for CatBoost, "lightgbm" or "linear". Your own
        estimator gets a frame, and must take any subset of the columns.
    tune : str or dict, optional
        A search over the selector's settings: "grid", "tpe" or "pareto". By default there is none.
    evaluation : str or dict, optional
        Where the verdict comes from. "holdout" tests on a fifth of the rows. "nested" repeats the selection in outer
        folds, and so tests every row. "auto", the default, uses the holdout where that decides, and otherwise the
        folds. "cv" gives only an optimistic score, and "none" no score.
    analysis : str or list of str, optional
        Any of "calibration", "interactions", "oof" and "worth". `analyze` describes them.
    calibration : dict, optional
        The settings of that analysis, as in `{"objective": "youden"}`.
    compute : str or dict, optional
        Cores, cache and time, as in `{"n_jobs": 4, "cache_dir": "fits", "max_seconds": 600}`, or "dask".
    tracking : str or dict, optional
        "mlflow" logs the run to MLflow.
    seed : int, optional
        The seed of every random choice. If not given, it is a selector object's `random_state`, or else 42.
    verbose : bool, default True
        Whether to show the progress and the time left. It does not silence warnings.

    Returns
    -------
    Run
        The list, the verdict and the details.

    Raises
    ------
    InputError
        For a mistake in the settings or the data.

    Warns
    -----
    CbselWarning
        For each doubt about the settings or the data.

    Examples
    --------
    >>> import cbsel
    >>> X, y = cbsel.demo_data(rows=600)
    >>> run = cbsel.run(
    ...     X, y, selector="iv", scorer={"iterations": 20}, evaluation="holdout", verbose=False
    ... )
    >>> "debt_to_income" in run.selected_features
    True
    >>> run.verdict.outcome in ("better", "as_good", "worse", "unclear")
    True
    """
    groups = {
        "dataset": dataset,
        "correction": correction,
        "catboost": catboost,
        "scorer": scorer,
        "tune": tune,
        "evaluation": evaluation,
        "calibration": calibration,
        "compute": compute,
        "tracking": tracking,
    }
    job = _job(data, target, selector, groups, analysis, seed)
    with observing(verbose) as observer:
        found = perform(job, Context(observer))
    if is_tracked(found.config):
        track(Tracked.of_run(new_run_name(), found._result, found.config, dict(files_of(found))))
    return found


def _job(
    data: Any, target: Any, selector: Any, groups: Mapping[str, Any], analysis: Any, seed: int | None
) -> Job:
    usual = defaults()
    usual["compute"]["cache_dir"] = None
    shared = shared_settings(selector) if isinstance(selector, Method) else {}
    estimator = groups["scorer"] if hasattr(groups["scorer"], "fit") else None
    groups = groups if estimator is None else {**groups, "scorer": None}
    values = {name: _group(name, given, usual[name], shared.get(name, {})) for name, given in groups.items()}
    if estimator is not None:
        values["scorer"] = settings_of_estimator(estimator)
    if values["compute"]["dry_run"]:
        raise InputError("compute.dry_run is for the command line. Remove it, or set compute.max_seconds.")
    is_file = isinstance(data, str | os.PathLike)
    frame = None if is_file or data is None else as_pandas(data)
    if np.ndim(target):
        if frame is None:
            raise InputError("With a file, target is the name of its column, and not the values.")
        frame, target = with_target(frame, target, data)
    values["dataset"] |= _table_keys(values["dataset"], data if is_file else None, target)
    seed = shared.get("seed", usual["seed"]) if seed is None else seed
    settings, instance = _selector(selector)
    later = None
    if has_names(values["dataset"]["test_path"]):
        later = as_pandas(values["dataset"]["test_path"])
        values["dataset"]["test_path"] = None
    config = _plain(values | {"selector": settings, "analysis": analysis, "seed": seed})
    return Job(config, frame, later, instance, estimator)


def _group(name: str, given: Group, usual: dict[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    keys = _keys(name, given)
    is_an_option = keys.get("name") in presets().get(name, ()) or own_file(name, keys.get("name"))
    is_a_title = name == "dataset" and isinstance(given, Mapping) and not is_an_option
    option = preset(name, keys.pop("name")) if "name" in keys and not is_a_title else {}
    return {**usual, **option, **shared, **keys}


def _keys(name: str, given: Any) -> dict[str, Any]:
    if isinstance(given, str):
        return {"name": given}
    if not isinstance(given, Mapping | None):
        raise InputError(f"{name} takes an option's name or a dict of settings; got {given!r}.")
    return dict(given or {})


def _table_keys(dataset: Mapping[str, Any], path: Any, target: Any) -> dict[str, Any]:
    given = {key: value for key, value in {"path": path, "target": target}.items() if value is not None}
    for key, value in given.items():
        if dataset[key] is not None and str(dataset[key]) != str(value):
            raise InputError(f"The {key} is given twice, as {value!r} and {dataset[key]!r}. Remove one.")
    return given


def _selector(given: Any) -> tuple[dict[str, Any], Method | None]:
    if not isinstance(given, Method):
        keys = {"name": "smallest"} | _keys("selector", given)
        if keys["name"] not in registry().selectors and own_file("selector", keys["name"]):
            return preset("selector", keys.pop("name")) | keys, None
        return keys, None
    if settings := described(given):
        return settings, None
    return {"name": given.name or type(given).__name__, OBJECT: repr(given)}, wired_copy(given)


def _plain(value: Any) -> Any:
    """In the types that YAML can save."""
    if isinstance(value, np.generic | np.ndarray | pd.Index | pd.Series):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | set | frozenset):
        return [_plain(item) for item in (sorted(value) if isinstance(value, set | frozenset) else value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if not isinstance(value, str | int | float | None):
        raise InputError(f"A config cannot hold {value!r}. Give text, numbers, lists and dicts.")
    return value
