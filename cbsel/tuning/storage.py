"""Copies of a study that outlive the run.

A search always replays from its first trial in memory, which the fit cache makes quick and which
resumes exactly. Storage only ever receives finished trials, so a crash cannot leave one running.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial

from cbsel.core.errors import InputError

CONNECTION_ATTEMPTS = 3

Directions = list[Literal["minimize", "maximize"]]


@dataclass(frozen=True)
class Destination:
    journal: Path
    url: str | None = None
    name: str | None = None


class StoredStudies:
    def __init__(
        self, destination: Destination, name: str, directions: Directions, fingerprint: dict[str, str]
    ) -> None:
        name = destination.name or name
        self._studies = []
        if destination.url:
            with _database_errors():
                study = _open_database(destination.url, name, directions)
                _check_fingerprint(study, fingerprint)
            self._studies.append(study)
        path = destination.journal.absolute()
        for leftover in (path, path.with_name(f"{path.name}.lock")):
            leftover.unlink(missing_ok=True)
        journal = JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path))))
        self._studies.append(optuna.create_study(storage=journal, study_name=name, directions=directions))

    def add(self, trial: FrozenTrial) -> None:
        for study in self._studies:
            if trial.number >= len(study.get_trials(deepcopy=False)):
                study.add_trial(trial)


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


@contextmanager
def _database_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each driver has its own types.
        cause = re.sub(r"://[^@\s]*@", "://***@", str(error.__cause__ or error).strip().split("\n")[0])
        raise InputError(
            f"tune.storage cannot be opened ({cause}). Give a URL such as sqlite:///studies.db, or "
            "postgresql+psycopg://user@host/name with the postgres extra installed."
        ) from None
