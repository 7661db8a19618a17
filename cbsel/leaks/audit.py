"""Gathers the signs of leaks. A clean table costs a pass over each column, and seldom a fit."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.ranks import rank_scores
from cbsel.datasets.screening.sentinels import sentinels_in_target
from cbsel.engine import Engine
from cbsel.leaks.formula import formula_signs
from cbsel.leaks.peeling import hidden_signs
from cbsel.leaks.regions import Region, fixes_the_class, pure_regions
from cbsel.leaks.sign import Sign
from cbsel.response.classes import Classes
from cbsel.stats.association import closest, thinned
from cbsel.stats.explained import explained_row_by_row
from cbsel.table.table import Table

FEWEST_ROWS = 20
# In a shorter table, a column that parts the classes may be the discovery.
FEWEST_ROWS_TO_EXCLUDE = 100
# Shares of the target that one column explains. The best honest column of the league's tables explains 78%.
ALONE, ALONE_BEHIND_A_LEAK = 0.85, 0.7
# No model is worth fitting to look for leaks unless some column explains this much.
WORTH_A_FIT = 0.3
# A pure region must hold this share of its class: as a state or as a tail of a minority, or of the majority.
OF_MINORITY, OF_MINORITY_AS_A_TAIL, OF_MAJORITY = 0.15, 0.3, 0.9
# It may hold this share of the other classes' rows that were to be expected in it.
MOST_SLIPS = 0.02
# A state is telling too if it has no event at all where this many were to be expected.
MISSING_EVENTS = 100
# Among many classes, one column must tell a class from the rest this well. A small class often has such a mark.
ONE_CLASS_ALONE = 0.95
SMALL_CLASS = 0.1
# How often some column of a table may show a pure region by chance.
CHANCE_REGIONS = 1e-4
TWIN = 0.95
# The mean distance between a row's two ranks, on a scale of 0 to 1, that rounding may cause.
SAME_RANKS = 0.002
MOST_FITTED_ROWS, MOST_FITTED_COLUMNS = 5000, 200

LevelNames = Callable[[str], Sequence[str]]


def audit(
    seen: Table, trusted: Collection[str], level_names: LevelNames, engine: Engine | None
) -> list[Sign]:
    """One sign for each doubtful column, strongest first. Without an engine, nothing is fitted.

    A date answers for its strongest part, and the later of two dates for their gap.
    """
    views = [seen.predicting(facet) for facet in seen.y.facets()]

    def signs_beside(known: Collection[str]) -> list[Sign]:
        return [sign for view in views for sign in _signs_of(view, known, level_names, engine)]

    found = signs_beside(trusted)
    if len(views) > 1 and (giveaways := [sign for sign in found if sign.kind == "giveaway"]):
        # With an honest column, what gives one facet away makes a formula for another: a rate times a size.
        found = giveaways + signs_beside(
            {*trusted, *seen.feature_map.sources_of(sign.feature for sign in giveaways)}
        )
    by_column: dict[str, Sign] = {}
    for sign in _strongest_first(found):
        column = seen.feature_map.owner_of(sign.feature)
        if column != sign.feature:
            reason = f"In its {seen.feature_map.described(sign.feature, column)}: {sign.reason}"
            sign = replace(sign, feature=column, reason=reason)
        by_column.setdefault(column, sign)
    return list(by_column.values())


def _signs_of(
    seen: Table, trusted: Collection[str], level_names: LevelNames, engine: Engine | None
) -> list[Sign]:
    rows = _independent_rows(seen)
    names = [name for name in seen.features if seen.feature_map.owner_of(name) not in trusted]
    if len(rows) < FEWEST_ROWS or not names:
        return []
    alone = _explained_alone(rows, names)
    signs = {sign.feature: sign for sign in _direct_signs(rows, alone, level_names, is_behind_a_leak=False)}

    def rest() -> pd.Series:
        """A date is in doubt as a whole, so its other parts must not draw innocent columns in."""
        doubted = {seen.feature_map.owner_of(name) for name in signs}
        return alone[[doubted.isdisjoint(seen.feature_map.sources_of([name])) for name in alone.index]]

    while not rows.y.is_classes and (terms := formula_signs(rows, _with_parts(rest(), signs))):
        if all(sign.feature in signs for sign in terms):
            break
        signs = {sign.feature: sign for sign in terms} | signs
    # A giveaway says nothing of the other columns, but a suspect shows that the table was put together afterwards.
    is_behind_a_leak = any(sign.kind != "giveaway" for sign in signs.values())
    may_hide_some = rows.y.task == "binary" and len(rows) >= FEWEST_ROWS_TO_EXCLUDE and len(rest()) > 1
    if engine and may_hide_some and (is_behind_a_leak or rest().max() >= WORTH_A_FIT):
        strongest = thinned(rows, MOST_FITTED_ROWS).with_features(rest().nlargest(MOST_FITTED_COLUMNS).index)
        # A leak shows at any time, and forward folds would learn from few rows.
        strongest = replace(strongest, time=None)
        signs |= {sign.feature: sign for sign in hidden_signs(strongest, engine, is_behind_a_leak)}
    if any(sign.kind != "giveaway" for sign in signs.values()):
        signs |= {
            sign.feature: sign for sign in _direct_signs(rows, rest(), level_names, is_behind_a_leak=True)
        }
        signs |= {sign.feature: sign for sign in _twins(rows, signs, alone)}
    return _strongest_first(signs.values())


def _strongest_first(signs: Iterable[Sign]) -> list[Sign]:
    return sorted(signs, key=lambda sign: (-round(sign.strength, 6), sign.feature))


def _independent_rows(seen: Table) -> Table:
    # A row's copies would explain it.
    rows = thinned(seen).without_copies()
    if not rows.y.is_classes:
        # Rows that share a sentinel make every column look like a leak.
        rows = rows.take(np.flatnonzero(~sentinels_in_target(rows)[1]))
    if rows.group is not None and pd.Series(rows.y.values).groupby(rows.group).nunique().max() == 1:
        # Any column that tells the groups apart would explain a target that is constant in each.
        rows = rows.take(np.unique(rows.group, return_index=True)[1])
    return rows


def _explained_alone(rows: Table, names: Sequence[str]) -> pd.Series:
    """Each column's share of what is not known beforehand."""
    if rows.y.conditions and not rows.y.is_classes:
        # An exposure's long tail would leave a few rows to speak for all.
        rows = rows.with_target(replace(rows.y, values=rank_scores(rows.y.values)))
    explained = explained_row_by_row(rows)
    shares = pd.Series({name: explained.by(name) for name in names})
    given = max([0.0, *map(explained.by_values, rows.y.conditions)])
    return (shares - given) / max(1 - given, 1e-9)


