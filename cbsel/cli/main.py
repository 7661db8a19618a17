"""The entry point. It imports little, so that help comes at once, and it owns the exit status."""

import io
import os
import sys
from collections.abc import Sequence

from cbsel.cli.help import GUIDE, HELP
from cbsel.core.errors import INTERRUPTED, FitError, InputError, explain

VERBS = ("apply", "replay", "compare", "list", "cache")
DONE, FAILED, MISTAKE = 0, 1, 2


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        sys.exit(run_command(sys.argv[1:]))
    except KeyboardInterrupt:
        print(f"\n{INTERRUPTED}", file=sys.stderr, flush=True)
        sys.stdout.flush()
        # A fit in a worker thread cannot be stopped, and finished ones are already stored.
        os._exit(FAILED)


def run_command(arguments: Sequence[str]) -> int:
    try:
        return _dispatch(list(arguments))
    except (InputError, FitError, OSError) as error:
        print(f"Error: {explain(error)}", file=sys.stderr)
        return MISTAKE if isinstance(error, InputError) else FAILED


def _dispatch(arguments: list[str]) -> int:
    if not arguments:
        print(GUIDE)
    elif arguments[0] in VERBS:
        from cbsel.cli.verbs import run_verb

        run_verb(arguments)
    elif {"-h", "--help"} & set(arguments) or arguments == ["help"]:
        print(HELP)
    elif "--version" in arguments:
        from importlib.metadata import version

        print(f"cbsel {version('cbsel')}")
    else:
        from cbsel.cli.launch import launch

        return launch(arguments)
    return DONE
