"""Descriptors and a few labels in; a model, its held-out report and a verdict out."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from learning.cfs_em.open_set import OpenConfig, fit_detector
from learning.cfs_em.paper import CONFIGS, Checkpoint, Config, checkpoints
from learning.cfs_em.problem import Problem
from learning.core.folds import class_ranks
from learning.detector import LEAVES, Detector
from learning.discriminant.projection import Projection
from learning.evaluation.cross_validation import Validated, cores, validate
from learning.evaluation.report import MAX_TESTED, compare_models, per_class
from learning.evaluation.splitting import checksums, group_copies, make_folds
from learning.gp.trees import describe
from learning.labels import Labels
from learning.methods import Method, check_labels
from learning.model import Classifier, HeldOut, Model
from learning.retrieval.ranking import duplicate_radius
from learning.stages import Operators
from learning.types import UNLABELLED, Floats, Integers, Progress

MAX_LABELLED, MAX_UNLABELLED = 12_000, 5_000
Learner = Method | Config | OpenConfig


@dataclass(frozen=True)
class Trained:
    model: Model
    report: dict[str, Any]  # plain JSON
    objection: str | None  # why the model should not be activated


def silent(share: float, message: str) -> None:
    """The progress callback that does nothing."""


def sample_rows(class_ids: Integers, seed: int) -> Integers:
    """The rows to train on, ascending: only the largest classes are cut, to ten at the least."""
    class_ids = np.asarray(class_ids, np.intp)
    ranks, _ = class_ranks(class_ids, np.random.default_rng(seed).random(len(class_ids)))
    labelled = class_ids != UNLABELLED
    counts = np.sort(np.unique(class_ids[labelled], return_counts=True)[1])
    # If each class from one on were cut to the same size, that size would be:
    caps = (MAX_LABELLED - counts.cumsum() + counts) / np.arange(len(counts), 0, -1)
    quotas = max(int(caps.max(initial=0)), 10)
    return np.flatnonzero(ranks < np.where(labelled, quotas, MAX_UNLABELLED))


def train(
    descriptors: Floats,
    labels: Labels | ArrayLike,
    feature_names: Sequence[str],
    *,
    blocks: Mapping[str, int] | None = None,
    method: Learner = "cfs-em",
    seed: int = 0,
    active: Model | None = None,
    copies: Integers | None = None,
    unlabelled_weight: float = 1.0,
    progress: Progress = silent,
) -> Trained:
    """Learn from every row given, so choose them with `sample_rows`.

    `labels` may be a class id for each row, or -1. `blocks` are as a feature set declares them.
    `copies` (2, pairs) are rows that show the same picture, and each unlabelled row stands for
    `unlabelled_weight` images.
    """
    rows, blocks = np.asarray(descriptors, np.float32), blocks or {"all": len(feature_names)}
    name = method if isinstance(method, str) else "cfs-em" if is_open(method) else "cfs-em-2005"
    progress(0.0, "Starting")
    # One BLAS thread, because the order of its sums would otherwise depend on the machine.
    with threadpool_limits(1):
        order, problem = pose(rows, labels, method, seed, copies, unlabelled_weight)
        rows, labels = rows[order], problem.labels
        classifier, found, rounds = fit(rows, [*blocks.values()], problem, method, seed, progress)
        tested = np.flatnonzero(problem.tested)[:MAX_TESTED]
        sums = checksums(rows[labels.answered]), checksums(rows[tested])
        held_out = HeldOut(*sums, found[tested].astype(np.float16))
        model = Model(name, labels.class_ids, classifier, duplicate_radius(rows), held_out)
        comparison, objection = compare_models(model, active, rows, problem, found)
        report = comparison | {
            "classes": list(labels.class_ids),
            "labelled": int(labels.positive[~labels.provisional].any(axis=1).sum()),
            "unlabelled": int((~labels.answered).sum()),
            "per_class": per_class(model, rows, problem, found),
            "rounds": rounds,
            "operators": _operators(model, feature_names, blocks),
        }
    return Trained(model, report, objection)


def is_open(method: Learner) -> bool:
    """Whether it is the default learner. The published ones take one class for every image."""
    return method == "cfs-em" or isinstance(method, OpenConfig)


def pose(
    rows: Floats,
    labels: Labels | ArrayLike,
    method: Learner,
    seed: int,
    copies: Integers | None = None,
    unlabelled_weight: float = 1.0,
) -> tuple[Integers, Problem]:
    """The order in which to learn from the rows, and the problem in that order."""
    if not isinstance(labels, Labels):
        labels = Labels.single(labels)
    elif not is_open(method):
        single = Labels.single(np.array([*labels.class_ids, UNLABELLED])[labels.rarest])
        labels = replace(single, provisional=labels.provisional)
    counts = dict(zip(map(str, labels.class_ids), labels.positive.sum(axis=0), strict=True))
    check_labels(counts, "cfs-em" if is_open(method) else str(method))
    if len(rows) != len(labels.stated) or not np.isfinite(rows).all():
        raise ValueError("Training needs one row of finite numbers for each label.")
    groups = group_copies(rows, labels, copies)
    order, folds = make_folds(rows, labels, groups, seed)
    weights = np.where(labels.answered, 1, unlabelled_weight)
    return order, Problem(labels.take(order), folds[order], groups[order], weights[order])


def fit(
    rows: Floats,
    blocks: Sequence[int],
    problem: Problem,
    method: Learner,
    seed: int,
    progress: Progress = silent,
) -> Validated:
    """Fit and cross-validate a method on rows in the order that `pose` gave."""
    labels = problem.labels
    with ThreadPoolExecutor(min(cores(), 6)) as pool:
        if is_open(method):
            settings = method if isinstance(method, OpenConfig) else OpenConfig()
            detector, stages = fit_detector(
                rows, blocks, problem, settings, seed, pool.map, progress
            )
            return Validated(detector, stages["metric"], _rounds(stages, problem))
        if method in ("dem", "kdem"):
            learner, count = partial(_discriminant_em, kernel=method == "kdem", seed=seed), 1
        else:
            config = method if isinstance(method, Config) else CONFIGS[str(method)]
            learner, count = partial(checkpoints, config=config, seed=seed), config.stages
        return validate(learner, count, rows, labels.rarest, problem.folds, pool.map, progress)


def _rounds(stages: Mapping[str, Floats], problem: Problem) -> list[dict[str, Any]]:
    """The share of held-out labels that each stage takes for their image's likeliest class."""
    tested = np.flatnonzero(problem.tested & problem.labels.positive.any(axis=1))
    return [
        {"round": 1 + (stage == "metric"), "stage": stage, "chosen": stage == "metric"}
        | {"accuracy": float(problem.labels.positive[tested, found[tested].argmax(axis=1)].mean())}
        for stage, found in stages.items()
        if len(tested)
    ]


