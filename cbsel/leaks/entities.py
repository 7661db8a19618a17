"""Repeated entities, such as customers, in a table that names no group.

The sign is rows that agree in several fine-grained columns and in the target. The proof is a score that falls once
such rows are kept together.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.formulas import f_test
from cbsel.core.ranks import dense, means_by
from cbsel.datasets.screening.exclusions import IDENTIFIER_NAME
from cbsel.engine import Engine
from cbsel.leaks.quick_skill import MOST_FITTED_COLUMNS, MOST_FITTED_ROWS, quick_skills
from cbsel.stats.association import MOST_ROWS
from cbsel.stats.samples import Sample
from cbsel.table.feature_map import TEXT
from cbsel.table.table import Table

FEWEST_ENTITIES, FEWEST_TEXTS = 20, 50
# A column is fine-grained if two rows agree in it this seldom.
FINE = 0.08
# The share of the rows that must repeat an entity, and of those that must agree in a column of its key.
LEAST_REPEATS, CONSTANT = 0.2, 0.95
MOST_ANCHORS = 4
# How far an entity's rows must agree in the target, from 0 for chance to 1. Rows that share several measurements
# are surely one entity. Those that share labels may only be alike, and known entities return in later rows.
AGREEMENT_OF_MEASURED, AGREEMENT_OF_LABELLED, AGREEMENT_OF_ONE_COLUMN = 0.15, 0.7, 0.99
# The skill must fall by this much, and by this share of itself.
LEAST_FALL, LEAST_SHARE_LOST = 0.05, 0.2
# Only a model that can learn entities by heart shows the fall.
DEEP = {"depth": 6, "iterations": 100}
# Any two of these parts nearly name a date. To keep a date's rows together loses nothing, so less proof will do.
PARTS_OF_A_DAY = ("weekday", "day of the month", "month")
LUCK_P, LEAST_FALL_FOR_DATES = 0.001, 0.03


@dataclass(frozen=True)
class Entities:
    # The columns in which the rows of one entity agree.
    key: tuple[str, ...]
    skill_on_known: float
    skill_on_new: float
    # The column, if the entities are its dates and the key its parts.
    date: str | None = None

    @property
    def flatter_the_score(self) -> bool:
        fall = self.skill_on_known - max(self.skill_on_new, 0)
        if self.date:
            return fall >= LEAST_FALL_FOR_DATES
        return fall >= max(LEAST_FALL, LEAST_SHARE_LOST * self.skill_on_known)


def repeated_entities(table: Table, trusted: Collection[str], engine: Engine) -> Entities | None:
    rows = table.without_copies()
    # A stretch of the rows, since evenly spaced ones would part the neighbours of a sorted file.
    rows = rows.take(np.arange(min(len(rows), MOST_ROWS)))
    for key in _likely_keys(rows, [name for name in rows.as_given().features if name not in trusted]):
        agreement = _target_agreement(rows, labels_by(rows, key))
        # Twins of one strong column agree with the target too, but no more than at the next value.
        if (
            agreement >= _least_agreement(rows, key)
            and agreement - _agreement_nearby(rows, key) >= AGREEMENT_OF_MEASURED
        ):
            return _proven(table.without_copies(), key, engine)
    for key in _texts_that_repeat(rows, trusted):
        labels = labels_by(rows, key)
        # The rows of a stock phrase agree too, but no more than those of other texts with like words.
        of_new_texts = replace(rows, group=labels).learnt_on()
        is_shared = (
            _target_agreement(rows, labels) - _agreement_nearby(of_new_texts, key) >= AGREEMENT_OF_MEASURED
        )
        if is_shared and (found := _proven(table.without_copies(), key, engine)):
            return found
    for date, key in _days(rows).items():
        is_shared = date not in trusted and _has_luck_of_its_own(rows, key)
        if is_shared and (found := _proven(table.without_copies(), key, engine, date)):
            return found
    return None


def _texts_that_repeat(table: Table, trusted: Collection[str]) -> Iterator[tuple[str, ...]]:
    """As an address does. Stock phrases are fewer, and will come again."""
    feature_map = table.feature_map
    for source, name in {feature_map.owner_of(name): name for name in feature_map.of_kind(TEXT)}.items():
        if source not in trusted and name in table.features:
            sizes = np.bincount(labels_by(table, [name]))
            if (sizes > 1).sum() >= FEWEST_TEXTS and len(sizes) <= (1 - LEAST_REPEATS) * len(table):
                yield (name,)


def _days(table: Table) -> dict[str, tuple[str, ...]]:
    """The parts by which a model could learn each date by heart. With a time, splits go forward and show that."""
    keys: dict[str, tuple[str, ...]] = {}
    of_days = set() if table.has_dates else set(table.feature_map.of_kind(*PARTS_OF_A_DAY))
    for name in filter(of_days.__contains__, table.features):
        date = table.feature_map.owner_of(name)
        keys[date] = (*keys.get(date, ()), name)
    return {date: key for date, key in keys.items() if len(key) > 1}


def _has_luck_of_its_own(table: Table, parts: Sequence[str]) -> bool:
    """Whether the target differs between dates of the same weekday: an F test."""
    date = labels_by(table, parts)
    weekday = labels_by(
        table, [name for name in parts if name in table.feature_map.of_kind("weekday")] or parts[-1:]
    )
    between, within = date.max() - weekday.max(), len(table) - date.max() - 1
    sample = Sample(table)
    signal = sample.residual[sample.commonest_outputs()[0]]
    of_date, of_weekday = (means_by(labels, signal)[labels] for labels in (date, weekday))
    explained, left = np.sum((of_date - of_weekday) ** 2), np.sum((signal - of_date) ** 2)
    return f_test(explained, between, left, within) < LUCK_P


def labels_by(table: Table, key: Sequence[str]) -> Array:
    """Equal for the rows that agree in these columns. A row that has none of them is by itself."""
    labels = np.zeros(len(table), dtype=np.int64)
    for name in key:
        codes = pd.factorize(_identities(table, name), use_na_sentinel=False)[0]
        labels = pd.factorize(labels * (codes.max() + 1) + codes)[0]
    is_known = np.any([table.present(name) for name in key], axis=0)
    return pd.factorize(np.where(is_known, labels, -1 - np.arange(len(table))))[0]


def key_of(table: Table, columns: Collection[str]) -> list[str]:
    """The features in which a run's entities agreed, from their columns. Empty unless the table has them all."""
    feature_map = table.feature_map
    finer = set(feature_map.of_dates()) - set(feature_map.of_kind(*PARTS_OF_A_DAY))
    key = [name for name in table.columns if name not in finer and feature_map.owner_of(name) in columns]
    return key if set(feature_map.sources_of(key)) == set(columns) else []


