"""From out-of-fold evidence to the odds that EM uses, and to those that the owner sees."""

from dataclasses import replace

import numpy as np

from learning.cfs_em.evidence import units
from learning.cfs_em.mixture import Cuts, fit_cuts
from learning.cfs_em.problem import Problem
from learning.cfs_em.rivalry import fit_blend
from learning.core.odds import rivals
from learning.detector import Calibration, standing_out
from learning.types import Floats

_CAUTION = 0.06  # how far beyond the cut the E-step wants an image: a wrong guess costs more
_LOST = (0.04, 0.1)  # of the right guesses, to keep untaught pictures out: in the end, and in EM
_BULK, _TAIL = 3.3, 5.3  # standard deviations to which the background, and its look-alikes, reach
_TOWARD_TAIL, _FLATTENING = 0.36, 0.45


def both_cuts(evidence: Floats, problem: Problem) -> tuple[Cuts, Cuts]:
    """The cuts for guessing, and the stricter ones for the E-step."""
    labels, tested = problem.labels, problem.tested
    if problem.mostly_guesses:  # the first labels are corrections, which are no fair sample
        tested = np.zeros_like(tested)
    cuts = fit_cuts(evidence, labels, tested, problem.weights)
    guessing, strict = (cuts.raised(evidence, labels, tested, each) for each in _LOST)
    if problem.mostly_guesses:
        # Where starting guesses cover nearly all images, there is no background to keep out.
        least = np.quantile(evidence[labels.provisional].max(axis=1), 0.001) - _CAUTION
        drop = problem.known_share(labels.positive * 1.0) ** 8 * max(
            guessing.cuts.mean() - least, 0
        )
        guessing = guessing._replace(cuts=guessing.cuts - float(drop))
    return guessing, strict._replace(cuts=np.maximum(strict.cuts, cuts.cuts + _CAUTION))


def calibrate(
    values: Floats, whole: Floats, densities: Floats, memberships: Floats, problem: Problem
) -> tuple[Calibration, Calibration]:
    """The owner's calibration and the E-step's, from the formulas' values and from `all`."""
    labels, known = problem.labels, problem.known_share(memberships)
    unit = units(evidence := standing_out(values, whole, known))
    cuts, strict = both_cuts(evidence / unit, problem)
    slopes, intercepts = np.asarray(cuts.slope / unit, np.float32), cuts.logits(0 * unit)
    # The Gaussians know only members, so among background the formulas alone decide.
    blend = known * fit_blend(values * slopes + intercepts, densities, labels, problem.tested)
    blend[0] += 1 - known
    # Where nearly all images have a class, a middling one surely has, and a poor one may.
    covered = np.minimum(rivals(memberships, labels.competing), 1)
    sure = np.average(covered, axis=0, weights=problem.weights) ** 4 + 0 * slopes
    gains = np.array([1 - sure / 2, 1 + 2 * sure], np.float32)
    plain = Calibration(known, slopes, intercepts, gains, blend, labels.competing)
    caution = float(cuts.slope * (strict.cuts - cuts.cuts).mean())
    owners = _tempered(plain, evidence * slopes + intercepts, problem)
    return owners, replace(plain, intercepts=intercepts - caution)


def _tempered(calibration: Calibration, logits: Floats, problem: Problem) -> Calibration:
    """Labels show how far a class reaches, but not how much of the background reaches as far.

    So the cut moves toward the end of the background's tail, and the odds above it grow slower.
    """
    members = problem.labels.positive & problem.tested[:, None]
    raises = np.array(
        [_reach(x[:5000], x[own]) for x, own in zip(logits.T, members.T, strict=True)]
    )
    # What lies below a class's cut may be the other classes, if there are any.
    known = calibration.known_share * (len(raises) > 1)
    doubt = np.interp(known, (0.3, 0.8), (1, 0)) * (not problem.mostly_guesses)
    intercepts = calibration.intercepts - doubt * raises
    gains = calibration.gains - doubt * np.array([[0], [_FLATTENING]])
    return replace(calibration, intercepts=intercepts.astype("f4"), gains=gains.astype("f4"))


def _reach(logits: Floats, labelled: Floats) -> float:
    """By how much to raise one class's cut, given its held-out labels' log-odds too."""
    cut = 0.0
    # Labels that hardly stand out lower the cut into the bulk, which shows whole only step by step.
    for step in range(4):
        if not (low := logits[logits < cut]).size:
            break
        lower, middle, upper = np.quantile(low, (0.16, 0.5, 0.84))
        toward = 0 if step else _TOWARD_TAIL * (middle + _TAIL * (upper - middle))
        cut = max(cut, toward, middle + _BULK * (middle - lower))
    # If it claims nearly all, or its labels rank like any image, it is most of the collection.
    rank = np.searchsorted(np.sort(logits), labelled).mean() / len(logits) if len(labelled) else 1
    rarity = min(
        np.interp(rank, (0.55, 0.7), (0, 1)), np.interp(np.mean(logits > 0), (0.6, 0.8), (1, 0))
    )
    return float(cut * rarity)
