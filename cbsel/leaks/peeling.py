"""Leaks that hide behind one another: drop the strongest columns and fit again, until the skill is ordinary."""

from collections.abc import Sequence
from dataclasses import replace

from cbsel.engine import Engine
from cbsel.leaks.facet import Facet
from cbsel.leaks.quick_skill import MOST_FITTED_COLUMNS, MOST_FITTED_ROWS, quick_skills
from cbsel.leaks.sign import Sign
from cbsel.stats.association import thinned

# No model is worth fitting to look for a first leak unless some column explains this much.
WORTH_A_FIT = 0.3
# Honest columns seldom give two classes this much skill, which is an AUC of about 0.99.
TOO_GOOD = 0.8
# Peeling ends at an ordinary skill. If so many columns leave more, the problem is just an easy one. Behind a known
# leak, that takes more skill.
ORDINARY, MOST_PEELED, EASY = 0.2, 20, 0.5
# A suspect saves this share of the loss that the ordinary columns leave. Honest ones often explain nearly all of a
# number or of many classes, and one may carry that. So there it takes a known leak, and two suspects that save more.
LIFT, LIFT_FOR_OTHER_TARGETS = 0.1, 0.65
FEWEST_ROWS = 100


def hidden_signs(facet: Facet, among: Sequence[str], engine: Engine, is_behind_a_leak: bool) -> list[Sign]:
    is_binary = facet.rows.y.task == "binary" and facet.is_whole
    has_cause = is_behind_a_leak or (is_binary and any(facet.news(name) >= WORTH_A_FIT for name in among))
    if not has_cause or len(facet.rows) < FEWEST_ROWS or len(among) < 2:
        return []
    # A leak shows at any time, and forward folds would learn from few rows.
    table = replace(thinned(facet.ranked, MOST_FITTED_ROWS), time=None)
    rest, sources_of = sorted(among, key=facet.news)[-MOST_FITTED_COLUMNS:], table.feature_map.all_sources_of
    # By the strongest feature of each column: all that left with it. A date goes and comes back whole.
    peeled: dict[str, list[str]] = {}
    (found,) = quick_skills([table.with_features([*rest, *facet.known])], engine)
    if found.skill < TOO_GOOD:
        return []
    while rest and len(peeled) < MOST_PEELED and found.skill >= ORDINARY:
        importance = found.importance[rest].sort_values(ascending=False, kind="stable")
        upper_half = 1 + int((importance.cumsum() < importance.sum() / 2).sum())
        rest = list(importance.index)
        for name in importance.index[:upper_half]:
            if name in rest:
                peeled[name] = [own for own in rest if sources_of(name)[0] in sources_of(own)]
                rest = [own for own in rest if own not in peeled[name]]
        (found,) = quick_skills([table.with_features([*rest, *facet.known])], engine)
    if found.skill >= (EASY if is_behind_a_leak else ORDINARY):
        return []
    restored = [table.with_features([*rest, *facet.known, *parts]) for parts in peeled.values()]
    added = quick_skills(restored, engine)
    floor, lift = max(found.skill, 0), LIFT if is_binary else LIFT_FOR_OTHER_TARGETS
    reason = "By itself it lifts the skill of the other columns from {:.0%} to {:.0%}."
    signs = [
        Sign(name, "hidden", each.skill, reason.format(floor, each.skill))
        for name, each in zip(peeled, added, strict=True)
        if each.skill - floor >= lift * (1 - floor)
    ]
    return signs if is_binary or len(signs) > 1 else []
