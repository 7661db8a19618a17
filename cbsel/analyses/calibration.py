"""Calibrated probabilities and a decision threshold, judged on rows that fitted neither."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from cbsel.analyses.base import HOLDOUT_FOLD, Analysis, AnalysisResult, Subject
from cbsel.core.errors import InputError
from cbsel.core.result import Plot
from cbsel.core.settings import setting
from cbsel.core.table import Array, Table

RELIABILITY_BINS = 10

PLOT = Plot(
    "Reliability",
    x="predicted",
    y="observed",
    kind="line",
    table="reliability",
    series="method",
    caption="Each point is a tenth of the judged rows. Calibrated probabilities follow the ideal line.",
)

Calibrator = Callable[[Array], Array]


@dataclass
class Calibration(Analysis):
    name: ClassVar[str] = "calibration"

    objective: Literal["f1", "youden", "cost"] = setting("f1", "What the decision threshold optimises.")
    false_positive_cost: float = setting(1.0, "For objective=cost.", at_least=0)
    false_negative_cost: float = setting(1.0, "For objective=cost.", at_least=0)

    def check(self, table: Table) -> None:
        if table.y.task != "binary":
            raise InputError(
                f"calibration needs a binary target, and this task is {table.y.task}. Leave it out."
            )
        if self.objective != "cost" and self.false_positive_cost != self.false_negative_cost:
            raise InputError("The costs only count with calibration.objective=cost. Set it, or remove them.")

    def run(self, subject: Subject) -> AnalysisResult:
        probabilities, fold = subject.out_of_fold()
        table = subject.table
        weight = np.ones(len(table)) if table.weight is None else table.weight
        rows = pd.DataFrame({"raw": probabilities[:, 1], "y": table.y.values, "weight": weight, "fold": fold})
        training = rows[rows["fold"] > HOLDOUT_FOLD]
        if subject.holdout:
            judged = self._judge(training, rows[rows["fold"] == HOLDOUT_FOLD])
        else:
            # With time, only earlier folds may calibrate a later one.
            forward = table.time is not None and training["fold"].nunique() > 1
            others = {
                k: training["fold"] < k if forward else training["fold"] != k for k in set(training["fold"])
            }
            parts = [
                self._judge(training[mask], training[training["fold"] == k])
                for k, mask in others.items()
                if mask.any()
            ]
            judged = pd.concat(parts or [self._judge(training, training)])
        calibrators = _calibrators(training)
        brier = {
            m: np.average((judged[m] - judged["y"]) ** 2, weights=judged["weight"])
            for m in ("raw", *calibrators)
        }
        threshold = self.best_threshold(training)
        achieved, at_half = (
            self._value_of(judged, flags) for flags in (judged["flagged"], judged["raw"] >= 0.5)
        )
        where = "the holdout" if subject.holdout else "each fold by the others"
        text = (
            f"Brier score {brier['raw']:.4f} raw, {brier['sigmoid']:.4f} sigmoid, {brier['isotonic']:.4f} isotonic. "
            f"Predicting {table.y.classes[1]!r} from a raw probability of {threshold:.3f} gives {self.objective} "
            f"{achieved:.4g}, against {at_half:.4g} from 0.5 (judged on {where})."
        )
        summary: dict[str, object] = {
            "brier": brier,
            "objective": self.objective,
            "threshold": threshold,
            "value": achieved,
        }
        summary |= {"value_at_half": at_half, "positive": table.y.classes[1], "judged_rows": len(judged)}
        grid = np.linspace(0, 1, 201)
        tables = {
            "calibration": pd.DataFrame({"method": list(brier), "brier": list(brier.values())}),
            "reliability": _reliability(judged, list(brier)),
            "calibration_map": pd.DataFrame({"raw": grid, **{m: f(grid) for m, f in calibrators.items()}}),
        }
        return AnalysisResult(text, summary, tables, [PLOT])

    def best_threshold(self, rows: pd.DataFrame) -> float:
        """Rows are flagged from this raw probability up."""
        tallies = rows.assign(pos=rows["weight"] * rows["y"], neg=rows["weight"] * (1 - rows["y"]))
        flagged = tallies.groupby("raw")[["pos", "neg"]].sum().iloc[::-1].cumsum()
        hits, alarms = (np.append(0.0, flagged[name]) for name in ("pos", "neg"))
        values = self._value(hits, alarms, hits[-1], alarms[-1])
        edges = np.array([1.0, *flagged.index, 0.0])
        best = int(values.argmin() if self.objective == "cost" else values.argmax())
        return float((edges[best] + edges[best + 1]) / 2)

    def _judge(self, training: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
        calibrated = {
            method: apply(test["raw"].to_numpy()) for method, apply in _calibrators(training).items()
        }
        return test.assign(**calibrated, flagged=test["raw"] >= self.best_threshold(training))

    def _value_of(self, rows: pd.DataFrame, flagged: pd.Series) -> float:
        positive, negative = rows["weight"] * rows["y"], rows["weight"] * (1 - rows["y"])
        return float(
            self._value(positive[flagged].sum(), negative[flagged].sum(), positive.sum(), negative.sum())
        )

    def _value(self, hits: Array, alarms: Array, positives: float, negatives: float) -> Array:
        tiny = np.finfo(float).tiny
        if self.objective == "f1":
            return 2 * hits / (hits + alarms + positives + tiny)
        if self.objective == "youden":
            return hits / (positives + tiny) - alarms / (negatives + tiny)
        cost = self.false_positive_cost * alarms + self.false_negative_cost * (positives - hits)
        return cost / (positives + negatives)


def _calibrators(rows: pd.DataFrame) -> dict[str, Calibrator]:
    def log_odds(probability: Array) -> Array:
        return logit(np.clip(probability, 1e-9, 1 - 1e-9))[:, None]

    raw, y, weight = (
        rows["raw"].to_numpy(),
        rows["y"].to_numpy(),
        (rows["weight"] / rows["weight"].mean()).to_numpy(),
    )
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(raw, y, weight)
    if len(set(y)) < 2:
        return {"sigmoid": isotonic.predict, "isotonic": isotonic.predict}
    # Heavy weights make the penalty negligible; scikit-learn's versions disagree on the penalty's argument.
    sigmoid = LogisticRegression().fit(log_odds(raw), y, weight * 1e4)
    return {"sigmoid": lambda p: expit(sigmoid.decision_function(log_odds(p))), "isotonic": isotonic.predict}


def _reliability(judged: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    points = []
    for method in methods:
        for _, part in judged.groupby(np.ceil(judged[method].rank(pct=True) * RELIABILITY_BINS)):
            means = np.average(part[[method, "y"]], axis=0, weights=part["weight"])
            points.append((method, *means, len(part)))
    points += [("ideal", 0.0, 0.0, 0), ("ideal", 1.0, 1.0, 0)]
    return pd.DataFrame(points, columns=["method", "predicted", "observed", "rows"])
