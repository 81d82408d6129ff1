"""Whether one of two files can be deleted with nothing lost, and which."""

from functools import cached_property
from itertools import zip_longest

import numpy as np
from PIL import Image

from features.compare.detail import Copy, made_from, more_detailed
from features.compare.jpeg import read_quantisation
from features.compare.pixels import Pixels, is_sparse, same_pixels, same_shape
from features.compare.records import other_moment, read_records
from features.compare.verdict import UNRELATED, Verdict
from features.image.decode import decode, decode_frames

SIDE = 3200  # a picture whose shorter side is under twice this is read at its full size
MIN_SPARSE_SCALE = 0.24  # print that is shrunk further proves nothing
# These formats smooth a JPEG's zeros into small values, which look like detail.
WEB_FORMATS, WEB_MARGIN = ("image/webp", "image/avif"), 0.2
PALETTE = 256
PROFILE = b"ICC_PROFILE\0"  # begins its segments in a JPEG
TORN_LINES = 32  # the blocks just before the end of a file that was cut short


class File:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        self.data, self.max_pixels = data, max_pixels
        picture = decode(data, side=SIDE, max_pixels=max_pixels)
        self.pixels, self.traits = picture.pixels, picture.traits
        self.shape, self.media_type = (picture.height, picture.width), picture.media_type
        self.quantisation = read_quantisation(data)
        self.records = read_records(data)

    @cached_property
    def intact_share(self) -> float:
        """How far down the picture is whole. A decoder fills the rest with one colour."""
        if not self.traits.damaged:
            return 1
        edge = self.pixels[::-1, -1].astype(int)
        filled = int(np.argmax(np.abs(edge - edge[0]).max(axis=1) > 1))
        return max(1 - (filled + TORN_LINES) / len(edge), 0.25)

    def copy(self) -> Copy:
        return Copy(Image.fromarray(self.pixels).convert("L"), self.quantisation)


def compare_files(first: File, second: File) -> Verdict | None:
    """None if they are single pictures that differ visibly: one may still be an edit."""
    if first.traits.frames != second.traits.frames:
        return UNRELATED
    if not _same_frames(first, second):
        return UNRELATED if first.traits.frames > 1 else _without_profile(first, second)
    if other_moment(first.records, second.records):
        return Verdict(False, 0, ("changed",))
    better = _better_pixels(first, second)
    only_first, only_second = _only_in(first, second), _only_in(second, first)
    if not better:
        # Of equal pixels, the smaller file is the source: decoding a JPEG to PNG adds nothing.
        alike = first.media_type == second.media_type and _equal(first, second)
        by_size = 0 if alike else int(np.sign(len(second.data) - len(first.data)))
        better = int(np.sign(len(only_first) - len(only_second))) or by_size
    # With neither better, either may be the one to go.
    if lost := (only_second * (better >= 0) or only_first * (better <= 0)):
        return Verdict(False, better, lost)
    kept, other = (first, second) if better >= 0 else (second, first)
    return Verdict(True, better, (_how_it_differs(other, kept),))


def _without_profile(first: File, second: File) -> Verdict | None:
    """A copy that lost the JPEG's colour profile has its numbers, and shows them wrongly."""
    for sign, tagged, plain in ((1, first, second), (-1, second, first)):
        if tagged.quantisation and PROFILE in tagged.data and PROFILE not in plain.data:
            untagged = File(tagged.data.replace(PROFILE, bytes(len(PROFILE))), tagged.max_pixels)
            if (found := compare_files(untagged, plain)) and found.safe and found.better >= 0:
                return found._replace(better=sign)
    return None


def _same_frames(first: File, second: File) -> bool:
    if not same_shape(first.shape, second.shape):
        return False
    small, large = sorted((first, second), key=lambda file: (file.pixels.size, len(file.data)))
    if small.shape[1] < MIN_SPARSE_SCALE * large.shape[1] and is_sparse(small.pixels):
        return False
    if small.traits.frames == 1:
        share = min(first.intact_share, second.intact_share)
        return _same_frame(large, small, *_upper_parts(large.pixels, small.pixels, share))
    frames = (decode_frames(f.data, side=SIDE, max_pixels=f.max_pixels) for f in (large, small))
    return all(
        one and other and _same_frame(large, small, one.pixels, other.pixels)
        for one, other in zip_longest(*frames)
    )


def _same_frame(large: File, small: File, one: Pixels, other: Pixels) -> bool:
    if large.shape == small.shape and one.shape != other.shape:  # pages of several sizes
        return False
    if same_pixels(one, other, small.quantisation):
        return True
    # An enlargement of sharp print is imitated better by enlarging than by shrinking it again.
    enlarged = one.shape != other.shape and made_from(small.copy(), large.copy()) > 0
    return enlarged and same_pixels(other, one, large.quantisation)


def _upper_parts(large: Pixels, small: Pixels, share: float) -> tuple[Pixels, Pixels]:
    lines = round(len(small) * share)
    return large[: round(lines * len(large) / len(small))], small[:lines]


def _better_pixels(first: File, second: File) -> int:
    if first.traits.damaged or second.traits.damaged:
        longer = np.sign(first.intact_share - second.intact_share)
        return int(longer or np.sign(len(first.data) - len(second.data)))
    if _equal(first, second):
        return 0
    one, other = first.copy(), second.copy()
    if found := made_from(one, other):
        return found
    if first.shape != second.shape:
        return more_detailed(one.grey, other.grey) or (1 if first.shape > second.shape else -1)
    if by_colours := _has_palette(second) - _has_palette(first):  # dithering looks like detail
        return by_colours
    for sign, jpeg, web in ((1, first, second), (-1, second, first)):
        if jpeg.quantisation and web.media_type in WEB_FORMATS and not web.traits.lossless:
            return more_detailed(one.grey, other.grey, WEB_MARGIN) or sign
    lossless = first.traits.lossless - second.traits.lossless
    if lossless and not (first.quantisation or second.quantisation):
        return lossless
    return more_detailed(one.grey, other.grey) or lossless


def _only_in(file: File, other: File) -> tuple[str, ...]:
    """What deleting `file` would lose, although `other` shows the same."""
    traits = file.traits
    # Deep samples are scaled to 8 bits for the comparison, which proves nothing of the rest.
    deep = traits.bits > 8 and (traits.lossless or traits.bits > other.traits.bits)
    found = {
        "raw": traits.raw,
        "layers": traits.layers,
        "depth": deep and not traits.raw,
        "transparency": traits.alpha and not other.traits.alpha,
        "metadata": not file.records <= other.records,
        "incomplete": traits.damaged and file.shape > other.shape,  # yet it has the finer detail
    }
    return tuple(word for word, holds in found.items() if holds)


def _how_it_differs(file: File, kept: File) -> str:
    if file.traits.damaged:
        return "incomplete"
    if file.shape == kept.shape:
        return "resaved"
    return "smaller" if file.shape < kept.shape else "enlarged"


def _equal(first: File, second: File) -> bool:
    return np.array_equal(first.pixels, second.pixels)


def _has_palette(file: File) -> bool:
    return file.traits.lossless and Image.fromarray(file.pixels).getcolors(PALETTE) is not None
