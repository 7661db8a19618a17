import gzip
import io
import uuid
import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet
from support import despite, load_and_screen, small_frame, summary

from cbsel import InputError
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.options import DatasetOptions

FRAME = small_frame(30)
CLEAN = FRAME.to_csv(index=False)


def in_parts(frame, folder):
    folder.mkdir()
    frame[:10].to_parquet(folder / "part-0.parquet")
    frame[10:].to_parquet(folder / "part-1.parquet")
    (folder / "_SUCCESS").touch()


WRITERS = {
    "t.feather": pd.DataFrame.to_feather,
    "t.dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.parquet.gzip": lambda frame, path: frame.to_parquet(path, compression="gzip"),
    "parts": in_parts,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_table(load, tmp_path, name):
    WRITERS[name](FRAME, tmp_path / name)
    assert summary(load(None, name)) == summary(load(CLEAN)) | {"name": name}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("t.arff", "does not read ARFF"),
        ("t.sav.gz", "does not read SPSS"),
        ("t.dta.gz", "packed Stata file. Unpack"),
        ("t.dta", "cannot be read as Stata"),
        ("t.feather", "cannot be read as Feather"),
        ("t.jsonl", "cannot be read as JSON Lines"),
        ("t.parquet", "cannot be read: .*not a parquet file"),
        ("t.xlsx", "cannot be read as a workbook"),
    ],
)
def test_a_format_that_cannot_be_read_is_named(load, name, message):
    with pytest.raises(InputError, match=message):
        load(CLEAN, name)


def test_a_stata_label_among_amounts_stops_as_a_word_among_numbers_does(load, tmp_path):
    frame = pd.DataFrame({"age": [*range(20, 49), 99], "y": [0, 1] * 15})
    labels = {"age": {99: "refused"}, "y": {0: "no", 1: "yes"}}
    frame.to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    with pytest.raises(InputError, match=r"'age' holds numbers, but also 'refused'.*dataset\.na_values"):
        load(None, "t.dta")
    table = load(None, "t.dta", na_values=["refused"]).table
    np.testing.assert_array_equal(table.values("age"), [*range(20, 49), np.nan])
    assert list(table.target.classes) == ["no", "yes"]


def test_a_partitioned_folder_is_read_under_any_name(load, tmp_path):
    FRAME.to_parquet(tmp_path / "t", partition_cols=["kind"])
    table = load(None, "t").table
    assert (len(table), table.features) == (30, load(CLEAN).table.features)


def test_a_folder_of_different_tables_is_refused(load, tmp_path):
    in_parts(FRAME, tmp_path / "t.parquet")
    FRAME[["y"]].to_parquet(tmp_path / "t.parquet" / "other.parquet")
    with pytest.raises(InputError, match="different tables"):
        load(None, "t.parquet")


def test_a_zip_with_a_password_is_refused(load):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("t.csv", CLEAN)
        archive.getinfo("t.csv").flag_bits |= 1
    with pytest.raises(InputError, match="has a password"):
        load(packed.getvalue(), "t.zip")


@despite("Classes with fewer rows", "Exact duplicates")
def test_rarer_arrow_types_are_levels(load, tmp_path):
    columns = {"uuid": pa.array([uuid.UUID(int=1).bytes, uuid.UUID(int=2).bytes, None] * 2, pa.uuid())}
    if int(pa.__version__.split(".")[0]) >= 21:
        columns |= {
            str(kind): pa.array(["{}", "[]", None] * 2, kind) for kind in (pa.json_(), pa.string_view())
        }
    parquet.write_table(pa.table(columns | {"y": [0, 1] * 3}), tmp_path / "t.parquet")
    table = load(None, "t.parquet").table
    assert [table.values(name).tolist() for name in columns] == [[0, 1, -1] * 2] * len(columns)


def workbook(change):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in [
        ["A title"],
        ["region", "x", "y"],
        *([place, i * i, i % 2] for i, place in enumerate("NNNSSEEW")),
    ]:
        book.active.append(row)
    change(book.active)
    book.save(saved)
    return saved.getvalue()


@despite("Classes with fewer rows")
def test_a_merged_value_holds_in_each_of_its_rows(load):
    content = workbook(lambda sheet: [sheet.merge_cells(cells) for cells in ("A1:C1", "A3:A5", "A8:A9")])
    assert load(content, "t.xlsx").table.values("region").tolist() == [0, 0, 0, 1, 1, 2, 2, 3]


