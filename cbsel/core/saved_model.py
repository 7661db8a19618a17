"""A trained model as it is stored. Neither part holds code, as a pickle would."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SavedModel:
    # In JSON's types: what turns the learner's output into predictions.
    recipe: dict[str, Any]
    # In the learner's own format. Empty for a model that predicts a constant.
    file: bytes
