"""Which image each file is: by its content, else by likeness, and never by its path alone."""

from collections import Counter
from collections.abc import Mapping, Set
from typing import NamedTuple

from app.ingest.pipeline import Transaction
from app.ingest.scan.diff import comes_back
from app.ingest.scan.missing import without_file
from app.ingest.scan.moves import Departures, match_moves
from app.ingest.scan.walk import Listing
from app.store.images import Columns, insert_images, update_images
from app.store.moves import Known
from app.store.scans import Root, ScannedImage, images_by_id, images_by_path
from app.store.tables import Presence
from app.store.text import name_columns

Digests = dict[bytes, str]  # by path


class Matches(NamedTuple):
    files: Digests
    images: dict[bytes, ScannedImage]  # the stored image that each file is; the other files are new
    displaced: list[ScannedImage]  # whose path now holds another image


class Applied(NamedTuple):
    counts: Counter[str]
    released: list[int]  # pictures that may no longer be needed, or not their thumbnails


def match(
    write: Transaction,
    files: Digests,
    departures: Departures,
    edits: Mapping[bytes, list[Known]],
    taken: Set[int],
) -> Matches:
    """Find each file's image, among those not `taken`: unchanged, else moved, else edited."""
    stored = images_by_path(write.connection, list(files))
    free = {path: image for path, image in stored.items() if image.id not in taken}
    images = {p: i for p, i in free.items() if i.picture_id == write.picture_ids[files[p]]}
    used = {image.id for image in images.values()}
    rest = {path: digest for path, digest in files.items() if path not in images}
    sources = [each for digest in set(files.values()) for each in departures.by_digest[digest]]
    pairs = [(path, known.image) for path in rest for known in edits.get(path, ())]
    now = images_by_id(
        write.connection, [s.known.image.id for s in sources] + [i.id for _, i in pairs]
    )

    def is_free(image: ScannedImage) -> bool:
        """Another scan may have found it in the meantime."""
        same = (i := now.get(image.id)) and (i.path, i.picture_id) == (image.path, image.picture_id)
        return bool(same) and image.id not in taken and image.id not in used

    moves = match_moves(rest, [each for each in sources if is_free(each.known.image)])
    images |= {path: now[image_id] for path, image_id in moves.items()}
    used.update(moves.values())
    # Where too few copies are left, it is the deleted images that go without.
    out = {p: files[p] for p, image in images.items() if image.presence == Presence.DELETED}
    shown = [s for s in sources if s.certain and not s.known.image.presence]
    for path, image_id in match_moves(out, [s for s in shown if is_free(s.known.image)]).items():
        used.remove(images[path].id)
        used.add(image_id)
        images[path] = now[image_id]
    # Edits in place come first, so that a burst of like frames is not shuffled.
    for path, image in sorted(pairs, key=lambda pair: pair[0] != pair[1].path):
        if path not in images and is_free(image):
            images[path] = now[image.id]
            used.add(image.id)
    return Matches(files, images, [image for image in stored.values() if image.id not in used])


def apply(
    write: Transaction,
    root: Root,
    listing: Listing,
    matches: Matches,
    deleted: Set[tuple[str, str]],
) -> Applied:
    """Write the matches. A new file whose digest and name are among `deleted` stays out too."""
    connection, state, picture_ids, _ = write
    done = Applied(Counter(removed=sum(not image.presence for image in matches.displaced)), [])
    # Paths are unique, so they are all let go before any is taken.
    released = {i.id: {"path": None} for path, i in matches.images.items() if i.path != path}
    released |= {i.id: without_file(i) | {"path": None} for i in matches.displaced}
    update_images(connection, state, released)
    updates, new, copies = {}, list[Columns](), list[Columns]()
    for path, digest in matches.files.items():
        name, picture_id = root.name(path), picture_ids[digest]
        columns: dict[str, object] = {"path": path, "stamp": listing.stamps[path]}
        columns |= {"mount": listing.mounts.get(path, listing.top_mount), **name_columns(name)}
        if (image := matches.images.get(path)) is None:
            stays_out = (digest, name) in deleted and path != listing.top
            (copies if stays_out else new).append(
                columns | {"picture_id": picture_id, "uploaded": False}
            )
            continue
        event = "unchanged"
        if comes_back(image.presence, path, listing.top):
            event, columns["presence"] = "added", Presence.PRESENT
        if image.picture_id != picture_id:
            event, columns["picture_id"] = "changed", picture_id
            done.released.append(image.picture_id)
        if image.presence and "presence" not in columns:
            event = "left_out"
            done.released.append(picture_id)  # reading it may have drawn a thumbnail
        elif image.path != path:
            event = "moved"
        updates[image.id] = columns
        done.counts[event] += 1
    for image_id in insert_images(connection, state, copies):
        updates[image_id] = {"presence": Presence.DELETED}
    update_images(connection, state, updates)
    done.counts.update(added=len(insert_images(connection, state, new)), left_out=len(copies))
    return done
