import numpy as np
import pytest
from scipy.linalg import eigh, subspace_angles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from learning.core.calibration import calibrate_logits
from learning.core.folds import class_ranks, stratified_folds
from learning.core.kernels import Kernel, nearest_neighbours
from learning.core.scatter import scatters, shrink, solve
from learning.discriminant.bda import fit_bda
from learning.discriminant.mda import KMDA, fit_mda, select_by_pca
from learning.discriminant.projection import Basis, coordinates
from learning.retrieval.adaptive_kernel import adaptive_kernel, spaced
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
    ours = fit_mda(rows, np.eye(4)[truth], 1e-9)[0].directions
    theirs = LinearDiscriminantAnalysis().fit(rows, truth).scalings_
    assert ours.shape == (6, 3)
    assert subspace_angles(ours, theirs).max() < 1e-4


@pytest.mark.parametrize("kernel", [Kernel(20.0), Kernel(20.0, 2)])
def test_a_kernel_projection_equals_the_linear_one_in_feature_space(kernel):
    rows, truth = blobs(3, 10, spread=1)
    basis, memberships = Basis(kernel, rows[:8]), np.eye(3)[truth]
    features = coordinates(rows, basis)
    assert np.allclose(features[:8] @ features.T, kernel(rows[:8], rows), rtol=1e-3, atol=1e-3)
    projection, _ = fit_mda(features, memberships, 0.1)
    assert np.allclose(projection.through(basis).transform(rows), projection.transform(features))


def test_bda_ignores_the_direction_in_which_positives_vary():
    rows = np.array([[-3.0, 0], [0, 0.01], [3, 0], [0, 1], [0, -1]])
    projection = fit_bda(rows, np.array([1, 1, 1, 0, 0]), None, 0.1)
    along, across = np.linalg.norm(projection.transform(np.array([[4.0, 0], [0, 1]])), axis=1)
    assert along < across / 2


def test_bda_of_one_positive_ranks_by_distance():
    rows = np.random.default_rng(0).normal(size=(20, 5))
    distances = np.linalg.norm(fit_bda(rows[:1], np.array([1]), None, 0.1).transform(rows), axis=1)
    assert np.array_equal(distances.argsort(), np.linalg.norm(rows - rows[0], axis=1).argsort())


def test_pca_takes_a_vector_from_each_cluster():
    rows, truth = blobs(5, 20, spread=0.1)
    assert sorted(truth[select_by_pca(rows, Kernel(4.0), 5)]) == [0, 1, 2, 3, 4]


def test_iterative_selection_draws_from_correct_rows_and_keeps_the_best(monkeypatch):
    rows, truth = blobs(3, 30, spread=0.5)
    truth[:9] = (truth[:9] + 1) % 3
    trials, validate = [], KMDA._validate
    monkeypatch.setattr(KMDA, "_validate", lambda *a: trials.append(validate(*a)) or trials[-1])
    basis = KMDA(10, "iterative", width=40).fit(rows, truth).projection_.basis
    assert basis is min(trials[1:], key=lambda trial: trial.loss).basis
    assert len(trials) >= 7
    assert not any(np.isin(trial.basis.vectors, rows[:9]).any() for trial in trials[2:])


def test_folds_and_ranks_follow_the_classes():
    classes, keys = np.array([7, 2, 7, 7, 2, 7]), np.array([3, 1, 2, 1, 0, 0])
    ranks, sizes = class_ranks(classes, keys)
    assert (ranks.tolist(), sizes.tolist()) == ([3, 1, 2, 1, 0, 0], [4, 2, 4, 4, 2, 4])
    assert stratified_folds(classes, 2, keys).tolist() == [1, 1, 0, 1, 0, 0]


def test_calibration_recovers_the_true_variance():
    truth = np.arange(4000) % 2
    values = np.random.default_rng(0).normal(4 * truth, 2)
    found = calibrate_logits((values[:, None] - [0, 4]) ** 2 / -2, truth)
    assert 1 / found == pytest.approx(4, rel=0.15)


def test_neighbours_are_the_nearest_other_rows():
    rows = np.array([[0.0], [1], [3], [7]])
    assert nearest_neighbours(rows, 2).T.tolist() == [[1, 2], [0, 2], [1, 0], [2, 1]]
    assert nearest_neighbours(rows, 9, of=np.array([3])).T.tolist() == [[2, 1, 0]]


@pytest.mark.parametrize("dimensions", [3, 40])
def test_the_adaptive_kernel_is_a_kernel_that_ignores_units(dimensions):
    rows, _ = blobs(3, 20, dimensions)
    every, gaps = spaced(60, 100), rows - rows[nearest_neighbours(rows, 1)[0]]
    values = adaptive_kernel(rows, every, gaps, every)
    assert np.allclose(values.diagonal(), 1, atol=1e-4)
    assert np.linalg.eigvalsh(values).min() > -1e-4
    assert np.allclose(values, adaptive_kernel(50 * rows + 9, every, 50 * gaps, every), atol=1e-4)
