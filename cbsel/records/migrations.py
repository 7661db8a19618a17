"""What earlier releases stored, in today's shape. Nothing outside this module knows an older one.

There is a function for each step from one format to the next. A config does not state its format, so it goes
through every step, and each step leaves a newer config as it is.
"""

import contextlib
import copy
import csv
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from cbsel.core.errors import InputError
from cbsel.core.findings import SETTING, Finding, unheard
from cbsel.core.wording import listing
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.missing_codes import by_column
from cbsel.datasets.names import columns_like
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.schema import Schema

Json = dict[str, Any]

# Each only chose an older default. They are listed by the config group or the selector that had them.
_REMOVED_KEYS = {
    "dataset": ("lean_encoding",),
    "tune": ("repeat_points",),
    "boruta": ("stumps", "stop_early"),
    "null_importance": ("with_found",),
    "chain": ("compare_twins",),
    "boruta_vif": ("compare_twins",),
}
_GROUPS = ("dataset", "tune")
# The keys by which a config for the former default selector differs from one for today's.
_ONLY_BORUTAS = (
    *("max_iter", "alpha", "correction_method", "importance_type", "patience"),
    *("drop_rejected", "rough_fix", "sample_fraction", *_REMOVED_KEYS["boruta"]),
)
_ONLY_SMALLESTS = ("max_features", "tolerance", "cv_folds", "max_cost", "current")


@dataclass
class Stored:
    """A run's files, or a config alone. A step changes it in place."""

    config: Json | None
    result: Json | None = None
    schema: Json | None = None
    folder: Path = Path()
    # The dotted keys that the user has just given, which mean what they mean today.
    typed: Collection[str] = ()
    # What the steps did to the config that its user should know.
    notes: list[Finding] = field(default_factory=list)


def _to_format_2(stored: Stored) -> None:
    if stored.config is not None:
        stored.notes += _notes_on_removed(list(_remove_keys(stored.config, stored.typed)))
        if "evaluation.tolerance" not in stored.typed:
            _move_default_tolerance(stored.config)
    if stored.result is None:
        return
    config = stored.config or {}
    _add_what_the_first_release_lacked(stored.result, config, stored.folder)
    result = stored.result
    result["provenance"].pop("corrections", None)
    _add(result["provenance"], directory=None, commit=None)
    result["findings"] = [
        {
            "kind": SETTING if text in result["config_warnings"] else "note",
            "features": [],
            "evidence": text,
            "action": "",
        }
        for text in result["warnings"]
    ]
    if evaluation := result["evaluation"]:
        _add(evaluation["test"], skill_kept=None, skill_interval=None)
        _add(evaluation["verdict"], cause=None)
        _add(evaluation, decay=None, without_suspects=None)
    _add(result["dataset"], event=None, fold=None, count=None, covariates=[], dates=[], text=[])
    _add(
        result, row_counts=[], model_inputs=None, model=None, suspects=[], drift=_drift(result, stored.folder)
    )
    result["method"] = result["selector"] and _method(result["selector"], config.get("selector", {}))
    # A check kept the keys of its later table in its result.
    keys_of_later_table = result["check"].pop("layout") if result["check"] else None
    if "dataset" in config:
        config["dataset"]["test"] = keys_of_later_table or None
        stored.schema = result["dataset"] and _schema_outline(result["dataset"], config["dataset"])


_STEPS: dict[int, Callable[[Stored], None]] = {2: _to_format_2}
FORMAT_VERSION = max(_STEPS)


def migrated_run(folder: Path, result: Json, config: Json | None) -> Stored:
    """`config` is None if the run has lost it."""
    stored = Stored(config, result, folder=folder)
    for version, step in _STEPS.items():
        if result["format_version"] < version:
            step(stored)
            result["format_version"] = version
    return stored


def migrated_config(config: Mapping[str, Any], typed: Collection[str] = ()) -> Stored:
    stored = Stored(copy.deepcopy(dict(config)), typed=typed)
    _name_boruta(stored)
    for step in _STEPS.values():
        step(stored)
    return stored


def as_it_was_read(config: Json) -> Json:
    """A saved config without `dataset.max_rows` is of a run that held all its rows."""
    _add(_mapping(config.get("dataset")), max_rows=None)
    return config