def _with_parts(rest: pd.Series, signs: dict[str, Sign]) -> list[str]:
    """A column that explains much alone may be the largest term of a formula."""
    return [*rest.index, *(name for name, sign in signs.items() if sign.kind == "alone")]


def _direct_signs(
    rows: Table, alone: pd.Series, level_names: LevelNames, is_behind_a_leak: bool
) -> Iterator[Sign]:
    bar = ALONE_BEHIND_A_LEAK if is_behind_a_leak else ALONE
    for name, share in alone.items():
        regions = []
        if rows.y.is_classes:
            found = pure_regions(rows, name, level_names(name))
            regions = [region for region in found if _is_telling(region, rows, is_behind_a_leak)]
        region = max(
            regions, key=lambda region: _share_of_class(region, rows) / region.rows**0.01, default=None
        )
        seen = f" It is {_described(region, rows)}." if region else ""
        if (region or share > WORTH_A_FIT or not rows.y.is_classes) and _is_the_target(rows, name):
            if len(rows) >= FEWEST_ROWS_TO_EXCLUDE:
                yield Sign(name, "giveaway", 1.0, f"It is the target in another form.{seen}")
            elif share >= bar or region:
                yield Sign(name, "alone", 1.0, f"Alone it gives the target of all {len(rows)} rows.{seen}")
        elif share >= bar:
            yield Sign(name, "alone", share, f"Alone it explains {share:.0%} of the target.{seen}")
        elif region:
            yield Sign(name, "pure_region", _share_of_class(region, rows), seen.strip())
        elif rows.y.task == "multiclass" and share >= SMALL_CLASS:
            yield from _marks_of_one_class(rows, name)


