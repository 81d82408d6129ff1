"""Whether searches can be answered. Finding out also loads all that the first one would need."""

import io
from functools import cache

import numpy as np
from PIL import Image

from app.admin.status import wanted_features
from app.collection import Collection
from app.index.word_sets import load_common_words
from app.search.query import Query, search
from app.store.database import read_state
from features.local.geometry import vote
from features.local.keypoints import extract_keypoints, seek
from features.local.pairs import match_pictures
from features.local.postings import build, merge, nearest
from features.registry import load


def check_ready(collection: Collection) -> None:
    """Raises what stands in the way, such as a feature set whose packages are missing."""
    if wanted := wanted_features(collection):
        load(wanted)
    _try_matching()
    _load_words(collection)
    _try_search(collection, collection.database.state().space)


@cache
def _try_search(collection: Collection, space: object) -> None:
    file = io.BytesIO()
    Image.linear_gradient("L").save(file, "JPEG")
    search(collection, Query(picture=file.getvalue, k=1))


@cache
def _load_words(collection: Collection) -> None:
    with collection.database.read() as connection:
        load_common_words(connection, read_state(connection))


@cache
def _try_matching() -> None:
    """A search with no candidate would leave most of matching to be compiled later."""
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    postings = merge([build({1: extract_keypoints(noise)}, 2)])
    vote(sought := seek(noise), [nearest(postings, sought)])
    match_pictures(noise, noise)
