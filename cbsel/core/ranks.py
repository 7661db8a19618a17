"""Labels and ranks of a column's values."""

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from cbsel.core.dtypes import Array


def dense(labels: Array) -> Array:
    """The same labels, numbered from 0 in their order."""
    return np.unique(labels, return_inverse=True)[1]


def stretches(time: Array, count: int) -> Array:
    """Number consecutive stretches of about equal size. Equal times stay together."""
    earlier = np.searchsorted(np.sort(time), time, side="left")
    stretch = dense(earlier * count // len(time))
    return stretch if stretch.any() else (time > time.min()).astype(np.int64)


def means_by(labels: Array, values: Array) -> Array:
    return np.bincount(labels, values) / np.bincount(labels)


def rank_scores(values: Array) -> Array:
    """Ranks between 0 and 1, with ties kept and missing values last."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[level]


def rank_polynomials(values: Array, orders: int) -> Array:
    """(rows, orders): Legendre's polynomials of the rank, from the straight line on. A missing value is central."""
    is_present = ~np.isnan(values)
    rank = np.zeros(len(values))
    rank[is_present] = 2 * rank_scores(values[is_present]) - 1
    return legendre.legvander(rank, orders)[:, 1:]


def normal_scores(values: Array) -> Array:
    """The normal quantiles of the ranks, so that no outlier decides a test."""
    return special.ndtri(rank_scores(values))
