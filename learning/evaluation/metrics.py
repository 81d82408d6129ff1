"""Measures of ranking, and the paired comparison of two methods."""

import numpy as np

from learning.types import Floats, Mask


def ranked_hits(scores: Floats, relevant: Mask) -> Mask:
    """Whether each result is relevant, best first; a row is a query."""
    return np.take_along_axis(relevant, np.argsort(-scores, axis=-1, kind="stable"), axis=-1)


def average_precision(hits: Mask) -> Floats:
    """Of each query, over its whole ranking; 0 if nothing is relevant."""
    precisions = hits.cumsum(axis=-1) / np.arange(1, hits.shape[-1] + 1)
    return np.asarray((precisions * hits).sum(axis=-1) / np.maximum(hits.sum(axis=-1), 1))


def shortfall(ours: Floats, theirs: Floats) -> tuple[float, float]:
    """How far the first of two paired samples falls short on average, and the standard error."""
    gaps = theirs - ours
    return float(gaps.mean()), float(gaps.std() / np.sqrt(max(len(gaps) - 1, 1)))


def wilson_interval(share: float, count: float) -> dict[str, float]:
    """A share that was seen in `count` trials, with its 90% interval (Wilson, 1927)."""
    slack = 1.645**2 / count
    reach = (slack * share * (1 - share) + slack**2 / 4) ** 0.5
    low, high = ((share + slack / 2 + side * reach) / (1 + slack) for side in (-1, 1))
    return {"value": round(share, 3), "low": round(max(low, 0), 3), "high": round(min(high, 1), 3)}
