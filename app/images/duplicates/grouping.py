"""From verdicts on pairs to groups, in which each image is compared with the first itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from app.images.duplicates.comparison import Comparer
from app.images.duplicates.places import DistinctFile
from app.images.duplicates.sidecars import orphans_sidecar
from app.store.duplicates import ImageFile, Member
from app.store.verdicts import Pair
from features.compare.verdict import Verdict

IDENTICAL = Verdict(True, 0, ())
# What is so edited from one copy is no copy of the others.
PLAIN_EDITS = {"cropped", "mirrored", "turned", "grey", "captioned"}


class Dismissals:
    def __init__(self, rows: Iterable[tuple[int, int, str, int]]) -> None:
        # By image id and by digest: the dismissals that name it, and the sides.
        self._sides: dict[int | str, set[tuple[int, int]]] = {}
        for number, image_id, digest, side in rows:
            for name in (image_id, digest):
                self._sides.setdefault(name, set()).add((number, side))

    def separate(self, image: ImageFile, group: Iterable[ImageFile]) -> bool:
        """Whether a person has said that the image is no duplicate of one of the group."""
        if image.digest not in self._sides and image.id not in self._sides:
            return False
        return any(
            self._opposed(image.id, other.id)
            or (image.digest != other.digest and self._opposed(image.digest, other.digest))
            for other in group
        )

    def _opposed(self, one: int | str, other: int | str) -> bool:
        mine, theirs = (self._sides.get(each, ()) for each in (one, other))
        return any(a == b and side != its for a, side in mine for b, its in theirs)


def connected(comparer: Comparer, pairs: Sequence[Pair]) -> list[list[int]]:
    """The sets of pictures that safe verdicts join. A pair within one set is not compared."""
    sets = {picture: [picture] for picture in comparer.files}
    edits: set[frozenset[int]] = set()
    for number, (first, second) in enumerate(pairs):
        comparer.done = 0.9 * number / len(pairs)
        if len(heads := frozenset((sets[first][0], sets[second][0]))) == 1 or heads in edits:
            continue
        if (found := comparer.verdict(first, second)).safe:
            smaller, larger = sorted((sets[first], sets[second]), key=len)
            larger += smaller
            sets.update(dict.fromkeys(smaller, larger))
        elif PLAIN_EDITS.intersection(found.differences):
            edits.add(heads)
    return [each for picture, each in sets.items() if each[0] == picture]


def safe_groups(
    comparer: Comparer, pictures: Sequence[int], dismissals: Dismissals
) -> Iterator[list[Member]]:
    """The best file with all that it replaces, then the same for the rest. Some stand alone."""

    def verdict(one: DistinctFile, other: DistinctFile) -> Verdict:
        first, second = one.image.picture_id, other.image.picture_id
        return IDENTICAL if first == second else comparer.verdict(first, second)

    left = sorted(
        (f for each in pictures for f in comparer.files[each]), key=lambda f: f.preference
    )
    while left:
        best = left[0]
        for other in left[1:]:
            best = other if verdict(best, other).better < 0 else best
        best = next(each for each in left if each.image.picture_id == best.image.picture_id)
        group, rest = {best.image: IDENTICAL}, []
        for other in (each for each in left if each is not best):
            found = verdict(best, other)
            lesser = found.safe and found.better >= 0
            if (
                not lesser
                or orphans_sidecar(other.image, best.image)
                or dismissals.separate(other.image, group)
            ):
                rest.append(other)
            elif not other.protected:
                group[other.image] = found
        left = rest
        members = [Member(i.id, i.picture_id, found.differences) for i, found in group.items()]
        yield sorted(members, key=lambda member: bool(member.differences))


def edited_groups(
    comparer: Comparer, kept: Mapping[int, ImageFile], pairs: Iterable[Pair], dismissals: Dismissals
) -> Iterator[list[Member]]:
    """Each likely original with its versions. `kept` has the image that stands for each picture."""
    related: dict[ImageFile, dict[ImageFile, Verdict]] = defaultdict(dict)
    for one, other in {tuple(sorted((kept[first], kept[second]))) for first, second in pairs}:
        if one.picture_id == other.picture_id:
            continue
        found = comparer.verdict(one.picture_id, other.picture_id)
        better, lesser = (one, other) if found.better >= 0 else (other, one)
        if found.safe and orphans_sidecar(lesser, better):
            found = Verdict(False, found.better, ("metadata",))
        if found.differences and not found.safe and not dismissals.separate(one, [other]):
            related[one][other], related[other][one] = found, found.swapped()

    def originality(image: ImageFile) -> tuple[int, ...]:
        leads = [each.better for each in related[image].values()]
        edits = sum(len(each.differences) for each in related[image].values())
        return leads.count(-1), -len(leads), edits, -image.width * image.height, image.id

    listed: set[ImageFile] = set()
    for head in sorted(related, key=originality):
        versions = {image: found for image, found in related[head].items() if image not in listed}
        if versions:
            listed |= {head, *versions}
            yield [Member(head.id, head.picture_id, ())] + [
                Member(image.id, image.picture_id, versions[image].differences)
                for image in sorted(versions)
            ]
