"""What the audit saw in a column."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Sign:
    feature: str
    kind: Literal["giveaway", "alone", "pure_region", "formula", "hidden"]
    # From 0 to 1: about how much of the target it gives away.
    strength: float
    reason: str
