"""Fold UTF-8 text, so that afterwards any byte above 127 is part of a word."""

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import (
    Pointer,
    bit_length,
    bytes_within,
    load_eight,
    pointer,
    store_eight,
    trailing_zeros,
)

# An entry of the table that `devtools/fold_table.py` writes: replacement bytes, then these three.
_ENTRY_BYTES, _LENGTH, _FLAGS, _LATIN = 16, 13, 14, 15
_ALONE, _MARK, _KEEP = 1, 2, 4
_GROWTH = 4
_HIGH_BITS = -0x7F7F7F7F7F7F7F80
_SPACE = 32


@inlined
def _decode(data: Pointer, at: int) -> tuple[int, int]:
    """Return a code point and its size. A byte that starts no character reads as U+FFFD."""
    lead, second = np.int64(data[at]), np.int64(data[at + 1]) ^ 0x80
    if 0xC2 <= lead < 0xE0 and second < 64:
        return int((lead & 31) << 6 | second), 2
    size = 8 - bit_length(lead ^ 0xFF)
    if not 3 <= size <= 4:
        return 0xFFFD, 1
    point = lead & (0x7F >> size)
    for following in range(1, size):
        bits = np.int64(data[at + following]) ^ 0x80
        if bits >= 64:
            return 0xFFFD, 1
        point = point << 6 | bits
    return (int(point), size) if 0x800 <= point < 0x110000 else (0xFFFD, 1)


@inlined
def _is_latin(byte: int) -> bool:
    return 97 <= (byte | 32) <= 122


@kernel
def fold(packed: Bytes, padding: int, index: NDArray[np.uint16], entries: Bytes, mark: int) -> Bytes:
    """Return the folded text, with the same `padding` of spaces at its end. The byte `mark` passes through.

    A look-alike becomes its Latin letter only in a word that has one, which leaves real Russian alone.
    """
    at, end, size = 0, len(packed) - padding, 0
    folded = np.empty(_GROWTH * end + padding, np.uint8)
    data, out, table, entry_of = pointer(packed), pointer(folded), pointer(entries), pointer(index)
    # Where this word's first unmapped look-alike is, and up to where look-alikes are known to be Latin.
    suspect, suspect_out, latin_until, alone_end = -1, 0, 0, -1
    while at < end:
        eight = load_eight(data, at)
        if eight & _HIGH_BITS == 0 and suspect < 0:
            while at + 64 <= end and not bytes_within(data, at, 128, 255):
                for ahead in range(0, 64, 8):
                    store_eight(out, size + ahead, load_eight(data, at + ahead))
                at, size = at + 64, size + 64
            eight = load_eight(data, at)
        if eight & 0x80 == 0:
            if suspect >= 0 and _is_latin(eight & 0xFF):
                latin_until, at, size = at, suspect, suspect_out
            else:
                run = min(trailing_zeros(eight & _HIGH_BITS) >> 3, end - at)
                store_eight(out, size, eight)
                at, size = at + run, size + run
            suspect = -1
            continue
        if eight & 0xFF == mark:
            out[size] = mark
            at, size = at + 1, size + 1
            continue
        point, width = _decode(data, at)
        entry = np.int64(entry_of[point]) * _ENTRY_BYTES
        flags, latin = table[entry + _FLAGS], table[entry + _LATIN]
        if suspect < 0 and latin:
            if at < latin_until or (size > 0 and _is_latin(out[size - 1])):
                out[size] = latin
                at, size = at + width, size + 1
                continue
            suspect, suspect_out = at, size
        # A mark belongs to the character before it, even where that stands alone.
        joins = (flags & _MARK != 0) & (size == alone_end)
        size -= joins
        if flags & _KEEP:
            out[size] = _SPACE
            size += flags & _ALONE
            store_eight(out, size, eight)
            size += width
            out[size] = _SPACE
            size += flags & _ALONE
        else:
            store_eight(out, size, load_eight(table, entry))
            store_eight(out, size + 8, load_eight(table, entry + 8))
            size += table[entry + _LENGTH]
        if joins:
            out[size] = _SPACE
            size += 1
        if joins or flags & _ALONE:
            alone_end = size
        if suspect >= 0 and out[size - 1] < 65:
            suspect = -1
        at += width
    for at in range(padding):
        out[size + at] = _SPACE
    return folded[: size + padding]
