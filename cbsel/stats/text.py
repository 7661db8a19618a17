"""Free text as a number: ridge regressions of the target on all the words that it holds, and on its plain ones.

The score is learnt from the target, so whoever selects or trains on some rows learns it again from those alone. They
get scores from models that did not see them, and all other rows get that of a model of them all.
"""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import scipy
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
_LETTER = rf"[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff]"
_EMOJI = r"\u2600-\u27bf\u2b00-\u2bff\U0001f300-\U0001faff"
TOKEN = rf"[{_UNSPACED}{_EMOJI}]|(?:{_LETTER})+"
PENALTY = 4.0
# Words count only if their scores surely predict: a z of 2.3, times √2 as each row both teaches and is scored.
PREDICTS_Z = 3.3

# A value for each word, and the intercept.
Fitted = tuple[Array, float]
# From the words held, the signal and the weights of some rows.
Model = Callable[[sparse.csr_array, Array, Array], Fitted]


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
    # For each row of the file: a code that equal texts share, or -1 for none.
    codes: Array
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
        return cls(sparse.csr_array(held[:, slots][codes]), slots, codes)

    def scores(self, weights: Weights) -> Array:
        by_slot = np.zeros(SLOTS)
        by_slot[list(weights.slots)] = weights.values
        return np.where(self.codes < 0, np.nan, self.held @ by_slot[self.slots] + weights.intercept)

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
        fold, weight = sample.fold[first][row], sample.weight
        by_model = {model: _out_of_fold(model, held, signal, weight, fold) for model in MODELS}
        sure = {
            model: own
            for model, own in by_model.items()
            if _surely_predicts(training, weight * signal * (own - own.mean()))
        }
        if not sure:
            return self.scores(Weights()), Weights()
        candidates = np.column_stack(list(sure.values()))
        shares = _blend(candidates, signal, weight)
        unseen = candidates @ shares
        word_values, intercepts = zip(*(model(held, signal, weight) for model in sure), strict=True)
        values, intercept = (shares @ word_values).round(6), round(float(shares @ intercepts), 6)
        used = np.flatnonzero(values)
        weights = Weights(tuple(self.slots[used].tolist()), tuple(values[used].tolist()), intercept)
        scores = self.scores(weights)
        scores[training.rows] = np.where(self.codes[training.rows] < 0, np.nan, unseen)
        return scores, weights


def _all_words(held: sparse.csr_array, signal: Array, weight: Array) -> Fitted:
    """For prose, where many words each say a little. They are scaled by their inverse document frequency."""
    texts = np.bincount(held.indices, minlength=held.shape[1])
    scale = np.where(texts > 1, np.log(max(1, len(signal)) / np.maximum(texts, 1)), 0)
    if scale.any():
        scale /= np.sqrt(texts @ scale**2 / len(signal))
    return _ridge(held, scale, signal, weight)


def _plain_words(held: sparse.csr_array, signal: Array, weight: Array) -> Fitted:
    """For a few words that say much, which the others' noise would drown on a short table.

    A word is plain if its own z passes the universal threshold of Donoho and Johnstone (1994).
    """
    if not len(signal):
        return np.zeros(held.shape[1]), 0.0
    is_repeated = np.bincount(held.indices, minlength=held.shape[1]) > 1
    effect = (weight * (signal - np.average(signal, weights=weight))) @ held
    variance = (weight**2 @ held) * (1 - weight @ held / weight.sum())
    threshold = 2 * np.log(max(2, is_repeated.sum()))
    is_plain = is_repeated & (variance > 0) & (effect**2 > threshold * variance)
    return _ridge(held, is_plain.astype(float), signal, weight)


MODELS = (_all_words, _plain_words)


def _ridge(held: sparse.csr_array, scale: Array, signal: Array, weight: Array) -> Fitted:
    from sklearn.linear_model import Ridge

    values, used = np.zeros(len(scale)), np.flatnonzero(scale)
    if not len(used):
        return values, 0.0
    scaled = held[:, used] @ sparse.diags_array(scale[used])
    model = Ridge(PENALTY, solver="lsqr", tol=1e-3).fit(scaled, signal, weight)
    values[used] = model.coef_ * scale[used]
    return values, float(model.intercept_)


def _out_of_fold(model: Model, held: sparse.csr_array, signal: Array, weight: Array, fold: Array) -> Array:
    scores = np.zeros(len(signal))
    for number in np.unique(fold):
        own = fold == number
        values, intercept = model(held[~own], signal[~own], weight[~own])
        scores[own] = held[own] @ values + intercept
    return scores


def _blend(candidates: Array, signal: Array, weight: Array) -> Array:
    """A share for each column of (rows, models), as in Breiman's stacked regressions (1996)."""
    root = np.sqrt(weight)
    centred = candidates - np.average(candidates, axis=0, weights=weight)
    shares, _ = scipy.optimize.nnls(centred * root[:, None], signal * root)
    return shares / (shares.sum() or 1)


def _surely_predicts(training: Table, products: Array) -> bool:
    together = training.copies if training.group is None else training.group
    sums = products if together is None else np.bincount(dense(together), products)
    return bool(sums.sum() > PREDICTS_Z * np.linalg.norm(sums))
