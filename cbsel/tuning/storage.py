"""Copies of a study that outlive the run.

A search always replays from its first trial in memory, which the fit cache makes quick and which
resumes exactly. Storage only ever receives finished trials, so a crash cannot leave one running.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import optuna
from optuna.storages.journal import (
    BaseJournalBackend,
    JournalFileBackend,
    JournalFileOpenLock,
    JournalStorage,
)
from optuna.trial import FrozenTrial

from cbsel.core.digests import digest
from cbsel.core.errors import InputError
from cbsel.core.passwords import HIDDEN, safe_url, without_passwords
from cbsel.core.settings import settings_of
from cbsel.selectors.base import Selector
from cbsel.tuning.options import FIRST_HABITS, TuneOptions

CONNECTION_ATTEMPTS = 3

Directions = list[Literal["minimize", "maximize"]]


@dataclass(frozen=True)
class Destination:
    # A file, or a list that takes the records which the file would hold.
    journal: Path | list[dict[str, Any]]
    url: str | None = None
    name: str | None = None


class StoredStudies:
    def __init__(
        self,
        destination: Destination,
        name: str,
        directions: Directions,
        fingerprint: dict[str, str],
        habits: dict[str, Any],
    ) -> None:
        self.habits, self._added = habits, 0
        name = destination.name or name
        self._url, self._database = destination.url or "", None
        if self._url:
            with _opening_errors(self._url):
                self._database = _open_database(self._url, name, directions)
                _check_fingerprint(self._database, fingerprint)
                self.habits = _as_it_began(self._database, habits)
        journal = JournalStorage(_backend(destination.journal))
        self._journal = optuna.create_study(storage=journal, study_name=name, directions=directions)

    def add(self, trial: FrozenTrial) -> None:
        self._journal.add_trial(trial)
        self._added += 1
        try:
            if self._database and self._added > len(self._database.get_trials(deepcopy=False)):
                self._database.add_trial(trial)
        except Exception as error:  # Each driver has its own types.
            raise _unwritable(error, self._url) from None


def settings_digest(selector: Selector, options: TuneOptions, fits: list[Any], scoring: list[Any]) -> str:
    """`fits` is the selector's parameters and seed; `scoring` is the scorer's, then its metric and folds."""
    parts = [[part.name, _study_settings(part)] for part in selector.walk()]
    return digest(parts, [*fits, options.method, options.prune], scoring)


def _study_settings(selector: Selector) -> dict[str, Any]:
    """Without those that a stored study's day lacked, while they behave as then, so that it can go on."""
    declared = settings_of(type(selector))
    idle = {"verbose"} if selector.needs_target() or selector.parts() else {"verbose", "task_type"}
    return {
        name: value
        for name, value in selector.settings().items()
        if name not in idle and (declared[name].formerly is None or value != declared[name].formerly)
    }


def derived_name(selector: Selector, settings: str) -> str:
    return f"{selector.name}-{settings[:8]}"


def holds_study(options: TuneOptions, selector: Selector, digests: list[str]) -> bool:
    """Whether the database has the study that these options name, with one of these digests of its settings."""
    names = [options.study_name or derived_name(selector, settings) for settings in digests]
    # What is wrong with the database is told when the run's own study opens it.
    with suppress(Exception):
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        studies = optuna.storages.get_storage(options.storage).get_all_studies()
        marks = [study.user_attrs.get("fingerprint", {}) for study in studies if study.study_name in names]
        return any(mark.get("settings") in digests for mark in marks)
    return False


@dataclass
class _ListBackend(BaseJournalBackend):
    records: list[dict[str, Any]]

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return self.records[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.records.extend(logs)


def _backend(journal: Path | list[dict[str, Any]]) -> BaseJournalBackend:
    if isinstance(journal, list):
        return _ListBackend(journal)
    path = str(journal.absolute())
    return JournalFileBackend(path, JournalFileOpenLock(path))


def _open_database(url: str, name: str, directions: Directions) -> optuna.Study:
    def connect() -> optuna.Study:
        return optuna.create_study(storage=url, study_name=name, directions=directions, load_if_exists=True)

    # Jobs that meet an empty database together all try to create its tables, and the losers can just ask again.
    for _ in range(CONNECTION_ATTEMPTS - 1):
        try:
            return connect()
        except Exception:
            time.sleep(0.5)
    return connect()


def _check_fingerprint(study: optuna.Study, fingerprint: dict[str, str]) -> None:
    stored = study.user_attrs.get("fingerprint")
    if stored is None and not study.get_trials(deepcopy=False):
        study.set_user_attr("fingerprint", fingerprint)
    elif stored != fingerprint:
        changed = " and ".join(part for part in fingerprint if (stored or {}).get(part) != fingerprint[part])
        raise InputError(
            f"The study {study.study_name!r} in tune.storage differs from this run in its {changed}, and "
            "studies are never mixed. Set another tune.study_name or tune.storage."
        )


def _as_it_began(study: optuna.Study, habits: dict[str, Any]) -> dict[str, Any]:
    """A study that has trials and does not say is from the first release."""
    for name in habits.keys() - study.user_attrs.keys():
        study.set_user_attr(name, (FIRST_HABITS if study.get_trials(deepcopy=False) else habits)[name])
    return {name: study.user_attrs[name] for name in habits}


@contextmanager
def _opening_errors(url: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # The low byte is SQLite's kind of error, and the rest its detail.
        if getattr(_root(error), "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise _unwritable(error, url) from None
        raise InputError(
            f"tune.storage cannot be opened ({_cause(error, url)}). Give a URL such as sqlite:///studies.db, or "
            "postgresql+psycopg://user@host/name with the postgres extra installed. In a password, write @ as %40."
        ) from None


def _unwritable(error: Exception, url: str) -> OSError:
    return OSError(f"tune.storage cannot be written ({_cause(error, url)})")


def _root(error: BaseException) -> BaseException:
    return _root(error.__cause__) if error.__cause__ else error


def _cause(error: Exception, url: str) -> str:
    """The driver's words, which may quote any part of the URL."""
    secrets, root = safe_url(url).secrets, _root(error)
    if secrets is None:
        return f"{type(root).__name__}; the details may hold a password"
    text = str(root)
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return without_passwords(text.strip().partition("\n")[0])
