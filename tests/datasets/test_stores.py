"""Tables in folders, Delta logs, databases and object stores; samples of long ones; and rows that stream."""

import json
import os
import socket
import sqlite3
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import create_engine, make_url
from support import QUICK, SMALL_MODELS, small_frame

import cbsel
from cbsel import InputError
from cbsel.core.findings import unheard
from cbsel.datasets.files import delimited, text
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.opening import open_table
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.stores import batches, lakes
from cbsel.datasets.stores.sampling import content_keys
from cbsel.job.stages import working_rows

LEAN = ("dataset.target=y", "selector=iv", "evaluation=holdout", *QUICK)


@pytest.fixture(autouse=True)
def in_small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for module, name, size in (
        (batches, "CELLS_PER_BATCH", 600),
        (lakes, "ROWS_PER_READ", 100),
        (delimited, "BLOCK_BYTES", 4000),
        (text, "_CHUNK", 2000),
    ):
        monkeypatch.setattr(module, name, size)


def loans(rows=600):
    return small_frame(rows).assign(year=2021 + np.arange(rows) * 3 // rows)


def opened(path, **keys):
    with unheard():
        return open_table(DatasetOptions(path=str(path), target="y", **keys)).raw


def digest(path, **keys):
    with unheard():
        return load_dataset(DatasetOptions(path=str(path), target="y", **keys)).digest


def server(variable):
    """`.ci/run` starts them, so there a missing one is a failure."""
    if variable not in os.environ and "CBSEL_SERVERS" not in os.environ:
        pytest.skip(f"Set {variable} to test on a server.")
    return os.environ[variable]


def in_sqlite(frame, name="risk.db"):
    with sqlite3.connect(name) as database:
        frame.to_sql("loans", database, index=False)
    database.close()
    return f"sqlite:///{name}"


def test_a_folder_a_pattern_and_a_streamed_file_are_the_same_table():
    loans().to_parquet("whole.parquet")
    loans().to_parquet("lake", partition_cols=["year"])
    Path("lake/_SUCCESS").touch()
    loans().to_csv("whole.csv.gz", index=False)
    for year, part in loans().groupby("year"):
        part.to_csv(f"part {year}.csv", index=False)
    forms = ["whole.parquet", "lake", "lake/year=*/*.parquet", "lake/year=202*", "whole.csv.gz", "part *.csv"]
    assert len({digest(form) for form in [*forms, Path("lake").absolute().as_uri()]}) == 1


def test_other_partitions_and_dropped_columns_are_never_read():
    loans().to_parquet("lake", partition_cols=["year"])
    next(Path("lake/year=2021").iterdir()).write_text("damaged", "utf-8")
    for rows in ({"from": 2022}, [2022, 2023], {"from": 2022, "to": 2023}):
        frame = opened("lake", rows={"year": rows, "kind": ["a", "b"]}, drop=["noi*"]).frame
        assert len(frame) == len(loans().query("year > 2021 and kind != 'c'")) and frame["noise"].isna().all()
    with pytest.raises(InputError, match="lake cannot be read"):
        opened("lake")
    with pytest.raises(InputError, match="'2O23', which does not occur"):
        digest("lake", rows={"year": [2022, "2O23"]})


def test_a_column_that_later_parts_add_is_empty_in_the_earlier():
    Path("lake").mkdir()
    loans()[:300].drop(columns="twin").to_parquet("lake/a.parquet")
    loans()[300:].to_parquet("lake/b.parquet")
    assert opened("lake").frame["twin"].isna().tolist() == [True] * 300 + [False] * 300


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("ends", "count"),
    [
        ({"to": "2021-01-31"}, 124),
        ({"from": "2021-02", "to": "2021-02"}, 112),
        ({"from": 2021}, 600),
        ({"to": "2021-01-02 06:00"}, 6),
    ],
)
def test_both_ends_of_a_range_of_dates_count(form, ends, count):
    frame = loans().assign(on=pd.date_range("2021-01-01", periods=600, freq="6h"))
    getattr(frame, f"to_{form}")(f"t.{form}", index=False)
    assert len(opened(f"t.{form}", rows={"on": ends}).frame) == count


