"""Feature selection on CatBoost, with an honest verdict."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cbsel.analyses import analyze
    from cbsel.core.errors import CbselWarning, InputError
    from cbsel.core.result import Plot, SelectionResult
    from cbsel.core.settings import setting
    from cbsel.core.table import Table
    from cbsel.datasets.demo import demo_data
    from cbsel.engine import Engine, Fit
    from cbsel.engine.model import CatBoostModel
    from cbsel.job.keywords import run
    from cbsel.job.run import Run, load_run
    from cbsel.selectors.base import Selector
    from cbsel.selectors.boruta import BorutaCatBoost
    from cbsel.selectors.chain import Chain
    from cbsel.selectors.drift import DriftScreen
    from cbsel.selectors.null_importance import NullImportance
    from cbsel.selectors.permutation import PermutationImportance
    from cbsel.selectors.relevance import RelevanceTest
    from cbsel.selectors.rfe import CatBoostRFE
    from cbsel.selectors.smallest import SmallestSet
    from cbsel.selectors.stability import StabilitySelection
    from cbsel.selectors.vif import CatBoostVIF

__all__ = [
    "BorutaCatBoost",
    "CatBoostModel",
    "CatBoostRFE",
    "CatBoostVIF",
    "CbselWarning",
    "Chain",
    "DriftScreen",
    "Engine",
    "Fit",
    "InputError",
    "NullImportance",
    "PermutationImportance",
    "Plot",
    "RelevanceTest",
    "Run",
    "SelectionResult",
    "Selector",
    "SmallestSet",
    "StabilitySelection",
    "Table",
    "analyze",
    "demo_data",
    "load_run",
    "run",
    "setting",
]

# Names load on first use, so that `cbsel --help` does not wait for pandas and scikit-learn.
_HOMES = {
    "BorutaCatBoost": "selectors.boruta",
    "CatBoostModel": "engine.model",
    "CatBoostRFE": "selectors.rfe",
    "CatBoostVIF": "selectors.vif",
    "CbselWarning": "core.errors",
    "Chain": "selectors.chain",
    "DriftScreen": "selectors.drift",
    "Engine": "engine",
    "Fit": "engine",
    "InputError": "core.errors",
    "NullImportance": "selectors.null_importance",
    "PermutationImportance": "selectors.permutation",
    "Plot": "core.result",
    "RelevanceTest": "selectors.relevance",
    "Run": "job.run",
    "SelectionResult": "core.result",
    "Selector": "selectors.base",
    "SmallestSet": "selectors.smallest",
    "StabilitySelection": "selectors.stability",
    "Table": "core.table",
    "analyze": "analyses",
    "demo_data": "datasets.demo",
    "load_run": "job.run",
    "run": "job.keywords",
    "setting": "core.settings",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("cbsel")
    if name not in _HOMES:
        raise AttributeError(f"module 'cbsel' has no attribute {name!r}")
    return getattr(import_module(f"cbsel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
