import numpy as np
import pytest

from learning.labels import Labels
from learning.retrieval.active_learning import suggest, suspects
from tests.learning.blobs import blobs


def suggested(labelled, labels, pool, count):
    return suggest(labelled, Labels.single(np.array(labels, int)), pool, count)


@pytest.mark.parametrize("each", [5, 250])
def test_with_no_labels_every_cluster_is_represented(each):
    rows, truth = blobs(8, each)
    assert sorted(truth[suggested(rows[:0], [], rows, 8)]) == list(range(8))


@pytest.mark.parametrize("known", [1, 3])
def test_a_page_finds_more_of_the_taught_classes_and_discovers_the_others(known):
    rows, truth = blobs(8, 150)
    taught = (truth < known) & (np.arange(len(rows)) < 40)
    page = suggested(rows[taught], truth[taught], rows[~taught], 20)
    assert set(truth[~taught][page]) == set(range(8))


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
    labels = truth + 10
    assert suspects(rows, Labels.single(labels), rows[:0]) == []
    labels[0], labels[5] = 12, 13
    found = suspects(rows, Labels.single(labels), rows[:0])
    assert {(doubt.row, doubt.likely) for doubt in found} == {(0, 10), (5, 11)}
    assert all(0.5 < doubt.probability <= 1 for doubt in found)


def test_rare_classes_are_not_suspected():
    rows, truth = blobs(4, 400)
    kept = (truth < 2) | (np.arange(len(rows)) < 4) | (np.arange(len(rows)) == 6)
    assert suspects(rows[kept], Labels.single(truth[kept]), rows[:0]) == []


@pytest.mark.parametrize("labels", [[], [1], [1, 1], [1, 2]])
def test_too_few_labels_give_no_suspects(labels):
    rows = blobs(2, 1)[0]
    assert suspects(rows[: len(labels)], Labels.single(labels), rows[:0]) == []
