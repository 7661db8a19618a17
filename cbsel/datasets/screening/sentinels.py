"""What a run says of sentinels, which may stand for a missing value."""

from collections import defaultdict

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.wording import counted, listing
from cbsel.datasets.options import DatasetOptions
from cbsel.stats.sentinels import sentinels_in
from cbsel.table.table import Table

MOST_HINTS = 10


def hint_at_sentinels(table: Table) -> None:
    holders = defaultdict(list)
    for name in table.in_file_order(table.features):
        if not table.is_categorical(name) and (codes := sentinels_in(table.values(name))):
            holders[",".join(map(str, codes))].append(name)
    for text, names in list(holders.items())[:MOST_HINTS]:
        warn(
            "sentinel",
            f"{text} lies far from the other values of {listing(names)}.",
            f'If it means missing, set "dataset.na_values={{{names[0]}:[{text}]}}", or a list for '
            "every column.",
            features=names,
        )


def sentinels_in_target(table: Table) -> tuple[list[int], Array]:
    """And which rows hold one. Classes count too, if they are numbers."""
    values = table.y.values
    if table.y.is_classes:
        values = pd.to_numeric(np.array(table.y.classes), errors="coerce")[values].astype(float)
    codes = sentinels_in(values)
    return codes, np.isin(values, codes)


def refuse_sentinel_in_target(table: Table, options: DatasetOptions) -> None:
    """Such a value decides the whole selection: it keeps whatever says where the target is missing."""
    if table.target is None or options.target in options.trusted:
        return
    codes, rows = sentinels_in_target(table)
    if codes:
        text, name = ",".join(map(str, codes)), options.target
        raise InputError(
            f"The target {name!r} is {text} in {counted(int(rows.sum()), 'row')}, far from its other values. If that "
            f'means missing, set "dataset.na_values={{{name}:[{text}]}}". If it is real, set '
            f'"dataset.trusted=[{name}]".'
        )
