"""From how far held-out images lie from the others, to the point at which a picture is novel."""

import numpy as np
from scipy.special import stdtrit

from learning.detector import Outliers
from learning.types import Floats

_MOST = float(np.log(0.7))  # or a collection of near copies would find every other picture novel
_SMALL = range(8, 301)  # images
_RIDGE = 0.3  # of the total variance
_INLIERS = 0.998  # of new pictures like the collection's, which are to lie within the limit


def novelty_threshold(familiarity: Floats) -> float:
    """A familiarity that about 99 in 100 held-out images exceed."""
    if (count := len(familiarity)) < 3:
        return -100.0
    spread = familiarity.std(ddof=1) * np.sqrt(1 + 1 / count)
    normal = familiarity.mean() + stdtrit(count - 1, 0.01) * spread
    return float(min(normal, np.percentile(familiarity, 1), _MOST))


def fit_outliers(rows: Floats) -> Outliers | None:
    """For a small collection, a limit on the Mahalanobis distance, from its leave-one-out values.

    A metric learned from few rows sees only the directions that they span. It also puts some
    held-out rows much farther than it will put new ones, so `novelty_threshold` comes out too low.
    """
    if (count := len(rows)) not in _SMALL:
        return None
    centre = rows.mean(axis=0, dtype=np.float64)
    scores, values, axes = np.linalg.svd(rows - centre, full_matrices=False)
    variance = (values**2).sum() / count
    if (ridge := _RIDGE * variance) < 1e-12:
        return None
    explained, more = values**2 / (values**2 + ridge), count / (count - 1)
    leverages = more * scores**2 @ explained
    logs = np.log(ridge * more * leverages / (1 - leverages) + 1e-30)
    middle = np.median(logs)
    spread = np.sqrt(np.mean((logs[logs >= middle] - middle) ** 2))  # copies widen the lower half
    # Pictures taken in runs lie near each other, which says little of where the next run lies.
    limit = max(np.exp(middle + stdtrit(count - 1, _INLIERS) * spread), variance)
    axes = np.asarray(axes.T * np.sqrt(explained), "f4", order="C")
    return Outliers(centre.astype("f4"), axes, float(limit))
