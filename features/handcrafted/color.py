"""Colour moments (Stricker and Orengo, 1995) and the autocorrelogram (Huang et al., 1997)."""

import numpy as np

from features.jit import Bytes, Floats, Integers, kernel

MOMENT_NAMES = tuple(
    f"{channel}_{moment}"
    for channel in ("hue", "saturation", "value")
    for moment in ("mean", "std")
)

# Hues are measured from green, which puts the jump from +1 to -1 at magenta, the rarest in photos.
_ANGLE = 2 * np.pi * (np.arange(256) / 256 - 1 / 3)
_COSINE, _SINE = np.cos(_ANGLE).astype(np.float32), np.sin(_ANGLE).astype(np.float32)
_FAINT = 0.05  # chroma below which a pixel's hue counts for less and less
_FEW = 0.02  # share of coloured pixels below which the same goes for the whole picture

_HUES = ("red", "orange", "yellow", "lime", "green", "azure", "blue", "purple")
_HUE_BIN = np.digitize((np.arange(256) + 10) % 256, (20, 32, 48, 75, 125, 165, 205)).astype(
    np.uint8
)
_GREYS = 6
COLORS = (
    *(f"grey{shade}" for shade in range(_GREYS)),
    *(
        f"{shade}_{strength}_{hue}"
        for hue in _HUES
        for strength in ("pale", "vivid")
        for shade in ("dark", "mid", "light")
    ),
)
BORDER_NAMES = tuple(f"{color}_border" for color in COLORS)
CORRELOGRAM_NAMES = tuple(f"{color}_coherence" for color in COLORS)


def hsv_moments(hsv: Bytes) -> Floats:
    """The 6 numbers of `MOMENT_NAMES`, each within -1..1."""
    moments = np.empty(len(MOMENT_NAMES), np.float32)
    _moments(hsv.reshape(-1, 3), moments)
    return moments


@kernel
def _moments(pixels: Bytes, out: Floats) -> None:
    """Hue is an angle that grey lacks, so its moments are circular, and skip grey pixels.

    The mean fades to 0 as the hues spread round the circle, where it would say nothing.
    """
    x = y = coloured = 0.0
    for i in range(len(pixels)):
        weight = min(int(pixels[i, 1]) * int(pixels[i, 2]) / (_FAINT * 255 * 255), 1.0)
        x += weight * _COSINE[pixels[i, 0]]
        y += weight * _SINE[pixels[i, 0]]
        coloured += weight
    count, length = coloured + _FEW * len(pixels), np.sqrt(x * x + y * y)
    out[0] = np.arctan2(y, x) / np.pi * length / count
    out[1] = np.sqrt(max(coloured - length, 0) / count)
    for channel in range(1, 3):
        total = squares = 0
        for i in range(len(pixels)):
            total += int(pixels[i, channel])
            squares += int(pixels[i, channel]) * int(pixels[i, channel])
        out[2 * channel] = total / (255 * len(pixels))
        out[2 * channel + 1] = np.sqrt(squares * len(pixels) - total * total) / (255 * len(pixels))


def autocorrelogram(hsv: Bytes) -> Floats:
    """(2, colours), square-rooted: the histogram of borders, and the autocorrelogram at distance 1.

    A border is two neighbours of unlike colours, as in BIC (Stehling, Nascimento and Falcão, 2002).
    """
    result = np.zeros((2, len(COLORS)), np.float32)
    quantized, counts = np.empty(hsv.shape[:2], np.uint8), np.zeros((len(COLORS), 3), np.int32)
    _count_neighbours(hsv, quantized, counts, result)
    return result


@kernel
def _count_neighbours(hsv: Bytes, colors: Bytes, counts: Integers, out: Floats) -> None:
    for y in range(hsv.shape[0]):
        for x in range(hsv.shape[1]):
            saturation, value = hsv[y, x, 1], hsv[y, x, 2]
            tint = (
                6 * _HUE_BIN[hsv[y, x, 0]] + 3 * (saturation > 120) + (value >= 96) + (value >= 176)
            )
            colors[y, x] = value // 43 if (saturation < 36) | (value < 32) else _GREYS + tint
    for y in range(hsv.shape[0] - 1):
        for x in range(hsv.shape[1] - 1):
            color = colors[y, x]
            counts[color, int(color == colors[y + 1, x]) + int(color == colors[y, x + 1])] += 1
    for color in range(len(counts)):
        count = counts[color, 0] + counts[color, 1] + counts[color, 2]
        alike = counts[color, 1] / 2 + counts[color, 2]
        out[0, color] = np.sqrt((count - alike) / colors.size)
        out[1, color] = np.sqrt(alike / (count + 10))  # a few stray pixels are no patch
