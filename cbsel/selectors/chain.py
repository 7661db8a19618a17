"""Selectors in turn, each seeing what the one before it kept."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.settings import setting
from cbsel.engine import Engine
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import SharedParameters, selector_class
from cbsel.table.selection import SELECTED, TENTATIVE, Description, SelectionResult
from cbsel.table.table import Table


@selector_class()
class ChainMethod(SharedParameters, Method):
    """Runs selectors in turn and records which step dropped what.

    Each step sees only what the step before it selected. A tentative feature goes no further. Use it to put a cheap
    screen before a dear selector, or to follow a test of relevance with `CatBoostVIF`.

    `steps` must hold at least one selector. The steps themselves are not fitted, so read their statistics from the
    chain. A step follows the chain's `random_state` unless it has its own. Its `catboost_params` add to the chain's.
    Its `cat_features` and `keep` hold for the whole chain.

    Attributes
    ----------
    result_.metrics : DataFrame
        Has these statistics for each feature:

        - `step`: the last step that judged it. A step goes by its config name, such as `vif`. If that name
          occurs twice, the step's number is added, as in `vif_2`.
        - Each step's own statistics, with its name in front, as in `relevance_adjusted_p`.
    result_.tables : dict of DataFrame
        `steps` counts the features into and out of each step. Each step's own `metrics` and tables have its name in
        front, as in `vif_features` and `vif_initial_vif`.

    Examples
    --------
    >>> from cbsel import CatBoostVIF, Chain, RelevanceTest, demo_data
    >>> X, y = demo_data(rows=600)
    >>> chain = Chain([RelevanceTest(max_rounds=1), CatBoostVIF(model="linear")], verbose=False)
    >>> result = chain.fit(X[["annual_income", "monthly_income", "shoe_size"]], y).get_selection_result()
    >>> result.tables["steps"]
            step  features_in  features_out
    0  relevance            3             2
    1        vif            2             1
    """

    name: ClassVar[str] = "chain"

    steps: Sequence[Method] = setting((), "The selectors to run, in order.", selectors=("boruta", "vif"))

    def members(self) -> Sequence[Method]:
        if not self.steps or not all(isinstance(step, Method) for step in self.steps):
            raise InputError(f"steps must be a list of one or more selectors; got {self.steps!r}.")
        return self.steps

    def needs_target(self) -> bool:
        return any(step.needs_target() for step in self.members())

    def describe_method(self) -> Description:
        steps = [step.describe_method() for step in self.steps]
        named = [
            found.of(step.name or type(step).__name__) for step, found in zip(self.steps, steps, strict=True)
        ]
        return Description(
            f"works in steps: first {'; then '.join(named)}",
            max_features=min(filter(None, (found.max_features for found in steps)), default=None),
            max_cost=min((found.max_cost for found in steps if found.max_cost is not None), default=None),
            settling_keys=list(
                dict.fromkeys(key for step in self.steps for key in step.nested_settling_keys())
            ),
        )

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        """Give the last step's space for `table`, since trying it repeats no fit of the earlier steps."""
        return self.steps[-1].nested_search_space(table)

    def expected_fits(self, table: Table) -> int | None:
        counts = [step.expected_fits(table) for step in self.steps]
        return None if None in counts else sum(filter(None, counts))

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        columns = pd.DataFrame({"status": SELECTED, "reason": "", "step": ""}, index=list(table.features))
        tables, plots, summary, remaining = {}, [], [], table
        for number, step in enumerate(self.steps, start=1):
            name = step.name or type(step).__name__
            label = f"{name}_{number}" if sum(other.name == step.name for other in self.steps) > 1 else name
            result = step.run(remaining, engine)
            judged = result.by_feature()
            columns.loc[judged.index, "status"] = judged["status"]
            columns.loc[judged.index, "step"] = label
            passed = columns.loc[judged.index, "reason"].where(judged["status"] == SELECTED, "")
            columns.loc[judged.index, "reason"] = [
                f"{earlier} {label}: {reason}".strip()
                for earlier, reason in zip(passed, judged["reason"], strict=True)
            ]
            columns = columns.join(judged.drop(columns=["status", "reason"]).add_prefix(f"{label}_"))
            tables[f"{label}_features"] = result.metrics
            tables |= {f"{label}_{name}": frame for name, frame in result.tables.items()}
            plots += [
                replace(plot, title=f"{label}: {plot.title}", table=f"{label}_{plot.table or 'features'}")
                for plot in result.plots
            ]
            summary.append((label, remaining.column_count(), table.column_count(result.selected_features)))
            remaining = table.with_features(result.selected_features)
            if result.partial and number < len(self.steps):
                columns.loc[result.selected_features, "status"] = TENTATIVE
                break
        tables["steps"] = pd.DataFrame(summary, columns=["step", "features_in", "features_out"])
        return SelectionResult.from_columns(table, columns, tables=tables, plots=plots)


class BorutaThenVIF(ChainMethod):
    """Finds the relevant features with Boruta, then drops the redundant ones with VIF.

    This is the `Chain` behind `selector="boruta_vif"`, where the config fills in the two steps. Use it for a list
    that is relevant and has no near copies. Its fitted attributes and its statistics are those of `Chain`.

    Parameters
    ----------
    steps : list of Selector
        The selectors to run, in order. If you build the class yourself, you have to give them.
    cat_features, task_type, keep, catboost_params, random_state, n_jobs, cache_dir, verbose
        As in `Chain`.

    See Also
    --------
    BorutaCatBoost, CatBoostVIF : The two methods, with their references.

    Examples
    --------
    >>> import cbsel
    >>> X, y = cbsel.demo_data(rows=400)
    >>> table = X[["debt_to_income", "shoe_size"]].join(y)
    >>> selector = {"name": "boruta_vif", "boruta": {"max_iter": 12}, "vif": {"model": "linear"}}
    >>> run = cbsel.run(
    ...     table, "default", selector=selector, catboost={"iterations": 20}, evaluation="none", verbose=False
    ... )
    >>> list(run.tables["steps"]["step"])
    ['boruta', 'vif']
    """

    name: ClassVar[str] = "boruta_vif"
