"""The audit's one rule: a column is a suspect if it tells more of the target than honest columns do.

That is measured on unseen rows and beyond what is known beforehand: for each column alone, for its pure regions, and
by peeling. Exact signs come first. A clean table costs a pass over each column, and seldom a fit.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from cbsel.core.wording import listing
from cbsel.engine import Engine
from cbsel.leaks.facet import Facet, facets_of
from cbsel.leaks.forms import is_a_band_of_the_target, is_the_target, second_measures
from cbsel.leaks.formula import formula_signs
from cbsel.leaks.peeling import hidden_signs
from cbsel.leaks.regions import pure_regions
from cbsel.leaks.sign import Sign
from cbsel.table.feature_map import TEXT
from cbsel.table.table import Table

# In a shorter table, a column that parts the classes may be the discovery.
FEWEST_ROWS_TO_EXCLUDE = 100
# Shares of the target. The best honest column of the league's tables explains 78%.
ALONE, MOST_OF_IT = 0.85, 0.5
# For a pure region of the rarer of two classes. Honest columns do rule that class out, or mark one class of many.
REGION, REGION_BEHIND_A_LEAK, OTHER_REGION = 0.15, 0.05, 0.2

LevelNames = Callable[[str], Sequence[str]]


def audit(
    seen: Table,
    trusted: Collection[str] = (),
    level_names: LevelNames = lambda name: (),
    engine: Engine | None = None,
    time: str | None = None,
) -> list[Sign]:
    """One sign for each doubtful column, strongest first. `time` names the rows' own date.

    Without an engine, nothing is fitted.
    """
    known = {*trusted, time}
    sources = {name: seen.feature_map.all_sources_of(name) for name in seen.inputs}
    calendar = [name for name in seen.inputs if sources[name] == (time,)]
    facets = facets_of(seen.learnt_on(), calendar)
    signs: dict[str, Sign] = {}

    def rest(among: Iterable[str] = seen.inputs) -> list[str]:
        """A date is in doubt as a whole, so its other parts must not draw innocent columns in."""
        return [name for name in among if signs.keys().isdisjoint(sources[name]) and {*sources[name]} - known]

    def blame(facet: Facet, found: Iterable[Sign]) -> None:
        for sign in _strongest_first(found):
            column = facet.carrier(sign.feature, [own for own in sources[sign.feature] if own != time])
            if rest([sign.feature]) and column not in trusted:
                signs[column] = _of_column(sign, column, seen)

    def is_behind_a_leak() -> bool:
        """A giveaway says nothing of the other columns. A strong suspect shows a table that was made afterwards."""
        return any(sign.kind != "giveaway" and sign.strength >= MOST_OF_IT for sign in signs.values())

    def small_regions(facet: Facet) -> Iterable[Sign]:
        return _regions(facet, rest(), level_names, is_behind_a_leak=True) if is_behind_a_leak() else ()

    for facet in facets:
        blame(facet, _giveaways(facet, rest()))
    # A column that explains much alone may be the largest term of a formula.
    terms = rest()
    for facet in facets:
        blame(facet, [*_alone(facet, rest()), *_regions(facet, rest(), level_names, is_behind_a_leak=False)])
        blame(facet, formula_signs(facet, terms))
    for facet in facets:
        blame(facet, _measures(facet, rest()))
    for facet in facets:
        # Small regions go first, as they would raise the skill that peeling takes for ordinary.
        blame(facet, small_regions(facet))
        blame(facet, hidden_signs(facet, rest(), engine, is_behind_a_leak()) if engine else ())
        blame(facet, small_regions(facet))
    return _strongest_first(signs.values())


def _strongest_first(signs: Iterable[Sign]) -> list[Sign]:
    return sorted(signs, key=lambda sign: (-round(sign.strength, 6), sign.feature))


def _of_column(sign: Sign, column: str, table: Table) -> Sign:
    if sign.feature not in table.feature_map.parts:
        return sign
    reason = f"In its {table.feature_map.described(sign.feature, column)}: {sign.reason}"
    return replace(sign, feature=column, reason=reason)


def _giveaways(facet: Facet, names: Sequence[str]) -> Iterator[Sign]:
    """Words that give the class may be the very task, so a text is no more than a suspect."""
    if not facet.is_whole or len(facet.rows) < FEWEST_ROWS_TO_EXCLUDE:
        return
    texts = facet.rows.feature_map.of_kind(TEXT)
    for name in names:
        # The lag of a target that hardly moves has its form too, and tells no news.
        if (
            name not in texts
            and (not facet.known or facet.news(name) >= ALONE)
            and is_the_target(facet.rows, name)
        ):
            yield Sign(name, "giveaway", 1.0, "It is the target in another form.")


def _alone(facet: Facet, names: Sequence[str]) -> Iterator[Sign]:
    for name in names:
        if (share := facet.news(name)) >= ALONE:
            yield Sign(name, "alone", share, f"Alone it explains {share:.0%} of {facet.title}.")
        elif share >= REGION and is_a_band_of_the_target(facet.rows, name):
            yield Sign(name, "formula", share, "Each of its values stands for a range of the target.")


def _measures(facet: Facet, names: Sequence[str]) -> Iterator[Sign]:
    # One column may explain a number's tail, and another its ranks.
    for shares in zip(*map(facet.news_by_scale, names), strict=True):
        strong = {name: share for name, share in zip(names, shares, strict=True) if share >= MOST_OF_IT}
        for name in (found := second_measures(facet.rows, list(strong))):
            others = listing([other for other in found if other != name])
            reason = f"It explains {strong[name]:.0%} and shares no error with {others}, like a measure of the target."
            yield Sign(name, "hidden", strong[name], reason)


def _regions(
    facet: Facet, names: Sequence[str], level_names: LevelNames, is_behind_a_leak: bool
) -> Iterator[Sign]:
    bar = REGION_BEHIND_A_LEAK if is_behind_a_leak else REGION
    for name in names if facet.rows.y.is_classes else ():
        for region in pure_regions(facet.rows, name, level_names(name), is_behind_a_leak):
            share = facet.beyond_the_known(region.explains)
            if share >= (bar if region.is_of_the_rarer_class else OTHER_REGION):
                yield Sign(name, "pure_region", share, region.reason)
