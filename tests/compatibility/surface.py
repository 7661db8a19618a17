"""Lists the public surface. Run it to record that in surface.json."""

import dataclasses
import inspect
import json
import re
from pathlib import Path

import cbsel
from cbsel.cli.verbs import parsers
from cbsel.engine.learners.built_in import LEARNERS
from cbsel.job.config.parsing import defaults
from cbsel.job.config.presets import presets
from cbsel.job.run import Verdict
from cbsel.selectors.registry import built_in_selectors, registry
from cbsel.testing import check_selector

RECORD = Path(__file__).with_name("surface.json")
FITTED = "fit transform fit_transform get_support get_feature_names_out get_selection_result"
METHODS = {
    "Selector": f"{FITTED} select run search_space expected_fits check needs_target",
    "CatBoostVIF": "fit fit_eliminate get_retained_features",
    "SelectionResult": "from_columns",
    "Engine": "run seed",
    "CatBoostModel": "fit predict predict_proba score",
    "Run": "transform estimator save",
    "Table": "values is_categorical with_features take",
}


def recorded_place(function, parameter, otherwise):
    found = re.search(rf'"{re.escape(function)}\((\d+): {parameter}\)"', RECORD.read_text("utf-8"))
    return found[1] if found else otherwise


def parameters(name, function):
    yield name
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else place
        if parameter.kind == parameter.VAR_KEYWORD:
            # A new keyword moves **settings along, which no caller can notice.
            where = recorded_place(name, parameter.name, place)
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{name}({where}: {parameter.name}{default})"


def members(name, kind):
    names = [*vars(kind), *(field.name for field in dataclasses.fields(kind))]
    return (f"{name}.{member}" for member in names if not member.startswith("_"))


def keys(prefix, values):
    for key, value in values.items():
        yield from (
            keys(f"{prefix}{key}.", value)
            if isinstance(value, dict)
            else [f"{prefix}{key}={json.dumps(value)}"]
        )


def surface():
    yield from parameters("testing.check_selector", check_selector)
    for name in cbsel.__all__:
        item = getattr(cbsel, name)
        # cbsel makes these and hands them over, so their constructors are not public.
        made_inside = name in ("Engine", "Table", "Run", "InputError", "CbselWarning")
        yield from [name] if made_inside else parameters(name, item)
        for method in METHODS.get(name, "").split():
            yield from parameters(f"{name}.{method}", getattr(item, method))
    yield from members("Run", cbsel.Run)
    yield from members("Run.verdict", Verdict)
    yield from keys("config ", defaults() | {"scorer": LEARNERS["catboost"].defaults})
    for kind in built_in_selectors():
        yield from keys(f"config selector={kind.name} ", registry().complete({"name": kind.name}))
    yield from (f"option {group}={name}" for group, names in presets().items() for name in names)
    for verb, verb_parser in parsers().items():
        yield from (
            f"cbsel {verb} {flag}" for a in verb_parser._actions for flag in a.option_strings or [a.dest]
        )


if __name__ == "__main__":
    RECORD.write_text(json.dumps(sorted(set(surface())), indent=0) + "\n", encoding="utf-8")
