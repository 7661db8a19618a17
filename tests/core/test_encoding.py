from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import QUICK_PARAMS, despite, small_xy

from cbsel import CatBoostRFE, CbselWarning, InputError
from cbsel.datasets.arguments import table_from_frame
from cbsel.selectors.screening import screened

LEVELS = ["b", "nan", None, "b"]
DTYPES = {
    "object": (pd.Series(LEVELS, dtype=object), [0, 1, -1, 0]),
    "inferred": (pd.Series(LEVELS), [0, 1, -1, 0]),
    "string": (pd.Series(LEVELS, dtype="string"), [0, 1, -1, 0]),
    "arrow text": (pd.Series(LEVELS, dtype=pd.ArrowDtype(pa.string())), [0, 1, -1, 0]),
    "arrow dictionary": (
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(LEVELS).dictionary_encode())),
        [0, 1, -1, 0],
    ),
    "category": (pd.Series(LEVELS, dtype="category"), [0, 1, -1, 0]),
    "bins": (pd.cut(pd.Series([9, 1, np.nan, 8]), [0, 5, 10]), [0, 1, -1, 0]),
    "boolean": (pd.Series([True, False, pd.NA, True], dtype="boolean"), [0, 1, -1, 0]),
    "mixed": (pd.Series([1, "x", pd.NA, 1.0], dtype=object), [0, 1, -1, 0]),
    "Int64": (pd.Series([3, 1, None, 3], dtype="Int64"), [3.0, 1.0, np.nan, 3.0]),
    "arrow float": (pd.Series([3, 1, None, 3], dtype="float32[pyarrow]"), [3.0, 1.0, np.nan, 3.0]),
    "object numbers": (pd.Series([3, 1.0, pd.NA, 3], dtype=object), [3.0, 1.0, np.nan, 3.0]),
    "decimal": (pd.Series([Decimal(3), Decimal(1), None, Decimal(3)]), [3.0, 1.0, np.nan, 3.0]),
    "infinite": (pd.Series([np.inf, 1, np.nan, -1e300]), [np.inf, 1.0, np.nan, -1e300]),
}


@pytest.mark.parametrize("name", DTYPES)
def test_each_dtype_is_encoded(name):
    series, expected = DTYPES[name]
    column = table_from_frame(series.to_frame("x")).columns["x"]
    assert column.categorical == isinstance(expected[0], int)
    np.testing.assert_array_equal(column.values, expected)


@despite("Exact duplicates", "repeating an earlier row")
def test_all_dtypes_fit_together_and_stay_untouched():
    X = pd.DataFrame({name: series for name, (series, _) in DTYPES.items()}).iloc[[0, 1, 2, 3] * 10]
    before = X.copy(deep=True)
    reduced = CatBoostRFE(3, step=6, catboost_params=QUICK_PARAMS).fit_transform(X, [0, 1, 1, 0] * 10)
    pd.testing.assert_frame_equal(X, before)
    pd.testing.assert_frame_equal(reduced, before[list(reduced)])


@pytest.mark.parametrize("cat_features", [["1"], [1], "1"])
def test_cat_features_by_name_or_position(cat_features):
    table = table_from_frame(pd.DataFrame({0: [1.5, 2.5, 3], 1: [1, 1.0, 2]}), cat_features=cat_features)
    assert [column.categorical for column in table.columns.values()] == [False, True]
    assert table.values("1").tolist() == [0, 0, 1]


@despite("may be a leak")
def test_epoch_seconds_survive_float32():
    rng = np.random.default_rng(0)
    seconds = rng.integers(0, 50, 200)
    X = pd.DataFrame({"when": 1.7e9 + seconds, "other": rng.random(200)})
    assert CatBoostRFE(1, catboost_params=QUICK_PARAMS).fit(X, seconds > 25).get_feature_names_out() == [
        "when"
    ]


def test_a_stray_zero_does_not_blur_epoch_seconds():
    column = table_from_frame(pd.DataFrame({"when": [0, *(1.7e9 + np.arange(50))]})).columns["when"]
    assert len(np.unique((column.values - column.origin).astype(np.float32))) == 51


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.rename(columns={"twin": "noise"}), y), "Duplicate column names: 'noise'"),
        (lambda X, y: (X.assign(day=pd.Timestamp(0), z=1j, gap=pd.Timedelta(1)), y), "'day', 'z', 'gap'"),
        (lambda X, y: (X, y[:-1]), "length 239"),
        (lambda X, y: (X, y[::-1]), "index of y differs"),
        (lambda X, y: (X, y.str[:0]), "only one value"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        CatBoostRFE().fit(*change(*small_xy()))


def test_doubtful_data_warns():
    X, y = small_xy()
    with pytest.warns(CbselWarning) as caught:
        table, _ = screened(
            table_from_frame(X.assign(flat=1, sparse=X["noise"].head(5)), y.mask(y.index < 2))
        )
    text = " ".join(str(warning.message) for warning in caught)
    assert "2 rows with a missing target" in text and "'flat'" in text and "'sparse'" in text
    assert (len(table), table.y.classes) == (238, ("no", "yes"))
