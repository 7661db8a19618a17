"""The learners that a config can name."""

from cbsel.engine.learner import Learner
from cbsel.engine.learners.catboost.learner import CatBoostLearner
from cbsel.engine.learners.lightgbm import LightGBMLearner
from cbsel.engine.learners.linear import LinearLearner

_ALL: tuple[Learner, ...] = (CatBoostLearner(), LightGBMLearner(), LinearLearner())
LEARNERS = {learner.name: learner for learner in _ALL}
