"""Pairs of features, ranked by how much the effect of one depends on the other."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from cbsel.analyses.base import Analysis, AnalysisResult, Subject
from cbsel.engine import Fit
from cbsel.table.selection import Plot

PLOT = Plot(
    "Strongest interactions",
    x="strength",
    y="pair",
    table="interactions",
    caption="CatBoost's interaction strength, as a share of all pairs'. It ranks pairs and tests none.",
)


@dataclass
class Interactions(Analysis):
    name: ClassVar[str] = "interactions"

    def run(self, subject: Subject) -> AnalysisResult:
        table, scorer = subject.training, subject.scorer
        pairs = np.empty((0, 3))
        if len(table.features) > 1:
            (trees,) = scorer.tree_counts([table])
            fit = Fit(
                table, ("interactions",), "interactions", params=scorer.engine.learner.fixed_size(trees)
            )
            pairs = scorer.engine.run([fit], "Interactions")[0]["interactions"]
        names = np.array(table.features, dtype=object)
        first, second = names[pairs[:, 0].astype(int)], names[pairs[:, 1].astype(int)]
        frame = pd.DataFrame({"feature_1": first, "feature_2": second, "strength": pairs[:, 2]})
        frame["pair"] = first + " × " + second
        frame = frame.sort_values("strength", ascending=False, kind="stable", ignore_index=True)
        if frame.empty:
            return AnalysisResult("The model uses no two features together.", tables={"interactions": frame})
        top = frame.iloc[0]
        text = f"The strongest interaction is {top['pair']}, with {top['strength']:.3g}% of the total."
        summary = {"strongest": [top["feature_1"], top["feature_2"]]}
        return AnalysisResult(text, summary, {"interactions": frame}, [PLOT])
