"""Search quality on folders of class folders: the tables of docs/results.md.

python -m benchmarks.quality DATA [--features classic] [--tables baselines copies] [--cache DIR]
"""

import argparse
import csv
import io
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from features import registry
from features.image.decode import decode
from learning.cfs_em.open_set import OpenConfig
from learning.evaluation.baselines import BASELINES
from learning.evaluation.cross_validation import cores
from learning.evaluation.protocol import NO_LEARNING, Searcher, Split, make_split, measure, prepare
from learning.retrieval.ranking import Points, score
from learning.training import Learner
from learning.types import UNLABELLED

COLLECTIONS = ("objects", "corel1k", "ucmerced", "grocery")
LABELS = 10
COPIES = 100  # originals for each seed

Figures = Iterator[tuple[str, Sequence[float]]]


class Case:
    """One collection under one feature set, with its fitted methods kept for reuse."""

    def __init__(self, folder: Path, features: str, store: Path | None) -> None:
        self.features = registry.load(registry.identify(features))
        self.paths = sorted(folder.glob("*/*.jpg"))
        self.labels = [path.parent.name for path in self.paths]
        if (table := folder / "keywords.csv").exists():  # Corel-5k, whose classes are its themes
            self.table = list(csv.DictReader(table.read_text().splitlines()))
            self.paths = [folder / row["image"] for row in self.table]
            self.labels = [row["theme"] for row in self.table]
        self.truth = np.unique(self.labels, return_inverse=True)[1]
        saved = store and store / f"{folder.name}-{self.features.identity.partition(':')[0]}.npy"
        if saved and saved.exists():
            self.rows = np.load(saved)
        else:
            self.rows = self.describe([path.read_bytes() for path in self.paths])
        if saved and not saved.exists():
            saved.parent.mkdir(parents=True, exist_ok=True)
            np.save(saved, self.rows)
        self.fitted = cache(lambda method, seed: self.fit(method, self.split(seed), seed))
        self.others = np.empty((0, self.rows.shape[1]), np.float32)  # of the other collections

    def describe(self, files: Sequence[bytes]) -> np.ndarray:
        def batch(start: int) -> np.ndarray:
            return self.features.describe([decode(data) for data in files[start : start + 8]])

        with ThreadPoolExecutor(cores()) as pool:
            rows = np.concatenate(list(pool.map(batch, range(0, len(files), 8))))
        return rows.astype(np.float16).astype(np.float32)  # as the store keeps them

    def split(self, seed: int, labels: int = LABELS) -> Split:
        return make_split(self.rows, self.truth, labels, seed)

    def fit(self, method: Learner, split: Split, seed: int) -> Searcher:
        return prepare(method, split, seed, self.features.names, self.features.blocks)

    def figures(self, method: Learner, seed: int) -> np.ndarray:
        return measure(self.fitted(method, seed), self.split(seed)).mean(axis=0)


def baselines(case: Case, seed: int) -> Figures:
    """Accuracy / precision at 20 / mAP"""
    for method in (NO_LEARNING, "cfs-em", *BASELINES):
        yield method, case.figures(method, seed)


def methods(case: Case, seed: int) -> Figures:
    """Accuracy / precision at 20 / mAP"""
    for method in ("cfs-em-2005", "cgp", "em", "dem", "kdem"):
        yield method, case.figures(method, seed)


def ablation(case: Case, seed: int) -> Figures:
    """Accuracy / mAP"""
    configs = {
        "everything": "cfs-em",
        "no trees": OpenConfig(evolve=False),
        "no metric from the classes": OpenConfig(learn_metric=False),
        "no EM": OpenConfig(em=False),
    }
    for name, config in configs.items():
        yield name, case.figures(config, seed)[::2]


def copies(case: Case, seed: int) -> Figures:
    """Share that finds its original first: half size / quality 60 / 90% crop / 50% crop"""
    numbers = np.arange(len(case.rows))[:, None]
    originals = make_split(numbers, case.truth, LABELS, seed).collection[:COPIES, 0]
    rows = case.describe([copy for index in originals for copy in _edited(case.paths[index])])
    for method in (NO_LEARNING, "cfs-em"):
        model, collection, *_ = case.fitted(method, seed)
        queries = Points(rows, rows[:, :0] if method == NO_LEARNING else model.encode(rows))
        first = [score(model, queries.row(row), collection).argmax() for row in range(len(rows))]
        # Some collections hold the same picture twice; either is the original.
        found = collection.descriptors[first].reshape(len(originals), 4, -1)
        yield method, (found == case.rows[originals, None]).all(axis=2).mean(axis=0)


