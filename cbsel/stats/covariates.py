"""Columns, less what the covariates explain of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy

from cbsel.core.dtypes import Array
from cbsel.core.formulas import f_ratio, f_test
from cbsel.core.ranks import dense, means_by, normal_scores, rank_polynomials, rank_scores
from cbsel.table.table import Column, Table

CURVE_ORDERS = 3
# A category's commonest levels each get a term: this many at most, and one for every few rows.
MOST_LEVELS, ROWS_PER_LEVEL = 300, 4
# Clearing breaks a column's ties, so it is done only where the covariates surely explain this share.
LEAST_EXPLAINED, EXPLAINED_P = 0.05, 0.01
MOST_FOLLOWED_LEVELS = 10
# To take an amount for batches only costs a few rows' worth of power, so the test is lenient.
BATCH_P = 0.1


def covariate_basis(table: Table) -> Array:
    """(rows, terms): centred, orthonormal columns that span the covariates' effects."""
    terms = [term for name in table.covariates for term in _terms(table, name)]
    if table.y.baseline is not None and len(table.covariates) > 1:
        # It holds what they do only together.
        terms.append(rank_scores(table.y.baseline))
    varied = [(term - term.mean()) / term.std() for term in terms if np.ptp(term)]
    return scipy.linalg.orth(np.column_stack(varied), rcond=1e-6) if varied else np.empty((len(table), 0))


def batches_among(table: Table) -> list[str]:
    """The numeric covariates whose values repeat, and between which the target differs by more than a curve."""
    most = min(MOST_LEVELS, len(table) // ROWS_PER_LEVEL)
    numeric = (name for name in table.covariates if not table.is_categorical(name))
    codes = {name: own for name in numeric if CURVE_ORDERS < (own := dense(table.values(name))).max() < most}
    if not codes:
        return []
    left = table.y.residuals().reshape(len(table), -1)
    left = cleared(table, left - left.mean(axis=0))

    def p_value(level: Array) -> float:
        between = float(np.sum(np.column_stack([means_by(level, own) for own in left.T])[level] ** 2))
        terms, free = level.max() - CURVE_ORDERS, len(table) - level.max() - 1
        return f_test(between, terms, float(np.sum(left**2)) - between, free)

    return [name for name, level in codes.items() if p_value(level) < BATCH_P]


def with_batches_as_levels(table: Table) -> Table:
    """So that a batch's number or date does all that its name would."""
    if not (batches := batches_among(table)):
        return table
    levels = {
        name: Column(dense(table.columns[name].values).astype(np.int32), categorical=True) for name in batches
    }
    return replace(table, columns={**table.columns, **levels}, _column_digests={})


def cleared(table: Table, values: Array) -> Array:
    """Less their least-squares fit on any covariates."""
    if not table.covariates:
        return values
    basis = covariate_basis(table)
    return values - basis @ (basis.T @ values)


def followers_of_covariates(table: Table) -> list[str]:
    """The features, numbers and categories alike, of which the covariates surely explain a part."""
    basis = covariate_basis(table)
    return [name for name in table.features if _surely_explained(_scores(table, name), basis)]


def with_cleared_columns(table: Table) -> Table:
    """Each number that follows the covariates becomes the part of its normal scores that does not."""
    basis, columns = covariate_basis(table), {}
    for name in table.features:
        if table.is_categorical(name):
            continue
        scores = _scores(table, name)
        if not (ratio := _surely_explained(scores, basis)):
            continue
        # It keeps the part that chance would give it. Without that, tests would count rows that the terms have used.
        left = scores - basis @ (basis.T @ scores) * (1 - ratio**-0.5)
        columns[name] = np.full(len(table.columns[name].values), np.nan)
        columns[name][table.rows] = np.where(table.present(name), left[:, 0], np.nan).round(6)
    return table.with_values(columns)


def _scores(table: Table, name: str) -> Array:
    """(rows, outputs), centred: a number's normal scores, or an indicator for each of a category's commonest levels."""
    values, present = table.values(name), table.present(name)
    if table.is_categorical(name):
        held = values[:, None] == _commonest(values, MOST_FOLLOWED_LEVELS)
        return held - held.mean(axis=0)
    scores = np.zeros(len(table))
    if present.any():
        scores[present] = normal_scores(values[present])
        scores[present] -= scores[present].mean()
    return scores[:, None]


def _surely_explained(scores: Array, basis: Array) -> float | None:
    """The F ratio of their fit on the basis, unless that fit is slight or unsure."""
    terms, free = basis.shape[1], len(scores) - basis.shape[1] - 1
    fitted = basis @ (basis.T @ scores)
    explained, left = float(np.sum(fitted**2)), float(np.sum((scores - fitted) ** 2))
    if not terms or free < 1 or explained <= LEAST_EXPLAINED * (explained + left):
        return None
    return (
        None if f_test(explained, terms, left, free) > EXPLAINED_P else f_ratio(explained, terms, left, free)
    )


def _terms(table: Table, name: str) -> Iterator[Array]:
    values, present = table.values(name), table.present(name)
    if table.is_categorical(name):
        commonest = _commonest(values, min(MOST_LEVELS, len(table) // ROWS_PER_LEVEL))
        yield from ((values == level).astype(float) for level in commonest)
    elif present.any():
        yield (~present).astype(float)
        yield np.where(present, values, values[present].mean())
        yield from rank_polynomials(np.where(present, values, np.nan), CURVE_ORDERS).T


def _commonest(values: Array, most: int) -> Array:
    levels, counts = np.unique(values, return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:most]]
