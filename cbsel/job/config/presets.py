"""The YAML files, one for each option of a config group: the built-in ones, and a user's in ./conf."""

from pathlib import Path
from typing import Any

import yaml

from cbsel.core.errors import InputError
from cbsel.core.wording import suggestion

_PACKAGE = Path(__file__).resolve().parents[2]
# The wheel holds conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
OWN = Path("conf")


def presets(own: Path | None = None) -> dict[str, list[str]]:
    """With those in a user's `own` folder."""
    if own and not own.is_dir():
        raise InputError(f"--config-dir {own} is not a folder. Check the path.")
    found: dict[str, list[str]] = {}
    for path in [*sorted(CONF.glob("*/*.yaml")), *sorted(own.glob("*/*.yaml") if own else ())]:
        found.setdefault(path.parent.name, []).append(path.stem)
    return found


def own_folder() -> Path | None:
    """None if there is none, or in a checkout, where it is the built-in one."""
    return OWN if OWN.is_dir() and OWN.resolve() != CONF else None


def own_file(group: str, option: object) -> Path | None:
    """The file in ./conf for an option that is not built in."""
    name = Path(group, f"{option}.yaml")
    return OWN / name if (OWN / name).is_file() and not (CONF / name).is_file() else None


def preset(group: str, option: object) -> dict[str, Any]:
    options, own = presets(own_folder()).get(group, []), own_file(group, option)
    if option not in options:
        raise InputError(f"{group}={option} is not an option. {suggestion(option, options)}")
    return dict(yaml.safe_load((own or CONF / group / f"{option}.yaml").read_bytes()) or {})
