"""The report's sections on single columns: drift, protected columns, and the target by bin."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.wording import counted, listing, number
from cbsel.drift.features import findings
from cbsel.records.result import Result
from cbsel.report.charts import Axis
from cbsel.report.summary import open_suspects
from cbsel.table.selection import SELECTED

Tables = Mapping[str, pd.DataFrame]

MOST_DRIFTED, MOST_STAND_INS, MOST_SMALL_PLOTS = 30, 5, 24
THIN_SHARE = 0.01
MOST_DRAWN_BINS = 16


def drift_sections(result: Result, features: pd.DataFrame, tables: Tables) -> list[dict[str, Any]]:
    dataset = result.dataset
    places = {"drift": f"over {dataset.time!r}, in all {dataset.rows:,} rows"}
    if dataset.second:
        places = {"drift": f"in {dataset.second.name}", "drift_over_time": places["drift"]}
    status = features.set_index("feature")["status"].to_dict()
    status |= dict.fromkeys(dataset.covariates, SELECTED)
    sources: dict[str, list[str]] = {}
    if result.model_inputs:
        status |= tables["derived"].set_index("column")["status"].to_dict()
        sources = tables["derived"].groupby("column")["feature"].agg(list).to_dict()
    # A plugin's table may have one of these names.
    found = {name: tables[name] for name in places if "shifted" in tables.get(name, ())}
    return [_drift(name, frame, status, sources, places[name]) for name, frame in found.items()]


def _drift(
    name: str, frame: pd.DataFrame, status: Mapping[str, str], sources: Mapping[str, list[str]], place: str
) -> dict[str, Any]:
    """Its table has a row for each part of a date, and its sentence counts the user's columns."""

    def columns_of(rows: pd.DataFrame) -> list[str]:
        return list(dict.fromkeys(column for own in rows["feature"] for column in sources.get(own, [own])))

    frame = frame.assign(status=frame["feature"].map(status), kept=lambda rows: rows["status"] == SELECTED)
    drifted = frame[frame["drifted"]].sort_values(["kept", "psi"], ascending=False, kind="stable")
    kept, compared = columns_of(drifted[drifted["kept"]]), counted(len(columns_of(frame)), "feature")
    text = f"Drift {place}: none of the {compared} has surely drifted."
    if len(drifted):
        among = f"{len(kept):,} of them kept: {listing(kept)}" if len(kept) else "none of them kept"
        text = f"Drift {place}: {len(columns_of(drifted)):,} of {compared}, {among}."
    shown = drifted.head(MOST_DRIFTED).assign(
        finding=lambda rows: [findings(row) for row in rows.itertuples()]
    )
    if "since" in shown:
        shown["since"] = shown["since"].where(shown["shifted"])
    shown = shown.filter(["feature", "status", "psi", "adjusted_p", "since", "finding"])
    shown = shown.assign(psi=shown["psi"].round(3)).rename(columns={"adjusted_p": "adjusted_p_of_shift"})
    return {
        "name": name,
        "text": text,
        "rows": shown,
        "hidden": len(drifted) - len(shown),
        "alarm": len(kept) > 0,
    }


def drift_plots(tables: Tables) -> list[dict[str, Any]]:
    """Before and after: the rows' shares where the values shifted, and otherwise the target."""
    if "drift_by_bin" not in tables:
        return []
    drift = tables["drift"].set_index("feature")
    plots = []
    for name, rows in tables["drift_by_bin"].groupby("feature", sort=False):
        shows_target = (
            not drift.at[name, "shifted"] and "target_after" in rows and rows["target_after"].notna().any()
        )
        figure = "target" if shows_target else "share"
        moved = (rows["share_after"] - rows["share_before"]).abs()
        rows = rows.loc[
            (rows["share_before"] if shows_target else moved).nlargest(MOST_DRAWN_BINS).index.sort_values()
        ]
        values = rows[[f"{figure}_before", f"{figure}_after"]].to_numpy()
        axis = Axis.over([0, *values.ravel()], log=False)
        width = 100 / len(rows)
        bins = [
            {
                "x": round((place + 0.5) * width, 2),
                "label": str(label),
                "bars": [_bar(axis, value) for value in pair],
            }
            for place, (label, pair) in enumerate(zip(rows["bin"], values, strict=True))
        ]
        facts = (
            "the target in each bin"
            if shows_target
            else f"shares of the rows, PSI {drift.at[name, 'psi']:.2f}"
        )
        plots.append(
            {
                "name": name,
                "facts": facts,
                "ticks": axis.ticks(4),
                "width": round(0.4 * width, 2),
                "bins": bins,
            }
        )
    return plots


