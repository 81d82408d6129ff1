"""Whether a file with new content is a stored image's photograph.

In doubt it is not: a new image shows and can be labelled, while a wrong match would hide a photo
or hand it another's label.
"""

import numpy as np

from app.collection import Collection
from app.ingest.extract import Extraction
from app.store.keypoints import read_keypoints
from app.store.moves import Known, descriptors_of
from app.store.tables import Presence
from app.store.vectors import unpack
from app.store.words import read_embedded
from features.compare.identity import Likeness, likeness
from features.image.decode import PictureError, decode

ROUNDING = 2e-3  # a network's descriptor varies a little with its batch


def is_same_photo(
    collection: Collection, features: str, known: Known, path: bytes, new: Extraction
) -> bool:
    if known.image.presence == Presence.DELETED:
        return _same_pixels(collection, features, known, new)
    try:
        if (thumbnail := collection.blobs.get("thumbnails", known.digest)) == new.thumbnail:
            return True
        found = likeness(decode(thumbnail).pixels, decode(new.thumbnail).pixels)
    except (FileNotFoundError, PictureError):
        return _same_pixels(collection, features, known, new)
    if found is Likeness.DIFFERENT:
        return False
    with collection.database.read() as connection:
        said = read_embedded(connection, [known.image.id]).get(known.image.id, {})
    times = [each.get("taken", "") for each in (said, new.embedded)]
    if not all("T" in each for each in times):
        return found is Likeness.EDITED
    same_moment = times[0].startswith(times[1]) or times[1].startswith(times[0])
    return same_moment and (found is Likeness.EDITED or path == known.image.path)


def _same_pixels(collection: Collection, features: str, known: Known, new: Extraction) -> bool:
    """By what was computed from them. A new comment or keyword changes none of that."""
    if known.fingerprint != new.facts.fingerprint:
        return False
    picture_id = known.image.picture_id
    with collection.database.read() as connection:
        keypoints = read_keypoints(connection, [picture_id]).get(picture_id)
        descriptor = descriptors_of(connection, [picture_id], features).get(picture_id)
    if keypoints not in (None, new.keypoints):
        return False
    if descriptor is None:  # it was left out before the feature set changed
        return bool(keypoints)
    return bool(np.ptp(unpack([descriptor, new.descriptor]), axis=0).max() < ROUNDING)
