"""The labelled images that show one picture, so that none vouches for its copy in validation."""

from contextlib import suppress
from functools import cache

import numpy as np

from app.collection import Collection
from app.store.keypoints import pictures_of
from app.store.vectors import Ids, Located
from features.local.canvas import Pixels
from features.local.pairs import match_pixels
from learning.core.kernels import squared_distances
from learning.labels import Labels

_COPY_BITS = 4  # of the perceptual hash
# Keypoints are compared for the nearest pairs, within this share of their class's usual distance.
_NEAR, _MAX_VERIFIED = 0.65, 50
_MAX_COMPARED = 2_000  # of one class


def find_copies(collection: Collection, sample: Located, labels: Labels) -> Ids:
    """(2, pairs): answered rows of one class with the same hash, or that are verified matches."""
    answered = np.flatnonzero(labels.answered & ~labels.provisional)
    with collection.database.read() as connection:
        found = {
            each.image_id: each for each in pictures_of(connection, sample.ids[answered].tolist())
        }
    answered = answered[np.isin(sample.ids[answered], list(found))]
    pairs: list[tuple[int, int]] = []
    near: dict[tuple[int, int], float] = {}
    for column in np.unique(labels.rarest[answered]):
        rows = answered[labels.rarest[answered] == column][:_MAX_COMPARED]
        hashes = np.array([found[i].fingerprint for i in sample.ids[rows].tolist()]).view(np.uint64)
        same = np.bitwise_count(hashes[:, None] ^ hashes) <= _COPY_BITS
        pairs += zip(rows.tolist(), rows[same.argmax(axis=1)].tolist(), strict=True)
        distances = squared_distances(*[sample.points.descriptors[rows]] * 2)
        distances = np.where(same, np.inf, distances / (np.quantile(distances, 0.6) + 1e-9))
        for row, other, gap in zip(
            rows, rows[distances.argmin(axis=1)], distances.min(axis=1), strict=True
        ):
            if gap < _NEAR**2:
                near[min(row, other), max(row, other)] = gap

    @cache
    def thumbnail(row: int) -> Pixels | None:
        with suppress(OSError):  # a lost thumbnail is no reason not to train
            digest = found[int(sample.ids[row])].digest
            return Pixels.of_thumbnail(collection.blobs.get("thumbnails", digest))
        return None

    for pair in sorted(near, key=near.__getitem__)[:_MAX_VERIFIED]:
        first, second = map(thumbnail, pair)
        if first and second and match_pixels(first, second):
            pairs.append(pair)
    return np.array(pairs, np.intp).reshape(-1, 2).T
