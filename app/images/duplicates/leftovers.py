"""The files of deleted copies, which their owner can now remove from the disk."""

from collections import defaultdict
from functools import cache

from app.collection import Collection
from app.images.duplicates.grouping import Dismissals
from app.images.duplicates.places import is_intact, place
from app.images.duplicates.sidecars import orphans_sidecar
from app.store.dismissals import read_dismissed
from app.store.duplicates import Holding, deleted_holdings, holdings_of_pictures
from app.store.verdicts import read_verdicts


def leftover_copies(collection: Collection) -> list[Holding]:
    """Each has an image in the collection that replaces it, as the disks are at this moment."""
    with collection.database.read() as connection:
        deleted = set(deleted_holdings(connection))
        masters = {each.picture_id: {each.picture_id} for each in deleted}
        for (first, second), verdict in read_verdicts(connection).items():
            for copy, master, sign in ((second, first, 1), (first, second, -1)):
                if copy in masters and verdict and verdict[0] and sign * verdict[1] >= 0:
                    masters[copy].add(master)
        present = holdings_of_pictures(connection, [*set[int]().union(*masters.values())])
        dismissals = Dismissals(read_dismissed(connection))
    copies, kept = [], defaultdict(list)
    # Together, so that a link to a copy never counts as the file that replaces it.
    for image, protected in place(collection, [*present, *deleted])[0]:
        if image not in deleted:
            kept[image.picture_id].append(image)
        elif not protected:
            copies.append(image)
    intact = cache(lambda image: is_intact(collection, image))

    def is_replaced(copy: Holding) -> bool:
        return any(
            not orphans_sidecar(copy, other)
            and not dismissals.part(copy, [other])
            and intact(other)
            for picture in masters[copy.picture_id]
            for other in kept[picture]
        )

    return sorted(filter(is_replaced, copies))
