"""Public tables, read from a folder that you fill. docs/benchmarks.md says where each comes from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from tables import Problem, generate

from cbsel.datasets.loading import load_dataset
from cbsel.datasets.options import DatasetOptions
from cbsel.table.table import Table

FILES = {
    "adult": ("adult.csv.gz", "income", "classification"),
    "ames": ("ames_kaggle.csv", "SalePrice", "regression"),
    "bank": ("bank.csv", "y", "classification"),
    "colon": ("colon_alon.csv", "target", "classification"),
    "madelon": ("madelon_train.csv.gz", "target", "classification"),
    "madelon_valid": ("madelon_valid.csv.gz", "target", "classification"),
    "ozone": ("ozone.csv", "V4", "regression"),
}
# Confirmed in Kursa and Rudnicki (2010).
PUBLISHED = {
    "madelon": (
        29,
        49,
        65,
        106,
        129,
        154,
        242,
        282,
        319,
        337,
        339,
        379,
        434,
        443,
        452,
        454,
        456,
        473,
        476,
        494,
    ),
    "ozone": (1, 5, 7, 8, 9, 10, 11, 12, 13),
}

CRIME_COUNTS = [
    *("murd*", "rapes*", "robb*", "assault*", "burgl*", "larc*", "autoTheft*", "arsons*", "nonViolPerPop"),
]


@dataclass(frozen=True)
class Source:
    file: str
    target: str
    roles: dict[str, Any] = field(default_factory=dict)

    def table(self, folder: Path) -> Table:
        return load_dataset(
            DatasetOptions(path=str(folder / self.file), target=self.target, **self.roles)
        ).table

    def overrides(self, folder: Path) -> list[str]:
        roles = {
            key: f"[{','.join(value)}]" if isinstance(value, list) else value
            for key, value in self.roles.items()
        }
        keys = {"path": folder.absolute() / self.file, "target": self.target, **roles}
        return [f"dataset.{key}={value}" for key, value in keys.items()]


SOURCES = {
    "adult": Source("adult.csv.gz", "income"),
    "bank-full": Source("bank-full.csv.gz", "y"),
    "ames": Source("ames_kaggle.csv", "SalePrice"),
    "student": Source("student_dropout.csv", "Target"),
    "polish": Source("wide/polish_bankruptcy_5year.csv.gz", "class"),
    "coil2000": Source("wide/coil2000_caravan.csv.gz", "CARAVAN", {"drop": ["ORIGIN"]}),
    "communities": Source(
        "wide/communities_crime.csv.gz",
        "ViolentCrimesPerPop",
        {"drop": ["communityname", "state", "countyCode", "communityCode", "fold", *CRIME_COUNTS]},
    ),
    "madelon": Source("madelon_train.csv.gz", "target"),
    "colon": Source("colon_alon.csv", "target"),
    "musk2": Source("wide/musk2.csv.gz", "class", {"group": "molecule_name", "drop": ["conformation_name"]}),
    "dna_splice": Source("wide/dna_splice.csv.gz", "class"),
    "grants": Source("wide/grants.csv.gz", "class", {"drop": ["period"]}),
    "arcene": Source("wide/arcene.csv.gz", "target"),
}


def load(name: str, folder: Path) -> Problem:
    if name not in FILES:
        return generate(name, 1000)
    file, target, task = FILES[name]
    frame = pd.read_csv(folder / file, sep=";" if name == "bank" else ",").drop(columns="Id", errors="ignore")
    if name == "ozone":
        frame = frame.dropna().astype(dict.fromkeys(["V1", "V2", "V3"], str))
    return Problem(
        frame.drop(columns=target), frame[target], {f"V{k}" for k in PUBLISHED.get(name, ())}, task
    )
