"""The depth that a build settles on, for an index whose faults are known."""

import numpy as np
import pytest

from app.index.base import Source
from app.index.depth import calibrate
from app.store.vectors import Located
from learning.retrieval.ranking import Points

ROWS = np.random.default_rng(0).normal(size=(20_000, 8)).astype(np.float32)


def source_that_misleads(queries, until_depth):
    """Exact, except that the first few queries get the farthest rows below that depth."""
    seen = {}

    def shortlist(vector, count, depth):
        number = seen.setdefault(vector.tobytes(), len(seen))
        distances = ((ROWS - vector) ** 2).sum(axis=1)
        order = distances.argsort()
        ids = order[-count:] if number < queries and depth < until_depth else order[:count]
        return ids, distances[ids]

    def read(ids):
        return Located(ids, Points(ROWS[ids], ROWS[ids, :0]))

    return Source(len(ROWS), lambda: np.arange(len(ROWS)), read, shortlist)


@pytest.mark.parametrize(
    ("queries", "until_depth", "chosen"), [(0, 0, 1), (1, 5, 5), (1, 60, 1), (5, 15, 18)]
)
def test_depth_is_spent_unless_a_lone_query_would_need_far_more(queries, until_depth, chosen):
    found = calibrate(source_that_misleads(queries, until_depth), None, lambda: None)
    assert found.depth == chosen
    assert found.recall >= 0.97
