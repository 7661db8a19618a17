"""Blocks and costs, from the config to the table."""

from cbsel.core.table import Table
from cbsel.datasets.options import DatasetOptions


def with_units(table: Table, options: DatasetOptions, columns: list[str]) -> Table:
    """`columns` are all that could be features, the excluded ones too."""
    return table
