"""The default learner: EM on positive and unlabelled images, then a formula for each class.

The folds run side by side, because each E-step is calibrated on the labels that they hold out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, stdtrit

from learning.cfs_em import evidence as ev
from learning.cfs_em.background import cluster_background
from learning.cfs_em.formulas import evolve_formulas, plain_formulas
from learning.cfs_em.mixture import Cuts, fit_cuts
from learning.cfs_em.rivalry import fit_blend
from learning.cfs_em.whitening import Metric
from learning.core.odds import presence, rivals
from learning.detector import (
    LEAVES,
    Calibration,
    Detector,
    Evidence,
    combine,
    standing_out,
)
from learning.labels import Labels
from learning.stages import familiar
from learning.types import Floats, Integers, Map, Mask, Progress

_CAUTION = 0.06  # how far beyond the cut the E-step wants an image: a wrong guess costs more
_LOST = (0.035, 0.06)  # of the right guesses, to keep untaught pictures out: in the end, and in EM
_SHARPENING = 2.0  # of the E-step, or the many faint guesses would outweigh the few sure ones
_FIRST_STEPS, _LATER_STEPS = 2, 4


@dataclass(frozen=True)
class OpenConfig:
    """For measuring what each part is worth."""

    em: bool = True
    learn_metric: bool = True
    evolve: bool = True


class Problem(NamedTuple):
    labels: Labels
    folds: Integers  # (n,): the fold that holds each row out, or -1
    groups: Integers  # (n,): the same for copies of one picture
    weights: Floats  # (n,): the images that each row stands for

    @property
    def tested(self) -> Mask:
        return self.labels.answered & (self.folds >= 0)

    def calibrate(self, evidence: Floats) -> tuple[Cuts, Cuts]:
        """The cuts for guessing, and the stricter ones for the E-step."""
        cuts = fit_cuts(evidence, self.labels, self.tested, self.weights)
        guessing, strict = (cuts.raised(evidence, self.labels, self.tested, each) for each in _LOST)
        return guessing, strict._replace(cuts=np.maximum(strict.cuts, cuts.cuts + _CAUTION))

    def clamp(self, probabilities: Floats) -> Floats:
        return np.where(self.labels.known, self.labels.positive, probabilities)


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
    near, count = metric.nearest_others(), max(folds.max() + 1, 1)
    progress(0.15, "Running EM")
    guesses, stages = _first_round(metric, near, problem, _FIRST_STEPS * config.em, each, progress)
    memberships = np.asarray(np.mean(guesses, axis=0))
    clusters = cluster_background(metric.neighbours.vectors, memberships, seed)

    def second_round(memberships: Floats, used: Mask) -> tuple[Evidence, ev.Run]:
        memberships = memberships if config.em else labels.positive.astype(np.float32)
        background = np.maximum(1 - memberships.sum(axis=1, keepdims=True), 0) * clusters
        groups = np.hstack([memberships, background]) * used[:, None]
        views = metric.views(groups if config.learn_metric else None)
        space = ev.KernelSpace(
            metric.features, views, ev.choose_landmarks(labels, memberships, used)
        )
        run = ev.Run(space, labels, used)
        # Which class starts afresh from the labels, free of the first round's mistakes.
        for _ in range(_LATER_STEPS * config.em):
            run.step(np.minimum(rivals(memberships, labels.competing), 1))
        return run.finish(background, near), run

    def held_out(fold: int) -> tuple[Mask, Floats, Floats, Floats]:
        evidence, run = second_round(guesses[fold], folds != fold)
        held, space = np.maximum(folds, 0) == fold, run.space
        leaves, _, familiarity = evidence.weigh(
            space.lifted[:, held], space.values[held], near[held]
        )
        return held, leaves, run.rivalry().densities(leaves[0]), familiarity

    kinds = len(LEAVES) + (len(blocks) if len(blocks) > 1 else 0)
    leaves = np.empty((kinds, *labels.stated.shape), np.float32)
    densities, familiarity = np.empty_like(leaves[0]), np.empty(len(rows), np.float32)
    for fold, (held, *found) in enumerate(each(held_out, range(count))):
        progress(0.4 + 0.4 * fold / count, "Learning the metric")
        leaves[:, held], densities[held], familiarity[held] = found
    progress(0.8, "Evolving operators")
    trees = plain_formulas(len(labels.class_ids))
    if config.evolve:
        trees = evolve_formulas(leaves, labels, problem.tested, seed)
    values = combine(trees, leaves)
    calibration, caution = _calibrate(values, leaves, densities, memberships, problem)
    threshold = _novelty_threshold(familiarity[folds >= 0])
    found = calibration.probabilities(values, leaves, densities)
    stages["cgp"] = found * familiar(familiarity, threshold)[:, None]
    progress(0.85, "Running EM")
    found = calibration.probabilities(values, leaves, densities, caution)
    present = np.clip(rivals(found, labels.competing), 1e-6, 1 - 1e-6)
    memberships = problem.clamp(found / present * expit(_SHARPENING * logit(present)))
    evidence, run = second_round(memberships, np.ones(len(rows), bool))
    parts = metric.scaling, metric.neighbours, evidence, trees, run.rivalry(), calibration
    return Fitted(Detector(*parts, threshold), stages)


def _calibrate(
    values: Floats, leaves: Floats, densities: Floats, memberships: Floats, problem: Problem
) -> tuple[Calibration, float]:
    """On out-of-fold evidence. Also gives by how much the E-step's log-odds are lower."""
    labels = problem.labels
    known = float(np.average(np.minimum(memberships.sum(axis=1), 1), weights=problem.weights))
    evidence = standing_out(values, leaves, known)
    # The terms are contrasts, and should not move where non-members lie.
    plain = standing_out(combine(plain_formulas(values.shape[1]), leaves), leaves, known)
    shifts = (evidence - plain).mean(axis=0)
    units = ev.units(evidence - shifts)
    cuts, strict = problem.calibrate((evidence - shifts) / units)
    slopes, intercepts = np.asarray(cuts.slope / units, np.float32), cuts.logits(-shifts / units)
    # The Gaussians know only members, so among background the formulas alone decide.
    blend = known * fit_blend(values * slopes + intercepts, densities, labels, problem.tested)
    blend[0] += 1 - known
    return Calibration(known, slopes, intercepts, blend, labels.competing), float(
        cuts.slope * (strict.cuts - cuts.cuts).mean()
    )