def test_a_delta_table_has_no_deleted_rows():
    from deltalake import write_deltalake

    write_deltalake("delta", loans(900), partition_by=["year"])
    write_deltalake("delta", loans(), partition_by=["year"], mode="overwrite")
    assert sorted(opened("delta").frame["noise"]) == sorted(loans()["noise"])
    assert len(opened("delta", rows={"year": [2022]}).frame) == 200
    for part in ("delta/year=2021", "delta/*/*.parquet", "."):
        with pytest.raises(InputError, match="files of a Delta table"):
            opened(part)


@pytest.mark.parametrize(
    ("path", "keys", "message"),
    [
        ("https://example.invalid/t.csv", {}, "does not read web addresses"),
        ("t.duckdb", {}, "duckdb:///t.duckdb"),
        ("csvs", {}, "folder without Parquet files"),
        ("nothing*.parquet", {}, "no table at"),
        ("deep.json", {}, "cannot be read as JSON"),
        ("sqlite:///typo.db", {"query": "select 1"}, "typo.db does not exist"),
        ("sqlite:///risk.db", {}, "which rows to read"),
        ("sqlite:///risk.db", {"query": "select * from lons"}, "no such table: lons"),
        ("sqlite:///risk.db", {"query": "delete from loans returning *"}, "readonly"),
        ("sqlite:///risk.db", {"query": "select * from loans where 0"}, "is empty"),
        ("nosuchdb://me@127.0.0.1/risk", {"query": "select 1"}, "driver for nosuchdb is missing"),
        ("csvs/t.csv", {"query": "select 1"}, "is for a database"),
    ],
)
def test_what_cannot_be_read_gets_one_line_and_changes_nothing(path, keys, message):
    in_sqlite(loans())
    Path("csvs").mkdir()
    for name, content in {"csvs/t.csv": "y\n", "t.duckdb": "\0", "deep.json": "[" * 100_000}.items():
        Path(name).write_text(content, "utf-8")
    before = {file: file.read_bytes() for file in Path().rglob("*.*")}
    with pytest.raises(InputError, match=message) as refusal:
        opened(path, **keys)
    assert "\n" not in str(refusal.value) and before == {
        file: file.read_bytes() for file in Path().rglob("*.*")
    }


@pytest.mark.parametrize("layout", ["split", "table", "columns", "records"])
def test_json_in_each_layout_of_pandas(layout):
    loans().to_json("t.json", orient=layout)
    loans().to_csv("t.csv", index=False)
    assert digest("t.json") == digest("t.csv")


def test_a_column_that_only_the_unlabelled_rows_fill_and_too_many_dates():
    frame = loans().assign(
        y=lambda rows: rows["y"].mask(rows.index < 50), late=[1.5, 2.5] * 25 + [None] * 550
    )
    with unheard():
        assert (
            load_dataset(DatasetOptions(target="y"), frame=frame).excluded["late"]
            == "Empty in the rows that have a target."
        )
    dates = pd.DataFrame({f"d{number}": pd.date_range("2020", periods=30) for number in range(201)})
    with pytest.raises(InputError, match="201 columns of dates"):
        load_dataset(DatasetOptions(target="y"), frame=dates.assign(y=[0, 1] * 15))


def test_a_database_serves_every_verb_whatever_its_order(cli):
    url, frame = in_sqlite(loans()), loans()
    Path("early.sql").write_text(
        "select * from loans where year < 2023 and kind like '%' order by noise;", "utf-8"
    )
    later = "select * from loans where year = 2023"
    ran = cli(f"dataset.path={url}", "dataset.query=early.sql", f"dataset.test.query={later}", *LEAN)
    assert ran.result["evaluation"]["test"]["rows"] == 200
    assert ran.result["dataset"]["digest"] == digest(url, query="select * from loans where year < 2023")
    assert cli("check", ran.folder, url, "--query", later).result["evaluation"]["test"]["rows"] == 200
    assert (
        cli(
            "predict", ran.folder, url, "--query", f"{later} order by twin", "--id", "twin", "-o", "s.csv"
        ).status
        == 0
    )
    assert pd.read_csv("s.csv")["twin"].tolist() == sorted(frame["twin"][400:])
    assert "is an input" in cli("apply", ran.folder, url, "--query", later, "-o", "risk.db").err
    Path("early.sql").unlink()
    assert cli("replay", ran.folder, "--strict").status == 0
    Path("risk.db").unlink()
    in_sqlite(frame[1:])
    assert "The data has changed" in cli("replay", ran.folder).out


