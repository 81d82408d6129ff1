"""Deciding which image each file is. An image follows its content first, and its path second.

Plain cases are stored batch by batch. The others, such as renumbered files, wait until every file
has been read and are settled in one transaction, so that an interrupted scan mixes up no labels.
"""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, insert

from app.ingest.scan.diff import Survey, returns
from app.ingest.scan.missing import departure
from app.ingest.scan.moves import Strays, pair
from app.ingest.scan.read import File, read_batches
from app.progress import Progress
from app.store.database import State
from app.store.images import AnyRow, insert_images, rows_by, update_images
from app.store.pictures import drop_pictures, erase_blobs, find_pictures
from app.store.tables import Presence, images, rejects
from app.store.text import name_columns

Digests = dict[bytes, str]  # by path
Rows = dict[bytes, AnyRow]  # of `images`, by path


class Placer:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.strays = Strays(survey)
        self.waiting: Digests = {}
        self.settled: set[int] = set()  # images that no other file may claim

    def take_in(self, progress: Progress) -> None:
        survey, collection = self.survey, self.survey.collection
        # Known paths first: an image that is still at its own is then safe from copies.
        paths, done = sorted(survey.touched) + survey.new, 0
        for files, intake in read_batches(collection, paths, survey.listing.files):
            self.strays.look_for(file.digest for file in files if file.digest)
            with intake.commit() as (connection, state, outcomes):
                digests = self._accepted(connection, files, outcomes)
                at = rows_by(connection, images.c.path, list(digests))
                self.waiting |= (doubtful := self._doubtful(digests, outcomes, at))
                plain = {path: digest for path, digest in digests.items() if path not in doubtful}
                self._place(connection, state, plain, outcomes, at)
            done += len(files)
            progress(done / len(paths), "Indexing files")
        if self.waiting:
            self._place_waiting()

    def _accepted(
        self, connection: Connection, files: list[File], outcomes: Mapping[str, int | str]
    ) -> Digests:
        """The files that hold a picture. The others are reported and remembered."""
        survey, accepted, refused = self.survey, {}, {}
        for file in files:
            reason = outcomes[file.digest] if file.digest else file.problem
            if isinstance(reason, int):
                accepted[file.path] = str(file.digest)
                continue
            survey.refuse(file.path, reason)
            if file.transient:
                self._keep(survey.touched.get(file.path))
            else:
                stamp = survey.listing.files[file.path] + survey.decoder
                refused[file.path] = {"path": file.path, "stamp": stamp, "reason": reason}
        if refused:
            connection.execute(delete(rejects).where(rejects.c.path.in_(refused)))
            connection.execute(insert(rejects), list(refused.values()))
        return accepted

    def _doubtful(self, files: Digests, picture_ids: Mapping[str, object], at: Rows) -> Digests:
        """The files whose image depends on what the other files turn out to hold."""

        def is_plain(path: bytes, digest: str) -> bool:
            if path in at:
                return bool(at[path].picture_id == picture_ids[digest])
            strays = self.strays.of.get(digest)
            return not strays or (
                len(strays) == 1 and strays[0].name == self.survey.root.name(path)
            )

        return {path: digest for path, digest in files.items() if not is_plain(path, digest)}

    def _place_waiting(self) -> None:
        collection = self.survey.collection
        with collection.database.write() as (connection, state):
            known = find_pictures(connection, set(self.waiting.values()), state.features)
            picture_ids = {digest: each for digest, (each, ready) in known.items() if ready}
            files = {path: d for path, d in self.waiting.items() if d in picture_ids}
            # A delete or a change of feature set came between: these are left to the next scan.
            for path in self.waiting.keys() - files.keys():
                self._keep(self.survey.touched.get(path))
            at = rows_by(connection, images.c.path, list(files))
            self._place(connection, state, files, picture_ids, at)
            freed = drop_pictures(connection, state, [row.picture_id for row in at.values()])
        erase_blobs(collection.database, collection.blobs, freed)

    def _place(
        self,
        connection: Connection,
        state: State,
        files: Digests,
        picture_ids: Mapping[str, object],
        at: Rows,
    ) -> None:
        survey = self.survey
        at = {path: row for path, row in at.items() if path in files}
        owners = self._owners(connection, files, picture_ids, at)
        evicted = [row for row in at.values() if row.id not in self.settled]
        survey.counts["removed"] += sum(row.presence == Presence.PRESENT for row in evicted)
        # Paths are unique, so they are all let go before any is taken.
        released = {row.id: {"path": None} for path, row in owners.items() if row.path != path}
        released |= {row.id: departure(row) | {"path": None} for row in evicted}
        update_images(connection, state, released)

        changes, fresh = {}, []
        for path, digest in files.items():
            columns: dict[str, object] = {"path": path, "stamp": survey.listing.files[path]}
            columns |= name_columns(survey.root.name(path))
            if (row := owners.get(path)) is None:
                fresh.append({**columns, "picture_id": picture_ids[digest], "uploaded": False})
                continue
            event, shown = "unchanged", {}
            if row.picture_id != picture_ids[digest]:
                event, shown = "changed", {"picture_id": picture_ids[digest], **_PRESENT}
            elif returns(survey, path, row.presence):
                event, shown = "added", _PRESENT
            changes[row.id] = columns | shown
            survey.counts[event if row.path == path else "moved"] += 1
        update_images(connection, state, changes)
        survey.counts["added"] += len(insert_images(connection, state, fresh))

    def _owners(
        self, connection: Connection, files: Digests, picture_ids: Mapping[str, object], at: Rows
    ) -> Rows:
        """The stored image that each file is, if any: unchanged, else moved, else edited."""
        owners: Rows = {}

        def settle(rows: Rows) -> None:
            for path, row in rows.items():
                if path not in owners and row.id not in self.settled:
                    owners[path] = row
                    self._keep(row.id)

        settle(
            {path: row for path, row in at.items() if row.picture_id == picture_ids[files[path]]}
        )
        rest = {path: digest for path, digest in files.items() if path not in owners}
        strays = [each for digest in set(rest.values()) for each in self.strays.of.get(digest, ())]
        now = rows_by(connection, images.c.id, [s.id for s in strays if s.id not in self.settled])
        # Another scan may have found some of them in the meantime.
        free = (s for s in strays if s.id in now and now[s.id].path == s.path)
        free = (s for s in free if now[s.id].picture_id == picture_ids[s.digest])
        settle({path: now[image_id] for path, image_id in pair(rest, free).items()})
        # A new picture under the name of one that had gone is a new image.
        settle({p: row for p, row in at.items() if row.stamp and row.presence != Presence.DELETED})
        return owners

    def _keep(self, image_id: int | None) -> None:
        if image_id is not None:
            self.settled.add(image_id)
            self.survey.adrift.pop(image_id, None)
            self.survey.unmounted.pop(image_id, None)


_PRESENT: dict[str, object] = {"presence": Presence.PRESENT}
