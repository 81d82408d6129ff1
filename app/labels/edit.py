"""Labelling images, and renaming and merging classes."""

from collections.abc import Mapping

from app.collection import Collection
from app.errors import Invalid, NotFound
from app.images.edit import require_images
from app.store import labels
from app.store.guesses import guess_again
from app.store.text import clean_label, clean_labels


def label_images(collection: Collection, wanted: Mapping[int, str | None]) -> int:
    """Label many images, all or none. Gives the number whose label changed."""
    cleaned = {image_id: clean_labels([label]) for image_id, label in wanted.items()}
    with collection.database.write() as (connection, state):
        require_images(connection, cleaned)
        return len(labels.set_labels(connection, state, cleaned))


def rename_class(collection: Collection, old: str, new: str) -> int:
    """Rename a class, or merge it into the class `new`. Gives the number of images affected."""
    if not (old := clean_label(old) or "") or not (new := clean_label(new) or ""):
        raise Invalid("A label cannot be blank.")
    with collection.database.write() as (connection, state):
        ids = labels.find_classes(connection, [old, new])
        if old not in ids:
            raise NotFound(f"No image has the label {old!r}.")
        affected = labels.count_labels(connection)[ids[old]]
        if new not in ids:
            labels.rename_class(connection, state, ids[old], new)
        elif new != old:
            labels.merge_class(connection, state, ids[old], ids[new])
            guess_again(collection.database, connection, state)
    return affected