def test_a_dead_server_gets_one_line_and_no_password_is_written(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql+psycopg://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/risk"
        Path("conf/dataset").mkdir(parents=True)
        Path("conf/dataset/bank.yaml").write_text(f"path: {url}\nquery: select 1\n", "utf-8")
        ends = [cli(f"dataset.path={url}", "dataset.query=select 1", *LEAN)]
        ends += [
            cli("-cd", "conf", *flags, "dataset=bank", *LEAN) for flags in ([], ["-m"], ["--cfg", "job"])
        ]
    assert "Connection refused" in ends[0].err and len(ends[0].err.splitlines()) == 1
    written = [file.read_text("utf-8") for file in Path("runs").rglob("*.*") if file.is_file()]
    assert written and "hunter2" not in "".join([*written, *(end.out + end.err for end in ends)])


def test_postgres_gives_what_sqlite_gives_and_is_never_changed(cli, monkeypatch):
    url = server("CBSEL_POSTGRES")
    frame = loans().assign(flag=lambda rows: rows["noise"] > 0, on=pd.date_range("2021", periods=600))
    engine = create_engine(url)
    frame[::-1].to_sql("loans", engine, index=False, if_exists="replace")
    engine.dispose()
    exact = 'select strong::numeric, noise, twin, kind, colour, y, year, flag, "on"::date from loans'
    words = [*LEAN, "dataset.max_rows=400"]
    here = cli(f"dataset.path={in_sqlite(frame)}", "dataset.query=select * from loans", *words)
    there = cli("-m", f"dataset.path={url}", f"dataset.query={exact}", *words)
    assert (
        json.loads((there.folder / "0/result.json").read_bytes())["evaluation"] == here.result["evaluation"]
    )
    password = make_url(url).password
    assert not any(
        password.encode() in file.read_bytes() for file in Path("runs").rglob("*.*") if file.is_file()
    )
    assert "password" in cli("replay", there.folder / "0").err
    monkeypatch.setenv("PGPASSWORD", password)
    assert cli("replay", there.folder / "0", "--strict").status == 0
    ending = "pg_terminate_backend(case when x = 600000 then pg_backend_pid() end)"
    lost = f"select x, {ending} y from generate_series(1, 700000) x"
    for query in (
        "with gone as (delete from loans returning *) select * from gone",
        "select 1; commit; drop table loans",
        lost,
    ):
        with pytest.raises(InputError, match="cannot be read"):
            opened(url, query=query)
    assert len(opened(url, query="select * from loans").frame) == 600


def test_an_object_store_gives_what_a_folder_gives_in_a_sweep_too(cli, monkeypatch):
    from pyarrow import fs

    endpoint = urlsplit(server("CBSEL_S3")).netloc
    keys = {"AWS_ACCESS_KEY_ID": "AKIAKEY", "AWS_SECRET_ACCESS_KEY": "hunter2", "AWS_REGION": "us-east-1"}
    for name, value in (keys | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    store = fs.S3FileSystem(
        endpoint_override=endpoint, scheme="http", region="us-east-1", allow_bucket_creation=True
    )
    store.create_dir("lake")
    store.delete_dir_contents("lake")
    loans().to_parquet("loans", partition_cols=["year"])
    loans().to_csv("loans.csv", index=False)
    for file in (*Path("loans").rglob("*.parquet"), Path("loans.csv")):
        fs.copy_files(str(file.absolute()), f"lake/{file.as_posix()}", destination_filesystem=store)
    url, csv = (
        f"s3://AKIAKEY:hunter2@lake/{name}?endpoint_override={endpoint}&scheme=http"
        for name in ("loans/", "loans.csv")
    )
    ran = cli("-m", f"dataset.path=loans,{url},{csv}", "dataset.rows={year:{from:2022}}", *LEAN)
    local, *remote = (cbsel.load_run(ran.folder / job).result["evaluation"] for job in "012")
    assert remote == [local] * 2 and cli("replay", ran.folder / "1", "--strict").status == 0
    assert (
        cli("predict", ran.folder / "1", url, "-o", "s.csv").status == 0 and len(pd.read_csv("s.csv")) == 600
    )
    written = "".join(file.read_text("latin-1") for file in Path("runs").rglob("*.*") if file.is_file())
    assert "hunter2" not in written + ran.out + ran.err and "AKIAKEY" not in written


def long_table(rows=6000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "shop": rng.integers(0, 500, rows),
            "month": np.arange(rows) * 12 // rows,
        }
    )
    return frame.assign(y=(frame["x"] + rng.normal(size=rows) > 3.3).astype(int))


@pytest.mark.parametrize("keys", [{}, {"group": "shop"}, {"task": "regression"}])
def test_a_sample_is_the_same_in_any_order_of_the_rows(keys):
    frame = long_table()
    frame["y"] = frame["x"].round(2) if "task" in keys else frame["y"]
    digests = set()
    for rows in (frame, frame.sort_values("y"), frame.sort_values("y")[::-1]):
        rows.to_parquet("t.parquet", index=False)
        digests.add(digest("t.parquet", max_rows=1000, **keys))
    sample = opened("t.parquet", max_rows=1000, **keys).frame
    assert (
        len(digests) == 1
        and 950 < len(sample) <= 1000
        and sample["month"].value_counts().between(50, 120).sum() == 12
    )
    if "group" in keys:
        assert len(sample) == frame["shop"].isin(sample["shop"]).sum()


def test_a_rare_class_is_spared_and_weighted_back():
    frame = long_table()
    run = cbsel.run(
        frame, "y", selector="iv", dataset={"max_rows": 1500}, evaluation="holdout", **SMALL_MODELS
    )
    (counts,) = run.result["row_counts"]
    assert (counts["rows"], counts["used"], counts["not_sampled"]) == (6000, 1500, 4500)
    assert sum(split["classes"][1] for split in run.result["splits"]) == frame["y"].sum() < 75
    assert run.predict(frame)["prediction"].mean() == pytest.approx(frame["y"].mean(), rel=0.2)
    assert "sampled as it was read" in run._repr_html_()


def test_groups_that_hold_a_rare_class_are_spared_whole_and_weighted_back():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"card": np.arange(12_000) // 3, "x": rng.normal(size=12_000), "y": 0})
    frame.loc[3 * rng.choice(4000, 30, replace=False), "y"] = 1
    samples = []
    for rows in (frame, frame.sample(frac=1, random_state=0)):
        rows.to_parquet("t.parquet", index=False)
        samples.append(raw := opened("t.parquet", max_rows=2000, group="card"))
        assert raw.frame["y"].sum() == 30 and 1990 < len(raw.frame) <= 2000
        assert (raw.frame["card"].value_counts() == 3).all()
        weights = raw.weights.loc[raw.frame.index]
        assert np.average(raw.frame["y"], weights=weights) == pytest.approx(frame["y"].mean())
    assert set(samples[0].frame["card"]) == set(samples[1].frame["card"])


def test_rows_that_repeat_very_often_keep_their_share():
    frame = pd.DataFrame({"x": np.repeat([0, 1, 2], [3000, 2000, 1000]), "y": [0, 1] * 3000})
    frame.to_parquet("t.parquet")
    shares = (
        opened("t.parquet", max_rows=1200).frame["x"].value_counts(normalize=True, sort=False).sort_index()
    )
    assert shares.tolist() == pytest.approx([1 / 2, 1 / 3, 1 / 6], abs=0.04)


def test_auto_follows_the_width_and_the_saved_config_has_the_number():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 41))).add_prefix("x").assign(y=[0, 1] * 30)
    run = cbsel.run(wide, "y", selector="iv", evaluation="none", verbose=False)
    assert 2_000_000 <= run.config["dataset"]["max_rows"] < 3_000_000