def migrated_sweep(keys: Collection[str], in_use: Collection[str]) -> tuple[list[str], list[Finding]]:
    """The dotted keys that an experiment file sweeps, without those that are gone.

    `in_use` holds the settings of the installed selectors, as a plugin may have such a name.
    """
    gone = [key for key in keys if _is_removed(key.lstrip("+"), in_use)]
    return [key for key in keys if key not in gone], _notes_on_removed(gone)


def migrated_schema(stored: Json | None, config: Json, digest: str) -> Schema:
    """Format 1 stored only the features' kinds. The rest is learnt from its table, if that is there and unchanged."""
    schema = msgspec.convert(stored, Schema)
    if schema.is_outline:
        with unheard(), contextlib.suppress(InputError, OSError):
            categorical = [*config["dataset"]["categorical"], *schema.of_kind("categorical")]
            options = DatasetOptions(**config["dataset"] | {"categorical": categorical, "dates": "exclude"})
            dataset = load_dataset(options, needs_target=False)
            if dataset.digest == digest:
                return dataset.schema
    return schema


def migrated_study(stored: Json) -> Json:
    """What a study keeps of its settings.

    Boruta and RFE once had another default `task_type`, which no run used, and `smallest` had no `current`.
    """
    study = copy.deepcopy(stored)
    for settings in _mapping(study["settings"].get("selector")).values():
        if settings.get("task_type") == "classification":
            settings["task_type"] = "auto"
        if {"max_cost", "cv_folds", "tolerance"} <= settings.keys():
            settings.setdefault("current", None)
    return study


def extendable_name(name: str, attributes: Mapping[str, Any]) -> str:
    """Where the trials go that are meant for the stored study with these user attributes.

    Format 1 kept only digests of a study's settings, so nothing can be added to one of its own.
    """
    return f"{name}-2" if "fingerprint" in attributes else name


def _is_removed(key: str, in_use: Collection[str]) -> bool:
    *owners, name = key.split(".")
    if owners[:1] == ["selector"] or owners[:2] == ["tune", "space"]:
        of_selectors = (keys for owner, keys in _REMOVED_KEYS.items() if owner not in _GROUPS)
        return name not in in_use and any(name in keys for keys in of_selectors)
    return len(owners) == 1 and owners[0] in _GROUPS and name in _REMOVED_KEYS[owners[0]]


def _notes_on_removed(keys: Collection[str]) -> list[Finding]:
    evidence = f"The config holds {listing(keys, most=len(keys))}, which cbsel 2.0.0 removed."
    return (
        [Finding("removed_keys", (), evidence, "Today's behaviour applies; see CHANGELOG.md.")]
        if keys
        else []
    )


def _remove_keys(config: Json, typed: Collection[str]) -> Iterator[str]:
    selector = _mapping(config.get("selector"))
    space = _mapping(_mapping(config.get("tune")).get("space"))
    # Each holder of settings: its place in the config, and the group or selector that it is for.
    holders: list[tuple[str, Any, str]] = [(group, config.get(group), group) for group in _GROUPS]
    for place, top in (("selector", selector), ("tune.space", space)):
        holders.append((place, top, str(selector.get("name"))))
        holders += [(f"{place}.{held}", top[held], held) for held in top if held not in _GROUPS]
    for place, settings, owner in holders:
        for key in _REMOVED_KEYS.get(owner, ()):
            if key in _mapping(settings) and f"{place}.{key}" not in typed:
                del settings[key]
                yield f"{place}.{key}"
    # A search space may also spell a held selector's key with a dot.
    for dotted in list(space):
        owner, _, key = str(dotted).removeprefix("selector.").partition(".")
        if key in _REMOVED_KEYS.get(owner, ()):
            del space[dotted]
            yield f"tune.space.{dotted}"


def _name_boruta(stored: Stored) -> None:
    """It was the default selector, so a file could set or tune its keys without naming it."""
    config = stored.config or {}
    selector, space = _mapping(config.get("selector")), _mapping(_mapping(config.get("tune")).get("space"))
    if selector.get("name") != "smallest" or "selector" in stored.typed:
        return
    held = [f"selector.{key}" for key in selector] + [f"tune.space.{key}" for key in space]
    from_a_file = [key for key in held if not {key, "tune.space"} & set(stored.typed)]
    if own := [key for key in from_a_file if key.rpartition(".")[2] in _ONLY_BORUTAS]:
        settings = {key: value for key, value in selector.items() if key not in _ONLY_SMALLESTS}
        config["selector"] = settings | {"name": "boruta"}
        evidence = (
            f"The config names no selector but holds {listing(own)}, so it runs Boruta, the former default."
        )
        stored.notes.append(
            Finding(SETTING, (), evidence, "Add '- override /selector: boruta' under its defaults.")
        )


