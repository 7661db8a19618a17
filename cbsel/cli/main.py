"""The entry point. It imports little, so that help comes at once, and it owns the exit status."""

import io
import os
import signal
import sys
from collections.abc import Sequence

from cbsel.cli.help import GUIDE, HELP
from cbsel.cli.passwords import withhold_passwords
from cbsel.cli.process import end_children, forgiving_output, loading
from cbsel.cli.vocabulary import DONE, FAILED, MISTAKE, VERBS
from cbsel.core.errors import INTERRUPTED, FitError, InputError, explain


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(run_command(sys.argv[1:]))
    except KeyboardInterrupt:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_IGN)
        _complain(f"\n{INTERRUPTED}")
        end_children()
        # Finished fits are already stored, and an orderly exit would wait for launchers and clusters.
        os._exit(FAILED)


def run_command(arguments: Sequence[str]) -> int:
    try:
        with forgiving_output():
            return _dispatch(withhold_passwords(arguments))
    except (InputError, FitError, OSError) as error:
        _complain(f"Error: {explain(error)}")
        return MISTAKE if isinstance(error, InputError) else FAILED


def _complain(text: str) -> None:
    with forgiving_output():
        print(text, file=sys.stderr)


def _dispatch(arguments: list[str]) -> int:
    if not arguments:
        print(GUIDE)
    elif arguments[0] in VERBS:
        with loading():
            from cbsel.cli.verbs import run_verb

        return run_verb(arguments)
    elif {"-h", "--help"} & set(arguments) or arguments == ["help"]:
        print(HELP)
    elif "--version" in arguments:
        from importlib.metadata import version

        print(f"cbsel {version('cbsel')}")
    else:
        with loading():
            from cbsel.cli.launch import launch

        return launch(arguments)
    return DONE
