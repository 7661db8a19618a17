"""Each objective's score beside plain CatBoost's with the same loss and its own defaults, on the same split.

python benchmarks/objectives.py
"""

import warnings

import numpy as np
from catboost import CatBoostError, CatBoostRegressor, Pool
from sklearn import metrics
from tables import OBJECTIVES, generate

from cbsel import CatBoostModel

PLAIN = {
    "poisson": ("Poisson", metrics.mean_poisson_deviance),
    "tweedie": ("Tweedie:variance_power=1.5", lambda y, p: metrics.mean_tweedie_deviance(y, p, power=1.5)),
    "gamma": ("Tweedie:variance_power=1.99", metrics.mean_gamma_deviance),
    "quantile": ("Quantile:alpha=0.9", lambda y, p: metrics.mean_pinball_loss(y, p, alpha=0.9)),
    "mae": ("MAE", metrics.mean_absolute_error),
    "log_rmse": ("RMSE", lambda y, p: metrics.root_mean_squared_error(np.log(y), np.log(p))),
}


def ratio(name: str, seed: int) -> float:
    problem = generate(name, seed)
    frame, dataset = problem.as_job()
    train, test, objective = frame.index % 5 > 0, frame.index % 5 == 0, dataset["objective"]
    settings = {key: dataset[key] for key in ("objective", "quantile", "exposure") if key in dataset}
    X, y = frame.drop(columns="y"), problem.y
    ours = CatBoostModel(**settings, n_jobs=1).fit(X[train], y[train]).predict(X[test])
    loss, score = PLAIN[objective]
    plain = CatBoostRegressor(loss_function=loss, thread_count=1, verbose=0, allow_writing_files=False)
    categories = list(problem.X.select_dtypes(exclude="number"))
    if objective in ("poisson", "tweedie", "gamma"):
        # CatBoost starts a log link at zero and diverges on large values, so it is given the mean rate.
        exposure = np.ones(len(y)) if problem.exposure is None else problem.exposure
        start = np.log(exposure * y[train].sum() / exposure[train].sum())
        plain.fit(Pool(problem.X[train], y[train], cat_features=categories, baseline=start[train]))
        theirs = np.exp(plain.predict(problem.X[test], "RawFormulaVal") + start[test])
    else:
        forward, back = (np.log, np.exp) if objective == "log_rmse" else (np.asarray, np.asarray)
        theirs = back(plain.fit(problem.X[train], forward(y[train])).predict(problem.X[test]))
    return score(y[test], ours) / score(y[test], theirs)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table in OBJECTIVES:
        try:
            ratios = [f"{ratio(table, seed):.3f}" for seed in (1000, 1001)]
        except CatBoostError as error:
            ratios = [str(error)]
        print(f"{table}: our loss over plain CatBoost's, by seed: {', '.join(ratios)}", flush=True)
