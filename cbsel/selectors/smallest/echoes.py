"""Columns that only echo the covariates.

What features add to covariates is often so little that no shorter list can be vouched for. An echo would then stay for
want of proof, though the user named the covariates to be rid of it.
"""

import numpy as np

from cbsel.selectors.relevance.signals import Signal, tests_of
from cbsel.stats.corrections import adjust
from cbsel.stats.covariates import followers_of_covariates, with_batches_as_levels
from cbsel.table.blocks import required, units_of
from cbsel.table.table import Table

FALSE_SHARE = 0.05
# They are no echoes if all features beat the list without them at this confidence.
ECHO_CONFIDENCE = 0.9


def echoes_among(table: Table, left: Table, seed: int) -> set[str]:
    """Those that follow the covariates, and show no relation to what they leave. `left` has that as its target."""
    if not table.covariates or not np.ptp(left.y.values):
        return set()
    followers = set(followers_of_covariates(with_batches_as_levels(table))) - set(required(table))
    if not followers:
        return set()
    signal = Signal(left, tests_of(left), left.y.leaving(left.y.values), None, seed)
    p_values = np.exp(signal.test(None, None, check_time=lambda: None).log_p)
    idle = followers.intersection(np.array(left.features)[adjust(p_values, "bh") > FALSE_SHARE].tolist())
    return {name for unit in units_of(table).values() if idle.issuperset(unit) for name in unit}
