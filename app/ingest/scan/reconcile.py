"""Reading the files that differ, and storing each as the image that it is.

Plain cases are stored batch by batch. The others, such as renumbered files, are deferred until
every file is read and then stored in one transaction, so that an interruption mixes up no labels.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from app.collection import Collection
from app.errors import Conflict
from app.ingest.pipeline import Prepared, Transaction, commit
from app.ingest.redraw import redraw
from app.ingest.scan.assign import Digests, apply, match
from app.ingest.scan.diff import Diff, Outcome
from app.ingest.scan.edits import EditFinder
from app.ingest.scan.ignore import is_excluded
from app.ingest.scan.moves import Departures
from app.ingest.scan.read import File, read_batches
from app.ingest.scan.walk import innermost
from app.progress import Progress
from app.store.exclusions import read_exclusions
from app.store.images import present_rows
from app.store.moves import Known
from app.store.pictures import drop_pictures, erase_blobs, find_pictures
from app.store.scans import Reject, Root, ScannedImage, images_by_path, read_roots, save_rejects
from app.store.text import readable


def reconcile(
    collection: Collection,
    root: Root,
    changes: Diff,
    decoder: str,
    outcome: Outcome,
    progress: Progress,
) -> None:
    """Read the new and the modified files. `outcome` is true of the store at every moment."""
    state = _Reconciliation(collection, root, changes, decoder, outcome)
    # Known paths first: an image that is still at its own is then safe from copies.
    paths, done = sorted(changes.modified) + changes.new, 0
    for files, prepared in read_batches(collection, paths, changes.listing.stamps):
        state.store_batch(files, prepared)
        done += len(files)
        progress(done / len(paths), "Indexing files")
    state.store_deferred()


class _Reconciliation:
    def __init__(
        self, collection: Collection, root: Root, changes: Diff, decoder: str, outcome: Outcome
    ) -> None:
        self.collection, self.root, self.changes = collection, root, changes
        self.decoder, self.outcome = decoder, outcome
        self.departures = Departures(collection, changes)
        self.in_a_root = innermost(changes.listing.top, self.departures.roots) is not None
        self.finder = EditFinder(collection, root, self.departures, outcome)
        self.edits: dict[bytes, list[Known]] = {}
        self.deferred: Digests = {}

    def store_batch(self, files: Sequence[File], prepared: Prepared) -> None:
        self.departures.look_up(prepared.files)
        self.edits |= self.finder.find(files, prepared)
        with self._storing(commit(self.collection, prepared)) as (write, plain):
            stored = images_by_path(write.connection, [file.path for file in files])
            rejects = []
            for file in files:
                path, digest = file.path, file.digest
                if not digest or digest in write.failures:
                    reason = write.failures[digest] if digest else file.problem
                    reject = Reject(
                        path, self.changes.listing.stamps[path], self.decoder, reason, file.kind
                    )
                    if file.transient:
                        self._postpone(path)
                        # Listed with the others, under a stamp that gets it read again.
                        reject = reject._replace(stamp="")
                    rejects.append(reject)
                elif self._is_plain(path, digest, write.picture_ids[digest], stored.get(path)):
                    plain[path] = digest
                else:
                    self.deferred[path] = digest
            save_rejects(write.connection, rejects)
        self.outcome.rejected.update({each.path: each for each in rejects})

    def store_deferred(self) -> None:
        if not self.deferred:
            return
        with self._storing(self._write()) as (write, files):
            for path, digest in self.deferred.items():
                if digest in write.picture_ids:
                    files[path] = digest
                else:
                    self._postpone(path)  # a delete or a change of feature set came between

    @contextmanager
    def _write(self) -> Iterator[Transaction]:
        with self.collection.database.write() as (connection, state):
            ids = find_pictures(connection, set(self.deferred.values()), state.features)
            yield Transaction(connection, state, ids, {})

    @contextmanager
    def _storing(
        self, transaction: AbstractContextManager[Transaction]
    ) -> Iterator[tuple[Transaction, Digests]]:
        """A write, at whose end the files that the caller has filled in become images."""
        files: Digests = {}
        listing, departures = self.changes.listing, self.departures
        with transaction as write:
            yield write, files
            # The owner may have forgotten a folder since the walk.
            roots = {root.path for root in read_roots(write.connection)}
            if self.in_a_root and not innermost(listing.top, roots):
                raise Conflict(f"{readable(listing.top)} was forgotten during the scan.")
            exclusions = read_exclusions(write.connection)
            late = [path for path in files if is_excluded(path, exclusions)]
            unused = [write.picture_ids[files.pop(path)] for path in late]
            matches = match(write, files, departures, self.edits, self.outcome.matched)
            counts, released = apply(write, self.root, listing, matches, departures.deleted)
            bare = [p for p, d in files.items() if p in self.deferred or d in departures.left_out]
            returned = list(present_rows(write.connection, "path", bare))
            freed = drop_pictures(write.connection, write.state, released + unused)
        self.outcome.counts.update(counts)
        self.outcome.matched.update(image.id for image in matches.images.values())
        erase_blobs(self.collection.database, self.collection.blobs, freed)
        # The sweep takes the thumbnail of a file that stays deferred for long.
        redraw(self.collection, returned)

    def _postpone(self, path: bytes) -> None:
        """Leave a file to the next scan, and its image as it is."""
        if path in self.changes.modified:
            self.outcome.matched.add(self.changes.modified[path])

    def _is_plain(
        self, path: bytes, digest: str, picture_id: int, stored: ScannedImage | None
    ) -> bool:
        """Whether a file's image is the same whatever the other files turn out to hold."""
        sources = self.departures.by_digest[digest]
        if stored:
            return stored.picture_id == picture_id and not (stored.presence and len(sources) > 1)
        if sources:
            return len(sources) == 1 and sources[0].known.name == self.root.name(path)
        return path not in self.edits
