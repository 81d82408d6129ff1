"""Cross-validation on the true labels, which picks the round to keep and calibrates it."""

import os
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from learning.cfs_em.loop import Checkpoint
from learning.core.calibration import brier_scores, calibrate
from learning.core.folds import class_ranks, stratified_folds
from learning.evaluation.metrics import shortfall
from learning.model import Classifier
from learning.types import UNLABELLED, Floats, Integers, Progress

_MAX_TESTED = 1_200
_FOLDS = 5
_TOLERANCE = 0.01  # of the Brier score: about one more mistake in 200
_MAX_NOVELTY_THRESHOLD = np.log(0.72)  # beside near-copies, any new picture would seem novel


class Validated(NamedTuple):
    classifier: Classifier  # fitted to all labels, and calibrated
    tested: Integers  # the rows that were held out
    posteriors: Floats  # (tested, C), from the fold that held each out
    rounds: list[dict[str, Any]]


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def checksums(rows: Floats) -> NDArray[np.uint32]:
    """Identifies descriptors, at the precision in which they are stored."""
    with np.errstate(over="ignore"):
        return np.array([zlib.crc32(row.astype(np.float16).tobytes()) for row in rows], np.uint32)


def make_folds(rows: Floats, classes: Integers, seed: int) -> tuple[Integers, list[Integers]]:
    """The order in which to learn from the rows, and those that each fold holds out."""
    rng = np.random.default_rng(seed)
    labelled = np.flatnonzero(classes != UNLABELLED)
    # By checksum, so that the next training holds out much the same images.
    labelled = labelled[np.lexsort((checksums(rows[labelled]), classes[labelled]))]
    ranks, sizes = class_ranks(classes[labelled], np.arange(len(labelled)))
    held = (ranks < np.maximum(sizes / len(labelled) * _MAX_TESTED, 2)) & (sizes >= 2)
    count = int(np.clip(round(_FOLDS * held.mean()), 2, held.sum()))
    tested = labelled[held]
    folds = (stratified_folds(classes[tested], count, ranks[held]) + rng.integers(count)) % count
    unlabelled = rng.permutation(np.flatnonzero(classes == UNLABELLED))
    order = rng.permutation(np.concatenate([labelled, unlabelled]))
    # Classes take turns, so that any first part of the rows holds them all.
    order[classes[order] != UNLABELLED] = labelled[np.argsort(ranks, kind="stable")]
    return order, [tested[folds == fold] for fold in range(count)]


def validate(
    learner: Callable[[Floats, Integers], Iterator[Checkpoint]],
    stages: int,
    rows: Floats,
    classes: Integers,
    order: Integers,
    folds: list[Integers],
    progress: Progress,
) -> Validated:
    """Run a learner of so many `stages` on all labels and on each fold, side by side."""
    tested, held = np.concatenate(folds), [rows[fold] for fold in folds]
    subsets = [order, *(order[~np.isin(order, fold)] for fold in folds)]
    runs = [learner(rows[subset], classes[subset]) for subset in subsets]
    history, rounds = [], []
    with ThreadPoolExecutor(cores()) as pool:
        for stage in range(stages):
            classifiers = []
            for number, kind, classifier in pool.map(next, runs):
                classifiers.append(classifier)
                doing = "evolving operators" if kind == "cgp" else "running EM"
                done = (stage + len(classifiers) / len(runs)) / stages
                progress(done, f"Round {number}: {doing}")
            history.append(_calibrated(classifiers, held, classes[tested], classes.max() + 1))
            accuracy = float(np.mean(history[-1][1].argmax(axis=1) == classes[tested]))
            rounds.append({"round": number, "stage": kind, "accuracy": accuracy, "chosen": False})
    chosen = _choose([brier_scores(among_known(each), classes[tested]) for _, each in history])
    rounds[chosen]["chosen"] = True
    return Validated(history[chosen][0], tested, history[chosen][1], rounds)


def among_known(posteriors: Floats) -> Floats:
    """Class probabilities given that the class is a known one."""
    return np.asarray((posteriors + 1e-30) / (posteriors + 1e-30).sum(axis=1, keepdims=True))


def _calibrated(
    classifiers: list[Classifier], held: list[Floats], truth: Integers, count: int
) -> tuple[Classifier, Floats]:
    """The first classifier, calibrated on the rows that the others held out; their posteriors."""
    evidence = [(c, *c.evidence(rows)) for c, rows in zip(classifiers[1:], held, strict=True)]

    def posteriors(**settings: Any) -> Floats:
        return np.concatenate([replace(c, **settings).weigh(*e)[:, :count] for c, *e in evidence])

    settings: dict[str, Any] = {
        "inverse_temperature": calibrate(lambda each: posteriors(inverse_temperature=each), truth),
        "novelty_threshold": _novelty_threshold(np.concatenate([f for *_, f in evidence])),
    }
    return replace(classifiers[0], **settings), posteriors(**settings)


def _novelty_threshold(familiarity: Floats) -> float:
    """A familiarity that about 98 in 100 new images of the known classes exceed."""
    count = len(familiarity)
    spread = familiarity.std(ddof=1) * np.sqrt(1 + 1 / count)
    normal = familiarity.mean() + stdtrit(count - 1, 0.02) * spread
    return float(min(normal, np.percentile(familiarity, 2), _MAX_NOVELTY_THRESHOLD))


def _choose(losses: list[Floats]) -> int:
    """The last stage within one standard error of the best (Breiman et al., 1984)."""
    best = min(losses, key=lambda each: each.mean())
    gaps = [shortfall(-each, -best) for each in losses]
    return max(index for index, (gap, error) in enumerate(gaps) if gap <= error + _TOLERANCE)
