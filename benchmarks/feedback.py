"""Relevance feedback with a simulated user, against Rocchio, an RBF SVM, KBDA and KDEM.

python -m benchmarks.feedback DATA_FOLDER
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.svm import SVC

from benchmarks.kernel_dem_paper import print_table
from benchmarks.quality import COLLECTIONS, Case
from learning.core.kernels import Kernel, mean_squared_distance, squared_distances
from learning.discriminant.bda import KBDA
from learning.discriminant.dem import KDEM
from learning.retrieval.feedback import score_feedback
from learning.retrieval.ranking import Points
from learning.training import train
from learning.types import Floats

PAGE, ROUNDS = 20, 3

Scorer = Callable[[Points, Points, Points], Floats]
ours = partial(score_feedback, None)


class Photos(NamedTuple):
    points: Points
    classes: Any


def describe(folder: Path) -> Photos:
    """`classic` descriptors of a folder of class folders."""
    case = Case(folder, "classic", None)
    return Photos(Points(case.rows, case.rows[:, :0]), case.truth)


def marks(positives: Points, negatives: Points) -> tuple[Floats, Any]:
    rows = np.vstack([positives.descriptors, negatives.descriptors])
    return rows, (np.arange(len(rows)) < len(positives.descriptors)).astype(int)


def rocchio(positives: Points, negatives: Points, candidates: Points, push: float) -> Floats:
    query = positives.descriptors.mean(axis=0)
    if len(negatives.descriptors):
        query = query + push * (query - negatives.descriptors.mean(axis=0))
    return -squared_distances(candidates.descriptors, query[None])[:, 0]


def svm(positives: Points, negatives: Points, candidates: Points, width: float, c: float) -> Floats:
    """With no negatives to part them from, the positives' kernel density."""
    (rows, labels), kernel = marks(positives, negatives), Kernel(width)
    if labels.all():
        return kernel(candidates.descriptors, rows).mean(axis=1)
    fitted = SVC(C=c, kernel="precomputed").fit(kernel(rows, rows), labels)
    return kernel(candidates.descriptors, rows[fitted.support_]) @ fitted.dual_coef_[0]


def kbda(positives: Points, negatives: Points, candidates: Points, width: float) -> Floats:
    fitted = KBDA(width, shrinkage=0.5).fit(*marks(positives, negatives))
    return fitted.decision_function(candidates.descriptors)


def kdem(positives: Points, negatives: Points, candidates: Points, width: float) -> Floats:
    (rows, labels), unlabelled = marks(positives, negatives), candidates.descriptors[::8]
    fitted = KDEM(len(rows) + 40, width=width).fit(
        np.vstack([rows, unlabelled]), np.append(labels, np.full(len(unlabelled), -1))
    )
    return fitted.gaussians_.distances(fitted.transform(candidates.descriptors)) @ [1, -1]


def among_neighbours(positives: Points, negatives: Points, candidates: Points) -> Floats:
    """Ours on the candidates nearest the positives alone, as an index would hand them over."""
    distances = -rocchio(positives, negatives, candidates, 0)
    near, scores = np.argsort(distances)[:500], np.zeros(len(distances))
    scores[near] = ours(positives, negatives, candidates.take(near))
    return scores


def next_page(photos: Photos, scorer: Scorer, marked: Any, wanted: Any) -> Any:
    groups = (photos.points.take(rows) for rows in (marked & wanted, marked & ~wanted, ~marked))
    scores = scorer(*groups)
    return np.flatnonzero(~marked)[np.argsort(-scores)[:PAGE]]


def session(photos: Photos, scorer: Scorer, query: int, last: Scorer) -> list[float]:
    """The precision of the next page after each round of marking every result on the one before."""
    wanted = photos.classes == photos.classes[query]
    marked = np.arange(len(wanted)) == query
    page = next_page(photos, partial(rocchio, push=0), marked, wanted)
    precisions = []
    for ranker in [*[scorer] * (ROUNDS - 1), last]:
        marked[page] = True
        page = next_page(photos, ranker, marked, wanted)
        precisions.append(wanted[page].mean())
    return precisions


def precision(photos: Photos, scorer: Scorer, queries: Any, last: Scorer | None = None) -> Floats:
    """For each round. Another scorer may take over in the `last`."""
    return np.mean([session(photos, scorer, query, last or scorer) for query in queries], axis=0)


def shuffled(photos: Photos) -> Any:
    return np.random.default_rng(0).permutation(len(photos.classes))


def tuned_peers(photos: Photos) -> dict[str, Scorer]:
    """Each peer's best setting for this set, found on 80 queries that are not scored."""
    unit = mean_squared_distance(photos.points.descriptors)
    widths = [unit / sharpness for sharpness in (1, 2, 3, 4, 6)]
    grids: dict[str, list[Scorer]] = {
        "Rocchio": [partial(rocchio, push=push) for push in (0, 0.25, 0.5, 1)],
        "KBDA": [partial(kbda, width=width) for width in widths],
        "RBF SVM": [partial(svm, width=width, c=c) for width, c in product(widths, (1, 10, 100))],
    }
    queries = shuffled(photos)[-80:]
    return {
        name: max(grid, key=lambda scorer: precision(photos, scorer, queries).mean())
        for name, grid in grids.items()
    }


