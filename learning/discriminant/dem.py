"""Discriminant-EM (Wu, Tian and Huang, 2000) and its kernel form: MDA inside an EM loop."""

from collections.abc import Iterator

import numpy as np

from learning.core.folds import stratified_folds
from learning.core.gaussians import one_hot, softmax
from learning.discriminant.mda import KMDA, MAX_TUNING_ROWS, MDA, Trial, fit_mda, score_trial
from learning.types import UNLABELLED, Floats, Integers

_ROUNDS = 4
_WEIGHTS = (0.3, 1.0)  # of an unlabelled row, against a labelled one
_INVERSE_TEMPERATURE = 10.0
_FOLDS = 4


class DEM(MDA):
    """MDA that also learns from the rows labelled -1, as far as held-out labels say that helps.

    After `fit`, beside MDA's attributes: `unlabelled_weight_` and `n_iter_`, both 0 if it does not.
    """

    def _memberships(
        self, features: Floats, classes: Integers, best: Trial, rng: np.random.Generator
    ) -> tuple[Floats, Trial]:
        known, shrinkage = one_hot(classes, len(self.classes_)), best.shrinkage
        self.unlabelled_weight_, self.n_iter_ = 0.0, 0
        if np.count_nonzero(classes == UNLABELLED) < 2:
            return known, best
        kinds = classes != UNLABELLED, classes == UNLABELLED
        labelled, unlabelled = (rng.permutation(np.flatnonzero(k))[:MAX_TUNING_ROWS] for k in kinds)
        folds = stratified_folds(classes[labelled], _FOLDS, rng.random(len(labelled)))
        found: dict[tuple[float, int], Floats] = {}
        for fold in np.unique(folds):
            held, rest = folds == fold, np.concatenate([labelled[folds != fold], unlabelled])
            train, test = features[rest], features[labelled[held]]
            for weight in _WEIGHTS:
                for done, memberships in enumerate(_rounds(train, known[rest], shrinkage, weight)):
                    table = found.setdefault((weight if done else 0.0, done), known[labelled])
                    table[held] = _distances(train, memberships, shrinkage, test)
        truth = classes[labelled]
        trials = {key: score_trial(d, truth, shrinkage, best.basis) for key, d in found.items()}
        self.unlabelled_weight_, self.n_iter_ = chosen = min(trials, key=lambda k: trials[k].loss)
        *_, memberships = _rounds(features, known, shrinkage, *chosen)
        return memberships, trials[chosen]


class KDEM(DEM, KMDA):
    """D-EM on kernel values; it takes KMDA's parameters."""


def _rounds(
    rows: Floats, memberships: Floats, shrinkage: float, weight: float, rounds: int = _ROUNDS
) -> Iterator[Floats]:
    """The memberships after 0, 1, ... `rounds` E-steps with even priors; labels stay clamped.

    Each half of the unlabelled rows is scored by a model that saw none of that half's guesses, or
    the projection would only confirm them (cross-fitting).
    """
    unlabelled = np.flatnonzero(~memberships.any(axis=1))
    yield memberships
    for _ in range(rounds):
        memberships = memberships.copy()
        for half in (unlabelled[::2], unlabelled[1::2]):
            memberships[half] = 0
            excess = _distances(rows, memberships, shrinkage, rows[half])
            excess -= excess.min(axis=1, keepdims=True)
            # At a fixed temperature soft guesses draw the means together, until one class has all.
            logits = -_INVERSE_TEMPERATURE * excess / (excess.mean() + 1e-12)
            memberships[half] = weight * softmax(logits)
        yield memberships


def _distances(rows: Floats, memberships: Floats, shrinkage: float, new: Floats) -> Floats:
    """The D-step and the M-step; then the squared distances (n, C) of new rows from the means."""
    seen = memberships.any(axis=1)
    projection, gaussians = fit_mda(rows[seen], memberships[seen], shrinkage)
    return gaussians.distances(projection.transform(new))
