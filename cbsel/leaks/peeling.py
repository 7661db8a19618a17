"""Leaks that hide behind one another: drop the strongest column and fit again, until the skill is ordinary."""

from cbsel.engine import Engine
from cbsel.leaks.quick_skill import quick_skills
from cbsel.leaks.sign import Sign
from cbsel.table.table import Table

MOST_PEELED = 15
# Honest columns seldom give a yes-or-no outcome this much skill, which is an AUC of about 0.99.
TOO_GOOD = 0.8
# Once the known leaks are gone, this much is still in doubt.
TOO_GOOD_BEHIND_A_LEAK = 0.6
# A column is a suspect if by itself it lifts an ordinary skill to a high one.
ORDINARY, HIGH, LEAST_LIFT = 0.2, 0.35, 0.2


def hidden_signs(table: Table, engine: Engine, is_behind_a_leak: bool) -> list[Sign]:
    (found,) = quick_skills([table], engine)
    if found.skill < (TOO_GOOD_BEHIND_A_LEAK if is_behind_a_leak else TOO_GOOD):
        return []
    peeled: list[str] = []
    while len(peeled) < MOST_PEELED and found.skill >= ORDINARY:
        peeled.append(str(found.importance.idxmax()))
        table = table.with_features(found.importance.index.drop(peeled[-1]))
        (found,) = quick_skills([table], engine)
    if found.skill >= ORDINARY and not is_behind_a_leak:
        # So many columns carry the skill that the problem is just an easy one.
        return []
    added = quick_skills([table.with_features([*table.features, name]) for name in peeled], engine)
    floor = max(found.skill, 0)
    reason = "By itself it lifts the skill of the other columns from {:.0%} to {:.0%}."
    return [
        Sign(name, "hidden", each.skill, reason.format(floor, each.skill))
        for name, each in zip(peeled, added, strict=True)
        if each.skill >= max(HIGH, floor + LEAST_LIFT)
    ]
