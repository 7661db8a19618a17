"""The mistakes that Hydra would pass over in a user's YAML files."""

import re
from collections.abc import Sequence
from pathlib import Path

from cbsel.core.errors import InputError
from cbsel.job.config.presets import CONF


def check_user_folder(words: Sequence[str]) -> None:
    """Check the files under --config-dir that this command names."""
    flag = re.search(r"(?:^|\0)(?:--config-dir|-cd)[\0=]([^\0]*)", "\0".join(words))
    if flag is None:
        return
    folder = Path(flag[1])
    if not folder.is_dir():
        raise InputError(f"--config-dir {folder} is not a folder. Check the path.")
    for word in words:
        group, _, options = word.lstrip("+").partition("=")
        for option in re.findall(r"[\w./-]+", options) if group.isidentifier() else ():
            path = folder / group / f"{option}.yaml"
            if path.is_file() and folder.resolve() != CONF:
                _check_file(path, CONF / group / f"{option}.yaml", group)


def _check_file(path: Path, built_in: Path, group: str) -> None:
    content = path.read_bytes()
    if built_in.is_file() and built_in.read_bytes() != content:
        raise InputError(
            f"{path} has the name of a built-in file, which would be used instead. Rename yours."
        )
    if group == "experiment" and not re.match(rb"\s*#\s*@package\s+_global_", content):
        raise InputError(
            f"{path} would override nothing. Make '# @package _global_' its very first line, with no byte-order mark."
        )
