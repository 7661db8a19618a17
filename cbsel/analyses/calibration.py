"""Calibrated probabilities and a decision threshold, judged on rows that fitted neither."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from cbsel.analyses.base import HOLDOUT_FOLD, Analysis, AnalysisResult, Subject
from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.settings import setting
from cbsel.table.selection import Plot
from cbsel.table.table import Table

RELIABILITY_BINS = 10
METHODS = ["raw", "sigmoid", "isotonic"]

PLOT = Plot(
    "Reliability",
    x="predicted",
    y="observed",
    kind="line",
    table="reliability",
    series="method",
    caption="Each point is a tenth of the judged probabilities. Calibrated probabilities follow the ideal line.",
)

Calibrator = Callable[[Array], Array]


@dataclass
class Calibration(Analysis):
    name: ClassVar[str] = "calibration"

    objective: Literal["f1", "youden", "cost"] = setting("f1", "What the decision threshold optimises.")
    false_positive_cost: float = setting(1.0, "For objective=cost.", at_least=0)
    false_negative_cost: float = setting(1.0, "For objective=cost.", at_least=0)

    def check(self, table: Table) -> None:
        if not table.y.is_classes:
            raise InputError(
                "calibration needs a binary target or a multiclass one, not a regression. Leave it out."
            )
        if self.objective != "cost" and self.false_positive_cost != self.false_negative_cost:
            raise InputError("The costs only count with calibration.objective=cost. Set it, or remove them.")

    def run(self, subject: Subject) -> AnalysisResult:
        probabilities, fold = subject.out_of_fold()
        table = subject.table
        rows = pd.DataFrame({"weight": 1.0 if table.weight is None else table.weight, "fold": fold})
        against_rest = [
            rows.assign(raw=raw, y=(table.y.values == code).astype(int))
            for code, raw in enumerate(probabilities.T)
        ]
        where = "the holdout" if subject.holdout else "each fold by the others"
        if table.y.task == "binary":
            return self._two_classes(against_rest[1], subject, where)
        return self._many_classes(dict(zip(table.y.classes, against_rest, strict=True)), subject, where)

    def _many_classes(self, classes: dict[str, pd.DataFrame], subject: Subject, where: str) -> AnalysisResult:
        """Each class is calibrated against the rest, and each row's probabilities then scaled to sum to one."""
        judged = pd.concat({label: self._judged(rows, subject) for label, rows in classes.items()})
        floored = judged[METHODS].clip(lower=1e-12)
        judged[METHODS] = floored / floored.groupby(level=1).transform("sum")
        brier = {method: len(classes) * score for method, score in _brier(judged).items()}
        summary = {"brier": brier, "judged_rows": len(judged) // len(classes)}
        maps = {label: _map(rows[rows["fold"] > HOLDOUT_FOLD]) for label, rows in classes.items()}
        curves = {label: _reliability(judged.loc[label]) for label in classes}
        tables = _tables(brier, judged, _by_class(maps)) | {"class_reliability": _by_class(curves)}
        return AnalysisResult(
            f"{_brier_text(brier)} They are summed over the classes, and judged on {where}.",
            summary,
            tables,
            [PLOT],
        )

    def _judged(self, rows: pd.DataFrame, subject: Subject) -> pd.DataFrame:
        """Rows with calibrations that other rows fitted."""
        training = rows[rows["fold"] > HOLDOUT_FOLD]
        if subject.holdout:
            return self._judge(training, rows[rows["fold"] == HOLDOUT_FOLD])
        # With time, only earlier folds may calibrate a later one.
        fold = training["fold"]
        forward = subject.table.time is not None and fold.nunique() > 1
        others = {k: fold < k if forward else fold != k for k in set(fold)}
        parts = [self._judge(training[mask], training[fold == k]) for k, mask in others.items() if mask.any()]
        return pd.concat(parts or [self._judge(training, training)])

    def _two_classes(self, rows: pd.DataFrame, subject: Subject, where: str) -> AnalysisResult:
        table, training, judged = (
            subject.table,
            rows[rows["fold"] > HOLDOUT_FOLD],
            self._judged(rows, subject),
        )
        brier = _brier(judged)
        threshold = self.best_threshold(training)
        achieved, at_half = (
            self._value_of(judged, flags) for flags in (judged["flagged"], judged["raw"] >= 0.5)
        )
        text = (
            f"{_brier_text(brier)} "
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
        return AnalysisResult(text, summary, _tables(brier, judged, _map(training)), [PLOT])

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
    # Imported here, since only this analysis needs them and they are slow to load.
    from sklearn.isotonic import IsotonicRegression
    from sklearn.linear_model import LogisticRegression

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


def _brier(judged: pd.DataFrame) -> dict[str, float]:
    return {m: np.average((judged[m] - judged["y"]) ** 2, weights=judged["weight"]) for m in METHODS}


def _brier_text(brier: dict[str, float]) -> str:
    return f"Brier score {', '.join(f'{score:.4f} {method}' for method, score in brier.items())}."


def _map(training: pd.DataFrame) -> pd.DataFrame:
    grid = np.linspace(0, 1, 201)
    return pd.DataFrame(
        {"raw": grid, **{method: apply(grid) for method, apply in _calibrators(training).items()}}
    )


def _by_class(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=["class"]).reset_index("class").reset_index(drop=True)


def _tables(brier: dict[str, float], judged: pd.DataFrame, mapping: pd.DataFrame) -> dict[str, pd.DataFrame]:
    scores = pd.DataFrame({"method": list(brier), "brier": list(brier.values())})
    return {"calibration": scores, "reliability": _reliability(judged), "calibration_map": mapping}


def _reliability(judged: pd.DataFrame) -> pd.DataFrame:
    points = []
    for method in METHODS:
        for _, part in judged.groupby(np.ceil(judged[method].rank(pct=True) * RELIABILITY_BINS)):
            means = np.average(part[[method, "y"]], axis=0, weights=part["weight"])
            points.append((method, *means, len(part)))
    points += [("ideal", 0.0, 0.0, 0), ("ideal", 1.0, 1.0, 0)]
    return pd.DataFrame(points, columns=["method", "predicted", "observed", "rows"])
