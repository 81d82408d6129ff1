"""A few subjects among background, several labels an image, and the truth of the report."""

import re

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from learning.cfs_em.open_set import OpenConfig
from learning.estimator import CFSEM
from learning.evaluation.open_protocol import evaluate_open
from learning.labels import Labels
from learning.retrieval.active_learning import suggest
from learning.training import train
from tests.learning.clusters import NAMES, clusters, first_labels


def labels_of(stated, provisional=None):
    rows = np.zeros(len(stated), bool) if provisional is None else provisional
    return Labels(tuple(range(stated.shape[1])), stated.astype(np.int8), rows)


def guesses(model, rows):
    return model.decide(model.encode(rows))


@pytest.mark.parametrize(("taught", "others"), [(1, 0), (1, 1), (1, 19), (3, 0), (3, 1), (3, 17)])
def test_any_share_of_background_is_left_unknown(taught, others):
    rows, truth = clusters([30] * (taught + others))
    model = train(rows, first_labels(truth, 10, taught), NAMES).model
    new, new_truth = clusters([20] * (taught + others), seed=1)
    found = model.predict(model.encode(new))[0]
    assert (found == new_truth)[new_truth < taught].mean() >= 0.85
    assert (found[new_truth >= taught] >= 0).sum() <= 3


@pytest.mark.parametrize(("size", "others", "labelled"), [(8, 4, 4), (9, 1, 6)])
def test_one_class_does_not_claim_a_tiny_collection(size, others, labelled):
    rows, truth = clusters([size] * (1 + others))
    found = guesses(train(rows, first_labels(truth, labelled, 1), NAMES).model, rows)[:, 0]
    assert found[truth == 0].mean() >= 0.75
    assert found[truth > 0].mean() <= 0.15


def test_among_look_alikes_probabilities_and_the_stated_precision_are_about_true():
    said, observed, likely = [], [], []
    for seed in range(3):
        rows, truth = clusters([50] * 20, noise=1.4, seed=seed)
        trained = train(rows, labels := first_labels(truth, 10, 3), NAMES, seed=seed)
        found = trained.model.encode(rows[labels < 0])
        for each, called in zip(
            trained.report["per_class"], trained.model.decide(found).T, strict=True
        ):
            said.append(each["precision"]["value"])
            observed.append((truth[labels < 0][called] == each["class"]).mean())
            likely.append(found[called, each["class"]].mean())
    assert np.mean(observed) < 0.95, "too easy to tell"
    assert np.mean(said) == pytest.approx(np.mean(observed), abs=0.12)
    assert np.mean(likely) == pytest.approx(np.mean(observed), abs=0.15)


def test_a_class_that_hardly_stands_out_claims_little_and_promises_little():
    rows, truth = clusters([50] * 20, noise=2.2)
    for seed in range(3):
        labels = np.where(np.isin(np.arange(1000), np.arange(10) + 50 * seed), 0, -1)
        (report,) = train(rows, labels, NAMES).report["per_class"]
        assert report["guessed"] < 2 * np.count_nonzero(truth == seed)
        assert report["needs_labels"]


def test_no_precision_is_stated_for_a_lone_class_that_claims_everything():
    rows, truth = clusters([60])
    (report,) = train(rows, first_labels(truth, 10), NAMES).report["per_class"]
    assert (report["guessed"] > 40, report["precision"], report["needs_labels"]) == (
        True,
        None,
        True,
    )


def test_denials_teach():
    rows, truth = clusters([60] * 6, noise=0.6)
    rows[60:120] += 0.8 * (rows[:60].mean(axis=0) - rows[60:120].mean(axis=0))
    stated = (first_labels(truth, 10, 1) == 0)[:, None] * 1
    before = guesses(train(rows, labels_of(stated), NAMES).model, rows[80:120]).mean()
    stated[60:80] = -1
    after = guesses(train(rows, labels_of(stated), NAMES).model, rows[80:120]).mean()
    assert after < before - 0.3


def test_classes_compete_only_where_the_labels_show_it():
    (colours, colour), (kinds, kind) = (
        clusters([100] * 2, width=12),
        clusters([100] * 2, width=12, seed=1),
    )
    order = np.random.default_rng(0).permutation(200)
    rows = np.hstack([colours, kinds[order]])
    truth = np.hstack([np.eye(2)[colour], np.eye(2)[kind[order]]]) > 0
    labels = labels_of(truth * (np.arange(200) % 5 == 0)[:, None])
    model = train(rows, labels, NAMES).model
    assert np.array_equal(model.competing, np.kron(np.eye(2), np.ones((2, 2))))
    assert (guesses(model, rows) == truth).all(axis=1).mean() > 0.85
    assert model.with_merged({0: 2}).probabilities(model.encode(rows)).max() <= 1


def test_formulas_pick_the_block_that_tells():
    rows, truth = clusters([40] * 8, noise=0.9)
    noise = np.random.default_rng(0).normal(size=(len(rows), 24)) / 7
    given = np.hstack([noise, rows]), first_labels(truth, 10, 2), NAMES * 2
    blocks = {"colour": 12, "texture": 12, "shape": 24}
    formulas = [each["formula"] for each in train(*given, blocks=blocks).report["operators"]]
    for text in formulas:  # the heaviest term comes first
        assert re.match(r"all \+ \(neighbours \* 0.4\) \+ \(shape \* (0.[7-9]|1)", text)
    plain = train(*given, blocks=blocks, method=OpenConfig(evolve=False)).report["operators"]
    assert plain[0]["formula"] == "all + (neighbours * 0.4)"


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_copies_do_not_vouch_for_each_other(jitter):
    rng = np.random.default_rng(0)
    rows = np.tile(rng.normal(size=(60, 24)) / 7, (2, 1)) + jitter * rng.normal(size=(120, 24))
    report = train(rows, np.arange(120) % 3, NAMES).report
    assert max(report["scores"][name]["accuracy"] for name in ("model", "no_learning")) < 0.55
    assert all(each["needs_labels"] for each in report["per_class"])


