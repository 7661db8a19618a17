"""Small tables, and an engine whose answers are scripted."""

import json
import sys
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import pandas as pd
import pytest

import cbsel
from cbsel.core.errors import OutOfTime
from cbsel.core.plain import plain
from cbsel.datasets.arguments import table_from_frame
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.screening.hazards import screen
from cbsel.drift.outcomes import EarlierTarget
from cbsel.engine import Engine
from cbsel.engine.workers import LocalWorkers
from cbsel.job.stages.inputs import summary_of
from cbsel.records.result import Result
from cbsel.stats.samples import Sample

ROOT = Path(__file__).resolve().parents[1]
CBSEL = [sys.executable, "-m", "cbsel"]
QUICK = ("catboost.iterations=15", "scorer.iterations=20", "scorer.depth=3", "compute.n_jobs=1")
# The small table is strong enough for the audit to fit a model of its own, which the cache would then hold.
NO_AUDIT = "dataset.trusted=[strong,twin]"
QUICK_PARAMS = {"iterations": 15}


def despite(*messages):
    """Marks a test that meets these warnings on its way. Any other fails it."""
    return pytest.mark.filterwarnings(*(f"ignore:.*{text}:cbsel.CbselWarning" for text in messages))


def small_frame(rows=240, seed=0):
    """`strong`, `twin` and `kind` matter; `noise` and `colour` do not."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)).round(4), columns=["strong", "noise"])
    frame["twin"] = (frame["strong"] + 0.05 * rng.normal(size=rows)).round(4)
    frame["kind"] = rng.choice(["a", "b", "c"], rows)
    frame["colour"] = rng.choice(["red", "blue"], rows)
    logit = 3 * frame["strong"] + 4 * (frame["kind"] == "a") - 1.3
    frame["y"] = np.where(logit + rng.logistic(size=rows) > 0, "yes", "no")
    return frame


def small_xy(rows=240):
    frame = small_frame(rows)
    return frame.drop(columns="y"), frame["y"]


def table_of(names, rows=60, **roles):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, len(names))), columns=list(names))
    return table_from_frame(frame, np.arange(rows) % 2, **roles)


def load_and_screen(options, **keywords):
    dataset = load_dataset(options, **keywords)
    screen(dataset.table, dataset.table, folds=5)
    return dataset


def summary(dataset):
    return plain(summary_of(dataset, dataset.options.title))


def result_of(**fields):
    """A small run's result, with these keys of result.json in place of its own."""
    stored = json.loads((ROOT / "tests/compatibility/7b6a526/sweep/0/result.json").read_bytes())
    return msgspec.convert(_merged(stored, fields), Result)


def _merged(stored, changes):
    if not (isinstance(stored, dict) and isinstance(changes, dict)):
        return changes
    return stored | {key: _merged(stored.get(key), value) for key, value in changes.items()}


def quick_engine(**params):
    return Engine(LocalWorkers(1)).configured(QUICK_PARAMS | params)


class Scripted:
    """Workers that answer each fit with `script(fit)`, and run out of time after `budget` fits."""

    cores, are_remote = 1, False

    def __init__(self, script, budget=float("inf")):
        self.script, self.budget, self.fits = script, budget, []

    def open(self, store, deadline):
        waiting = deque()

        def take():
            key, fit = waiting.popleft()
            if len(self.fits) >= self.budget:
                return key, OutOfTime()
            self.fits.append(fit)
            answer = self.script(fit)
            if not isinstance(answer, dict | Exception):
                answer = {question: np.asarray(answer, dtype=float) for question in fit.ask}
            if isinstance(answer, dict):
                store(key, answer)
            return key, answer

        return SimpleNamespace(add=lambda fits: waiting.extend(fits.items()), next=take, close=waiting.clear)


def scripted_engine(script, **options):
    return Engine(Scripted(script, **options))


SMALL_MODELS = {
    "catboost": {"iterations": 20},
    "scorer": {"iterations": 40},
    "compute": {"n_jobs": 1},
    "verbose": False,
}


def select(frame, evaluation="none", selector="relevance", **dataset):
    return cbsel.run(frame, "y", selector=selector, dataset=dataset, evaluation=evaluation, **SMALL_MODELS)


def parts(run, status=None):
    """The names of the derived features."""
    derived = run.tables["derived"]
    return set(derived.loc[(derived["status"] == status) | (status is None), "column"])


def target_shift(earlier, later):
    return EarlierTarget.of(Sample.of(earlier)).shift_to(Sample.of(later))
