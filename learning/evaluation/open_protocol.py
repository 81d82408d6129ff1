"""The open protocol: a few subjects get labels, and the rest of the collection is background."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from learning.core.kernels import mean_squared_distance, squared_distances
from learning.evaluation.metrics import average_precision, ranked_hits
from learning.evaluation.protocol import NO_LEARNING
from learning.labels import Labels
from learning.methods import TooFewLabels
from learning.training import Learner, sample_rows, silent, train
from learning.types import UNLABELLED, Floats, Integers, Mask, Progress

OPEN_METHODS = (NO_LEARNING, "cfs-em", "rbf-svm")
SUBJECTS = 3
_USUAL_SIZE = 60  # images of a subject, where the collection has such classes
_NEGATIVES = 600  # unlabelled images that the SVM takes for negatives
_SVM_FOLDS = 5


@dataclass(frozen=True)
class OpenRow:
    """Means over the subjects and the seeds. With no learning there are no guesses."""

    method: str
    labels_per_class: int
    average_precision: float
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None


class Task(NamedTuple):
    classes: Integers  # (n,): the subject of each labelled row, or -1
    members: Mask  # (n, subjects)


def evaluate_open(
    descriptors: Floats,
    labels: Sequence[str],
    feature_names: Sequence[str],
    *,
    blocks: Mapping[str, int] | None = None,
    labels_per_class: Sequence[int] = (10,),
    seeds: int = 5,
    methods: Sequence[str] = OPEN_METHODS,
    progress: Progress = silent,
) -> list[OpenRow]:
    """One row for each number of labels and method."""
    if unknown := sorted(set(methods) - set(OPEN_METHODS)):
        raise ValueError(
            f"The open protocol has no '{unknown[0]}': choose from {', '.join(OPEN_METHODS)}."
        )
    rows, truth = np.asarray(descriptors, np.float32), np.unique(labels, return_inverse=True)[1]
    cases, table = list(itertools.product(labels_per_class, methods)), []
    for index, (count, method) in enumerate(cases):
        figures = []
        for seed in range(seeds):
            progress((index + seed / seeds) / len(cases), f"{method}, {count} labels a subject")
            task = make_task(truth, count, seed)
            if method == "cfs-em":
                found = learned(rows, task, feature_names, blocks, "cfs-em", seed)
            else:
                found = (
                    nearest(rows, task) if method == NO_LEARNING else tuned_svm(rows, task, seed)
                )
            figures.append(measure_open(task, *found).mean(axis=1))
        means = np.mean(figures, axis=0).tolist()
        table.append(OpenRow(method, count, *means[: 1 if method == NO_LEARNING else None]))
    return table


def make_task(truth: Integers, labels_per_class: int, seed: int) -> Task:
    """Three subjects, drawn among the large classes; fewer, if that would leave no background."""
    rng, sizes = np.random.default_rng(seed), np.bincount(truth)
    count = min(SUBJECTS, len(sizes) - 1)
    least = max(min(_USUAL_SIZE, np.sort(sizes)[-count]), labels_per_class + 1)
    if not len(large := np.flatnonzero(sizes >= least)):
        raise TooFewLabels(
            f"The open protocol needs a class of more than {labels_per_class} images."
        )
    subjects, classes = (
        rng.choice(large, min(count, len(large)), replace=False),
        np.full(len(truth), UNLABELLED),
    )
    for number, subject in enumerate(subjects):
        classes[rng.choice(np.flatnonzero(truth == subject), labels_per_class, replace=False)] = (
            number
        )
    return Task(classes, np.equal.outer(truth, subjects))


def measure_open(task: Task, scores: Floats, guessed: Mask) -> Floats:
    """(4, subjects): average precision, precision, recall and F1 over the unlabelled images."""
    rest = np.random.default_rng(0).permutation(np.flatnonzero(task.classes < 0))  # for ties
    guessed, members = guessed[rest].T, task.members[rest].T
    ranking = average_precision(ranked_hits(scores[rest].T, members))
    right, called, sizes = (each.sum(axis=1) for each in (guessed & members, guessed, members))
    return np.array(
        [ranking, right / np.maximum(called, 1), right / sizes, 2 * right / (called + sizes)]
    )


def learned(
    rows: Floats,
    task: Task,
    names: Sequence[str],
    blocks: Mapping[str, int] | None,
    method: Learner,
    seed: int,
) -> tuple[Floats, Mask]:
    """The product's probabilities, at the precision in which it stores them, and its guesses."""
    used, labels = sample_rows(task.classes, seed), Labels.single(task.classes)
    weight = (~labels.answered).sum() / (~labels.answered[used]).sum()
    model = train(
        rows[used],
        labels.take(used),
        names,
        blocks=blocks,
        method=method,
        seed=seed,
        unlabelled_weight=weight,
    ).model
    posteriors = model.encode(rows).astype(np.float16).astype(np.float32)
    return model.probabilities(posteriors), model.decide(posteriors)


