"""Biased discriminant analysis: the positives are alike, each negative differs in its own way."""

import numpy as np

from learning.core.scatter import scatters, solve
from learning.discriminant.projection import Basis, Projection, expand
from learning.types import Floats


def fit_bda(
    positives: Floats, negatives: Floats, shrinkage: float = 0.1, basis: Basis | None = None
) -> Projection:
    """A space whose origin is the positives' mean, and in which the negatives lie far from it.

    With a basis this is kernel BDA. With one positive only the negatives shape the space, with no
    negative only the positives do, and with both it is the space as it was given.
    """
    mean, _, within = scatters(expand(positives, basis), np.ones((len(positives), 1)))
    away = (expand(negatives, basis) - mean) / np.sqrt(max(len(negatives), 1))
    # Stacking a multiple of the identity under the root shrinks the negatives' scatter too.
    sphere = float(np.square(away).sum()) / len(mean) or 1.0
    root = np.vstack(
        [away * np.sqrt(1 - shrinkage), np.sqrt(shrinkage * sphere) * np.eye(len(mean))]
    )
    directions, ratios = solve(root, within, shrinkage)
    return Projection(mean, directions * np.sqrt(ratios), basis)


def remoteness(projection: Projection, rows: Floats) -> Floats:
    """The distance of (n, D) rows from the positives, in the space that `fit_bda` gave."""
    return np.asarray(np.linalg.norm(projection.transform(rows), axis=1))
