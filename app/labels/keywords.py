"""The keywords that the files carry, and turning them into labels."""

from collections import Counter
from collections.abc import Sequence

from app.collection import Collection
from app.errors import NotFound
from app.images.edit import ItemStatus, patch_images
from app.images.queries import Count, count_by
from app.store.label_history import read_names, read_removed
from app.store.labels import UNDECIDED, read_decisions
from app.store.said import read_keywords


def list_keywords(collection: Collection) -> list[Count]:
    """The commonest first. Spellings that differ in case count as their commonest one."""
    with collection.database.read() as connection:
        keywords = read_keywords(connection)
    spelling = _spellings(keywords)
    counts = Counter(
        name for own in keywords.values() for name in {spelling[k.casefold()] for k in own}
    )
    return [Count(*each) for each in sorted(counts.items(), key=lambda each: (-each[1], each[0]))]


def label_by_keywords(collection: Collection, chosen: Sequence[str] | None) -> list[ItemStatus]:
    """Add the chosen keywords, or all, as labels, unless a person has said otherwise."""
    with collection.database.read() as connection:
        keywords = read_keywords(connection)
        decisions = read_decisions(connection, list(keywords))
        removed, names = read_removed(connection, list(keywords)), read_names(connection)
    spelling = _spellings(keywords)
    if chosen is not None:
        if unknown := [name for name in chosen if name.casefold() not in spelling]:
            raise NotFound(f"No file has the keyword {unknown[0]!r}.")
        spelling = {name.casefold(): name for name in chosen}
    former = {old.casefold(): new for old, new in names.former.items()}
    in_use = {each.name.casefold(): each.name for each in count_by(collection, "label")}
    classes = spelling | former | in_use
    patches = []
    for image_id, own in keywords.items():
        decided = decisions.get(image_id, UNDECIDED)
        settled = {
            name.casefold()
            for name in (*decided.labels, *decided.not_labels, *removed.get(image_id, ()))
        }
        new = [
            classes[key]
            for key in map(str.casefold, own)
            if key in spelling and settled.isdisjoint((key, former.get(key, key).casefold()))
        ]
        if new and not decided.no_class:
            patches.append({"id": image_id, "add_labels": new, "if_version": decided.version})
    return patch_images(collection, patches)


def _spellings(keywords: dict[int, list[str]]) -> dict[str, str]:
    counts = Counter(keyword for own in keywords.values() for keyword in own)
    return {keyword.casefold(): keyword for keyword, _ in reversed(counts.most_common())}
