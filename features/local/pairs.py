"""Matching two given pictures, with no index."""

from features.jit import Bytes
from features.local.canvas import Pixels
from features.local.geometry import find_pose
from features.local.keypoints import extract_keypoints, seek, unpack_keypoints
from features.local.verification import Match, verify, verify_whole

LEAST_SUPPORT = 2.5


def match_pictures(first: Bytes, second: Bytes) -> Match | None:
    """Of two RGB pictures. The first is the match's query, and the second its image."""
    return match_pixels(Pixels(first), Pixels(second))


def match_pixels(query: Pixels, image: Pixels) -> Match | None:
    sought, stored = seek(query.grey), unpack_keypoints(extract_keypoints(image.grey))
    poses = [find_pose(sought, stored, mirrored) for mirrored in (False, True)]
    pose = max(poses, key=lambda each: each.support)
    match = verify(query, image, pose) if pose.support >= LEAST_SUPPORT else None
    return match or verify_whole(query, image)
