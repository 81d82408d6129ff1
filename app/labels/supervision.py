"""What people have decided, as the learners take it."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from app.collection import Collection
from app.labels.names import list_names
from app.store.labels import Supervision
from app.store.listings import count_images
from app.store.vectors import Ids
from learning.labels import Labels
from learning.methods import check_labels

DENIED = -2  # the stratum of images with no label but a denial; -1 is that of the undecided


def check_trainable(collection: Collection, method: str) -> None:
    """Raise TooFewLabels unless there is enough to learn from. A class's name can be."""
    named = Counter(dict.fromkeys(list_names(collection), 2))
    check_labels(Counter(count_images(collection.database, "label")) | named, method)


def strata(supervision: Supervision) -> dict[int, int]:
    """The rarest class of each decided image, or DENIED. Sampling by these loses no class."""
    sizes = Counter(class_id for _, class_id in supervision.positives)
    denied = [image_id for image_id, class_id in supervision.negatives if class_id in sizes]
    labelled = dict(sorted(supervision.positives, key=lambda pair: -sizes[pair[1]]))
    return dict.fromkeys([*denied, *supervision.background], DENIED) | labelled


def labels_for(supervision: Supervision, ids: Ids, guessed: Iterable[int] = ()) -> Labels:
    """A row for each image, and a column for each class that any of them has.

    The positives of the `guessed` images are starting guesses.
    """
    row_of = {image_id: row for row, image_id in enumerate(ids.tolist())}
    class_ids = sorted({class_id for i, class_id in supervision.positives if i in row_of})
    column_of = {class_id: column for column, class_id in enumerate(class_ids)}
    stated = np.zeros((len(ids), len(class_ids)), np.int8)
    stated[np.isin(ids, supervision.background)] = -1
    for value, pairs in ((-1, supervision.negatives), (1, supervision.positives)):
        for image_id, class_id in pairs:
            if image_id in row_of and class_id in column_of:
                stated[row_of[image_id], column_of[class_id]] = value
    return Labels(tuple(class_ids), stated, np.isin(ids, list(guessed)))
