"""`apply` and `replay` on tables whose layout cannot be detected."""

from pathlib import Path

import pandas as pd
from support import small_frame

FAST = ("selector=rfe", "selector.n_features_to_select=2", "evaluation=none")


def applied(cli, ran, *words):
    done = cli("apply", ran.folder, *words, "-o", "out.csv")
    assert done.status == 0, done.err
    return pd.read_csv("out.csv")


def test_whitespace_carries_over_to_another_file(run, cli):
    for name, rows in (("data.txt", 60), ("new.txt", 20)):
        Path(name).write_text(small_frame(rows).to_string(index=False), encoding="utf-8")
    ran = run(*FAST, "dataset.path=data.txt", "dataset.separator=whitespace")
    expected = small_frame(20).filter([*ran.result["selected_features"], "y"])
    pd.testing.assert_frame_equal(applied(cli, ran, "new.txt"), expected)
    assert applied(cli, ran, "data.csv", "--separator", "comma").shape == (240, 3)


def test_flags_say_that_a_file_is_transposed_or_has_no_header(run, cli):
    frame = small_frame(60).set_axis([f"column_{n}" for n in range(1, 7)], axis=1)
    frame.to_csv("data.csv", index=False)
    frame.to_csv("bare.csv", index=False, header=False)
    frame.rename(index="case {}".format).T.to_csv("turned.csv")
    ran = run(*FAST, "dataset.target=column_6")
    expected = frame[[*ran.result["selected_features"], "column_6"]]
    pd.testing.assert_frame_equal(applied(cli, ran, "bare.csv", "--header-row", 0), expected)
    pd.testing.assert_frame_equal(applied(cli, ran, "turned.csv", "--transpose"), expected)
    assert "--transpose" in cli("apply", ran.folder, "turned.csv", "-o", "out.csv").err

    ran = run(*FAST, "dataset.target=column_6", "dataset.path=turned.csv", "dataset.transpose=true")
    for words in (["turned.csv"], ["data.csv", "--no-transpose"]):
        pd.testing.assert_frame_equal(applied(cli, ran, *words), expected)


def test_a_folder_of_parquet_parts_is_swept_applied_and_replayed(run, cli):
    parts = Path("a,b.parquet")
    parts.mkdir()
    for number in range(2):
        small_frame(30, number).to_parquet(parts / f"part-{number}.parquet")
    ran = run(*FAST, f"dataset.path={parts}", "-m")
    ran.folder /= "0"
    assert applied(cli, ran, parts).shape == (60, 3)
    for source in (parts, "data.csv"):
        assert "inside the input" in cli("apply", ran.folder, source, "-o", parts / "out.parquet").err
    assert len(list(parts.iterdir())) == 2
    assert "identical" in cli("replay", ran.folder, "--data", parts.rename("moved.parquet")).out
