"""The screening of a table that a Python caller hands to a selector."""

from cbsel.core.findings import warn
from cbsel.core.wording import listing
from cbsel.datasets.screening.codes import codes_among
from cbsel.datasets.screening.exclusions import reason_to_exclude
from cbsel.datasets.screening.hazards import screen
from cbsel.datasets.screening.sentinels import sentinels_in_target
from cbsel.leaks.audit import audit
from cbsel.table.copies import with_repeated_rows
from cbsel.table.table import Table


def screened(table: Table, excludes: bool = True, folds: int = 5) -> tuple[Table, dict[str, str]]:
    """The table, and the columns left out with their reasons.

    A selector without a target can be misled by none of them, so for it nothing is excluded.
    """
    candidates = [name for name in table.columns if name not in table.keep]
    reasons = {
        name: why for name in candidates if (why := reason_to_exclude(name, table.columns[name], table))
    }
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name in reasons if reasons[name] == reason]
        opening = "Excluded" if excludes else "Consider dropping"
        warn("no_feature", f"{opening} {listing(names)}. {reason}", features=names)
    usable = [name for name in table.features if name not in reasons]
    table = with_repeated_rows(table.with_features(usable) if excludes else table, "auto")
    view = table.with_features(usable)
    screen(view, view, folds)
    signs = audit(view) if view.target else []
    for sign in signs:
        evidence = f"{sign.feature!r} may be a leak. {sign.reason}"
        warn(
            "possible_leak",
            evidence,
            "If it is not known at prediction time, leave it out.",
            features=[sign.feature],
        )
    # A run would read the former as categories and stop at the latter, but here the caller's types and values stand.
    if codes := codes_among(view):
        evidence = (
            f"The whole numbers in {listing(codes)} say more about the target as labels than as amounts."
        )
        warn("codes", evidence, "If they are codes, list those columns in cat_features.", features=codes)
    if view.target and (odd := sentinels_in_target(view)[0]):
        warn(
            "sentinel",
            f"{listing(odd)} lies far from the other values of y.",
            "If it means missing, make it NaN.",
        )
    return table, reasons if excludes else {}