@pytest.mark.parametrize(("effect", "rows"), [(3, 500), (0, None)])
def test_the_verdict_takes_more_rows_only_if_it_needs_them(monkeypatch, effect, rows):
    monkeypatch.setattr(working_rows, "MAX_ROWS", 400)
    monkeypatch.setattr(working_rows, "ENOUGH_EVENTS", 50)
    frame = long_table(3000).assign(
        y=lambda rows: effect * rows["x"].clip(-1, 1) + np.random.default_rng(1).normal(size=3000) * 1.1
    )
    selector = {"name": "fixed", "features": ["x"]}
    run = cbsel.run(frame, "y", selector=selector, evaluation="holdout", **SMALL_MODELS)
    assert (run.result["working_rows"], run.result["model"]["rows"]) == (rows, 3000)


@pytest.mark.parametrize("output", ["out.csv", "out.csv.gz", "out.csv.zip", "out.parquet", "out.xlsx"])
def test_streamed_rows_give_what_a_frame_gives_and_a_failure_leaves_nothing(cli, output):
    frame = loans().assign(code=[*map(str, range(590)), *["007"] * 10], note='a "long"\nnote, too')
    run = cbsel.run(loans(), "y", selector="iv", evaluation="holdout", **SMALL_MODELS)
    run.save("run")
    frame.assign(kind=frame["kind"].mask(frame.index >= 450, "new")).to_csv("new.csv", index=False)
    ran = cli("predict", "run", "new.csv", "--id", "code", "-o", output)
    read = {".parquet": pd.read_parquet, ".xlsx": partial(pd.read_excel, engine="openpyxl")}.get(
        Path(output).suffix, pd.read_csv
    )
    written = read(output)
    assert written["prediction"][:450].tolist() == pytest.approx(
        run.predict(frame[:450])["prediction"].tolist()
    )
    assert len(written) == 600 and ran.err.count("unseen level") == 1
    assert not output.endswith("parquet") or written["code"].tolist() == frame["code"].tolist()
    Path(output).unlink()
    frame.assign(strong=frame["strong"].astype(object).mask(frame.index == 580, "high")).to_csv(
        "new.csv", index=False
    )
    for verb in ("predict", "apply"):
        assert "holds 'high'" in cli(verb, "run", "new.csv", "-o", output).err
    assert {path.name for path in Path().iterdir()} == {"run", "new.csv"}


