"""Gabor texture after Manjunath and Ma: the mean and deviation of each filter's magnitude."""

import math

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

ORIENTATIONS = 4
FREQUENCY = 0.3  # cycles a pixel; each coarser scale is the same filter on a picture half the size
RADIUS = 4
STRIDE = 2  # magnitudes vary slowly, so every other row is enough


def _bank() -> NDArray[np.complex64]:
    """(orientations, 9, 9) filters whose half-peak contours touch, with no response to flat grey."""
    half_peak = 2 * math.log(2)
    along = FREQUENCY / (3 * math.sqrt(half_peak))
    across = math.tan(math.pi / (2 * ORIENTATIONS)) * math.sqrt(FREQUENCY**2 / half_peak - along**2)
    y, x = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]
    turned = (x + 1j * y) * np.exp(-1j * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS)[
        :, None, None
    ]
    envelope = np.exp(-2 * np.pi**2 * ((along * turned.real) ** 2 + (across * turned.imag) ** 2))
    envelope /= envelope.sum(axis=(1, 2), keepdims=True)
    bank = envelope * np.exp(2j * np.pi * FREQUENCY * turned.real)
    return np.asarray(bank - envelope * bank.sum(axis=(1, 2), keepdims=True), np.complex64)


BANK = _bank()
_EVEN, _ODD = np.ascontiguousarray(BANK.real), np.ascontiguousarray(BANK.imag)


def magnitudes(grey: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(orientations, rows / STRIDE, columns), with mirrored borders."""
    padded = cv2.copyMakeBorder(grey, RADIUS, RADIUS, RADIUS, RADIUS, cv2.BORDER_REFLECT_101)
    result = np.empty((ORIENTATIONS, grey.shape[0] // STRIDE, grey.shape[1]), np.float32)
    _filter(padded.astype(np.float32), _EVEN, _ODD, result)
    return result


@numba.njit(nogil=True, cache=True, fastmath=True)
def _filter(
    padded: NDArray[np.float32],
    even: NDArray[np.float32],
    odd: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None:
    size = 2 * RADIUS + 1
    for k in range(out.shape[0]):
        for row in range(out.shape[1]):
            top = row * STRIDE
            for x in range(out.shape[2]):
                real = even[k, RADIUS, RADIUS] * padded[top + RADIUS, x + RADIUS]
                imaginary = np.float32(0)
                for tap in range(size * size // 2):
                    i, j = tap // size, tap % size
                    near, far = padded[top + i, x + j], padded[top + size - 1 - i, x + size - 1 - j]
                    real += even[k, i, j] * (near + far)
                    imaginary += odd[k, i, j] * (near - far)
                out[k, row, x] = np.sqrt(real * real + imaginary * imaginary)
