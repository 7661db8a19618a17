"""How runs differ: a replay from its original, or several runs' feature sets."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from cbsel.core.result import STATUSES
from cbsel.core.wording import listing


def changed_inputs(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    found = []
    if old["dataset"]["digest"] != new["dataset"]["digest"]:
        found.append(
            f"The data has changed ({old['dataset']['rows']:,} rows then, {new['dataset']['rows']:,} now)."
        )
    then, now = old["provenance"]["versions"], new["provenance"]["versions"]
    changed = [f"{name} {then[name]} to {now.get(name)}" for name in then if then[name] != now.get(name)]
    return found + [f"Library versions have changed: {', '.join(changed)}."] * bool(changed)


def changed_results(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    found = []
    for status in STATUSES:
        then, now = set(old[f"{status}_features"]), set(new[f"{status}_features"])
        for label, names in ((f"Newly {status}", now - then), (f"No longer {status}", then - now)):
            found += [f"{label}: {listing(sorted(names), most=20)}."] * bool(names)
    for part in ("cv", "test"):
        scores = [(result["evaluation"] or {}).get(part) or {} for result in (old, new)]
        for side in ("selected", "all"):
            before, after = (score.get(side) for score in scores)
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