def test_accuracy_is_that_of_the_confusion_matrix_and_recall_too():
    rows, truth = clusters([40] * 9, noise=1.5)
    report = train(rows, first_labels(truth, 10, 3), NAMES).report
    table = np.array(report["confusion"])
    assert table[:, -1].sum() > 0
    assert report["scores"]["model"]["accuracy"] == pytest.approx(table.trace() / table.sum())
    assert [each["recall"]["value"] for each in report["per_class"]] == pytest.approx(
        table.diagonal() / 10
    )


def test_the_verdict_follows_the_truth():
    rows, truth = clusters([60] * 4, noise=1.0)
    few = train(rows, first_labels(truth, 10, 2), NAMES)
    many = train(rows, labels := first_labels(truth, 20), NAMES, active=few.model)
    again = train(rows, labels, NAMES, seed=1, active=many.model)
    verdicts = [each.report["verdict"] for each in (few, many, again)]
    assert verdicts == [None, "better", "no clear difference"]


def test_starting_guesses_teach_but_are_never_the_truth():
    rows, truth = clusters([40] * 4)
    stated = Labels.single(first_labels(truth, 10, 2)).stated
    result = train(rows, labels_of(stated, stated.any(axis=1)), NAMES)
    assert (result.report["labelled"], result.report["scores"]["model"]["accuracy"]) == (0, None)
    assert [each["precision"] for each in result.report["per_class"]] == [None, None]
    assert (guesses(result.model, rows) == np.equal.outer(truth, [0, 1])).mean() > 0.95


def test_suggestions_seek_out_a_rare_subject():
    rows, truth = clusters([30] * 30, noise=0.8)
    taught = first_labels(truth, 2, 2) >= 0
    given = rows[taught], Labels.single(truth[taught]), rows[~taught], 10
    assert (truth[~taught][suggest(*given)] < 2).sum() >= 4
    assert (truth[~taught][suggest(*given, seek=1)] == 1).sum() >= 7


def test_the_open_protocol_scores_each_method():
    rows, truth = clusters([25] * 6)
    plain, ours, svm = evaluate_open(rows, truth, NAMES, labels_per_class=[5], seeds=1)
    assert plain.f1 is None
    assert ours.average_precision > 0.95 and svm.average_precision > 0.7  # chance is 0.15
    assert ours.f1 > 0.9 and svm.f1 > 0.4


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_estimator_passes_scikit_learns_checks():
    check_estimator(CFSEM())


def test_the_surest_images_keep_an_order_as_stored():
    rows, truth = clusters([40] * 3, noise=0.6)
    stored = train(rows, first_labels(truth, 10), NAMES).model.encode(rows).astype(np.float16)
    assert stored[:40, 0].min() > 0.9
    assert len(np.unique(stored[:40, 0])) >= 3


@pytest.mark.parametrize("wrong", [0.6, 1.0])
def test_shuffled_labels_make_a_worse_model(wrong):
    rows, truth = clusters([60] * 5, noise=1.0)
    active = train(rows, labels := first_labels(truth, 30), NAMES).model
    rng = np.random.default_rng(0)
    some = rng.permutation(np.flatnonzero(labels >= 0))[: round(150 * wrong)]
    labels[some] = rng.permutation(labels[some])
    trained = train(rows, labels, NAMES, active=active)
    assert trained.report["verdict"] == "worse"
    assert "labels may be wrong" in trained.objection


def test_a_broad_class_does_not_lose_its_outskirts_to_small_ones():
    rows, truth = clusters([500, 25, 25, 25], noise=0.4)
    rows[:500] += 0.12 * np.random.default_rng(0).normal(size=(500, 4)) @ np.eye(4, 24)[::-1] * 4
    trained = train(rows, labels := first_labels(truth, 10), NAMES)
    found = guesses(trained.model, rows)
    assert found[truth == 0, 1:].sum() <= 2
    assert [each["guessed"] for each in trained.report["per_class"]] == [*found[labels < 0].sum(0)]


def test_one_odd_label_among_starting_guesses_does_not_move_the_cuts():
    rows, truth = clusters([25] * 6, noise=0.9)
    stated, provisional = np.equal.outer(truth, range(3)) * 1, truth < 3
    stated[100, 0], stated[[25, 26], 1], provisional[[25, 26]] = 1, -1, False
    found = guesses(train(rows, labels_of(stated, provisional), NAMES).model, rows)
    assert found[:25, 0].mean() > 0.9
    assert found[(truth == 3) | (truth == 5)].sum() <= 8


def test_no_search_quality_is_stated_without_two_pictures_of_a_class():
    rows, truth = clusters([25] * 3)
    stated = np.equal.outer(truth, range(3)) * 1
    report = train(rows, labels_of(stated, np.arange(75) % 25 > 0), NAMES).report
    assert report["scores"]["model"]["map"] is None