def _marks_of_one_class(rows: Table, name: str) -> Iterator[Sign]:
    shares = np.bincount(rows.y.values) / len(rows)
    for label in np.flatnonzero(shares >= SMALL_CLASS):
        against_the_rest = Classes((rows.y.values == label).astype(int), classes=("rest", "own"))
        if (share := explained_row_by_row(rows.with_target(against_the_rest)).by(name)) >= ONE_CLASS_ALONE:
            reason = f"Alone it explains {share:.0%} of whether the target is {rows.y.classes[label]!r}."
            yield Sign(name, "alone", share, reason)


def _is_the_target(rows: Table, name: str) -> bool:
    if rows.y.is_classes:
        return fixes_the_class(rows, name)
    if rows.is_categorical(name) or any(_rank_alike(known, rows.y.rates) for known in rows.y.conditions):
        return False
    return _rank_alike(rows.values(name), rows.y.rates)


def _rank_alike(values: Array, outcome: Array) -> bool:
    """Either way round."""
    if not (is_filled := ~np.isnan(values)).mean() > ALONE:
        return False
    # A few rows rule out nearly every column.
    for tried in (np.flatnonzero(is_filled)[:FEWEST_ROWS_TO_EXCLUDE], is_filled):
        ranks = rank_scores(values[tried]), rank_scores(outcome[tried])
        if min(np.abs(ranks[0] - ranks[1]).mean(), np.abs(ranks[0] + ranks[1] - 1).mean()) > SAME_RANKS:
            return False
    return True


def _share_of_class(region: Region, rows: Table) -> float:
    return region.hits / np.count_nonzero(rows.y.values == region.label)


def _is_telling(region: Region, rows: Table, is_behind_a_leak: bool) -> bool:
    usual = np.mean(rows.y.values == region.label)
    if len(rows.features) * usual**region.hits > CHANCE_REGIONS:
        return False
    # Where events are rare, any rows are 99% pure.
    if region.rows - region.hits > MOST_SLIPS * region.rows * (1 - usual):
        return False
    share = _share_of_class(region, rows)
    if rows.y.task == "multiclass":
        return is_behind_a_leak and region.is_distinct
    if usual > 0.5:
        has_no_event = region.is_distinct and region.hits == region.rows
        return share >= OF_MAJORITY or (has_no_event and region.rows * (1 - usual) >= MISSING_EVENTS)
    if region.is_distinct:
        return is_behind_a_leak or share >= OF_MINORITY
    return share >= (OF_MINORITY if is_behind_a_leak else OF_MINORITY_AS_A_TAIL)


def _described(region: Region, rows: Table) -> str:
    only = "only" if region.hits == region.rows else "almost only"
    label, share = rows.y.classes[region.label], _share_of_class(region, rows)
    return f"{region.where} {only} where the target is {label!r}, which covers {share:.0%} of that class"


def _twins(rows: Table, signs: dict[str, Sign], alone: pd.Series) -> Iterator[Sign]:
    suspects = [name for name, sign in signs.items() if sign.kind != "giveaway"]
    for name, (suspect, similarity) in closest(
        rows, list(alone.drop(list(signs)).index), suspects, TWIN
    ).items():
        if alone[name] >= alone[suspect] / 2:
            reason = f"It is a near copy of {suspect!r}, with a similarity of {similarity:.2f}."
            yield Sign(name, "twin", signs[suspect].strength * similarity, reason)
