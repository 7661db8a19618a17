"""What a run keeps of its rows, so that a check or a later selection needs only its folder. It holds no row."""

import json
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from cbsel.datasets.screening.overlap import RowDigests
from cbsel.drift.earlier import Earlier
from cbsel.drift.outcomes import Distribution, EarlierTarget
from cbsel.records.folder import REFERENCE, SavedRun, damaged


@dataclass(frozen=True)
class Reference:
    # The model's skill on unseen rows, and the ends of its interval.
    skill: tuple[float, float, float] | None
    # Its scores for its own rows and, if those differ from them, the scores that unseen rows got.
    scores: list[list[Distribution]]
    target: EarlierTarget | None
    features: Earlier
    rows: list[RowDigests]


def reference_text(reference: Reference) -> str:
    """A bin may end at infinity, which Python's JSON can write."""
    values = msgspec.to_builtins(reference, enc_hook=lambda array: array.tolist())
    return json.dumps(values, separators=(",", ":")) + "\n"


def read_reference(saved: SavedRun) -> Reference | None:
    """None for a run of an earlier release, or one that was handed on without it."""
    path = saved.folder / REFERENCE
    if not path.is_file():
        return None
    try:
        return msgspec.convert(json.loads(path.read_bytes()), Reference, dec_hook=_array)
    except (ValueError, msgspec.ValidationError):
        raise damaged(path) from None


def _array(kind: type, values: Any) -> Any:
    return np.array(values, dtype=None if values else int)
