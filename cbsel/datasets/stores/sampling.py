"""A sample of a stream that depends on its rows, and not on their order.

Each row gets a key from its content, or from its group's name, and the rows with the lowest keys stay.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cbsel.core.dtypes import Array, as_floats, kind_of
from cbsel.core.errors import InputError
from cbsel.datasets.stores.batches import BLANK, joined
from cbsel.table.splits import RARE_SHARE

MOST_CLASSES = 200
# The pieces are thinned once they hold this many times the rows wanted.
SLACK = 1.2
# Keys are counted in this many buckets, to find rows that repeat very often.
BUCKETS = 2**20
_ALL = np.iinfo(np.uint64).max
# One database writes a date with a time of midnight, and another without.
_IDLE_TIME = r"( 00:00:00)?(\.0+)?$"


def content_keys(frame: pd.DataFrame, is_typed: bool) -> Array:
    """Whatever the order of the columns, and whichever type holds a number."""
    keys, texts = np.zeros(len(frame), dtype=np.uint64), []
    for name in sorted(frame):
        cells = frame[name]
        if cells.dtype == BLANK or (kind := kind_of(cells)) == "unsupported":
            continue
        if kind == "numeric":
            values = as_floats(cells)
            # Adding 0 makes -0.0 the same as 0.0, and a missing value adds nothing.
            bits = np.where(np.isnan(values), np.uint64(0), (values + 0).view(np.uint64) + np.uint64(1))
            keys += (bits ^ (bits >> np.uint64(32))) * np.uint64(crc32(name.encode()) * 0x9E3779B9 | 1)
        else:
            text = _as_text(cells)
            text = pc.replace_substring_regex(text, _IDLE_TIME, "") if is_typed else text
            texts.append(pc.binary_join_element_wise(_scalar(f"{crc32(name.encode()):x}"), text, _scalar("")))
    if texts:
        # Arrow would drop a row whose cells are all missing.
        start, separator = _scalar(""), _scalar("\x1f")
        rows = pc.binary_join_element_wise(start, *texts, separator, null_handling="skip")
        words = pd.util.hash_array(rows.to_numpy(zero_copy_only=False), categorize=False)
        keys += words * pc.not_equal(rows, start).to_numpy(zero_copy_only=False)
    return pd.util.hash_array(keys)


def _scalar(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _as_text(cells: pd.Series) -> pa.Array:
    held = cells if isinstance(cells.dtype, pd.ArrowDtype) else cells.astype("string")
    return pa.chunked_array(pa.array(held.array)).combine_chunks().cast(pa.large_string())


@dataclass
class _Piece:
    frame: pd.DataFrame
    keys: Array
    classes: Array

    def where(self, is_kept: Array) -> "_Piece":
        return (
            self if is_kept.all() else _Piece(self.frame[is_kept], self.keys[is_kept], self.classes[is_kept])
        )


@dataclass
class _GroupsByClass:
    # A class with more rows than this needs no sparing, so its groups are not noted.
    most: int
    _rows: Counter[object] = field(default_factory=Counter)
    _groups: dict[object, list[Array]] = field(default_factory=lambda: defaultdict(list))

    def add(self, outcomes: pd.Series, groups: Array) -> None:
        if len(self._rows) >= MOST_CLASSES:
            return
        codes, labels = pd.factorize(outcomes)
        for code, label in enumerate(labels[:MOST_CLASSES]):
            own = groups[codes == code]
            self._rows[label] += len(own)
            if self._rows[label] <= self.most:
                self._groups[label].append(np.unique(own))

    def of_rare_classes(self) -> Array | None:
        if not 1 < len(self._rows) < MOST_CLASSES:
            return None
        bar = min(self.most, RARE_SHARE * self._rows.total() / len(self._rows))
        rare = [groups for label, rows in self._rows.items() if rows < bar for groups in self._groups[label]]
        return np.unique(np.concatenate(rare)) if rare else None


@dataclass
class Sampler:
    most: int
    group: str | None
    # The column whose rare values are spared.
    outcome: str | None
    is_typed: bool
    # The buckets that an earlier pass found too full. Their rows' repeats get keys of their own.
    crowded: Sequence[int] = ()
    # The keys of the groups in which an earlier pass met a rare class. Their rows are spared as one class.
    rare_groups: Array | None = None
    _pieces: list[_Piece] = field(default_factory=list)
    _codes: dict[object, int] = field(default_factory=dict)
    _counts: Array = field(default_factory=lambda: np.zeros(MOST_CLASSES, dtype=np.int64))
    _limits: Array = field(default_factory=lambda: np.full(MOST_CLASSES, _ALL, dtype=np.uint64))
    _buckets: Array = field(default_factory=lambda: np.zeros(BUCKETS, dtype=np.int64))
    _repeats: Counter[int] = field(default_factory=Counter)
    _groups_by_class: _GroupsByClass = field(init=False)

    def __post_init__(self) -> None:
        self._groups_by_class = _GroupsByClass(self.most)

    def add(self, frame: pd.DataFrame) -> None:
        keys = self._keys(frame)
        piece = _Piece(frame, keys, self._classes(self._labels(frame, keys), len(frame)))
        self._counts += np.bincount(piece.classes, minlength=MOST_CLASSES)
        self._pieces.append(piece.where(piece.keys <= self._limits[piece.classes]))
        if sum(len(own.keys) for own in self._pieces) > SLACK * self.most:
            self._thin(self._limits_for(spared_count=False))

    def second_pass(self) -> "Sampler | None":
        """A sampler that knows what only the whole stream could show, if that matters."""
        # Thousands of identical rows would all be in the sample, or all be out of it.
        usual = self._counts.sum() / BUCKETS
        crowded = np.flatnonzero(self._buckets > usual + 7 * np.sqrt(usual) + 10).tolist()
        rare_groups = self._groups_by_class.of_rare_classes()
        if not crowded and rare_groups is None:
            return None
        return Sampler(self.most, self.group, self.outcome, self.is_typed, crowded, rare_groups)

    def sample(self) -> tuple[pd.DataFrame, pd.Series | None]:
        """The rows in their order, and weights if they are not all equally likely to be there."""
        limits = self._limits_for(spared_count=True)
        self._thin(limits)
        frame = joined([piece.frame for piece in self._pieces])
        if not len(frame):
            raise InputError(f"A single group has more rows than dataset.max_rows={self.most}. Raise that.")
        classes = np.concatenate([piece.classes for piece in self._pieces])
        if np.ptp(limits[self._counts > 0]) == 0:
            return frame, None
        shares = np.maximum(np.bincount(classes, minlength=MOST_CLASSES), 1) / len(classes)
        weights = self._counts / self._counts.sum() / shares
        return frame, pd.Series(weights[classes], frame.index)

    def _keys(self, frame: pd.DataFrame) -> Array:
        if self.group in frame:
            # As text, since one file may write 5 where another has 5.0 or "5".
            names = pd.arrays.ArrowExtensionArray(_as_text(frame[self.group]))
            return content_keys(pd.DataFrame({"group": names}), is_typed=True)
        keys = content_keys(frame, self.is_typed)
        buckets = (keys % np.uint64(BUCKETS)).astype(np.intp)
        self._buckets += np.bincount(buckets, minlength=BUCKETS)
        if len(rows := np.flatnonzero(np.isin(buckets, self.crowded))):
            own = pd.Series(keys[rows])
            earlier = np.array([self._repeats[key] for key in own.unique().tolist()])[pd.factorize(own)[0]]
            repeat = earlier + own.groupby(own).cumcount().to_numpy()
            self._repeats.update(own.value_counts().to_dict())
            keys[rows] = pd.util.hash_array(keys[rows] + repeat.astype(np.uint64))
        return keys

    def _labels(self, frame: pd.DataFrame, keys: Array) -> pd.Series | None:
        """What to spare rows by. A group's first rows do not show whether it holds a rare class."""
        if self.outcome not in frame:
            return None
        if self.group not in frame:
            return frame[self.outcome]
        if self.rare_groups is not None:
            return pd.Series(np.isin(keys, self.rare_groups))
        self._groups_by_class.add(frame[self.outcome], keys)
        return None

    def _classes(self, outcomes: pd.Series | None, rows: int) -> Array:
        """All are one class once there are too many."""
        if outcomes is not None:
            codes, labels = pd.factorize(outcomes)
            if len(self._codes.keys() | set(labels[:MOST_CLASSES])) < MOST_CLASSES - 1:
                known = [self._codes.setdefault(label, len(self._codes) + 1) for label in labels]
                # Class 0 is for the rows without an outcome.
                return np.array([*known, 0], dtype=np.uint8)[codes]
            self.outcome = None
            self._counts = np.bincount([0], [self._counts.sum()], MOST_CLASSES).astype(np.int64)
            self._limits[:] = self._limits.min()
            self._pieces = [_Piece(own.frame, own.keys, np.zeros_like(own.classes)) for own in self._pieces]
        return np.zeros(rows, dtype=np.uint8)

    def _limits_for(self, spared_count: bool) -> Array:
        """Each class's highest key. A rare class has some rows spared, which count among `most` only in the end."""
        keys = np.concatenate([piece.keys for piece in self._pieces])
        classes = np.concatenate([piece.classes for piece in self._pieces])
        # A class that has not come yet may be rare.
        spared = np.full(MOST_CLASSES, _ALL, dtype=np.uint64)
        spared[0] = 0
        for code in self._codes.values() if self.outcome else ():
            spared[code] = _highest(keys[classes == code], int(RARE_SHARE * self.most / len(self._codes)))
        is_counted = keys > spared[classes] if spared_count else np.ones(len(keys), dtype=bool)
        shared = _highest(keys[is_counted], self.most - int(np.sum(~is_counted)))
        return np.minimum(self._limits, np.maximum(spared, shared))

    def _thin(self, limits: Array) -> None:
        self._limits = limits
        # One at a time, so that the rows are never held twice.
        for place, piece in enumerate(self._pieces):
            self._pieces[place] = piece.where(piece.keys <= limits[piece.classes])


def _highest(keys: Array, count: int) -> np.uint64:
    """The highest limit that lets no more than `count` through. Equal keys pass together."""
    return np.uint64(_ALL) if len(keys) <= count else np.partition(keys, count)[count] - np.uint64(1)
