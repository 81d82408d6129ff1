import cv2
import numpy as np
import pytest

from features.local import postings
from features.local.descriptor import MIRRORED, describe, orient
from features.local.detector import detect
from features.local.geometry import vote
from features.local.keypoints import extract_keypoints, seek, unpack_keypoints
from features.local.scale_space import SIGMAS, scale_space
from tests.features.local.pictures import scene


def grey(seed, size=(193, 129)):
    return np.array(scene(seed, size).convert("L"))


def test_the_levels_are_gaussian_blurs():
    pixels = grey(0)
    for level, sigma in zip(scale_space(pixels)[0], SIGMAS, strict=True):
        expected = cv2.GaussianBlur(np.float32(pixels), (0, 0), np.sqrt(sigma**2 - 0.25))
        assert np.abs(level - expected)[10:-10, 10:-10].max() < 1


@pytest.mark.parametrize("sigma", [2, 3.3, 7])
def test_a_blob_is_found_at_its_place_and_size(sigma):
    y, x = np.indices((150, 200))
    blob = 200 * np.exp(-((x - 90.3) ** 2 + (y - 70.6) ** 2) / (2 * sigma**2))
    found = detect(scale_space(blob.astype(np.uint8)), 5)[0]
    assert found[:2] == pytest.approx((90.3, 70.6), abs=0.05 * sigma + 0.1)
    assert found[2] == pytest.approx(sigma, rel=0.12)


def test_mirroring_permutes_a_descriptor():
    # A height of 2^n + 1, so that every octave keeps the same rows in both.
    pixels = grey(1)
    octaves, flipped = scale_space(pixels), scale_space(pixels[::-1].copy())
    points, angles = orient(octaves, detect(octaves, 30), 1.0)
    opposite = points * np.float32([1, -1, 1, 1]) + np.float32([0, 128, 0, 0])
    expected = describe(octaves, points, angles)[:, MIRRORED]
    assert np.linalg.norm(describe(flipped, opposite, -angles) - expected, axis=1).max() < 0.05


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (13, 13), (12, 1800), (224, 224)])
def test_any_shape_is_taken_and_a_blank_has_no_keypoints(shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert len(extract_keypoints(noise)) <= 1280
    assert len(seek(noise).codes) % 2 == 0
    assert extract_keypoints(np.full_like(noise, 200)) == b""


@pytest.fixture(scope="module")
def stored():
    return {seed: extract_keypoints(grey(seed)) for seed in range(1, 25)}


def test_one_bucket_gives_the_exact_neighbours(stored):
    sought = seek(grey(3))
    found = postings.nearest(postings.build(stored, 1), sought)
    codes = unpack_keypoints(b"".join(stored.values()))["code"]
    for row, distances in enumerate(np.bitwise_count(sought.codes[:, None] ^ codes)):
        limit = min(np.sort(distances)[postings.NEIGHBOURS - 1], postings.RADIUS)
        assert sorted(found.distances[found.sought == row]) == sorted(distances[distances <= limit])


def test_merged_parts_equal_the_whole(stored):
    parts = [
        postings.build({i: stored[i] for i in ids}, 16) for ids in ([], range(1, 9), range(9, 25))
    ]
    whole = postings.build(stored, 16)
    assert all(map(np.array_equal, postings.merge(parts), whole))
    some = postings.merge(parts, slice(4, 8))
    assert np.array_equal(some.owners, whole.owners[whole.starts[4] : whole.starts[8]])


def test_votes_name_the_picture_and_whether_it_is_mirrored(stored):
    index = postings.build(stored, 16)
    for pixels, mirrored in ((np.rot90(grey(7)), False), (grey(7)[:, ::-1], True)):
        sought = seek(pixels.copy())
        votes = vote(sought, [postings.nearest(index, sought)])
        assert (votes.pictures[0], votes.mirrored[0]) == (7, mirrored)
