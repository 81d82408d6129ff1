"""Whether one of two files can be deleted with nothing lost, and which."""

import copy
from collections.abc import Iterator
from functools import cached_property
from itertools import zip_longest

import numpy as np
from PIL import Image

from features.compare.detail import Copy, made_from, more_detailed
from features.compare.jpeg import read_quantisation
from features.compare.marks import has_faint_marks
from features.compare.pixels import (
    Pixels,
    is_print,
    is_sparse,
    same_opacity,
    same_pixels,
    same_shape,
)
from features.compare.records import Record, other_moment, read_records
from features.compare.verdict import UNRELATED, Verdict
from features.image.decode import Picture, decode, decode_frames

SIDE = 3200  # a picture whose shorter side is under twice this is read at its full size
MIN_PRINT_SCALE, MIN_SPARSE_SCALE = 0.45, 0.24  # what is shrunk further proves nothing
# These formats smooth a JPEG's zeros into small values, which look like detail.
WEB_FORMATS, WEB_MARGIN = ("image/webp", "image/avif"), 0.2
PALETTE = 256
RESAVING_ERROR = 0.7  # in grey levels: a JPEG hardly changes when saved again with its own steps
PROFILE = b"ICC_PROFILE\0"  # begins its segments in a JPEG
TORN_LINES = 32  # the blocks just before the end of a file that was cut short


class File:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        self.data, self.max_pixels = data, max_pixels
        picture = decode(data, side=SIDE, max_pixels=max_pixels, embedded=True)
        self.pixels, self.traits, self.embedded = picture.pixels, picture.traits, picture.embedded
        self.shape, self.media_type = (picture.height, picture.width), picture.media_type
        self.opacity, self.quantisation = picture.opacity, read_quantisation(data)

    @cached_property
    def records(self) -> set[Record]:
        return read_records(self.data, self.embedded)

    @cached_property
    def intact_share(self) -> float:
        """How far down the picture is whole. A decoder fills the rest with one line."""
        if not self.traits.damaged:
            return 1
        lines = self.pixels[::-1]
        filled = next((n for n, it in enumerate(lines) if np.ptp([it, lines[0]], 0).max() > 1), 0)
        return max(1 - (filled + TORN_LINES) / len(lines), 0.25)

    def frames(self) -> Iterator[Picture]:
        return decode_frames(self.data, side=SIDE, max_pixels=self.max_pixels)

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
    better = _better_pixels(*_at_first_difference(first, second))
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
    if _has_own_marks(other, kept):
        return Verdict(False, 0, ("changed",))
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
    scale = small.shape[1] / large.shape[1]
    if scale < MIN_SPARSE_SCALE and is_sparse(small.pixels):
        return False
    if scale < MIN_PRINT_SCALE and is_print(small.pixels):
        return False
    if small.traits.frames == 1:
        share = min(first.intact_share, second.intact_share)
        return _same_frame(large, small, *_upper_parts(large.pixels, small.pixels, share))
    return all(
        one and other and _same_frame(large, small, one.pixels, other.pixels)
        for one, other in zip_longest(large.frames(), small.frames())
    )


def _same_frame(large: File, small: File, one: Pixels, other: Pixels) -> bool:
    if large.shape == small.shape and one.shape != other.shape:  # pages of several sizes
        return False
    if one.shape == other.shape and _unexplained(large, small, one, other):
        return False
    if same_pixels(one, other, small.quantisation):
        return True
    # An enlargement of sharp print is imitated better by enlarging than by shrinking it again.
    enlarged = one.shape != other.shape and made_from(small.copy(), large.copy()) > 0
    return enlarged and same_pixels(other, one, large.quantisation)


def _unexplained(first: File, second: File, one: Pixels, other: Pixels) -> bool:
    """Whether frames of one size differ although their encodings give no cause for it.

    Two exposures from a tripod differ by noise alone, and two masks by one grey level.
    """
    if first.traits.lossless and second.traits.lossless:
        return _has_palette(first) == _has_palette(second) and not np.array_equal(one, other)
    if first.quantisation and first.quantisation == second.quantisation:
        greys = (np.asarray(Image.fromarray(each).convert("L"), np.int16) for each in (one, other))
        return bool(np.abs(np.subtract(*greys)).mean() > RESAVING_ERROR)
    return False


def _has_own_marks(file: File, kept: File) -> bool:
    """Whether it has additions that are faint, or too fine to show at the size of the other."""
    if file.traits.damaged or kept.traits.damaged or _equal(file, kept):
        return False
    steps = file.quantisation if file.pixels.shape[:2] == file.shape else None
    if has_faint_marks(file.pixels, kept.pixels, steps):
        return True
    if file.pixels.size <= kept.pixels.size:
        return False
    # It may have been enlarged from a poorer copy, for which it stands in when it is shrunk again.
    shrunk = Image.fromarray(file.pixels).resize(kept.pixels.shape[1::-1], Image.Resampling.LANCZOS)
    sources = kept.pixels, np.asarray(shrunk)
    return not any(same_pixels(each, file.pixels, file.quantisation) for each in sources)


def _at_first_difference(first: File, second: File) -> tuple[File, File]:
    """A cover that two documents share says nothing of the quality of their other pages."""
    if first.traits.frames > 1 and _equal(first, second):
        for one, other in zip(first.frames(), second.frames(), strict=True):
            if not np.array_equal(one.pixels, other.pixels):
                first, second = copy.copy(first), copy.copy(second)
                first.pixels, second.pixels = one.pixels, other.pixels
                break
    return first, second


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
        "transparency": _alone_transparent(file, other),
        "metadata": not file.records <= other.records,
        "incomplete": traits.damaged and file.shape > other.shape,  # yet it has the finer detail
    }
    return tuple(word for word, holds in found.items() if holds)


def _alone_transparent(file: File, other: File) -> bool:
    """On their backdrop, a white fill and a hole look the same."""
    frames = zip(file.frames(), other.frames(), strict=True)
    for one, its in frames if file.traits.frames > 1 else [(file, other)]:
        if one.opacity is not None and not same_opacity(one.opacity, its.opacity):
            return True
    return False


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
