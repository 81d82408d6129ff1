"""The default learner: a formula for each class, and EM on positive and unlabelled images.

The folds run side by side, because each E-step is calibrated on the labels that they hold out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from learning.cfs_em import evidence as ev
from learning.cfs_em.background import cluster_background
from learning.cfs_em.calibration import both_cuts, calibrate
from learning.cfs_em.novelty import fit_outliers, novelty_threshold
from learning.cfs_em.problem import Problem
from learning.cfs_em.whitening import Metric
from learning.core.odds import presence, rivals
from learning.detector import Detector, Evidence
from learning.gp.trees import Trees
from learning.stages import familiar
from learning.types import Floats, Map, Mask, Progress

_SHARPENING = 2.0  # of the E-step, or the many faint guesses would outweigh the few sure ones
_FIRST_STEPS, _LATER_STEPS = 2, 4


@dataclass(frozen=True)
class OpenConfig:
    """For measuring what each part is worth."""

    em: bool = True
    learn_metric: bool = True
    evolve: bool = True


class Fitted(NamedTuple):
    detector: Detector
    stages: dict[str, Floats]  # every row's out-of-fold probabilities after each stage


def fit_detector(
    rows: Floats,
    blocks: Sequence[int],
    problem: Problem,
    config: OpenConfig,
    seed: int,
    each: Map,
    progress: Progress,
) -> Fitted:
    """Rows should be in random order. `each` is `map`, or a thread pool's."""
    labels, folds = problem.labels, problem.folds
    metric = Metric(rows, blocks)
    progress(0.15, "Evolving operators")
    guesses, trees, stages = _first_round(metric, problem, config, seed, each, progress)
    memberships = np.asarray(np.mean(guesses, axis=0))
    known = problem.known_share(memberships)
    clusters = cluster_background(metric.neighbours.vectors, memberships, seed)

    def second_round(memberships: Floats, trees: Trees, used: Mask) -> tuple[Evidence, ev.Run]:
        memberships = memberships if config.em else labels.positive.astype(np.float32)
        background = np.maximum(1 - memberships.sum(axis=1, keepdims=True), 0) * clusters
        groups = np.hstack([memberships, background]) * used[:, None]
        views = metric.views(groups if config.learn_metric else None)
        landmarks = ev.choose_landmarks(labels, memberships, used)
        run = ev.Run(ev.KernelSpace(metric.features, views, landmarks), labels, metric.near, used)
        # Which class starts afresh from the labels, free of the first round's mistakes.
        for _ in range(_LATER_STEPS * config.em):
            run.step(np.minimum(rivals(memberships, labels.competing), 1))
        run.adopt(trees)
        return run.finish(background), run

    def held_out(fold: int) -> tuple[Mask, Floats, Floats, Floats, Floats]:
        evidence, run = second_round(guesses[fold], trees[fold], folds != fold)
        held, space = np.maximum(folds, 0) == fold, run.space
        leaves, _ = evidence.weigh(space.lifted[:, held], space.values[held], metric.near[held])
        values, unit = run.formulas()[0].values(leaves), run.evidence(known)[1]
        return (
            held,
            values / unit,
            leaves[0] / unit,
            run.rivalry().densities(leaves[0]),
            space.familiarity[held],
        )

    values, whole, densities = np.empty((3, *labels.stated.shape), np.float32)
    familiarity = np.empty(len(rows), np.float32)
    for fold, (held, *found) in enumerate(each(held_out, range(len(guesses)))):
        progress(0.4 + 0.4 * fold / len(guesses), "Learning the metric")
        values[held], whole[held], densities[held], familiarity[held] = found
    calibration, strict = calibrate(values, whole, densities, memberships, problem)
    threshold = novelty_threshold(familiarity[folds >= 0])
    found = calibration.probabilities(values, whole, densities)
    stages["metric"] = found * familiar(familiarity, threshold)[:, None]
    progress(0.85, "Running EM")
    found = strict.probabilities(values, whole, densities)
    present = np.clip(rivals(found, labels.competing), 1e-6, 1 - 1e-6)
    memberships = problem.clamp(found / present * expit(_SHARPENING * logit(present)))
    evidence, run = second_round(memberships, trees[-1], np.ones(len(rows), bool))
    calibration = replace(calibration, slopes=calibration.slopes / run.evidence(known)[1])
    parts = metric.scaling, metric.neighbours, evidence, run.formulas()[0], run.rivalry()
    return Fitted(Detector(*parts, calibration, threshold, fit_outliers(rows)), stages)


def _first_round(
    metric: Metric, problem: Problem, config: OpenConfig, seed: int, each: Map, progress: Progress
) -> tuple[list[Floats], list[Trees], dict[str, Floats]]:
    """Each fold's memberships and formulas, in the metric that needs no labels.

    The last formulas are from all the labels. A fold's own owe nothing to those that it holds out,
    or these would seem surer than the unlabelled members are.
    """
    labels, folds, steps = problem.labels, problem.folds, _FIRST_STEPS * config.em
    landmarks = np.arange(len(folds))[: ev.FIRST_LANDMARKS]
    space = ev.KernelSpace(metric.features, metric.views(), landmarks)

    def start(fold: int) -> ev.Run:
        run = ev.Run(space, labels, metric.near, ~problem.tested | (folds != fold))
        if config.evolve:
            run.adopt(None, seed)
        return run

    runs: list[ev.Run] = list(each(start, range(max(folds.max() + 1, 1) + 1)))
    trees, runs = [run.trees for run in runs], runs[:-1]
    stages: dict[str, Floats] = {}
    own = np.maximum(folds, 0), np.arange(len(folds))
    for step in range(steps + 1):
        progress(0.2 + 0.2 * step / (steps + 1), "Running EM")
        known = problem.known_share(runs[0].memberships)
        evidence = np.array([run.evidence(known)[0] for run in runs])
        cuts, strict = both_cuts(evidence[own], problem)
        if step in (0, steps):
            which = np.array([run.shares() for run in runs])[own]
            found = which * presence(cuts.logits(evidence[own]), labels.competing)
            stages["em" if step else "cgp"] = found
        present = [presence(_SHARPENING * strict.logits(one), labels.competing) for one in evidence]
        if steps:
            list(each(ev.Run.step, runs, present))
    return [run.memberships for run in runs], trees, stages
