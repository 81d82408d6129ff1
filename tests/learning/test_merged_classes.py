import numpy as np
import pytest

from learning.labels import Labels
from learning.retrieval.feedback import score_feedback
from learning.retrieval.ranking import Points, compare, index_vector, query_vector
from learning.training import train
from tests.learning.clusters import NAMES, clusters, first_labels

ROWS, TRUTH = clusters([30] * 3)
IDS = np.array([5, 8, 20, -1])[first_labels(TRUTH, 10)]


@pytest.fixture(scope="module")
def model():
    return train(ROWS, IDS, NAMES, method="em").model


def test_a_prediction_sums_the_merged_columns(model):
    posteriors = np.float32([[0.3, 0.4, 0.3], [0.1, 0.1, 0.1]])
    assert model.predict(posteriors)[0].tolist() == [8, -1]
    guesses, probabilities = model.with_merged({5: 20}).predict(posteriors)
    assert guesses.tolist() == [20, -1]
    assert probabilities == pytest.approx([0.6, 0.7])


def test_two_names_of_one_thing_do_not_add_up():
    stated = np.equal.outer(IDS, [5, 8, 5]).astype(np.int8)
    model = train(ROWS, Labels((1, 2, 3), stated, np.zeros(len(IDS), bool)), NAMES).model
    merged, posteriors = model.with_merged({1: 3}), np.float32([[0.3, 0, 0.35]])
    assert merged.probabilities(posteriors)[0] == pytest.approx([0, 0.35])
    assert not merged.decide(posteriors).any()


def test_ranking_sees_one_class_and_the_index_stays(model):
    merged, points = model.with_merged({5: 20}), Points(ROWS, np.eye(3, dtype="f4")[TRUTH])
    as_one = Points(ROWS, np.eye(3, dtype="f4")[TRUTH % 2])
    expected = compare(model, as_one.row(0), as_one)
    assert np.array_equal(compare(merged, points.row(0), points), expected)
    assert np.array_equal(index_vector(merged, points), index_vector(model, points))
    sought = query_vector(merged, points.row(0))[0, -4:]
    assert sought / np.linalg.norm(sought) == pytest.approx([0.5**0.5, 0, 0.5**0.5, 0])
    plain = Points(ROWS, ROWS[:, :0])
    assert np.array_equal(*compare(merged, plain.row(0), plain))
    scores = [
        score_feedback(m, Points(*(part[[0, 60]] for part in p)), p.row(30), p)
        for m, p in ((merged, points), (model, as_one))
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


def test_the_active_model_loses_nothing_by_a_merge(model):
    labels, active = np.where(IDS == 5, 20, IDS), model.with_merged({5: 20})
    report = train(ROWS, labels, NAMES, method="em", active=active).report
    assert report["classes"] == [8, 20]
    assert min(report["scores"]["active"].values()) > 0.95
