"""Whether a file with new content is a stored image's photograph.

In doubt it is not: a new image shows and can be labelled, while a wrong match would hide a photo
or hand it another's label.
"""

from dataclasses import replace

import numpy as np

from app.collection import Collection
from app.ingest.extract import Extraction
from app.store.keypoints import read_keypoints
from app.store.moves import Known, descriptors_of
from app.store.tables import Presence
from app.store.vectors import unpack
from app.store.words import read_embedded
from features.compare.identity import Likeness, likeness
from features.compare.pixels import is_sparse
from features.image.decode import PictureError, decode
from features.phash import fingerprint

ROUNDING = 2e-3  # a network's descriptor varies a little with its batch
BITS_PER_DISTANCE = 25  # unrelated pictures' descriptors lie about 1 apart
MIN_SPARSE_DISTANCE = 0.1  # another digit on a form may flip no bit at all


def is_same_photo(
    collection: Collection, features: str, known: Known, path: bytes, new: Extraction
) -> bool:
    if known.image.presence == Presence.DELETED:
        return _same_without_thumbnail(collection, features, known, path, new)
    try:
        if (thumbnail := collection.blobs.get("thumbnails", known.digest)) == new.thumbnail:
            return True
        found = likeness(decode(thumbnail).pixels, decode(new.thumbnail).pixels)
    except (FileNotFoundError, PictureError):
        return _same_without_thumbnail(collection, features, known, path, new)
    if found is Likeness.DIFFERENT:
        return False
    with collection.database.read() as connection:
        said = read_embedded(connection, [known.image.id]).get(known.image.id, {})
    times = [each.get("taken", "") for each in (said, new.embedded)]
    if not all("T" in each for each in times):
        return found is Likeness.EDITED
    same_moment = times[0].startswith(times[1]) or times[1].startswith(times[0])
    return same_moment and (found is Likeness.EDITED or path == known.image.path)


def _same_without_thumbnail(
    collection: Collection, features: str, known: Known, path: bytes, new: Extraction
) -> bool:
    """By what was computed from the pixels, which is all that is left of a deleted image."""
    picture_id = known.image.picture_id
    with collection.database.read() as connection:
        keypoints = read_keypoints(connection, [picture_id]).get(picture_id)
        descriptor = descriptors_of(connection, [picture_id], features).get(picture_id)
    # There is no descriptor if it was left out before the feature set changed.
    change = np.subtract(*unpack([descriptor or new.descriptor, new.descriptor]))
    same = known.fingerprint == new.facts.fingerprint and keypoints in (None, new.keypoints)
    if same and (descriptor or keypoints) and np.abs(change).max() < ROUNDING:
        return True  # as after a new comment or keyword
    in_place = known.image.presence == Presence.DELETED and path == known.image.path
    return in_place and _edited_as_a_whole(known, new, float(np.linalg.norm(change)))


def _edited_as_a_whole(known: Known, new: Extraction, distance: float) -> bool:
    """Toning, resizing and turning move the descriptor far, and flip few bits of the pHash.

    With the next frame of a burst, or another copy of a form, it is the other way round.
    """
    picture = decode(new.thumbnail)
    if distance < MIN_SPARSE_DISTANCE and is_sparse(picture.pixels):
        return False
    turns = [np.rot90(side, n) for side in (picture.pixels, picture.pixels[::-1]) for n in range(4)]
    turned = [fingerprint(replace(picture, pixels=np.ascontiguousarray(t))) for t in turns[1:]]
    prints = np.array([known.fingerprint, new.facts.fingerprint, *turned]).view(np.uint64)
    flipped = np.bitwise_count(prints[1:] ^ prints[0]).min()
    # Smooth pictures set few bits, and so differ in few.
    return bool(flipped < min(BITS_PER_DISTANCE * distance, np.bitwise_count(prints[0]) * 0.4))
