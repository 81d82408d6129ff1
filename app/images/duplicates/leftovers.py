"""The files of resolved copies, which their owner can now remove from the disk."""

from collections import defaultdict
from functools import cache

from app.collection import Collection
from app.images.duplicates.grouping import Dismissals
from app.images.duplicates.places import distinct_files, is_intact
from app.images.duplicates.sidecars import orphans_sidecar
from app.store.dismissals import read_dismissed
from app.store.duplicates import ImageFile, image_files_of_pictures, resolved_image_files
from app.store.verdicts import read_verdicts


def leftover_copies(collection: Collection) -> tuple[list[ImageFile], int]:
    """Each has an image in the collection that replaces it, as the disks are at this moment.

    Also gives the number of files that are away or have changed since the scan.
    """
    with collection.database.read() as connection:
        deleted = set(resolved_image_files(connection))
        masters = {each.picture_id: {each.picture_id} for each in deleted}
        for (first, second), verdict in read_verdicts(connection).items():
            for copy, master, sign in ((second, first, 1), (first, second, -1)):
                if copy in masters and verdict and verdict[0] and sign * verdict[1] >= 0:
                    masters[copy].add(master)
        present = image_files_of_pictures(connection, [*set[int]().union(*masters.values())])
        dismissals = Dismissals(read_dismissed(connection))
    copies, kept = [], defaultdict(list)
    # Together, so that a link to a copy never counts as the file that replaces it.
    files, away = distinct_files(collection, [*present, *deleted])
    for image, protected in files:
        if image not in deleted:
            kept[image.picture_id].append(image)
        elif not protected:
            copies.append(image)
    intact = cache(lambda image: is_intact(collection, image))

    def is_replaced(copy: ImageFile) -> bool:
        return any(
            not orphans_sidecar(copy, other)
            and not dismissals.separate(copy, [other])
            and intact(other)
            for picture in masters[copy.picture_id]
            for other in kept[picture]
        )

    return sorted(filter(is_replaced, copies)), away
