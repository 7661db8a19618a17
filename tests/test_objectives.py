import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn import metrics

import cbsel
from cbsel import CatBoostModel, InputError
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine import training
from cbsel.engine.learners.catboost.params import merge_params

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(800, 3)), columns=["a", "b", "noise"]).assign(
    years=RNG.uniform(0.1, 3, 800)
)
MEAN = np.exp(0.8 * X.a + 0.5 * X.b)
COUNTS = RNG.poisson(MEAN)
COSTS = COUNTS * RNG.gamma(2, 5000, 800)
LARGE = RNG.poisson(1e6 * MEAN * RNG.gamma(10, 0.1, 800))
SMALL = {"iterations": 60, "depth": 3, "learning_rate": 0.15, "early_stopping_rounds": None}


def model(params=None, **settings):
    return CatBoostModel(SMALL | (params or {}), n_jobs=1, **settings)


@pytest.fixture
def run_on(run):
    def call(y, *words, status=0):
        X.assign(y=y).to_csv("data.csv", index=False)
        return run("selector=relevance", *words, status=status)

    return call


@pytest.mark.parametrize(
    "loss", ["RMSE", "MAE", "Quantile:alpha=0.8", "Poisson", "Tweedie:variance_power=1.3"]
)
def test_the_constant_minimises_the_row_loss_and_centres_the_residual(loss):
    y, weight = COSTS / 1e4 + RNG.random(800), X.years.to_numpy()
    objective = table_from_frame(X, y).y.under({"loss_function": loss}).objective
    best = optimize.minimize_scalar(
        lambda c: weight @ objective.row_loss(y, np.full(800, c)), bounds=(0.01, 9)
    )
    constant = objective.constant(y, weight)
    assert constant == pytest.approx(best.x, rel=0.01)
    assert np.average(objective.residual(y, np.full(800, constant)), weights=weight) == pytest.approx(
        0, abs=0.003
    )


@pytest.mark.parametrize(
    ("objective", "y", "metric", "reference"),
    [
        ("poisson", LARGE, "poisson_deviance", metrics.mean_poisson_deviance),
        ("poisson", COUNTS, "poisson_deviance", metrics.mean_poisson_deviance),
        ("gamma", LARGE, "gamma_deviance", metrics.mean_gamma_deviance),
        ("tweedie", COSTS, "tweedie_deviance", lambda y, p: metrics.mean_tweedie_deviance(y, p, power=1.2)),
        ("quantile", LARGE, "pinball", lambda y, p: metrics.mean_pinball_loss(y, p, alpha=0.8)),
        ("mae", LARGE, "mae", metrics.mean_absolute_error),
        ("log_rmse", COUNTS, "log_rmse", metrics.root_mean_squared_log_error),
    ],
)
def test_each_objective_selects_scores_and_predicts_in_the_targets_unit(
    run_on, objective, y, metric, reference
):
    options = ("dataset.quantile=0.8", "dataset.tweedie_power=1.2", "analysis=[oof]", "selector.alpha=0.005")
    ran = run_on(y, f"dataset.objective={objective}", *options)
    evaluation, oof = ran.result["evaluation"], ran.csv("tables/oof.csv")
    assert (ran.result["selected_features"], evaluation["metric"]) == (["a", "b"], metric)
    assert evaluation["verdict"]["beats_constant"]
    inner = oof["fold"] > 0
    assert ran.result["analyses"]["oof"]["score"] == pytest.approx(
        reference(y[inner], oof["prediction"][inner])
    )


@pytest.mark.parametrize("selector", ["relevance", "boruta", "null_importance"])
def test_a_column_that_only_tracks_the_exposure_is_not_selected(run, selector):
    rng = np.random.default_rng(1)
    X.assign(y=rng.poisson(5 * MEAN * X.years), tenure=X.years + rng.normal(0, 0.1, 800)).to_csv(
        "data.csv", index=False
    )
    fewer = ["selector.n_permutations=30", "selector.n_actual=4"] if selector == "null_importance" else []
    words = (f"selector={selector}", *fewer, "dataset.objective=poisson", "evaluation=none")
    assert run(*words, "dataset.exposure=years").result["selected_features"] == ["a", "b"]
    assert (
        selector != "relevance" or "tenure" in run(*words, "dataset.drop=[years]").result["selected_features"]
    )


def test_predictions_are_proportional_to_the_exposure():
    y = np.random.default_rng(1).poisson(MEAN * X.years)
    fitted = model(objective="poisson", exposure="years").fit(X, y)
    assert fitted.predict(X).sum() == pytest.approx(y.sum(), rel=0.03)
    assert fitted.predict(X.assign(years=2 * X.years)) == pytest.approx(2 * fitted.predict(X))


