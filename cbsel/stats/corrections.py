"""Multiple-testing corrections and permutation p-values, as pure functions."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cbsel.core.dtypes import Array

Correction = Literal["bonferroni", "holm", "bh", "by", "storey", "none"]

STOREY_LAMBDA = 0.5


def adjust(p_values: ArrayLike, method: str) -> Array:
    """Adjusted p-values, in the order given."""
    p = np.asarray(p_values, dtype=float)
    if method == "none" or not len(p):
        return p
    if method == "bonferroni":
        return np.minimum(p * len(p), 1)
    if method == "holm":
        order = np.argsort(p, kind="stable")
        adjusted = np.empty_like(p)
        adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
        return np.minimum(adjusted, 1)
    if method == "storey":
        # The added 1 keeps the estimated share of true nulls above zero in a small family.
        null_share = min(1.0, (1 + np.sum(p > STOREY_LAMBDA)) / (len(p) * (1 - STOREY_LAMBDA)))
        return null_share * adjust(p, "bh")
    # Benjamini and Hochberg's step up. Under any dependence, Benjamini and Yekutieli multiply by a harmonic sum.
    order, ranks = np.argsort(p, kind="stable")[::-1], np.arange(len(p), 0, -1)
    factor = len(p) * (np.sum(1 / ranks) if method == "by" else 1)
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum.accumulate(p[order] * (factor / ranks))
    return np.minimum(adjusted, 1)


def standardise(actual: Array, null: Array) -> tuple[Array, Array]:
    """Put features on one scale. Each value, actual or null, is measured against the other null values.

    The spread is padded with the typical one. Otherwise a feature that a model used once by chance
    would score as high as the strongest real one.
    """
    count, centred, spread = len(null), null - null.mean(axis=0), null.std(axis=0)
    padding = np.median(spread[spread > 0]) if spread.any() else 1.0
    others = max(1, count - 1)
    left_out = centred * count / others
    spread_of_others = np.sqrt(np.maximum(0, (count * spread**2 - centred * left_out) / others))
    return (actual - null.mean(axis=0)) / (spread + padding), left_out / (spread_of_others + padding)


def pooled_p_values(actual: Array, null: Array) -> Array:
    """Compare each standardised score with the null scores of all features, and with its own.

    The pool is too short in the tail for a feature whose luck comes seldom and large.
    """
    pool = np.sort(null, axis=None)
    pooled = (1 + len(pool) - np.searchsorted(pool, actual, side="left")) / (1 + len(pool))
    return np.maximum(pooled, (null >= actual).sum(axis=0) / (1 + len(null)))


def max_t(actual: Array, null: Array) -> Array:
    """Westfall and Young's step-down adjusted p-values, from permutations (rows) by features."""
    rising = np.argsort(actual, kind="stable")
    best_of_weaker = np.maximum.accumulate(null[:, rising], axis=1)
    p = (1 + (best_of_weaker >= actual[rising]).sum(axis=0)) / (1 + len(null))
    adjusted = np.empty_like(p)
    adjusted[rising] = np.maximum.accumulate(p[::-1])[::-1]
    return adjusted
