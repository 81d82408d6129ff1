"""Deciding which image each file is. An image follows its content first, and its path second.

Plain cases are stored batch by batch. The others, such as renumbered files, are deferred until
every file is read and then stored in one transaction, so that an interruption mixes up no labels.
"""

from collections import Counter
from collections.abc import Mapping, Set
from typing import NamedTuple

from app.collection import Collection
from app.ingest.pipeline import Transaction, commit
from app.ingest.scan.diff import Diff, Outcome, comes_back
from app.ingest.scan.missing import without_file
from app.ingest.scan.moves import MoveSource, find_sources, match_moves
from app.ingest.scan.read import read_batches
from app.ingest.scan.walk import Listing
from app.progress import Progress
from app.store.images import insert_images, update_images
from app.store.pictures import drop_pictures, erase_blobs, find_pictures
from app.store.scans import Reject, Root, ScannedImage, images_by_id, images_by_path, save_rejects
from app.store.tables import Presence
from app.store.text import name_columns

Digests = dict[bytes, str]  # by path
Images = dict[bytes, ScannedImage]  # by path
Sources = Mapping[str, list[MoveSource]]  # by digest


class Matches(NamedTuple):
    files: Digests
    images: Images  # the stored image that each file is; the other files are new
    displaced: list[ScannedImage]  # whose path now holds another image


def reconcile(
    collection: Collection, root: Root, changes: Diff, decoder: str, progress: Progress
) -> Outcome:
    """Read the new and the modified files, and store each as the image that it is."""
    listing, outcome, done = changes.listing, Outcome(), 0
    sources: dict[str, list[MoveSource]] = {}
    deferred: Digests = {}

    def store(write: Transaction, files: Digests, stored: Images) -> None:
        matches = _match(write, files, stored, sources, outcome.matched)
        outcome.counts.update(_apply(write, root, listing, matches))
        outcome.matched.update(image.id for image in matches.images.values())

    def postpone(path: bytes) -> None:
        """Leave a file to the next scan, and its image as it is."""
        if path in changes.modified:
            outcome.matched.add(changes.modified[path])

    # Known paths first: an image that is still at its own is then safe from copies.
    paths = sorted(changes.modified) + changes.new
    for files, prepared in read_batches(collection, paths, listing.stamps):
        sources |= find_sources(
            collection, changes, {d for d in prepared.files if d not in sources}
        )
        with commit(collection, prepared) as write:
            stored = images_by_path(write.connection, [file.path for file in files])
            plain, rejects = {}, []
            for path, digest, _, problem, transient in files:
                if not digest or digest in write.failures:
                    outcome.rejected[path] = reason = write.failures[digest] if digest else problem
                    if transient:
                        postpone(path)
                    else:
                        rejects.append(Reject(path, listing.stamps[path], decoder, reason))
                elif _is_plain(
                    root.name(path), write.picture_ids[digest], stored.get(path), sources[digest]
                ):
                    plain[path] = digest
                else:
                    deferred[path] = digest
            save_rejects(write.connection, rejects)
            store(write, plain, stored)
        done += len(files)
        progress(done / len(paths), "Indexing files")
    if deferred:
        with collection.database.write() as (connection, state):
            ids = find_pictures(connection, set(deferred.values()), state.features)
            for path in [path for path, digest in deferred.items() if digest not in ids]:
                postpone(path)  # a delete or a change of feature set came between
                del deferred[path]
            stored = images_by_path(connection, list(deferred))
            store(Transaction(connection, state, ids, {}), deferred, stored)
            freed = drop_pictures(connection, state, [i.picture_id for i in stored.values()])
        erase_blobs(collection.database, collection.blobs, freed)
    return outcome


def _is_plain(
    name: str, picture_id: int, stored: ScannedImage | None, sources: list[MoveSource]
) -> bool:
    """Whether a file's image is the same whatever the other files turn out to hold."""
    if stored:
        return stored.picture_id == picture_id
    return not sources or (len(sources) == 1 and sources[0].name == name)


def _match(
    write: Transaction, files: Digests, stored: Images, sources: Sources, taken: Set[int]
) -> Matches:
    """Find each file's image, among those not `taken`: unchanged, else moved, else edited."""
    ids = write.picture_ids
    free = {path: i for path, i in stored.items() if path in files and i.id not in taken}
    images = {path: i for path, i in free.items() if i.picture_id == ids[files[path]]}
    rest = {path: digest for path, digest in files.items() if path not in images}
    used = {image.id for image in images.values()}
    found = [each for digest in set(rest.values()) for each in sources[digest]]
    found = [each for each in found if each.image.id not in taken and each.image.id not in used]
    now = images_by_id(write.connection, [each.image.id for each in found])
    # Another scan may have found some of them in the meantime.
    found = [each for each in found if (i := now.get(each.image.id)) and i.path == each.image.path]
    found = [each for each in found if now[each.image.id].picture_id == ids[each.digest]]
    images |= {path: now[image_id] for path, image_id in match_moves(rest, found).items()}
    used = {image.id for image in images.values()}
    displaced = []
    for path, image in free.items():
        if image.id in used:
            continue
        # A new picture under the name of one that had gone is a new image.
        if path not in images and image.stamp and image.presence != Presence.DELETED:
            images[path] = image
        else:
            displaced.append(image)
    return Matches(files, images, displaced)


def _apply(write: Transaction, root: Root, listing: Listing, matches: Matches) -> Counter[str]:
    """Write the matches, and count them by what happened."""
    connection, state, picture_ids, _ = write
    counts = Counter(removed=sum(image.presence == Presence.PRESENT for image in matches.displaced))
    # Paths are unique, so they are all let go before any is taken.
    released = {i.id: {"path": None} for path, i in matches.images.items() if i.path != path}
    released |= {i.id: without_file(i) | {"path": None} for i in matches.displaced}
    update_images(connection, state, released)
    updates, new = {}, []
    for path, digest in matches.files.items():
        columns: dict[str, object] = {"path": path, "stamp": listing.stamps[path]}
        columns["mount"] = listing.mounts.get(path, listing.top_mount)
        columns |= name_columns(root.name(path))
        if (image := matches.images.get(path)) is None:
            new.append({**columns, "picture_id": picture_ids[digest], "uploaded": False})
            continue
        event = "unchanged"
        if image.picture_id != picture_ids[digest]:
            event = "changed"
            columns |= {"picture_id": picture_ids[digest], "presence": Presence.PRESENT}
        elif comes_back(image.presence, path, listing.top):
            event, columns["presence"] = "added", Presence.PRESENT
        updates[image.id] = columns
        counts[event if image.path == path else "moved"] += 1
    update_images(connection, state, updates)
    counts["added"] += len(insert_images(connection, state, new))
    return counts