@pytest.mark.parametrize(
    ("y", "words", "message"),
    [
        (np.where(X.index == 4, -1, COUNTS), ["dataset.objective=poisson"], "data row 5 holds -1"),
        (np.where(X.index == 9, 0, LARGE), ["dataset.objective=gamma"], "data row 10 holds 0"),
        (X.a, ["scorer.loss_function=Poisson"], "scorer.loss_function=Poisson needs"),
        (COUNTS, ["dataset.exposure=noise"], "exposure 'noise' must hold numbers of zero or more, but row"),
        (X.a > 0, ["dataset.objective=poisson"], "read as classes"),
        (LARGE, ["scorer.loss_function=MultiQuantile"], "one number per row"),
        (LARGE, ["dataset.objective=poisson", "scorer.eval_metric=RMSE"], "log scale"),
        (X.a, ["scorer.eval_metric=MSLE"], "CatBoost refuses the scorer settings"),
        (LARGE, ["scorer.monotone_constraints={aa:1}"], "Did you mean 'a'"),
        (COUNTS > 0, ["catboost.class_weights={maybe:2}"], "not a class"),
    ],
)
def test_what_cannot_work_is_refused_before_any_fit(run_on, tmp_path, y, words, message):
    assert message in run_on(y, *words, status=2).err
    assert not (tmp_path / "runs" / ".cache").exists()


def test_a_metric_that_fails_is_an_error_with_its_cause(run_on):
    y = np.where(X.a + X.b > 1, LARGE, 0)
    ran = run_on(y, "evaluation.metric=neg_mean_poisson_deviance", "scorer.learning_rate=0.9", status=2)
    assert "strictly positive y_pred" in ran.err and ran.result["status"] == "failed"


@pytest.mark.parametrize(
    "loss",
    [
        "Poisson",
        "Tweedie:variance_power=1.5",
        "LogLinQuantile",
        "Huber:delta=1000000",
        "Expectile:alpha=0.5",
    ],
)
def test_a_named_loss_predicts_on_the_right_scale(loss):
    assert model({"loss_function": loss}).fit(X, LARGE).score(X, LARGE) > 0.5


def test_a_far_off_target_starts_at_its_own_level():
    y = 1e4 + X.a
    for loss, expected in (
        ("Huber:delta=1", X.a.median()),
        ("Expectile:alpha=0.9", stats.expectile(X.a, 0.9)),
    ):
        first = model({"loss_function": loss, "iterations": 1, "learning_rate": 1e-6}).fit(X, y)
        assert first.predict(X).mean() - 1e4 == pytest.approx(expected, abs=0.01)


def test_named_class_losses_give_probabilities_and_the_default_is_the_same_model():
    y = pd.qcut(X.a, [0, 0.1, 0.3, 1], labels=False)
    assert model({"loss_function": "MultiClassOneVsAll"}).fit(X, y).predict_proba(X).sum(
        axis=1
    ) == pytest.approx(1)
    for labels, loss in ((y, "MultiClass"), (y == 0, "Logloss")):
        named, default = (
            model(params).fit(X, labels).predict_proba(X) for params in ({"loss_function": loss}, {})
        )
        np.testing.assert_array_equal(named, default)


@pytest.fixture
def learnt_shares(monkeypatch):
    """The mean probabilities of each model with class weights, before they are scaled back."""
    shares, factors_for = [], training._class_factors

    def noted(probabilities, target):
        shares.append(probabilities.mean(axis=0))
        return factors_for(probabilities, target)

    monkeypatch.setattr(training, "_class_factors", noted)
    return shares


@pytest.mark.parametrize("weights", ["{0:1,1:20}", "[1,20]"])
@pytest.mark.parametrize("positive", [0, 1])
def test_class_weights_follow_the_users_labels(run_on, learnt_shares, weights, positive):
    words = (
        f"dataset.positive={positive}",
        f"scorer.class_weights={weights}",
        "analysis=[oof]",
        "evaluation=none",
    )
    mean = run_on(np.arange(800) % 2, *words, "dataset.keep=[a]").csv("tables/oof.csv")["prediction"].mean()
    assert learnt_shares[-1][1] == pytest.approx(20 / 21 if positive else 1 / 21, abs=0.04)
    assert mean == pytest.approx(0.5, abs=0.02)


def test_monotone_constraints_go_by_name_for_whichever_columns_a_model_has():
    y, grid = np.sin(2 * X.b) + X.a, X.assign(a=0, noise=0, years=1).sort_values("b")
    for features in (["b"], ["a", "b", "noise"]):
        fitted = model({"monotone_constraints": {"b": 1, "a": 1}}, features=features, random_state=0)
        assert (np.diff(fitted.fit(X, y).predict(grid)) >= 0).all()
    assert (np.diff(model().fit(X, y).predict(grid)) < 0).any()


def test_parameters_of_the_target_do_not_reach_the_residual_rounds(run_on):
    words = (
        "selector=null_importance",
        "selector.n_permutations=20",
        "selector.n_actual=2",
        "evaluation=none",
    )
    ran = run_on(COUNTS > 0, *words, "catboost.custom_loss=F1", "catboost.monotone_constraints={a:1}")
    assert ran.result["selector"]["rounds"] > 1


