"""The selector contract."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar

from cbsel.core.errors import OutOfTime, warn
from cbsel.core.result import SELECTED, TENTATIVE, SelectionResult
from cbsel.core.settings import check_settings, setting, settings_of
from cbsel.core.table import Table
from cbsel.engine import Engine
from cbsel.selectors.estimator import Estimator, TaskType

# Parameters for Python callers. A config sets these through its other groups.
WIRED = ("cat_features", "task_type", "catboost_params", "random_state", "n_jobs", "cache_dir", "keep")


class Selector(Estimator):
    """Subclass this, declare parameters as dataclass fields, and write `select`.

    The other methods have defaults. scikit-learn's `fit` and `transform` come with the class.
    """

    # Its name in a config. The registry names plugins after their entry points.
    name: ClassVar[str] = ""

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        """Give each of `table.features` a status and a reason, asking `engine` for any fits."""
        raise NotImplementedError

    def search_space(self, table: Table) -> dict[str, list[Any]]:
        """The values that tuning tries for each setting, unless the user gives a space."""
        return {}

    def expected_fits(self, table: Table) -> int | None:
        """About how many fits `select` asks for, for a dry run."""
        return None

    def unused_settings(self) -> set[str]:
        """Settings that the values of the others leave without effect."""
        return set()

    def parts(self) -> Sequence["Selector"]:
        """The selectors that this one runs."""
        return ()

    def check(self, table: Table) -> None:
        """Raise `InputError` for settings that cannot work on this table. Runs before any fit."""

    def nested_search_space(self, table: Table) -> dict[str, list[Any]]:
        """The search space as a selector that holds this one names it."""
        return {key if "." in key else f"{self.name}.{key}": v for key, v in self.search_space(table).items()}

    def walk(self) -> Iterator["Selector"]:
        yield self
        for part in self.parts():
            yield from part.walk()

    def settings(self) -> dict[str, Any]:
        """The plain parameters, without those that hold selectors."""
        declared = settings_of(type(self))
        return {name: getattr(self, name) for name in declared if not declared[name].selectors}

    def run(self, table: Table, engine: Engine) -> SelectionResult:
        """`select`, with all that every selector owes its caller. Use this to run one selector from another."""
        if not table.features:
            return SelectionResult.from_columns(table, {"status": [], "reason": []})
        for selector in self.walk():
            check_settings(selector)
            selector.check(table)
        engine = engine.configured(self.catboost_params, self.random_state)
        engine.check_params(table.target if self.needs_target() else None)
        try:
            result = self.select(table.without_copies(), engine)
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
        return _with_kept(result, table)


@dataclass(eq=False, repr=False)
class KeywordOptions:
    """Parameters that every built-in selector takes by keyword."""

    _: KW_ONLY
    keep: Any = setting(None, "Columns that are always selected, by name or position.")
    cache_dir: str | Path | None = setting(None, "A folder that remembers fits between calls.")


@dataclass(eq=False, repr=False)
class StandardOptions(KeywordOptions):
    """The rest of the shared parameters, for selectors whose signature need not match catboost-utility's."""

    _: KW_ONLY
    cat_features: Any = None
    task_type: TaskType = "auto"
    catboost_params: Mapping[str, Any] | None = None
    random_state: int | None = 42
    n_jobs: int | None = None


def max_rows_setting() -> Any:
    return setting(100_000, "Each fit draws at most this many rows; null for all.", at_least=10)


def row_share(table: Table, max_rows: int | None, wanted: float = 1.0) -> float:
    """The share of the rows for each fit to draw."""
    if max_rows is None or len(table) * wanted <= max_rows:
        return wanted
    warn(f"Each selector fit draws {max_rows:,} of the rows. Set selector.max_rows=null to lift that limit.")
    return max_rows / len(table)


def _with_kept(result: SelectionResult, table: Table) -> SelectionResult:
    columns = result.by_feature()
    overruled = columns.index.isin(table.keep) & (columns["status"] != SELECTED)
    if not overruled.any():
        return result
    columns.loc[overruled, "status"] = SELECTED
    columns.loc[overruled, "reason"] = "Kept on request. The selector's view: " + columns["reason"]
    return result.revised(table, columns)
