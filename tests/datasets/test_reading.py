import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import despite, small_frame, summary

from cbsel import CbselWarning, InputError
from cbsel.datasets.files import delimited

pytestmark = despite("Classes with fewer rows")

CLEAN = small_frame(30).to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CLEAN.splitlines()


def one_column(cells, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [("x", "y"), *((cell, i % 2) for i, cell in enumerate(cells))]
    )
    return text.getvalue()


def zipped(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner.csv", text)
    return buffer.getvalue()


SAVED_AS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "titles": "Sales, by region; draft\n\nExported today,,,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows and columns": "\n,,,,,,,\n"
    + "".join(f",{line},\n,,,,,,,\n\n" for line in CLEAN.splitlines()),
    "separators after the rows": "\n".join([HEADER, *(f"{row}," for row in ROWS)]),
    "separator after the header": "\n".join([HEADER + ",", *ROWS]),
    "padding": CLEAN.replace(",", " , "),
    "padding with no-break spaces": CLEAN.replace(",", "\u00a0,\u3000"),
    "quotes after padding": "\n".join(
        ", ".join(f'"{c}"' for c in line.split(",")) for line in CLEAN.splitlines()
    ),
    "second title and header": "\n".join([HEADER, *ROWS[:9], "", "Part two", HEADER, *ROWS[9:]]),
    "padded second title": "\n".join([HEADER, *ROWS[:9], "Part two,,,,,", HEADER, *ROWS[9:]]),
    "padded footer": CLEAN + "Sum under rule 1: 123,,,,,\nSource: survey,,,,,\n",
    "labelled totals": CLEAN + "Total,1.5,2.5,,,\n",
    "more lines of header": "\n".join(
        [HEADER, "How strong?,How loud?,Again?,Kind,Colour,Why?", "kg,,,,,", *ROWS]
    ),
    "row labels without a name": "\n".join([HEADER, *(f'"r{i}",{row}' for i, row in enumerate(ROWS))]),
    "footer": CLEAN + "(30 rows)\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
@despite("Skipped", "one cell more than the header")
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, form):
    assert summary(load(SAVED_AS[form])) == summary(load(CLEAN))


@despite("may be a leak")
def test_a_file_of_many_blocks_reads_like_one_block(load, monkeypatch):
    # Only the last blocks need trimming.
    text = CLEAN + "\n".join([*ROWS * 40, *(row.replace(",", " , ") for row in ROWS)])
    expected = summary(load(text.replace(" , ", ",")))
    monkeypatch.setattr(delimited, "_ONE_BLOCK", 100)
    monkeypatch.setattr(delimited, "_CHUNK", 100)
    assert summary(load(text)) == expected


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("T.CSV.GZ", gzip.compress),
        ("t.tsv.bz2", bz2.compress),
        ("t.csv.xz", lzma.compress),
        ("t.zip", zipped),
    ],
)
def test_compressed(load, name, pack):
    assert load(pack(CLEAN.encode()), name).table.digest == load(CLEAN).table.digest


def test_parquet_excel_and_reversed_columns_give_the_same_table(load, tmp_path):
    frame = small_frame(30).assign(
        flag=lambda f: f["noise"] > 0, count=pd.array([1, None, 3] * 10, dtype="Int64")
    )
    frame.loc[3, "kind"] = None
    expected = load(frame.to_csv(index=False)).table.digest
    frame.astype({"colour": "category"}).set_axis(range(5, 65, 2)).to_parquet(tmp_path / "t.PARQUET")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="2020", index=False, startrow=2, startcol=1)
    assert load(None, "t.PARQUET").table.digest == expected
    assert load(None, "t.xlsx").table.digest == load(None, "t.xlsx", sheet=2020).table.digest == expected
    assert load(frame.iloc[:, ::-1].to_csv(index=False)).table.digest == expected
    with pytest.raises(InputError, match="Did you mean 'About'"):
        load(None, "t.xlsx", sheet="Abot")


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234.5", "$12", "-$3.25", "($7)"], ",", [1234.5, 12, -3.25, -7]),
        (["1.234,5 €", "12 €", "1.000 €"], ";", [1234.5, 12, 1000]),
        (["1 234,5", "1\u00a0000", "−2"], ";", [1234.5, 1000, -2]),
        (["1,234", "950", "12,34,567"], ",", [1234, 950, 1234567]),
        (["12.5%", "3 %", "N/A"], "\t", [12.5, 3, np.nan]),
        (["1", "?", "null", "#N/A", "-", "3.38e-005", "-inf"], ",", [1, *[np.nan] * 4, 3.38e-5, -np.inf]),
        (["1,5-", "2", "1.000,25-"], ";", [-1.5, 2, -1000.25]),
        (["1.234", "0.5"], ";", [1.234, 0.5]),
    ],
)
@despite("Mostly missing")
def test_written_numbers(load, cells, separator, expected):
    table = load(one_column(cells * 3, separator)).table
    np.testing.assert_array_equal(table.values("x"), expected * 3)


