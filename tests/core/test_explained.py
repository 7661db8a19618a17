"""What one column explains, against models that are fitted one by one without the rows that they predict."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

from cbsel.datasets.arguments import table_from_frame
from cbsel.response.choice import ObjectiveChoice
from cbsel.stats.explained import Explained, explained_row_by_row

ROWS = 64
# Five groups, or five dates, make a fold each.
ROLES = {
    "plain": {},
    "weighted": {"sample_weight": "weight"},
    "grouped": {"groups": "cluster"},
    "timed": {"time": "cluster"},
    "weighted and grouped": {"sample_weight": "weight", "groups": "cluster"},
}


def frame_of(rows=ROWS):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"number": rng.normal(size=rows), "level": rng.choice(list("abcd"), rows)})
    frame["gappy"] = frame["number"].round(1).mask(rng.random(rows) < 0.15)
    frame["wave"] = rng.permutation(rows) / rows
    signal = np.tanh(frame["number"]) + (frame["level"] == "a") + np.sign(np.sin(8 * np.pi * frame["wave"]))
    frame["y"] = signal + rng.uniform(-0.5, 0.5, rows)
    frame["exposure"] = rng.lognormal(size=rows)
    frame["claims"] = rng.poisson(3 * frame["exposure"] * np.exp(signal / 2))
    return frame.assign(weight=rng.uniform(0.2, 3, rows), cluster=np.arange(rows) * 5 // rows)


def table_with(frame, y, roles, features=("number", "level", "gappy", "wave"), **keywords):
    given = {key: frame[name] for key, name in roles.items()}
    return table_from_frame(frame[list(features)], y, **given, **keywords)


def refitted_share(column, residual, weight, unit):
    """`residual` has a column for each output. The rows of a `unit` are left out together."""
    weight = np.asarray(weight / weight.mean())
    residual = residual - np.average(residual, axis=0, weights=weight)

    def share(cell, place):
        predicted = np.zeros_like(residual)
        for row in range(len(cell)):
            if (taught := (cell == cell[row]) & (unit != unit[row])).any():
                line = Ridge(alpha=1 / 12).fit(place[taught, None], residual[taught], weight[taught])
                predicted[row] = line.predict(place[[row], None])[0]
        return 1 - np.sum(weight @ (residual - predicted) ** 2) / np.sum(weight @ residual**2)

    if not pd.api.types.is_numeric_dtype(column):
        return share(column.to_numpy(), np.zeros(len(column)))
    rank = (stats.rankdata(column, nan_policy="omit") - 0.5) / column.count()
    # Four ranges, or as many as have eight rows each. Missing values are a range of their own.
    return max(share(*np.divmod(np.nan_to_num(rank * count, nan=-1), 1)) for count in (4, ROWS // 8))


def weight_and_unit(frame, roles):
    weight = frame["weight"] if "sample_weight" in roles else np.ones(ROWS)
    return weight, frame["cluster"].to_numpy() if "cluster" in roles.values() else np.arange(ROWS)


@pytest.mark.parametrize("roles", ROLES.values(), ids=ROLES)
def test_a_column_explains_what_lines_fitted_to_the_other_rows_do(roles):
    frame = frame_of()
    found = Explained(table_with(frame, frame["y"], roles))
    for name in found.table.features:
        expected = refitted_share(frame[name], frame[["y"]].to_numpy(), *weight_and_unit(frame, roles))
        assert found.by(name) == pytest.approx(expected), name


@pytest.mark.parametrize("classes", [2, 3])
def test_of_classes_it_explains_their_indicators(classes):
    frame, roles = frame_of(), ROLES["weighted"]
    labels = pd.qcut(frame["y"], classes, labels=False)
    expected = refitted_share(frame["wave"], np.eye(classes)[labels], *weight_and_unit(frame, roles))
    assert Explained(table_with(frame, labels, roles)).by("wave") == pytest.approx(expected)


@pytest.mark.parametrize("roles", [{}, ROLES["weighted and grouped"]], ids=["plain", "weighted and grouped"])
def test_under_an_exposure_it_explains_pearsons_residuals_evened_out_by_size(roles):
    frame = frame_of()
    weight, unit = weight_and_unit(frame, roles)
    mean = frame["exposure"] * (weight @ frame["claims"]) / (weight @ frame["exposure"])
    pearson = (frame["claims"] - mean) / np.sqrt(mean)
    spread = (pearson**2).groupby(pd.qcut(mean, 8, labels=False)).transform("mean")
    residual = (pearson / np.sqrt(spread + 0.1 * np.mean(pearson**2))).to_numpy()[:, None]
    counts = {"task": "regression", "objective": ObjectiveChoice("poisson")}
    found = Explained(table_with(frame, frame["claims"], roles | {"exposure": "exposure"}, **counts))
    for name in ("level", "wave"):
        assert found.by(name) == pytest.approx(refitted_share(frame[name], residual, weight, unit)), name


def test_a_column_that_follows_the_exposure_explains_the_count_and_not_the_rate():
    frame = frame_of(1000).assign(size=lambda rows: 3 * rows["exposure"])
    counts = {"features": ["size"], "task": "regression", "objective": ObjectiveChoice("poisson")}
    assert Explained(table_with(frame, frame["claims"], {}, **counts)).by("size") > 0.4
    assert Explained(table_with(frame, frame["claims"], {"exposure": "exposure"}, **counts)).by("size") < 0.02


def test_a_column_that_names_the_group_explains_its_luck_only_row_by_row():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": np.repeat(np.arange(30), 10).astype(str), "weight": rng.random(300)})
    y = np.repeat(rng.normal(size=30), 10) + 0.1 * rng.normal(size=300)
    table = table_with(frame, y, {"groups": "shop", "sample_weight": "weight"}, features=["shop"])
    assert Explained(table).by("shop") == pytest.approx(0)
    expected = refitted_share(frame["shop"], y[:, None], np.ones(300), np.arange(300))
    assert explained_row_by_row(table).by("shop") == pytest.approx(expected) and expected > 0.95