def nearest(rows: Floats, task: Task) -> tuple[Floats, Mask]:
    """By the distance to a subject's nearest label."""
    subjects = range(task.members.shape[1])
    scores = -np.array(
        [squared_distances(rows, rows[task.classes == c]).min(axis=1) for c in subjects]
    ).T
    return scores, np.zeros_like(task.members)


def tuned_svm(rows: Floats, task: Task, seed: int) -> tuple[Floats, Mask]:
    """An RBF SVM for each subject, with unlabelled images as lighter negatives (Liu et al., 2003).

    One scaling, width and cost serve all subjects: those with the best cross-validated average
    precision of the labels against the unlabelled. Guesses are cut where recall² / guessed is
    largest (Lee and Liu, 2003).
    """
    unlabelled = np.random.default_rng(seed).permutation(np.flatnonzero(task.classes < 0))
    used = np.concatenate([np.flatnonzero(task.classes >= 0), unlabelled[:_NEGATIVES]])
    used = used[np.argsort(task.classes[used], kind="stable")]
    wanted = np.equal.outer(np.arange(task.members.shape[1]), task.classes[used])
    trials = []
    with threadpool_limits(1):
        for scaled in (rows, rows / (rows.std(axis=0) + 1e-6)):
            distances = squared_distances(scaled, scaled[used]) / mean_squared_distance(scaled)
            # Low costs only: the negatives hold members, which a hard margin would push away.
            for gamma, cost in itertools.product((0.3, 1, 3), (0.02, 0.06, 0.2)):
                kernel = np.exp(-gamma * distances[used])
                held_out = np.array([_held_out(kernel, own, cost) for own in wanted])
                quality = average_precision(ranked_hits(held_out, wanted)).mean()
                trials.append((quality, distances, gamma, cost, held_out))
        _, distances, gamma, cost, held_out = max(trials, key=lambda trial: trial[0])
        kernel = np.exp(-gamma * distances)
        scores = np.array([_svm(kernel[used], own, cost, kernel) for own in wanted]).T
    # The machine was taught that these are negatives, so it is asked without each of them.
    scores[used] = held_out.T
    cuts = []
    for own, values, everywhere in zip(wanted, held_out, scores[unlabelled].T, strict=True):
        steps = -np.sort(-values[own])
        called = (everywhere >= steps[:, None]).sum(axis=1) + own.sum()
        cuts.append(steps[np.argmax(np.arange(1, len(steps) + 1) ** 2 / called)])
    return scores, scores >= np.array(cuts)


def _held_out(kernel: Floats, wanted: Mask, cost: float) -> Floats:
    values, folds = np.empty(len(wanted)), np.arange(len(wanted)) % _SVM_FOLDS
    for held in np.equal.outer(np.unique(folds), folds):
        values[held] = _svm(kernel[~held][:, ~held], wanted[~held], cost, kernel[held][:, ~held])
    return values


def _svm(kernel: Floats, wanted: Mask, cost: float, new: Floats) -> Floats:
    machine = SVC(C=cost, kernel="precomputed", class_weight="balanced").fit(kernel, wanted)
    # The intercept differs from fold to fold, so values are measured from the negatives' mean.
    weights, support = machine.dual_coef_[0], machine.support_
    return np.asarray((new[:, support] - kernel[~wanted][:, support].mean(axis=0)) @ weights)
