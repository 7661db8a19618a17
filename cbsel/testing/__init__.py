"""A conformance check for selector plugins."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from cbsel.core.errors import CbselWarning
from cbsel.core.findings import unheard
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine import Engine
from cbsel.engine.workers import LocalWorkers
from cbsel.selectors.base import Selector
from cbsel.table.selection import SelectionResult
from cbsel.table.table import Table

__all__ = ["CbselWarning", "check_selector"]

ROWS = 120
QUICK_PARAMS = {"iterations": 8, "depth": 3, "learning_rate": 0.3}


def check_selector(selector: Selector) -> None:
    """Check that a selector keeps the contract. Call it in a plugin's tests.

    It runs the selector on small binary, multiclass and regression tables. Between them they have categories, missing
    values, weights, groups and time. So the selector has to take all three kinds of target. These are the rules:

    - Each feature gets one status and a reason, and the features of `table.keep` are selected.
    - `select` changes neither the table nor the parameters.
    - The result is the same on a second run, with more workers, and with the columns reversed.
    - A second run asks for the same fits.
    - The parameters survive cloning and pickling.
    - Plots name columns of their tables, and `search_space` names parameters.

    Parameters
    ----------
    selector : Selector
        An instance, with settings that make it quick. Its class must be importable, so that it can be pickled.

    Raises
    ------
    AssertionError
        Names the first rule that is broken. An error of the selector's own passes through as it is.

    Examples
    --------
    >>> from cbsel import CatBoostRFE
    >>> from cbsel.testing import check_selector
    >>> check_selector(CatBoostRFE(step=0.5))
    """
    _require(isinstance(selector, Selector), "Pass an instance of a subclass of cbsel.Selector.")
    X, targets = _problems()
    before = repr(selector.get_params())
    with unheard():
        for y in targets:
            _run(selector, table_from_frame(X, y))
        order = np.arange(ROWS)
        _run(selector, table_from_frame(X, targets[0], sample_weight=1 + order % 3, groups=order // 4))
        _run(selector, table_from_frame(X, targets[0], time=order))
        _run(selector, table_from_frame(X[["signal"]], targets[0]))
        kept = _run(selector, table_from_frame(X, targets[0], keep=["noise"]))
        _require("noise" in kept.selected_features, "A feature in table.keep must be selected.")
        _check_repeatable(selector, X, targets[0])
        _require(repr(selector.get_params()) == before, "select must not change the selector's parameters.")
    copy = pickle.loads(pickle.dumps(clone(selector)))
    _require(repr(copy.get_params()) == before, "The parameters must survive cloning and pickling.")
    space = selector.search_space(table_from_frame(X, targets[0]))
    known = {name for part in selector.walk() for name in part.settings()}
    _require(all(key.rpartition(".")[2] in known for key in space), "search_space must name its parameters.")


def _check_repeatable(selector: Selector, X: pd.DataFrame, y: pd.Series) -> None:
    engine, table = _engine(1), table_from_frame(X, y)
    first = _run(selector, table, engine).by_feature()
    fits = dict(engine.counts.fits["selector"])
    variants = {
        "on a second run": _run(selector, table, engine),
        "with more workers": _run(clone(selector), table, _engine(2)),
        "with the columns reversed": _run(selector, table_from_frame(X.iloc[:, ::-1], y)),
    }
    _require(
        engine.counts.fits["selector"] == fits, "A second run must ask for the same fits. Use engine.seed."
    )
    for variant, result in variants.items():
        _require(
            result.by_feature().loc[first.index].equals(first), f"The result must be the same {variant}."
        )


def _run(selector: Selector, table: Table, engine: Engine | None = None) -> SelectionResult:
    before = replace(table, _column_digests={}).digest
    result = selector.run(table, engine or _engine(None))
    _require(replace(table, _column_digests={}).digest == before, "select must not change the table.")
    listed = result.selected_features + result.tentative_features + result.rejected_features
    _require(sorted(listed) == list(table.features), "Each feature must have exactly one status.")
    reasons = result.metrics["reason"]
    _require(all(isinstance(text, str) and text for text in reasons), "Each feature must have a reason.")
    for plot in result.plots:
        frame = result.tables.get(plot.table, pd.DataFrame()) if plot.table else result.metrics
        drawn = {plot.x, plot.y, plot.series, plot.label, *(plot.interval or ()), *(plot.band or ())} - {None}
        if plot.kind == "histograms":
            drawn = {plot.y, f"{plot.x}_1", f"{plot.series}_1"}
        _require(drawn <= set(frame), f"The plot {plot.title!r} must name columns of its table.")
    return result


def _engine(cores: int | None) -> Engine:
    return Engine(LocalWorkers(cores)).configured(QUICK_PARAMS)


def _problems() -> tuple[pd.DataFrame, list[pd.Series]]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["signal", "noise", "gaps"])
    X["gaps"] = X["gaps"].mask(rng.random(ROWS) < 0.2)
    X["kind ${x}"] = pd.Series(rng.choice(["a", "b", "c"], ROWS)).mask(rng.random(ROWS) < 0.1)
    y = 2 * X["signal"] + rng.normal(size=ROWS)
    return X, [y > 0, pd.qcut(y, 3, labels=["low", "middle", "high"]), y]


def _require(condition: bool, rule: str) -> None:
    if not condition:
        raise AssertionError(rule)
