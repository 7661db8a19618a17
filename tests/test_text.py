"""Free text as a column to keep or drop."""

import numpy as np
import pandas as pd
import pytest
from support import SMALL_MODELS, parts, select

import cbsel


def reviews(rows=500, good=("fine", "rich"), bad=("flat", "sour"), space=" ", seed=0):
    rng = np.random.default_rng(seed)
    words = rng.choice([*good, *bad, *(f"w{k}" for k in range(60))], (rows, 12))
    score = np.isin(words, good).sum(axis=1) - np.isin(words, bad).sum(axis=1)
    texts = {
        "note": [space.join(row) for row in words],
        "other": [" ".join(row) for row in rng.permutation(words)],
    }
    return pd.DataFrame(texts).assign(noise=rng.normal(size=rows), y=score + rng.normal(size=rows))


@pytest.mark.parametrize(
    "script",
    [
        {},
        {"good": "❤✅", "bad": "❌⬇"},
        {"good": "好美", "bad": "差苦", "space": ""},
        {"good": ("अच्छा", "मीठा"), "bad": ("बुरा", "फीका")},
    ],
)
def test_a_text_is_kept_whole_and_an_unrelated_one_is_dropped(tmp_path, script):
    script = {key: tuple(value) if key != "space" else value for key, value in script.items()}
    frame, new = reviews(**script), reviews(seed=1, **script)
    frame.loc[:9, "note"] = [None, ""] * 5
    run = select(frame, "holdout", text=["note", "other"])
    assert run.selected_features == ["note"] and run.result["rejected_features"] == ["other", "noise"]
    predicted = cbsel.load_run(run.save(tmp_path)).predict(new)["prediction"]
    assert predicted.corr(new["y"]) > 0.5
    assert run.estimator().fit(frame, frame["y"]).predict(new) == pytest.approx(predicted)
    assert run.check(new, verbose=False).result["drift"]["kept"] == []


def test_no_unseen_row_teaches_the_words():
    """With a word for each pair of rows, a model that saw a row would know its target."""
    frame = reviews().assign(part=np.arange(500) // 100)
    frame["note"] += [f" pair{row // 2}" for row in range(500)]
    changed = frame.assign(y=frame["y"].where(frame["part"] < 4, 9.0 - frame["y"]))
    keys = {
        "dataset": {"text": "note", "fold": "part", "drop": "other"},
        "evaluation": "holdout",
        "analysis": "oof",
    }
    first, second = (
        cbsel.run(own, "y", selector="relevance", **keys, **SMALL_MODELS) for own in (frame, changed)
    )
    assert first.tables["oof"].equals(second.tables["oof"]) and first.features.equals(second.features)


def test_a_text_scores_each_of_many_classes_and_has_one_row():
    frame = reviews()
    run = select(frame.assign(y=pd.qcut(frame["y"], 3, labels=["low", "middle", "high"])), text="note")
    assert run.selected_features == ["note"] and len(parts(run, "selected")) == 3
    assert "dataset.text" in run.features.set_index("feature").at["other", "reason"]


def test_a_text_is_judged_by_what_it_adds_to_the_covariates():
    frame = reviews().assign(old=np.random.default_rng(1).normal(size=500))
    run = select(
        frame.assign(y=frame["y"] + 30 * frame["old"]),
        text="note",
        drop="other",
        covariates="old",
        trusted="old",
    )
    assert run.selected_features == ["note"]
    assert (
        run.features.set_index("feature")
        .at["noise", "reason"]
        .startswith("Adds nothing clear to the covariates")
    )


def notes(seed, effect):
    """400 notes of common and rare words. Half say `late`, which moves the log-odds by `effect`."""
    rng = np.random.default_rng(seed)
    is_late = rng.random(400) < 0.5
    words = rng.zipf(1.2, (400, 20)) % 2000
    note = [
        " ".join(f"w{word}" for word in row) + " late" * late
        for row, late in zip(words, is_late.tolist(), strict=True)
    ]
    frame = pd.DataFrame({"note": note, "a": rng.normal(size=400)})
    return frame.assign(y=frame["a"] + effect * (is_late - 0.5) + rng.logistic(size=400) > 0)


def test_a_plain_word_is_found_on_a_few_hundred_rows_and_an_idle_one_is_not():
    def times_kept(effect):
        return sum("note" in select(notes(seed, effect), text="note").selected_features for seed in range(8))

    assert (times_kept(2), times_kept(0)) == (8, 0)
