"""Dates that are stored as numbers. As amounts they would let the rows' own clock into the model."""

from cbsel.core.dtypes import label_text
from cbsel.core.errors import InputError
from cbsel.core.wording import list_override
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.dates.numeric import COUNTS, likely_kind
from cbsel.datasets.dates.parsing import format_override
from cbsel.datasets.schema.sources import Calendar


def refuse_dates_as_amounts(dataset: Dataset) -> None:
    table, options = dataset.table, dataset.options
    spared = {*options.numeric, *options.keep}
    for name in table.in_file_order(table.as_given().features):
        if (
            name in spared
            or table.is_categorical(name)
            or not (kind := likely_kind(name, table.values(name)))
        ):
            continue
        example = label_text(float(table.values(name)[table.present(name)].max()))
        raise InputError(
            f"The numbers in {name!r}, such as {example}, look like dates. Set {format_override(name, kind)} to read "
            f"them so, or {list_override('dataset.numeric', [name])} if they are amounts."
        )
    formats = {rule.date_format for rule in dataset.schema.sources.values() if isinstance(rule, Calendar)}
    given = options.time_format
    if isinstance(given, str) and given in COUNTS and given not in formats and not options.time:
        raise InputError(
            f"dataset.time_format={given} does not say which numbers are dates. Name their column, as in "
            f"{format_override('issued', given)}."
        )