def test_a_fault_in_a_later_block_has_its_own_line_number():
    lines = loans().to_csv(index=False).splitlines()
    Path("t.csv").write_text("\n".join([*lines[:500], f"{lines[500]},1", *lines[501:]]), "utf-8")
    with pytest.raises(InputError, match=r"Line 501 of t\.csv"):
        opened("t.csv")


def test_a_range_never_guesses_whether_the_day_comes_first():
    days = pd.date_range("2024-03-01", periods=25)
    for day in days:
        loans(8).assign(on=f"{day:%m/%d/%Y}", serial=(day - pd.Timestamp("1899-12-30")).days).to_csv(
            f"{day.day}.csv", index=False
        )
    ends = {"from": "2024-03-05", "to": "2024-03-20"}
    with pytest.raises(InputError, match="time_format"):
        opened("*.csv", rows={"on": ends})
    for name, form in {"on": "%m/%d/%Y", "serial": "excel"}.items():
        assert len(opened("*.csv", rows={name: ends}, time_format={name: form}).frame) == 16 * 8


def test_counted_rows_are_never_sampled():
    loans().assign(n=2).to_parquet("t.parquet")
    assert opened("t.parquet", count="n").most_rows is None
    with pytest.raises(InputError, match="max_rows=null"):
        opened("t.parquet", count="n", max_rows=100)


