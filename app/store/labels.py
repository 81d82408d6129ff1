"""What people have decided about images: labels, "not this class", "none of these" and reviews."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2s
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from app.store.among import AmongIds
from app.store.classes import ensure_classes
from app.store.database import State, chunks
from app.store.images import update_images
from app.store.label_history import note_removed, read_removed
from app.store.prompts import read_prompts
from app.store.tables import absent, classes, images, labels, reviews


class Decisions(NamedTuple):
    labels: tuple[str, ...] = ()
    not_labels: tuple[str, ...] = ()
    no_class: bool = False  # of none of the classes that there were when it was said
    confirmed: bool = False  # its labels are right, whatever the model thinks
    skipped: bool = False  # not to be suggested for labelling

    @property
    def version(self) -> str:
        """The same for the same decisions."""
        return blake2s(repr(self[:]).encode(), digest_size=6).hexdigest()

    def with_labels(self, names: Iterable[str]) -> "Decisions":
        """A label overrules what was said against it."""
        if (new := tuple(dict.fromkeys(names))) == self.labels:
            return self
        denied = tuple(name for name in self.not_labels if name not in new)
        return Decisions(new, denied, self.no_class and not new, False, self.skipped)


class Supervision(NamedTuple):
    """What training learns from. Pairs are (image id, class id)."""

    positives: list[tuple[int, int]]
    negatives: list[tuple[int, int]]
    background: list[int]
    confirmed: set[int]
    skipped: set[int]


UNDECIDED = Decisions()


def read_decisions(connection: Connection, ids: Sequence[int]) -> dict[int, Decisions]:
    """Of the images that have some."""
    found: dict[int, Decisions] = {}
    for chunk in chunks(ids):
        named: dict[int, tuple[list[str], list[str]]] = {}
        for image_id, positive, name in connection.execute(_LABELS, {"ids": chunk}).all():
            named.setdefault(image_id, ([], []))[not positive].append(name)
        found |= {i: Decisions(tuple(yes), tuple(no)) for i, (yes, no) in named.items()}
        for image_id, no_class, *flags in connection.execute(_REVIEWS, {"ids": chunk}).all():
            found[image_id] = Decisions(
                *found.get(image_id, UNDECIDED)[:2], no_class is not None, *flags
            )
    return found


def write_decisions(
    connection: Connection,
    state: State,
    wanted: Mapping[int, Decisions],
    before: Mapping[int, Decisions],
) -> list[int]:
    """Within a write, replace the decisions that `read_decisions` gave. Gives the ids changed."""
    changes = {i: new for i, new in wanted.items() if new != before.get(i, UNDECIDED)}
    relabelled = {i: new for i, new in changes.items() if new[:2] != before.get(i, UNDECIDED)[:2]}
    reviewed = {i: new for i, new in changes.items() if new[2:] != before.get(i, UNDECIDED)[2:]}
    names = {name for new in relabelled.values() for name in new.labels + new.not_labels}
    class_ids = ensure_classes(connection, state, names)
    for chunk in chunks([image_id for image_id in relabelled if image_id in before]):
        connection.execute(_CLEAR, {"ids": chunk})
    if rows := [
        {"image_id": i, "class_id": class_ids[name], "positive": n < len(new.labels), "position": n}
        for i, new in relabelled.items()
        for n, name in enumerate(new.labels + new.not_labels)
    ]:
        connection.execute(insert(labels), rows)
    _write_reviews(connection, reviewed)
    update_images(connection, state, {image_id: {} for image_id in changes})
    return list(changes)


def renew_no_class(connection: Connection, state: State, ids: Sequence[int]) -> list[int]:
    """Saying "none of these" again covers the classes made since. Gives the ids that changed."""
    latest = select(func.max(classes.c.id)).scalar_subquery()
    behind = update(reviews).where(AmongIds(reviews.c.image_id), reviews.c.no_class < latest)
    renewal = behind.values(no_class=latest).returning(reviews.c.image_id)
    renewed = list(connection.scalars(renewal, {"ids": ids})) if ids else []
    update_images(connection, state, {image_id: {} for image_id in renewed})
    return renewed


def labels_of(connection: Connection, ids: Sequence[int]) -> dict[int, list[str]]:
    """The class names of each image that has some."""
    return {i: list(d.labels) for i, d in read_decisions(connection, ids).items() if d.labels}


def set_labels(
    connection: Connection, state: State, wanted: Mapping[int, Sequence[str]]
) -> list[int]:
    """Within a write, replace images' labels. Gives the ids of those that changed."""
    before = read_decisions(connection, list(wanted))
    after = {i: before.get(i, UNDECIDED).with_labels(names) for i, names in wanted.items()}
    return write_decisions(connection, state, after, before)


