"""A forgotten folder stays out when it is renamed, or goes to a new disk with what is around it."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import islice

from app.collection import Collection
from app.ingest.scan.diff import Diff
from app.ingest.scan.ignore import is_excluded
from app.ingest.scan.walk import innermost, inside, size_of
from app.store.moves import Known, known_under
from app.store.scans import SEPARATOR, Root
from app.store.tables import Presence

FILES_COMPARED = 5  # of those whose name and size agree


def followed_exclusions(
    collection: Collection, root: Root, changes: Diff, exclusions: Mapping[bytes, bool]
) -> set[bytes]:
    """The new places of forgotten paths. One that the owner adds by name is never among them."""
    if not (changes.new or changes.modified) or not any(exclusions.values()):
        return set()
    top, stamps = changes.listing.top, changes.listing.stamps
    arrived = {*changes.new} | {
        path for path, i in changes.modified.items() if changes.unmatched[i].presence
    }
    settled = _tree(stamps.keys() - arrived, top)
    by_name, by_size = defaultdict(set), defaultdict(list)
    for path in _tree(arrived, top) - settled:
        by_name[os.path.basename(path)].add(path)
    for path in arrived:
        by_size[size_of(stamps[path])].append(path)

    @cache
    def known(folder: bytes) -> list[Known]:
        with collection.database.read() as connection:
            return known_under(connection, folder)

    def now_in(files: Iterable[Known], old: bytes, new: bytes) -> dict[bytes, str]:
        moved = {new + each.image.path[len(old) :]: each for each in files}
        return {
            p: k.digest for p, k in moved.items() if p in stamps and size_of(stamps[p]) == k.size
        }

    found = set()
    for old in (path for path, excluded in exclusions.items() if excluded):
        members = [
            k for k in known(old) if k.image.presence == Presence.FORGOTTEN and k.image.stamp
        ]
        places = set(by_name.get(os.path.basename(old), ()))
        for each in members[:FILES_COMPARED]:
            ending = each.image.path[len(old) :]
            places |= {p.removesuffix(ending) for p in by_size[each.size] if p.endswith(ending)}
        for new in places - settled - exclusions.keys():
            if new == top or not inside(new, top):
                continue
            old_base, new_base = _bases(old, new, top)
            around = (k for k in known(old_base) if not is_excluded(k.image.path, exclusions))
            if old_base != new_base and _any_unchanged(now_in(around, old_base, new_base)):
                found.add(new)
            elif inside(old, root.path) and not os.path.lexists(old):
                there = now_in(members, old, new)
                if 2 * len(there) >= len(members) and _any_unchanged(there):
                    found.add(new)
    return found


def leave_out(changes: Diff, folders: set[bytes]) -> None:
    listing = changes.listing
    listing.ignored |= folders
    for paths in (listing.stamps, listing.problems):
        for path in [path for path in paths if innermost(path, folders)]:
            del paths[path]


def _tree(files: Iterable[bytes], top: bytes) -> set[bytes]:
    """The files, and their folders below `top`."""
    found = set()
    for path in files:
        while len(path) > len(top) and path not in found:
            found.add(path)
            path = path.rpartition(SEPARATOR)[0]
    return found


def _bases(old: bytes, new: bytes, top: bytes) -> tuple[bytes, bytes]:
    """The outermost pair of folders of which one may be a copy of the other."""
    old, new = os.path.dirname(old), os.path.dirname(new)
    while new != top and os.path.basename(old) == os.path.basename(new):
        old, new = os.path.dirname(old), os.path.dirname(new)
    return old, new


def _any_unchanged(digests: Mapping[bytes, str]) -> bool:
    return any(islice(_digests_agree(digests), FILES_COMPARED))


def _digests_agree(digests: Mapping[bytes, str]) -> Iterator[bool]:
    for path, digest in digests.items():
        try:
            with open(path, "rb") as file:
                yield hashlib.file_digest(file, "sha256").hexdigest() == digest
        except OSError:
            continue
