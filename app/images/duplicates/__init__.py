"""Copies that can be deleted with nothing lost, and edited versions that cannot."""

from app.collection import Collection
from app.progress import Progress


def find_duplicates(collection: Collection, progress: Progress) -> int:
    from app.images.duplicates import find

    return find.find_duplicates(collection, progress, edited=True).groups
