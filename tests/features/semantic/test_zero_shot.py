"""Sorting among names, on subjects whose words fit single pictures only roughly."""

import numpy as np
import pytest

from features.semantic.zero_shot import sort_by_names

WIDTH = 96


def collection(sizes, noise=0.03):
    """Pictures, their subjects, and a name for each subject that fits it by about 0.13."""
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    axes = np.eye(WIDTH, dtype=np.float32)
    looks, names = axes[: len(sizes)], axes[-len(sizes) :]
    pictures = 0.5 * looks[subjects] + 0.13 * names[subjects]
    return (pictures + rng.normal(0, noise, pictures.shape)).astype(np.float32), subjects, names


def sort(pictures, names, denied=()):
    stated = np.zeros((len(pictures), len(names)), np.int8)
    stated[list(denied)] = -1
    return sort_by_names(pictures, names, stated)


@pytest.mark.parametrize("sizes", [[50] * 6, [200, 60, 20, 20], [100, 100]])
def test_where_every_subject_is_named_all_are_sorted_better_than_by_the_words_alone(sizes):
    pictures, subjects, names = collection(sizes, noise=0.06)
    assert ((pictures @ names.T).argmax(axis=1) == subjects).mean() < 0.96
    assert (sort(pictures, names) == subjects).mean() > 0.98


def test_pictures_of_no_name_are_left_out_and_a_rare_subject_is_found():
    pictures, subjects, names = collection([8, 100, *[40] * 10])
    assert (sort(pictures, names[:2]) == np.where(subjects < 2, subjects, -1)).mean() > 0.995


def test_a_name_that_no_picture_shows_gets_none():
    pictures, subjects, names = collection([50] * 6, noise=0.015)
    found = sort(pictures[subjects > 0], names[:2])
    assert 0 not in found
    assert (found == 1).sum() == 50


def test_a_few_denials_rule_out_the_subject_that_a_name_was_mistaken_for():
    pictures, subjects, names = collection([50] * 8)
    both = names[:1] + names[1:2]
    assert set(subjects[sort(pictures, both) == 0]) == {0, 1}
    assert set(subjects[sort(pictures, both, denied=[50, 51, 52]) == 0]) == {0}


@pytest.mark.parametrize("count", [2, 3, 7])
def test_a_few_equal_pictures_are_sorted_too(count):
    pictures, _, names = collection([count], noise=0)
    assert (sort(pictures, names) == 0).sum() >= 2
