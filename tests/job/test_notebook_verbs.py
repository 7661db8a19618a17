"""What a newcomer types in a notebook."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import SMALL_MODELS, despite, small_frame, small_xy

import cbsel
from cbsel import InputError

LEAN = {"selector": "iv", "evaluation": "holdout", **SMALL_MODELS}
UNSCORED = {"selector": "iv", "evaluation": "none", "verbose": False}


@pytest.fixture(scope="module")
def run():
    return cbsel.run(small_frame(400).assign(fixed=1), "y", **LEAN)


@pytest.mark.parametrize(
    ("as_given", "name"),
    [(pd.Series, "y"), (pd.DataFrame, "y"), (np.array, "target"), (list, "target"), (pl.from_pandas, "y")],
)
def test_the_targets_values_give_what_its_name_gives(as_given, name):
    X, y = small_xy()
    by_name, by_values = cbsel.run(X.join(y), "y", **UNSCORED), cbsel.run(X, as_given(y), **UNSCORED)
    assert by_values.features.equals(by_name.features)
    assert by_values.result["dataset"]["target"] == name and "y" not in X


def test_a_target_made_from_a_column_replaces_it_and_a_nameless_one_replaces_none():
    frame = small_frame()
    assert "y" not in set(cbsel.run(frame, frame["y"] == "yes", **UNSCORED).features["feature"])
    other = frame.drop(columns="y").rename(columns={"strong": "target"})
    assert "target" in cbsel.run(other, frame["y"].to_numpy(), **UNSCORED).selected_features


def test_arrays_are_selected_and_predicted_and_a_shuffled_series_is_refused():
    X, y = small_xy(400)
    numbers = X[["noise", "strong"]].to_numpy()
    run = cbsel.run(numbers, y.to_numpy(), **LEAN)
    assert "x1" in run.selected_features and len(run.predict(numbers)) == 400
    assert run.transform(numbers).shape == (400, len(run.selected_features))
    with pytest.raises(InputError, match="index of y differs"):
        cbsel.run(X, y[::-1], **UNSCORED)


def test_explain_says_what_the_verb_says(run, cli):
    said = cli("explain", run.save("saved"), "kind").out
    assert run.explain("kind").split() == said.split() and repr(run.explain("kind")).startswith(
        "kind was kept."
    )
    with pytest.raises(InputError, match="The nearest are 'kind'"):
        run.explain("Kin")


def test_any_judged_column_has_a_picture_and_any_other_a_cause(run, tmp_path):
    assert run.plot().title in run._repr_html_() and "<svg" in run.plot()._repr_html_()
    loaded = cbsel.load_run(run.save(tmp_path))
    assert "colour" not in run.selected_features
    for name, level in (("kind", ">a<"), ("colour", ">blue<")):
        assert level in run.plot(name).html and level in loaded.plot(name).html
    for name, cause in (("fixed", "it was excluded"), ("y", "the run's target"), ("nothing", "No column")):
        with pytest.raises(InputError, match=cause):
            run.plot(name)


def test_a_date_is_drawn_by_its_parts_and_a_name_stays_text():
    frame = small_frame(300).assign(**{"<on>": pd.date_range("2021-01-01", periods=300)})
    drawn = cbsel.run(frame, "y", **UNSCORED).plot("<on>").html
    assert "&lt;on&gt; (weekday)" in drawn and "<on>" not in drawn


def test_runs_in_memory_compare_as_their_folders_do(run, tmp_path):
    other = cbsel.run(
        small_frame(400).assign(fixed=1), "y", **LEAN | {"selector": {"name": "iv", "max_features": 1}}
    )
    held, saved = (
        cbsel.compare(run, other),
        cbsel.compare([run.save(tmp_path / "a"), other.save(tmp_path / "b")]),
    )
    assert cbsel.compare is cbsel.load_sweep and held.answer == saved.answer
    pd.testing.assert_frame_equal(held.methods, saved.methods)
    assert "From run 1 to run 2, the list loses" in held._repr_html_()
    assert sorted(cbsel.compare(run, tmp_path / "b").jobs["n_features"]) == sorted(held.jobs["n_features"])


@pytest.mark.parametrize(
    ("call", "right"),
    [
        ("frame, 'y', drop=['twin']", "frame, 'y', dataset={'drop': ['twin']}"),
        ("X=X, y=y, random_state=1", "X, y, seed=1"),
        ("frame, 'y', selector='vif', threshold=3", "frame, 'y', selector={'name': 'vif', 'threshold': 3}"),
        (
            "X, y, max_features=2, groups=X['kind'], n_jobs=1",
            "X, y, selector={'max_features': 2}, dataset={'group': 'kind'}, compute={'n_jobs': 1}",
        ),
    ],
)
def test_a_wrong_keyword_gets_the_right_call(call, right):
    variables = dict(zip("Xy", small_xy(), strict=True)) | {"frame": small_frame(), "cbsel": cbsel}
    with pytest.raises(InputError) as refusal:
        eval(f"cbsel.run({call})", variables)
    assert str(refusal.value).endswith(f"Write: cbsel.run({right})")


@despite("No VIF for")
def test_options_are_found_in_the_projects_conf(cli):
    small_frame().to_csv("data.csv", index=False)
    files = {
        "dataset/mine": "name: mine\npath: data.csv\ntarget: y\ndrop: [noise]",
        "selector/strict": "name: iv\nmax_features: 1",
        # Another tool's, which no command here names.
        "evaluation/none": "[",
    }
    for name, text in files.items():
        Path("conf", name).parent.mkdir(parents=True)
        Path("conf", f"{name}.yaml").write_text(text, "utf-8")
    assert cli("dataset.path=data.csv", "dataset.target=y", "selector=iv", "evaluation=none").status == 0
    ran = cli("dataset=mine", "selector=strict", "evaluation.method=none")
    run = cbsel.run(dataset="mine", selector="strict", evaluation="none", verbose=False)
    assert len(run.selected_features) == 1 and run.selected_features == ran.result["selected_features"]
    assert run.result["excluded_features"] == ["noise"] and "mine" in cli("list").out
    assert "Did you mean 'mine'?" in cli("dataset=mien").err


def test_methods_that_share_no_table_get_no_order_but_their_lists_are_compared(run):
    later = cbsel.run(small_frame(400, seed=1), "y", **LEAN | {"selector": {"name": "iv", "max_features": 1}})
    compared = cbsel.compare(run, later)
    assert "have no order" in compared.answer and compared.methods["rank"].isna().all()
    assert "the list loses" in repr(compared) and "winner" not in compared._repr_html_()


@pytest.mark.parametrize("selector", ["iv", {"name": "fixed", "features": "*"}])
def test_the_report_lists_the_strongest_column_first_without_a_models_ranking(selector):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 3)), columns=["weak", "strong", "middling"])
    y = X @ [0.8, 2.5, 1.5] + rng.logistic(size=1000) > 0
    page = cbsel.run(X, y, selector=selector, evaluation="none", verbose=False)._repr_html_()
    assert re.findall(r'class="feature" title="(\w+)"', page)[:3] == ["strong", "middling", "weak"]
