"""From a table's batches to the rows that a run holds: those of `dataset.rows`, and at most `dataset.max_rows`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa

from cbsel.core.addresses import is_database
from cbsel.core.errors import InputError
from cbsel.core.memory import bytes_to_read, check_fits_in_memory, refusing_when_memory_ends
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.files.totals import without_named_summaries
from cbsel.datasets.filters import no_row_left, passing, require_columns
from cbsel.datasets.names import as_list, clean_name, columns_like
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.stores.batches import BLANK, Batches, blank, joined
from cbsel.datasets.stores.lakes import Unread
from cbsel.datasets.stores.sampling import Sampler, content_keys

# For dataset.max_rows=auto. A run takes about 25 bytes for each.
MOST_CELLS = 90_000_000
FEWEST_ROWS, MOST_ROWS = 20_000, 5_000_000
# Of a column that `dataset.rows` names, so many values are noted from each batch, to suggest one for a slip.
NOTED_VALUES = 1000


def dropped_by(options: DatasetOptions) -> Unread:
    """The columns of `dataset.drop` that nothing else needs."""
    needed = [options.target, *options.role_columns().values(), *(options.rows or ()), *options.protected]
    patterns = [[clean_name(name) for name in names if name] for names in (options.drop, needed)]

    def is_unread(name: str) -> bool:
        is_dropped, is_needed = (any(columns_like(pattern, [name]) for pattern in own) for own in patterns)
        return is_dropped and not is_needed

    return is_unread


@refusing_when_memory_ends()
def held(batches: Iterable[RawTable], options: DatasetOptions, spares_rare_classes: bool = True) -> RawTable:
    """A short file stays just as it was stored, so that its notes and totals can be told by their places."""
    stream = iter(batches)
    start = list(islice(stream, 2))
    source = batches if isinstance(batches, Batches) else None
    reading = _Reading(options, source.is_unread if source else dropped_by(options))
    if source:
        reading.noted = {
            name: [source.partitions[name]] for name in options.rows or () if name in source.partitions
        }
    if not start:
        raise no_row_left(options.rows or {})
    has_no_order = source is not None and is_database(source.address)
    most, template = (
        _most_rows(reading.narrowed(start[0].frame), options),
        replace(start[0], frame=pd.DataFrame()),
    )
    template = replace(template, most_rows=most, noted=reading.noted)
    if len(start) == 1 and not has_no_order and len(start[0].frame) <= (most or np.inf):
        return replace(template, frame=start[0].frame)

    frames = reading.frames(chain(_handed_over(start), stream))
    waiting, weights = _until_too_many(frames, most), None
    if most and reading.passed > most:
        if options.count:
            raise InputError("Rows that stand for many cases cannot be sampled. Set dataset.max_rows=null.")
        group, outcome = (
            name and clean_name(name) for name in (options.group, options.event or options.target)
        )
        sampler = Sampler(most, group, outcome if spares_rare_classes else None, has_no_order)
        frame, weights = _sampled(sampler, chain(_handed_over(waiting), frames))
        if second := sampler.second_pass():
            # The first sample must go before the second grows.
            del sampler, frame
            reading = replace(reading, passed=0, total=0)
            frame, weights = _sampled(second, reading.frames(batches))
    else:
        frame = joined(waiting)
    if reading.total and not reading.passed:
        raise no_row_left(options.rows or {})
    if has_no_order:
        order, numbers = np.argsort(content_keys(frame, is_typed=True)), pd.RangeIndex(1, len(frame) + 1)
        frame = frame.iloc[order].set_axis(numbers)
        weights = None if weights is None else weights.iloc[order].set_axis(numbers)
    # Arrow would keep what the batches took, where nothing else can use it.
    pa.default_memory_pool().release_unused()
    filtered, not_sampled = reading.total - reading.passed, reading.passed - len(frame)
    return replace(template, frame=frame, weights=weights, filtered=filtered, not_sampled=not_sampled)


def in_a_set_order(raw: RawTable) -> RawTable:
    """A sample's rows, so that the same rows give the same result. They keep their numbers."""
    if not raw.not_sampled:
        return raw
    frame = without_named_summaries(raw.frame)
    return replace(raw, frame=frame.iloc[np.argsort(content_keys(frame, is_typed=True))])


@dataclass
class _Reading:
    options: DatasetOptions
    is_unread: Unread
    noted: dict[str, list[pd.Series]] = field(default_factory=dict)
    total: int = 0
    passed: int = 0

    def narrowed(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(**{name: blank(frame.index) for name in frame if self.is_unread(name)})

    def frames(self, batches: Iterable[RawTable]) -> Iterator[pd.DataFrame]:
        rows = {clean_name(name): own for name, own in (self.options.rows or {}).items()}
        labels = [*as_list(self.options.positive), *as_list(self.options.negative)]
        named = {clean_name(self.options.target): labels} if self.options.target and labels else {}
        for batch in batches:
            frame = self.narrowed(batch.frame)
            require_columns(frame, rows)
            for name, wanted in [*rows.items(), *(item for item in named.items() if item[0] in frame)]:
                cells = frame[name].drop_duplicates()
                is_named = passing(cells.to_frame(), {name: wanted}, self.options)
                self.noted.setdefault(name, []).extend([cells[:NOTED_VALUES], cells[is_named][:NOTED_VALUES]])
            self.total += len(frame)
            frame = frame[passing(frame, rows, self.options)] if rows else frame
            self.passed += len(frame)
            yield frame


def _most_rows(frame: pd.DataFrame, options: DatasetOptions) -> int | None:
    if options.max_rows != "auto":
        return options.max_rows
    if options.count:
        return None
    width = max(1, sum(dtype != BLANK for dtype in frame.dtypes))
    return int(np.clip(MOST_CELLS // width // 1000 * 1000, FEWEST_ROWS, MOST_ROWS))


def _until_too_many(frames: Iterator[pd.DataFrame], most: int | None) -> list[pd.DataFrame]:
    waiting, rows = [], 0
    for frame in frames:
        waiting.append(frame)
        rows += len(frame)
        width = sum(dtype != BLANK for dtype in frame.dtypes)
        check_fits_in_memory("The table", bytes_to_read(0, min(rows, most or rows), width))
        if most and rows > most:
            break
    return waiting


def _handed_over(items: list) -> Iterator:
    """Each leaves the list, so that its memory can go."""
    while items:
        yield items.pop(0)


def _sampled(sampler: Sampler, frames: Iterable[pd.DataFrame]) -> tuple[pd.DataFrame, pd.Series | None]:
    for frame in frames:
        sampler.add(frame)
    return sampler.sample()