def _novelty_threshold(familiarity: Floats) -> float:
    """A familiarity that about 99 in 100 held-out images exceed."""
    if (count := len(familiarity)) < 3:
        return -100.0
    spread = familiarity.std(ddof=1) * np.sqrt(1 + 1 / count)
    normal = familiarity.mean() + stdtrit(count - 1, 0.01) * spread
    return float(min(normal, np.percentile(familiarity, 1), np.log(0.7)))


def _first_round(
    metric: Metric, near: Integers, problem: Problem, steps: int, each: Map, progress: Progress
) -> tuple[list[Floats], dict[str, Floats]]:
    """Each fold's memberships, in the metric that needs no labels."""
    labels, folds = problem.labels, problem.folds
    space = ev.KernelSpace(
        metric.features, metric.views(), np.arange(len(folds))[: ev.FIRST_LANDMARKS]
    )
    masks = [~problem.tested | (folds != fold) for fold in range(max(folds.max() + 1, 1))]
    runs: list[ev.Run] = list(each(partial(ev.Run, space, labels), masks))
    stages: dict[str, Floats] = {}
    own = np.maximum(folds, 0), np.arange(len(folds))
    for step in range(steps + 1):
        progress(0.2 + 0.2 * step / (steps + 1), "Running EM")
        evidence = np.array([run.evidence(near) for run in runs])
        cuts, strict = problem.calibrate(evidence[own])
        if step in (0, steps):
            which = np.array([run.shares() for run in runs])[own]
            stages["em" if step else "labels"] = which * presence(
                cuts.logits(evidence[own]), labels.competing
            )
        present = [presence(_SHARPENING * strict.logits(one), labels.competing) for one in evidence]
        if steps:
            list(each(ev.Run.step, runs, present))
    return [run.memberships for run in runs], stages
