"""Discriminant-EM and its kernel form: MDA inside an EM loop over the unlabelled rows."""

from collections.abc import Iterator

import numpy as np

from learning.core.gaussians import softmax
from learning.discriminant.mda import KMDA, MDA, Setting, fit_classifier, tuning_rows
from learning.discriminant.validation import calibrate, deal_folds
from learning.types import UNLABELLED, Floats, Integers

_ROUNDS = 4
_WEIGHTS = (0.3, 1.0)  # of an unlabelled row, against a labelled one
_FIRMNESS = 10.0
_FOLDS = 4
_MAX_TUNING_UNLABELLED = 1500


class DEM(MDA):
    """MDA that also learns from the rows labelled -1, as far as held-out labels say that helps.

    After `fit`, beside MDA's attributes: `unlabelled_weight_` and `n_iter_`, both 0 if it does not.
    """

    def _memberships(
        self, features: Floats, classes: Integers, setting: Setting, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        self.unlabelled_weight_, self.n_iter_ = 0.0, 0
        if np.count_nonzero(classes == UNLABELLED) < 2:
            return super()._memberships(features, classes, setting, rng)
        self.unlabelled_weight_, self.n_iter_, temperature = self._schedule(
            features, classes, setting, rng
        )
        *_, memberships = self._rounds(
            features, classes, setting, self.unlabelled_weight_, self.n_iter_
        )
        return memberships, temperature

    def _rounds(
        self, features: Floats, classes: Integers, setting: Setting, weight: float, rounds: int
    ) -> Iterator[Floats]:
        """The memberships after 0, 1, ... `rounds` E-steps; the labels stay clamped.

        Each half of the unlabelled rows is scored by a model that saw none of that half's guesses,
        or the projection would only confirm them.
        """
        memberships, unlabelled = self._one_hot(classes), np.flatnonzero(classes == UNLABELLED)
        yield memberships
        for _ in range(rounds):
            memberships = memberships.copy()
            for half in (unlabelled[::2], unlabelled[1::2]):
                memberships[half] = 0
                seen = memberships.any(axis=1)
                projection, gaussians = fit_classifier(
                    features[seen], memberships[seen], setting.shrinkage, 1.0
                )
                distances = gaussians.distances(projection.transform(features[half]))
                memberships[half] = weight * _firm_posteriors(distances)
            yield memberships

    def _schedule(
        self, features: Floats, classes: Integers, setting: Setting, rng: np.random.Generator
    ) -> tuple[float, int, float]:
        """The unlabelled weight, number of rounds and temperature that held-out labels favour."""
        labelled = tuning_rows(classes, rng)
        unlabelled = rng.permutation(np.flatnonzero(classes == UNLABELLED))[:_MAX_TUNING_UNLABELLED]
        folds = deal_folds(classes[labelled], _FOLDS, rng)
        shape = len(labelled), len(self.classes_)
        distances: dict[tuple[float, int], Floats] = {}
        for fold in np.unique(folds):
            held, rest = folds == fold, np.concatenate([labelled[folds != fold], unlabelled])
            for weight in _WEIGHTS:
                history = self._rounds(features[rest], classes[rest], setting, weight, _ROUNDS)
                for done, memberships in enumerate(history):
                    projection, gaussians = fit_classifier(
                        features[rest], memberships, setting.shrinkage, 1.0
                    )
                    trial = distances.setdefault((weight if done else 0.0, done), np.empty(shape))
                    trial[held] = gaussians.distances(
                        projection.transform(features[labelled[held]])
                    )
        log_priors = np.log(self._one_hot(classes[labelled]).mean(axis=0) + 1e-12)
        scores = {key: calibrate(d, log_priors, classes[labelled]) for key, d in distances.items()}
        weight, rounds = min(scores, key=lambda key: scores[key].loss)
        return weight, rounds, scores[weight, rounds].temperature


class KDEM(DEM, KMDA):
    """D-EM on kernel values; it takes KMDA's parameters."""


def _firm_posteriors(distances: Floats) -> Floats:
    """The E-step, at a temperature tied to the classes' present separation, and with even priors.

    At a fixed one, soft guesses draw the means together, which softens the next guesses, until the
    largest class has taken every row.
    """
    excess = distances - distances.min(axis=1, keepdims=True)
    return softmax(-_FIRMNESS * excess / (excess.mean() + 1e-12))
