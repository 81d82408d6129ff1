"""Verified matches: the images that show the query's very picture, or its very object.

Keypoints vote for pictures, the best of these are posed against the query, and those that fit
are verified by their thumbnails. Like all results, matches are worked out only as they are read.
"""

import logging
import math
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from app.collection import Collection
from app.errors import NotFound, Refusal
from app.images.files import draw_thumbnail
from app.images.queries import no_image
from app.index.filter_cache import matching_ids
from app.search.retrieval import Hit, Overlap
from app.store.database import Connection, State
from app.store.filters import Filter
from app.store.keypoints import Shown, images_of_file, images_showing, pictures_of, read_keypoints
from app.store.words import OWN
from features.image.decode import Box, Picture, PictureError
from features.local.canvas import Pixels
from features.local.geometry import Doubles, Pose, find_pose
from features.local.keypoints import Sought, seek, unpack_keypoints
from features.local.verification import SAME, Match, verify, verify_whole
from features.phash import fingerprint

log = logging.getLogger(__name__)

SHORTLIST = 12  # pictures that are posed at a time
NEAREST = 4  # look-alikes that are checked for being copies at a time
MAX_CANDIDATES = 20_000
FAIR_SUPPORT = 4  # that the best pose needs to be worth verifying
GOOD_SUPPORT = 6  # and that any other needs
MAX_FAILURES = 5  # in one shortlist
# A look-alike is laid over the query whole if it scores this much and its pHash is this near.
COPY_SCORE = 0.7
COPY_BITS = 12
LEAST_SCORE = 0.8  # of a match
SIZE_WEIGHT = 0.0075  # similarity for twice the pixels, so that an original precedes its copies


class Subject(NamedTuple):
    """The picture to find."""

    pixels: Pixels | None  # None if a stored image's cannot be had
    fingerprint: int
    digest: str | None  # None for a crop
    crop: Box | None = None


class Candidate(NamedTuple):
    shown: list[Shown]  # the images of one picture
    pose: Pose | None  # None to lay frame over frame


