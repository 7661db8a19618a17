import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import table_of

from cbsel.response.rates import Rates
from cbsel.table.shuffles import shuffle_for
from cbsel.table.splits import make_folds, make_holdout, subsample
from cbsel.table.table import Table

SEEDS = st.integers(0, 10**6)


def splits(table, seed):
    return [*make_folds(table, 4, seed), make_holdout(table, 0.25, seed)]


@given(SEEDS)
def test_folds_test_each_row_once_and_are_stratified(seed):
    table = table_of("a", rows=60)
    folds = make_folds(table, 5, seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(60))
    for fold in folds:
        assert sorted([*fold.train, *fold.test]) == list(range(60))
        assert table.y.values[fold.test].sum() == 6


@given(SEEDS, st.booleans(), st.booleans())
def test_no_split_parts_a_group_or_trains_on_the_future(seed, grouped, timed):
    rng = np.random.default_rng(seed)
    groups, time = rng.integers(12, size=120), rng.integers(30, size=120)
    table = table_of("a", 120, groups=groups if grouped else None, time=time if timed else None)
    for fold in splits(table, seed):
        assert not set(fold.train) & set(fold.test)
        assert not grouped or not set(groups[fold.train]) & set(groups[fold.test])
        assert not timed or time[fold.train].max() < time[fold.test].min()


def test_holdout_and_subsample_have_the_size_asked_for():
    table = table_of("a", rows=1000)
    assert len(make_holdout(table, 0.2, 0).test) == 200
    assert len(subsample(table, 0.63, np.random.default_rng(0))) == 630


def test_a_subsample_takes_whole_groups():
    groups = np.arange(100) // 5
    drawn = subsample(table_of("a", 100, groups=groups), 0.5, np.random.default_rng(0))
    assert sorted(np.bincount(groups[drawn], minlength=20)) == [0] * 10 + [5] * 10


@given(SEEDS)
def test_a_group_takes_all_its_values_from_one_group(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(15, size=120)
    source = shuffle_for(table_of("a", 120, groups=groups), groups)(rng)
    givers = [set(groups[source[groups == group]]) for group in np.unique(groups)]
    assert all(len(giver) == 1 for giver in givers)
    assert set.union(*givers) == set(groups)
    assert (groups[source] != groups).any()


def test_equal_groups_are_permuted_exactly_and_mixed_within():
    source = shuffle_for(table_of("a", 100, groups=np.arange(100) // 10), np.arange(100))(
        np.random.default_rng(0)
    )
    assert sorted(source) == list(range(100))
    assert np.mean(np.diff(source) == 1) < 0.3


def test_a_time_shuffle_keeps_neighbours_together_and_breaks_seasons():
    rng = np.random.default_rng(0)
    time = rng.permutation(2400)
    shuffled = time[shuffle_for(table_of("a", 2400, time=time), time % 24)(rng)][np.argsort(time)]
    assert sorted(shuffled) == list(range(2400))
    assert np.mean(np.diff(shuffled) == 1) == pytest.approx(1, abs=0.015)
    assert len(np.unique((shuffled - np.arange(2400)) % 24)) > 4


@pytest.mark.parametrize("fraction", [0.03, 0.3, 0.6])
@pytest.mark.parametrize("dates", [12, 1200])
def test_a_sample_of_a_series_is_no_larger_than_asked_and_spans_it(fraction, dates):
    time = np.arange(1200) % dates
    drawn = subsample(table_of("a", 1200, time=time), fraction, np.random.default_rng(0))
    assert len(drawn) == round(1200 * fraction)
    assert len(np.unique(time[drawn] * 12 // dates)) >= (12 if dates == 12 or fraction < 0.5 else 9)


def test_rows_of_one_date_split_at_random():
    table = table_of("a", 100, time=np.arange(100) // 50).take(np.arange(50))
    assert [len(fold.test) for fold in splits(table, 0)] == [13, 13, 12, 12, 12]


@given(SEEDS, st.booleans())
def test_a_panel_shuffle_keeps_what_dates_and_groups_share(seed, balanced):
    rng = np.random.default_rng(seed)
    group, date = np.divmod(np.flatnonzero(balanced | (rng.random(1200) < 0.6)), 20)
    table = table_of("a", len(group), groups=group, time=date)
    monthly, trait = rng.normal(size=20)[date], rng.normal(size=60)[group]
    shuffled = monthly[shuffle_for(table, monthly)(rng)]
    assert pd.Series(shuffled).groupby(date).nunique().max() == 1 and (shuffled != monthly).mean() > 0.5
    mixed = pd.Series(monthly + trait + rng.normal(size=len(group)))
    shuffled = pd.Series(mixed.to_numpy()[shuffle_for(table, mixed.to_numpy())(rng)])
    for labels in (group, date):
        assert shuffled.groupby(labels).mean().std() == pytest.approx(
            mixed.groupby(labels).mean().std(), rel=0.25
        )


def test_shuffled_random_walks_correlate_as_much_as_unrelated_ones():
    rng, table, found = np.random.default_rng(0), table_of("a", 200, time=np.arange(200)), []
    for _ in range(300):
        x, y = rng.normal(size=(2, 200)).cumsum(axis=1)
        found.append(np.corrcoef(x, [y, y[shuffle_for(table, y)(rng)]])[0, 1:])
    real, shuffled = np.std(found, axis=0)
    # A plain permutation gives 0.07, and blocks in a random order about 0.25.
    assert real > 0.4 and shuffled > 0.85 * real


def test_a_shuffle_keeps_a_column_tracking_the_exposure():
    rng = np.random.default_rng(0)
    exposure = rng.random(1000)
    source = shuffle_for(table_of("a", 1000).with_target(Rates(np.zeros(1000), exposure)), exposure)(rng)
    assert sorted(source) == list(range(1000)) and (source != np.arange(1000)).mean() > 0.9
    assert np.corrcoef(exposure, exposure[source])[0, 1] > 0.99


@pytest.mark.parametrize("roles", [("group",), ("time",), ("group", "time")])
def test_a_shuffle_keeps_the_tie_to_the_exposure_beside_groups_and_dates(roles):
    rng, rows = np.random.default_rng(0), np.arange(1200)
    labels, exposure = {"group": rows // 20, "time": rows % 20}, rng.lognormal(size=1200)
    own = 0.5 * rng.normal(size=60)[labels["group"]]
    table = Table(
        {}, (), rows, Rates(np.zeros(len(rows)), exposure), **{role: labels[role] for role in roles}
    )
    values = np.log(exposure) + own
    moved = values[shuffle_for(table, values)(rng)]
    left = moved - np.log(exposure)
    assert np.corrcoef(moved, np.log(exposure))[0, 1] > 0.8
    assert abs(np.corrcoef(left, own)[0, 1]) < 0.4
    assert "group" not in roles or left.reshape(60, 20).mean(axis=1).var() > 0.4 * own.var()
