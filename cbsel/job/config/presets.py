"""The built-in YAML files, one for each option of a config group."""

from pathlib import Path
from typing import Any

import yaml

from cbsel.core.errors import InputError
from cbsel.core.wording import suggestion

_PACKAGE = Path(__file__).resolve().parents[2]
# The wheel holds conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def presets(own: Path | None = None) -> dict[str, list[str]]:
    """With those in a user's `own` folder."""
    if own and not own.is_dir():
        raise InputError(f"--config-dir {own} is not a folder. Check the path.")
    found: dict[str, list[str]] = {}
    for path in [*sorted(CONF.glob("*/*.yaml")), *sorted(own.glob("*/*.yaml") if own else ())]:
        found.setdefault(path.parent.name, []).append(path.stem)
    return found


def preset(group: str, option: object) -> dict[str, Any]:
    options = presets().get(group, [])
    if option not in options:
        raise InputError(f"{group}={option} is not an option. {suggestion(option, options)}")
    return dict(yaml.safe_load((CONF / group / f"{option}.yaml").read_bytes()))
