"""The list itself, as a report opens with it: the kept columns in order, and those that they stand in for."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from cbsel.records.result import Result
from cbsel.report import summary
from cbsel.table.selection import SELECTED

# The picture of stand-ins has a row for each column that is covered.
MOST_COVERED, MOST_COVERED_BY_ONE = 30, 6
_DIRECTIONS = {"up": "rises", "down": "falls"}


@dataclass(frozen=True)
class KeptColumn:
    name: str
    # What it says of the target by itself: in words, and as a percentage of the strongest kept column.
    alone: str
    bar: float
    # The similarity of each column that it stands in for, the highest first.
    covers: Mapping[str, float]


def kept_columns(
    result: Result, features: pd.DataFrame, tables: Mapping[str, pd.DataFrame]
) -> list[KeptColumn]:
    """The best first. Where the selector gives no order, each column's own strength does."""
    profile, covers = _profile_by_column(result, tables), _covers(features)
    features = features.sort_values(
        "feature", key=lambda names: -names.map(profile["strength"]).astype(float), kind="stable"
    )
    ordered = summary.in_reading_order(features, summary.strength_column(features, result.plots))
    names = ordered.loc[ordered["status"] == SELECTED, "feature"]
    strongest = profile["strength"].reindex(names).max()
    columns = []
    for name in names:
        alone, bar = "", 0.0
        if name in profile.index:
            own = profile.loc[name]
            alone, bar = _alone(own), 100 * own["strength"] / strongest if strongest > 0 else 0
        columns.append(KeptColumn(name, alone, round(bar), covers.get(name, {})))
    return columns


def stand_in_groups(kept: list[KeptColumn]) -> list[tuple[str, list[tuple[str, float]]]]:
    """As many as a picture holds."""
    groups, room = [], MOST_COVERED
    for column in kept:
        if covered := list(column.covers.items())[: min(room, MOST_COVERED_BY_ONE)]:
            groups.append((column.name, covered))
            room -= len(covered)
    return groups


def _covers(features: pd.DataFrame) -> dict[str, dict[str, float]]:
    if "stand_in" not in features:
        return {}
    nearest_first = features.sort_values("stand_in_similarity", ascending=False, kind="stable")
    return {
        str(name): dict(zip(rows["feature"], rows["stand_in_similarity"], strict=True))
        for name, rows in nearest_first.groupby("stand_in")
    }


def _profile_by_column(result: Result, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A date or a text has the row of its strongest kept part."""
    profile = tables.get("profile", pd.DataFrame())
    if "iv" not in profile and "explained" not in profile:
        return pd.DataFrame({"strength": []})
    strength = profile["explained" if "explained" in profile else "iv"].fillna(0).clip(lower=0)
    profile = profile.assign(strength=strength, part="").set_index("feature")
    if not result.model_inputs:
        return profile
    parts = tables["derived"].query("status == 'selected' and column != feature")
    of_parts = (
        profile.reindex(parts["column"]).assign(part=parts["part"].to_numpy()).set_axis(parts["feature"])
    )
    both = pd.concat([profile, of_parts.dropna(subset="strength")]).sort_values("strength", kind="stable")
    return both[~both.index.duplicated(keep="last")]


def _alone(profile: pd.Series) -> str:
    strength = profile["strength"]
    figure = f"explains {strength:.1%}" if "explained" in profile else f"IV {strength:.2f}"
    part = profile["part"] and f"its {profile['part']}"
    return ", ".join(filter(None, [figure, _DIRECTIONS.get(profile.get("direction")), part]))
