"""Whether one picture is an edit of another: retouched, toned, turned, mirrored or cropped."""

from collections.abc import Iterator

import cv2
import numpy as np
from cv2.typing import MatLike

from features.image.decode import Picture, decode
from features.phash import fingerprint

_SIDE = 64  # at which detail is compared
_KEYPOINT_SIDE = 192
_LEAST_CORRELATION = 0.6
_LEAST_INLIERS = 5
_LEAST_OVERLAP = 0.5  # of either picture
_FLAT = 0.6  # grey levels of detail, which compression alone can make
_HASH_RADIUS = 10


def is_edit(first: bytes, second: bytes) -> bool:
    """Whether the fine detail of two thumbnails agrees, once they are laid over each other."""
    one, other = (
        cv2.imdecode(np.frombuffer(d, np.uint8), cv2.IMREAD_GRAYSCALE) for d in (first, second)
    )
    if one is None or other is None:
        return False
    if any(_agree(one, turned) for turned in _orientations(other)):
        return True
    one, other = _reduced(one), _reduced(other)
    sift = cv2.SIFT.create(300, contrastThreshold=0.02)
    points = sift.detectAndCompute(one, None)
    for view in (other, cv2.flip(other, 1)):
        motion = _similarity(sift.detectAndCompute(view, None), points)
        if motion is not None and (
            _agree_in_place(view, motion, one)
            or _agree_in_place(one, cv2.invertAffineTransform(motion), view)
        ):
            return True
    return False


def has_fingerprint(thumbnail: bytes, wanted: int) -> bool:
    """For a picture of which only the pHash is kept. It outlasts turns and tones, but no crop."""
    picture = decode(thumbnail)
    return any(
        ((fingerprint(Picture(pixels, 0, 0, "")) ^ wanted) % 2**64).bit_count() <= _HASH_RADIUS
        for pixels in _orientations(picture.pixels)
    )


def _orientations(pixels: MatLike) -> Iterator[np.ndarray]:
    for view in (pixels, pixels[:, ::-1]):
        yield from (np.ascontiguousarray(np.rot90(view, turns)) for turns in range(4))


def _similarity(source: tuple, target: tuple) -> MatLike | None:  # type: ignore[type-arg]
    """Between two sets of SIFT keypoints, by Lowe's ratio test and RANSAC."""
    if min(len(source[0]), len(target[0])) < _LEAST_INLIERS:
        return None
    pairs = cv2.BFMatcher().knnMatch(source[1], target[1], k=2)
    good = [best for best, second in pairs if best.distance < 0.8 * second.distance]
    if len(good) < _LEAST_INLIERS:
        return None
    motion, inliers = cv2.estimateAffinePartial2D(
        np.array([source[0][each.queryIdx].pt for each in good]),
        np.array([target[0][each.trainIdx].pt for each in good]),
    )
    if motion is None or inliers.sum() < _LEAST_INLIERS:
        return None
    return motion if 0.2 < np.hypot(*motion[0, :2]) < 5 else None


def _agree_in_place(source: MatLike, motion: MatLike, target: MatLike) -> bool:
    size = target.shape[::-1]
    covered = cv2.warpAffine(np.ones_like(source), motion, size)
    moved = cv2.warpAffine(source, motion, size, borderMode=cv2.BORDER_REPLICATE)
    return bool(covered.mean() >= _LEAST_OVERLAP) and _agree(moved, target, covered)


def _agree(one: MatLike, other: MatLike, covered: MatLike | None = None) -> bool:
    (a, tone_a), (b, tone_b) = _detail(one), _detail(other)
    if covered is not None:
        inner = cv2.erode(_small(covered), np.ones((5, 5), np.uint8)) > 0.99
        a, b = a[inner], b[inner]
    if max(a.std(), b.std()) < _FLAT:
        return bool(np.abs(tone_a - tone_b).max() < 8)
    # Clipped, so that a caption's hard edges do not outweigh the picture.
    a, b = (np.clip(x, -(limit := np.quantile(np.abs(x), 0.7) + _FLAT), limit) for x in (a, b))
    return bool((a * b).sum() > _LEAST_CORRELATION * np.sqrt((a * a).sum() * (b * b).sum()))


def _detail(grey: MatLike) -> tuple[MatLike, MatLike]:
    small = _small(grey)
    tone = cv2.GaussianBlur(small, (0, 0), 2)
    return cv2.GaussianBlur(small, (0, 0), 0.7) - tone, tone


def _reduced(grey: MatLike) -> MatLike:
    scale = min(_KEYPOINT_SIDE / max(grey.shape), 1)
    size = [max(round(side * scale), 1) for side in grey.shape[::-1]]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def _small(grey: MatLike) -> MatLike:
    return cv2.resize(grey.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
