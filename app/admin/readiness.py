"""Whether searches can be answered. Finding out also loads all that the first one would need."""

import io
from functools import cache

from PIL import Image

from app.admin.status import wanted_features
from app.collection import Collection
from app.search.query import Query, search
from features.registry import load


def check_ready(collection: Collection) -> None:
    """Raises what stands in the way, such as a feature set whose packages are missing."""
    if wanted := wanted_features(collection):
        load(wanted)
    _try_search(collection, collection.database.state().space)


@cache
def _try_search(collection: Collection, space: object) -> None:
    file = io.BytesIO()
    Image.linear_gradient("L").save(file, "JPEG")
    search(collection, Query(picture=file.getvalue, k=1))
