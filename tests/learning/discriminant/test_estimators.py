import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.model_selection import cross_val_score

from benchmarks import kernel_dem_paper as paper
from learning.discriminant.bda import BDA, KBDA
from learning.discriminant.dem import DEM, KDEM
from learning.discriminant.mda import KMDA, MDA
from tests.learning.blobs import blobs

MULTICLASS = [MDA(), KMDA(20), KMDA(10, "iterative"), DEM(), KDEM(20)]


@pytest.mark.parametrize(
    "model", [KMDA(20), KMDA(20, "iterative"), KMDA(20, degree=2), KDEM(20), KBDA(), BDA()], ids=str
)
def test_a_ring_is_parted_from_its_centre_where_mda_cannot(model):
    rows, truth = make_circles(120, noise=0.07, factor=0.3, random_state=0)
    assert cross_val_score(model, rows, truth, cv=2).mean() > 0.95
    assert cross_val_score(MDA(), rows, truth, cv=2).mean() < 0.7


@pytest.mark.parametrize("model", MULTICLASS, ids=str)
def test_the_same_seed_gives_the_same_model(model):
    rows, truth = blobs(3, 20, spread=1.5)
    labels = np.where(np.arange(60) < 24, 10 * truth, -1)
    first, second = (clone(model).fit(rows, labels) for _ in range(2))
    assert first.classes_.tolist() == [0, 10, 20]
    assert first.transform(rows).shape == (60, 2)
    assert np.array_equal(first.predict_proba(rows), second.predict_proba(rows))
    assert np.allclose(first.predict_proba(rows).sum(axis=1), 1)
    assert np.array_equal(first.memberships_[:24], np.eye(3)[truth[:24]])


@pytest.mark.parametrize("model", MULTICLASS, ids=str)
@pytest.mark.parametrize("each", [1, 2])
def test_very_few_labels_and_constant_columns(model, each):
    rows, truth = blobs(3, 15, spread=0.1)
    rows[:, :5] = 1
    labels = np.where(np.arange(45) < 3 * each, truth, -1)
    assert clone(model).fit(rows, labels).score(rows, truth) == 1


@pytest.mark.parametrize("model", [*MULTICLASS, BDA(), KBDA()], ids=str)
def test_identical_rows_give_finite_answers(model):
    rows = np.ones((12, 4))
    assert np.isfinite(clone(model).fit(rows, [0, 1, -1] * 4).transform(rows)).all()


@pytest.mark.parametrize(("semi", "plain"), [(DEM(), MDA()), (KDEM(100), KMDA(100))], ids=str)
def test_unlabelled_rows_raise_accuracy(semi, plain):
    gains = []
    for seed in range(5):
        rows, truth = blobs(4, 150, 40, spread=2.3, seed=seed)
        labels = np.where(np.arange(400) < 28, truth[:400], -1)
        scores = [m.fit(rows[:400], labels).score(rows[400:], truth[400:]) for m in (semi, plain)]
        gains.append(scores[0] - scores[1])
    assert np.median(gains) > 0.04


def test_misleading_unlabelled_rows_do_no_harm():
    rows, truth = blobs(2, 100, 10, spread=1)
    junk = np.random.default_rng(1).normal(3, 8, size=(400, 10))
    fitted = DEM().fit(np.vstack([rows[:40], junk]), np.append(truth[:40], [-1] * 400))
    assert fitted.unlabelled_weight_ == 0
    assert fitted.score(rows[40:], truth[40:]) > 0.9


def test_the_width_follows_the_units_of_the_data():
    rows, truth = blobs(3, 15, spread=1.5)
    small, large = (KMDA(20).fit(rows * k, truth).projection_.basis.kernel.width for k in (1, 32))
    assert large == pytest.approx(small * 32**2)


@pytest.mark.parametrize("model", [BDA(), KBDA()], ids=str)
@pytest.mark.parametrize("marks", [[1, -1, -1, -1], [1, -1, -1, 1], [1, 0, 0, -1]])
def test_biased_analysis_needs_only_one_positive(model, marks):
    rows, truth = blobs(3, 10, spread=0.1)
    scores = model.fit(rows, marks + [-1] * 26).decision_function(rows)
    assert scores[truth == 0].min() > scores[truth != 0].max()


@pytest.mark.parametrize(
    ("model", "labels", "cause"),
    [
        (DEM(), [0, 0, -1, -1], "more than one class"),
        (KMDA(selection="best"), [0, 0, 1, 1], "selection"),
        (KMDA(width=0), [0, 0, 1, 1], "width"),
        (MDA(shrinkage=0), [0, 0, 1, 1], "shrinkage"),
        (BDA(), [0, 0, -1, -1], "at least one 1"),
        (KBDA(), [0, 1, 2, 2], "labels must be"),
    ],
)
def test_bad_input_names_its_cause(model, labels, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(np.eye(4), labels)


@pytest.mark.parametrize(("column", "name"), list(enumerate(paper.VECTORS)))
@pytest.mark.parametrize(("row", "selection"), [("KMDA-pca", "pca"), ("KMDA-iter", "iterative")])
def test_kmda_reaches_the_papers_error(shared_data, column, name, row, selection):
    model = KMDA(paper.VECTORS[name], selection)
    error = np.mean([paper.error(model, split) for split in paper.ida_splits(shared_data, name)])
    assert error < paper.PAPER[row][column] + (1 if name == "banana" else 2.5)
