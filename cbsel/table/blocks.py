"""Units: what stays or goes as one. A unit is a block, or a feature that is in none."""

from collections.abc import Iterable

from cbsel.core.errors import InputError
from cbsel.core.wording import counted, listing
from cbsel.table.table import Table


def block_names(table: Table) -> dict[str, str]:
    """The block of each feature that has one."""
    return {name: block for block, members in table.blocks.items() for name in members}


def units_of(table: Table, features: Iterable[str] | None = None) -> dict[str, list[str]]:
    """These features, or else the table's, by the name of their unit and in their own order."""
    block, units = block_names(table), dict[str, list[str]]()
    for name in table.features if features is None else features:
        units.setdefault(block.get(name, name), []).append(name)
    return units


def cost_of(table: Table, features: Iterable[str]) -> float:
    """A block is paid for once."""
    return float(sum(table.costs.get(unit, 0.0) for unit in units_of(table, features)))


def within_budget(cost: float, budget: float | None) -> bool:
    """0.1 and 0.2 fit in 0.3."""
    return budget is None or cost <= budget * (1 + 1e-9)


def required(table: Table) -> list[str]:
    """The features that are kept on request, and the rest of their blocks."""
    return [name for unit in units_of(table).values() if table.keep.intersection(unit) for name in unit]


def check_cap(table: Table, cap: int | None, key: str) -> None:
    """Raise `InputError` if no set of at most `cap` columns is possible."""
    if cap is None:
        return
    if len(needed := table.feature_map.sources_of(required(table))) > cap:
        blocks = "" if table.keep.issuperset(required(table)) else ", with their blocks"
        raise InputError(
            f"{key}={cap} is below the {len(needed)} columns that dataset.keep requires{blocks}: "
            f"{listing(needed)}. Raise it to {len(needed)} or more, or keep fewer."
        )
    if (fewest := min(map(table.column_count, units_of(table).values()), default=0)) > cap:
        raise InputError(
            f"{key}={cap} leaves room for no block, as the smallest has {counted(fewest, 'column')}. "
            "Raise it, or split a block in dataset.blocks."
        )


def places_of(table: Table, order: Iterable[str]) -> dict[str, int]:
    """From 1, for features in this order. All of a block share a place, and so does all that one column offers."""
    block, by_owner, places = block_names(table), dict[str, int](), {}
    for name in order:
        owner = block.get(name) or table.feature_map.owner_of(name)
        places[name] = by_owner.setdefault(owner, len(by_owner) + 1)
    return places
