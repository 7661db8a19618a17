"""Writes docs/config.md from the settings in the code. A test fails if the page differs."""

import json
import re
from pathlib import Path

from cbsel.core.settings import Setting, settings_of
from cbsel.engine.learners.catboost.params import SCORER_PARAMS, UNSET_PARAMS
from cbsel.job.config.parsing import GROUPS, defaults
from cbsel.job.config.presets import CONF, presets
from cbsel.selectors.parameters import own_settings
from cbsel.selectors.registry import built_in_selectors, config_default
from cbsel.selectors.vif.models import MODEL_PARAMS

PAGE = Path(__file__).with_name("config.md")
BRIEFLY = {
    "whole number": "integer",
    "one of ": "",
    ", at least": " from",
    ", above": " above",
    "true or false": "boolean",
}

INTRODUCTION = """\
# Config reference

<!-- Written by docs/write_config_reference.py. -->

Choose an option with `GROUP=OPTION` and set a key with `GROUP.KEY=VALUE`. `cbsel --cfg job` prints the result.
An unknown key or a bad value stops the run before the first fit. Two keys belong to no group: `seed` (42) and
`analysis`, a list of `calibration`, `interactions`, `oof` and `worth`."""


def table(header: list[str], rows: list[tuple[str, ...]]) -> str:
    top, *others = (f"| {' | '.join(row)} |" for row in [header, *rows])
    return "\n".join([top, "|" + "---|" * len(header), *others])


def value(plain: object) -> str:
    return f"`{plain if isinstance(plain, str) else json.dumps(plain)}`"


def allowed(declared: Setting) -> str:
    """In brief. That null is allowed goes without saying where it is the default."""
    if declared.selectors:
        return "selector name(s)"
    text = declared.allowed.replace(" or null", "") if declared.default is None else declared.allowed
    for words, brief in BRIEFLY.items():
        text = text.replace(words, brief)
    return re.sub(r"\ba ", "", text)


def keys(prefix: str, settings: dict[str, Setting]) -> str:
    rows = [
        (
            f"`{prefix}.{name}`",
            value(config_default(s)),
            allowed(s),
            s.help,
        )
        for name, s in settings.items()
        if s.help
    ]
    return table(["Key", "Default", "Allowed", "Meaning"], rows)


def page() -> str:
    options = []
    for group, names in presets().items():
        for name in names if group != "experiment" else []:
            comment = (CONF / group / f"{name}.yaml").read_text("utf-8").splitlines()[0]
            options.append((f"`{group}={name}`", comment.removeprefix("# ")))
    parts = [INTRODUCTION, "## Options", table(["Option", "Meaning"], options)]
    for group, kind in GROUPS.items():
        if any(declared.help for declared in settings_of(kind).values()):
            parts += [f"## {group}", keys(group, settings_of(kind))]
    for kind in built_in_selectors():
        parts += [
            f"## selector={kind.name}",
            kind.__doc__.splitlines()[0],
            keys("selector", own_settings(kind)),
        ]
    selector, scorer = defaults()["catboost"] | UNSET_PARAMS, SCORER_PARAMS
    layers = (selector, selector | MODEL_PARAMS, scorer)
    names = dict.fromkeys(name for layer in layers for name in layer)
    rows = [
        (f"`{name}`", *(value(layer[name]) if name in layer else "" for layer in layers)) for name in names
    ]
    parts += [
        "## catboost and scorer",
        "`catboost.KEY` reaches the selectors' models, and `scorer.KEY` the default "
        "[scorer](selectors.md#the-scorer).\n"
        "Both take any CatBoost parameter except those that name columns. "
        "Threads, logging and files are cbsel's to manage.\n"
        "Where VIF differs, the config shows `null` or nothing until you set it. A blank is CatBoost's default.\n"
        "The selectors' `rsm` adapts so that a split is offered 3 to 300 columns, and never falls under 0.02.\n"
        "`auto` follows a fit's training rows. Up to 3,000 the rate is 0.1 and each tree draws 80% of them; by\n"
        "35,000 those reach 0.2 and 30%. The limit is four trees a row, between 300 and 2,000.\n"
        "The `auto` statistics are [richer for categories of many levels](methods.md#categories). The depth is 6\n"
        "and the borders are 32, except [on few rows](methods.md#the-scorers-size). Each split sees every\n"
        "column, except in a very wide table.",
        table(["Parameter", "Selectors", "VIF", "Scorer"], rows),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
