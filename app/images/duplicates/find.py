"""Finding the groups: candidates, then verdicts, then groups, which are stored."""

from dataclasses import dataclass

import numpy as np

from app.collection import Collection
from app.images.duplicates.candidates import search_keypoints, similar_fingerprints
from app.images.duplicates.comparison import Comparer
from app.images.duplicates.grouping import Dismissals, connected, edited_groups, safe_groups
from app.images.duplicates.places import DistinctFile, distinct_files
from app.progress import Progress, part, silent
from app.store.dismissals import read_dismissed
from app.store.duplicates import ImageFile, fingerprint_rows, read_image_files, save_groups
from app.store.jobs import enqueue
from app.store.verdicts import read_verdicts, unsearched

SEARCHED_AT_ONCE = 2_000


@dataclass
class Found:
    groups: int
    edited: int
    unchecked: int  # images that may have copies, but whose files are away, changed or unreadable


def run_job(collection: Collection, progress: Progress, edited: bool = False) -> Found:
    """The safe groups do not wait for a long search by keypoints: a second job does that."""
    with collection.database.read() as connection:
        edited = edited or len(unsearched(connection, SEARCHED_AT_ONCE + 1)) <= SEARCHED_AT_ONCE
    found = find_duplicates(collection, progress, edited)
    if not edited:
        enqueue(collection.database, "duplicates", edited=True)
    return found


def find_duplicates(
    collection: Collection, progress: Progress = silent, edited: bool = False
) -> Found:
    """`edited` first looks up the new pictures' keypoints, which find crops and turns."""
    database = collection.database
    state = database.state()
    if edited:
        search_keypoints(collection, part(progress, 0, 0.3))
        progress = part(progress, 0.3, 1)
    with database.read() as connection:
        rows = np.concatenate([np.empty((0, 3), np.int64), *fingerprint_rows(connection)])
        stored = read_verdicts(connection)
        dismissals = Dismissals(read_dismissed(connection))
    pictures, first, counts = np.unique(rows[:, 1], return_index=True, return_counts=True)
    prints = rows[first, 2].view(np.uint64)
    alike = pictures[similar_fingerprints(prints, part(progress, 0, 0.05))]
    pairs = {(one, other) for one, other in alike.tolist()}
    pairs |= {pair for pair, it in stored.items() if (it[2] if it else edited)}

    involved = np.isin(
        rows[:, 1], [*{each for pair in pairs for each in pair}, *pictures[counts > 1]]
    )
    with database.read() as connection:
        images = read_image_files(connection, rows[involved, 0].tolist())
    distinct, away = distinct_files(collection, images.values())
    files: dict[int, list[DistinctFile]] = {}
    for each in distinct:
        files.setdefault(each.image.picture_id, []).append(each)
    at_hand = sorted(pair for pair in pairs if pair[0] in files and pair[1] in files)
    # The likeliest copies go first, so that an edit meets a whole set and not each of its members.
    ends = prints[pictures.searchsorted(np.array(at_hand, np.int64).reshape(-1, 2))]
    at_hand = [at_hand[i] for i in np.bitwise_count(ends[:, 0] ^ ends[:, 1]).argsort(kind="stable")]

    comparer = Comparer(collection, files, stored, part(progress, 0.05, 1))
    try:
        safe = []
        kept: dict[int, ImageFile] = {}
        for copies in connected(comparer, at_hand):
            for group in safe_groups(comparer, copies, dismissals):
                for member in group:
                    kept.setdefault(member.picture_id, images[group[0].image_id])
                safe += [group] * (len(group) > 1)
        kept = {picture: its[0].image for picture, its in files.items()} | kept
        versions = list(edited_groups(comparer, kept, at_hand, dismissals))
    finally:
        comparer.save()
    with database.write(revise=False) as (connection, _):
        save_groups(connection, state, sorted(safe), versions)
    return Found(len(safe), len(versions), away + len(comparer.unreadable))
