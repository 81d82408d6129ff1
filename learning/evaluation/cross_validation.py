"""Cross-validation on the true labels, which picks the round to keep and calibrates it."""

import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from learning.cfs_em.loop import Checkpoint
from learning.core.folds import class_ranks, stratified_folds
from learning.evaluation.metrics import shortfall
from learning.gp.coevolution import cores
from learning.model import Classifier
from learning.types import UNLABELLED, Floats, Integers, Progress

Learner = Callable[[Floats, Integers], Iterator[Checkpoint]]

_MAX_TESTED = 1_200
_FOLDS = 5
_SHARPNESSES = np.geomspace(0.003, 10, 48)
_TOLERANCE = 0.01  # of the Brier score: about one more mistake in 200
_NEVER_STRANGE = np.log(0.72)


class Plan(NamedTuple):
    used: Integers  # the rows to learn from, shuffled
    folds: list[Integers]  # the rows that each fold holds out


class Trial(NamedTuple):
    """One checkpoint's calibrated answers for the held-out rows."""

    sharpness: float
    novelty_threshold: float
    answers: Floats  # (tested, C); what a row lacks to 1 is "no known class"
    merits: Floats  # (tested,): minus the Brier score


@dataclass(frozen=True)
class Validated:
    classifier: Classifier  # fitted to all labels
    tested: Integers  # the rows that were held out
    answers: Floats  # (tested, C)
    rounds: list[dict[str, Any]]


def checksums(rows: Floats) -> NDArray[np.uint32]:
    """Identifies descriptors, at the precision in which they are stored."""
    with np.errstate(over="ignore"):
        return np.array([zlib.crc32(row.astype(np.float16).tobytes()) for row in rows], np.uint32)


def validate(
    learner: Learner,
    stages: int,
    rows: Floats,
    classes: Integers,
    plan: Plan,
    progress: Progress,
) -> Validated:
    """Run a learner of so many `stages` on all labels and on each fold, side by side."""
    used, held = plan
    tested = np.concatenate(held)
    subsets = [used, *(used[~np.isin(used, rows_out)] for rows_out in held)]
    runs = [learner(rows[subset], classes[subset]) for subset in subsets]
    history: list[tuple[Checkpoint, Trial]] = []
    # One BLAS thread, because the order of its sums would otherwise depend on the machine.
    with threadpool_limits(1), ThreadPoolExecutor(cores()) as pool:
        for stage in range(stages):
            reached = []
            for checkpoint in pool.map(next, runs):
                reached.append(checkpoint)
                done = (stage + len(reached) / len(runs)) / stages
                doing = "evolving operators" if checkpoint.stage == "cgp" else "running EM"
                progress(done, f"Round {checkpoint.round}: {doing}")
            trials = [(c.classifier, rows[out]) for c, out in zip(reached[1:], held, strict=True)]
            history.append((reached[0], _try(trials, classes[tested], classes.max() + 1)))
    chosen = _choose([trial for _, trial in history])
    rounds = [
        {
            "round": checkpoint.round,
            "stage": checkpoint.stage,
            "accuracy": float(np.mean(trial.answers.argmax(axis=1) == classes[tested])),
            "chosen": index == chosen,
        }
        for index, (checkpoint, trial) in enumerate(history)
    ]
    checkpoint, trial = history[chosen]
    classifier = replace(
        checkpoint.classifier,
        inverse_temperature=trial.sharpness,
        novelty_threshold=trial.novelty_threshold,
    )
    return Validated(classifier, tested, trial.answers, rounds)


def make_plan(rows: Floats, classes: Integers, seed: int) -> Plan:
    """Hold out classes in proportion where there are many labels, but some of every class."""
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
    used = rng.permutation(np.concatenate([labelled, unlabelled]))
    # Classes take turns, so that any first part of the rows holds them all.
    used[classes[used] != UNLABELLED] = labelled[np.argsort(ranks, kind="stable")]
    return Plan(used, [tested[folds == fold] for fold in range(count)])


def _try(folds: list[tuple[Classifier, Floats]], truth: Integers, count: int) -> Trial:
    """Score each fold's held-out rows, at the sharpness that is best calibrated over all folds."""
    evidence = [(classifier, *classifier.evidence(rows)) for classifier, rows in folds]

    def answer(sharpness: float, novelty_threshold: float = -100) -> Floats:
        tuned = [
            replace(c, inverse_temperature=sharpness, novelty_threshold=novelty_threshold).weigh(*e)
            for c, *e in evidence
        ]
        return np.concatenate([memberships[:, :count] for memberships in tuned])

    sharpness = calibrate(answer, truth)
    novelty_threshold = _strange(np.concatenate([familiarity for *_, familiarity in evidence]))
    answers = answer(sharpness, novelty_threshold)
    errors = among_known(answers) - np.eye(count)[truth]
    return Trial(sharpness, novelty_threshold, answers, -(errors**2).sum(axis=1))


def _strange(familiarity: Floats) -> float:
    """A familiarity that about 98 in 100 new images of the known classes exceed."""
    count = len(familiarity)
    spread = familiarity.std(ddof=1) * np.sqrt(1 + 1 / count)
    normal = familiarity.mean() + stdtrit(count - 1, 0.02) * spread
    # The cap is for collections of near-copies, beside which any new picture seems strange.
    return float(min(normal, np.percentile(familiarity, 2), _NEVER_STRANGE))


def among_known(answers: Floats) -> Floats:
    """Class probabilities given that the class is a known one."""
    return np.asarray((answers + 1e-30) / (answers + 1e-30).sum(axis=1, keepdims=True))


def calibrate(answer: Callable[[float], Floats], truth: Integers) -> float:
    """The sharpness at which the answers give the true classes the least log-loss."""

    def loss(sharpness: float) -> float:
        # The floor allows for wrong labels.
        losses = -np.log(answer(sharpness) + 1e-3)
        # Platt's soft targets: a few right answers are no ground for certainty.
        doubt = 1 / (len(truth) + 2)
        return float(
            (1 - doubt) * losses[np.arange(len(truth)), truth].mean() + doubt * losses.mean()
        )

    # Where every answer is right the loss is flat, and the gentlest sharpness is the safest.
    losses = np.array([loss(sharpness) for sharpness in _SHARPNESSES]) * len(truth)
    return float(_SHARPNESSES[np.argmax(losses <= losses.min() + 0.2)])


def _choose(trials: list[Trial]) -> int:
    """The last stage that is within a standard error of the best."""
    best = max(trials, key=lambda trial: trial.merits.mean())
    gaps = [shortfall(trial.merits, best.merits) for trial in trials]
    return max(index for index, (gap, error) in enumerate(gaps) if gap <= error + _TOLERANCE)
