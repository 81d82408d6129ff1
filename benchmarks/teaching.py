"""Teaching a few subjects, and how true the reports are: tables of docs/results.md.

python -m benchmarks.teaching DATA [--tables subjects keywords] [--cache DIR]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.quality import LABELS, Case, Figures, print_table
from learning.cfs_em.open_set import OpenConfig
from learning.evaluation.open_protocol import Task, make_task, measure_open, tuned_svm
from learning.labels import Labels
from learning.retrieval.active_learning import suggest, suspects
from learning.training import Trained, train

PAGE = 10


def fit(case: Case, rows: np.ndarray, labels: object, **options: object) -> Trained:
    return train(rows, labels, case.features.names, blocks=case.features.blocks, **options)


def judged(trained: Trained, rows: np.ndarray, task: Task) -> np.ndarray:
    """`measure_open`, on posteriors as the store keeps them. An untaught subject scores 0."""
    model, subjects = trained.model, np.arange(task.members.shape[1])
    posteriors = model.encode(rows).astype(np.float16).astype(np.float32)
    columns = np.equal.outer(model.classes, subjects)
    guessed = model.decide(posteriors) @ columns
    return measure_open(task, model.probabilities(posteriors) @ columns, guessed)


def stated(trained: Trained, figures: np.ndarray) -> tuple[float, float]:
    """The stated precision's mean error, and how often its interval holds the truth."""
    found = [
        (abs(said["value"] - true), said["low"] - 0.005 <= true <= said["high"] + 0.005)
        for each in trained.report["per_class"]
        if (said := each["precision"]) and each["guessed"]
        for true in [figures[1, each["class"]]]
    ]
    return tuple(np.mean(found, axis=0)) if found else (np.nan, np.nan)


def subjects(case: Case, seed: int) -> Figures:
    """3 subjects of 10 labels: AP / precision / recall / F1"""
    task = make_task(case.truth, LABELS, seed)
    trained = fit(case, case.rows, task.classes, seed=seed)
    yield "cfs-em", (figures := judged(trained, case.rows, task)).mean(axis=1)
    yield "stated precision: error / within its interval", stated(trained, figures)


def rivals(case: Case, seed: int) -> Figures:
    """The same without the trees, and for the SVM"""
    task = make_task(case.truth, LABELS, seed)
    plain = fit(case, case.rows, task.classes, seed=seed, method=OpenConfig(evolve=False))
    yield "no trees", judged(plain, case.rows, task).mean(axis=1)
    yield "rbf-svm", measure_open(task, *tuned_svm(case.rows, task, seed)).mean(axis=1)


def untaught(case: Case, seed: int) -> Figures:
    """One class has no labels and 25 images: trained with and without them"""
    rng, new = np.random.default_rng(seed), case.truth == seed % (case.truth.max() + 1)
    classes = np.full(len(new), -1)
    for label in np.unique(case.truth[~new]):
        classes[rng.choice(np.flatnonzero(case.truth == label), LABELS, replace=False)] = label
    added, rest = rng.choice(np.flatnonzero(new), 25, replace=False), ~new & (classes < 0)
    guesses = []
    for used in (np.r_[np.flatnonzero(~new), added], ~new):
        model = fit(case, case.rows[used], classes[used], seed=seed).model
        guesses.append(model.predict(model.encode(case.rows))[0])
    yield "left unknown, after / before they were added", [np.mean(g[added] < 0) for g in guesses]
    yield "the rest right, after / before", [np.mean((g == case.truth)[rest]) for g in guesses]


