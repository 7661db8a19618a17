"""`selector.current`: the list in use, from a run's folder or by its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cbsel.core.errors import InputError
from cbsel.core.wording import list_override
from cbsel.records.folder import SavedRun, open_run
from cbsel.table.blocks import required, units_of
from cbsel.table.table import Table


@dataclass(frozen=True)
class Current:
    columns: Sequence[str]
    # The run that chose them, if that is known.
    run: SavedRun | None = None

    @classmethod
    def of(cls, given: str | Sequence[str]) -> "Current":
        if not isinstance(given, str):
            return cls(list(dict.fromkeys(given)))
        if not (folder := Path(given).expanduser()).exists():
            columns = list_override("selector.current", ["a", "b"])
            raise InputError(
                f"selector.current={given} is no folder. Name a run's folder, or columns as in {columns}."
            )
        run = open_run(folder)
        run.result.require_complete()
        return cls(run.result.selected_features, run)

    def features_in(self, table: Table) -> list[str]:
        """With whole blocks, and what is kept on request. Of a date, a run's own parts if the table offers any."""
        sources_of = table.feature_map.sources_of
        offered = [name for name in table.features if set(sources_of([name])) <= set(self.columns)]
        used = [name for name in offered if self.run and name in self.run.result.inputs()]
        covered = set(sources_of(used))
        own = {
            *used,
            *(name for name in offered if not covered.issuperset(sources_of([name]))),
            *required(table),
        }
        return [name for unit in units_of(table).values() if own.intersection(unit) for name in unit]
