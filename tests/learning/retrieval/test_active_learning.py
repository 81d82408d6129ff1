import numpy as np
import pytest

from learning.retrieval.active_learning import suggest, suspects
from tests.learning.blobs import blobs, points


def suggested(labelled, labels, pool, count):
    return suggest(points(labelled), [str(label) for label in labels], points(pool), count)


@pytest.mark.parametrize("each", [5, 250])
def test_with_no_labels_every_cluster_is_represented(each):
    rows, truth = blobs(8, each)
    assert sorted(truth[suggested(rows[:0], [], rows, 8)]) == list(range(8))


@pytest.mark.parametrize("known", [1, 3])
def test_classes_with_no_label_yet_are_discovered(known):
    rows, truth = blobs(8, 150)
    taught = (truth < known) & (np.arange(len(rows)) < 40)
    page = suggested(rows[taught], truth[taught], rows[~taught], 12)
    assert set(truth[~taught][page]) == set(range(known, 8))


def test_images_on_a_border_come_before_safe_ones():
    rows, truth = blobs(2, 100)
    between = (rows[100:120:2] + rows[101:120:2]) / 2
    assert suggested(rows[:20], truth[:20], np.vstack([between, rows[20:]]), 1)[0] < 10


def test_a_page_holds_no_two_copies():
    rows, truth = blobs(6, 10, spread=1)
    page = suggested(rows[:6], truth[:6], np.repeat(rows[6:], 5, axis=0), 15)
    assert len(set(page // 5)) == 15


@pytest.mark.parametrize("size", [0, 1, 2, 30])
@pytest.mark.parametrize("known", [0, 1, 500])
@pytest.mark.parametrize("identical", [False, True])
def test_a_small_pool_is_given_whole_and_once(size, known, identical):
    rows, truth = blobs(5, 110)
    rows = np.ones_like(rows) if identical else rows
    page = suggested(rows[:known], truth[:known], rows[500 : 500 + size], 40)
    assert sorted(page) == list(range(size))


@pytest.mark.parametrize("each", [8, 300])
def test_planted_mistakes_are_the_only_suspects(each):
    rows, truth = blobs(4, each)
    labels = ["abcd"[label] for label in truth]
    assert suspects(points(rows), labels, 10) == []
    labels[0], labels[5] = "c", "d"
    found = suspects(points(rows), labels, 10)
    assert {(doubt.row, doubt.likely_label) for doubt in found} == {(0, "a"), (5, "b")}
    assert all(0.5 < doubt.probability <= 1 for doubt in found)
    assert suspects(points(rows), labels, 1) == found[:1]


def test_rare_classes_are_not_suspected():
    rows, truth = blobs(4, 400)
    kept = (truth < 2) | (np.arange(len(rows)) < 4) | (np.arange(len(rows)) == 6)
    assert suspects(points(rows[kept]), [str(label) for label in truth[kept]], 10) == []


@pytest.mark.parametrize("labels", [[], ["a"], ["a", "a"], ["a", "b"]])
def test_too_few_labels_give_no_suspects(labels):
    assert suspects(points(blobs(2, 1)[0][: len(labels)]), labels, 5) == []