def answer_a_page(rows: np.ndarray, members: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """The rows asked about so far, with one more page of suggestions."""
    pool = np.setdiff1d(np.arange(len(rows)), asked)
    page = suggest(rows[asked], answers(members, asked).take(asked), rows[pool], PAGE)
    return np.append(asked, pool[page])


def answers(members: np.ndarray, asked: np.ndarray) -> Labels:
    """Each asked row gets its subject, or "none of these"."""
    taught = np.flatnonzero(members[asked].any(axis=0))
    said = np.zeros((len(members), len(taught)), np.int8)
    said[asked] = np.where(members[asked].any(axis=1, keepdims=True), members[asked][:, taught], -1)
    return Labels(tuple(taught.tolist()), said, np.zeros(len(said), bool))


def lessons(case: Case, rows: np.ndarray, members: np.ndarray, asked: np.ndarray) -> Figures:
    """Answer four pages of suggestions truthfully, and train in between."""
    active, verdicts, errors, first = None, [], [], len(asked)
    for page in range(5):
        asked = answer_a_page(rows, members, asked) if page else asked
        labels = answers(members, asked)
        if (page == 1 and not first) or labels.positive.sum(axis=0).max(initial=0) < 2:
            continue
        trained = fit(case, rows, labels, active=active and active.model)
        task = Task(np.where(np.isin(np.arange(len(rows)), asked), 0, -1), members)
        errors.append(stated(trained, figures := judged(trained, rows, task)))
        if active:
            gain = figures[3].mean() - judged(active, rows, task)[3].mean()
            way = {"better": 1, "worse": -1}.get(trained.report["verdict"], 0)
            verdicts.append((way * gain < 0, way != 0))
        active = trained
    yield "after 40: AP / precision / recall / F1", figures.mean(axis=1) if active else [0] * 4
    yield "answers that were of a subject", [members[asked[first:]].any(axis=1).mean()]
    yield "verdicts: the wrong way / either way", np.mean(verdicts or [[0, 0]], axis=0)
    yield "stated precision: error / within its interval", np.nanmean(errors or [[np.nan] * 2], 0)


def teach(case: Case, seed: int) -> Figures:
    """Horses and buses, from no labels"""
    kept = np.random.default_rng(seed).permutation(len(case.rows))[:900]  # suggestions take no seed
    wanted = case.truth[[case.labels.index(name) for name in ("horses", "buses")]]
    return lessons(case, case.rows[kept], np.equal.outer(case.truth[kept], wanted), kept[:0])


def improve(case: Case, seed: int) -> Figures:
    """3 subjects, from 5 labels each"""
    task = make_task(case.truth, 5, seed)
    return lessons(case, case.rows, task.members, np.flatnonzero(task.classes >= 0))


def doubts(case: Case, seed: int) -> Figures:
    """A tenth of the labels changed at random: right labels doubted / wrong ones"""
    for count in (10, 30):
        split = case.split(seed, count)
        rows, truth = split.collection[split.classes >= 0], split.truth[split.classes >= 0]
        rng, classes = np.random.default_rng(seed), truth.max() + 1
        wrong = rng.permutation(len(truth)) < len(truth) // 10
        given = (truth + wrong * rng.integers(1, classes, len(truth))) % classes
        found = suspects(rows, Labels.single(given), split.collection[split.classes < 0])
        doubted = np.isin(np.arange(len(truth)), [each.row for each in found])
        yield f"{count} labels a class", (doubted[~wrong].mean(), doubted[wrong].mean())


def keywords(case: Case, seed: int) -> Figures:
    """Corel-5k's test of the 5 likeliest keywords: precision / recall / F1"""
    words = [set(row["keywords"].split()) for row in case.table]
    taught = np.array([row["image"].startswith("train") for row in case.table])
    known, asked = (set().union(*np.array(words)[part]) for part in (taught, ~taught))
    members = np.array([[word in own for word in sorted(known & asked)] for own in words])
    labels = Labels(
        tuple(range(members.shape[1])), members.astype(np.int8), np.zeros(len(words), bool)
    )
    model = fit(case, case.rows[taught], labels.take(taught), seed=seed).model
    found = model.probabilities(posteriors := model.encode(case.rows[~taught]))
    likeliest = (-found).argsort(axis=1).argsort(axis=1) < 5
    for name, given in (("the 5 likeliest", likeliest), ("its guesses", model.decide(posteriors))):
        right = (given & members[~taught]).sum(axis=0)
        precision = np.mean(right / np.maximum(given.sum(axis=0), 1))
        recall = np.mean(right / members[~taught].sum(axis=0))
        yield name, (precision, recall, 2 * precision * recall / (precision + recall))


OPEN = ("objects", "corel5k", "ucmerced")
# Each table's collections and number of seeds.
TABLES = {
    "subjects": (subjects, OPEN, 6),
    "rivals": (rivals, OPEN, 6),
    "untaught": (untaught, ("corel1k",), 10),
    "teach": (teach, ("corel1k",), 6),
    "improve": (improve, OPEN, 4),
    "doubts": (doubts, ("corel1k", "ucmerced", "grocery"), 10),
    "keywords": (keywords, ("corel5k",), 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the collections")
    parser.add_argument("--features", default="classic")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a folder to keep descriptors in between runs")
    args = parser.parse_args()
    for table, collections, seeds in map(TABLES.get, args.tables):
        print(f"\n{table.__doc__}\n")
        cases = {name: Case(args.data / name, args.features, args.cache) for name in collections}
        print_table({k: partial(table, case) for k, case in cases.items()}, seeds, args.first_seed)


if __name__ == "__main__":
    main()
