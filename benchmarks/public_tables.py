"""Public tables, read from a folder that you fill. docs/benchmarks.md says where each comes from."""

from pathlib import Path

import pandas as pd
from tables import Problem, generate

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
