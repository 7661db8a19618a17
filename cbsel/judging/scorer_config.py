"""The `scorer` group: which learner judges a list, and with what parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from cbsel.core.errors import InputError
from cbsel.core.settings import OBJECT
from cbsel.core.wording import suggestion
from cbsel.datasets.schema.schema import Schema
from cbsel.engine.learner import Learner
from cbsel.engine.learners.built_in import LEARNERS

DEFAULT, ESTIMATOR = "catboost", "estimator"


@dataclass(frozen=True)
class ScorerConfig:
    name: str
    params: dict[str, Any]
    # As a run saves them, with every default spelt out.
    values: dict[str, Any]
    # The user's own, which no config can hold.
    estimator: Any = None

    @classmethod
    def parse(cls, given: Mapping[str, Any], estimator: Any = None) -> "ScorerConfig":
        own = {key: value for key, value in given.items() if key != "name"}
        name = given.get("name", DEFAULT)
        if name == ESTIMATOR and estimator is None:
            raise InputError(
                f"The scorer was an estimator that the run folder does not hold: {given.get(OBJECT)}. Give it to "
                "cbsel.run again, or train it on the columns that `cbsel apply` writes."
            )
        if name == ESTIMATOR:
            return cls(name, {}, dict(given), estimator)
        if name not in LEARNERS:
            raise InputError(f"scorer.name={name} is not a scorer. {suggestion(name, LEARNERS)}")
        learner = LEARNERS[name]
        named = {} if name == DEFAULT else {"name": name}
        return cls(name, learner.merged({**learner.defaults, **own}), {**named, **learner.defaults, **own})

    @property
    def is_default(self) -> bool:
        return self.name == DEFAULT and self.params == self.parse({}).params

    def with_params(self, params: Mapping[str, Any]) -> "ScorerConfig":
        return replace(self, params=LEARNERS[self.name].merged(self.params, params)) if params else self

    def learner(self, schema: Schema) -> Learner:
        if self.estimator is None:
            return LEARNERS[self.name]
        # Imported here, since scikit-learn's models are slow to load.
        from cbsel.engine.learners.estimator import EstimatorLearner

        return EstimatorLearner.of(
            self.estimator, {name: schema.levels(name) for name in schema.of_kind("categorical")}
        )


def settings_of_estimator(estimator: Any) -> dict[str, Any]:
    return {"name": ESTIMATOR, OBJECT: " ".join(repr(estimator).split())}
