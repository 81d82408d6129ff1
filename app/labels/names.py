"""Teaching by name: the text-image model picks the first examples of a class.

Those are starting guesses. They are made anew for each training, and never stored as labels.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from app.collection import Collection
from app.errors import Conflict, Invalid, NotFound
from app.images.meanings import read_meanings
from app.store.classes import ensure_classes, find_classes, read_classes
from app.store.database import read_state
from app.store.filters import EVERYTHING
from app.store.labels import read_supervision
from app.store.prompts import drop_prompts, read_prompts, save_prompts
from app.store.text import clean_labels
from features.semantic.zero_shot import name_vector, surest

GUESSES_PER_CLASS = 40
GUESSES_PER_LABEL = 2  # that each of a person's labels takes the place of
MAX_IMAGES = 200_000  # a larger collection is sampled


def list_names(collection: Collection) -> list[str]:
    with collection.database.read() as connection:
        ids = {class_id for class_id, _ in read_prompts(connection)}
        names = read_classes(collection.database, read_state(connection)).names
    return sorted((names[class_id] for class_id in ids), key=str.casefold)


def set_names(collection: Collection, add: Sequence[str], remove: Sequence[str] = ()) -> None:
    """Removing a name leaves its class with the labels that people gave it."""
    add, remove = clean_labels(add), clean_labels(remove)
    if not add and not remove:
        raise Invalid("Give at least one name.")
    with collection.database.write() as (connection, state):
        if add and not state.features.startswith("semantic-"):
            raise Conflict(
                "Teaching by name has to wait until all pictures are described."
                if collection.settings.features == "semantic"
                else "Teaching by name needs LOOKALIKE_FEATURES=semantic."
            )
        named, ids = {i for i, _ in read_prompts(connection)}, find_classes(connection, remove)
        if unknown := [name for name in remove if ids.get(name) not in named]:
            raise NotFound(f"No class {unknown[0]!r} is taught by name.")
        drop_prompts(connection, ids.values())
        new = ensure_classes(connection, state, set(add))
        save_prompts(connection, {class_id: name for name, class_id in new.items()})


def starting_guesses(collection: Collection) -> list[tuple[int, int]]:
    """(image id, class id) for the classes taught by name, where no person has said otherwise."""
    with collection.database.read() as connection:
        state, prompts = read_state(connection), read_prompts(connection)
        if not prompts or not (meanings := read_meanings(collection, connection, state)):
            return []
        ids = collection.selections.get(connection, state, EVERYTHING).ids
        said = read_supervision(connection)
    settled = [*(image_id for image_id, _ in said.positives), *said.background]
    ids = np.setdiff1d(ids[:: len(ids) // MAX_IMAGES + 1], settled)
    rows = meanings.embeddings.rows(ids)
    if not len(ids := ids[rows >= 0]):
        return []
    vectors = (name_vector(meanings.of_text, text) for _, text in prompts)
    cosines = np.column_stack([meanings.embeddings.cosines(rows[rows >= 0], v) for v in vectors])
    denied = defaultdict(list)
    for image_id, class_id in said.negatives:
        denied[class_id].append(image_id)
    for column, (class_id, _) in zip(cosines.T, prompts, strict=True):
        column[np.isin(ids, denied[class_id])] = column.min()
    labelled = Counter(class_id for _, class_id in said.positives)
    counts = [max(0, GUESSES_PER_CLASS - GUESSES_PER_LABEL * labelled[i]) for i, _ in prompts]
    return [
        (image_id, class_id)
        for (class_id, _), chosen in zip(prompts, surest(cosines, counts), strict=True)
        for image_id in ids[chosen].tolist()
        if image_id not in denied[class_id]
    ]
