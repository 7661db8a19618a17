"""Other tools, each run as its own documentation suggests. They return the names that they select."""

import numpy as np
import pandas as pd


def _codes(X: pd.DataFrame) -> pd.DataFrame:
    return X.apply(
        lambda column: column if pd.api.types.is_numeric_dtype(column) else pd.factorize(column)[0]
    )


def as_objects(X: pd.DataFrame) -> pd.DataFrame:
    """catboost-utility detects object columns and refuses missing levels."""
    text = X.select_dtypes(exclude="number").columns
    return X.assign(**{name: X[name].fillna("missing").astype(object) for name in text})


def catboost_utility(X: pd.DataFrame, y: pd.Series, task: str, cores: int) -> set[str]:
    from catboost_utility.boruta_catboost import BorutaCatBoost

    boruta = BorutaCatBoost(task_type=task, catboost_params={"thread_count": cores})
    return set(boruta.fit(as_objects(X), y).get_feature_names_out())


def boruta_py(X: pd.DataFrame, y: pd.Series, task: str, cores: int) -> set[str]:
    from boruta import BorutaPy
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    if task == "regression":
        forest = RandomForestRegressor(n_jobs=cores, max_depth=5, max_features="sqrt")
    else:
        forest = RandomForestClassifier(n_jobs=cores, max_depth=5, class_weight="balanced")
    numbers = _codes(X)
    boruta = BorutaPy(forest, n_estimators="auto", random_state=0)
    return set(X.columns[boruta.fit(numbers.fillna(numbers.median()).to_numpy(), y.to_numpy()).support_])


def ipss(X: pd.DataFrame, y: pd.Series, task: str, cores: int) -> set[str]:
    """Integrated path stability selection with gradient boosting, at a q-value of 0.05."""
    from ipss import ipss as run

    found = run(_codes(X).to_numpy(dtype=float), y.to_numpy(), selector="gb", preselector="gb", n_jobs=cores)
    return {X.columns[place] for place, q in found["q_values"].items() if q <= 0.05}


def lightgbm_recipe(X: pd.DataFrame, y: pd.Series, task: str, cores: int) -> set[str]:
    """Grellier's null importances: a LightGBM forest, 80 shuffles, and gain above the 99th percentile."""
    import lightgbm

    labels = y.to_numpy() if task == "regression" else pd.factorize(y)[0]
    classes = 1 if task == "regression" else labels.max() + 1
    params = {
        "objective": {1: "regression", 2: "binary"}.get(classes, "multiclass"),
        "num_class": classes if classes > 2 else 1,
        "boosting_type": "rf",
        "subsample": 0.623,
        "bagging_freq": 1,
        "colsample_bytree": 0.7,
        "num_leaves": 127,
        "max_depth": 8,
        "num_threads": cores,
        "verbose": -1,
    }
    numbers, rng = _codes(X).to_numpy(), np.random.default_rng(0)
    categorical = [place for place, dtype in enumerate(X.dtypes) if not pd.api.types.is_numeric_dtype(dtype)]

    def gain(target: np.ndarray) -> np.ndarray:
        data = lightgbm.Dataset(numbers, target, categorical_feature=categorical)
        return lightgbm.train(params, data, num_boost_round=200).feature_importance("gain")

    null = np.array([gain(rng.permutation(labels)) for _ in range(80)])
    return set(X.columns[100 * (null < gain(labels)).mean(axis=0) >= 99])
