"""The selector contract: from a table and an engine to a result. It knows nothing of scikit-learn."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, ClassVar

from cbsel.core.dtypes import is_constant
from cbsel.core.errors import OutOfTime
from cbsel.core.settings import check_settings, settings_of
from cbsel.engine import Engine
from cbsel.engine.engine import DEFAULT_SEED, seed_from
from cbsel.engine.fit_queue import is_side_by_side
from cbsel.selectors.parameters import SharedParameters
from cbsel.selectors.residuals import beyond_covariates
from cbsel.table.blocks import units_of
from cbsel.table.feature_map import TEXT
from cbsel.table.selection import REJECTED, SELECTED, STATUSES, TENTATIVE, Description, SelectionResult
from cbsel.table.table import Table

MUTE_TEXT = "Its words do not surely predict the target."


class Method:
    # Its name in a config. The registry names plugins after their entry points.
    name: ClassVar[str] = ""
    # Whether it makes use of a target that it does not need.
    reads_any_target: ClassVar[bool] = False
    # False for one that takes a list as given, or asks something else than what a column says of the target.
    judges_columns: ClassVar[bool] = True
    # Whether `select` gets its numbers cleared of any covariates. One that holds selectors leaves that to them.
    clears_covariates: ClassVar[bool] = True

    if TYPE_CHECKING:

        def __getattr__(self, shared_parameter: str) -> Any: ...

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        """Give each of `table.features` a status and a reason. This is the method that a subclass writes.

        Callers use `fit` or `run`, which call it. It must change neither the table nor the selector's parameters.
        It must not train models itself, but describe them with `Fit` and hand them to `engine.run`. Its randomness
        must come from a fit's `seed` or from `engine.seed`.

        Parameters
        ----------
        table : Table
            The rows, the features to judge, and the target.
        engine : Engine
            Runs the fits and gives the seeds.

        Returns
        -------
        SelectionResult
            Made with `SelectionResult.from_columns(table, ...)`.
        """
        raise NotImplementedError

    def describe_method(self) -> Description:
        """Say what the report tells its reader about this selector.

        Returns
        -------
        Description
            Its sentence, its caps and its advice. The base class gives an empty one.
        """
        return Description()

    def needs_target(self) -> bool:
        """Say whether the selector needs a target. The base class says that it does.

        Returns
        -------
        bool
            If false, `fit` works without `y`.
        """
        return True

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        """Give the values that tuning tries, unless the user gives a space.

        Parameters
        ----------
        table : Table
            The table that the study selects on.

        Returns
        -------
        dict of str to list
            The values for each setting, by its name. The base class gives none.
        """
        return {}

    def expected_fits(self, table: Table) -> int | None:
        """Estimate how many fits `select` asks for. A dry run uses this.

        Parameters
        ----------
        table : Table
            The table that `select` would get.

        Returns
        -------
        int or None
            None if the count is not known, as in the base class.
        """
        return None

    def unused_settings(self) -> set[str]:
        """Name the settings that have no effect, given the values of the others.

        Returns
        -------
        set of str
            The base class names none.
        """
        return set()

    def members(self) -> Sequence[Any]:
        """Give the selectors that this one runs, such as a chain's steps.

        Returns
        -------
        sequence of Selector
            Empty for a selector that holds no others.
        """
        return ()

    def check(self, table: Table) -> None:
        """Refuse settings that cannot work on this table. It runs before any fit. The base class refuses nothing.

        Parameters
        ----------
        table : Table
            The table to select on.

        Raises
        ------
        InputError
            With the cause and the remedy.
        """

    def nested_search_space(self, table: Table) -> dict[str, list[Any]]:
        """Give `search_space` with the keys that a selector holding this one uses, such as `vif.threshold`.

        Parameters
        ----------
        table : Table
            As in `search_space`.

        Returns
        -------
        dict of str to list
            The values for each key.
        """
        return {key if "." in key else f"{self.name}.{key}": v for key, v in self.search_space(table).items()}

    def nested_settling_keys(self) -> list[str]:
        """Name the settings that would decide the undecided features, as a selector holding this one names them.

        Returns
        -------
        list of str
            Keys such as `boruta.rough_fix`.
        """
        return [key if "." in key else f"{self.name}.{key}" for key in self.describe_method().settling_keys]

    def walk(self) -> Iterator[Any]:
        """Go through this selector and all that it holds, at any depth.

        Yields
        ------
        Selector
            Each one before its own members.
        """
        yield self
        for part in self.members():
            yield from part.walk()

    def settings(self) -> dict[str, Any]:
        """Get the parameters, without those that hold selectors.

        Returns
        -------
        dict
            The values, by name.
        """
        declared = settings_of(type(self))
        return {name: getattr(self, name) for name in declared if not declared[name].selectors}

    def run(self, table: Table, engine: Engine) -> SelectionResult:
        """Call `select`, with all that every selector owes its caller. Use this to run one selector from another.

        It checks the settings, and applies the selector's seed and CatBoost parameters. It selects the features of
        `table.keep`, and keeps blocks whole. It does not make the selector a fitted one.

        Parameters
        ----------
        table : Table
            The rows, the features to judge, and the target.
        engine : Engine
            Runs the fits.

        Returns
        -------
        SelectionResult
            Its `partial` is true if time ran out. The caller should then stop too.

        Raises
        ------
        InputError
            If a setting is not allowed, or does not suit the table.
        TypeError
            If `select` does not return a result with a row for each feature.
        """
        return self._completed(
            table, engine, lambda own: self._select(table.learnt_on().without_copies(), own)
        )

    def _completed(
        self, table: Table, engine: Engine, select: Callable[[Engine], SelectionResult]
    ) -> SelectionResult:
        if not table.features:
            return SelectionResult.from_columns(table, {"status": [], "reason": []})
        for selector in self.walk():
            check_settings(selector)
            selector.check(table)
        engine = engine.configured(
            getattr(self, "catboost_params", None), _seed(getattr(self, "random_state", None))
        )
        engine.check_params(table, self.needs_target())
        abandoned = engine.counts.abandoned_batches
        try:
            result = select(engine)
        except OutOfTime:
            undecided = {"status": TENTATIVE, "reason": "Time ran out before a decision."}
            result = SelectionResult.from_columns(table, undecided)
        if not isinstance(result, SelectionResult) or sorted(result.metrics.get("feature", ())) != list(
            table.features
        ):
            raise TypeError(
                f"{type(self).__name__}.select must return SelectionResult.from_columns(table, ...)."
            )
        result.config = {**self.settings(), "catboost_params": dict(engine.params), **result.config}
        result.random_state = engine.root_seed
        result.description = result.description or self.describe_method()
        result.partial = engine.counts.abandoned_batches > abandoned
        return _with_whole_blocks(_with_kept(result, table), table)

    def _select(self, table: Table, engine: Engine) -> SelectionResult:
        # A plugin may keep notes on itself, which runs that take turns must not share.
        selector = copy(self) if is_side_by_side() else self
        if self.members() or not self.needs_target() or not self.judges_columns:
            return selector.select(table, engine)
        texts = table.feature_map.of_kind(TEXT)
        mute = [name for name in texts if name in table.features and is_constant(table.values(name))]
        rows = table.with_features(set(table.features) - set(mute))
        if not rows.features:
            return SelectionResult.from_columns(table, {"status": REJECTED, "reason": MUTE_TEXT})
        result = selector.select(beyond_covariates(rows, engine) if self.clears_covariates else rows, engine)
        return result.with_rejected(table, dict.fromkeys(mute, MUTE_TEXT)) if mute else result

    def sketch(self) -> Any:
        """Give a quicker selector whose lists are like its own. `evaluation=auto` runs that in the further folds.

        Returns
        -------
        Selector
            The base class gives the selector itself.
        """
        return self

    def run_on_more_rows(self, earlier: SelectionResult, table: Table, engine: Engine) -> SelectionResult:
        """Select again on a table that has grown. The base class just calls `run`.

        Parameters
        ----------
        earlier : SelectionResult
            This selector's result on some of the rows.
        table : Table
            Those rows, and more.
        engine : Engine
            Runs the fits.

        Returns
        -------
        SelectionResult
            The result for `table`.
        """
        return self.run(table, engine)


# A plugin need not take the shared parameters. It then has their defaults, and follows the run's seed.
for _name, _declared in settings_of(SharedParameters).items():
    setattr(Method, _name, None if _name == "random_state" else _declared.default)


def _seed(random_state: Any) -> int | None:
    """None follows the engine's seed, which is the default until a config or an outer selector sets it."""
    return None if random_state == DEFAULT_SEED else seed_from(random_state)


def _with_kept(result: SelectionResult, table: Table) -> SelectionResult:
    columns = result.by_feature()
    overruled = columns.index.isin(table.keep) & (columns["status"] != SELECTED)
    if not overruled.any():
        return result
    columns.loc[overruled, "status"] = SELECTED
    columns.loc[overruled, "reason"] = "Kept on request. The selector's view: " + columns["reason"]
    return result.revised(table, columns)


def _with_whole_blocks(result: SelectionResult, table: Table) -> SelectionResult:
    """A block shares the fate of its best member."""
    if not table.blocks:
        return result
    columns = result.by_feature()
    status = columns["status"].to_dict()
    for block, members in units_of(table).items():
        best = min(members, key=lambda name: STATUSES.index(status[name]))
        if others := [name for name in members if status[name] != status[best]]:
            fate = "Kept" if status[best] == SELECTED else "Undecided"
            columns.loc[others, "status"] = status[best]
            columns.loc[others, "reason"] = (
                f"{fate} with {best}, in the block {block}. On its own: " + columns.loc[others, "reason"]
            )
    return result.revised(table, columns)
