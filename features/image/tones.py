"""The values that stand for black and white in a picture of more than eight bits.

Cameras store 12 bits in 16 without saying so, and measurements have any range at all. Hot pixels,
and the filler around a map or a mosaic, say nothing about that range.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_WHITES = (255.0, 1023.0, 4095.0, 16383.0, 65535.0)
_SAMPLE_SIDE = 256


def tone_range(
    values: NDArray[Any],
    alpha: NDArray[Any] | None = None,
    filler: float | None = None,
    developed: bool = False,
) -> tuple[float, float]:
    """The smallest usual range that holds the content and shows it, or else the content's own.

    `values` is (h, w, channels). A `developed` picture, one with a colour profile, may be as
    pale as its maker likes.
    """
    low, high = _content(values, alpha, filler)
    whites = (1.0, *_WHITES) if values.dtype.kind == "f" else _WHITES
    # Resampling and sharpening make floats overshoot a little.
    slack = 0.05 if values.dtype.kind == "f" else 0
    white = next((white for white in whites if high <= white * (1 + slack)), None)
    if white and low >= -slack * white:
        pale = developed and white in (1, 65535) and high > white / 4
        if pale or low == high or high - low >= white / 8:
            return 0, white
    return low, high if high > low else low + max(abs(low), 1)


def _content(
    values: NDArray[Any], alpha: NDArray[Any] | None, filler: float | None
) -> tuple[float, float]:
    height, width = values.shape[:2]
    rows = np.arange(0, height, -(-height // _SAMPLE_SIDE))
    columns = np.arange(0, width, -(-width // _SAMPLE_SIDE))
    # Each sampled pixel with its eight neighbours, whose median has no hot pixel, row or column.
    near_rows, near_columns = (
        np.abs(at[:, None] + (-1, 0, 1)).clip(max=end - 1).ravel()
        for at, end in ((rows, height), (columns, width))
    )
    with np.errstate(over="ignore"):
        around = values[near_rows].take(near_columns, 1).astype(np.float32)
    around = np.ascontiguousarray(around)
    sample = around[1::3, 1::3].copy()
    around[np.isnan(around)] = np.inf
    smooth = cv2.medianBlur(around, 3).reshape(around.shape)[1::3, 1::3]
    valid = np.isfinite(sample)
    if filler is not None:
        valid &= sample != np.float32(filler)
    if alpha is not None:
        valid &= alpha[rows][:, columns, None] > 0
    if not valid.any():
        return 0, 0
    kept = (
        valid & np.isfinite(smooth) & (smooth != np.float32(np.nan if filler is None else filler))
    )
    ordered = np.sort(smooth[kept]).astype(float)
    if min(height, width) < 8 or not len(ordered) or ordered[0] == ordered[-1]:
        return float(sample[valid].min()), float(sample[valid].max())  # specks are all there is
    ordered = _without_filler(ordered)
    low, high = ordered[[len(ordered) // 100, -1 - len(ordered) // 100]]
    if high - low < (ordered[-1] - ordered[0]) / 16:
        # Nearly all would be one grey. That is right for a few cells on a ground of mere noise,
        # and wrong for a dim scene with a glint in it.
        inside = kept & (low <= smooth) & (smooth <= high)
        noise = np.abs(sample[inside] - smooth[inside])
        if high - low > 8 * np.quantile(noise, 0.75) and _is_varied(ordered, low, high):
            return float(low), float(high)
    return float(ordered[0]), float(ordered[-1])


def _without_filler(ordered: NDArray[np.float64]) -> NDArray[np.float64]:
    """Drop the lowest value, the highest, or both, where it lies far from a varied rest."""
    start, stop = ordered.searchsorted(ordered[0], "right"), ordered.searchsorted(ordered[-1])
    if start >= stop or not _is_varied(ordered, low := ordered[start], high := ordered[stop - 1]):
        return ordered
    far = 2 * (high - low)
    start = start if low - ordered[0] > far else 0
    return ordered[start : stop if ordered[-1] - high > far else None]


def _is_varied(ordered: NDArray[np.float64], low: float, high: float) -> bool:
    """Whether a range holds more than the few flat tones of a drawing or a mask."""
    part = ordered[ordered.searchsorted(low) : ordered.searchsorted(high, "right")]
    return bool(np.count_nonzero(np.diff(part)) >= 16)