def report(title: str, header: list[Any], table: dict[str, list[float]]) -> None:
    print_table(title, header, {name: [f"{x:.3f}" for x in row] for name, row in table.items()})


def report_sets(title: str, table: dict[str, list[float]]) -> None:
    with_means = {name: [*row, float(np.mean(row))] for name, row in table.items()}
    report(title, ["", *COLLECTIONS, "mean"], with_means)


def by_rounds(collections: dict[str, Photos], queries: int) -> None:
    means: dict[str, list[float]] = {}
    thirds: dict[str, list[float]] = {}
    for photos in collections.values():
        scorers = tuned_peers(photos) | {"ours": ours, "ours, 500 candidates": among_neighbours}
        chosen = shuffled(photos)[:queries]
        for name, scorer in scorers.items():
            found = precision(photos, scorer, chosen)
            means.setdefault(name, []).append(found.mean())
            thirds.setdefault(name, []).append(found[-1])
        # Whoever finds more early has fewer left to find, so compare on the same marks too.
        found = precision(photos, scorers["RBF SVM"], chosen, last=ours)
        thirds.setdefault("ours, on the SVM's marks", []).append(found[-1])
    report_sets(f"Precision of the next {PAGE}, mean of rounds 1-3", means)
    report_sets(f"Precision of the next {PAGE}, after round 3", thirds)


def by_negatives(collections: dict[str, Photos], queries: int) -> None:
    """The query's five nearest relevant images, and more and more of its nearest others."""
    counts = [0, 1, 2, 5, 20, 50, 200]
    hits: dict[str, list[float]] = {"KBDA": [], "KDEM": [], "ours": []}
    for photos in collections.values():
        rows = photos.points.descriptors
        width = mean_squared_distance(rows) / 2
        scorers = [partial(kbda, width=width), partial(kdem, width=width), ours]
        for query, count in product(shuffled(photos)[: queries // 6], counts):
            wanted, marked = photos.classes == photos.classes[query], np.zeros(len(rows), bool)
            order = np.argsort(squared_distances(rows, rows[[query]])[:, 0])
            marked[order[wanted[order]][:6]] = marked[order[~wanted[order]][:count]] = True
            for name, scorer in zip(hits, scorers, strict=True):
                possible = count or name != "KDEM"
                page = next_page(photos, scorer, marked, wanted) if possible else None
                hits[name].append(np.nan if page is None else wanted[page].mean())
    table = {name: [*np.reshape(h, (-1, len(counts))).mean(axis=0)] for name, h in hits.items()}
    report(f"Precision of the next {PAGE}, over all sets", ["negatives", *counts], table)


def with_model(collections: dict[str, Photos], queries: int) -> None:
    """A model is taught ten images each of every other class; the taught ones are then removed."""
    table: dict[str, list[float]] = {}
    for photos in collections.values():
        rows, classes = photos.points.descriptors, photos.classes
        order = shuffled(photos)
        taught = np.zeros(len(rows), bool)
        for label in range(0, classes.max() + 1, 2):
            taught[order[classes[order] == label][:10]] = True
        labels = np.where(taught, classes, -1)
        model = train(rows, labels, [str(column) for column in range(rows.shape[1])]).model
        rest = Photos(Points(rows[~taught], model.encode(rows[~taught])), classes[~taught])
        plain = Photos(photos.points.take(~taught), rest.classes)
        for parity, kind in enumerate(("known class", "unknown class")):
            chosen = [q for q in shuffled(rest) if rest.classes[q] % 2 == parity][: queries // 2]
            for name, searched, used in (("no model", plain, None), ("model", rest, model)):
                # Both start from the same first page, or the better one has fewer left to find.
                found = precision(searched, partial(score_feedback, used), chosen)
                table.setdefault(f"{kind}, {name}", []).append(found.mean())
    report_sets("Mean precision of rounds 1-3", table)


def cost(collections: dict[str, Photos], repeats: int) -> None:
    photos = max(collections.values(), key=lambda each: len(each.classes))
    groups = [photos.points.take(rows) for rows in np.split(shuffled(photos)[:1060], [30, 60])]
    rows, labels = marks(*groups[:2])
    calls = {
        "ours": lambda: ours(*groups),
        "SVC": lambda: SVC(C=10).fit(rows, labels).decision_function(groups[2].descriptors),
    }
    table = {}
    for name, call in calls.items():
        start = time.process_time()
        for _ in range(repeats):
            call()
        table[name] = [1000 * (time.process_time() - start) / repeats]
    report("60 marks and 1,000 candidates", ["", "CPU ms"], table)


PARTS = {"rounds": by_rounds, "negatives": by_negatives, "model": with_model, "cost": cost}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder that holds {', '.join(COLLECTIONS)}")
    parser.add_argument("--queries", type=int, default=300, help="of each set")
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    collections = {name: describe(arguments.data / name) for name in COLLECTIONS}
    for name in [arguments.only] if arguments.only else PARTS:
        PARTS[name](collections, arguments.queries)


if __name__ == "__main__":
    main()
