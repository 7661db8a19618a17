"""Where a user's YAML files are, and the mistakes in them that Hydra would pass over."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from cbsel.core.errors import InputError
from cbsel.job.config.presets import CONF, OWN, own_file, own_folder
from cbsel.records.folder import CONFIG
from cbsel.records.ownership import saved_run


def with_own_folder(words: Sequence[str]) -> list[str]:
    """./conf is searched if the command names an option that only it has. Any other ./conf may be another tool's."""
    folder = own_folder()
    if folder is None or _folder_after("--config-dir|-cd", words):
        return list(words)
    has_a_glob = any("=glob(" in word for word in words)
    is_needed = has_a_glob or any(own_file(group, option) for group, option in _options_in(words))
    return [*words, *(["--config-dir", str(OWN)] if is_needed else [])]


def _options_in(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word in words:
        group, _, options = word.lstrip("+").partition("=")
        if group.isidentifier():
            yield from ((group, option) for option in re.findall(r"[\w./-]+", options))


def check_user_folder(words: Sequence[str]) -> None:
    """Check the files under --config-dir or --config-path that this command names."""
    _refuse_saved_names(_folder_after("--config-path|-cp", words))
    folder = _folder_after("--config-dir|-cd", words)
    if folder is None:
        return
    if not folder.is_dir():
        raise InputError(f"--config-dir {folder} is not a folder. Check the path.")
    for group, option in _options_in(words):
        path = folder / group / f"{option}.yaml"
        if path.is_file() and folder.resolve() != CONF:
            _check_file(path, CONF / group / f"{option}.yaml", group)


def _folder_after(flags: str, words: Sequence[str]) -> Path | None:
    flag = re.search(rf"(?:^|\0)(?:{flags})[\0=]([^\0]*)", "\0".join(words))
    return Path(flag[1]) if flag else None


def _refuse_saved_names(folder: Path | None) -> None:
    """A run saves its names as they are, and Hydra would fill in one that looks like an interpolation."""
    if (
        folder
        and saved_run(folder)
        and (folder / CONFIG).is_file()
        and b"${" in (folder / CONFIG).read_bytes()
    ):
        raise InputError(
            f"{folder / CONFIG} holds a name with ${{, which Hydra would take for an interpolation. Use "
            f"`cbsel replay {folder}`."
        )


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
