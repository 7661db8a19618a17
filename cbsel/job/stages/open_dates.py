"""The stages for a date that predicts the target by its place in time, and may be the rows' own clock.

Before the selection, they withhold whatever would let its trend in. Afterwards they say what is at stake.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError, in_time
from cbsel.core.ranks import rank_polynomials
from cbsel.core.wording import listing
from cbsel.job.stages.assessment import Assessment
from cbsel.job.stages.inputs import Inputs
from cbsel.judging.comparison import Comparison, compare_sets
from cbsel.judging.scorer import Scorer
from cbsel.records.result import OpenDate
from cbsel.selectors.relevance.signals import Signal, tests_of
from cbsel.stats.association import thinned
from cbsel.table.feature_map import GAP, PLACE
from cbsel.table.table import Table

PREDICTS_P = 0.01
# A trend is a curve of this order. A part's own effect, such as a season, may have more turns.
TREND_ORDERS, PART_ORDERS = 3, 6
# A part can pick up a trend if it tells this share of the date's place, as a month does of two years.
TELLS_THE_PLACE = 0.02
# The place is not needed if the list seems to keep this share of the skill that it would have with it.
SEEMS_ENOUGH = 0.99


def with_trends_withheld(inputs: Inputs) -> Inputs:
    dataset, rows = inputs.dataset, inputs.rows
    feature_map = dataset.table.feature_map
    doubtful = [name for name in feature_map.withheld() if feature_map.owner_of(name) not in dataset.excluded]
    found = {}
    for place in doubtful if rows.seen.target else ():
        if (carriers := _carriers_of_its_trend(rows.seen, place)) is not None:
            found[feature_map.owner_of(place)] = [place, *carriers]
    withheld = {name for names in found.values() for name in names}
    if doubtful and not set(dataset.table.features) - withheld:
        date = next(iter(found), feature_map.owner_of(doubtful[0]))
        raise InputError(f"No feature is left while it is open what {date!r} is. {OpenDate(date).question}")
    if not found:
        return inputs
    schema = dataset.schema.withholding(withheld)

    def without_them(table: Table) -> Table:
        return replace(
            table.without_features(withheld), feature_map=replace(table.feature_map, parts=schema.parts)
        )

    return replace(
        inputs,
        dataset=replace(dataset, table=without_them(dataset.table), schema=schema),
        rows=replace(rows, table=without_them(rows.table), seen=without_them(rows.seen)),
        trends=found,
    )


def _carriers_of_its_trend(seen: Table, place: str) -> list[str] | None:
    """The date's parts that say nothing but what its place does. None if that says nothing beyond the other parts."""
    table = thinned(seen).without_copies()
    table = table.take(np.flatnonzero(table.present(place)))
    if len(table) <= PART_ORDERS**2 or not np.ptp(table.y.values):
        return None
    date = table.feature_map.owner_of(place)
    parts = [name for name in table.features if date in table.feature_map.sources_of([name])]
    trend = rank_polynomials(table.values(place), TREND_ORDERS)
    curves = {name: rank_polynomials(table.values(name), PART_ORDERS) for name in parts}
    telling = [name for name in parts if _share_told(curves[name], trend[:, 0]) >= TELLS_THE_PLACE]
    # A covariate may be a gap's other end, and would then leave the gap nothing to say.
    apart = replace(_with_gaps_apart_from(table, place, telling), covariates=())
    carriers = [name for name in telling if not _predicts(apart, name, beyond=[trend])]
    others = [curves[name] for name in telling if name not in carriers]
    return carriers if _predicts(table, place, beyond=others) else None


def _with_gaps_apart_from(table: Table, place: str, names: Sequence[str]) -> Table:
    """A long gap is mostly its end's place. A test has power only on the rest of it."""
    days, rests = table.values(place), {}
    for name in set(names) & set(table.feature_map.of_kind(GAP)):
        gaps, present = table.values(name), table.present(name)
        slope = np.polyfit(days[present], gaps[present], 1)[0]
        rests[name] = np.full(len(table.columns[name].values), np.nan)
        rests[name][table.rows] = (gaps - slope * days).round(6)
    return table.with_values(rests)


def _share_told(curves: Array, place: Array) -> float:
    """R², less what as many useless terms would reach."""
    terms = np.column_stack([np.ones(len(place)), curves])
    left = place - terms @ np.linalg.lstsq(terms, place, rcond=None)[0]
    return float(1 - left.var() / (place.var() or np.inf) - curves.shape[1] / len(place))


def _predicts(table: Table, name: str, beyond: Sequence[Array]) -> bool:
    given = np.column_stack(beyond) if beyond else None
    left = table.y.signal(table.y.constant_for(table.y))
    signal = Signal(table, tests_of(table.with_features([name])), left, given, seed=0)
    return bool(signal.test(None, given, check_time=lambda: None).log_p[0] < np.log(PREDICTS_P))


def with_open_dates(
    assessment: Assessment, trends: Mapping[str, Sequence[str]], scorer: Scorer | None
) -> Assessment:
    """Without a score, or the time for one, every date with a trend stays open."""
    evaluation = assessment.evaluation
    if scorer is None or evaluation is None:
        return replace(assessment, open_dates=list(map(OpenDate, trends)))
    weighed = in_time(lambda: [_at_stake(assessment, *trend, scorer) for trend in trends.items()])
    if weighed is None:
        return replace(assessment, evaluation=None, unscored=True, open_dates=list(map(OpenDate, trends)))
    still_open, verdict = list(filter(None, weighed)), evaluation.verdict
    if names := [date.feature for date in still_open]:
        verdict = verdict.followed_by(
            f"The target moves with {listing(names)}. If that is the rows' own date, the score may not hold on "
            "later rows."
        )
    if names := _taken_as_ordinary(assessment):
        verdict = verdict.followed_by(
            f"The list reads {listing(names)} as a number, which suits a date of birth. If that is the rows' own "
            "date, the score may not hold on later rows: set dataset.time."
        )
    return replace(
        assessment, evaluation=msgspec.structs.replace(evaluation, verdict=verdict), open_dates=still_open
    )


def _at_stake(assessment: Assessment, date: str, withheld: Sequence[str], scorer: Scorer) -> OpenDate | None:
    rows, kept = assessment.rows, assessment.selection.selected_features
    folds = assessment.unseen_folds(scorer)
    trees = scorer.trees_for(rows.seen.with_features([*kept, *withheld]))
    found = compare_sets(rows.table, [kept, [*kept, *withheld]], folds, scorer, [assessment.trees[0], trees])
    if not found.shortage and _seems_enough(found):
        return None
    without, with_it = map(float, found.scores[:2])
    return OpenDate(date, with_it, without)


def _seems_enough(found: Comparison) -> bool:
    """Whether the first of two lists does about as well as the second."""
    if share := found.skill_kept(0, of=1):
        return share.value + share.standard_error >= SEEMS_ENOUGH
    first, second = found.saved.sum(axis=0)[:2]
    return bool(first >= second)


def _taken_as_ordinary(assessment: Assessment) -> list[str]:
    """The dates whose place the model uses, where no later rows have tested that."""
    rows, feature_map = assessment.rows, assessment.rows.table.feature_map
    if rows.second or rows.table.has_dates:
        return []
    return feature_map.sources_of(
        filter(assessment.selection.selected_features.__contains__, feature_map.of_kind(PLACE))
    )
