"""Matching two given pictures, with no index."""

from features.jit import Bytes
from features.local.canvas import Pixels
from features.local.geometry import find_pose
from features.local.keypoints import extract_keypoints, seek, unpack_keypoints
from features.local.verification import Match, verify, verify_whole

LEAST_SUPPORT = 2.5


def match_pictures(first: Bytes, second: Bytes) -> Match | None:
    """Of two RGB pictures. The first is the match's query, and the second its image."""
    return match_pixels(Pixels.of_rgb(first), Pixels.of_rgb(second))


def match_pixels(query: Pixels, image: Pixels) -> Match | None:
    sought, stored = seek(query.grey), unpack_keypoints(extract_keypoints(image.grey))
    poses = [find_pose(sought, stored, mirrored) for mirrored in (False, True)]
    for pose in sorted(poses, key=lambda each: -each.support):
        if pose.support >= LEAST_SUPPORT and (match := verify(query, image, pose)):
            return match
    return verify_whole(query, image)
