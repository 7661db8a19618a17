"""Reads the answers to a fit's questions off its trained model."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from catboost import CatBoost

from cbsel.core.digests import derive_seed
from cbsel.core.metrics import Metric, constant_predictions, loss_for, row_losses
from cbsel.core.shuffles import shuffle_for
from cbsel.core.table import Array, Table
from cbsel.engine.boosting import Model, design_of, train
from cbsel.engine.fit import Answer, Fit

# SHAP values take rows × features × classes floats, and their mean settles long before this many rows.
SHAP_ROWS = 2000


def answer(fit: Fit, threads: int, deadline: float | None = None) -> Answer:
    model = train(fit, threads, deadline)
    found = {"trees": np.array(model.booster.tree_count_ if model.booster is not None else 1)}
    for question in fit.ask:
        if question in ("predictions", "loss", "score_lost"):
            found[question] = _on_test_rows(question, fit, model)
        elif question == "interactions":
            found[question] = _interactions(model)
        else:
            found[question] = _importance(question, model)
    return found


def _importance(question: str, model: Model) -> Array:
    booster, pool = model.booster, model.pool
    if booster is None or pool is None:
        return np.zeros(model.width)
    if question == "split":
        return _split_counts(booster, model.width)
    if question == "ShapValues":
        rows = pool.slice(np.arange(min(SHAP_ROWS, pool.num_row())))
        shap = np.abs(booster.get_feature_importance(rows, question, thread_count=model.threads))[..., :-1]
        per_row = shap.reshape(rows.num_row(), -1, model.width).sum(axis=1)
        return np.average(per_row, axis=0, weights=rows.get_weight())
    if question == "LossFunctionChange":
        return booster.get_feature_importance(pool, question, thread_count=model.threads)
    share = np.nan_to_num(booster.get_feature_importance(type="PredictionValuesChange", thread_count=1))
    return share / 100 * _total_gain(booster) if question == "gain" else share


def _total_gain(booster: CatBoost) -> float:
    """The sum that CatBoost divides its default importance by.

    Each split adds w1·w2 / (w1 + w2) · (v1 − v2)² for every pair of leaves that it parts.
    """
    sizes = booster.get_tree_leaf_counts().astype(int)
    weights = booster.get_leaf_weights()
    values = booster.get_leaf_values().reshape(len(weights), -1)
    if booster.get_params().get("grow_policy", "SymmetricTree") != "SymmetricTree":
        # Merging sibling leaves up to the root adds up to the spread of the leaves around their mean.
        starts = np.cumsum(sizes) - sizes
        sums = np.add.reduceat(weights[:, None] * values, starts)
        spread = weights @ values**2 - (sums**2 / np.add.reduceat(weights, starts)[:, None]).sum(axis=0)
        return float(spread.sum())
    leaf = np.arange(len(weights)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    total = 0.0
    for level in range(int(sizes.max()).bit_length() - 1):
        right = np.flatnonzero(leaf >> level & 1)
        left = right - (1 << level)
        harmonic = weights[left] * weights[right] / np.maximum(weights[left] + weights[right], 1e-300)
        total += float(harmonic @ ((values[left] - values[right]) ** 2).sum(axis=1))
    return total


def _split_counts(booster: CatBoost, width: int) -> Array:
    # The JSON export is CatBoost's only public view of the splits, and it can only go to a file.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        booster.save_model(str(path), format="json")
        exported = json.loads(path.read_bytes(), parse_float=str)
    users = _features_by_split_index(exported["features_info"])
    splits = [split for tree in exported.get("oblivious_trees", []) for split in tree["splits"] or []]
    splits += [split for tree in exported.get("trees", []) for split in _nested_splits(tree)]
    used = [feature for split in splits for feature in users[split["split_index"]]]
    return np.bincount(np.array(used, dtype=int), minlength=width).astype(float)


def _features_by_split_index(info: dict[str, Any]) -> list[set[int]]:
    """CatBoost numbers its splits: float borders, then single levels, then borders of category statistics."""
    floats, levels = info.get("float_features", []), info.get("categorical_features", [])
    users = [{f["flat_feature_index"]} for f in floats for _ in f.get("borders") or []]
    users += [{f["flat_feature_index"]} for f in levels for _ in f.get("values") or []]
    for statistic in info.get("ctrs", []):
        parts = [
            floats[part["float_feature_index"]]
            if "float_feature_index" in part
            else levels[part["cat_feature_index"]]
            for part in statistic["elements"]
        ]
        users += [{part["flat_feature_index"] for part in parts}] * len(statistic["borders"])
    return users


def _nested_splits(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "split" in node:
        yield node["split"]
        yield from _nested_splits(node["left"])
        yield from _nested_splits(node["right"])


def _interactions(model: Model) -> Array:
    if model.booster is None:
        return np.empty((0, 3))
    pairs = model.booster.get_feature_importance(type="Interaction", thread_count=model.threads)
    return np.asarray(pairs, dtype=float).reshape(-1, 3)


def _on_test_rows(question: str, fit: Fit, model: Model) -> Array:
    if fit.fold is None or fit.shadows:
        raise ValueError(f"A fit that asks for {question} needs a fold and no shadows.")
    test = fit.table.take(fit.fold.test)
    if question == "score_lost":
        return _score_lost(fit, model, test)
    predictions = model.predict(design_of(test))
    if question == "predictions":
        return predictions
    # A level that training never saw would add the same huge loss to both sums.
    weight = model.knows(test.y) * (1.0 if test.weight is None else test.weight)
    constant = constant_predictions(model.training, len(test))
    return np.array([weight @ row_losses(test.y, guess) for guess in (predictions, constant)])


def _score_lost(fit: Fit, model: Model, test: Table) -> Array:
    metric = Metric(fit.metric) if fit.metric else loss_for(test.y)
    rng = np.random.default_rng(derive_seed(fit.seed, "score_lost"))
    shuffle, design = shuffle_for(test), design_of(test)
    intact = metric(test, model.predict(design))
    lost = np.full((fit.repeats, model.width), 0 * intact)
    for position in np.flatnonzero(_importance("PredictionValuesChange", model)):
        original = design.values[:, position].copy()
        for repeat in range(fit.repeats):
            design.values[:, position] = original[shuffle(rng)]
            lost[repeat, position] = metric.sign * (intact - metric(test, model.predict(design)))
        design.values[:, position] = original
    return lost
