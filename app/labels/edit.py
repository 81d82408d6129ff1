"""Labelling images, and renaming and merging classes."""

from collections.abc import Mapping, Sequence
from itertools import count

from app.collection import Collection
from app.errors import Conflict, Invalid, NotFound
from app.images.edit import require_images
from app.store import classes
from app.store.database import Connection
from app.store.guesses import merge_guesses
from app.store.label_history import note_removed, read_names
from app.store.labels import count_labels, labels_of, set_labels
from app.store.models import model_classes
from app.store.prompts import read_prompts
from app.store.text import clean_label, clean_labels


def label_images(collection: Collection, wanted: Mapping[int, Sequence[str | None]]) -> int:
    """Label many images, all or none. Gives the number whose labels changed."""
    cleaned = {image_id: clean_labels(names) for image_id, names in wanted.items()}
    with collection.database.write() as (connection, state):
        require_images(connection, cleaned)
        had = labels_of(connection, list(cleaned))
        note_removed(connection, {i: {*names} - {*cleaned[i]} for i, names in had.items()})
        return len(set_labels(connection, state, cleaned))


def rename_class(collection: Collection, old: str, new: str, merge: bool = True) -> int:
    """Rename a class, or merge it into the class `new`. Gives the number of images affected."""
    if not (old := clean_label(old) or "") or not (new := clean_label(new) or ""):
        raise Invalid("A label cannot be blank.")
    database = collection.database
    with database.write() as (connection, state):
        ids, counts = classes.find_classes(connection, [old, new]), count_labels(connection)
        if (source := ids.get(old)) is None:
            raise NotFound(f"No image has the label {old!r}.{read_names(connection).hint(old)}")
        in_use = {*counts, *(class_id for class_id, _ in read_prompts(connection))}
        if (target := ids.get(new)) != source and target in in_use and not merge:
            raise Conflict(f"There is a class {new!r} already.")
        if target and target != source and target not in in_use:
            # Nobody means to merge with a class that has no labels, but only lives on in a model.
            merged = classes.read_classes(database, state).merged_into
            known = ({merged.get(i, i) for i in each} for each in model_classes(connection))
            if any({source, target} <= each for each in known):
                classes.rename_class(connection, state, target, _former(connection, new))
                target = None
        if target is None:
            classes.rename_class(connection, state, source, new)
        elif target != source:
            merge_guesses(database, connection, state, source, target)
            classes.merge_class(connection, state, source, target)
    return counts[source]


def _former(connection: Connection, name: str) -> str:
    names = (f"{name[:180]} (former{f' {n}' * (n > 1)})" for n in count(1))
    return next(each for each in names if not classes.find_classes(connection, [each]))
