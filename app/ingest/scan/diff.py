"""How a folder differs from what is stored, as far as that shows without opening a file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec

from sqlalchemy import delete, select

from app.collection import Collection
from app.ingest.scan.roots import Root, allowed_folders, resolved, under
from app.ingest.scan.walk import Listing, mount_of, walk
from app.progress import Progress
from app.store.database import chunks
from app.store.images import AnyRow
from app.store.tables import Presence, images, rejects


@dataclass
class Survey:
    collection: Collection
    target: bytes
    root: Root
    listing: Listing
    decoder: str  # a file that was refused gets another try when this changes
    new: list[bytes] = field(default_factory=list)
    touched: dict[bytes, int] = field(default_factory=dict)  # files to read again, and their images
    # The images that no file is known to show any more, by id. Placing takes them out again.
    adrift: dict[int, AnyRow] = field(default_factory=dict)
    unmounted: dict[int, bytes] = field(default_factory=dict)  # images, and where their drive was
    counts: Counter[str] = field(default_factory=Counter)

    def refuse(self, path: bytes, reason: str | None) -> None:
        """Without a reason, the file never claimed to be a picture."""
        if reason:
            self.listing.problems[path] = reason
        else:
            self.counts["skipped"] += 1


def make_survey(collection: Collection, target: bytes, root: Root, progress: Progress) -> Survey:
    settings = collection.settings
    # Rows first, so that what another scan adds during the walk is not taken for lost.
    with collection.database.read() as connection:
        stored = select(*images.c["path", "stamp", "presence", "id"])
        rows = connection.execute(stored.where(under(images.c.path, target))).all()
        refused = connection.execute(select(*rejects.c).where(under(rejects.c.path, target))).all()
    links_within = None if root.trusted else allowed_folders(collection)
    listing = walk(target, resolved(settings.data_dir), links_within, progress)
    decoder = f":{settings.max_pixels}:{settings.max_file_mb}:{bool(find_spec('pillow_heif'))}"
    survey = Survey(collection, target, root, listing, decoder)

    unknown = dict(listing.files)
    for row in rows:
        path, stamp, presence, image_id = row
        found = unknown.pop(path, None)
        if found == stamp and found and not (presence and returns(survey, path, presence)):
            continue
        if found:
            survey.touched[path] = image_id
        if found or not _out_of_sight(survey, row):
            survey.adrift[image_id] = row
    survey.counts["unchanged"] = len(listing.files) - len(unknown) - len(survey.touched)
    for path in _still_refused(survey, refused):
        unknown.pop(path, None)
        survey.touched.pop(path, None)
    survey.new = sorted(unknown)
    return survey


def returns(survey: Survey, path: bytes, presence: int) -> bool:
    """Whether finding its file brings an image back. A deleted one's must be added by name."""
    return presence == Presence.MISSING or (presence == Presence.DELETED and path == survey.target)


def _out_of_sight(survey: Survey, row: AnyRow) -> bool:
    """Whether a file that was not listed may exist all the same."""
    if row.presence == Presence.MISSING or survey.listing.hides(row.path):
        return True
    if (mount := mount_of(row.path, row.stamp)) not in survey.listing.mounts:
        survey.unmounted[row.id] = mount
    return row.id in survey.unmounted


def _still_refused(survey: Survey, refused: Sequence[AnyRow]) -> list[bytes]:
    """Report the files that were refused before and have not changed; forget the others."""
    current, outdated = [], []
    for path, stamp, reason in refused:
        if stamp == survey.listing.files.get(path, "") + survey.decoder:
            current.append(path)
            survey.refuse(path, reason)
        else:
            outdated.append(path)
    for paths in chunks(outdated):
        with survey.collection.database.write(revise=False) as (connection, _):
            connection.execute(delete(rejects).where(rejects.c.path.in_(paths)))
    return current
