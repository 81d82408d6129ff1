import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benchmarks import feedback as benchmark
from learning.core.kernels import mean_squared_distance
from learning.retrieval.feedback import score_feedback
from learning.retrieval.ranking import Points, score
from learning.training import train
from tests.learning.blobs import blobs, points


def feedback(positives, negatives, candidates):
    return score_feedback(None, points(positives), points(negatives), points(candidates))


def test_one_positive_is_an_ordinary_search():
    rows, _ = blobs(3, 10)
    expected = score(None, points(rows[:1]), points(rows[1:]))
    assert np.array_equal(feedback(rows[:1], rows[:0], rows[1:]), expected)


def test_a_positive_is_required():
    rows, _ = blobs(3, 10)
    with pytest.raises(ValueError, match="at least one positive"):
        feedback(rows[:0], rows[:2], rows[2:])


@pytest.mark.parametrize("each", [4, 30, 200])
def test_two_kinds_of_positive_both_come_first(each):
    rows, truth = blobs(5, each)
    best = np.argsort(-feedback(rows[:2], rows[:0], rows[2:]))[: min(2 * each - 2, 250)]
    assert set(truth[2:][best]) == {0, 1}


@pytest.mark.parametrize("each", [3, 30, 200])
@pytest.mark.parametrize("disliked", [0, 1])
def test_a_negative_settles_an_ambiguous_query(each, disliked):
    rows, truth = blobs(4, each)
    scores = feedback(rows[:2].mean(axis=0)[None], rows[[disliked]], rows[4:])
    assert truth[4:][scores.argmax()] == 1 - disliked
    assert np.median(scores[truth[4:] == 1 - disliked]) > 2 * np.median(
        scores[truth[4:] == disliked]
    )


@pytest.mark.parametrize("liked", [1, 2, 40])
@pytest.mark.parametrize("disliked", [0, 1, 500])
@pytest.mark.parametrize("size", [0, 1, 2, 61, 400])
def test_scores_are_repeatable_and_within_the_unit_interval(liked, disliked, size):
    rows, _ = blobs(10, 100, spread=1)
    groups = rows[:liked], rows[50 : 50 + disliked], rows[600 : 600 + size]
    scores = feedback(*groups)
    assert scores.shape == (size,) and scores.dtype == np.float32
    assert ((scores >= 0) & (scores <= 1)).all()
    assert np.array_equal(scores, feedback(*groups))


def test_copies_marked_both_ways_give_finite_scores():
    same = np.ones((80, 20), np.float32)
    assert np.isfinite(feedback(same[:3], same[:3], same)).all()


@pytest.mark.parametrize("size", [5, 100])
def test_candidates_that_are_all_copies_of_a_positive_score_high(size):
    rows, _ = blobs(3, 1)
    assert feedback(rows[:1], rows[1:], np.repeat(rows[:1], size, axis=0)).min() > 0.5


def taught(rows, classes):
    model = train(rows, classes, list(map(str, rows[0])), method="dem").model
    return model, Points(rows, model.encode(rows))


def share_found(model, everything, liked, disliked, wanted):
    groups = [everything.take(part) for part in (liked, disliked, slice(20, None))]
    return wanted[20:][np.argsort(-score_feedback(model, *groups))[:80]].mean()


def test_the_model_helps_where_looks_say_little():
    rows, truth = blobs(4, 100, 200, spread=4)
    model, everything = taught(rows, truth)
    helped, alone = (share_found(m, everything, [0, 4], [1], truth == 0) for m in (model, None))
    assert helped > alone + 0.1


@pytest.mark.parametrize("liked", [[0, 8], [0, 4]], ids=["within a class", "across classes"])
def test_marks_overrule_the_models_classes(liked):
    rows, truth = blobs(4, 100, spread=0.5)
    other = np.arange(400) // 4 % 2
    rows[:, 0] = 2 * other
    model, everything = taught(rows, other)
    assert share_found(model, everything, liked, [1, 2, 3], truth == 0) > 0.95


def test_feedback_beats_an_svm_on_photographs(shared_data):
    photos = benchmark.describe(shared_data / "corel1k")
    svm = partial(benchmark.svm, width=mean_squared_distance(photos.points.descriptors) / 3, c=10)
    queries = benchmark.shuffled(photos)[:50]
    ours, theirs = (benchmark.precision(photos, s, queries).mean() for s in (benchmark.ours, svm))
    assert ours > theirs + 0.02


def test_the_request_path_does_not_import_scikit_learn():
    imports = "from learning.retrieval import active_learning, feedback; import learning.model_file"
    code = f"import sys; {imports}; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[3], check=True)
