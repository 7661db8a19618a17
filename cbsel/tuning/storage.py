"""Copies of a study that outlive the run.

A search always replays from its first trial in memory, which the fit cache makes quick and which
resumes exactly. Storage only ever receives finished trials, so a crash cannot leave one running.
"""

import sqlite3
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import optuna
from filelock import FileLock
from optuna.storages import BaseStorage, RDBStorage
from optuna.storages.journal import (
    BaseJournalBackend,
    JournalFileBackend,
    JournalFileOpenLock,
    JournalStorage,
)
from optuna.trial import FrozenTrial
from sqlalchemy import text

from cbsel.core.digests import digest
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.passwords import HIDDEN, safe_url, without_passwords
from cbsel.core.wording import listing
from cbsel.records.migrations import FORMAT_VERSION, Json, extendable_name, migrated_study

CONNECTION_ATTEMPTS = 3
# The user attribute under which a study keeps all that decides its trials.
SETTINGS = "cbsel"

Directions = list[Literal["minimize", "maximize"]]


@dataclass(frozen=True)
class Destination:
    # A file, or a list that takes the records which the file would hold.
    journal: Path | list[dict[str, Any]]
    url: str | None = None
    name: str | None = None


class StoredStudies:
    def __init__(
        self, destination: Destination, selector: str, directions: Directions, study: Json, metric: str
    ) -> None:
        """`study` says what makes two searches one study: their `data`, `space` and `settings`."""
        self._added = 0
        self._url = destination.url or ""
        self._database: optuna.Study | None = None
        name = destination.name or f"{selector}-{digest(study['settings'])[:8]}"
        if self._url:
            with _opening_errors(self._url):
                storage = self._storage = _open_database(self._url)
                name = _name_to_extend(
                    storage, name, study, prefix=None if destination.name else f"{selector}-"
                )
                self._database = optuna.create_study(
                    storage=storage, study_name=name, directions=directions, load_if_exists=True
                )
                _require_same_study(self._database, study)
        journal = JournalStorage(_backend(destination.journal))
        self._journal = optuna.create_study(storage=journal, study_name=name, directions=directions)
        _record(self._journal, study)
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            for each in filter(None, [self._journal, self._database]):
                each.set_metric_names([metric, "n_features"][: len(directions)])

    def add(self, trial: FrozenTrial) -> None:
        self._journal.add_trial(trial)
        self._added += 1
        if self._database is None:
            return
        try:
            with _alone_in(self._storage):
                stored = self._database.get_trials(deepcopy=False)
                if self._added > len(stored):
                    self._database.add_trial(trial)
                    return
        except Exception as error:  # Each driver has its own types.
            raise _unwritable(error, self._url) from None
        if (then := stored[self._added - 1].params) != trial.params:
            raise InputError(
                f"Trial {self._added} of the study {self._database.study_name!r} was {then}, and this run tries "
                f"{trial.params}, as another version of Optuna may. Set another tune.study_name."
            )


@contextmanager
def _alone_in(storage: RDBStorage) -> Iterator[None]:
    """No other run counts or adds trials meanwhile. Either kind of lock ends with the process that holds it."""
    url = storage.engine.url
    if url.get_backend_name() == "sqlite":
        # A transaction would lock out this run's own writes too.
        is_file = url.database and Path(url.database).is_file()
        with FileLock(f"{url.database}.lock") if is_file else nullcontext():
            yield
        return
    with storage.engine.begin() as connection:
        # Optuna itself never locks this table's one row.
        connection.execute(text("SELECT 1 FROM version_info FOR UPDATE"))
        yield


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


def _open_database(url: str) -> RDBStorage:
    # A server may close a connection that idles during a long fit.
    connect = partial(RDBStorage, url, engine_kwargs={"pool_pre_ping": True})
    # Jobs that meet an empty database together all try to create its tables, and the losers can just ask again.
    for _ in range(CONNECTION_ATTEMPTS - 1):
        try:
            return connect()
        except Exception:
            time.sleep(0.5)
    return connect()


def _name_to_extend(storage: BaseStorage, name: str, study: Json, prefix: str | None) -> str:
    """`prefix` starts the names that cbsel derives for this selector. It is None if the user chose `name`."""
    stored = {found.study_name: found.user_attrs for found in storage.get_all_studies()}
    if prefix is None:
        related = [name] if name in stored else []
        name = extendable_name(name, stored.get(name, {}))
    else:
        related = [found for found in stored if found.startswith(prefix)]
        # By its settings, since a migration of those would derive another name.
        for found in related:
            if (_settings_in(stored[found]) or {}).get("settings") == study["settings"]:
                return found
    if older := [found for found in related if extendable_name(found, stored[found]) != found]:
        warn(
            "older_study",
            f"tune.storage holds {listing(older)} from an earlier release, which stays readable but cannot be "
            f"extended. This run's trials go to the study {name!r}.",
        )
    return name


def _settings_in(attributes: Mapping[str, Any]) -> Json | None:
    return migrated_study(attributes[SETTINGS]) if SETTINGS in attributes else None


def _record(stored: optuna.Study, study: Json) -> None:
    stored.set_user_attr(SETTINGS, {"format_version": FORMAT_VERSION, **study})


def _require_same_study(stored: optuna.Study, study: Json) -> None:
    began = _settings_in(stored.user_attrs)
    if began is None and not stored.get_trials(deepcopy=False):
        return _record(stored, study)
    began = began or {}
    if changed := [part for part in study if began.get(part) != study[part]]:
        keys = list(_changed_keys(began.get("settings") or study["settings"], study["settings"]))
        detail = f" ({listing(keys)})" if keys else ""
        raise InputError(
            f"The study {stored.study_name!r} in tune.storage differs from this run in its {' and '.join(changed)}"
            f"{detail}, and studies are never mixed. Set another tune.study_name or tune.storage."
        )


def _changed_keys(then: Json, now: Json, prefix: str = "") -> Iterator[str]:
    for key in then | now:
        if isinstance(then.get(key), dict) and isinstance(now.get(key), dict):
            yield from _changed_keys(then[key], now[key], f"{prefix}{key}.")
        elif then.get(key) != now.get(key):
            yield prefix + key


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
    words = str(root)
    for secret in sorted(secrets, key=len, reverse=True):
        words = words.replace(secret, HIDDEN)
    return without_passwords(words.strip().partition("\n")[0])
