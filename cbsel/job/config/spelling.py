"""The config key that a word in another spelling stands for, such as dataset.drop for `drop`."""

import difflib
from collections.abc import Mapping

from cbsel.job.config.parsing import defaults
from cbsel.selectors.parameters import own_settings
from cbsel.selectors.registry import registry

# What other tools call them.
_OTHER_NAMES = {
    "dataset.path": ("x", "df", "data", "table", "file", "csv", "input", "train"),
    "dataset.target": ("y", "t", "label"),
    "dataset.test_path": ("test",),
    "dataset.drop": ("exclude", "ignore", "id", "ids"),
    "dataset.group": ("groups",),
    "dataset.weight": ("sample_weight",),
    "dataset.categorical": ("cat_features",),
    "dataset.task": ("task_type",),
    "selector": ("method",),
    "selector.max_features": ("k", "top", "n_features"),
    "scorer": ("model", "estimator"),
    "evaluation.folds": ("cv",),
    "seed": ("random_state",),
}


def key_for(word: str, selector: object = None) -> str | None:
    """None if no key is near. A `selector`'s name settles the keys that several groups have."""
    groups = defaults()
    selectors = registry().selectors
    groups["selector"] = own_settings(selectors.get(str(selector), selectors["smallest"]))
    keys = {name: name for name in groups}
    keys |= {name: key for key, names in _OTHER_NAMES.items() for name in names}
    for group in dict.fromkeys(["dataset", "selector", "evaluation", *groups]):
        for name in groups[group] if isinstance(groups[group], Mapping) else ():
            keys.setdefault(name, f"{group}.{name}")
    keys = {name: f"selector.{name}" for name in registry().setting_names()} | keys
    nearest = difflib.get_close_matches(word.lower().replace("-", "_"), keys, n=1, cutoff=0.75)
    return keys[nearest[0]] if nearest else None
