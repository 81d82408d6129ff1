"""Which part of a picture is wanted, and how far it may be reduced."""

from typing import NamedTuple

from PIL import Image

Box = tuple[float, float, float, float]
PixelBox = tuple[int, int, int, int]
Size = tuple[int, int]

WHOLE: Box = (0, 0, 1, 1)
# A strip longer than 8 times `side` is reduced even if that leaves it narrower than `side`, but
# it stays wide enough for a thumbnail unless it is longer than 256 times `side`.
_LONG, _ENDLESS, _STRIP_WIDTH = 8, 256, 128


class Turn(NamedTuple):
    """What sets a picture upright, and the same as a swap of the axes and two flips."""

    method: Image.Transpose | None = None
    swap: bool = False
    flip_x: bool = False
    flip_y: bool = False


_TURNS = {
    2: Turn(Image.Transpose.FLIP_LEFT_RIGHT, False, True, False),
    3: Turn(Image.Transpose.ROTATE_180, False, True, True),
    4: Turn(Image.Transpose.FLIP_TOP_BOTTOM, False, False, True),
    5: Turn(Image.Transpose.TRANSPOSE, True, False, False),
    6: Turn(Image.Transpose.ROTATE_270, True, True, False),
    7: Turn(Image.Transpose.TRANSVERSE, True, True, True),
    8: Turn(Image.Transpose.ROTATE_90, True, False, True),
}


def turn_of(orientation: int) -> Turn:
    """By EXIF orientation."""
    return _TURNS.get(orientation) or Turn()


class View(NamedTuple):
    side: int
    crop: Box = WHOLE  # as fractions of the upright picture
    embedded: bool = False  # whether its metadata is wanted too

    def box(self, size: Size, orientation: int = 1) -> PixelBox:
        """The crop in the pixels as they are stored: always at least one."""
        if self.crop == WHOLE:
            return 0, 0, *size
        (width, height), (left, top, right, bottom) = size, self.crop
        turn = turn_of(orientation)
        across = (1 - right, 1 - left) if turn.flip_x else (left, right)
        down = (1 - bottom, 1 - top) if turn.flip_y else (top, bottom)
        if turn.swap:
            across, down = down, across
        x, y = min(round(across[0] * width), width - 1), min(round(down[0] * height), height - 1)
        return x, y, max(round(across[1] * width), x + 1), max(round(down[1] * height), y + 1)

    def sides(self, size: Size, orientation: int = 1) -> list[int]:
        """The crop's shorter and longer side."""
        left, top, right, bottom = self.box(size, orientation)
        return sorted((right - left, bottom - top))

    def reduction(self, size: Size, orientation: int = 1) -> int:
        shorter, longer = self.sides(size, orientation)
        strip = min(longer // (self.side * _LONG), shorter // _STRIP_WIDTH)
        return max(shorter // self.side, strip, longer // (self.side * _ENDLESS), 1)