@despite("repeating an earlier row")
def test_other_columns_settle_an_ambiguous_one(load):
    text = "a;b;y\n" + "1.234;0,5;0\n2.000;1,5;1\n" * 3
    assert load(text).table.values("a")[:2].tolist() == [1234, 2000]


@despite("Mostly missing")
def test_words_are_levels_of_a_text_column_unless_asked(load):
    text = one_column(["None", "NA", "", "brick", "nan", "None"])
    assert load(text).table.values("x").tolist() == [0, 1, -1, 2, 3, 0]
    assert load(text, na_values=["NA", "None"]).table.values("x").tolist() == [-1, -1, -1, 0, 1, -1]


def test_accents_are_one_level_however_stored_and_case_twins_warn(load):
    with pytest.warns(CbselWarning, match="only in case stay apart: 'tea', 'Tea'"):
        table = load(one_column(["caf\u00e9", "cafe\u0301", "", "tea", "Tea", "tea"])).table
    assert table.values("x").tolist() == [0, 0, -1, 1, 2, 1]


@despite("Mostly missing")
def test_na_values_match_numbers_however_written(load):
    table = load(one_column(["-200", "-200,0", "1,5"] * 2, ";"), na_values=[-200]).table
    np.testing.assert_array_equal(table.values("x"), [np.nan, np.nan, 1.5] * 2)


STRAY = one_column([*(str(i / 2) for i in range(40)), "see notes"])


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        (CLEAN.replace("red", "rosé").encode("latin-1"), "dataset.encoding", {"encoding": "latin-1"}),
        (CLEAN.encode("utf-16"), "dataset.encoding", {"encoding": "utf-16"}),
        (CLEAN.encode("utf-16-le"), "dataset.encoding", {"encoding": "utf-16-le"}),
        (one_column(["1,234", "2,500"] * 3, ";"), "'1,234' .*dataset.decimal", {"decimal": ","}),
        (one_column(["1.234", "2.500"] * 3, ";"), "'1.234' .*dataset.decimal", {"decimal": "."}),
        (one_column(["1.5", "2,5"] * 3, "\t"), "'2,5'", {"categorical": ["x"]}),
        (one_column(["12%", "0.12"] * 3), "mixes the units '%', 'no unit'", {"categorical": ["x"]}),
        (one_column(["$1", "€2"] * 3), "mixes the units", {"categorical": ["x"]}),
        (STRAY, "'x' .*'see notes' .*row 41.*dataset.na_values", {"na_values": ["see notes"]}),
        (STRAY, "dataset.numeric", {"numeric": ["x"]}),
        (CLEAN.replace(",", " "), "dataset.separator", {"separator": "space"}),
        (CLEAN.replace(",", "  "), "dataset.separator=whitespace", {"separator": "whitespace"}),
        (CLEAN.replace("yes", "NA", 2), "'NA', which could be a class", {"na_values": ["NA"]}),
        (CLEAN.replace("yes", "NA", 2), "dataset.task=multiclass", {"task": "multiclass"}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
@despite("became missing", "with a missing target")
def test_an_ambiguous_file_stops_with_a_remedy_that_works(load, content, message, remedy):
    with pytest.raises(InputError, match=message):
        load(content)
    assert len(load(content, **remedy).table) >= 6


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "empty below its header"),
        ("\n".join([HEADER, *ROWS[:4], ROWS[4] + ",extra", *ROWS[5:]]), "Line 6 of t.csv .* 7 cells, not 6"),
        (CLEAN + "0.1,0.2", "Line 32 of t.csv .* 2 cells"),
        (
            "\n".join([HEADER, *(f"{row},extra" for row in ROWS)]),
            "6 names on line 1 but 7 cells",
        ),
        (CLEAN.replace(",yes", ',"yes', 1), "opens a quote"),
        ("\n".join([HEADER, ',"'.join(ROWS[0].rsplit(",", 1)), ROWS[1] + '"', *ROWS[2:]]), "opens a quote"),
    ],
    ids=lambda value: value if len(value) < 45 else "",
)
def test_a_broken_file_is_named(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_few_numbers_beside_a_word_are_levels(load):
    with pytest.warns(CbselWarning, match="'3\\+'"):
        assert load(one_column(["0", "1", "2"] * 10 + ["3+"])).kinds == {"x": "categorical"}


@pytest.mark.parametrize("separator", [",", "\t"])
def test_ticked_answers_prove_no_decimal_comma(load, separator):
    frame = pd.DataFrame({"ticks": ["1,5", "4", "3,1"] * 2, "spend": ["3,283", "525"] * 3, "y": [0, 1] * 3})
    text = frame.to_csv(index=False, sep=separator)
    with pytest.raises(InputError, match=r"'3,283' .*'ticks'.*dataset.decimal=, .*dataset.categorical"):
        load(text)
    assert load(text, decimal=",").table.values("spend")[0] == 3.283
    assert load(text, categorical=["ticks"], decimal=".").table.values("spend")[0] == 3283
    assert load(text.replace("3,1", "0,25")).table.values("spend")[0] == 3.283
    with pytest.warns(CbselWarning, match="commas in 'ticks' are read as decimal marks"):
        load(text, drop=["spend"])


@pytest.mark.parametrize("target", ["yes", "y", "column_6"])
def test_a_file_without_a_header_stops_until_it_is_declared(load, target):
    text = "\n".join(ROWS)
    with pytest.raises(InputError, match=r"looks like data.*dataset\.header_row=0"):
        load(text, target=target)
    table = load(text, target="column_6", header_row=0).table
    np.testing.assert_array_equal(table.values("column_1"), small_frame(30)["strong"])


@pytest.mark.parametrize(
    "names",
    [
        "0,1,2,3,4,5",
        "400.5,401,403,410,415,420",
        "7,3,9,1,5,class",
        "a,b,c,d,2020,2021",
        "2019,2001,2011,d,e,class",
        "207,101,350,118,512,64",
    ],
)
def test_numbers_can_be_names(load, names):
    assert len(load("\n".join([names, *ROWS]), target=names.split(",")[-1]).table) == 30


@despite("may be a leak")
def test_a_few_years_can_be_names(load):
    frame = small_frame(30)[["strong", "noise", "twin"]].set_axis([2010, 2015, 2020], axis=1)
    assert load(frame.to_csv(index=False), target="2020").table.features == ("2010", "2015")


def test_a_far_target_shows_that_numbers_are_names(load):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 150, (20, 150)), columns=rng.permutation(150)).assign(
        y=["a", "b"] * 10
    )
    assert len(load(frame.to_csv(index=False)).table) == 20


