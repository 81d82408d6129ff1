"""Teaching by name: the text-image model picks the first examples of a class.

Those are starting guesses. They are made anew for each training, and never stored as labels.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.collection import Collection
from app.errors import Conflict, Invalid, NotFound
from app.images.meanings import read_meanings
from app.index.embeddings import Embeddings
from app.store.classes import ensure_classes, find_classes, read_classes
from app.store.database import read_state
from app.store.filters import EVERYTHING
from app.store.label_history import read_names
from app.store.labels import Supervision, count_labels, read_supervision
from app.store.listings import count_images
from app.store.prompts import drop_prompts, read_prompts, save_prompts
from app.store.text import clean_labels
from app.store.vectors import Ids
from features.semantic.zero_shot import name_vector, sort_by_names
from learning.methods import MAX_CLASSES, TooFewLabels
from learning.types import Floats32

SAMPLE, BEST_FITS, MAX_ANSWERS = 5_000, 40, 1_000  # images that are sorted among the names
MAX_IMAGES = 200_000  # among which the best fits are sought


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
            hint = read_names(connection).hint(unknown[0])
            raise NotFound(f"No class {unknown[0]!r} is taught by name.{hint}")
        drop_prompts(connection, ids.values())
        named -= set(ids.values())
        names = read_classes(collection.database, state).names
        in_use = [names[class_id] for class_id in sorted({*named, *count_labels(connection)})]
        # A class that has been renamed or merged keeps the words that it was taught by.
        wanted = ensure_classes(connection, state, _spelled_as(add, in_use))
        new = {class_id: name for name, class_id in wanted.items() if class_id not in named}
        if new and len(named) + len(new) > MAX_CLASSES:
            raise Invalid(f"At most {MAX_CLASSES} classes can be taught by name.")
        save_prompts(connection, new)


def _spelled_as(typed: Sequence[str], in_use: Sequence[str]) -> set[str]:
    """The model knows no case, so "beach" beside "Beach" would split one subject in two."""
    spelling = {name.casefold(): name for name in reversed([*in_use, *typed])}
    return {name if name in in_use else spelling[name.casefold()] for name in typed}


def is_untaught(collection: Collection) -> bool:
    """Whether no class has a name or two labels to be learned from."""
    counts = count_images(collection.database, "label").values()
    return not list_names(collection) and max(counts, default=0) < 2


def starting_guesses(collection: Collection) -> list[tuple[int, int]]:
    """(image id, class id) for the classes taught by name, where no person has said otherwise."""
    with collection.database.read() as connection:
        state, prompts = read_state(connection), read_prompts(connection)
        if not prompts:
            return []
        ids = collection.selections.get(connection, state, EVERYTHING).ids
        # On the way to other weights, those in use may be gone.
        meanings = read_meanings(collection, connection, state, coming=True)
        if meanings and (meanings.embeddings.rows(ids) < 0).any():
            meanings = read_meanings(collection, connection, state)
        if not meanings:
            return []
        said = read_supervision(connection)
    embeddings, class_ids = meanings.embeddings, [class_id for class_id, _ in prompts]
    vectors = np.array([name_vector(meanings.of_text, text) for _, text in prompts])
    # Labels that cover most of a collection, such as its boxes' names, sort it in another way.
    others = {image_id for image_id, class_id in said.positives if class_id not in class_ids}
    ruling = [p for p in said.positives if p[1] in class_ids or 2 * len(others) <= len(ids)]
    telling = said._replace(positives=ruling)
    ids = _candidates(embeddings, ids[embeddings.rows(ids) >= 0], vectors, telling)
    if len(ids) < 2:
        return []
    stated = _stated(telling, ids, class_ids)
    columns = sort_by_names(embeddings.vectors(embeddings.rows(ids)), vectors, stated)
    open_to_it = (columns >= 0) & (stated[np.arange(len(ids)), columns] == 0)
    pairs = np.column_stack([ids, np.take(class_ids, columns)])[open_to_it]
    sizes = Counter(class_id for _, class_id in [*pairs.tolist(), *said.positives])
    if max(sizes.values(), default=0) < 2:
        raise TooFewLabels("Too few pictures fit these names: try other words, or give labels.")
    return [(image_id, class_id) for image_id, class_id in pairs.tolist()]


def _candidates(embeddings: Embeddings, ids: Ids, vectors: Floats32, said: Supervision) -> Ids:
    """A sample, with each name's best fits, so that a rare subject is in it, and the answers."""
    if len(ids) <= SAMPLE:
        return ids
    shuffled = np.random.default_rng(0).permutation(ids)
    answered = [*(image_id for image_id, _ in said.positives + said.negatives), *said.background]
    chosen = [shuffled[:SAMPLE], shuffled[np.isin(shuffled, answered)][:MAX_ANSWERS]]
    searched = np.sort(shuffled[:MAX_IMAGES])
    rows = embeddings.rows(searched)
    for vector in vectors:
        best = np.argpartition(-embeddings.cosines(rows, vector), BEST_FITS)[:BEST_FITS]
        chosen.append(searched[best])
    return np.unique(np.concatenate(chosen))


def _stated(said: Supervision, ids: Ids, class_ids: Sequence[int]) -> NDArray[np.int8]:
    """(images, names): 1 for a label, and -1 for a denial or another class's label."""
    stated = np.zeros((len(ids), len(class_ids)), np.int8)
    stated[np.isin(ids, [*(image_id for image_id, _ in said.positives), *said.background])] = -1
    for value, pairs in ((-1, said.negatives), (1, said.positives)):
        images, classes = np.array(pairs, np.int64).reshape(-1, 2).T
        for column, class_id in zip(stated.T, class_ids, strict=True):
            column[np.isin(ids, images[classes == class_id])] = value
    return stated
