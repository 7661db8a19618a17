"""The built-in YAML files, one for each option of a config group."""

from pathlib import Path
from typing import Any

import yaml

from cbsel.core.errors import InputError
from cbsel.core.wording import suggestion

_PACKAGE = Path(__file__).resolve().parents[2]
# The wheel holds conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def presets() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in sorted(CONF.glob("*/*.yaml")):
        found.setdefault(path.parent.name, []).append(path.stem)
    return found


def preset(group: str, option: object) -> dict[str, Any]:
    options = presets().get(group, [])
    if option not in options:
        raise InputError(f"{group}={option} is not an option. {suggestion(option, options)}")
    return dict(yaml.safe_load((CONF / group / f"{option}.yaml").read_bytes()))
