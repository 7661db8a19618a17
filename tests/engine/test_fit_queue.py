import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from support import QUICK_PARAMS, quick_engine, scripted_engine, small_xy, table_of

import cbsel
from cbsel import CbselWarning, Engine, Fit, InputError, SelectionResult, Selector, StabilitySelection
from cbsel.core.findings import warn
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine.workers import LocalWorkers

TABLE = table_of("ab")


def engine_of(cores, script=lambda fit: [1, 1]):
    engine = scripted_engine(script)
    engine.workers.cores = cores
    return engine


def steps(engine, name, count, then=lambda: None):
    for step in range(count):
        engine.run([Fit(TABLE, ("gain",), params={"name": name, "step": step})], name)
    then()
    return name


@pytest.mark.parametrize(("cores", "order"), [(1, "aaabbc"), (8, "abcaba")])
def test_works_take_turns_only_where_there_are_cores_to_fill(cores, order):
    engine = engine_of(cores)
    works = [partial(steps, engine, name, count) for name, count in zip("abc", (3, 2, 1), strict=True)]
    assert engine.side_by_side(works) == ["a", "b", "c"]
    assert "".join(fit.params["name"] for fit in engine.workers.fits) == order


def test_works_within_works_share_the_queue_and_a_common_fit_runs_once():
    engine = engine_of(8)

    def outer(own):
        return engine.side_by_side([partial(steps, engine, name, 2) for name in (own, "s")])

    assert engine.side_by_side([partial(outer, "a"), partial(outer, "b")]) == [["a", "s"], ["b", "s"]]
    assert "".join(fit.params["name"] for fit in engine.workers.fits) == "asbasb"
    assert engine.counts.fits["selector"] == {"run": 6, "cached": 0}


def test_warnings_and_progress_come_as_if_the_works_ran_in_turn():
    labels = []
    engine = replace(engine_of(8), progress=lambda label, ended, left: labels.append(label))
    lengths = {"slow": 3, "quick": 1, "slowest": 5}
    with pytest.warns(CbselWarning) as caught:
        engine.side_by_side(
            [partial(steps, engine, n, k, partial(warn, "note", n)) for n, k in lengths.items()]
        )
    assert [str(warning.message) for warning in caught] == list(lengths)
    assert labels == sorted(labels) and set(labels) == {"slow", "slowest"}


def test_the_first_works_error_wins_and_the_later_works_are_ended():
    engine, ended = engine_of(8), []

    def fail(message):
        raise InputError(message)

    def endless():
        try:
            steps(engine, "c", 10**6)
        finally:
            ended.append("c")

    def holder():
        return engine.side_by_side([endless])

    late, early = (partial(steps, engine, n, k, partial(fail, n)) for n, k in (("a", 3), ("b", 1)))
    shown = warnings.showwarning
    with pytest.raises(InputError, match=r"^a$"):
        engine.side_by_side([late, early, holder])
    assert ended == ["c"] and len(engine.workers.fits) < 10 and warnings.showwarning is shown


@dataclass(eq=False, repr=False)
class NoteTaker(Selector):
    """Keeps `a` only if its note survives a fit, and a fit of an engine of its own."""

    def select(self, table, engine):
        self.note = table.digest
        engine.run([Fit(table, ("gain",), seed) for seed in range(2)])
        Engine(LocalWorkers(1)).configured(QUICK_PARAMS).run([Fit(table, ("gain",))])
        status = ["selected" if self.note == table.digest else "rejected", "rejected"]
        return SelectionResult.from_columns(table, {"status": status, "reason": "Noted."})


def test_a_plugin_may_keep_notes_and_have_an_engine_of_its_own():
    engine = Engine(LocalWorkers(2)).configured(QUICK_PARAMS)
    result = StabilitySelection(NoteTaker(), n_subsamples=4).run(TABLE, engine)
    assert result.by_feature()["frequency"].tolist() == [1, 0]


def test_a_nested_study_is_the_same_on_any_number_of_workers(monkeypatch):
    X, y = small_xy()
    monkeypatch.setattr("cbsel.engine.workers.joblib.cpu_count", lambda: 2)
    one, two = (
        cbsel.run(
            X.assign(y=y),
            "y",
            selector="rfe",
            tune={"method": "tpe", "n_trials": 4, "batch_size": 3},
            evaluation={"method": "nested", "folds": 4},
            catboost=QUICK_PARAMS,
            scorer={"iterations": 10},
            compute={"n_jobs": cores},
            verbose=False,
        )
        for cores in (1, 2)
    )
    for key in ("selected_features", "evaluation", "tuning", "fits", "warnings"):
        assert one.result[key] == two.result[key]
    assert one.tables["trials"].equals(two.tables["trials"])


def test_an_engine_works_after_an_error_left_fits_running():
    engine, table = Engine(LocalWorkers(1)).configured(QUICK_PARAMS), table_from_frame(*small_xy())
    fits = [Fit(table, ("gain",), seed) for seed in range(3)]
    with pytest.raises(ZeroDivisionError):
        replace(engine, progress=lambda label, ended, left: 1 / (1 - ended)).run(fits)
    for found, expected in zip(engine.run(fits), quick_engine().run(fits), strict=True):
        np.testing.assert_array_equal(found["gain"], expected["gain"])
