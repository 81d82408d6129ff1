"""Cross-validation of the published methods, which picks the round to keep and calibrates it."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from learning.cfs_em.paper import Checkpoint
from learning.core.calibration import brier_scores, calibrate
from learning.detector import Detector
from learning.evaluation.metrics import shortfall
from learning.model import Classifier
from learning.types import Floats, Integers, Map, Progress

_TOLERANCE = 0.01  # of the Brier score: about one more mistake in 200


class Validated(NamedTuple):
    classifier: Classifier | Detector  # fitted to all labels, and calibrated
    held_out: Floats  # (n, C): each row's probabilities, from a fold that lacked it
    rounds: list[dict[str, Any]]


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def validate(
    learner: Callable[[Floats, Integers], Iterator[Checkpoint]],
    stages: int,
    rows: Floats,
    classes: Integers,
    folds: Integers,
    each: Map,
    progress: Progress,
) -> Validated:
    """Run a learner of so many `stages` on all labels and on each fold, side by side."""
    tested = (classes >= 0) & (folds >= 0)
    held = [tested & (folds == fold) for fold in np.unique(folds[tested])]
    runs = [learner(rows[~mask], classes[~mask]) for mask in (np.zeros_like(tested), *held)]
    history, losses, rounds = [], [], []
    for stage in range(stages):
        classifiers = []
        for number, kind, classifier in each(next, runs):
            classifiers.append(classifier)
            doing = "evolving operators" if kind == "cgp" else "running EM"
            progress((stage + len(classifiers) / len(runs)) / stages, f"Round {number}: {doing}")
        if not held:  # every class is one picture
            return Validated(classifiers[0], classifiers[0].posteriors(rows), [])
        classifier, posteriors = _calibrated(
            classifiers, [rows[m] for m in held], np.concatenate([classes[m] for m in held])
        )
        history.append((classifier, posteriors))
        truth = np.concatenate([classes[mask] for mask in held])
        losses.append(brier_scores(posteriors, truth))
        accuracy = float(np.mean(posteriors.argmax(axis=1) == truth))
        rounds.append({"round": number, "stage": kind, "accuracy": accuracy, "chosen": False})
    rounds[chosen := _choose(losses)]["chosen"] = True
    classifier, posteriors = history[chosen]
    held_out = classifier.posteriors(rows)
    held_out[np.concatenate([np.flatnonzero(mask) for mask in held])] = posteriors
    return Validated(classifier, held_out, rounds)


def _calibrated(
    classifiers: list[Classifier], held: list[Floats], truth: Integers
) -> tuple[Classifier, Floats]:
    """The first classifier, calibrated on the rows that the others held out; their posteriors."""
    evidence = [(c, *c.evidence(rows)) for c, rows in zip(classifiers[1:], held, strict=True)]

    def posteriors(factor: float) -> Floats:
        return np.vstack([replace(c, inverse_temperature=factor).weigh(*e) for c, *e in evidence])

    factor = calibrate(posteriors, truth)
    return replace(classifiers[0], inverse_temperature=factor), posteriors(factor)


def _choose(losses: list[Floats]) -> int:
    """The last stage within one standard error of the best (Breiman et al., 1984)."""
    best = min(losses, key=lambda each: each.mean())
    gaps = [shortfall(-each, -best) for each in losses]
    return max(index for index, (gap, error) in enumerate(gaps) if gap <= error + _TOLERANCE)