def test_a_sample_spares_no_total_and_knows_a_label_that_it_lacks():
    frame = long_table(2000).assign(name=lambda rows: [f"n{row}" for row in rows.index])
    pd.concat([frame, frame.sum().to_frame().T.assign(name="Total")]).to_csv("t.csv", index=False)
    assert set(opened("t.csv", max_rows=500).frame["y"]) == {"0", "1"}
    sampled = opened("t.csv", max_rows=500, group="shop").frame.index
    labels = frame["y"].map({0: "paid", 1: "lost"})
    labels[next(row for row in frame.index if row + 1 not in sampled)] = "fraud"
    frame.assign(y=labels).to_csv("t.csv", index=False)
    assert digest("t.csv", max_rows=500, group="shop", positive=["lost", "fraud"])


def test_a_rows_key_knows_which_column_holds_a_text():
    frame = pd.DataFrame({"a": ["Y", None, None], "b": [None, "Y", None]}, dtype="string")
    assert len(set(content_keys(frame, is_typed=True))) == 3


def test_a_group_stays_whole_however_each_file_writes_it():
    frame = long_table(2000)
    frame[:1000].to_csv("a.csv", index=False)
    frame[1000:].astype({"shop": float}).to_csv("b.csv", index=False)
    shops = opened("*.csv", max_rows=500, group="shop").frame["shop"].astype(float)
    assert len(shops) == frame["shop"].isin(shops).sum()


def test_partitions_keep_their_leading_zeros_and_an_empty_column_takes_any_type():
    for code in ("007", "07"):
        Path(f"lake/branch={code}").mkdir(parents=True)
        loans(20).to_parquet(f"lake/branch={code}/part.parquet")
    assert opened("lake", rows={"branch": ["007"]}).frame["branch"].tolist() == ["007"] * 20
    loans(20).assign(code=2**62 + 1).astype({"kind": "category"}).to_feather("a.feather")
    loans(20).assign(code=np.nan, kind=pd.Categorical([None] * 20)).to_feather("b.feather")
    assert opened("*.feather").frame["code"].dropna().tolist() == [2**62 + 1] * 20


def test_a_sweep_over_a_databases_targets_replays_in_a_copy_of_the_project(cli, monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    url = in_sqlite(loans().assign(high=lambda rows: (rows["twin"] + rows["noise"] > 0).astype(int)))
    words = (f"dataset.path={url}", "dataset.query=select * from loans", *LEAN[1:], "hydra.sweep.dir=sweep")
    assert cli("-m", "dataset.target=y,high", *words).status == 0
    monkeypatch.chdir("..")
    Path("project").rename("copy")
    assert cli("replay", "copy/sweep", "--strict").status == 0


def test_a_url_that_cannot_be_parsed_is_no_pattern():
    loans().to_parquet("other.parquet")
    with pytest.raises(InputError) as refusal:
        cbsel.run("nosuch://me:hunter2@127.0.0.1:port/risk", "y", dataset={"query": "select 1"})
    assert "hunter2" not in str(refusal.value) and "is for a database" not in str(refusal.value)


def test_files_of_a_pattern_may_be_empty_or_tiny_and_never_take_the_output(cli):
    selector = {"name": "fixed", "features": ["strong", "kind"]}
    cbsel.run(loans(), "y", selector=selector, evaluation="holdout", **SMALL_MODELS).save("run")
    Path("new").mkdir()
    for name, rows in {"a": 0, "b": 2, "c": 40}.items():
        loans()[:rows].to_csv(f"new/{name}.csv", index=False)
    assert cli("predict", "run", "new/*.csv", "--id", "twin", "-o", "s.parquet").status == 0
    assert len(pd.read_parquet("s.parquet")) == 42
    assert "would become a part of" in cli("apply", "run", "new/*.csv", "-o", "new/kept.csv").err
    loans()[:40].assign(kind="other").to_csv("new/c.csv", index=False)
    assert "none of the first table's levels" in cli("predict", "run", "new/*.csv", "-o", "t.csv").err
