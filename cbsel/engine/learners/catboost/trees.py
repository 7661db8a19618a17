"""Gain and split counts, read from a model's trees. CatBoost reports neither."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from catboost import CatBoost

from cbsel.core.dtypes import Array

Json = dict[str, Any]


def file_of(booster: CatBoost, kind: str) -> bytes:
    """CatBoost saves only to a path."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        booster.save_model(str(path), format=kind)
        return path.read_bytes()


def exported(booster: CatBoost) -> Json:
    """The only public view of the splits and of a multiclass model's leaf weights."""
    return json.loads(file_of(booster, "json"))


def total_gain(model: Json) -> float:
    """The sum that CatBoost divides its default importance by.

    Each split adds w1·w2 / (w1 + w2) · (v1 − v2)² for every pair of leaves that it parts.
    """
    if "trees" in model:
        return sum(_merged(tree)[2] for tree in model["trees"])
    trees = model["oblivious_trees"]
    weights = np.concatenate([tree["leaf_weights"] for tree in trees])
    values = np.concatenate([tree["leaf_values"] for tree in trees]).reshape(len(weights), -1)
    leaf = np.concatenate([np.arange(len(tree["leaf_weights"])) for tree in trees])
    total = 0.0
    for level in range(int(leaf.max()).bit_length()):
        right = np.flatnonzero(leaf >> level & 1)
        left = right - (1 << level)
        total += float(
            _harmonic(weights[left], weights[right]) @ ((values[left] - values[right]) ** 2).sum(axis=1)
        )
    return total


def split_counts(model: Json, width: int) -> Array:
    users = _features_by_split_index(model["features_info"])
    splits = [split for tree in model.get("oblivious_trees", []) for split in tree["splits"] or []]
    splits += [split for tree in model.get("trees", []) for split in _nested_splits(tree)]
    used = [feature for split in splits for feature in users[split["split_index"]]]
    return np.bincount(np.array(used, dtype=int), minlength=width).astype(float)


def _harmonic(first: Any, second: Any) -> Any:
    return first * second / np.maximum(first + second, 1e-300)


def _merged(node: Json) -> tuple[float, Array, float]:
    """The weight, the mean value and the gain of a subtree that is not symmetric."""
    if "split" not in node:
        return node["weight"], np.asarray(node["value"]), 0.0
    (w1, v1, gain1), (w2, v2, gain2) = _merged(node["left"]), _merged(node["right"])
    gain = gain1 + gain2 + float(_harmonic(w1, w2) * np.sum((v1 - v2) ** 2))
    return w1 + w2, (w1 * v1 + w2 * v2) / (w1 + w2 or 1), gain


def _features_by_split_index(info: Json) -> list[set[int]]:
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


def _nested_splits(node: Json) -> Iterator[Json]:
    if "split" in node:
        yield node["split"]
        yield from _nested_splits(node["left"])
        yield from _nested_splits(node["right"])
