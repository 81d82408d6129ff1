"""A camera's JPEG at an eighth of its size: libjpeg's very pixels, in two thirds of its time.

At that size a block is one pixel, its mean. libjpeg still decodes the other 63 coefficients one by
one, where this steps over several at a time. Whatever is unusual or damaged is left to libjpeg.

The kernels check no bounds, so no index may rest on the file's word. Tables are indexed by
`_WINDOW` bits, and coefficients by six. The loops over `out` and `sums` follow their shapes.
The stream's position is checked after each block, which cannot reach past `_PADDING`.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.JpegImagePlugin import zigzag_index

from features.jit import Bytes, Integers, kernel

Tables = NDArray[np.uint16]
_WINDOW = 11  # bits that are looked up at once; larger tables leave the first-level cache
_ENTRIES = 1 << _WINDOW
# A component's tables. Those of the DC and AC codes are each followed by one for the long codes.
_DC, _AC, _SKIPS = 0, 2, 4
_LAST = 128  # in an entry of `_SKIPS`: the block ends with these codes
_PADDING = 4096  # a restart mark and a block of 64 codes of 31 bits take under 300 bytes
_HUFFMAN, _RESTARTS, _SCAN, _END = b"\xff\xc4", b"\xff\xdd", b"\xff\xda", 0xD9
_SEQUENTIAL = (b"\xff\xc0", b"\xff\xc1")
_ROW, _COLUMN = np.divmod(np.argsort(zigzag_index), 8)  # of the coefficients, in the file's order
_HALVES = np.array([0, 29692, 0, -10426, 0, 6967, 0, -5906])  # libjpeg's two-point transform
# A block is kept as two sums for each column of coefficients: its level, and its lean downward.
_SUM, _GAINS = _COLUMN + 8 * (_ROW > 0), np.where(_ROW, _HALVES[_ROW], 1)
_I: Any = np.int64
_U: Any = np.uint64  # as an index, it spares the check for a negative one


def read_eighth(data: bytes, image: Any) -> Bytes | None:
    """RGB, or None. `image` is the same file as Pillow has opened and drafted it."""
    layers = [layer[:3] for layer in image.layer]
    (first, across, down), colours = layers[0], [(2, 1, 1), (3, 1, 1)]
    if first != 1 or layers[1:] != colours or not {across, down} <= {1, 2}:
        return None
    if image.info.get("adobe_transform", 1) != 1:
        return None
    try:
        start, interval, codes = _headers(data)
        halved = across == down == 2  # then a block of colour gives four pixels
        tables = np.array([_tables(*codes[n], not (n and halved)) for n in range(3)])
        steps = np.array([image.quantization[layer[3]] for layer in image.layer])
    except (LookupError, ValueError):
        return None
    weights = np.ascontiguousarray(steps[:, 8 * _ROW + _COLUMN] * _GAINS, np.int32)
    stream = np.empty(len(data) + _PADDING, np.uint8)
    length = _unstuff(np.frombuffer(data, np.uint8, offset=start), stream)
    stream[max(length, 0) :][:_PADDING] = 0
    width, height = image.size
    out = np.empty((-(-height // down) * down, -(-width // across) * across, 3), np.uint8)
    whole = length > 0 and _decode(stream, length, tables, weights, across, down, interval, out)
    return out[:height, :width] if whole else None


def _headers(data: bytes) -> tuple[int, int, list[tuple[bytes, bytes]]]:
    """Where the scan starts, the units between restarts, and each component's DC and AC codes."""
    at, interval, sequential, marker, body = 2, 0, False, b"", b""
    codes = {}
    while marker != _SCAN:
        marker, size = data[at : at + 2], int.from_bytes(data[at + 2 : at + 4])
        if size < 2 or not b"\xff\xc0" <= marker < b"\xff\xff":
            raise ValueError("no segment starts here")
        body, at = data[at + 4 : at + 2 + size], at + 2 + size
        sequential |= marker in _SEQUENTIAL
        if marker == _RESTARTS:
            interval = int.from_bytes(body[:2])
        while marker == _HUFFMAN and body:
            end = 17 + sum(body[1:17])
            codes[body[0]], body = body[1:end], body[end:]
    if not sequential or (body[:1], body[1:7:2], body[7:]) != (b"\3", b"\1\2\3", b"\0\x3f\0"):
        raise ValueError("it is not all in one scan")
    return at, interval, [(codes[pair >> 4], codes[16 + pair % 16]) for pair in body[2:7:2]]


