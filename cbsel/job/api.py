"""`cbsel.run`: Python's keywords become the config that the command line would compose."""

import datetime
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.settings import OBJECT
from cbsel.datasets.frames import as_pandas, has_names
from cbsel.job.config.instances import described, shared_settings, wired_copy
from cbsel.job.config.parsing import defaults
from cbsel.job.config.presets import preset, presets
from cbsel.job.context import Context
from cbsel.job.job import Job
from cbsel.job.observers import observing
from cbsel.job.run import Run, perform
from cbsel.job.tracking import Tracked, is_tracked, track
from cbsel.judging.scorer_config import settings_of_estimator
from cbsel.records.folder import FEATURES, REPORT, RESULT, csv_text, new_run_name, result_text
from cbsel.report.run_page import run_page
from cbsel.selectors.base import Selector

Group = str | Mapping[str, Any] | None


def run(
    data: Any = None,
    target: str | None = None,
    *,
    selector: Group | Selector = None,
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

    Nothing is written to disk, unless `compute` names a `cache_dir` or the result is saved.

    Parameters
    ----------
    data : a pandas or Polars frame, or the path of a file. Leave it out for a built-in `dataset`.
    target : the name of the column to predict.
    selector : a name such as "boruta" (the default), a dict of settings with a `name`, or a selector object.
    dataset, correction, catboost, scorer, tune, evaluation, calibration, compute, tracking : the config groups.
        Each takes an option's name, as in `tune="grid"`, or a dict of its keys, where `name` picks the option.
        `dataset`'s `test_path` may be a frame. `scorer` may be a scikit-learn estimator, which gets the kept
        columns as a frame.
    analysis : any of "calibration", "interactions", "oof" and "worth".
    seed : the seed of every random choice; 42 if not given.
    verbose : whether to show progress and the time left. Warnings are `CbselWarning`s either way.

    >>> X, y = demo_data(rows=300)
    >>> found = run(X.join(y), y.name, selector=CatBoostVIF(model="linear"), evaluation="none", verbose=False)
    >>> found.verdict.outcome, set(found.selected_features) < set(X)
    ('not_tested', True)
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
        page = run_page(found._result, found.features, found.tables, found.config)
        files = {REPORT: page, RESULT: result_text(found._result), FEATURES: csv_text(found.features)}
        track(Tracked.of_run(new_run_name(), found._result, found.config, files))
    return found


def _job(
    data: Any, target: Any, selector: Any, groups: Mapping[str, Any], analysis: Any, seed: int | None
) -> Job:
    usual = defaults()
    usual["compute"]["cache_dir"] = None
    shared = shared_settings(selector) if isinstance(selector, Selector) else {}
    estimator = groups["scorer"] if hasattr(groups["scorer"], "fit") else None
    groups = groups if estimator is None else {**groups, "scorer": None}
    values = {name: _group(name, given, usual[name], shared.get(name, {})) for name, given in groups.items()}
    if estimator is not None:
        values["scorer"] = settings_of_estimator(estimator)
    if values["compute"]["dry_run"]:
        raise InputError("compute.dry_run is for the command line. Remove it, or set compute.max_seconds.")
    is_file = isinstance(data, str | os.PathLike)
    values["dataset"] |= _table_keys(values["dataset"], data if is_file else None, target)
    seed = shared.get("seed", usual["seed"]) if seed is None else seed
    settings, instance = _selector(selector)
    frame = None if is_file or data is None else as_pandas(data)
    later = None
    if has_names(values["dataset"]["test_path"]):
        later = as_pandas(values["dataset"]["test_path"])
        values["dataset"]["test_path"] = None
    config = _plain(values | {"selector": settings, "analysis": analysis, "seed": seed})
    return Job(config, frame, later, instance, estimator)


def _group(name: str, given: Group, usual: dict[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    keys = _keys(name, given)
    is_a_title = name == "dataset" and isinstance(given, Mapping) and keys.get("name") not in presets()[name]
    option = preset(name, keys.pop("name")) if "name" in keys and not is_a_title else {}
    return {**usual, **option, **shared, **keys}


def _keys(name: str, given: Any) -> dict[str, Any]:
    if isinstance(given, str):
        return {"name": given}
    if not isinstance(given, Mapping | None):
        raise InputError(f"{name} takes an option's name or a dict of settings; got {given!r}.")
    return dict(given or {})


def _table_keys(dataset: Mapping[str, Any], path: Any, target: Any) -> dict[str, Any]:
    if np.ndim(target):
        raise InputError('target is the name of a column. Put y in the table: cbsel.run(X.assign(y=y), "y").')
    given = {key: value for key, value in {"path": path, "target": target}.items() if value is not None}
    for key, value in given.items():
        if dataset[key] is not None and str(dataset[key]) != str(value):
            raise InputError(f"The {key} is given twice, as {value!r} and {dataset[key]!r}. Remove one.")
    return given


def _selector(given: Any) -> tuple[dict[str, Any], Selector | None]:
    if not isinstance(given, Selector):
        return {"name": "smallest"} | _keys("selector", given), None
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
