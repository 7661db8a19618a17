"""What result.json says of a run's data. A field that has a default is left out of the file while it has that."""

from msgspec import Struct

from cbsel.core.roles import ROLES, Role


class SecondSummary(Struct, frozen=True):
    name: str
    rows: int
    shared_rows: int
    shared_groups: int
    digest: str
    # The same rows are known by this once their targets have come in.
    feature_digest: str
    # Whether the selection looked at it.
    steered: bool


class Costs(Struct, frozen=True):
    selected: float
    all: float


class DatasetSummary(Struct, frozen=True, omit_defaults=True):
    name: str
    rows: int
    target: str | None
    task: str | None
    objective: str
    classes: list[str]
    categorical: list[str]
    numeric: list[str]
    dates: list[str]
    text: list[str]
    covariates: list[str]
    # The column in each role.
    weight: str | None
    group: str | None
    time: str | None
    exposure: str | None
    event: str | None
    fold: str | None
    count: str | None
    digest: str
    # The digest cannot show that levels changed their names.
    level_digests: dict[str, str]
    second: SecondSummary | None = None
    cost: Costs | None = None

    @property
    def roles(self) -> dict[Role, str]:
        return {role: name for role in ROLES if (name := getattr(self, role.name))}


class SplitSummary(Struct, frozen=True, omit_defaults=True):
    """The rows that selection saw, or some that it did not."""

    name: str
    rows: int
    classes: list[int] | None = None
    events: int | None = None
    mean: float | None = None
    exposure: float | None = None
    groups: int | None = None
    period: list[str] | None = None


class FileRows(Struct, frozen=True):
    """What became of a file's rows."""

    name: str
    rows: int
    used: int
    filtered: int
    unlabelled: int
    dropped: int
    not_sampled: int = 0


class TargetChange(Struct, frozen=True):
    label: str | None
    before: float | None
    after: float | None


class Drift(Struct, frozen=True):
    # The columns that drifted, those of them that are kept, and beside a second table those within the first.
    features: list[str]
    kept: list[str]
    kept_over_time: list[str]
    target: bool
    target_shift: TargetChange | None
    score_psi: float | None
    # Whether that shift is sure, however small it is.
    scores_shifted: bool = False
    # Whether the target's rate falls away only in the latest rows.
    may_be_unfinished: bool = False