@lru_cache(16)
def _tables(dc: bytes, ac: bytes, skipping: bool) -> Tables:
    """By the next bits: a code's length and 256 times its symbol, or 0.

    `_SKIPS` has the bits of all the codes that fit, and 256 times the coefficients they pass.
    """
    tables = np.zeros((5, _ENTRIES), np.uint16)
    for row, code in ((_DC, dc), (_AC, ac)):
        lengths = np.repeat(np.arange(1, 17), list(code[:16]))
        entries = lengths + 256 * np.frombuffer(code[16:], np.uint8).astype(int)
        if (spans := 1 << 16 - lengths).sum() >= 1 << 16 or max(dc[16:]) > 15:
            raise ValueError("it is no Huffman code")
        spread = np.pad(np.repeat(entries.astype(np.uint16), spans), (0, (1 << 16) - spans.sum()))
        short = spread[:: 1 << 16 - _WINDOW]
        tables[row] = short * (short % 256 <= _WINDOW)
        tables[row + 1, 1:] = spread[1 - _ENTRIES :]  # long codes start with many ones
    windows, used, passed = np.arange(_ENTRIES), np.zeros(_ENTRIES, int), np.zeros(_ENTRIES, int)
    while skipping:
        entry = tables[_AC, windows << np.minimum(used, _WINDOW) & _ENTRIES - 1]
        length, size, zeros = entry & 255, entry >> 8 & 15, entry >> 12
        fits = (length > 0) & (used + length <= _WINDOW) & (passed < 48)
        last = (size == 0) & (zeros < 15)
        used += fits * (length + size + _LAST * last)
        passed += fits * np.where(last, 1, zeros + 1)
        tables[_SKIPS], skipping = used + 256 * passed, bool(fits.any())
    return tables


@kernel
def _unstuff(scan: Bytes, stream: Bytes) -> int:
    """Drop the 0 after each 255. Gives the length, or -1 unless the picture's end follows."""
    at = length = _U(0)
    while at + _U(1) < _U(len(scan)):
        stream[length] = byte = scan[at]
        at += _U(1)
        if byte == 255:
            if scan[at] == 0:
                at += _U(1)
            elif not 0xD0 <= scan[at] <= 0xD7:
                return _I(length) if scan[at] == _END else -1
        length += _U(1)
    return -1


@kernel
def _peek(stream: Bytes, at: int) -> Any:
    """At least 57 bits, from bit `at`. This compiles to one load."""
    word = _U(0)
    for byte in range(8):
        word = word << _U(8) | _U(stream[_U((at >> 3) + byte)])
    return word << _U(at & 7)


