"""Calibration from positive and unlabelled images (Elkan and Noto, 2008).

An image is labelled as of class c with probability rho_c p_c(x), for an unknown share rho_c. So the
held-out labels show how far down its ranking a class reaches, and the likelihood of who was
labelled (Lancaster and Imbens, 1996) finds the cut, however much of the rest is background.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from learning.core.odds import odds_and_totals, rivals
from learning.labels import Labels
from learning.types import Floats, Mask

# Priors, as centre and scale, for evidence that is in `evidence.units`.
_LOG_SLOPE = (np.log(14), 0.25)
_CUT = (0.5, 0.08)
_OWN_CUT = 0.04
_TAILS = 3  # degrees of freedom: enough labels overrule a prior
_LEEWAY = 0.04
_FEW_LABELS = 5
_SLIP = 0.003  # the probability of a wrong label
_MAX_CELLS = 120_000


class Cuts(NamedTuple):
    slope: float
    cuts: Floats  # (C,): the evidence at which a class is as likely as the background

    def raised(self, evidence: Floats, labels: Labels, tested: Mask, share: float) -> "Cuts":
        """Up to where this share of the rightly ranked labels would be lost.

        Labels cannot reveal a background of a few percent, such as a new kind of picture.
        """
        right = tested & labels.positive[np.arange(len(tested)), evidence.argmax(axis=1)]
        if not (count := int(right.sum())):
            return self
        least = np.quantile(evidence[right].max(axis=1), share) * count / (count + _FEW_LABELS)
        return Cuts(self.slope, self.cuts + max(min(float(least), _CUT[0]) - self.cuts.mean(), 0))

    def logits(self, evidence: Floats) -> Floats:
        return np.asarray(self.slope * (evidence - self.cuts), np.float32)


def fit_cuts(evidence: Floats, labels: Labels, tested: Mask, weights: Floats) -> Cuts:
    """From evidence (n, C) that owes nothing to the `tested` rows' own labels.

    `weights` are the images that each row stands for. Rows should be in random order.
    """
    count, weights = evidence.shape[1], weights.astype(np.float32)
    rows = []
    for kind in (tested, ~labels.answered):
        rows.append(some := np.flatnonzero(kind)[: max(_MAX_CELLS // count, 600)])
        weights[some] *= kind.sum() / max(len(some), 1) if kind is not tested else 1
        if kind is tested:
            scale = len(some) / max(labels.answered.sum(), 1)
    weights[~labels.answered] *= scale
    used = np.concatenate(rows)
    evidence, stated, weights = evidence[used], labels.stated[used], weights[used, None]
    positive, denied = (stated > 0).astype(np.float32), (stated < 0).astype(np.float32)
    silent = weights * (stated == 0)
    asked = labels.asked  # a question's answers were not chosen for being clear
    yes, at = positive.sum(axis=0), np.nonzero(positive)
    spreads = np.r_[_LOG_SLOPE[1], _CUT[1], np.full(count, _OWN_CUT)]
    centres = np.r_[_LOG_SLOPE[0], _CUT[0], np.zeros(count)]

    def unpack(point: Floats) -> Cuts:
        values = centres + spreads * point[: count + 2]
        return Cuts(float(np.exp(values[0])), (values[1] + values[2:]).astype(np.float32))

    def loss(point: Floats, at_random: bool) -> tuple[float, Floats]:
        cuts, shares = unpack(point), expit(point[count + 2 :]).astype(np.float32)
        odds, totals = odds_and_totals(logits := cuts.logits(evidence), labels.competing)
        p = odds / totals
        floor = _SLIP / count
        unsaid, absent, hit = 1 + _SLIP - shares * p, 1 + _SLIP - p, p[at] + floor
        weight, pull = np.maximum(asked, at_random)[at[1]], at_random * silent / unsaid
        value = weight @ np.log(hit) + np.sum(denied * np.log(absent), dtype=np.float64)
        if at_random:
            value += yes @ np.log(shares) + np.sum(silent * np.log(unsaid), dtype=np.float64)
        by_share = (at_random * yes - shares * (pull * p).sum(axis=0)) * (1 - shares)
        by_p = -shares * pull - denied / absent
        by_p[at] += weight / hit
        by_logit = by_p * p - odds * rivals(by_p * p / totals, labels.competing)
        by_cut = -cuts.slope * by_logit.sum(axis=0)
        gradient = spreads * np.r_[np.sum(by_logit * logits), by_cut.sum(), by_cut]
        own = point[: count + 2]
        value -= (_TAILS + 1) / 2 * np.log1p(own**2 / _TAILS).sum()
        return -float(value), np.r_[(_TAILS + 1) * own / (_TAILS + own**2) - gradient, -by_share]

    start = np.r_[0, -2, np.zeros(2 * count)]
    odds, totals = odds_and_totals(unpack(start).logits(evidence), labels.competing)
    start[count + 2 :] = np.log((yes + 0.1) / ((silent * odds / totals).sum(axis=0) + 1))
    bounds = [(-6, 6), (-12, 12), *[(-12, 12)] * (2 * count)]
    options = {"maxiter": 30, "ftol": 1e-5}
    random, chosen = (
        unpack(
            minimize(loss, start, (at_random,), "L-BFGS-B", True, bounds=bounds, options=options).x
        )
        for at_random in (True, False)
    )
    # People tend to label the clearest cases, which would make a class seem to end too soon. So
    # labels may lower a cut freely, but it takes denials to raise it much.
    highest = chosen.cuts + _LEEWAY * (1 - asked)
    bound = float(np.mean(random.cuts > highest))
    return Cuts(bound * chosen.slope + (1 - bound) * random.slope, np.minimum(random.cuts, highest))
