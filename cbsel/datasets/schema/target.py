"""The target's rule: its task, and its classes or its unit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, label_text
from cbsel.core.errors import InputError
from cbsel.core.roles import EVENT, Role
from cbsel.core.wording import listing, suggestion
from cbsel.datasets.numbers import DOUBTFUL_CLASSES
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.schema.grouping import Grouping
from cbsel.datasets.schema.levels import Levels, holds_one_of
from cbsel.datasets.schema.quantities import Numbers
from cbsel.response.base import Response, Task
from cbsel.response.choice import ObjectiveChoice
from cbsel.response.classes import Classes
from cbsel.response.encoding import encode_target, with_objective, with_roles


@dataclass(frozen=True)
class TargetRule:
    name: str
    task: Task
    # Of two classes, the positive one is last.
    classes: tuple[str, ...] = ()
    reversed: bool = False
    objective: ObjectiveChoice = ObjectiveChoice()
    unit: str | None = None
    grouping: Grouping | None = None

    @property
    def column(self) -> Numbers | Levels:
        """How its cells are read, before any labels are joined."""
        if self.grouping:
            return Levels((*self.grouping.negative, *self.grouping.positive))
        return Levels(self.classes) if self.classes else Numbers(unit=self.unit)

    def response(self, values: Array, roles: Mapping[Role, Array]) -> Response:
        if self.classes:
            return Classes(values, classes=self.classes, reversed=self.reversed)
        return with_roles(Response(values, choice=self.objective), roles)

    def without_rows(self) -> Response:
        """Of the kind that a saved model learnt."""
        return self.response(np.empty(0), {EVENT: np.empty(0)} if self.task == "survival" else {})

    def labels(self, parsed: Parsed) -> Parsed:
        """From the cells that `column` read. A row without a label is missing."""
        return self.grouping.joined(parsed) if self.grouping else parsed

    def encode(self, parsed: Parsed) -> Array:
        """For labelled rows."""
        if self.classes:
            values = Levels(self.classes).codes(parsed.values)
            self._refuse(parsed, values >= len(self.classes), f"the classes {listing(self.classes)}")
        else:
            values = self.column.encode(self.name, parsed).values
            self._refuse(parsed, ~np.isfinite(values), "finite numbers")
        return values

    def _refuse(self, parsed: Parsed, misfits: Array, wanted: str) -> None:
        if misfits.any():
            raise InputError(
                f"The target {self.name!r} holds {listing(parsed.values[misfits].unique())}, but the first table's "
                f"holds {wanted}. Write it as the first table does, or leave those rows out with dataset.na_values."
            )


def learn_target(parsed: Parsed, options: DatasetOptions, grouping: Grouping | None) -> TargetRule:
    """From the labels of the usable rows."""
    name, target = str(options.target), _as_response(parsed, options, grouping)
    if options.event:
        return TargetRule(name, "survival", unit=parsed.unit)
    choice = ObjectiveChoice(options.objective, options.quantile, options.tweedie_power)
    choice = with_objective(target, choice).choice
    return TargetRule(name, target.task, target.classes, target.reversed, choice, parsed.unit, grouping)


def _as_response(parsed: Parsed, options: DatasetOptions, grouping: Grouping | None) -> Response:
    name = str(options.target)
    if parsed.kind == "date":
        raise InputError(f"The target {name!r} holds dates. Choose a column of numbers or class labels.")
    if options.event:
        return _follow_up(parsed, options)
    if grouping and options.task not in ("auto", "binary"):
        raise InputError(
            f"dataset.positive makes two classes, so dataset.task={options.task} cannot hold. Remove one."
        )
    labels = parsed.values
    if parsed.kind == "categorical":
        labels = labels.astype(object).map(label_text)
    target = encode_target(labels, _task(parsed, options), name, "dataset.task")
    if grouping:
        return _with_positive(target, grouping.classes[1])
    _refuse_doubtful_classes(target, options)
    if options.task == "binary":
        target = encode_target(labels, "binary", name, "dataset.task")
    return target if options.positive is None else _with_positive(target, str(options.positive))


def _follow_up(parsed: Parsed, options: DatasetOptions) -> Response:
    name = str(options.target)
    if options.task not in ("auto", "survival") or options.objective != "auto" or options.exposure:
        raise InputError(
            "dataset.event makes the target a follow-up time, so dataset.task, dataset.objective and "
            "dataset.exposure cannot hold. Remove them."
        )
    if parsed.kind != "numeric":
        raise InputError(f"With dataset.event, the target {name!r} must hold follow-up times as numbers.")
    return encode_target(parsed.values, "regression", name, "dataset.task")


def _task(parsed: Parsed, options: DatasetOptions) -> str:
    if options.task == "survival":
        raise InputError(
            "dataset.task=survival needs a dataset.event. Name the column that says who had one."
        )
    if options.objective == "auto" and not options.exposure:
        # A third class may be a word for missing, which has a better message than that there are not two.
        return "auto" if options.task == "binary" else options.task
    if parsed.kind != "numeric" or options.task not in ("auto", "regression"):
        raise InputError(
            f"dataset.objective and dataset.exposure are for a regression, but the target {options.target!r} is "
            "read as classes. Remove them, or check dataset.target and dataset.task."
        )
    return "regression"


def _refuse_doubtful_classes(target: Response, options: DatasetOptions) -> None:
    doubtful = [label for label in target.classes if label.lower() in DOUBTFUL_CLASSES]
    is_vouched_for = options.task in ("multiclass", target.task)
    if doubtful and not is_vouched_for:
        raise InputError(
            f"The target {options.target!r} holds {listing(doubtful)}, which could be a class or mean missing. Set "
            f"dataset.na_values=[{doubtful[0]}] to drop those rows, or dataset.task={target.task} to keep the class."
        )


def _with_positive(target: Response, positive: str) -> Response:
    if target.task != "binary":
        raise InputError(
            f"dataset.positive={positive} needs a binary target. To set that label against all the others, write "
            f'"dataset.positive=[{positive}]", or name the negative ones in dataset.negative.'
        )
    is_positive = holds_one_of(pd.Series(target.classes), [positive])
    if not is_positive.any():
        raise InputError(
            f"dataset.positive={positive} is not a class of the target. {suggestion(positive, target.classes)}"
        )
    if is_positive[1]:
        return target
    return replace(target, values=1 - target.values, classes=target.classes[::-1], reversed=True)
