"""Whether searches can be answered. Finding out also loads all that the first one would need."""

import io
from functools import cache

from PIL import Image

from app import precompile
from app.admin.status import wanted_features
from app.collection import Collection
from app.index.word_sets import load_common_words
from app.search.query import Query, search
from app.store.database import read_state
from features.registry import load


def check_ready(collection: Collection) -> None:
    """Raises what stands in the way, such as a feature set whose packages are missing."""
    if wanted := wanted_features(collection):
        load(wanted)
    _load_words(collection)
    _try_search(collection, collection.database.state().space)
    precompile.matching()  # a search with no candidate leaves most of that to be compiled later


@cache
def _try_search(collection: Collection, space: object) -> None:
    file = io.BytesIO()
    Image.linear_gradient("L").save(file, "JPEG")
    search(collection, Query(picture=file.getvalue, k=1))


@cache
def _load_words(collection: Collection) -> None:
    with collection.database.read() as connection:
        load_common_words(connection, read_state(connection))
