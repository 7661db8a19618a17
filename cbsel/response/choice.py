"""From what the user asks for, by `dataset.objective` or by a CatBoost loss, to an objective."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from cbsel.core.errors import InputError
from cbsel.response.objectives import (
    AbsoluteError,
    Expectile,
    Gamma,
    InTargetUnits,
    LogLinkQuantile,
    LogSquaredError,
    Objective,
    Poisson,
    Quantile,
    Tweedie,
    Unscaled,
)

ObjectiveName = Literal["auto", "rmse", "log_rmse", "mae", "quantile", "poisson", "gamma", "tweedie"]


@dataclass(frozen=True)
class ObjectiveChoice:
    """What a regression is fitted and scored for."""

    name: str = "auto"
    quantile: float = 0.5
    tweedie_power: float = 1.5
    # Added before a logarithm is taken: above 0 if the target has zeros.
    log_shift: float = 0.0

    @property
    def objective(self) -> Objective:
        by_name = {
            "log_rmse": LogSquaredError(shift=self.log_shift),
            "mae": AbsoluteError(),
            "quantile": Quantile(level=self.quantile),
            "poisson": Poisson(),
            "gamma": Gamma(),
            "tweedie": Tweedie(power=self.tweedie_power),
        }
        return by_name.get(self.name, Objective())


def _level(options: dict[str, str]) -> float:
    level = float(options.get("alpha", 0.5))
    if not 0 <= level <= 1:
        raise ValueError("alpha must be from 0 to 1")
    return level


# CatBoost's regression losses that predict one number, each made from its whole text and its options.
_NAMED: dict[str, Callable[[str, dict[str, str]], Objective]] = {
    "RMSE": lambda loss, options: Objective(loss),
    "MAE": lambda loss, options: AbsoluteError(loss),
    "Poisson": lambda loss, options: Poisson(loss),
    "Quantile": lambda loss, options: Quantile(loss, _level(options)),
    "LogLinQuantile": lambda loss, options: LogLinkQuantile(loss, _level(options)),
    "Expectile": lambda loss, options: Expectile(loss, _level(options)),
    "Tweedie": lambda loss, options: Tweedie(loss, float(options.get("variance_power", 1.5))),
    **dict.fromkeys(("Huber", "Lq", "LogCosh"), lambda loss, options: InTargetUnits(loss)),
    **dict.fromkeys(("MAPE", "RMSEWithUncertainty"), lambda loss, options: Unscaled(loss)),
}


def named_objective(loss: str) -> Objective:
    """For a CatBoost loss, such as `Huber:delta=1`."""
    name, _, options = str(loss).partition(":")
    if name not in _NAMED:
        raise InputError(
            f"loss_function={loss} does not predict one number per row, which a regression is scored on. "
            f"Set dataset.objective, or name one of {', '.join(_NAMED)}."
        )
    try:
        return _NAMED[name](loss, dict(option.partition("=")[::2] for option in options.split(";")))
    except ValueError as error:
        raise InputError(f"loss_function={loss} has a bad option: {error}. Correct it.") from None


def implied_task(task: str, *params: Mapping[str, Any] | None) -> str:
    """A regression loss settles that a few whole numbers are counts, not classes."""
    named = [
        str(given.get(key)).partition(":")[0]
        for given in filter(None, params)
        for key in ("loss_function", "objective")
    ]
    return "regression" if task == "auto" and _NAMED.keys() & named else task
