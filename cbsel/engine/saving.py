"""From a trained model to an answer that the cache can hold, and back to one that predicts."""

import json

import numpy as np

from cbsel.core.saved_model import SavedModel
from cbsel.engine.fit import Answer, Fit
from cbsel.engine.learner import Learner
from cbsel.engine.learners.built_in import LEARNERS
from cbsel.engine.start import Start
from cbsel.engine.training import Model
from cbsel.response.base import Response


def as_answer(model: Model, fit: Fit) -> Answer:
    file, state = model.predictor.saved() if model.predictor else (b"", None)
    recipe = {
        "learner": fit.learner.name,
        "loss_function": fit.params.get("loss_function"),
        "constant": np.asarray(model.constant).tolist(),
        "classes": None if model.classes is None else model.classes.tolist(),
        "state": state,
    }
    if model.start:
        recipe["start"] = model.start.saved()
    if model.class_factors is not None:
        recipe["class_factors"] = model.class_factors.tolist()
    return {"model": np.frombuffer(file, np.uint8), "recipe": np.array(json.dumps(recipe))}


def from_answer(answer: Answer) -> SavedModel:
    return SavedModel(json.loads(str(answer["recipe"])), answer["model"].tobytes())


def restored(
    saved: SavedModel, target: Response, width: int, threads: int, learner: Learner | None = None
) -> Model:
    """`target` is like the one that it learnt, and need have no rows. Only an estimator's `learner` has to be given."""
    recipe = saved.recipe
    objective = target.under(recipe).objective
    predictor = None
    if saved.file:
        learner = learner or LEARNERS[recipe["learner"]]
        predictor = learner.restored(saved.file, recipe["state"], objective, threads)
    classes = None if recipe["classes"] is None else np.array(recipe["classes"])
    start = Start.restored(recipe["start"]) if "start" in recipe else None
    factors = np.array(recipe["class_factors"]) if "class_factors" in recipe else None
    return Model(
        objective, np.array(recipe["constant"]), classes, np.arange(width), predictor, start, factors
    )