def _identities(table: Table, name: str) -> Array:
    """Equal texts have different scores where those were learnt, in the first table, so there their codes count."""
    text = table.feature_map.texts.get(table.feature_map.owner_of(name))
    if text is None:
        return table.values(name)
    in_second_table = -1 - dense(table.values(name))
    return np.where(table.rows < len(text.codes), text.codes.take(table.rows, mode="clip"), in_second_table)


def _likely_keys(table: Table, names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """From each of the finest columns that repeat: the fine columns that are constant along with it."""
    codes, by_chance = {}, {}
    for name in names:
        own = pd.factorize(table.values(name), use_na_sentinel=False)[0]
        shares = np.bincount(own) / len(own)
        if FEWEST_ENTITIES <= len(shares) <= (1 - LEAST_REPEATS) * len(own) and shares @ shares <= FINE:
            codes[name], by_chance[name] = own, shares @ shares
    fine = sorted(codes, key=by_chance.__getitem__)[:MOST_FITTED_COLUMNS]

    def agreement(key: Sequence[str]) -> pd.Series:
        first, second = _neighbours(labels_by(table, key))
        if len(first) < LEAST_REPEATS * len(table):
            return pd.Series(0.0, fine)
        return pd.Series({name: np.mean(codes[name][first] == codes[name][second]) for name in fine})

    tried = set()
    for anchor in fine[:MOST_ANCHORS]:
        agrees = agreement([anchor])
        partners = (agrees - pd.Series(by_chance)).dropna().drop(anchor)
        # Different entities may share the anchor's value by chance, and a second column tells them apart.
        if len(partners) and partners.max() > LEAST_REPEATS / 2 and agrees[partners.idxmax()] < CONSTANT:
            agrees = agreement([anchor, str(partners.idxmax())])
            # Any two columns make cells. Only a third that is constant in them shows an entity.
            if (agrees >= CONSTANT).sum() < 3:
                continue
        key = tuple(table.in_file_order(agrees.index[agrees >= CONSTANT]))
        if key and key not in tried:
            tried.add(key)
            yield key


def _neighbours(labels: Array) -> tuple[Array, Array]:
    """Pairs of rows: each with the next that has its label."""
    order = np.argsort(labels, kind="stable")
    same = labels[order[1:]] == labels[order[:-1]]
    return order[:-1][same], order[1:][same]


def _target_agreement(table: Table, labels: Array) -> float:
    # In a random order, or a file that is sorted by its target would agree in anything.
    shuffled = np.random.default_rng(0).permutation(len(table))
    first, second = _neighbours(labels[shuffled])
    return _kappa(table, shuffled[first], shuffled[second])


def _agreement_nearby(table: Table, key: Sequence[str]) -> float:
    """Between different entities that are next to one another in a numeric column of the key."""
    shuffled = np.random.default_rng(0).permutation(len(table))
    one_of_each = shuffled[np.unique(labels_by(table, key)[shuffled], return_index=True)[1]]
    lines = [
        one_of_each[np.argsort(table.values(name)[one_of_each])]
        for name in key
        if not table.is_categorical(name)
    ]
    return max((_kappa(table, line[:-1], line[1:]) for line in lines), default=0.0)


def _kappa(table: Table, first: Array, second: Array) -> float:
    return table.y.agreement(first, second) if len(first) >= FEWEST_ENTITIES else 0.0


def _least_agreement(table: Table, key: Sequence[str]) -> float:
    if len(key) == 1:
        return AGREEMENT_OF_LABELLED if IDENTIFIER_NAME.search(key[0]) else AGREEMENT_OF_ONE_COLUMN
    if table.has_dates:
        return AGREEMENT_OF_ONE_COLUMN
    measured = [
        name for name in key if not table.is_categorical(name) and np.nan_to_num(table.values(name) % 1).any()
    ]
    return AGREEMENT_OF_MEASURED if len(measured) > 1 else AGREEMENT_OF_LABELLED


def _proven(table: Table, key: tuple[str, ...], engine: Engine, date: str | None = None) -> Entities | None:
    labels = labels_by(table, key)
    drawn = np.random.default_rng(engine.seed("entities")).permutation(labels.max() + 1)[labels]
    rows = np.sort(np.argsort(drawn, kind="stable")[:MOST_FITTED_ROWS])
    features = dict.fromkeys([*key, *table.features[:MOST_FITTED_COLUMNS]])
    mixed = table.take(rows).with_features(features)
    try:
        known, new = (
            found.skill for found in quick_skills([mixed, replace(mixed, group=labels[rows])], engine, DEEP)
        )
    except InputError:
        # The entities cannot be kept apart in these dates.
        return None
    found = Entities(key, known, new, date)
    return found if found.flatter_the_score else None