def _operators(
    model: Model, names: Sequence[str], blocks: Mapping[str, int]
) -> list[dict[str, Any]]:
    if isinstance(part := model.classifier, Detector):
        pairs = zip(model.class_ids, part.formulas.trees, strict=True)
        return [{"class": i} | describe(tree, [*LEAVES, *blocks]) for i, tree in pairs]
    operators = [stage for stage in part.stages if isinstance(stage, Operators)]
    return [describe(tree, names) for stage in operators for tree in stage.trees]


def _discriminant_em(
    rows: Floats, classes: Integers, kernel: bool, seed: int
) -> Iterator[Checkpoint]:
    from learning.discriminant.dem import DEM, KDEM  # scikit-learn takes a second to import

    stages: tuple[Projection, ...] = ()
    if not kernel and len(rows) < rows.shape[1]:
        # A few rows span few dimensions, and the cost grows with the cube of those.
        mean = rows.mean(axis=0)
        stages = (
            Projection(mean, np.linalg.svd(rows - mean, full_matrices=False)[2].T.copy(), None),
        )
        rows = stages[0].transform(rows)
    fitted = (KDEM if kernel else DEM)(random_state=seed).fit(rows, classes)
    columns = np.eye(len(fitted.classes_))
    yield Checkpoint(1, "em", Classifier((*stages, fitted.projection_), fitted.gaussians_, columns))
