"""The finest texture: how often each small Gabor filter stands out, in grey and in colour."""

from itertools import product

import numpy as np

from features.handcrafted.patches import cut_patches, signed_means
from features.handcrafted.planes import BORDER, Planes
from features.jit import Bytes, Floats

_SIDE, _STEP = 4, 3
_PHASES = (("light_line", "dark_line"), ("edge", "opposite_edge"))
_FREQUENCIES = {"coarse": 0.2, "fine": 0.4}  # in cycles a pixel
# Mixtures of red, green and blue: a change of lightness, together with one of tint.
_TINTS = {
    name: np.add(1 / 3, tint)
    for name, tint in (
        ("red", (2, -2, 0)),
        ("green", (-2, 2, 0)),
        ("yellow", (1, 1, -2)),
        ("blue", (-1, -1, 2)),
    )
}
_GREY = list(product(_FREQUENCIES, range(0, 1800, 225), range(2)))
_COLOUR = list(product(_TINTS, range(0, 1800, 450), range(2)))
GREY_NAMES, COLOUR_NAMES = (
    tuple(f"{kind}_{name}_{tenths // 10}" for kind, tenths, i in bank for name in _PHASES[i])
    for bank in (_GREY, _COLOUR)
)


def _gabor(frequency: float, tenths: int, phase: int) -> Floats:
    """With no answer to flat grey, and a gain that makes up for photos' falling spectrum."""
    y, x = np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2
    angle, envelope = np.radians(tenths / 10), np.exp(-6 * (x * x + y * y) / _SIDE**2)
    along = x * np.cos(angle) + y * np.sin(angle)
    taps = envelope * np.cos(2 * np.pi * (frequency * along + phase / 4))
    taps -= envelope * taps.sum() / envelope.sum()
    return np.asarray(frequency * taps.ravel() / np.linalg.norm(taps))


_GREY_BANK = np.array([_gabor(_FREQUENCIES[kind], *rest) for kind, *rest in _GREY], np.float32)
_COLOUR_BANK = np.array([np.kron(_TINTS[k], _gabor(0.25, *rest)) for k, *rest in _COLOUR], "f4")


def histograms(planes: Planes) -> tuple[Floats, Floats]:
    """The numbers of `GREY_NAMES` and of `COLOUR_NAMES`."""
    inside = slice(BORDER, -BORDER)
    grey, rgb = planes.pyramid[0][None, inside, inside], planes.rgb[inside, inside]
    return _code(grey, _GREY_BANK), _code(rgb.transpose(2, 0, 1), _COLOUR_BANK)


def _code(maps: Floats | Bytes, bank: Floats) -> Floats:
    patches = cut_patches(np.ascontiguousarray(maps, np.float32), _SIDE, _STEP, True, 800.0)
    return np.asarray(np.sqrt(signed_means(bank @ patches).ravel()))
