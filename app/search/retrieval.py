"""The whole order of a search's results, worked out only as far as it is read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.index.base import Probe
from app.index.live import View
from app.store.database import Connection
from app.store.filters import Filter
from app.store.metadata import field_values
from app.store.text import MAX_NAME, checked, composed
from app.store.vectors import Ids, Located, joined, shaped_like
from learning.model import Model
from learning.retrieval.feedback import score_feedback
from learning.retrieval.ranking import Points, compare, final_scores, query_vector

# Results come in tiers: each scores a larger pool from the index, and settles the next results.
# The tiers do not depend on k or the offset, so pages join up even where the index is approximate.
FIRST_POOL = 96
FEEDBACK_POOL = 768
LOOK_POOL = 24
POOL_GROWTH = 8
POOL_PER_RESULT = 4
FEEDBACK_PROBES = 4
# How far down the order a search for distinct values goes.
GROUPING_DEPTH = 20_000


@dataclass
class Overlap:
    """Where two pictures overlap: one polygon, in fractions of each upright picture."""

    query: list[tuple[float, float]]
    image: list[tuple[float, float]]
    mirrored: bool
    rotation: int  # degrees by which the query is turned clockwise, after any mirroring


class Hit(NamedTuple):
    id: int
    score: float
    match: Overlap | None = None


def ranked(
    connection: Connection,
    view: View,
    model: Model | None,
    positives: Points,
    negatives: Points,
    wanted: Filter,
) -> Iterator[Hit]:
    """Every matching image, best first."""
    vectors = _probes(query_vector(model, positives))
    feedback = len(positives.descriptors) + len(negatives.descriptors) > 1
    pool = FEEDBACK_POOL if feedback else FIRST_POOL
    # A crop's original may lie in another class, and so far from the query vector.
    by_look = Probe(positives.descriptors, False, wanted, LOOK_POOL) if model else None
    given: set[int] = set()
    ceiling, complete = math.inf, False
    while not complete:
        probe = Probe(vectors, model is not None, wanted, pool // len(vectors))
        if feedback:
            parts, complete = view.candidates(connection, probe)
            ids, scores = _fed_back(model, positives, negatives, joined(parts))
        else:
            probe = probe._replace(query=(model, positives) if model else None)
            exact = partial(compare, model, positives)
            (ids, compared), complete = view.compared(connection, probe, exact, by_look)
            scores = final_scores(compared)
        fresh = (hit for hit in best_first(ids, scores) if hit.id not in given)
        for hit in islice(fresh, None if complete else pool // POOL_PER_RESULT - len(given)):
            # What an earlier tier missed comes late, and must not outscore what came before.
            ceiling = min(ceiling, hit.score)
            given.add(hit.id)
            yield Hit(hit.id, ceiling)
        pool *= POOL_GROWTH


def matches_first(matches: Iterator[Hit], others: Iterator[Hit]) -> Iterator[Hit]:
    given: set[int] = set()
    ceiling = math.inf
    for hit in matches:
        given.add(hit.id)
        ceiling = hit.score
        yield hit
    yield from (Hit(hit.id, min(hit.score, ceiling)) for hit in others if hit.id not in given)


def one_per_value(connection: Connection, hits: Iterator[Hit], field: str) -> Iterator[Hit]:
    """The best hit for each value of a metadata field. Images without the field stand alone."""
    seen: set[frozenset[str]] = set()
    for hit, values in _with_values(connection, hits, field):
        if not values or values not in seen:
            seen.add(values)
            yield hit


def without_values(
    connection: Connection, hits: Iterator[Hit], field: str, images: list[int]
) -> Iterator[Hit]:
    """The hits that share no value of a metadata field with any of `images`."""
    own = _with_values(connection, (Hit(each, 1) for each in images), field)
    taken = {value for _, values in own for value in values}
    if not taken:
        return hits
    return (hit for hit, values in _with_values(connection, hits, field) if not values & taken)


def _with_values(
    connection: Connection, hits: Iterator[Hit], field: str
) -> Iterator[tuple[Hit, frozenset[str]]]:
    field = composed(checked(field, "A field", MAX_NAME))
    hits = islice(hits, GROUPING_DEPTH)
    step = FIRST_POOL // POOL_PER_RESULT
    while batch := list(islice(hits, step)):
        values = field_values(connection, field, [hit.id for hit in batch])
        yield from ((hit, frozenset(values[hit.id])) for hit in batch)
        step = min(4 * step, 2_000)


def _fed_back(
    model: Model | None, positives: Points, negatives: Points, found: Located
) -> tuple[Ids, NDArray[np.float32]]:
    if not len(found.ids):
        return found.ids, np.empty(0, np.float32)
    points = (found if model else found.without_posteriors()).points
    return found.ids, score_feedback(model, positives, shaped_like(positives, negatives), points)


def _probes(positives: NDArray[np.float32]) -> NDArray[np.float32]:
    """Where to look for candidates: the positives' centre, and a few of them that lie far apart."""
    if len(positives) == 1:
        return positives
    probes = [positives.mean(axis=0)]
    gaps = np.full(len(positives), np.inf)
    for _ in range(min(FEEDBACK_PROBES - 1, len(positives))):
        gaps = np.minimum(gaps, np.linalg.norm(positives - probes[-1], axis=1))
        probes.append(positives[gaps.argmax()])
    return np.array(probes)


def best_first(ids: Ids, scores: NDArray[np.float32], head: int = FIRST_POOL // 4) -> Iterator[Hit]:
    """Ties go to the older image. Most searches read only the head, so that is sorted first."""
    parts: list[NDArray[np.bool_] | slice] = [slice(None)]
    if len(ids) > 8 * head:
        leading = scores >= np.partition(scores, -head)[-head]
        parts = [leading, ~leading]
    for part in parts:
        order = np.lexsort((own := ids[part], -(its := scores[part])))
        yield from map(Hit, own[order].tolist(), its[order].tolist())
