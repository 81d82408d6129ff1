"""Descriptors and a few labels in; a model, its held-out report and a verdict out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from learning.cfs_em.loop import (
    RECIPES,
    UNLABELLED,
    Checkpoint,
    Recipe,
    checkpoints,
    measure_background,
)
from learning.core.gaussians import Floats
from learning.evaluation import cross_validation
from learning.evaluation.cross_validation import (
    Integers,
    Progress,
    Validated,
    checksums,
    make_plan,
    validate,
)
from learning.evaluation.report import confusion, judge
from learning.gp.trees import describe
from learning.methods import Method, check_labels
from learning.model import Classifier, Memory, Model
from learning.retrieval.ranking import copy_reach
from learning.stages import Operators

MAX_UNLABELLED = cross_validation.MAX_UNLABELLED  # more than this many are not looked at


@dataclass(frozen=True)
class Trained:
    model: Model
    report: dict[str, Any]  # plain JSON
    objection: str | None  # why the model should not be activated


def silent(share: float, message: str) -> None:
    """The progress callback that does nothing."""


def train(
    descriptors: Floats,
    labels: Sequence[str | None],
    feature_names: Sequence[str],
    *,
    method: Method | Recipe = "cfs-em",
    seed: int = 0,
    active: Model | None = None,
    progress: Progress = silent,
) -> Trained:
    """`None` marks an unlabelled row. `progress` gets a share and a message; it may raise."""
    counts = Counter(label for label in labels if label is not None)
    check_labels(counts)
    names = tuple(sorted(counts))
    places: dict[str | None, int] = {name: index for index, name in enumerate(names)}
    classes = np.array([places.get(label, UNLABELLED) for label in labels])
    rows = np.asarray(descriptors, np.float32)
    progress(0.0, "Starting")
    fitted = fit(rows, classes, method, seed, progress)
    sums = checksums(rows[classes != UNLABELLED]), checksums(rows[fitted.tested])
    memory = Memory(*sums, fitted.answers.astype(np.float16))
    name = method if isinstance(method, str) else "cfs-em"
    with threadpool_limits(1):
        model = Model(name, names, fitted.classifier, copy_reach(rows), memory)
        scores, objection = judge(model, active, rows[fitted.tested], classes[fitted.tested])
    report = {
        "classes": list(names),
        "labelled": counts.total(),
        "unlabelled": min(len(rows) - counts.total(), MAX_UNLABELLED),
        "scores": scores,
        "confusion": confusion(fitted.answers, classes[fitted.tested]),
        "rounds": fitted.rounds,
        "operators": _formulas(model, feature_names),
    }
    return Trained(model, report, objection)


def fit(
    rows: Floats, classes: Integers, method: Method | Recipe, seed: int, progress: Progress = silent
) -> Validated:
    """Fit and cross-validate a method on classes 0..C-1, where -1 is unlabelled."""
    if len(rows) != len(classes) or not np.isfinite(rows).all():
        raise ValueError("Training needs one row of finite numbers for each label.")
    plan = make_plan(rows, classes, seed)
    if method in ("dem", "kdem"):
        learner = partial(_discriminant_em, kernel=method == "kdem", seed=seed)
        return validate(learner, 1, rows, classes, plan, progress)
    recipe = RECIPES[method] if isinstance(method, str) else method
    # Once for all folds: a calibration found without a background would not suit a model with one.
    with threadpool_limits(1):
        background = measure_background(rows[plan.used], classes[plan.used], recipe)
    learner = partial(checkpoints, recipe=recipe, seed=seed, background=background)
    return validate(learner, recipe.stages, rows, classes, plan, progress)


def _discriminant_em(
    rows: Floats, classes: Integers, kernel: bool, seed: int
) -> Iterator[Checkpoint]:
    from learning.discriminant.dem import DEM, KDEM  # scikit-learn takes a second to import

    fitted = (KDEM if kernel else DEM)(random_state=seed).fit(rows, classes)
    owners = np.eye(len(fitted.classes_))
    yield Checkpoint(1, "em", Classifier((fitted.projection_,), fitted.gaussians_, owners))


def _formulas(model: Model, feature_names: Sequence[str]) -> list[dict[str, Any]]:
    clusters = range(1, model.classifier.owners.shape[1] - len(model.classes) + 1)
    directions = [*model.classes, *(f"other {number}" for number in clusters)]
    names = [*feature_names, *(f"like[{name}]" for name in directions)]
    stages = [stage for stage in model.classifier.stages if isinstance(stage, Operators)]
    return [describe(tree, names) for stage in stages for tree in stage.trees]
