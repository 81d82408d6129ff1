"""The experiments of Li, Bhanu and Dong's CFS-EM paper, with corel1k for its Corel sets.

python -m benchmarks.cfs_em_paper DATA [--seeds 5] [--cache DIR]
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.quality import Case, Figures, print_table
from learning.cfs_em.paper import CONFIGS, PAPER, Config, checkpoints
from learning.evaluation.protocol import NO_LEARNING, Split, make_split, measure, prepare
from learning.retrieval.ranking import Points
from learning.types import UNLABELLED

SHARES = (0.05, 0.1, 0.4, 0.95)
SVMS = ("linear-svm", "rbf-svm", "poly-svm")
# The paper's means. The covariances are ours: the first feature parts the classes,
# and the others are noise that is correlated with it differently in each class.
MEANS = (0, -1, 1)
VARIANCES = (0.1, 1, 1, 1, 1)
CORRELATIONS = (0.0, 0.4, -0.2)  # between every two features, for each class
MERGED = (("elephant", "horse"), ("beach", "mountain"), ("flower", "food"))

Splitter = Callable[[float, int], Split]


def syn_3000(share: float, seed: int) -> Split:
    rng, spread = np.random.default_rng(seed), np.sqrt(VARIANCES)
    rows = [
        rng.multivariate_normal(
            [mean, 0, 0, 0, 0], np.outer(spread, spread) * (r + (1 - r) * np.eye(5)), 1000
        )
        for mean, r in zip(MEANS, CORRELATIONS, strict=True)
    ]
    classes = np.arange(3).repeat(1000)
    return make_split(np.concatenate(rows, dtype="f4"), classes, round(500 * share), seed)


def corel(case: Case, share: float, seed: int) -> Split:
    return case.split(seed, labels=max(round(50 * share), 3))


def merged_corel(case: Case, share: float, seed: int) -> Split:
    """Three classes of two subjects each, as in Corel-1500."""
    names = sorted({path.parent.name for path in case.paths})
    targets = np.arange(len(names))
    for pair in MERGED:
        first, second = (next(i for i, n in enumerate(names) if n.startswith(p)) for p in pair)
        targets[second] = first
    targets = np.unique(targets, return_inverse=True)[1]
    split = corel(case, share, seed)
    classes = np.where(split.classes == UNLABELLED, UNLABELLED, targets[split.classes])
    truths = {"truth": targets[split.truth], "query_truth": targets[split.query_truth]}
    return split._replace(classes=classes, **truths)


def for_syn(config: Config) -> Config:
    """The paper evolves 2 trees for 50 generations on Syn-3000."""
    return replace(config, trees=2, gp=replace(config.gp, generations=50))


def accuracies(splitter: Splitter, share: float, seed: int) -> Figures:
    split = splitter(share, seed)
    names = [str(column) for column in range(split.queries.shape[1])]
    for name in ("em", "cgp", "cfs-em-2005", *SVMS, "cfs-em"):
        adapted = splitter is syn_3000 and name in ("cgp", "cfs-em-2005")
        method = for_syn(CONFIGS[name]) if adapted else name
        yield name, [np.mean(prepare(method, split, seed, names).guesses == split.query_truth)]


def rounds(split: Callable[[int], Split], config: Config, seed: int) -> Figures:
    rows, truth, classes, *_ = split(seed)
    stages = checkpoints(rows, classes, config, seed)
    right = [np.mean(c.classifier.posteriors(rows).argmax(axis=1) == truth) for c in stages]
    for number in (1, 2, 3, 5, 10):
        yield f"round {number}", right[2 * number - 2 : 2 * number]


def retrieval(case: Case, seed: int) -> Figures:
    split, searcher = case.split(seed), case.fitted("cfs-em-2005", seed)
    synthesized = [searcher.model.synthesize(rows) for rows in (split.collection, split.queries)]
    collection, queries = (Points(rows, rows[:, :0]) for rows in synthesized)
    literal = searcher._replace(collection=collection, queries=queries)
    yield "no learning", case.figures(NO_LEARNING, seed)[2:]
    yield "cfs-em-2005, neighbours in the synthesized space", [measure(literal, split)[:, 2].mean()]
    yield "cfs-em-2005, our score", case.figures("cfs-em-2005", seed)[2:]
    yield "cfs-em", case.figures("cfs-em", seed)[2:]


def query_cost(case: Case, share: float, seed: int) -> Figures:
    split = corel(case, share, seed)
    labelled = split.classes != UNLABELLED
    answers = {m: case.fit(m, split, seed).model.encode for m in ("cfs-em-2005", "cfs-em")}
    for kernel in ("linear", "rbf"):
        machine = SVC(C=100, kernel=kernel).fit(split.collection[labelled], split.truth[labelled])
        answers[f"{kernel}-svm"] = machine.predict
    for name, answer in answers.items():
        with threadpool_limits(1):
            start = time.process_time()
            for _ in range(20):
                answer(split.queries)
            yield name, [1e6 * (time.process_time() - start) / 20 / len(split.queries)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds corel1k")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cache", type=Path, help="a folder to keep descriptors in between runs")
    args = parser.parse_args()
    case = Case(args.data / "corel1k", "paper", args.cache)
    splitters = {
        "Syn-3000": syn_3000,
        "corel1k": partial(corel, case),
        "corel1k with merged classes": partial(merged_corel, case),
    }
    tables = {
        f"Accuracy against the labelled share, {name}": {
            f"{share:.0%}": partial(accuracies, splitter, share) for share in SHARES
        }
        for name, splitter in splitters.items()
    }
    tables["Accuracy on the training half after CGP / after EM, 40% labelled"] = {
        "Syn-3000": partial(rounds, partial(syn_3000, 0.4), for_syn(PAPER)),
        "corel1k": partial(rounds, partial(corel, case, 0.4), PAPER),
    }
    tables["mAP, 10 labels a class"] = {"corel1k": partial(retrieval, case)}
    tables["Microseconds to classify a query, in a batch of 500, against the labelled share"] = {
        f"{share:.0%}": partial(query_cost, case, share) for share in (0.1, 0.95)
    }
    for title, columns in tables.items():
        print(f"\n{title}\n")
        print_table(columns, args.seeds)


if __name__ == "__main__":
    main()
