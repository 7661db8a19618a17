"""Content digests and derived seeds, the same in every process and on every machine."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """Hash arrays by their bytes and anything else by its JSON."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype.str}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).data)
        else:
            state.update(json.dumps(part, sort_keys=True, default=_plain).encode())
        state.update(b"\0")
    return state.hexdigest()[:32]


def derive_seed(*labels: object) -> int:
    """A seed for one purpose. Neighbouring labels give unrelated seeds."""
    return int(digest(*labels)[:15], 16)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{value!r} is not a number, a text, a list or a mapping")
