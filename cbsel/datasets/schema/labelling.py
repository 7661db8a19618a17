"""What the user's keys make of the target's cells, before anything is learnt from the usable rows."""

from collections.abc import Mapping
from dataclasses import dataclass

from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.schema.events import Events
from cbsel.datasets.schema.grouping import Grouping, joins_labels
from cbsel.datasets.schema.schema import Schema


@dataclass(frozen=True)
class Labelling:
    target: str | None
    grouping: Grouping | None = None
    events: Events | None = None

    @classmethod
    def learn(cls, parsed: Mapping[str, Parsed], options: DatasetOptions) -> "Labelling":
        """From all of a file's rows, those of a second table in it too."""
        if options.event:
            return cls(
                options.target, events=Events.learn(options.event, parsed[options.event].values, options)
            )
        if options.target and joins_labels(options):
            return cls(options.target, grouping=Grouping.learn(parsed[options.target].values, options))
        return cls(options.target)

    @classmethod
    def of(cls, schema: Schema, parsed: Mapping[str, Parsed], options: DatasetOptions) -> "Labelling":
        """That of a run, as far as `options` still ask for it. Other rows may lack some of its labels."""
        if options.event and schema.events:
            return cls(options.target, events=schema.events)
        if joins_labels(options) and schema.target and schema.target.grouping:
            return cls(options.target, grouping=schema.target.grouping)
        return cls.learn(parsed, options)

    def read(self, parsed: Mapping[str, Parsed]) -> Mapping[str, Parsed]:
        return self.events.read(parsed, str(self.target)) if self.events else parsed