def merge_decisions(connection: Connection, state: State, into: int, others: Iterable[int]) -> None:
    """Within a write, give an image all that was said of its copies. A label beats a denial."""
    before = read_decisions(connection, ids := [into, *others])
    each = [before.get(image_id, UNDECIDED) for image_id in ids]
    denied = tuple(dict.fromkeys(name for one in each for name in one.not_labels))
    united = Decisions((), denied, any(one.no_class for one in each), False, each[0].skipped)
    united = united.with_labels(name for one in each for name in one.labels)
    confirmed = any(one.confirmed and one.labels == united.labels for one in each)
    write_decisions(connection, state, {into: united._replace(confirmed=confirmed)}, before)
    note_removed(connection, {into: set().union(*read_removed(connection, ids).values())})


def count_labels(connection: Connection) -> Counter[int]:
    """Present images by class. Subtracting the few absent ones spares a join for every label."""
    every, missing = (Counter(dict(connection.execute(q).all())) for q in (_COUNTS, _HIDDEN))
    return every - missing


def read_supervision(connection: Connection) -> Supervision:
    """Of the present images. "None of these" denies only the classes that there were then."""
    found = Supervision([], [], [], set(), set())
    stated = select(*labels.c["positive", "image_id", "class_id"]).order_by(*labels.c[0, 3])
    for positive, *pair in connection.execute(stated.where(labels.c.image_id.not_in(_ABSENT))):
        (found.positives if positive else found.negatives).append((pair[0], pair[1]))
    named = {class_id for class_id, _ in read_prompts(connection)}
    taught, denied = sorted({c for _, c in found.positives} | named), set(found.negatives)
    reviewed = select(reviews).where(reviews.c.image_id.not_in(_ABSENT)).order_by(reviews.c[0])
    for image_id, through, confirmed, skipped in connection.execute(reviewed):
        if through is not None and through >= max(taught, default=0):
            found.background.append(image_id)
        elif through is not None:
            found.negatives.extend(
                (image_id, c) for c in taught if c <= through and (image_id, c) not in denied
            )
        found.confirmed.update([image_id] * confirmed)
        found.skipped.update([image_id] * skipped)
    return found


def _write_reviews(connection: Connection, wanted: Mapping[int, Decisions]) -> None:
    for chunk in chunks(list(wanted)):
        latest = connection.scalar(select(func.max(classes.c.id))) or 0
        removal = delete(reviews).where(AmongIds(reviews.c.image_id)).returning(*reviews.c[0, 1])
        said = {i: c for i, c in connection.execute(removal, {"ids": chunk}) if c is not None}
        if rows := [
            {"image_id": i, "no_class": said.get(i, latest) if new.no_class else None}
            | {"confirmed": new.confirmed, "skipped": new.skipped}
            for i in chunk
            if any((new := wanted[i])[2:])
        ]:
            connection.execute(insert(reviews), rows)


_ABSENT = select(images.c.id).where(absent)
_LABELS = (
    select(labels.c.image_id, labels.c.positive, classes.c.name)
    .join_from(labels, classes)
    .where(AmongIds(labels.c.image_id))
    .order_by(labels.c.position)
)
_REVIEWS = select(reviews).where(AmongIds(reviews.c.image_id))
_CLEAR = delete(labels).where(AmongIds(labels.c.image_id))
_COUNTS = (
    select(labels.c.class_id, func.count()).where(labels.c.positive).group_by(labels.c.class_id)
)
_HIDDEN = _COUNTS.where(labels.c.image_id.in_(_ABSENT))
