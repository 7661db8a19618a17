"""Blocks and costs, from the config to the table."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.roles import ROLE_KEYS
from cbsel.core.wording import listing, suggestion
from cbsel.datasets.names import clean_name, matching
from cbsel.datasets.options import DatasetOptions
from cbsel.table.table import Table


def with_blocks(table: Table, options: DatasetOptions, columns: list[str]) -> Table:
    """`columns` are all that could be features, the excluded ones too."""
    roles = {name: role for role in ROLE_KEYS if (name := getattr(options, role)) and name not in columns}
    blocks = _blocks(options.blocks or {}, columns, roles)
    costs = _costs(options.costs or {}, columns, blocks, roles)
    # A date is paid for once, whichever of its parts are kept, and a text stays or goes whole.
    in_blocks = {name for names in blocks.values() for name in names}
    parts_of = Counter(source for part in table.feature_map.parts.values() for source in part.sources)
    for source, count in parts_of.items():
        if source not in in_blocks and (source in costs or (source in options.text and count > 1)):
            blocks[source] = [source]
    block_of = {name: block for block, names in blocks.items() for name in names}
    owned = {name: [name] for name in table.features if name not in table.feature_map.parts}
    torn = []
    for name in filter(table.feature_map.parts.__contains__, table.features):
        sources = table.feature_map.sources_of([name])
        owners = [source for source in sources if source in block_of] or sources
        if len({block_of.get(source) for source in owners}) > 1:
            torn.append(name)
        else:
            owned.setdefault(owners[0], []).append(name)
    if torn:
        warn(
            "limit",
            f"Not offered, as the two dates have different blocks or prices: {listing(torn)}.",
            "To offer such a gap, put both of its dates in one block.",
        )
    table = table.with_features(set(table.features) - set(torn))
    usable = {
        block: tuple(sorted(feature for name in names for feature in owned.get(name, ())))
        for block, names in blocks.items()
    }
    return replace(table, blocks={block: names for block, names in usable.items() if names}, costs=costs)


def _blocks(given: Mapping[str, Any], columns: list[str], roles: Mapping[str, str]) -> dict[str, list[str]]:
    blocks: dict[str, list[str]] = {}
    owners: dict[str, str] = {}
    for label, listed in given.items():
        block = _name(label, "dataset.blocks")
        key = f"dataset.blocks.{block}"
        patterns = [_name(item, key) for item in (listed if isinstance(listed, list | tuple) else [listed])]
        if not patterns:
            raise InputError(f"{key} lists no column. Give it some, or remove it.")
        _refuse_roles(patterns, roles, key)
        blocks[block] = matching(patterns, columns, key)
        if shared := [name for name in blocks[block] if name in owners]:
            raise InputError(
                f"The blocks {owners[shared[0]]!r} and {block!r} overlap in {listing(shared)}. A column can be "
                "in one block only: merge the two in dataset.blocks, or take it out of one."
            )
        if block in columns and block not in blocks[block]:
            raise InputError(f"The block {block!r} has the name of a column outside it. Rename the block.")
        owners |= dict.fromkeys(blocks[block], block)
    return blocks


def _costs(
    given: Mapping[str, Any], columns: list[str], blocks: Mapping[str, list[str]], roles: Mapping[str, str]
) -> dict[str, float]:
    owners = {name: block for block, names in blocks.items() for name in names}
    units = [*blocks, *(name for name in columns if name not in owners)]
    by_pattern: dict[str, float] = {}
    by_name: dict[str, float] = {}
    for label, price in given.items():
        name = _name(label, "dataset.costs")
        _check_price(name, price)
        if name in units:
            by_name[name] = float(price)
            continue
        _refuse_roles([name], roles, "dataset.costs")
        if "*" not in name and name not in owners:
            raise InputError(
                f"dataset.costs names {name!r}, which is neither a block nor a column. {suggestion(name, units)}"
            )
        matches = matching([name], [*units, *owners], "dataset.costs")
        if not (priced := set(matches).intersection(units)):
            raise InputError(
                f"dataset.costs names {name!r}, which is in the block {owners[matches[0]]!r}. A block is paid "
                "for once: give the price under the block's name."
            )
        by_pattern |= dict.fromkeys(sorted(priced), float(price))
    return by_pattern | by_name


def _check_price(name: str, price: object) -> None:
    if isinstance(price, bool) or not isinstance(price, int | float) or not math.isfinite(price):
        raise InputError(f"dataset.costs needs a number for {name!r}, such as 2.5; got {price!r}.")
    if price < 0:
        raise InputError(f"dataset.costs gives {name!r} a negative cost, {price:g}. Give 0 or more.")


def _refuse_roles(names: list[str], roles: Mapping[str, str], key: str) -> None:
    for name in filter(roles.__contains__, names):
        raise InputError(f"{key} names {name!r}, which is dataset.{roles[name]} and no feature. Remove it.")


def _name(value: object, key: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"{key} needs names; got {value!r}. In YAML, put the name in quotes.")
    return clean_name(value)
