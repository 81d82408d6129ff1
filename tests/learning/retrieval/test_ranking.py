import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from learning.evaluation.metrics import average_precision, ranked_hits
from learning.evaluation.protocol import DEFAULT_METHODS, evaluate, make_split
from learning.methods import TooFewLabels
from learning.retrieval.ranking import Points, compare, index_vector, query_vector, score
from learning.training import train
from tests.learning.clusters import NAMES, clusters, first_labels


@pytest.fixture(scope="module")
def model():
    rows, truth = clusters([50] * 4, noise=1.5)
    return train(rows, first_labels(truth, 10), NAMES).model


def on_a_line(places, posteriors):
    return Points(np.float32(places)[:, None], np.float32(posteriors))


def test_the_class_comes_first_then_the_look_but_a_copy_before_both(model):
    candidates = on_a_line([0.66, 0.9, 0.7, 0.1, 0], [[0, 1], [1, 0], [1, 0], [0, 1], [0, 1]])
    scores = score(model, on_a_line([0], [[1, 0]]), candidates)
    assert np.argsort(-scores).tolist() == [4, 3, 2, 1, 0]
    assert scores[4] == 1


def test_no_class_demotes_a_candidate_that_stands_out(model):
    query, posteriors = on_a_line([0], [[1, 0]]), [[0, 1], *[[1, 0]] * 4]
    assert score(model, query, on_a_line([0.5, 0.7, 0.7, 0.7, 0.7], posteriors)).argmax() == 0
    assert score(model, query, on_a_line([0.68, 0.7, 0.7, 0.7, 0.7], posteriors)).argmin() == 0


def test_appearance_and_unknown_queries_rank_by_distance(model):
    candidates = on_a_line([0.5, 0.9, 0.7], [[0, 1], [1, 0], [1, 0]])
    assert np.argsort(-score(model, on_a_line([0], [[0, 0]]), candidates)).tolist() == [0, 2, 1]
    plain = on_a_line([0.5, 0.9, 0.7], [[], [], []])
    assert score(model, on_a_line([0], [[]]), plain) == pytest.approx([1 / 1.5, 1 / 1.9, 1 / 1.7])
    with pytest.raises(ValueError, match="different"):
        score(model, on_a_line([0], [[1, 0]]), plain)


def test_a_comparison_does_not_depend_on_the_other_candidates(model):
    rows = clusters([20] * 4, seed=1)[0]
    points = Points(rows, model.encode(rows))
    alone = [compare(model, points.row(0), points.row(row)) for row in range(80)]
    assert np.array_equal(compare(model, points.row(0), points), np.hstack(alone))


def test_the_index_vectors_hold_the_best_scores(model):
    rows = clusters([2500] * 4, noise=1.5, seed=1)[0]
    points = Points(rows, model.encode(rows))
    vectors, found = index_vector(model, points), []
    for query in map(points.row, range(0, 10_000, 200)):
        near = np.linalg.norm(vectors - query_vector(model, query), axis=1).argsort()[:200]
        found.append(np.isin(np.argsort(-score(model, query, points))[:20], near).mean())
    assert np.mean(found) > 0.98


def test_average_precision_matches_scikit_learn():
    scores, chance = np.random.default_rng(0).random((2, 5, 60))
    expected = list(map(average_precision_score, chance < 0.3, scores))
    assert average_precision(ranked_hits(scores, chance < 0.3)) == pytest.approx(expected)


def test_a_split_halves_each_class_and_hides_the_queries():
    truth = np.repeat([0, 1], [20, 9])
    split = make_split(np.arange(29)[:, None], truth, 6, seed=0)
    assert sorted([*split.collection[:, 0], *split.queries[:, 0]]) == list(range(29))
    assert np.bincount(split.truth).tolist() == [10, 5]
    assert np.bincount(split.classes + 1).tolist() == [4, 6, 5]
    assert np.array_equal(truth[split.collection[:, 0]], split.truth)


@pytest.mark.parametrize("classes", [2, 4])
def test_every_learner_searches_better_than_no_learning(classes):
    rows, truth = clusters([60] * classes, noise=1.3)
    table = evaluate(rows, list(map(str, truth)), NAMES, seeds=1)
    assert tuple(row.method for row in table) == DEFAULT_METHODS
    assert all(row.map > table[0].map + 0.05 and row.accuracy > 0.8 for row in table[1:])


def test_evaluation_names_what_it_cannot_use():
    rows, truth = clusters([10, 3])
    with pytest.raises(TooFewLabels, match="2 classes with 4 images"):
        evaluate(rows, list(map(str, truth)), NAMES)
    with pytest.raises(ValueError, match="Unknown method 'svm'"):
        evaluate(rows, list(map(str, truth)), NAMES, methods=["svm"])


def test_every_finite_float16_is_compared_as_its_float32():
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)][:, None]
    query = Points(np.full((1, 1), 2**-20, np.float32), np.zeros((1, 0), np.float32))
    rows = np.arange(len(values))[::-1].copy()
    found = compare(None, query, Points(values, values[:, :0]), rows)
    assert np.allclose(found[0], np.abs(values[rows, 0].astype(np.float32) - 2**-20), 1e-6, 0)
