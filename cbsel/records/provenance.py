"""What is needed, beside the config and the data, to get the same answer again."""

import platform
from importlib.metadata import version

PACKAGES = ("cbsel", "catboost", "numpy", "pandas", "scipy", "scikit-learn", "optuna")


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}}