def _bar(axis: Axis, value: float) -> dict[str, Any] | None:
    if np.isnan(value):
        return None
    low, high = sorted([axis.at(0), axis.at(value)])
    return {"top": round(100 - high, 2), "height": round(high - low, 2), "tip": number(float(value))}


def leak_rows(result: Result, tables: Tables) -> list[list[str]]:
    """Each suspect, and what was seen in it."""
    leaks = tables["leaks"].set_index("feature")["reason"] if result.suspects else {}
    return [[name, leaks[name]] for name in open_suspects(result)]


def change_rows(result: Result, tables: Tables) -> list[list[str]]:
    return tables["changes"][["feature", "reason"]].to_numpy().tolist() if result.changes else []


def protected_rows(tables: Tables) -> list[dict[str, str]]:
    if "protected_stand_ins" not in tables:
        return []
    pairs, rows = tables["protected_stand_ins"], []
    for row in tables["protected"].itertuples():
        own = pairs[(pairs["protected_feature"] == row.protected_feature) & pairs["stands_in"].astype(bool)]
        named = [f"{p.feature} ({p.explained_alone:.0%})" for p in own.head(MOST_STAND_INS).itertuples()]
        rest = f" and {len(own) - len(named)} more" if len(own) > len(named) else ""
        explained = "an unknown share (too few values)" if pd.isna(row.explained) else f"{row.explained:.0%}"
        auc = "" if pd.isna(row.roc_auc) else f" (AUC {row.roc_auc:.2f})"
        rows.append(
            {"name": row.protected_feature, "explained": explained + auc, "by": ", ".join(named) + rest}
        )
    return rows


def small_plots(tables: Tables) -> list[dict[str, Any]]:
    """The strongest kept features, all on one scale so that they can be compared."""
    if "target_by_bin" not in tables:
        return []
    return plots_of(tables, list(tables["target_by_bin"]["feature"].unique()[:MOST_SMALL_PLOTS]))


def plots_of(tables: Tables, names: Sequence[str]) -> list[dict[str, Any]]:
    """Of those that have bins."""
    held = [tables[name] for name in ("target_by_bin", "others_by_bin") if name in tables]
    chosen = [rows for own in held if len(rows := own[own["feature"].isin(names)])]
    if not chosen:
        return []
    bins, profile = pd.concat(chosen, ignore_index=True), tables["profile"].set_index("feature")
    # A thin bin's mean is mostly luck, so it does not stretch the scale.
    axis = Axis.over(bins.loc[bins["share"] >= THIN_SHARE, "target"], log=False)
    return [
        _small_plot(name, rows, profile.loc[name], axis) for name, rows in bins.groupby("feature", sort=False)
    ]


def _missing(share: float) -> str | None:
    if not share:
        return None
    return "under 1% missing" if share < 0.01 else f"{share:.0%} missing"


def _small_plot(name: str, rows: pd.DataFrame, profile: pd.Series, axis: Axis) -> dict[str, Any]:
    largest = rows.drop_duplicates("bin").nlargest(MOST_DRAWN_BINS, "share")["bin"]
    rows = rows[rows["bin"].isin(largest)]
    series = [part for _, part in rows.groupby("class", sort=False, dropna=False)]
    bins, width = series[0], 100 / len(series[0])
    places = ((np.arange(len(bins)) + 0.5) * width).round(2)
    strength = f"explains {profile['explained']:.1%}" if "explained" in profile else f"IV {profile['iv']:.2f}"
    if "iv_low" in profile:
        strength += f" ({profile['iv_low']:.2f} to {profile['iv_high']:.2f})"
    facts = [
        strength,
        profile["direction"],
        _missing(profile["missing"]),
    ]
    return {
        "name": name,
        "facts": ", ".join(fact for fact in facts if isinstance(fact, str)),
        "ticks": axis.ticks(5),
        "width": round(0.8 * width, 2),
        "bins": [
            {"x": x, "label": str(label), "height": round(100 * share / max(bins["share"].max(), 0.3), 1)}
            for x, label, share in zip(places, bins["bin"], bins["share"], strict=True)
        ],
        "series": [
            [
                {
                    "x": x,
                    "y": round(100 - axis.at(value), 2),
                    "tip": f"{label}: {number(value)}",
                    "thin": thin,
                }
                for x, label, value, thin in zip(
                    places, part["bin"], part["target"], part["share"] < THIN_SHARE, strict=True
                )
            ]
            for part in series
        ],
        "classes": [part["class"].iloc[0] for part in series] if len(series) > 1 else [],
    }
