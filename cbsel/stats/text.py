"""Free text as a number: a ridge regression of the target on the words that a text holds.

The score is learnt from the target, so whoever selects or trains on some rows learns it again from those alone. They
get scores from models that did not see them, and all other rows get that of a model of them all.
"""

import unicodedata
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from cbsel.core.digests import digest
from cbsel.core.dtypes import Array
from cbsel.core.ranks import dense
from cbsel.stats.covariates import cleared
from cbsel.stats.samples import Sample
from cbsel.table.table import Table

SLOTS = 2**20
# These scripts put no spaces between words, so each of their signs is a token: Thai, Lao, Khmer, Chinese and Japanese.
_UNSPACED = r"\u0e00-\u0eff\u1780-\u17ff\u3040-\u9fff"
# Python's \w would cut the words of Indic scripts at their vowel signs.
TOKEN = rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+|[\U0001f300-\U0001faff]"
PENALTY = 4.0
# Words count only if their scores surely predict: a z of 2.3, times √2 as each row both teaches and is scored.
PREDICTS_Z = 3.3


@dataclass(frozen=True)
class Weights:
    """What each word adds to the score. Words are known by their hashes, so no text is saved."""

    slots: tuple[int, ...] = ()
    values: tuple[float, ...] = ()
    intercept: float = 0.0


@dataclass(frozen=True, eq=False)
class Words:
    # (rows of the file, slots that occur): 1 where a text holds a word.
    held: sparse.csr_array
    slots: Array
    is_missing: Array
    _learnt: dict[str, tuple[Array, Weights]] = field(default_factory=dict)

    @classmethod
    def of(cls, texts: pd.Series) -> "Words":
        # Imported here, since few tables have text.
        from sklearn.feature_extraction.text import HashingVectorizer

        codes, distinct = pd.factorize(texts)
        hashing = HashingVectorizer(
            token_pattern=TOKEN, n_features=SLOTS, binary=True, norm=None, alternate_sign=False
        )
        # A missing cell's code, -1, takes the empty text at the end.
        held = hashing.transform([*(unicodedata.normalize("NFC", text) for text in distinct.tolist()), ""])
        slots = np.flatnonzero(np.bincount(held.indices))
        return cls(sparse.csr_array(held[:, slots][codes]), slots, codes < 0)

    def scores(self, weights: Weights) -> Array:
        by_slot = np.zeros(SLOTS)
        by_slot[list(weights.slots)] = weights.values
        return np.where(self.is_missing, np.nan, self.held @ by_slot[self.slots] + weights.intercept)

    def scores_from(self, training: Table, output: int) -> Array:
        """For every row of the file."""
        return self._learnt_on(training, output)[0]

    def weights_from(self, training: Table, output: int) -> Weights:
        """Those that score new rows."""
        return self._learnt_on(training, output)[1]

    def _learnt_on(self, training: Table, output: int) -> tuple[Array, Weights]:
        key = digest(training.rows, training.with_features(()).digest, output)
        if key not in self._learnt:
            self._learnt[key] = self._learn(training, output)
        return self._learnt[key]

    def _learn(self, training: Table, output: int) -> tuple[Array, Weights]:
        sample = Sample(training)
        # Or the words would spend themselves on what every model already has.
        signal = cleared(training, sample.residual[min(output, len(sample.residual) - 1)])
        signal, held = signal / (signal.std() or 1), self.held[training.rows]
        # The cases of one counted row share a score, and so a fold.
        _, first, row = np.unique(training.rows, return_index=True, return_inverse=True)
        fold, unseen = sample.fold[first][row], np.zeros(len(training))
        for number in np.unique(fold):
            own = fold == number
            values, intercept = _ridge(held[~own], signal[~own], sample.weight[~own])
            unseen[own] = held[own] @ values + intercept
        if not _surely_predicts(training, sample.weight * signal * (unseen - unseen.mean())):
            return self.scores(Weights()), Weights()
        values, intercept = _ridge(held, signal, sample.weight)
        used = np.flatnonzero(values)
        weights = Weights(tuple(self.slots[used].tolist()), tuple(values[used].tolist()), intercept)
        scores = self.scores(weights)
        scores[training.rows] = np.where(self.is_missing[training.rows], np.nan, unseen)
        return scores, weights


def _ridge(held: sparse.csr_array, signal: Array, weight: Array) -> tuple[Array, float]:
    """A value for each word, and the intercept. Words are scaled by their inverse document frequency."""
    from sklearn.linear_model import Ridge

    texts = np.bincount(held.indices, minlength=held.shape[1])
    scale = np.where(texts > 1, np.log(max(1, len(signal)) / np.maximum(texts, 1)), 0)
    if not scale.any():
        return scale, 0.0
    scale /= np.sqrt(texts @ scale**2 / len(signal))
    scaled = sparse.csr_array((scale[held.indices], held.indices, held.indptr), shape=held.shape)
    model = Ridge(PENALTY, solver="lsqr", tol=1e-3).fit(scaled, signal, weight)
    return (model.coef_ * scale).round(6), round(float(model.intercept_), 6)


def _surely_predicts(training: Table, products: Array) -> bool:
    together = training.copies if training.group is None else training.group
    sums = products if together is None else np.bincount(dense(together), products)
    return bool(sums.sum() > PREDICTS_Z * np.linalg.norm(sums))