def test_rows_above_the_header_are_not_lost_in_silence(load):
    text = "\n".join([*ROWS[:10], HEADER, *ROWS[10:]])
    with pytest.raises(InputError, match=r"10 lines.*dataset\.header_row=11"):
        load(text)
    assert len(load(text, header_row=11).table) == 20
    with pytest.warns(CbselWarning, match="fills 1 line"):
        load("\n".join([ROWS[0], HEADER, *ROWS[1:]]))


def test_a_first_row_with_stray_words_is_no_heading(load):
    with pytest.raises(InputError, match="also 'unknown'"):
        load("\n".join([HEADER, "unknown,unknown,unknown,a,red,no", *ROWS]))


def test_repeated_names_are_numbered(load):
    with pytest.warns(CbselWarning, match="named 'noise', so the later ones are called 'noise.2'"):
        dataset = load(CLEAN.replace("twin", "noise").replace("kind", "noise.1"), drop=["noise.2"])
    assert dataset.table.features == ("colour", "noise", "noise.1", "strong")


def test_aligned_columns_keep_their_quoted_spaces(load):
    text = small_frame(30).replace({"red": '"dark red"', "blue": '"dark  red"'}).to_string(index=False)
    assert load(text.replace(" a ", "\ta\t"), separator="whitespace").table.digest == load(CLEAN).table.digest


def test_text_over_several_lines_is_no_open_quote(load):
    frame = pd.DataFrame(
        {"x": range(0, 12, 2), "y": [0, 1] * 3, "to": ["1 Elm\nRye, NY, 10580", "2 Oak"] * 3}
    )
    assert load(frame.to_csv(index=False)).table.values("to").tolist() == [0, 1] * 3


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("labelled", [True, False])
def test_features_in_rows(load, order, labelled):
    text = small_frame(30).iloc[:, ::order].T.add_prefix("S").to_csv(header=labelled, index_label="gene")
    with pytest.raises(InputError, match=r"dataset\.transpose=true"):
        load(text)
    assert load(text, transpose=True).table.digest == load(CLEAN).table.digest


WORDS = st.sampled_from(["a b", "None", "x,y", "p;q", 'say "hi"', "two\nlines", "价格", "=1+1", "a|b", ""])
CELLS = st.tuples(st.one_of(st.none(), st.integers(-(10**8), 10**8).map(lambda n: n / 100)), WORDS)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=120)
@given(
    rows=st.lists(CELLS, min_size=4, max_size=15),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    thousands=st.booleans(),
    missing=st.sampled_from(["", "?", "N/A"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    top=st.sampled_from(["", "\ufeff", "A title\n\n"]),
)
@despite("Mostly missing")
def test_a_random_table_survives_a_random_dialect(
    load, rows, separator, decimal, thousands, missing, line_end, quoting, top
):
    rows = [(0.25, "first"), (1.5, "second"), *rows]
    marks = str.maketrans(".,", ".," if decimal == "." else ",.")

    def written(number):
        return missing if number is None else format(number, ",.2f" if thousands else ".2f").translate(marks)

    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows(
        [("amount, net", "word", "y"), *((written(n), word, i % 2) for i, (n, word) in enumerate(rows))]
    )
    table = load(top + text.getvalue()).table
    np.testing.assert_array_equal(table.values("amount, net"), [np.nan if n is None else n for n, _ in rows])
    np.testing.assert_array_equal(
        table.values("word"), pd.factorize(pd.Series([w or None for _, w in rows]))[0]
    )
