"""The entry point. It imports little, so that help comes at once, and it owns the exit status."""

import contextlib
import io
import json
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from cbsel.cli.help import GUIDE, HELP
from cbsel.cli.output import JSON, Ending, as_asked, is_asked_for, without_output_flags
from cbsel.cli.passwords import withhold_passwords
from cbsel.cli.process import end_children, forgiving_output, loading
from cbsel.cli.vocabulary import FAILED, MISTAKE, VERBS
from cbsel.core.errors import INTERRUPTED, FitError, InputError, explain, failure


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(run_command(sys.argv[1:]))
    except KeyboardInterrupt as interrupt:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_IGN)
        _complain(f"\n{INTERRUPTED}")
        _print_failure(interrupt)
        end_children()
        # Finished fits are already stored, and an orderly exit would wait for launchers and clusters.
        os._exit(FAILED)


def run_command(arguments: Sequence[str]) -> int:
    words = without_output_flags(arguments)
    try:
        with forgiving_output():
            ending = _dispatch(withhold_passwords(words))
            _print_document(ending.document)
            return ending.status
    except (InputError, FitError, OSError) as error:
        _complain(f"Error: {explain(error)}")
        _print_failure(error)
        return MISTAKE if isinstance(error, InputError) else FAILED


def _print_document(document: Mapping[str, Any] | None) -> None:
    if document is not None and is_asked_for(JSON):
        from cbsel.records.folder import result_text

        print(result_text(document), end="")


def _print_failure(error: BaseException) -> None:
    if is_asked_for(JSON):
        with contextlib.suppress(OSError), forgiving_output():
            print(json.dumps(failure(error), indent=2))


def _complain(text: str) -> None:
    with forgiving_output():
        print(text, file=sys.stderr)


def _dispatch(arguments: list[str]) -> Ending:
    if arguments[:1] in (["--config-dir"], ["-cd"]) and set(arguments[2:3]) & set(VERBS):
        # A shell alias puts the flag first.
        arguments = [*arguments[2:], *arguments[:2]]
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

        with as_asked():
            return launch(arguments)
    return Ending()