def test_a_gpu_takes_a_bagging_temperature():
    merged = merge_params(
        {"bootstrap_type": "MVS", "subsample": 0.5, "task_type": "GPU", "bagging_temperature": 1}
    )
    assert merged["bootstrap_type"] == "Bayesian" and "subsample" not in merged


@pytest.mark.parametrize(
    ("y", "hint"),
    [
        (COSTS, "objective=tweedie"),
        (X.a / X.noise, "objective=mae"),
        (np.exp(2 * X.a), "objective=log_rmse"),
        (X.a + X.b, None),
    ],
)
def test_a_target_that_squared_error_suits_badly_gets_a_hint(run_on, y, hint):
    hints = [text for text in run_on(y, "evaluation=none").result["warnings"] if "dataset.objective" in text]
    assert [hint in text for text in hints] == ([True] if hint else [])


def test_a_loss_works_as_typed_and_makes_small_counts_a_regression(run_on):
    ran = run_on(
        COUNTS.clip(max=5), "catboost.loss_function=Tweedie:variance_power=1.5", "selector.alpha=0.005"
    )
    assert (ran.result["dataset"]["task"], ran.result["selected_features"]) == ("regression", ["a", "b"])


@pytest.mark.parametrize("objective", ["poisson", "tweedie"])
def test_a_fold_that_trains_on_zeros_alone_predicts_half_an_event(run, objective):
    X.assign(y=np.where(X.index < 400, 0, COUNTS), day=X.index).to_csv("data.csv", index=False)
    done = run("selector=relevance", f"dataset.objective={objective}", "dataset.time=day")
    assert done.result["status"] == "complete"
    assert "a" in done.result["selected_features"]
    zeros = table_from_frame(X, COUNTS).take(np.flatnonzero(COUNTS == 0)[:50])
    named = zeros.y.under({"loss_function": objective.capitalize()})
    assert named.constant_for(named) == pytest.approx(0.5 / 50)


@pytest.mark.parametrize("loss", ["Quantile:alpha=80", "Expectile:alpha=high", "Tweedie:variance_power=1,5"])
def test_a_bad_option_of_a_loss_is_refused_by_name(loss):
    with pytest.raises(InputError, match=f"loss_function={loss} has a bad option"):
        model({"loss_function": loss}).fit(X, COSTS)


def test_a_column_that_tracks_the_exposure_is_no_partner_of_an_underfitted_feature(run):
    rng = np.random.default_rng(1)
    years = rng.lognormal(size=800)
    X.assign(y=rng.poisson(20 * MEAN * years), years=years, tenure=years * rng.lognormal(0, 0.2, 800)).to_csv(
        "data.csv", index=False
    )
    words = (
        "dataset.objective=poisson",
        "dataset.exposure=years",
        "catboost.iterations=5",
        "evaluation=none",
    )
    assert run("selector=relevance", *words).result["selected_features"] == ["a", "b"]


def test_many_classes_start_from_their_weighted_frequencies(learnt_shares):
    y, barely = np.repeat([0, 1, 2], [560, 160, 80]), {"iterations": 1, "learning_rate": 1e-6}
    for weights, shares in [
        ({"auto_class_weights": "None"}, [0.7, 0.2, 0.1]),
        ({"class_weights": {0: 0}}, [0, 2 / 3, 1 / 3]),
    ]:
        predicted = model(barely | weights).fit(X, y).predict_proba(X)
        assert learnt_shares[-1] == pytest.approx(shares, abs=1e-3)
        assert predicted[0] == pytest.approx([0.7, 0.2, 0.1], abs=1e-3)


def test_a_wild_tail_hides_no_feature_from_the_median(run_on):
    y = X.a + X.b + np.random.default_rng(2).standard_cauchy(800)
    words = (
        "selector=null_importance",
        "selector.n_permutations=30",
        "selector.n_actual=4",
        "selector.max_rounds=1",
    )
    assert run_on(y, *words, "dataset.objective=mae", "evaluation=none").result["selected_features"] == [
        "a",
        "b",
    ]


@pytest.mark.parametrize("keys", [{"objective": "poisson"}, {"objective": "tweedie", "tweedie_power": 1.1}])
def test_a_strong_effect_on_rare_events_does_not_leave_every_tree_empty(keys):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=8000)})
    frame["y"] = rng.poisson(np.where(frame["x"] > 2, 0.5, 0.002))
    scorer = {"iterations": 30, "depth": 3, "bootstrap_type": "No", "random_strength": 0}
    selector = {"name": "fixed", "features": "x"}
    run = cbsel.run(
        frame, "y", dataset=keys, selector=selector, scorer=scorer, evaluation="cv", verbose=False
    )
    low, high = run.predict(pd.DataFrame({"x": [0, 2.5]}))["prediction"]
    # Empty trees would give both rows the mean rate, 0.011. Early stopping shrinks the true 0.5 a little.
    assert low < 0.005 and 0.2 < high < 0.7
