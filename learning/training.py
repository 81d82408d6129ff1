"""Descriptors and a few labels in; a model, its held-out report and a verdict out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from learning.cfs_em.loop import CONFIGS, Checkpoint, Config, checkpoints, measure_background
from learning.core.folds import class_ranks
from learning.evaluation.cross_validation import Validated, checksums, make_folds, validate
from learning.evaluation.report import compare_models, confusion
from learning.gp.trees import describe
from learning.methods import Method, check_labels
from learning.model import Classifier, HeldOut, Model
from learning.retrieval.ranking import duplicate_radius
from learning.stages import Operators
from learning.types import UNLABELLED, Floats, Integers, Progress

MAX_LABELLED, MAX_UNLABELLED = 12_000, 5_000


@dataclass(frozen=True)
class Trained:
    model: Model
    report: dict[str, Any]  # plain JSON
    objection: str | None  # why the model should not be activated


def silent(share: float, message: str) -> None:
    """The progress callback that does nothing."""


def sample_rows(class_ids: Integers, seed: int) -> Integers:
    """The rows to train on, ascending: classes in proportion, but at least ten rows of each."""
    class_ids = np.asarray(class_ids, np.intp)
    ranks, sizes = class_ranks(class_ids, np.random.default_rng(seed).random(len(class_ids)))
    labelled = class_ids != UNLABELLED
    quotas = np.maximum(MAX_LABELLED * sizes / max(labelled.sum(), 1), 10)
    return np.flatnonzero(ranks < np.where(labelled, quotas, MAX_UNLABELLED))


def train(
    descriptors: Floats,
    class_ids: Integers,
    feature_names: Sequence[str],
    *,
    method: Method | Config = "cfs-em",
    seed: int = 0,
    active: Model | None = None,
    progress: Progress = silent,
) -> Trained:
    """Learn from every row given, so choose them with `sample_rows`. An id of -1 is unlabelled."""
    ids, classes = number_classes(np.asarray(class_ids))
    rows, labelled = np.asarray(descriptors, np.float32), classes != UNLABELLED
    progress(0.0, "Starting")
    classifier, tested, posteriors, rounds = fit(rows, classes, method, seed, progress)
    held_out = HeldOut(checksums(rows[labelled]), checksums(rows[tested]), posteriors.astype("f2"))
    name = method if isinstance(method, str) else "cfs-em"
    with threadpool_limits(1):
        model = Model(name, tuple(ids.tolist()), classifier, duplicate_radius(rows), held_out)
        scores, objection = compare_models(model, active, rows[tested], ids[classes[tested]])
    operators = [stage for stage in classifier.stages if isinstance(stage, Operators)]
    report = {
        "classes": ids.tolist(),
        "labelled": int(labelled.sum()),
        "unlabelled": int((~labelled).sum()),
        "scores": scores,
        "confusion": confusion(posteriors, classes[tested]),
        "rounds": rounds,
        "operators": [describe(tree, feature_names) for each in operators for tree in each.trees],
    }
    return Trained(model, report, objection)


def number_classes(labels: Integers) -> tuple[Integers, Integers]:
    """The distinct labels, and each row's index among them or -1. Raises TooFewLabels."""
    classes, known = np.full(len(labels), UNLABELLED), labels != UNLABELLED
    distinct, classes[known] = np.unique(labels[known], return_inverse=True)
    check_labels(dict(zip(map(str, distinct), np.bincount(classes[known]), strict=True)))
    return distinct, classes


def fit(
    rows: Floats, classes: Integers, method: Method | Config, seed: int, progress: Progress = silent
) -> Validated:
    """Fit and cross-validate a method on classes 0..C-1, where -1 is unlabelled."""
    if len(rows) != len(classes) or not np.isfinite(rows).all():
        raise ValueError("Training needs one row of finite numbers for each label.")
    order, folds = make_folds(rows, classes, seed)
    # One BLAS thread, because the order of its sums would otherwise depend on the machine.
    with threadpool_limits(1):
        if method in ("dem", "kdem"):
            learner = partial(_discriminant_em, kernel=method == "kdem", seed=seed)
            return validate(learner, 1, rows, classes, order, folds, progress)
        config = CONFIGS[method] if isinstance(method, str) else method
        # Once for all folds: a calibration without a background would not suit a model with one.
        background = measure_background(rows[order], classes[order], config)
        learner = partial(checkpoints, config=config, seed=seed, background=background)
        return validate(learner, config.stages, rows, classes, order, folds, progress)


def _discriminant_em(
    rows: Floats, classes: Integers, kernel: bool, seed: int
) -> Iterator[Checkpoint]:
    from learning.discriminant.dem import DEM, KDEM  # scikit-learn takes a second to import

    fitted = (KDEM if kernel else DEM)(random_state=seed).fit(rows, classes)
    classifier = Classifier((fitted.projection_,), fitted.gaussians_, np.eye(len(fitted.classes_)))
    yield Checkpoint(1, "em", classifier)
