"""Stability selection: keep what a selector keeps again and again on different rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError, OutOfTime
from cbsel.core.settings import setting
from cbsel.engine import Engine
from cbsel.selectors.boruta.selector import BorutaMethod
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.stats.association import near_duplicate_clusters
from cbsel.table.selection import REJECTED, SELECTED, Description, Plot, SelectionResult
from cbsel.table.splits import subsample
from cbsel.table.table import Table

BOUND_ASSUMPTIONS = (
    "The bound on false selections assumes subsamples of half the rows, noise features that are all "
    "equally likely to be picked, and a selector no worse than guessing. It does not cover features "
    "kept for their cluster."
)


@selector_class()
class StabilityMethod(SharedParameters, Method):
    """Runs a selector on many subsamples and keeps the features that it picks often.

    Near duplicates may take turns, so that none of them is picked often enough. They count as one cluster, and the
    most frequent stands for it. `base=None` means `BorutaCatBoost()`.

    Use it for a set that survives a change of rows. It costs one run of `base` for each subsample.

    Attributes
    ----------
    result_.metrics : DataFrame
        Has these statistics for each feature:

        - `frequency`: the share of the subsamples that picked it.
        - `cluster`: the most frequent member of its cluster. It is empty for a feature in none.
        - `cluster_frequency`: the share of the subsamples that picked any member of that cluster.
    result_.config : dict
        Has the `stability_index` of [2]_, which is 1 for the same set every time and about 0 for random sets.
        `false_selection_bound` is the bound of [1]_ on the expected number of false selections. It is None unless
        `sample_fraction` is 0.5 and `threshold` is above 0.5. It assumes that all noise features are equally likely
        to be picked, and that `base` is no worse than guessing. It does not cover features kept for their cluster.
    result_.tables : dict of DataFrame
        `picks` says which subsamples picked each feature. `clusters` lists the members of each cluster.

    References
    ----------
    .. [1] Meinshausen, N. and Bühlmann, P. (2010). Stability selection.
    .. [2] Nogueira, S., Sechidis, K. and Brown, G. (2018). On the Stability of Feature Selection Algorithms.

    Examples
    --------
    >>> from cbsel import RelevanceTest, StabilitySelection, demo_data
    >>> X, y = demo_data(rows=800)
    >>> selector = StabilitySelection(RelevanceTest(max_rounds=1), n_subsamples=4, verbose=False).fit(X, y)
    >>> "debt_to_income" in selector.get_feature_names_out()
    True
    """

    name: ClassVar[str] = "stability"

    base: Method | None = setting(None, "The selector to repeat.", selectors="boruta")
    n_subsamples: int = setting(20, "How many times to run it.", at_least=2)
    sample_fraction: float = setting(0.5, "The share of the rows in each subsample.", above=0, below=1)
    threshold: float = setting(0.6, "Keep what is picked in at least this share of them.", above=0, at_most=1)
    cluster_similarity: float = setting(0.9, "Features this alike count as one cluster.", above=0, at_most=1)

    def members(self) -> Sequence[Method]:
        if not isinstance(self.base, Method | None):
            raise InputError(f"base must be a cbsel selector; got {self.base!r}.")
        return [BorutaMethod() if self.base is None else self.base]

    def needs_target(self) -> bool:
        return self.members()[0].needs_target()

    def describe_method(self) -> Description:
        return Description("repeats another selector on subsamples, and keeps what that picks often")

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        return {"threshold": [0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]}

    def expected_fits(self, table: Table) -> int | None:
        each = self.members()[0].expected_fits(table)
        return each and each * self.n_subsamples

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        picks = self._picks(table, engine)
        frequency = picks.mean()
        columns = pd.DataFrame({"frequency": frequency, "cluster": "", "cluster_frequency": np.nan})
        columns["status"] = np.where(frequency >= self.threshold, SELECTED, REJECTED)
        columns["reason"] = [f"Picked in {count} of {len(picks)} subsamples." for count in picks.sum()]
        clusters = near_duplicate_clusters(
            table, list(frequency.index[frequency > 0]), self.cluster_similarity
        )
        for members in clusters:
            leader, together = frequency[members].idxmax(), picks[members].any(axis=1).mean()
            columns.loc[members, ["cluster", "cluster_frequency"]] = leader, together
            if together >= self.threshold > frequency[leader]:
                note = f" It takes turns with near duplicates, one of which was picked in {together:.0%}"
                columns.loc[members, "reason"] += f"{note}; {leader} stands for them."
                columns.loc[leader, "status"] = SELECTED
        picked = picks.sum(axis=1).mean()
        bounded = self.threshold > 0.5 and self.sample_fraction == 0.5
        config = {
            "stability_index": nogueira_stability(picks.to_numpy()),
            "false_selection_bound": picked**2 / ((2 * self.threshold - 1) * picks.shape[1])
            if bounded
            else None,
        }
        caption = (
            f"Nogueira's stability index is {config['stability_index']:.2f} (1 is the same set every time)."
        )
        if bounded:
            caption += f" Expected false selections: at most {config['false_selection_bound']:.2g}. {BOUND_ASSUMPTIONS}"
        clustered = columns.loc[columns["cluster"] != "", ["cluster", "cluster_frequency", "frequency"]]
        tables = {
            "picks": picks.T.add_prefix("subsample_").rename_axis("feature").reset_index(),
            "clusters": clustered.rename_axis("feature").reset_index().sort_values("cluster", kind="stable"),
        }
        plot = Plot(
            "Share of subsamples that picked the feature", "frequency", rule=self.threshold, caption=caption
        )
        return SelectionResult.from_columns(table, columns, config=config, tables=tables, plots=[plot])

    def _picks(self, table: Table, engine: Engine) -> pd.DataFrame:
        """A row per subsample that says which features the base selector kept."""

        def picked(number: int) -> Array | None:
            rng = np.random.default_rng(engine.seed("stability", number))
            part = replace(table.take(subsample(table, self.sample_fraction, rng)), resampled=True)
            result = self.members()[0].run(
                part, engine.in_stage(f"Subsample {number} of {self.n_subsamples}")
            )
            return None if result.partial else pd.Index(table.features).isin(result.selected_features)

        found = engine.side_by_side([partial(picked, number) for number in range(1, self.n_subsamples + 1)])
        rows = {number: row for number, row in enumerate(found, start=1) if row is not None}
        if len(rows) < 2:
            raise OutOfTime
        return pd.DataFrame.from_dict(rows, orient="index", columns=table.features)


def nogueira_stability(picks: Array) -> float:
    """1 for the same set in every row, about 0 for random sets (Nogueira, Sechidis and Brown 2018)."""
    share = picks.mean()
    return float(1 - picks.var(axis=0, ddof=1).mean() / (share * (1 - share))) if 0 < share < 1 else 1.0
