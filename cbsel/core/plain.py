"""Any value in the types that JSON has."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct


def plain(value: Any) -> Any:
    """The same value in JSON's types, with null for NaN."""
    if isinstance(value, Struct) or dataclasses.is_dataclass(value):
        value = msgspec.to_builtins(value, enc_hook=plain)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | None) else str(value)