def _move_default_tolerance(config: Json) -> None:
    """It was a share of the score, and is one of the skill. Only a config of format 1 has no `dataset.test`."""
    evaluation = _mapping(config.get("evaluation"))
    if "test" not in _mapping(config.get("dataset")) and evaluation.get("tolerance") == 0.01:
        evaluation["tolerance"] = 0.05


def _mapping(value: Any) -> Json:
    """A config may be malformed, which is for its parser to say."""
    return value if isinstance(value, dict) else {}


def _add_what_the_first_release_lacked(result: Json, config: Json, folder: Path) -> None:
    """It wrote format 1 too, with fewer keys."""
    lacking: Json = dict.fromkeys(("dataset", "selector", "evaluation", "tuning", "check"))
    _add(result, **lacking, warnings=[], splits=[], tables=[])
    _add(result, config_warnings=[text for text in result["warnings"] if "no effect" in text])
    _add(result["provenance"], sweep=folder.absolute().parent.name if folder.name.isdecimal() else None)
    _add(result["dataset"], objective="auto", exposure=None, level_digests={})
    if evaluation := result["evaluation"]:
        _add(evaluation["test"], constant=None, intervals={})
        _add(evaluation["verdict"], beats_constant=None)
    _add(
        config.get("dataset"), test_path=None, objective="auto", quantile=0.5, tweedie_power=1.5, blocks=None
    )
    _add(config.get("evaluation"), split="both")


def _add(values: Json | None, **lacking: Any) -> None:
    if values is not None:
        for key, value in lacking.items():
            values.setdefault(key, value)


def _drift(result: Json, folder: Path) -> Json | None:
    """Format 1 had it in tables alone, and looked at neither the target nor the scores."""
    drifted = {}
    for name in {"drift", "drift_over_time"} & set(result["tables"]):
        with (
            contextlib.suppress(OSError, KeyError),
            (folder / "tables" / f"{name}.csv").open(encoding="utf-8") as file,
        ):
            drifted[name] = [row["feature"] for row in csv.DictReader(file) if row["drifted"] == "True"]
    if "drift" not in drifted:
        return None
    kept = {
        name: [each for each in names if each in result["selected_features"]]
        for name, names in drifted.items()
    }
    lists = {
        "features": drifted["drift"],
        "kept": kept["drift"],
        "kept_over_time": kept.get("drift_over_time", []),
    }
    return lists | {"target": False, "target_shift": None, "score_psi": None}


def _method(selector: Json, settings: Json) -> Json:
    """Format 1 worked this out from the selector's name and settings whenever it drew a report."""
    is_smallest = selector["name"] == "smallest"
    steps = " and then ".join(map(str, settings.get("steps") or ()))
    holders = {"rough_fix": settings, "boruta.rough_fix": _mapping(settings.get("boruta"))}
    return {
        "clause": f"runs {steps}" if steps else "",
        "max_features": selector.get("max_features") if is_smallest else None,
        "max_cost": None,
        "after_harm": "lower selector.tolerance or raise any selector.max_features" if is_smallest else "",
        "settling_keys": [key for key, holder in holders.items() if holder.get("rough_fix") is False],
    }


def _schema_outline(dataset: Json, options: Json) -> Json:
    """The kinds of the features. A kept date was listed as numeric, so what was kept on request has no rule."""

    def matches(key: str) -> set[str]:
        return {name for pattern in options[key] for name in columns_like(pattern, dataset["numeric"])}

    kept, lenient = matches("keep"), matches("numeric")
    features: Json = {name: {"kind": "categorical"} for name in dataset["categorical"]}
    for name in dataset["numeric"]:
        if name in lenient or name not in kept:
            features[name] = {"kind": "numeric", "words_are_missing": name in lenient}
    target = None
    if dataset["task"]:
        is_reversed = options["positive"] is not None and dataset["classes"] != sorted(dataset["classes"])
        target = {"name": dataset["target"], "task": dataset["task"], "classes": dataset["classes"]}
        target |= {"reversed": is_reversed, "objective": {"name": dataset["objective"]}}
    formats = {key: options[key] for key in ("decimal", "time_format")}
    formats["na_values"] = by_column(options["na_values"])
    return {"features": features, "target": target, **formats, "amounts": {}, "is_outline": True}
