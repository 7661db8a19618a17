"""The choice of a rung: the verdict's own test, applied to one size after another.

It is fixed-sequence testing, as in Learn then Test (Angelopoulos et al. 2021). The sizes are tried from the longest
down and the walk stops at the first failure, so it needs no correction.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

import numpy as np

from cbsel.core.formulas import falling_fit
from cbsel.judging.comparison import CONSTANT, Comparison
from cbsel.judging.level import gains_only_the_level
from cbsel.metrics.intervals import CONFIDENCE

# A best guess seems to keep this share of the skill, and has at least this share of the columns.
GUESSED_SKILL, GUESSED_COLUMNS = 0.98, 0.4
# Where all features have no sure skill, the curve says next to nothing, so a guess has this share.
BLIND_COLUMNS = 0.7


@dataclass(frozen=True)
class Standard:
    # The share of the skill that a list must surely keep, and the share that it must seem to keep.
    bar: float
    aim: float
    confidence: float = CONFIDENCE
    # The most columns that a guess may have.
    longest_guess: float = np.inf
    # The size of the list without the columns that only echo the covariates, if there are any.
    echo_free: int | None = None


@dataclass(frozen=True)
class Choice:
    place: int
    # The places that the walk passed, beside the one that it started from.
    vouched: Sequence[int] = ()
    # Why it is the choice: `vouched` for, surely `better` than all features, a best `guess`, all that `limit`s
    # allow, all but the `echoes`, or the least bad where there is `no_skill`.
    ground: Literal["vouched", "better", "guess", "limit", "echoes", "no_skill"] = "vouched"
    # Whether the next rung seems good enough too, so that more rows might vouch for it.
    is_held_back: bool = False


def choose(found: Comparison, sizes: Sequence[int], allowed: int, standard: Standard) -> Choice:
    """`sizes` fall from all features, and the places from `allowed` on are within any cap and budget."""
    free = _choose_among(found, sizes, range(len(sizes)), standard)
    if standard.echo_free in sizes[free.place + 1 :]:
        free = Choice(sizes.index(standard.echo_free), free.vouched, "echoes", is_held_back=True)
    if free.place >= allowed:
        return free
    if allowed in free.vouched:
        return replace(free, place=allowed, is_held_back=False)
    # A cap is no quota: what is surely as good as the capped list does in its place.
    capped = _choose_among(found, sizes, range(allowed, len(sizes)), standard)
    place = allowed if capped.ground == "guess" else capped.place
    return Choice(place, free.vouched, "limit")


def _choose_among(
    found: Comparison, sizes: Sequence[int], places: Sequence[int], standard: Standard
) -> Choice:
    """Each is set beside the first of them."""
    top, *shorter = places
    if not shorter:
        return Choice(top)
    if not found.shortage and gains_only_the_level(found, top):
        return Choice(places[-1], ground="no_skill", is_held_back=True)
    if found.shortage or found.skill_kept(top, of=top, confidence=standard.confidence) is None:
        return _without_a_share(found, sizes, places, standard)

    def surely_keeps_enough(place: int) -> bool:
        share = found.skill_kept(place, top, standard.confidence)
        return share is not None and share.low >= standard.bar

    vouched = list(takewhile(surely_keeps_enough, shorter))
    chosen = max((place for place in vouched if seems_enough(found, place, top, standard)), default=top)
    is_held_back = chosen < places[-1] and seems_enough(found, chosen + 1, top, standard)
    if vouched:
        # Where none seems as good as that, the longest is still surely good enough.
        return Choice(max(chosen, vouched[0]), vouched, is_held_back=is_held_back)
    guess = _best_guess(found, sizes, places, standard, GUESSED_COLUMNS)
    return Choice(guess, ground="guess", is_held_back=is_held_back)


def seems_enough(found: Comparison, place: int, top: int, standard: Standard) -> bool:
    """Without this, a long table would give up all the skill that the bar allows."""
    share = found.skill_kept(place, top)
    return share is not None and share.value + share.standard_error >= standard.aim


def _without_a_share(
    found: Comparison, sizes: Sequence[int], places: Sequence[int], standard: Standard
) -> Choice:
    """The longest list has no sure skill, so differences count and not ratios."""
    short_enough = [place for place in places if sizes[place] <= standard.longest_guess] or places[-1:]
    best = max(short_enough[::-1], key=lambda place: found.saved[:, place].sum())
    # Without a hint of skill there is no reason to be cautious with columns.
    if found.saved[:, best].sum() <= 0:
        return Choice(best, ground="no_skill", is_held_back=True)
    if not found.shortage and all(
        found.surely_beats(best, other, standard.confidence) for other in (places[0], CONSTANT)
    ):
        return Choice(best, ground="better")
    # A short list that surely has skill, where all features have none, does say something.
    least = GUESSED_COLUMNS if found.surely_beats(best, CONSTANT) else BLIND_COLUMNS
    return Choice(_best_guess(found, sizes, places, standard, least), ground="guess", is_held_back=True)


def _best_guess(
    found: Comparison, sizes: Sequence[int], places: Sequence[int], standard: Standard, least_share: float
) -> int:
    """On a curve that never falls as columns are added, since the rows cannot tell its dips from luck."""
    skill = falling_fit(found.saved[:, list(places)].sum(axis=0))
    short_enough = [place for place in places if sizes[place] <= standard.longest_guess] or places[-1:]
    cautious = [
        place
        for place, own in zip(places, skill, strict=True)
        if own >= GUESSED_SKILL * skill[0] and sizes[place] >= least_share * sizes[places[0]]
    ]
    return max([short_enough[0], *cautious])
