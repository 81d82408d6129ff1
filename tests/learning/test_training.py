import json
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from learning import training
from learning.cfs_em.open_set import OpenConfig
from learning.cfs_em.paper import CONFIGS
from learning.estimator import CFSEM
from learning.methods import Method, TooFewLabels, check_labels
from learning.model_file import dump_model, load_model
from learning.training import sample_rows, train
from tests.learning.clusters import NAMES, clusters, first_labels

ROWS, TRUTH = clusters([50] * 4, noise=1.3)
LABELS = first_labels(TRUTH, 8)


@pytest.fixture(scope="module")
def trained():
    return train(ROWS, LABELS, NAMES)


def predicted(model, rows):
    return model.predict(model.encode(rows))[0]


def accuracy(model, rows, truth):
    return (model.probabilities(model.encode(rows)).argmax(axis=1) == truth).mean()


@pytest.mark.parametrize("method", get_args(Method))
def test_every_method_learns_reports_and_survives_storage(method):
    rows, truth = clusters([30] * 3, noise=0.3)
    result = train(rows, first_labels(truth, 15), NAMES, method=method)
    new, new_truth = clusters([30] * 3, noise=0.3, seed=1)
    stored = load_model(dump_model(result.model))
    assert (stored.method, stored.class_ids) == (method, (0, 1, 2))
    assert np.array_equal(stored.encode(new), result.model.encode(new))
    assert accuracy(stored, new, new_truth) > 0.85
    report = json.loads(json.dumps(result.report, allow_nan=False))
    assert (report["labelled"], report["unlabelled"]) == (45, 45)
    assert np.sum(report["confusion"], axis=1).tolist() == [15, 15, 15]
    assert sum(each["chosen"] for each in report["rounds"]) == 1
    assert bool(report["operators"]) == method.startswith("c")


@pytest.mark.parametrize("method", get_args(Method))
@pytest.mark.parametrize("rows", [clusters([2, 2, 1])[0], np.ones((5, 24)), np.eye(5, 1)])
def test_degenerate_collections_give_finite_models(method, rows):
    result = train(rows, [1, 1, 2, 2, 3], NAMES[: rows.shape[1]], method=method)
    json.dumps(result.report, allow_nan=False)
    posteriors = result.model.encode(np.vstack([rows, rows + 3]))
    assert np.isfinite(posteriors).all()
    assert (posteriors.sum(axis=1) <= 1.001).all()


def test_the_same_seed_gives_the_same_model_on_any_number_of_threads(trained, monkeypatch):
    for count in (1, 3):
        monkeypatch.setattr(training, "cores", lambda count=count: count)
        with threadpool_limits(count):
            assert dump_model(train(ROWS, LABELS, NAMES).model) == dump_model(trained.model)
    assert dump_model(train(ROWS, LABELS, NAMES, seed=1).model) != dump_model(trained.model)


def test_posteriors_depend_on_their_row_alone(trained):
    many = trained.model.encode(np.tile(ROWS, (4, 1)))
    assert many[-1] == pytest.approx(trained.model.encode(ROWS[-1:])[0], abs=1e-3)
    assert trained.model.encode(ROWS[:0]).shape == (0, many.shape[1])
    assert len(trained.model.synthesize(ROWS)) == len(ROWS)


def test_unlabelled_images_help():
    rows, truth = clusters([80] * 4, noise=1.5)
    labels, new = first_labels(truth, 3), clusters([200] * 4, noise=1.5, seed=1)
    supervised = OpenConfig(em=False)
    without = accuracy(train(rows, labels, NAMES, method=supervised).model, *new)
    assert accuracy(train(rows, labels, NAMES).model, *new) > without + 0.05


def test_a_stage_that_hurts_is_not_chosen():
    # The clusters that EM finds cut across the labels.
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 2)) * 0.3
    truth = (rows[:, 1] > 0).astype(int)
    rows[60:, 0] += np.where(rng.random(940) < 0.5, 3, -3)
    rounds = CFSEM("em").fit(rows, np.where(np.arange(1000) < 60, truth, -1)).rounds_
    assert rounds[0]["accuracy"] > rounds[1]["accuracy"] + 0.1
    assert rounds[0]["chosen"]


def test_predictions_are_calibrated():
    rows, truth = clusters([80] * 4, noise=2.2)
    model = train(rows, first_labels(truth, 40), NAMES).model
    new, new_truth = clusters([500] * 4, noise=2.2, seed=1)
    guesses, confidences = model.predict(model.encode(new))
    given = guesses >= 0
    assert given.mean() > 0.95
    assert abs(confidences[given].mean() - (guesses == new_truth)[given].mean()) < 0.1


def test_images_of_unlabelled_classes_get_no_prediction():
    rows, truth = clusters([40] * 9)
    model = train(rows, first_labels(truth, 10, classes=3), NAMES).model
    new, new_truth = clusters([40] * 9, seed=1)
    guesses = predicted(model, new)
    assert (guesses == new_truth)[new_truth < 3].mean() > 0.9
    assert (guesses[new_truth >= 3] == -1).mean() > 0.9


