"""Files as other programs export them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import despite, small_frame, summary

from cbsel import InputError
from cbsel.datasets.frames import as_pandas

MONTHS = pd.Series(pd.date_range("2020-01-01", periods=24, freq="MS")).repeat(10)


@pytest.mark.parametrize(
    "form", ["%b-%y", "%m/%Y", "%YM%m", "%d%b%Y:%H:%M:%S", "%d%b%Y", "%Y-%m-%d-%H.%M.%S.%f", "%G-W%V"]
)
def test_dates_in_the_forms_of_other_programs_are_dates(load, form):
    content = small_frame().assign(month=MONTHS.dt.strftime(form).str.upper().to_numpy()).to_csv(index=False)
    assert load(content).kinds["month"] == "date"
    assert load(content, time="month").table.time.tolist() == np.repeat(range(24), 10).tolist()


def test_missing_codes_hold_for_their_own_columns(load):
    frame = small_frame().assign(months_a=[-7, -8, 3] * 80, months_b=[-7, 4, 5] * 80, change=[-7, 0, 2] * 80)
    with pytest.warns(UserWarning, match="Mostly missing"):
        dataset = load(frame.to_csv(index=False), na_values={"months_*": [-7, -8], "kind": ["a"]})
    present = {name: dataset.table.present(name).sum() for name in ("months_a", "months_b", "change", "kind")}
    assert present == {"months_a": 80, "months_b": 160, "change": 240, "kind": (frame["kind"] != "a").sum()}
    with pytest.raises(InputError, match=r"dataset\.na_values names 'month', which is not a column"):
        load(None, na_values={"month": [-7]})


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_bad_byte_is_placed_and_no_encoding_is_guessed(load, encoding):
    lines = small_frame().to_csv(index=False).encode().splitlines()
    lines[99] += b"\xb0\x00"
    with pytest.raises(InputError, match=r"line 100 holds the byte.*dataset\.encoding=latin-1.*=utf-16"):
        load(b"\n".join(lines), encoding=encoding)


def test_unicode_text_needs_one_key(load):
    text = small_frame().to_csv(index=False, sep="\t")
    with pytest.raises(InputError, match=r"line 1 .*dataset\.encoding=utf-16"):
        load(text.encode("utf-16"))
    assert summary(load(None, encoding="utf-16")) == summary(load(text))


def test_short_lines_and_escaped_quotes_each_name_their_key(load):
    frame = small_frame().assign(job=['so "called", clerk', "nurse", None] * 80)
    clean = summary(load(frame.to_csv(index=False)))
    short = frame.to_csv(index=False).replace(",\n", "\n")
    escaped = frame.to_csv(index=False).replace('""', '\\"')
    for content, keys in ((short, {"short_rows": True}), (escaped, {"escape": "\\"})):
        with pytest.raises(InputError, match=f"dataset.{next(iter(keys))}="):
            load(content)
        assert summary(load(content, **keys)) == clean


def test_json_and_zstandard_read_as_the_csv_does(load, tmp_path):
    frame = small_frame()
    with pa.output_stream(tmp_path / "t.csv.zst", compression="zstd") as packed:
        packed.write(frame.to_csv(index=False).encode())
    digests = {
        summary(load(frame.to_csv(index=False)))["digest"],
        summary(load(None, "t.csv.zst"))["digest"],
        summary(load(frame.to_json(orient="records"), "t.json"))["digest"],
        summary(load(json.dumps(frame.to_dict("list")), "t.json"))["digest"],
    }
    assert len(digests) == 1


@despite("Classes with fewer rows")
def test_a_sas_transport_file_is_read(load, tmp_path):
    shutil.copy(Path(__file__).with_name("small.xpt"), tmp_path)
    table = load(None, "small.xpt").table
    np.testing.assert_array_equal(table.values("amount"), [0, 1.5, -2, np.nan, 40, 0, 7, 8])
    assert table.values("kind").tolist() == [0, 1, -1, 0, 1, 0, 1, 0]


def test_integers_of_128_bits_are_numbers_or_else_codes():
    wide = pl.DataFrame(
        {"small": [1, None], "large": [2**100, 1]}, schema=dict.fromkeys(["small", "large"], pl.Int128)
    )
    assert as_pandas(wide).iloc[0].tolist() == [1, str(2**100)]