def _edited(path: Path) -> Iterator[bytes]:
    picture = Image.open(path).convert("RGB")
    width, height = picture.size
    halved = picture.resize((width // 2, height // 2), Image.Resampling.LANCZOS)
    crops = [
        picture.crop((edge * width, edge * height, (1 - edge) * width, (1 - edge) * height))
        for edge in (0.05, 0.25)
    ]
    for copy, quality in ((halved, 90), (picture, 60), (crops[0], 90), (crops[1], 90)):
        copy.save(file := io.BytesIO(), "JPEG", quality=quality)
        yield file.getvalue()


def third(case: Case, seed: int) -> Figures:
    """A third of the classes labelled: their queries / the other queries"""
    count = case.truth.max() + 1
    shuffled = np.random.default_rng(seed).permutation(count)[case.truth]
    split = make_split(case.rows, shuffled, LABELS, seed)
    split.classes[split.classes >= round(count / 3)] = UNLABELLED
    known = split.query_truth < round(count / 3)
    for method in (NO_LEARNING, "cfs-em"):
        searcher = case.fit(method, split, seed)
        precisions = measure(searcher, split)[:, 2]
        yield f"mAP, {method}", (precisions[known].mean(), precisions[~known].mean())
    null = searcher.model.predict(searcher.queries.posteriors)[0] < 0
    yield "no prediction", (null[known].mean(), null[~known].mean())


def calibration_error(confidences: np.ndarray, correct: np.ndarray) -> float:
    """The mean gap between stated and observed accuracy, over ten bins of confidence."""
    bins = np.minimum(confidences * 10, 9).astype(np.intp)
    return float(np.abs(np.bincount(bins, confidences - correct)).sum() / len(correct))


def predictions(case: Case, seed: int) -> Figures:
    """With every class labelled"""
    model, _, queries, _ = case.fitted("cfs-em", seed)
    guesses, confidences = model.predict(queries.posteriors)
    correct, given = guesses == case.split(seed).query_truth, guesses >= 0
    yield "stated / observed accuracy", (confidences[given].mean(), correct[given].mean())
    yield "calibration error", (calibration_error(confidences[given], correct[given]),)
    foreign = model.predict(model.encode(case.others))[0] < 0
    yield "no prediction: own queries / other collections", (1 - given.mean(), foreign.mean())


def hardships(case: Case, seed: int) -> Figures:
    """mAP with no learning / mAP with cfs-em / accuracy with cfs-em"""
    rng, count = np.random.default_rng(seed), case.truth.max() + 1
    wrong, whole = case.split(seed), case.split(seed, labels=2)
    mistaken = (wrong.classes != UNLABELLED) & (rng.random(len(wrong.classes)) < 0.1)
    wrong.classes[mistaken] = (wrong.truth + rng.integers(1, count, len(mistaken)))[
        mistaken
    ] % count
    shares = rng.permutation(np.geomspace(1, 1 / 50, count))
    even = case.split(seed, labels=5)
    kept = (even.classes != UNLABELLED) | (rng.random(len(even.truth)) < shares[even.truth])
    asked = rng.random(len(even.queries)) < shares[even.query_truth]
    uneven = Split(*(part[kept] for part in even[:3]), *(part[asked] for part in even[3:]))
    splits = {"2 labels a class": whole, "a tenth of the labels wrong": wrong}
    for name, split in (splits | {"5 labels a class, the rest 50:1": uneven}).items():
        plain, ours = (measure(case.fit(m, split, seed), split) for m in (NO_LEARNING, "cfs-em"))
        yield name, (plain[:, 2].mean(), ours[:, 2].mean(), ours[:, 0].mean())


TABLES = {
    f.__name__: f for f in (baselines, methods, ablation, copies, third, predictions, hardships)
}


def print_table(columns: dict[str, Callable[[int], Figures]], seeds: int, first: int = 0) -> None:
    """A Markdown table of means over the seeds."""
    cells: dict[str, list[str]] = {}
    for column in columns.values():
        runs = [dict(column(seed)) for seed in range(first, first + seeds)]
        for name in runs[0]:
            means = np.nanmean([run[name] for run in runs], axis=0)
            cells.setdefault(name, []).append(" / ".join(f"{mean:.3f}" for mean in means))
    rows = [["", *columns], ["---"] * (len(columns) + 1), *([k, *v] for k, v in cells.items())]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the collections")
    parser.add_argument("--collections", nargs="+", default=COLLECTIONS)
    parser.add_argument("--features", nargs="+", default=["classic", "paper"])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cache", type=Path, help="a folder to keep descriptors in between runs")
    args = parser.parse_args()
    for features in args.features:
        cases = {name: Case(args.data / name, features, args.cache) for name in args.collections}
        for case in cases.values():
            foreign = [other.rows[::5] for other in cases.values() if other is not case]
            case.others = np.concatenate([case.others, *foreign])
        for name in args.tables:
            print(f"\n{name}, {features} features. {TABLES[name].__doc__}\n")
            print_table({k: partial(TABLES[name], case) for k, case in cases.items()}, args.seeds)


if __name__ == "__main__":
    main()