@kernel
def _decode(
    stream: Bytes,
    length: int,
    tables: Tables,
    weights: Integers,
    across: int,
    down: int,
    interval: int,
    out: Bytes,
) -> bool:
    """Whether the stream held exactly this picture. A call for each block would be slow.

    A unit is `across` by `down` blocks of luma and two of colour. `place` counts a block's
    coefficients, and passes 64 only in damaged data.
    """
    lumas, columns = across * down, out.shape[1] // across
    sums = np.empty((columns, lumas + 2, 16), np.int32)  # of a row of units: see `_SUM`
    means, flat = np.empty(3, np.int32), sums.ravel()
    at = due = restarts = 0
    for top in range(0, len(out), down):
        for place in range(len(flat)):
            flat[place] = 0
        for column in range(columns):
            if top // down * columns + column == due:
                if due:
                    at = (at + 7) // 8 * 8 + 16
                    if _peek(stream, at - 16) >> _U(48) != 0xFFD0 + restarts % 8:
                        return False
                    restarts += 1
                means[0] = means[1] = means[2] = 0
                due += interval
            for block in range(lumas + 2):
                part, first = _U(max(block + 1 - lumas, 0)), 16 * (column * (lumas + 2) + block)
                word = _peek(stream, at)
                entry = _look_up(tables, part, _DC, word)
                used, place = (entry & 255) + (entry >> 8), 1 if entry else 65
                means[part] += _value(word, entry)
                flat[_U(first)] = means[part] * weights[part, 0]
                while place < 64:
                    # This starts with the same bits as the next word, and is there sooner.
                    ahead, at = word << _U(used) >> _U(64 - _WINDOW), at + used
                    word, skip = _peek(stream, at), _I(tables[part, _SKIPS, ahead])
                    if skip and place + (skip >> 8) <= 64:
                        used, place = skip & 63, place + (skip >> 8)
                        if skip & _LAST:
                            break
                        continue
                    entry = _look_up(tables, part, _AC, word)
                    size, zeros = entry >> 8 & 15, entry >> 12
                    used, place = (entry & 255) + size, place + zeros + 1 if entry else 65
                    if not size and zeros < 15:
                        place = 64 if entry else 65
                        break
                    own = _U(place - 1 & 63)
                    flat[_U(first + _SUM[own])] += _value(word, entry) * weights[part, own]
                at += used
                if place > 64 or at > 8 * length:
                    return False
        _paint(sums, across, top, out)
    return (at + 7) // 8 == length


@kernel
def _look_up(tables: Tables, part: Any, row: int, word: Any) -> Any:
    """With a branch here, numba would count references in every call."""
    long = max(_I(word >> _U(48)) + _ENTRIES - (1 << 16), 0)
    short = tables[part, _U(row), word >> _U(64 - _WINDOW)]
    return _I(short | tables[part, _U(row + 1), _U(long)])


@kernel
def _value(word: Any, entry: int) -> Any:
    """The number that follows a code. Negative ones start with a 0."""
    size = entry >> 8 & 15
    bits = _I(word << _U(entry & 255) >> _U(1) >> _U(63 - size))
    return bits if 2 * bits >= 1 << size else bits + 1 - (1 << size)


@kernel
def _paint(sums: Integers, across: int, top: int, out: Bytes) -> None:
    """A row of units as RGB, rounded as libjpeg rounds."""
    lumas, tints = sums.shape[1] - 2, np.empty((2, 4), np.int32)
    for column in range(len(sums)):
        for part in range(2):
            for half in range(2 if lumas == 4 else 0):
                level = tilt = 0
                for x in range(8):
                    whole, lean = sums[column, lumas + part, x], sums[column, lumas + part, 8 + x]
                    mean = (whole << 15) + (1 - 2 * half) * lean + 4096 >> 13
                    level, tilt = level + (mean << 15) * (x == 0), tilt + mean * _HALVES[x]
                tints[part, 2 * half] = level + tilt + (1 << 19) >> 20
                tints[part, 2 * half + 1] = level - tilt + (1 << 19) >> 20
            if lumas < 4:
                tints[part, 0] = tints[part, 1] = sums[column, lumas + part, 0] + 4 >> 3
        for pixel in range(lumas):
            luma = min(max((sums[column, pixel, 0] + 4 >> 3) + 128, 0), 255)
            blue, red = min(max(tints[0, pixel], -128), 127), min(max(tints[1, pixel], -128), 127)
            y, x = _U(top + (pixel >> across - 1)), _U(column * across + (pixel & across - 1))
            out[y, x, 0] = min(max(luma + (91881 * red + 32768 >> 16), 0), 255)
            out[y, x, 1] = min(max(luma + (32768 - 22554 * blue - 46802 * red >> 16), 0), 255)
            out[y, x, 2] = min(max(luma + (116130 * blue + 32768 >> 16), 0), 255)
