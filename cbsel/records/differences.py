"""How runs differ: a replay from its original, or several runs' feature sets."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from cbsel.core.wording import listing
from cbsel.records.result import Result
from cbsel.table.selection import STATUSES


def changed_versions(old: Result, new: Result) -> list[str]:
    then, now = old.provenance.versions, new.provenance.versions
    changed = [f"{name} {then[name]} to {now.get(name)}" for name in then if then[name] != now.get(name)]
    found = [f"Library versions have changed: {', '.join(changed)}."] if changed else []
    if then["cbsel"] != now["cbsel"]:
        found.append(f"CHANGELOG.md lists what has changed since cbsel {then['cbsel']}.")
    return found


def changed_data(old: Result, new: Result) -> list[str]:
    found, then, now = [], old.dataset, new.dataset
    if then.digest != now.digest:
        found.append(f"The data has changed in {then.name} ({then.rows:,} rows then, {now.rows:,} now).")
    if then.second and now.second and then.second.digest != now.second.digest:
        rows = f"{then.second.rows:,} rows then, {now.second.rows:,} now"
        found.append(f"The second table has changed in {then.second.name} ({rows}).")
    if then.classes != now.classes:
        found.append(f"The target's classes were {then.classes} and are {now.classes}.")
    before, after = then.level_digests, now.level_digests
    changes = {
        "Columns that are gone": _columns(old) - _columns(new),
        "Columns that are new": _columns(new) - _columns(old),
        "Columns whose levels have other names or another order": {
            name for name in before.keys() & after.keys() if before[name] != after[name]
        },
    }
    return found + _listed(changes)


def _columns(result: Result) -> set[str]:
    return {name for status in STATUSES for name in result.having(status)}


def _listed(changes: Mapping[str, set[str]]) -> list[str]:
    return [f"{label}: {listing(sorted(names), most=20)}." for label, names in changes.items() if names]


def changed_results(old: Result, new: Result) -> list[str]:
    found, shared = [], _columns(old) & _columns(new)
    for status in STATUSES:
        then, now = set(old.having(status)), set(new.having(status))
        if status != "selected":
            # A column that is gone or new was not judged differently.
            then, now = then & shared, now & shared
        found += _listed({f"Newly {status}": now - then, f"No longer {status}": then - now})
    for part in ("cv", "test"):
        scores = [getattr(result.evaluation, part, None) for result in (old, new)]
        for side in ("selected", "all"):
            before, after = (getattr(score, side, None) for score in scores)
            if before != after and (
                before is None or after is None or not math.isclose(before, after, rel_tol=1e-9)
            ):
                found.append(f"The {part} score with {side} features was {before} and is {after}.")
    return found


def membership(labels: Sequence[str], selections: Sequence[Sequence[str]]) -> pd.DataFrame:
    """A row for each feature that any run selected, most agreed first, and a true or false column per run."""
    names = list(dict.fromkeys(name for selected in selections for name in selected))
    index = pd.Index(names, dtype=object)
    frame = pd.DataFrame(
        {label: index.isin(s) for label, s in zip(labels, selections, strict=True)}, index=index
    )
    return frame.loc[frame.sum(axis=1).sort_values(ascending=False, kind="stable").index]
