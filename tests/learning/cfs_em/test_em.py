import numpy as np
import pytest
from scipy.stats import multivariate_normal

from learning.cfs_em.em import EMConfig, run_em
from learning.cfs_em.rivalry import fit_rivalry
from learning.cfs_em.whitening import Metric
from learning.core.gaussians import fit_gaussians
from learning.core.kernels import as_landmarks, block_kernel
from learning.core.ridge import Ridge
from tests.learning.clusters import clusters


@pytest.mark.parametrize("pooling", [0, 0.3, 1])
def test_gaussians_match_scipy(pooling):
    rows, truth = clusters([40, 60], width=3)
    own = [np.cov(rows[truth == c].T, bias=True) for c in range(2)]
    joint = fit_gaussians(rows, np.eye(2)[truth], pooling, ridge=0).log_joint(rows)
    for c, share in enumerate((0.4, 0.6)):
        covariance = (1 - pooling) * own[c] + pooling * (0.4 * own[0] + 0.6 * own[1])
        density = multivariate_normal(rows[truth == c].mean(axis=0), covariance)
        assert joint[:, c] == pytest.approx(np.log(share) + density.logpdf(rows), abs=1e-3)


def test_em_raises_the_likelihood_and_keeps_the_labels_clamped():
    rows, truth = clusters([200, 200], noise=0.25, width=3)
    known = np.eye(2)[truth] * (np.arange(400) % 200 < 12)[:, None]
    known[0] = 0, 1  # wrong, and must stay so
    memberships, likelihoods = known, []
    for _ in range(15):
        memberships = run_em(rows, memberships, known, EMConfig(steps=1, ridge=0))
        joint = fit_gaussians(rows, memberships, ridge=0).log_joint(rows)
        each = np.where(known.any(1), (joint * known).sum(1), np.logaddexp.reduce(joint, axis=1))
        likelihoods.append(each.sum())
    assert (np.diff(likelihoods) > -1e-6).all()
    assert likelihoods[-1] > likelihoods[0] + 0.5
    assert np.array_equal(memberships[known.any(axis=1)], known[known.any(axis=1)])
    assert (memberships.argmax(axis=1) == truth).mean() > 0.9


def test_only_a_class_of_two_humps_gets_two_gaussians():
    rows, truth = clusters([80, 80, 80], noise=0.1, width=4)
    rivalry = fit_rivalry(rows, np.eye(2)[truth % 2])
    assert (rivalry.starts.tolist(), len(rivalry.gaussians.means)) == ([0, 2], 3)
    assert (rivalry.densities(rows).argmax(axis=1) == truth % 2).all()


def test_held_out_values_equal_refitting_without_the_row():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(2, 30, 8)).astype(np.float32)
    weights = rng.choice([0, 1, 5], 30).astype(np.float32)
    held_out = (ridge := Ridge(features, weights)).leave_one_out(
        targets, ridge.coefficients(targets)
    )
    for row in range(30):
        weighted = features.T * np.where(np.arange(30) == row, 0, weights)
        refitted = np.linalg.solve(weighted @ features + np.eye(8), weighted @ targets)
        assert held_out[row] == pytest.approx(features[row] @ refitted, abs=1e-3)


def test_the_kernel_is_a_weighted_sum_of_gaussians():
    rows, truth = clusters([40, 40])
    views = (metric := Metric(rows, [8, 16])).views(np.eye(2)[truth])
    embedded = views.embed(metric.features)
    squares = ((embedded[:, :, None, :-2] - embedded[:, None, :, :-2]) ** 2).sum(axis=3)
    expected = np.tensordot(views.shares, np.exp(-0.7 * squares / 2), 1)
    assert block_kernel(embedded, as_landmarks(embedded, views.shares, 0.7)) == pytest.approx(
        expected, abs=1e-5
    )


def test_two_humps_are_found_among_more_dimensions_than_members():
    rows, truth = clusters([15] * 3, noise=0.1, width=60)
    assert len(fit_rivalry(rows, np.eye(2)[truth % 2]).gaussians.means) == 3
