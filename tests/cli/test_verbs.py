import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from support import CBSEL, NO_AUDIT, small_frame

NEW = "id;kind;extra;strong\n007;NA;x;1,50\n008;=1+1;y;?\n009;;z;-2\n"


@pytest.fixture
def saved(run):
    ran = run("selector=rfe", "dataset.keep=[strong,kind]", "evaluation.folds=2")
    Path("new.csv").write_text(NEW, encoding="utf-8")
    return ran.folder


def test_apply_leaves_text_cells_as_they_were_written(cli, saved):
    assert cli("apply", saved, "new.csv", "-o", "out.csv", "--id", "id").status == 0
    assert Path("out.csv").read_text("utf-8") == "id;kind;strong\n007;NA;1,50\n008;=1+1;?\n009;;-2\n"


def test_apply_to_typed_formats_keeps_codes_and_formulas_as_text(cli, saved):
    for name in ("out.parquet", "out.xlsx"):
        cli("apply", saved, "new.csv", "-o", name, "--id", "id")
    frame = pd.read_parquet("out.parquet")
    assert frame.dropna().to_dict("list") == {"id": ["007"], "kind": ["NA"], "strong": [1.5]}
    cell = openpyxl.load_workbook("out.xlsx").active["B3"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_apply_keeps_parquet_types_and_the_target(cli, saved):
    frame = (
        small_frame(5)
        .astype({"strong": "float32", "kind": "category"})
        .assign(id=pd.array([2**60 + 1, None, 3, 4, 5], "Int64"))
    )
    frame.to_parquet("in.parquet")
    cli("apply", saved, "in.parquet", "-o", "out.parquet", "--id", "id")
    expected = frame[["strong", "kind", "y", "id"]]
    pd.testing.assert_frame_equal(
        pd.read_parquet("out.parquet").astype(expected.dtypes), expected, check_exact=True
    )


@pytest.mark.parametrize(
    ("content", "output", "message"),
    [
        (
            NEW.replace("strong", "Strong"),
            "out.csv",
            "lacks selected columns: 'strong'. Did you mean 'Strong'?",
        ),
        (NEW, "./new.csv", "never overwritten"),
        (NEW, "out.doc", "Cannot tell the format"),
        (NEW.replace("x", "é"), "out.csv", "--encoding=latin-1"),
    ],
)
def test_apply_refuses(cli, saved, content, output, message):
    Path("new.csv").write_bytes(content.encode("latin-1"))
    ran = cli("apply", saved, "new.csv", "-o", output)
    assert ran.status == 2 and message in ran.err
    assert Path("new.csv").read_bytes() == content.encode("latin-1")


def test_replay_tells_of_changed_data_versions_and_results(cli, saved):
    same = cli("replay", saved, "--no-cache")
    assert "identical" in same.out and same.result["fits"]["selector"]["cached"] == 0
    result = json.loads((saved / "result.json").read_bytes())
    result["provenance"]["versions"]["catboost"] = "0.1"
    (saved / "result.json").write_text(json.dumps(result), encoding="utf-8")
    Path("data.csv").unlink()
    assert "--data" in cli("replay", saved).err
    small_frame(seed=1).to_csv("moved.csv", index=False)
    out = cli("replay", saved, "--data", "moved.csv").out
    assert all(words in out for words in ("The data has changed", "catboost 0.1 to", "The result differs"))


def test_list_shows_selectors_settings_and_presets(cli):
    out = cli("list").out
    assert all(words in out for words in ("selector=stability", "selector.n_permutations=80", "thorough"))


def test_the_cache_can_be_seen_and_bounded(cli, run):
    fits = sum(count["run"] for count in run(NO_AUDIT, "selector=rfe").result["fits"].values())
    assert f"holds {fits} fits" in cli("cache").out
    assert "holds 0 fits" in cli("cache", "--max-gb", "0").out
    run("selector=rfe", "compute.cache_max_gb=0.00003")
    assert 0 < sum(path.stat().st_size for path in Path("runs/.cache").rglob("*.npz")) <= 30_000


def test_apply_reads_cells_as_the_run_did(cli, run):
    rows = [
        f"0,5\t7.73{i % 2}\t{'1.1' + '0' * (i % 2)}\t{['unknown', -9, 4][i % 3]}\t{i % 2}" for i in range(12)
    ]
    Path("data.csv").write_text("\n".join(["proof\tamount\tcode\tn\ty", *rows]), encoding="utf-8")
    roles = ["dataset.keep=[amount,code,n]", "dataset.categorical=[code]", "dataset.na_values=[unknown,-9]"]
    cli("apply", run("selector=rfe", "evaluation=none", *roles).folder, "data.csv", "-o", "out.parquet")
    frame = pd.read_parquet("out.parquet").fillna({"n": 0}).head(2)
    assert frame.to_dict("list") == {
        "amount": [7730, 7731],
        "code": ["1.1", "1.10"],
        "n": [0, -9],
        "y": [0, 1],
    }


def test_apply_keeps_what_excel_cannot_hold_as_text(cli, saved):
    pd.DataFrame({"strong": [float("inf")], "kind": [2**53 + 1]}).to_parquet("in.parquet")
    cli("apply", saved, "in.parquet", "-o", "out.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[2]] == [
        "inf",
        "9007199254740993",
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX modes and links.")
def test_apply_spares_the_runs_inputs_and_names_what_it_replaces(cli, saved):
    Path("link.csv").symlink_to("data.csv")
    for output in (Path("data.csv"), Path("link.csv"), saved / "features.csv"):
        before, ran = output.read_bytes(), cli("apply", saved, "new.csv", "-o", output)
        assert (ran.status, output.read_bytes()) == (2, before) and "never overwritten" in ran.err
    Path("private.csv").touch()
    Path("private.csv").chmod(0o640)
    Path("out.csv").symlink_to("private.csv")
    assert "out.csv, replacing" in cli("apply", saved, "new.csv", "-o", "out.csv").out
    assert Path("private.csv").stat().st_mode & 0o777 == 0o640
    assert Path("private.csv").read_text("utf-8").startswith("kind;strong")


@pytest.mark.parametrize("name", ["data.csv", "renamed.csv"])
def test_apply_spares_the_runs_table_wherever_it_has_moved(cli, saved, name):
    Path("moved").mkdir()
    table = Path("data.csv").rename(Path("moved", name))
    before, ran = table.read_bytes(), cli("apply", saved, "new.csv", "-o", table)
    assert (ran.status, table.read_bytes()) == (2, before) and "every feature" in ran.err
    # An earlier output is replaced, even under the table's name.
    assert [cli("apply", saved, table, "-o", Path("reduced", name)).status for _ in range(2)] == [0, 0]


def test_apply_tells_the_table_by_its_name_where_all_was_kept(cli, run):
    saved = run("selector=fixed", "selector.features=['*']").folder
    Path("moved").mkdir()
    later = Path("later.csv")
    later.write_bytes(Path("data.csv").rename("moved/data.csv").read_bytes())
    outputs = ("moved/data.csv", "out.csv", "out.csv")
    assert [cli("apply", saved, later, "-o", output).status for output in outputs] == [2, 0, 0]


def test_apply_leaves_a_read_only_file_alone(cli, saved):
    Path("locked.csv").touch(0o444)
    ran = cli("apply", saved, "new.csv", "-o", "locked.csv")
    assert (ran.status, Path("locked.csv").read_bytes()) == (2, b"") and "read-only" in ran.err


def test_apply_refuses_text_that_excel_would_cut(cli, saved):
    for length, status in ((32_767, 0), (32_768, 2)):
        pd.DataFrame({"strong": [1, 2], "kind": ["a", "b" * length]}).to_parquet("in.parquet")
        assert cli("apply", saved, "in.parquet", "-o", "out.xlsx").status == status
        assert openpyxl.load_workbook("out.xlsx").active["B3"].value == "b" * 32_767


def test_apply_keeps_a_workbooks_dates_as_dates(cli, saved):
    times = [datetime(2024, 1, 1), datetime(2024, 1, 1, 7), None]
    columns = {"strong": [1, 2, 3], "kind": times, "id": [*times[:2], "not yet"]}
    pd.DataFrame(columns).to_excel("in.xlsx", index=False)
    for name in ("out.xlsx", "out.parquet"):
        cli("apply", saved, "in.xlsx", "-o", name, "--id", "id")
    written = openpyxl.load_workbook("out.xlsx").active.iter_cols(values_only=True)
    assert {name: cells for name, *cells in written} == columns
    assert pd.read_parquet("out.parquet")["kind"].dropna().tolist() == times[:2]


@pytest.mark.skipif(sys.platform == "win32", reason="Needs a limit on the size of files.")
def test_apply_on_a_full_disk_says_so_in_a_line_and_keeps_the_old_file(saved):
    Path("out.xlsx").write_bytes(b"old")
    command = [
        "sh",
        "-c",
        'ulimit -f 8; exec "$@"',
        "sh",
        *CBSEL,
        "apply",
        saved,
        "data.csv",
        "-o",
        "out.xlsx",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), Path("out.xlsx").read_bytes()) == (1, 1, b"old")
