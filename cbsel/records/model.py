"""A run's model in its folder."""

import hashlib
import json

from cbsel.core.saved_model import SavedModel
from cbsel.records.folder import MODEL_FILES, MODEL_RECIPE, SavedRun, damaged


def model_files(model: SavedModel | None) -> dict[str, str | bytes]:
    """The recipe comes first, as it marks the learner's file as cbsel's. A user's estimator is never saved."""
    if model is None or model.recipe["learner"] not in MODEL_FILES:
        return {}
    recipe = json.dumps({"sha256": _checksum(model.file), **model.recipe}, indent=1) + "\n"
    return (
        {MODEL_RECIPE: recipe, MODEL_FILES[model.recipe["learner"]]: model.file}
        if model.file
        else {MODEL_RECIPE: recipe}
    )


def read_model(saved: SavedRun) -> SavedModel | None:
    """None for a run that has none, or whose model was left out when it was handed on."""
    recipe_path = saved.folder / MODEL_RECIPE
    if not saved.result.model or not recipe_path.is_file():
        return None
    try:
        recipe = json.loads(recipe_path.read_bytes())
        checksum, path = recipe.pop("sha256"), saved.folder / MODEL_FILES[recipe["learner"]]
    except (ValueError, KeyError, AttributeError):
        raise damaged(recipe_path) from None
    if recipe["state"] and not path.is_file():
        return None
    file = path.read_bytes() if recipe["state"] else b""
    # Another run's model would take the same codes, and predict nonsense from them.
    if _checksum(file) != checksum:
        raise damaged(path)
    return SavedModel(recipe, file)


def _checksum(file: bytes) -> str:
    return hashlib.sha256(file).hexdigest()
