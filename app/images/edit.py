"""A person's changes to images: labels, metadata and deletion."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from zlib import crc32

from app.collection import Collection
from app.errors import Invalid, TooLarge
from app.images.queries import no_image
from app.store.database import Connection, State
from app.store.duplicates import note_deleted
from app.store.images import ERASED, AnyRow, present_rows, update_images
from app.store.label_history import forget_history, note_removed, read_names
from app.store.labels import UNDECIDED, Decisions, read_decisions, renew_no_class, write_decisions
from app.store.metadata import Metadata, check_metadata, index_metadata, merged, reverse_patch
from app.store.pictures import drop_pictures, erase_blobs
from app.store.tables import Presence
from app.store.text import UNSTORABLE, clean_labels

Patch = Mapping[str, Any]  # the fields of `PATCH /images`, where they were given
Reference = int | str  # an image's id, or its key
LISTS = ("labels", "add_labels", "remove_labels", "not_labels", "add_not_labels")
FLAGS = ("no_class", "confirmed", "skipped")

# One transaction takes no more, so that other writers get their turn.
ITEMS_AT_ONCE = 2_000
VALUES_AT_ONCE = 20_000


@dataclass
class Previous:
    """What a patch replaced. Sending it back undoes the patch."""

    labels: list[str]
    not_labels: list[str]
    no_class: bool
    confirmed: bool
    skipped: bool
    metadata: Metadata  # as a patch, so with only the fields that were changed


@dataclass
class ItemStatus:
    id: int | None
    key: str | None
    status: Literal["updated", "unchanged", "deleted", "not_found", "conflict", "failed"]
    error: str | None = None
    previous: Previous | None = None
    version: str | None = None  # of its labels and its metadata


def patch_image(collection: Collection, image_id: int, patch: Patch) -> None:
    [outcome] = patch_images(collection, [{**patch, "id": image_id}])
    if outcome.status == "not_found":
        raise no_image(image_id)
    if outcome.error:
        raise Invalid(outcome.error)


def patch_images(collection: Collection, patches: Iterable[Patch]) -> list[ItemStatus]:
    """Each patch names its image by "id" or "key", and succeeds or fails alone."""
    outcomes = []
    for batch in _batches(patches):
        with collection.database.write() as (connection, state):
            outcomes += _patch(connection, state, batch)
    return outcomes


def delete_images(
    collection: Collection, ids: Sequence[int], keys: Sequence[str] = ()
) -> list[ItemStatus]:
    """An unknown id refuses the whole request; an unknown key is only reported."""
    references: list[Reference] = [*ids, *keys]
    with collection.database.write() as (connection, state):
        require_images(connection, ids)
        rows = find_images(connection, references)
        freed = delete_within(connection, state, list({r.id: r for r in rows.values()}.values()))
    erase_blobs(collection.database, collection.blobs, freed)
    return [
        ItemStatus(row.id, row.key, "deleted") if (row := rows.get(each)) else not_found(each)
        for each in references
    ]


def delete_within(
    connection: Connection, state: State, rows: Sequence[AnyRow], as_copies: bool = False
) -> list[str]:
    """A scanned file stays on its disk, and out of later scans. Gives the digests to erase."""
    gone = {"presence": Presence.DELETED, "key": None, "metadata": None}
    # A scanned file's row keeps its picture, by which the file is known if it moves.
    erased = {**gone, **ERASED}
    update_images(connection, state, {r.id: erased if r.uploaded else gone for r in rows})
    before = read_decisions(connection, [row.id for row in rows])
    write_decisions(connection, state, dict.fromkeys(before, UNDECIDED), before)
    forget_history(connection, [row.id for row in rows])
    note_deleted(connection, [row.id for row in rows if not row.uploaded], as_copies)
    index_metadata(connection, {row.id: None for row in rows if row.metadata})
    return drop_pictures(connection, state, [row.picture_id for row in rows])


def require_images(connection: Connection, ids: Iterable[int]) -> list[AnyRow]:
    rows = present_rows(connection, "id", wanted := set(ids))
    if unknown := wanted - set(rows):
        raise no_image(min(unknown))
    return list(rows.values())


def find_images(connection: Connection, wanted: Sequence[Reference]) -> dict[Reference, AnyRow]:
    keys = {each for each in wanted if isinstance(each, str) and not UNSTORABLE.search(each)}
    found: dict[Reference, AnyRow] = {
        r.key: r for r in present_rows(connection, "key", keys).values()
    }
    ids = {each for each in wanted if isinstance(each, int)}
    return found | {row.id: row for row in present_rows(connection, "id", ids).values()}


def not_found(reference: Reference) -> ItemStatus:
    if isinstance(reference, int):
        return ItemStatus(reference, None, "not_found", str(no_image(reference)))
    key = UNSTORABLE.sub("?", reference)
    return ItemStatus(None, key, "not_found", str(no_image(key)))


def _batches(patches: Iterable[Patch]) -> Iterator[list[Patch]]:
    batch: list[Patch] = []
    values = 0
    for patch in patches:
        batch.append(patch)
        # Commas are a quick bound on the number of values.
        values += repr(patch).count(",")
        if len(batch) == ITEMS_AT_ONCE or values > VALUES_AT_ONCE:
            yield batch
            batch, values = [], 0
    if batch:
        yield batch


def _patch(connection: Connection, state: State, patches: list[Patch]) -> list[ItemStatus]:
    references = [each["key"] if each.get("id") is None else each["id"] for each in patches]
    rows = find_images(connection, references)
    before = read_decisions(connection, list({row.id for row in rows.values()}))
    stored = {row.id: row.metadata for row in rows.values()}
    decisions, metadata, outcomes = dict(before), dict(stored), []
    removed: dict[int, set[str]] = {}
    if any(map(_follows_renames, patches)):
        today = read_names(connection).today
        patches = [_renamed(each, today) if _follows_renames(each) else each for each in patches]
    for reference, patch in zip(references, patches, strict=True):
        if (row := rows.get(reference)) is None:
            outcomes.append(not_found(reference))
            continue
        old = decisions.get(row.id, UNDECIDED), metadata[row.id]
        if stale := _stale_part(patch, *old):
            error = f"The {stale} of image {row.id} changed since that version."
            outcomes.append(ItemStatus(row.id, row.key, "conflict", error))
            continue
        try:
            if patch.get("key") not in (None, row.key):
                raise Invalid(f"Image {row.id} does not have the key {patch['key']!r}.")
            new = _decided(old[0], patch), _patched_metadata(old[1], patch)
        except (Invalid, TooLarge) as refusal:
            outcomes.append(ItemStatus(row.id, row.key, "failed", str(refusal)))
            continue
        decisions[row.id], metadata[row.id] = new
        lost = set(before.get(row.id, UNDECIDED).labels) - set(new[0].labels)
        if lost and not patch.get("undo"):
            removed[row.id] = lost
        back = reverse_patch(old[1] or {}, new[1] or {})
        previous = Previous(list(old[0].labels), list(old[0].not_labels), *old[0][2:], back)
        # As text, since Python takes True for 1.
        status: Any = "unchanged" if repr(new) == repr(old) else "updated"
        outcomes.append(ItemStatus(row.id, row.key, status, None, previous, _version(*new)))
    write_decisions(connection, state, decisions, before)
    note_removed(connection, removed)
    done = list(zip(outcomes, patches, strict=True))
    again = {o.id: o for o, patch in done if o.id and o.previous and patch.get("no_class")}
    for image_id in renew_no_class(connection, state, list(again)) if again else ():
        again[image_id].status = "updated"
    changed = {i: new for i, new in metadata.items() if new is not stored[i]}
    update_images(connection, state, {i: {"metadata": new} for i, new in changed.items()})
    index_metadata(connection, changed, stored)
    return outcomes


def _version(decisions: Decisions, metadata: Metadata | None) -> str:
    return f"{decisions.version}-{crc32(json.dumps(metadata, sort_keys=True).encode()):08x}"


def _stale_part(patch: Patch, decisions: Decisions, metadata: Metadata | None) -> str | None:
    """Only what the patch changes counts, so that a new price does not block a label's undo."""
    if (given := patch.get("if_version")) is None:
        return None
    same_labels = given.partition("-")[0] == decisions.version
    if not same_labels and patch.keys() & {"label", *LISTS, *FLAGS}:
        return "labels"
    same_metadata = given.partition("-")[2] == _version(decisions, metadata).partition("-")[2]
    return None if same_metadata or patch.get("metadata", {}) == {} else "metadata"


