import warnings

import numpy as np
import pandas as pd
import pytest
from support import despite

from cbsel import CbselWarning
from cbsel.datasets.arguments import table_from_frame
from cbsel.table.copies import with_repeated_rows
from cbsel.table.splits import make_folds, make_holdout


def copied(times):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)).round(1), np.arange(200) < 20
    rows = rng.permutation(np.repeat(np.arange(200), times(y)))
    return table_from_frame(X[rows], y[rows]), rows


@pytest.mark.parametrize("times", [lambda y: 3, lambda y: 1 + 8 * y], ids=["all", "the rare class"])
def test_copies_stay_together_in_splits_and_count_once_in_a_selection(times):
    table, original = copied(times)
    with pytest.warns(CbselWarning, match=f"{len(table) - 200} rows repeating"):
        table = with_repeated_rows(table, "auto")
    for fold in [*make_folds(table, 5, 0), make_holdout(table, 0.2, 0)]:
        assert not set(original[fold.train]) & set(original[fold.test])
    once = table.without_copies()
    assert len(once) == 200
    assert np.average(once.y.values, weights=once.weight) == pytest.approx(table.y.values.mean())


@despite("repeating an earlier row")
def test_copies_can_be_dropped_or_left_apart():
    table, _ = copied(lambda y: 3)
    assert len(with_repeated_rows(table, "drop")) == 200
    with pytest.warns(CbselWarning, match="too good"):
        assert with_repeated_rows(table, "apart").copies is None


@pytest.mark.parametrize(("columns", "codings"), [(3, 1), (12, 1), (20, 1), (9, 5)])
@despite("repeating an earlier row")
def test_rows_that_are_alike_because_the_columns_are_coarse_are_no_copies(columns, codings):
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(4000, columns))
    table = table_from_frame(pd.DataFrame(np.tile(flags, codings)), flags[:, 0] + rng.normal(size=4000) > 1)
    with warnings.catch_warnings(action="error"):
        assert with_repeated_rows(table, "auto").copies is None
    assert with_repeated_rows(table, "together").copies is not None
