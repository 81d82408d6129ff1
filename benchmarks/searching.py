"""The search step at a million images, beside FAISS on the full descriptors."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import count, islice
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from app.collection import Collection
from app.index.depth import Calibration
from app.index.filter_cache import matching_ids
from app.index.inverted_lists import Neighbours
from app.search.retrieval import ranked
from app.settings import CORES, Settings
from app.store.database import read_state
from app.store.filters import EVERYTHING, Filter
from app.store.models import load_model
from benchmarks.large import FEATURES, build_collection, split_photos
from benchmarks.measuring import Row, milliseconds, processor_seconds
from features.image.decode import decode
from features.registry import load
from learning.retrieval.ranking import Points, compare, final_scores

QUERIES = 200
HNSW_IMAGES = 200_000
RECALL = 0.98


class Searcher:
    """A collection opened in this process, with held-out photographs as queries."""

    def __init__(self, data: Path, work: Path, size: int, trained: bool = True) -> None:
        build_collection(work / str(size), data, size)
        collection = Collection(Settings(data_dir=work / str(size)))
        self.connection = collection.database.read()
        self.view = collection.index.view(self.connection)
        self.snapshot: Any = self.view.snapshot
        model_id = self.view.state.model_id
        self.model = (
            load_model(collection.database, collection.database.state(), model_id)
            if trained
            else None
        )
        photos = split_photos(data)[1]
        pictures = [
            decode(photos[n].read_bytes())
            for n in np.linspace(0, len(photos) - 1, QUERIES, dtype=int)
        ]
        vectors = load(FEATURES).describe(pictures)
        codes = self.model.encode(vectors) if self.model else vectors[:, :0]
        self.queries = [Points(v[None], c[None]) for v, c in zip(vectors, codes, strict=True)]

    def top(self, query: Points, wanted: Filter = EVERYTHING) -> list[int]:
        nothing = Points(*(part[:0] for part in query))
        hits = ranked(self.connection, self.view, self.model, query, nothing, wanted)
        return [hit.id for hit in islice(hits, 20)]

    def parts(self) -> Iterator[Points]:
        for start in range(0, self.snapshot.size, 5_000):
            part = self.snapshot.points(slice(start, start + 5_000))
            yield part if self.model else part._replace(posteriors=part.posteriors[:, :0])

    @cached_property
    def compared(self) -> Any:
        """Every query with every image."""
        by_part = [[compare(self.model, q, part) for q in self.queries] for part in self.parts()]
        return np.concatenate(by_part, axis=2)

    def recall(self, wanted: Filter = EVERYTHING) -> float:
        """The share of the exact 20 best that is found."""
        ids = matching_ids(self.connection, read_state(self.connection), wanted)
        rows = self.snapshot.ids.searchsorted(ids)
        exact = [
            ids[np.argpartition(-final_scores(each[:, rows]), 20)[:20]] for each in self.compared
        ]
        return _recall([self.top(query, wanted) for query in self.queries], exact)


def searching(data: Path, work: Path) -> Iterator[Row]:
    trained, untrained = (Searcher(data, work, 1_000_000, each) for each in (True, False))
    flat = faiss.IndexFlatL2(len(load(FEATURES).names))
    for part in trained.parts():
        flat.add(part.descriptors)
    theirs = np.inf
    for threads in (1, CORES):  # whichever suits the peer
        faiss.omp_set_num_threads(threads)
        times = milliseconds(lambda query: flat.search(query.descriptors, 20), trained.queries[:15])
        theirs = min(theirs, np.median(times))
    cases = [("trained", trained, EVERYTHING), ("untrained", untrained, EVERYTHING)]
    for share in (0.003, 0.01, 0.1):
        cheap = Filter.parse(where=[f"price<{1000 * share}"])
        cases.append((f"filtered to {share:.1%}", trained, cheap))
    for name, searcher, wanted in cases:
        recall = searcher.recall(wanted)
        ours = np.median(milliseconds(partial(searcher.top, wanted=wanted), searcher.queries))
        what = f"search step at 1M, {name}, recall@20 {recall:.3f}"
        yield Row(what, ours, "FAISS flat", theirs, "ms")


def beside_hnsw(data: Path, work: Path) -> Iterator[Row]:
    """In processor time. Each side searches at the least effort that gives it RECALL."""
    trained, untrained = (Searcher(data, work, HNSW_IMAGES, each) for each in (True, False))
    snapshot, beside = trained.snapshot, "FAISS HNSW (M = 32)"
    faiss.omp_set_num_threads(1)
    vectors = snapshot.points(slice(None)).descriptors
    hnsw = faiss.IndexHNSWFlat(vectors.shape[1], 32)
    with threadpool_limits(1):
        rows = [partial(snapshot.located, model) for model in (None, trained.model)]
        ours = sum(processor_seconds(Neighbours.build, snapshot.ids, each) for each in rows)
        theirs = processor_seconds(hnsw.add, vectors)
    yield Row("index build at 200,000, both indexes", ours, beside, theirs, "s")

    ours = sum(array.nbytes for each in snapshot.neighbours.values() for array in each) / 1e6
    theirs = len(faiss.serialize_index(hnsw)) / 1e6
    yield Row("index memory at 200,000", ours, beside, theirs, "MB")
    mapped = (work / f"{HNSW_IMAGES}/index").glob(f"*-{trained.view.state.model_id}/*/*")
    ours = sum(path.stat().st_size for path in mapped) / 1e6
    yield Row("the same, with the mapped vectors for re-ranking", ours, beside, theirs, "MB")

    queries = np.concatenate([query.descriptors for query in trained.queries])
    truth = faiss.knn(queries, vectors, 20)[1]
    while (reached := _recall(hnsw.search(queries, 20)[1], truth)) < RECALL:
        hnsw.hnsw.efSearch += 4

    def row(what: str, searcher: Searcher) -> Row:
        steps = (searcher.top, searcher.queries), (lambda q: hnsw.search(q[None], 20), queries)
        rounds = [
            [np.median([processor_seconds(step, q) for q in each]) for step, each in steps]
            for _ in range(5)
        ]
        ours, theirs = 1000 * np.median(rounds, axis=0)
        what = f"search step at 200,000, {what}, recall@20 {searcher.recall():.3f}"
        return Row(what, ours, f"HNSW, recall@20 {reached:.3f}", theirs, "ms")

    for name, index, searcher in (
        ("trained", "learned", trained),
        ("untrained", "appearance", untrained),
    ):
        yield row(f"{name}, by default", searcher)
        for depth in count(1):
            searcher.snapshot.calibrations[index] = Calibration(depth)
            if searcher.recall() >= RECALL:
                break
        yield row(name, searcher)


def _recall(found: Any, truth: Any) -> float:
    return float(
        np.mean([np.isin(best, got).mean() for got, best in zip(found, truth, strict=True)])
    )
