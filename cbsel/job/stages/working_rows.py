"""The rows of a long table that the selection and its verdict work on. Only the saved model needs them all."""

import numpy as np

from cbsel.core.digests import derive_seed
from cbsel.job.config.parsing import RunConfig
from cbsel.records.evaluation import Evaluation
from cbsel.selectors.rows import MAX_ROWS
from cbsel.selectors.smallest.loop import ENOUGH_EVENTS
from cbsel.table.splits import subsample
from cbsel.table.table import Table

# Where they cannot decide, the next look takes this many times as many.
GROWTH = 4
_WANT_OF_ROWS = ("rows", "events", "groups", "best_guess", "no_skill", "unsteady_lists")


def working_rows(table: Table, config: RunConfig, look: int) -> Table:
    """Beside a holdout, as many as the selectors draw, and enough events for the scorer. `look` counts from 0."""
    limits = [getattr(part, "max_rows", MAX_ROWS) for part in config.selector.walk()]
    needs_every_row = None in limits or any(analysis.name == "oof" for analysis in config.analyses)
    if table.target is None or needs_every_row:
        return table
    seen = max(max(MAX_ROWS, *limits) / len(table), ENOUGH_EVENTS / max(1, table.y.event_count))
    share = GROWTH**look * seen / (1 - config.evaluation.holdout_fraction)
    # A smaller saving is not worth the rows.
    if share > 1 / 2:
        return table
    rng = np.random.default_rng(derive_seed(config.scorer_seed, "working rows"))
    return table.take(subsample(table, share, rng)).learnt_on()


def wants_more_rows(evaluation: Evaluation | None, config: RunConfig) -> bool:
    """A study belongs to the rows that it began on, and a second table tests on its own."""
    if evaluation is None or config.tune.method != "none" or (evaluation.test and evaluation.test.table):
        return False
    return evaluation.verdict.outcome == "unclear" and evaluation.verdict.cause in _WANT_OF_ROWS
