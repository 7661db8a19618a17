"""What is needed, beside the config and the data, to get the same answer again."""

import platform
import subprocess
from functools import cache
from importlib.metadata import version

PACKAGES = ("cbsel", "catboost", "numpy", "pandas", "scipy", "scikit-learn", "optuna")
GIT_SECONDS = 5


def versions() -> dict[str, str]:
    return dict(_versions())


@cache
def commit_of(folder: str) -> str | None:
    """Of the user's git repository, ending in -dirty if tracked files have changed. None outside one."""
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=GIT_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}}