@despite("Classes with fewer rows")
def test_a_stray_cell_far_from_the_table_is_refused_but_a_formatted_one_is_not(load):
    with pytest.raises(InputError, match=r"3,000 rows and 16,384 columns.*Delete the stray"):
        load(workbook(lambda sheet: sheet.cell(3000, 16384, " ")), "t.xlsx")
    formatted = workbook(lambda sheet: setattr(sheet.cell(3000, 16384), "number_format", "0.0"))
    assert len(load(formatted, "t.xlsx").table) == 8


def test_too_many_columns_are_refused(load):
    with pytest.raises(InputError, match="limit is 100,000"):
        load("y," * 100_001)


def test_memory_is_judged_by_cells_too(load, monkeypatch):
    flags = "x,y\n" + "0,1\n1,0\n" * 10_000
    monkeypatch.setattr("cbsel.core.memory.free_bytes", lambda: 5 * len(flags))
    with pytest.raises(InputError, match="GB of memory"):
        load(flags)


def test_a_packed_file_that_cannot_stream_is_refused_from_its_start_by_what_it_unpacks_to(load, monkeypatch):
    monkeypatch.setattr("cbsel.core.memory.free_bytes", lambda: 10**9)
    with pytest.raises(InputError, match=r"needs about \d\d\.\d GB"):
        load(gzip.compress(b"0,1\n" * 10**6) * 5000, "t.csv.gz", transpose=True)


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="There is no limit on address space here.")
def test_a_limit_on_address_space_counts(load, monkeypatch):
    monkeypatch.setattr(psutil.Process, "rlimit", lambda process, _: (process.memory_info().vms - 1, -1))
    with pytest.raises(InputError, match="GB of memory"):
        load(CLEAN)


def test_running_out_of_memory_is_a_plain_message(load, monkeypatch):
    monkeypatch.setattr("cbsel.datasets.loading.with_repeated_rows", lambda *_: bytearray(2**60))
    with pytest.raises(InputError, match="Memory ran out"):
        load(CLEAN)


def outcome(read):
    with warnings.catch_warnings(record=True, action="always") as caught:
        dataset = read()
    return summary(dataset) | {"name": None}, dataset.excluded, [str(each.message) for each in caught]


def test_a_frame_gives_what_its_file_gives(load):
    untidy = small_frame(60).assign(
        n=range(60),
        copy=lambda f: f["noise"],
        flag=lambda f: f["noise"] > 0,
        spend=["3,283", "525", None] * 20,
        day=pd.date_range("2020-01-01", periods=60),
        level=lambda f: f["strong"].mask(f.index < 5, -999),
        code=[2**60, 2**60 + 1] * 30,
        y=lambda f: f["y"].mask(f.index == 7),
    )
    content = untidy.to_csv(lineterminator="\n").replace("\n", ",\n")
    frame = pd.read_csv(io.StringIO(content)).set_axis(["same"] * 60)
    from_file = outcome(lambda: load(content))
    assert outcome(lambda: load_and_screen(DatasetOptions(target="y"), frame=frame)) == from_file
    assert (len(from_file[1]), len(from_file[2])) == (2, 3)


@despite("Classes with fewer rows", "Exact duplicates")
def test_a_frame_of_any_types_and_labels_is_read_and_left_alone():
    numbers = np.arange(12) % 3
    columns = [
        [b"\xff", b"a"] * 6,
        pd.arrays.SparseArray(numbers),
        numbers.astype(np.float16),
        pd.array([1, None, 3] * 4, "Int64"),
        pd.cut(numbers, 2),
        pd.array([True, None, False] * 4, "boolean"),
        [[1], [2], None] * 4,
        pd.period_range("2020Q1", periods=12, freq="Q"),
        pd.to_timedelta(numbers, "D"),
        numbers * 1j,
        numbers > 0,
    ]
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(pd.MultiIndex.from_arrays([numbers, numbers]))
    before = frame.copy(deep=True)
    dataset = load_dataset(DatasetOptions(target="10", time="7", na_values=["2"]), frame=frame)
    assert list(dataset.kinds.values()) == [
        "categorical",
        *["numeric"] * 3,
        *["categorical"] * 2,
        "unsupported",
        "date",
        "date",
        "unsupported",
    ]
    assert dataset.table.time.tolist() == list(range(12))
    pd.testing.assert_frame_equal(frame, before)
