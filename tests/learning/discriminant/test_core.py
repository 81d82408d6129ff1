import numpy as np
import pytest
from scipy.linalg import eigh, subspace_angles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from learning.core.kernels import Kernel
from learning.core.scatter import scatters, shrink, solve
from learning.discriminant.biased import fit_bda, remoteness
from learning.discriminant.likeness import likeness, neighbours, spaced
from learning.discriminant.projection import Basis, coordinates, fit_mda
from learning.discriminant.validation import calibrate
from learning.discriminant.vectors import by_iteration, by_pca
from tests.learning.blobs import blobs


def test_kernels_match_scikit_learn():
    rows = np.random.default_rng(0).normal(size=(9, 4))
    assert np.allclose(Kernel(5)(rows, rows[:3]), rbf_kernel(rows, rows[:3], gamma=0.2))
    assert np.allclose(Kernel(5, 3)(rows, rows[:3]), polynomial_kernel(rows, rows[:3], 3, 0.2))


@pytest.mark.parametrize("seed", range(5))
def test_soft_scatters_match_their_definition(seed):
    rng = np.random.default_rng(seed)
    rows, shares = rng.normal(5, size=(30, 4)), rng.dirichlet(np.ones(90)).reshape(30, 3)
    mean, root, within = scatters(rows, 7 * shares)
    expected = sum(z.sum() * np.cov(rows.T, aweights=z, bias=True) for z in shares.T)
    assert np.allclose(mean, shares.sum(axis=1) @ rows)
    assert np.allclose(within, expected)
    assert np.allclose(within + root.T @ root, np.cov(rows.T, aweights=shares.sum(1), bias=True))


@pytest.mark.parametrize("seed", range(5))
def test_solve_matches_the_generalized_eigenproblem(seed):
    rng = np.random.default_rng(seed)
    root, within = rng.normal(size=(3, 8)), np.cov(rng.normal(size=(8, 5)))
    directions, ratios = solve(root, within, 0.2)
    shrunk = shrink(within, 0.2)
    assert np.allclose(ratios, eigh(root.T @ root, shrunk)[0][:-4:-1])
    assert np.allclose(root.T @ root @ directions, shrunk @ directions * ratios)
    assert np.allclose(directions.T @ shrunk @ directions, np.eye(3))


def test_mda_spans_the_subspace_of_lda():
    rows, truth = blobs(4, 50, 6, spread=1)
    ours = fit_mda(rows, np.eye(4)[truth], 1e-9).directions
    theirs = LinearDiscriminantAnalysis().fit(rows, truth).scalings_
    assert ours.shape == (6, 3)
    assert subspace_angles(ours, theirs).max() < 1e-4


@pytest.mark.parametrize("kernel", [Kernel(20.0), Kernel(20.0, 2)])
def test_a_kernel_projection_equals_the_linear_one_in_feature_space(kernel):
    rows, truth = blobs(3, 10, spread=1)
    basis, memberships = Basis(kernel, rows[:8]), np.eye(3)[truth]
    features = coordinates(rows, basis)
    assert np.allclose(features[:8] @ features.T, kernel(rows[:8], rows), rtol=1e-3, atol=1e-3)
    expected = fit_mda(features, memberships, 0.1).transform(features)
    assert np.allclose(fit_mda(rows, memberships, 0.1, basis).transform(rows), expected)


def test_bda_ignores_the_direction_in_which_positives_vary():
    positives = np.array([[-3.0, 0], [0, 0.01], [3, 0]])
    projection = fit_bda(positives, np.array([[0.0, 1], [0, -1]]))
    along, across = remoteness(projection, np.array([[4.0, 0], [0, 1]]))
    assert along < across / 2


def test_bda_of_one_positive_ranks_by_distance():
    rows = np.random.default_rng(0).normal(size=(20, 5))
    distances = remoteness(fit_bda(rows[:1], rows[:0]), rows)
    assert np.array_equal(distances.argsort(), np.linalg.norm(rows - rows[0], axis=1).argsort())


def test_pca_takes_a_vector_from_each_cluster():
    rows, truth = blobs(5, 20, spread=0.1)
    assert sorted(truth[by_pca(rows, Kernel(4.0), 5)]) == [0, 1, 2, 3, 4]


def test_iteration_draws_from_correct_rows_and_keeps_the_best():
    losses = []

    def judge(vectors):
        losses.append(-vectors.sum())
        return losses[-1], np.arange(50, 100)

    chosen = by_iteration(np.arange(5), judge, np.random.default_rng(0))
    assert chosen.min() >= 50
    assert -chosen.sum() == min(losses)


def test_calibration_recovers_the_true_variance():
    truth = np.arange(4000) % 2
    values = np.random.default_rng(0).normal(4 * truth, 2)
    found = calibrate((values[:, None] - [0, 4]) ** 2, np.zeros(2), truth)
    assert found.temperature == pytest.approx(4, rel=0.15)


def test_neighbours_are_the_nearest_other_rows():
    rows = np.array([[0.0], [1], [3], [7]])
    assert neighbours(rows, 2).T.tolist() == [[1, 2], [0, 2], [1, 0], [2, 1]]
    assert neighbours(rows, 9, of=np.array([3])).T.tolist() == [[2, 1, 0]]


@pytest.mark.parametrize("dimensions", [3, 40])
def test_likeness_is_a_kernel_that_ignores_units(dimensions):
    rows, _ = blobs(3, 20, dimensions)
    every, gaps = spaced(60, 100), rows - rows[neighbours(rows, 1)[0]]
    values = likeness(rows, every, gaps, every)
    assert np.allclose(values.diagonal(), 1, atol=1e-4)
    assert np.linalg.eigvalsh(values).min() > -1e-4
    assert np.allclose(values, likeness(50 * rows + 9, every, 50 * gaps, every), atol=1e-4)