def test_an_image_unlike_the_whole_collection_gets_no_prediction():
    rows, truth = clusters([30] * 3)
    model = train(rows, first_labels(truth, 30), NAMES).model
    new, new_truth = clusters([30] * 9, seed=1)
    assert (predicted(model, new[new_truth >= 3]) == -1).mean() > 0.7
    assert (predicted(model, new[new_truth < 3]) == -1).mean() < 0.05


def test_labels_on_a_run_of_near_copies_do_not_make_the_rest_unknown():
    rows, truth = clusters([50] * 4, noise=0.4)
    for start in range(0, 200, 50):
        rows[start : start + 8] = rows[start] + 0.3 * (rows[start : start + 8] - rows[start])
    model = train(rows, first_labels(truth, 8), NAMES).model
    assert (predicted(model, rows) == truth).mean() > 0.95


@pytest.mark.parametrize(
    ("sizes", "labels"),
    [([20] * 6, 2), ([10, 500], 8), ([250, 5], 250), ([3] * 200, 2)],
    ids=["2 labels a class", "50:1 unlabelled", "50:1 labelled", "200 classes"],
)
def test_awkward_shapes(sizes, labels):
    rows, truth = clusters(sizes)
    result = train(rows, first_labels(truth, labels), NAMES)
    new, new_truth = clusters([10] * len(sizes), seed=1)
    assert (predicted(result.model, new) == new_truth).mean() > (0.75 if 500 in sizes else 0.85)
    assert result.objection is None


def test_constant_features_and_wrong_labels():
    grey = np.arange(24) >= 10
    rows, truth = clusters([40] * 4)
    labels = first_labels(truth, 10)
    labels[0], labels[40], labels[80] = 1, 2, 3
    new, new_truth = clusters([40] * 4, seed=1)
    assert accuracy(train(rows * grey, labels, NAMES).model, new * grey, new_truth) > 0.9


def test_very_many_labels_are_sampled_but_no_class_is_lost(monkeypatch):
    monkeypatch.setattr(training, "MAX_LABELLED", 200)
    monkeypatch.setattr(training, "MAX_UNLABELLED", 50)
    rows, truth = clusters([3000, 3000, 30, 3])
    labels = first_labels(truth, 2000)
    used = sample_rows(labels, seed=0)
    assert np.bincount(labels[used] + 1).tolist() == [50, 83, 83, 30, 3]
    result = train(rows[used], labels[used], NAMES)
    assert (result.report["labelled"], result.report["unlabelled"]) == (199, 50)
    assert (predicted(result.model, rows[-3:]) == 3).all()


def test_a_clearly_worse_model_meets_an_objection(trained):
    assert trained.objection is None
    feeble = replace(CONFIGS["cgp"], trees=1)
    result = train(ROWS, LABELS, NAMES, method=feeble, active=trained.model)
    assert "clearly worse than the active" in result.objection
    assert result.report["scores"]["model"]["map"] < result.report["scores"]["active"]["map"]


def test_the_active_model_gets_no_credit_for_labels_it_has_seen():
    rows = np.random.default_rng(0).normal(size=(60, 24)) / 7
    labels = [0, 1, 2] * 20
    first = train(rows, labels, NAMES)
    second = train(rows, labels, NAMES, seed=1, active=first.model)
    assert second.report["scores"]["active"] == pytest.approx(
        first.report["scores"]["model"], abs=1e-3
    )
    assert second.report["scores"]["active"]["accuracy"] < 0.55
    assert second.objection is None


def test_the_active_model_is_matched_by_class_id(trained):
    labels = first_labels(TRUTH, 12)
    labels[labels == 0] = 9
    scores = train(ROWS, labels, NAMES, active=trained.model).report["scores"]
    assert 0.6 < scores["active"]["accuracy"] <= 0.75


def test_progress_rises_and_can_cancel():
    shares = []

    def progress(share, message):
        shares.append(share)
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(ROWS, LABELS, NAMES, progress=progress)
    assert shares == sorted(shares)
    assert shares[-1] < 0.6


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ({}, "no image is labelled"),
        ({"cat": 1, "dog": 1}, "'dog' has 1"),
        (dict.fromkeys(map(str, range(501)), 2), "at most 500"),
    ],
)
def test_unusable_labels_say_what_is_missing(counts, cause):
    with pytest.raises(TooFewLabels, match=cause):
        check_labels(counts)


def test_the_estimator_follows_scikit_learn():
    with pytest.raises(NotFittedError):
        CFSEM().predict(ROWS)
    classes = np.where(np.arange(200) % 50 < 10, 10 * TRUTH + 5, -1)
    pipeline = clone(make_pipeline(StandardScaler(), CFSEM(random_state=3))).fit(ROWS, classes)
    assert pipeline.classes_.tolist() == [5, 15, 25, 35]
    assert pipeline.score(ROWS, 10 * TRUTH + 5) > 0.9
    assert pipeline.predict_proba(ROWS).sum(axis=1) == pytest.approx(1)
    assert pipeline.transform(ROWS).shape[0] == 200
    with pytest.raises(ValueError, match="features"):
        pipeline[-1].predict(ROWS[:, :5])
