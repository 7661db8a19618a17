"""Columns as sparse matrices, so that two products give the z scores of `direct.py` for all of them at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse

from cbsel.core.dtypes import Array

# A number has this many bins, and one more for its missing values.
BINS = 40
ORDERS = 6
# (tests, ORDERS + 1): the polynomials that each test adds up. The last test is of being missing.
NESTED_TESTS = np.array(
    [[1] * top + [0] * (ORDERS + 1 - top) for top in (1, 2, 4, ORDERS)] + [[0] * ORDERS + [1]]
)
# Simple shapes get most of the level.
TEST_SHARES = np.array([0.4, 0.35, 0.2, 0.05, 0.3])
# A level with this many rows counts half.
HALF_WEIGHT_ROWS = 5


@dataclass(frozen=True)
class Contrasts:
    """Of some columns: all numbers, or all categories. Their cells, contrasts and tests stand column by column."""

    are_levels: bool
    # (cells, rows): 1 where a row is in a cell.
    cells: sparse.csc_array
    # (cells,)
    counts: Array
    # (contrasts, cells): scaled so that a contrast's squares sum to 1 over the rows.
    weights: sparse.csr_array
    # (tests, contrasts): what each squared z score adds to each test.
    tests: sparse.csr_array
    # (columns, tests of each): how a column's level is shared among its tests.
    shares: Array

    @cached_property
    def third_moments(self) -> Array:
        return self.weights.power(3) @ self.counts

    @cached_property
    def fourth_moments(self) -> Array:
        return self.weights.power(4) @ self.counts


def contrasts_of_levels(columns: list[Array]) -> Contrasts:
    codes = np.array([level_codes(values) for values in columns], dtype=np.int32)
    levels = codes.max(axis=1) + 1
    cells, counts = _cell_matrix(codes, levels)
    column_of_level = np.repeat(np.arange(len(columns)), levels)
    shrinkage = counts / (counts + HALF_WEIGHT_ROWS)
    return Contrasts(
        are_levels=True,
        cells=cells,
        counts=counts,
        weights=sparse.diags_array(counts**-0.5, format="csr"),
        tests=sparse.csr_array((shrinkage, (column_of_level, np.arange(len(counts))))),
        shares=np.ones((len(columns), 1)),
    )


def contrasts_of_numbers(columns: list[Array]) -> Contrasts:
    width = len(columns)
    codes = np.array([bin_codes(values) for values in columns], dtype=np.int32)
    cells, counts = _cell_matrix(codes, np.full(width, BINS + 1))
    # (columns, ORDERS + 1, BINS + 1)
    basis = _orthonormal_polynomials(counts.reshape(width, BINS + 1))
    cell_of_entry = np.broadcast_to(np.arange(len(counts)).reshape(width, 1, BINS + 1), basis.shape)
    weights = sparse.csr_array((basis.ravel(), cell_of_entry.ravel(), np.arange(0, basis.size + 1, BINS + 1)))
    # (columns, ORDERS + 1): a column with few values has fewer polynomials.
    exists = np.count_nonzero(basis, axis=2) > 0
    every_test = sparse.kron(sparse.eye_array(width), NESTED_TESTS, format="csr")
    tests = sparse.csr_array(every_test.multiply(exists.ravel()))
    return Contrasts(False, cells, counts, weights, tests, _test_shares(exists))


def bin_codes(values: Array) -> Array:
    """The bin of each value, by the middle rank of its ties; `BINS` where it is missing."""
    values = values if values.dtype.kind == "f" else values.astype(float)
    missing = values.dtype.type("nan")
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, missing)]
    if not len(ordered):
        return np.full(len(values), BINS)
    # Where each run of equal values starts, and where the last one ends.
    runs = np.concatenate([[0], np.flatnonzero(ordered[1:] != ordered[:-1]) + 1, [len(ordered)]])
    bin_of_run = ((runs[:-1] + runs[1:]) * (BINS / 2 / len(ordered))).astype(np.int32)
    opens_a_bin = np.flatnonzero(bin_of_run[1:] != bin_of_run[:-1]) + 1
    # A missing value sorts after every edge, the last of which is its own.
    edges = np.append(ordered[runs[opens_a_bin]], missing)
    bins_in_use = np.concatenate([bin_of_run[:1], bin_of_run[opens_a_bin], [BINS]])
    return bins_in_use[np.searchsorted(edges, values, "right")]


def level_codes(values: Array) -> Array:
    """The levels that occur, numbered from 0 in their order."""
    levels = (values - values.min()).astype(np.intp)
    return (np.cumsum(np.bincount(levels) > 0) - 1)[levels]


def _cell_matrix(codes: Array, cells_per_column: Array) -> tuple[sparse.csc_array, Array]:
    """From codes of shape (columns, rows), which it changes: the matrix of cells by rows, and each cell's count."""
    width, rows = codes.shape
    first_cell = np.cumsum(cells_per_column) - cells_per_column
    codes += first_cell.astype(np.int32)[:, None]
    counts = np.bincount(codes.ravel(), minlength=cells_per_column.sum())
    row_starts = np.arange(0, codes.size + 1, width, dtype=np.int32)
    ones = np.ones(codes.size, np.float32)
    return sparse.csc_array((ones, codes.T.ravel(), row_starts), shape=(len(counts), rows)), counts


def _test_shares(exists: Array) -> Array:
    """A test that adds no polynomial to the one before it gets no share."""
    degrees = exists @ NESTED_TESTS.T
    adds_a_polynomial = np.diff(degrees[:, :-1], prepend=0) > 0
    has_missing = degrees[:, -1] > 0
    shares = np.column_stack([adds_a_polynomial, has_missing]) * TEST_SHARES
    return shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)


def _orthonormal_polynomials(counts: Array) -> Array:
    """Gram–Schmidt on Legendre polynomials of the bins' middle ranks, with each bin weighted by its rows.

    `counts` is (columns, BINS + 1). The result is (columns, ORDERS + 1, BINS + 1): the polynomials, then the
    missing indicator. A contrast that the earlier ones already span is all zeros.
    """

    def inner_product(first: Array, second: Array) -> Array:
        return np.einsum("cb,cb,cb->c", first, second, counts)

    present = counts[:, :BINS]
    rows = np.maximum(present.sum(axis=1, keepdims=True), 1)
    # From -1 to 1.
    middle_rank = (2 * np.cumsum(present, axis=1) - present) / rows - 1

    # (ORDERS + 2, columns, BINS + 1), in the order in which they are made orthogonal.
    constant, missing, polynomials = 0, 1, range(2, ORDERS + 2)
    basis = np.zeros((ORDERS + 2, *counts.shape))
    basis[constant] = 1
    basis[missing, :, BINS] = 1
    basis[polynomials.start :, :, :BINS] = np.moveaxis(
        legendre.legvander(middle_rank, ORDERS)[..., 1:], -1, 0
    )
    for place, contrast in enumerate(basis):
        length_before = np.sqrt(inner_product(contrast, contrast))
        for earlier in basis[:place]:
            contrast -= earlier * inner_product(contrast, earlier)[:, None]
        length = np.sqrt(inner_product(contrast, contrast))
        is_new = length > 1e-6 * length_before
        contrast *= np.where(is_new, 1 / np.maximum(length, 1e-300), 0)[:, None]
    return np.moveaxis(basis[[*polynomials, missing]], 0, 1) * (counts > 0)[:, None]