@dataclass
class Matcher:
    collection: Collection
    connection: Connection
    state: State
    wanted: Filter
    marked: Set[int]
    problem: str | None = None  # why some candidate could not be verified
    _thumbnails: dict[int, Pixels | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.view = self.collection.keypoints.view(self.connection, self.state)

    def subject(self, picture: Picture, digest: str | None, crop: Box | None) -> Subject:
        return Subject(Pixels.of_rgb(picture.pixels), fingerprint(picture), digest, crop)

    def stored(self, image_id: int) -> Subject:
        for shown in pictures_of(self.connection, [image_id]):
            return Subject(self._thumbnail(shown), shown.fingerprint, shown.digest)
        raise no_image(image_id)

    def matches(self, subject: Subject, alike: Iterator[Hit]) -> Iterator[Hit]:
        """Best first. `alike` are the subject's look-alikes, at whose head its copies would be."""
        same = images_of_file(self.connection, subject.digest) if subject.digest else []
        done = {each.picture_id for each in same}
        for shown in self._allowed(same).values():
            yield from (Hit(each.image_id, 1.0, _overlap(SAME, None)) for each in shown)
        if (query := subject.pixels) is None:
            return
        voted = self._voted(sought := seek(query.grey))
        ceiling, more_voted, more_alike = 1.0, True, True
        while more_voted or more_alike:
            shortlist = list(islice(voted, SHORTLIST)) if more_voted else []
            copies = self._copies(subject, list(islice(alike, NEAREST))) if more_alike else []
            posed = self._posed(
                sought, [each for each in shortlist if each[0][0].picture_id not in done]
            )
            found = self._verified(query, posed, copies, done)
            for match, shown in sorted(found, key=_merit, reverse=True):
                ceiling = min(ceiling, LEAST_SCORE + (1 - LEAST_SCORE) * max(match.similarity, 0))
                overlap = _overlap(match, subject.crop)
                yield from (Hit(each.image_id, ceiling, overlap) for each in shown)
            more_voted = len(shortlist) == SHORTLIST and len(found) >= SHORTLIST // 3
            copied = sum(len(shown) for shown, _ in copies if shown[0].picture_id in done)
            more_alike = copied >= NEAREST // 2

    def _thumbnail(self, shown: Shown) -> Pixels | None:
        """The stored one, or else one that is drawn again."""
        if shown.picture_id not in self._thumbnails:
            pixels, size = self._read(shown), (shown.width, shown.height)
            self._thumbnails[shown.picture_id] = pixels and pixels.as_thumbnail_of(*size)
        return self._thumbnails[shown.picture_id]

    def _read(self, shown: Shown) -> Pixels | None:
        try:
            with suppress(FileNotFoundError):
                stored = self.collection.blobs.get("thumbnails", shown.digest)
                if pixels := Pixels.of_thumbnail(stored):
                    return pixels
            return Pixels.of_thumbnail(draw_thumbnail(self.collection, shown.image_id))
        except NotFound:  # deleted this very moment
            return None
        except (OSError, Refusal, PictureError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            log.warning("The thumbnail of image %s cannot be read: %s", shown.image_id, cause)
            self.problem = "A thumbnail cannot be read."
            if self.wanted.sources != OWN:  # the cause may name a bucket or a path
                self.problem += f" {str(cause).rstrip('.')}."
            return None

    def _voted(self, sought: Sought) -> Iterator[tuple[list[Shown], bool]]:
        """The images that may be given, by their picture's votes, and whether it is mirrored."""
        pictures, mirrored = (each[:MAX_CANDIDATES] for each in self.view.votes(sought))
        start, step = 0, SHORTLIST
        while ids := pictures[start : start + step].tolist():
            allowed = self._allowed(images_showing(self.connection, ids))
            sides = zip(ids, mirrored[start : start + step].tolist(), strict=True)
            yield from ((allowed[i], side) for i, side in sides if i in allowed)
            start, step = start + step, min(4 * step, 2_000)

    def _allowed(self, shown: list[Shown]) -> dict[int, list[Shown]]:
        """By picture, the images that pass the filter and are not marked."""
        ids = {each.image_id for each in shown} - self.marked
        if ids and self.wanted:
            among = np.array(sorted(ids))
            ids = set(matching_ids(self.connection, self.state, self.wanted, among).tolist())
        allowed: dict[int, list[Shown]] = {}
        for each in sorted(shown):
            if each.image_id in ids:
                allowed.setdefault(each.picture_id, []).append(each)
        return allowed

    def _posed(self, sought: Sought, voted: Sequence[tuple[list[Shown], bool]]) -> list[Candidate]:
        ids = [shown[0].picture_id for shown, _ in voted]
        stored = read_keypoints(self.connection, ids) if ids else {}
        poses = [
            (find_pose(sought, unpack_keypoints(stored[shown[0].picture_id]), mirrored), shown)
            for shown, mirrored in voted
            if shown[0].picture_id in stored
        ]
        poses.sort(key=lambda each: -each[0].support)
        return [
            Candidate(shown, pose)
            for place, (pose, shown) in enumerate(poses)
            if pose.support >= (GOOD_SUPPORT if place else FAIR_SUPPORT)
        ]

    def _copies(self, subject: Subject, nearest: list[Hit]) -> list[Candidate]:
        ids = [hit.id for hit in nearest if hit.score >= COPY_SCORE]
        pictures = [
            each.picture_id
            for each in (pictures_of(self.connection, ids) if ids else [])
            if ((each.fingerprint ^ subject.fingerprint) % 2**64).bit_count() <= COPY_BITS
        ]
        copies = self._allowed(images_showing(self.connection, pictures) if pictures else [])
        return [Candidate(shown, None) for shown in copies.values()]

    def _verified(
        self, query: Pixels, posed: list[Candidate], copies: list[Candidate], done: set[int]
    ) -> list[tuple[Match, list[Shown]]]:
        """Adds the pictures that match to `done`."""
        if self.collection.settings.s3_url:  # wait for the network once, and not for each
            self.collection.wait_for(self._thumbnail, [each.shown[0] for each in posed + copies])
        found: list[tuple[Match, list[Shown]]] = []
        failures = 0
        for shown, pose in posed + copies:
            if (pose and failures >= MAX_FAILURES) or shown[0].picture_id in done:
                continue
            image = self._thumbnail(shown[0])
            if match := image and (
                verify(query, image, pose) if pose else verify_whole(query, image)
            ):
                done.add(shown[0].picture_id)
                found.append((match, shown))
            else:
                failures += 1
        self._thumbnails.clear()
        return found


def _merit(found: tuple[Match, list[Shown]]) -> float:
    match, shown = found
    return match.similarity + SIZE_WEIGHT * math.log2(shown[0].width * shown[0].height)


def _overlap(match: Match, crop: Box | None) -> Overlap:
    def corners(polygon: Doubles) -> list[tuple[float, float]]:
        return [(x, y) for x, y in polygon.round(4).tolist()]

    left, top, right, bottom = crop or (0, 0, 1, 1)
    in_query = match.query * (right - left, bottom - top) + (left, top)
    return Overlap(corners(in_query), corners(match.image), match.mirrored, match.rotation)
