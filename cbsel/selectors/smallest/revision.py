"""Keeps the list in use unless a fresh one is surely better, and then makes the fewest changes that close the gap.

Lists of equal worth differ by luck, so the burden of proof lies on a change. Each fold chooses its own changes, on
its own training rows, so that the verdict is not flattered.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from cbsel.core.wording import listing
from cbsel.engine import Fit
from cbsel.judging.comparison import Comparison
from cbsel.selectors.residuals import out_of_fold_residuals
from cbsel.selectors.smallest.ladder import Rung
from cbsel.selectors.smallest.loop import Found, Loop
from cbsel.selectors.smallest.ranking import Ranking
from cbsel.table.blocks import required, units_of

Features = tuple[str, ...]
# From a list, the fresh one of the same rows and their ranking, to the next list.
Move = Callable[[Features, Features, Ranking], Features]
# Places in a comparison.
FRESH, NOW = 0, 1


@dataclass
class Revision:
    rung: Rung
    # For each feature that joined or left: why, and the share of a fresh list's skill that the change gained.
    reasons: dict[str, str] = field(default_factory=dict)
    gains: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Reviser:
    loop: Loop
    found: Found
    fresh: Rung

    def revised(self, current: Collection[str]) -> Revision:
        """`current` are features of the table."""
        features = tuple(sorted(current))
        revision = Revision(Rung(features, (features,) * len(self.fresh.by_fold)))
        if (allowed := self._moved(revision.rung, self._within_limits)) != revision.rung:
            self._adopt(revision, allowed, "to stay within the limit")
        while better := self._next_change(revision.rung):
            self._adopt(revision, better, "as the list does better without it")
        return revision

    def _next_change(self, now: Rung) -> Rung | None:
        tolerance, found = 1 - self.loop.aim, self._compared(now)
        fresh, own = found.saved[:, [FRESH, NOW]].sum(axis=0)
        if found.shortage or (1 - tolerance) * fresh <= max(own, 0):
            return None
        moved = (self._moved(now, move) for move in (self._with_the_best, self._without_the_weakest))
        if not (moves := [rung for rung in moved if rung.features != now.features]):
            return None
        found = self._compared(now, *moves)
        best = int(found.saved[:, NOW + 1 : NOW + 1 + len(moves)].sum(axis=0).argmax())
        # One change differs from the list by less luck than a fresh list does, so its gain may be the surer.
        is_sure = any(found.surely_beats(place, NOW, by=tolerance) for place in (FRESH, NOW + 1 + best))
        return moves[best] if is_sure else None

    def _adopt(self, revision: Revision, rung: Rung, why_alone: str) -> None:
        before, after = set(revision.rung.features), set(rung.features)
        fresh, then, now = self._compared(revision.rung, rung).saved[:, :3].sum(axis=0)
        gain = (now - then) / fresh if fresh > 0 else np.nan
        worth = (
            ""
            if np.isnan(gain)
            else f" The change {'gains' if gain >= 0 else 'costs'} {abs(gain):.1%} of the skill."
        )
        added = self.loop.table.feature_map.sources_of(sorted(after - before))
        why = f"to make room for {listing(added)}" if added else why_alone
        revision.reasons |= dict.fromkeys(after - before, f"Added to the current list.{worth}")
        revision.reasons |= dict.fromkeys(before - after, f"Taken off the current list, {why}.{worth}")
        revision.gains |= dict.fromkeys(before ^ after, gain)
        revision.rung = rung

    def _compared(self, *rungs: Rung) -> Comparison:
        return self.found.ladder.bench.ladder([self.fresh, *rungs]).found

    def _moved(self, rung: Rung, move: Move) -> Rung:
        """On all rows, and on each fold's. A lone fold tests the very list that is kept."""
        sides = list(zip(rung.by_fold, self.fresh.by_fold, self.found.in_folds, strict=True))
        sides += [(rung.features, self.fresh.features, self.found.lists)] * (len(sides) > 1)
        works = [partial(move, own, fresh, lists.ranking) for own, fresh, lists in sides]
        lists = self.loop.engine.side_by_side(works)
        return Rung(lists[-1], tuple(lists[: len(rung.by_fold)]))

    def _with_the_best(self, own: Features, fresh: Features, ranking: Ranking) -> Features:
        units = self._in_order(set(fresh) - set(own), ranking)
        if not units:
            return own
        best = self._most_needed(own, units, ranking) if own and len(units) > 1 else units[0]
        return self._within_limits((*own, *best), fresh, ranking)

    def _most_needed(self, own: Features, units: Sequence[list[str]], ranking: Ranking) -> list[str]:
        """By what the list leaves of the target. The best column of all may only repeat one that it has."""
        table, engine, label = ranking.table, self.loop.engine, "Revising the list"
        rows, left = out_of_fold_residuals(table.with_features(own), engine, ranking.label, label)
        view = table.take(rows).with_features([*own, *(name for unit in units for name in unit)])
        fit = Fit(
            view.with_target(view.y.leaving(left)), ("PredictionValuesChange",), ("revision", ranking.label)
        )
        importance = dict(
            zip(view.features, engine.run([fit], label)[0]["PredictionValuesChange"], strict=True)
        )
        return max(units, key=lambda unit: sum(importance[name] for name in unit))

    def _without_the_weakest(self, own: Features, fresh: Features, ranking: Ranking) -> Features:
        """Among the list's own columns, as one may rank low among all only for a twin that the list lacks."""
        within = Ranking(ranking.table.with_features(own), ranking.engine, ranking.label)
        if len(set(own) - set(fresh)) > 1:
            within.refit(own)
        units = self._in_order(set(own) - set(fresh), within)
        return tuple(name for name in own if not units or name not in units[-1])

    def _within_limits(self, own: Features, fresh: Features, ranking: Ranking) -> Features:
        """What the fresh list lacks goes first. That list is within the limits, so nothing else has to."""
        while not self.loop.allows(own) and (fewer := self._without_the_weakest(own, fresh, ranking)) != own:
            own = fewer
        return tuple(sorted(own))

    def _in_order(self, features: Collection[str], ranking: Ranking) -> list[list[str]]:
        """Their units, best first. What is kept on request is in every list."""
        order = dict.fromkeys([*ranking.order, *sorted(features)])
        free = set(features) - set(required(self.loop.table))
        return list(units_of(self.loop.table, filter(free.__contains__, order)).values())