def _follows_renames(patch: Patch) -> bool:
    return bool(patch.get("undo") or patch.get("follow_renames"))


def _renamed(patch: Patch, today: Callable[[str], str]) -> Patch:
    """Classes may have been renamed or merged since the sender read their names."""
    lists = {field: [*map(today, patch[field])] for field in LISTS if patch.get(field)}
    if "not_labels" in lists:
        lists["not_labels"] = [n for n in lists["not_labels"] if n not in lists.get("labels", ())]
    return {**patch, **lists}


def _patched_metadata(old: Metadata | None, patch: Patch) -> Metadata | None:
    if (given := patch.get("metadata")) is None:
        return None if "metadata" in patch else old
    if not given:
        return old
    new = check_metadata(merged(old, check_metadata(given)))
    return old if repr(new) == repr(old) else new


def _decided(old: Decisions, patch: Patch) -> Decisions:
    """The newer statement overrules the older one that it contradicts."""
    if patch.keys() <= {"id", "key", "metadata"}:
        return old
    names = {field: clean_labels(patch.get(field) or ()) for field in LISTS}
    if (
        "label" in patch
        and "labels" in patch
        and names["labels"][:1] != clean_labels([patch["label"]])
    ):
        raise Invalid("`label` is not the first of `labels`: give only one of the two.")
    if "label" in patch and "labels" not in patch:
        names["labels"] = clean_labels([patch["label"]])
    said, denied = (
        names["labels"] + names["add_labels"],
        names["not_labels"] + names["add_not_labels"],
    )
    if said and (patch.get("no_class") or set(said) & set(denied)):
        raise Invalid("The same patch both gives and denies a label.")
    replaced = "label" in patch or "labels" in patch or patch.get("no_class")
    kept = [name for name in old.labels if name not in denied + names["remove_labels"]]
    not_labels = clean_labels(denied if "not_labels" in patch else [*old.not_labels, *denied])
    new = old._replace(not_labels=tuple(not_labels))
    new = new.with_labels(clean_labels(said if replaced else kept + said))
    flags = {name: patch[name] for name in FLAGS if patch.get(name) is not None}
    return new._replace(**flags)
