"""How far down an approximate order a search must go to find the exact best.

Each search checks its own shortlist against exact scores, and each build measures its recall and
sets the depth at which searches start.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.index.base import Compare, Compared, Probe, Source, Vectors
from app.index.filter_cache import contains
from app.store.filters import EVERYTHING
from app.store.vectors import NOTHING, Ids, Located
from learning.model import Model
from learning.retrieval.ranking import Points, class_emphasis, compare, query_vector

log = logging.getLogger(__name__)

GROWTH = 4
CANDIDATES_PER_RESULT = 4
# Best results thin out along a shortlist. With more than this share of them in its second half,
# others lie beyond its end.
LATE_SHARE = 0.1
# A second shortlist, aimed by what the first one found, is so many times as long as the first...
EFFORT = 4
MISAIMED, GREAT_EFFORT = 4, 32  # ...or so many, if the classes have to count that much more
BLOCK = 2_048  # rows that are scored at once

QUERIES = 48  # of each of the two kinds
TOP = 20
POOL = 96
TARGET_RECALL = 0.99  # above the 0.98 that is promised, for the sample's error
# One or two queries may miss at any depth. That must not slow down all the others.
PLATEAU_RECALL, PLATEAU_LENGTH = 0.97, 8


class Calibration(NamedTuple):
    depth: int = 1  # how many times farther than the least a search looks
    recall: float = 1


def candidates(source: Source, probe: Probe) -> Located:
    """At least `probe.count` images for each vector, among them the best."""
    if source.shortlist and not probe.learned and len(probe.vectors) == 1:  # which is a descriptor
        query = Points(probe.vectors, probe.vectors[:, :0])
        ids, compared = best(source, probe, partial(compare, None, query))
        return source.read(np.sort(ids[compared[0].argsort(kind="stable")[: probe.count]]))
    found = [_shortlist(source, probe, each, probe.count)[0] for each in probe.vectors]
    return source.read(np.unique(np.concatenate(found)))


def best(source: Source, probe: Probe, exact: Compare) -> Compared:
    """Images that hold the best for one vector, ordered by id."""
    for found, leading, is_settled in _ever_longer(source, probe, probe.count, exact):
        if probe.query and source.shortlist and len(found[0]) < source.size:
            emphasis = class_emphasis(probe.query[1], leading[:, leading.shape[1] // 2 :])
            if emphasis > MISAIMED or (source.is_sparse and is_settled):
                break
        if is_settled:
            return found
    # A filter may leave only images of other classes than the query's, or there are few of its own.
    assert probe.query
    effort = GREAT_EFFORT if emphasis > MISAIMED else EFFORT
    aimed = probe._replace(vectors=query_vector(*probe.query, emphasis))
    again = _ever_longer(source, aimed, max(probe.count, effort * POOL), exact)
    ids, compared = concatenated([found, next(more for more, _, settled in again if settled)])
    ids, firsts = np.unique(ids, return_index=True)
    return ids, compared[:, firsts]


def _ever_longer(
    source: Source, probe: Probe, count: int, exact: Compare
) -> Iterator[tuple[Compared, Vectors, bool]]:
    """Shortlists, each with the distances of its best, and whether those lie in its first half."""
    while True:
        listed, late = _shortlist(source, probe, probe.vectors[0], count)
        ids, compared = _compared(source, exact, listed)
        late = late if len(ids) == len(listed) else late[listed.searchsorted(ids)]
        order = compared[int(probe.learned)].argsort(kind="stable")
        leading = order[: probe.count // CANDIDATES_PER_RESULT + 1]
        is_settled = np.count_nonzero(late[leading]) <= LATE_SHARE * len(leading)
        yield (ids, compared), compared[:, leading], bool(is_settled)
        count *= GROWTH


def _compared(source: Source, exact: Compare, ids: Ids) -> Compared:
    """Without those that are gone."""
    if source.compare:
        return ids, source.compare(exact, ids)
    return concatenated((block.ids, exact(block.points)) for block in _blocks(source, ids))


def concatenated(parts: Iterable[Compared]) -> Compared:
    ids, compared = zip((NOTHING.ids, np.empty((2, 0), np.float32)), *parts, strict=True)
    return np.concatenate(ids), np.concatenate(compared, axis=1)


def calibrate(source: Source, model: Model | None, meanwhile: Callable[[], None]) -> Calibration:
    """The least depth at which sample queries find their exact best."""
    if source.size <= 2 * POOL:
        return Calibration()
    queries = _sample_queries(source, model)
    exact: list[Compare] = [partial(compare, model, query) for query in queries]
    truth = _exact_best(_blocks(source, source.ids()), exact, meanwhile)
    depth, tried = 1, []
    while True:
        recalls = []
        for query, its_compare, (by_look, wanted) in zip(queries, exact, truth, strict=True):
            meanwhile()
            probe = Probe(query_vector(model, query), model is not None, EVERYTHING, POOL)
            probe = probe._replace(query=(model, query) if model else None)
            found = best(source._replace(depth=depth), probe, its_compare)[0]
            if model:  # a search adds the nearest by appearance, from an index that is measured too
                found = np.concatenate([found, by_look])
            recalls.append(np.isin(wanted, found).mean() if len(wanted) else 1)
        recall = float(np.reshape(recalls, (2, -1)).mean(axis=1).min())
        tried.append(Calibration(depth, recall))
        least = next(each for each in tried if each.recall > recall - 0.003)
        is_enough = recall >= TARGET_RECALL or 2 * POOL * depth >= source.size
        if is_enough or (recall >= PLATEAU_RECALL and depth >= PLATEAU_LENGTH * least.depth):
            depth, recall = chosen = tried[-1] if is_enough else least
            log.info("The index finds %.3f of the best %d, at depth %d", recall, TOP, depth)
            return chosen
        depth += (depth + 1) // 2


def _shortlist(
    source: Source, probe: Probe, vector: Vectors, count: int
) -> tuple[Ids, NDArray[np.bool_]]:
    """Sorted ids, and which of them were in the second half. A long list is all there is."""
    while source.shortlist and 2 * count < source.size:
        ids, distances = source.shortlist(vector, count, source.depth)
        if len(probe.stale):
            fresh = ~contains(probe.stale, ids)
            ids, distances = ids[fresh], distances[fresh]
        if len(ids) >= max(count // 2, 1):
            order = ids.argsort()
            # Near-identical pictures may share one code, and their order then says nothing.
            return ids[order], distances[order] >= distances[len(ids) // 2]
        count *= GROWTH
    ids = source.ids()
    ids = ids[~contains(probe.stale, ids)]
    return ids, np.zeros(len(ids), bool)


def _blocks(source: Source, ids: Ids) -> Iterator[Located]:
    for start in range(0, len(ids), BLOCK):
        if len((block := source.read(ids[start : start + BLOCK])).ids):
            yield block


def _sample_queries(source: Source, model: Model | None) -> list[Points]:
    """Stored images, and blends that stand for pictures unlike any that is stored."""
    random = np.random.default_rng(0)
    stored = source.read(np.sort(random.permutation(source.ids())[: 3 * QUERIES]))
    shuffled = random.permutation(stored.points.descriptors)
    own, main, other = np.resize(shuffled, (3, QUERIES, shuffled.shape[1]))
    vectors = np.concatenate([own, 0.7 * main + 0.3 * other], dtype=np.float32)
    points = Points(vectors, model.encode(vectors) if model else vectors[:, :0])
    return [points.row(n) for n in range(len(vectors))]


def _exact_best(
    blocks: Iterable[Located], queries: list[Compare], meanwhile: Callable[[], None]
) -> list[Ids]:
    """Each query's best by plain and by stretched distance, in a pass that holds only those."""
    ids: Ids = np.empty((len(queries), 2, 0), np.int64)
    distances: Vectors = np.empty((len(queries), 2, 0), np.float32)
    for block in blocks:
        meanwhile()
        ids = np.dstack([ids, np.tile(block.ids, (len(queries), 2, 1))])
        distances = np.dstack([distances, [exact(block.points) for exact in queries]])
        kept = distances.argsort(kind="stable")[..., :TOP]
        ids, distances = np.take_along_axis(ids, kept, 2), np.take_along_axis(distances, kept, 2)
    return list(ids)
