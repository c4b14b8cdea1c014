"""From folded text to token keys. Every constant and rule here is part of the snapshot format.

A word is a run of letters, digits and underscores, or a run of punctuation. Its shape has each digit as 0.
A message's tokens are its words, their shapes, and the pairs of adjacent shapes, counting its start and end.
"""

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Floats, Integers
from stream_nb.kernels.compiling import kernel, step
from stream_nb.kernels.intrinsics import (
    Pointer,
    bit_length,
    bytes_within,
    count_bits,
    keep_alive,
    load_eight,
    mix,
    pick,
    pointer,
    shift_right,
    trailing_zeros,
    wrapping_add,
)

# Text is read in blocks, so this many spaces must follow the last message.
PADDING = 128
# The byte after each message: ASCII's record separator.
END_MARK = 0x1E
# No UTF-8 holds this byte. A word that starts with it names the field that the next words are in.
FIELD_MARK = 0xFF
# Which tokens a message gives: all of them once each, or only letters and digits, without or with repeats.
RICH, DISTINCT_WORDS, ALL_WORDS = 0, 1, 2

# An origin says where a token is written: its word's index, then three bits for its form.
_WORD, _SHAPE, _PAIR, _FIRST, _LAST = range(5)
_NAME_BYTES = 48
_LONGEST_NAME = 3 * _NAME_BYTES + 16
_START, _END = np.frombuffer(b"<start> ", np.uint8), np.frombuffer(b" <end>", np.uint8)
_A, _B, _C, _D = 0x2D358DCCAA6C78A5, 0x4B33A62ED433D4A3, 0x4D5A2DA51DE1AA47, 0x5851F42D4C957F2D
_EVERY_BYTE = 0x0101010101010101
_HIGH_BITS = -0x7F7F7F7F7F7F7F80


@step
def _note_bits(bits: int, base: int, places: Pointer, size: int) -> int:
    """Append the positions of set bits. Writing sixteen at a time, too many, saves mispredicted branches."""
    end = size + count_bits(bits)
    while size < end:
        for ahead in range(16):
            places[size + ahead] = base + trailing_zeros(bits)
            bits &= wrapping_add(bits, -1)
        size += 16
    return int(end)


@step
def _find_words(text: Pointer, size: int, punctuation: bool, starts: Pointer, ends: Pointer) -> int:
    """Note where words start and end. An `END_MARK` has a start and no end."""
    started = ended = letter_before = mark_before = 0
    for at in range(0, size + 1, 64):
        letters = bytes_within(text, at, 97, 122) | bytes_within(text, at, 128, 255)
        letters |= bytes_within(text, at, 48, 57) | bytes_within(text, at, 95, 95)
        marks = bytes_within(text, at, 33, 126) & ~letters if punctuation else 0
        after_letter, after_mark = letters << 1 | letter_before, marks << 1 | mark_before
        breaks = bytes_within(text, at, END_MARK, END_MARK)
        started = _note_bits(letters & ~after_letter | marks & ~after_mark | breaks, at, starts, started)
        ended = _note_bits(after_letter & ~letters | after_mark & ~marks, at, ends, ended)
        letter_before, mark_before = shift_right(letters, 63), shift_right(marks, 63)
    return started


@step
def _shape(eight: int) -> int:
    """Turn each digit among eight bytes into 0."""
    offset = eight ^ (0x30 * _EVERY_BYTE)
    digits = ~(wrapping_add(offset & 0x7F * _EVERY_BYTE, 0x76 * _EVERY_BYTE) | offset) & _HIGH_BITS
    return int(eight & ~(shift_right(digits, 7) * 15))


@step
def _hash(text: Pointer, start: int, end: int, field: int) -> tuple[int, int]:
    """Return the hashes of a word and of its shape."""
    word = shape = field
    while end - start > 16:
        first, second = load_eight(text, start), load_eight(text, start + 8)
        word = mix(first ^ word ^ _A, second ^ _B)
        shape = mix(_shape(first) ^ shape ^ _A, _shape(second) ^ _B)
        start += 16
    size = end - start
    kept = shift_right(-1, -8 * size & 63)
    first = load_eight(text, start) & pick(size > 8, -1, kept)
    second = load_eight(text, start + 8) & pick(size > 8, kept, 0)
    return mix(first ^ word ^ _A, second ^ _B), mix(_shape(first) ^ shape ^ _A, _shape(second) ^ _B)


@step
def _pair(left: int, right: int) -> int:
    return int(mix(left ^ _C, right ^ _D))


@step
def _drop_repeats(
    keys: Pointer, origins: Pointer, first: int, end: int, recent: Pointer, repeats: Pointer, counting: bool
) -> int:
    """Keep each of `keys[first:end]` once. `recent` hashes indices + 1; those of past messages are free."""
    shift = 61 - bit_length(end - first)
    size = first
    for at in range(first, end):
        key = keys[at]
        keys[size], origins[size] = key, origins[at]
        slot = shift_right(mix(key, _D), shift)
        held = pick(recent[slot] > first, recent[slot] - 1, size)
        while keys[held] != key:
            slot = (slot + 1) & shift_right(-1, shift)
            held = pick(recent[slot] > first, recent[slot] - 1, size)
        recent[slot] = held + 1
        size += held == size
        if counting:
            repeats[held] += 1
    return size


@step
def _lower(byte: int) -> int:
    return int(byte | 32 * (np.uint8(byte - 65) < 26))


@kernel
def tokenise(folded: Bytes, rule: int) -> tuple[Integers, Integers, Floats, NDArray[np.int32]]:
    """Return keys, each message's bounds among them, repeats (`ALL_WORDS` only), and a trace for `spell`.

    A key is never zero, and its lowest bit says whether it came from a named field.
    """
    size = len(folded)
    lowered = np.empty(size, np.uint8)
    trace = np.empty(5 * size, np.int32)
    source, text = pointer(folded), pointer(lowered)
    starts, ends, origins = pointer(trace), pointer(trace[size:]), pointer(trace[2 * size :])
    messages = 0
    for at in range(size):
        text[at] = _lower(source[at])
        messages += source[at] == END_MARK
    found = _find_words(text, size - PADDING, rule == RICH, starts, ends)

    all_keys, bounds = np.empty(3 * found, np.int64), np.zeros(messages + 1, np.int64)
    keys, recent = pointer(all_keys), np.zeros(1024, np.int32)
    counting = rule == ALL_WORDS
    repeats = np.zeros(found * counting)
    word = count = 0
    for message in range(messages):
        first, field, flags, previous = count, 0, 2, 0
        while text[starts[word + message]] != END_MARK:
            start = starts[word + message]
            # From here on `starts` and `ends` line up, with the marks left out.
            starts[word] = start
            plain, shape = _hash(text, start, ends[word], field)
            if text[start] == FIELD_MARK:
                named = ends[word] - start > 1
                field = previous = _hash(text, start, ends[word], 0)[0] if named else 0
                flags = 2 + named
            else:
                keys[count], origins[count] = plain & -4 | flags, 8 * word + _WORD
                count += 1
                if rule == RICH:
                    keys[count], origins[count] = shape & -4 | flags, 8 * word + _SHAPE
                    count += shape != plain
                    keys[count] = _pair(previous, shape) & -4 | flags
                    origins[count] = 8 * word + _PAIR + (previous == field)
                    count += 1
                    previous = shape
            word += 1
        if previous != field:
            keys[count], origins[count] = _pair(previous, 0) & -4 | flags, 8 * (word - 1) + _LAST
            count += 1
        if len(recent) < 8 << bit_length(count - first):
            recent = np.zeros(8 << bit_length(count - first), np.int32)
        count = _drop_repeats(keys, origins, first, count, pointer(recent), pointer(repeats), counting)
        bounds[message + 1] = count
    keep_alive((lowered, recent))
    return all_keys[:count], bounds, repeats[:count], trace


@step
def _write(text: Pointer, start: int, end: int, shaped: bool, out: Pointer, size: int) -> int:
    for at in range(start, min(end, start + _NAME_BYTES)):
        byte = _lower(text[at])
        out[size] = _shape(byte) if shaped else byte
        size += 1
    return size


@kernel
def spell(folded: Bytes, trace: NDArray[np.int32], keys: Integers, chosen: Integers) -> Bytes:
    """Write the tokens at the indices `chosen`, each on a line: `free`, `<start> win`, `subject:00 %`."""
    names = np.empty(_LONGEST_NAME * len(chosen), np.uint8)
    text, out, size = pointer(folded), pointer(names), 0
    starts, ends = pointer(trace), pointer(trace[len(folded) :])
    for index in chosen:
        word, form = divmod(np.int64(trace[2 * len(folded) + index]), 8)
        if keys[index] & 1:
            field = word
            while text[starts[field]] != FIELD_MARK:
                field -= 1
            size = _write(text, starts[field] + 1, ends[field], False, out, size) + 1
            out[size - 1] = ord(":")
        if form == _FIRST:
            size = _write(pointer(_START), 0, len(_START), False, out, size)
        if form == _PAIR:
            size = _write(text, starts[word - 1], ends[word - 1], True, out, size) + 1
            out[size - 1] = ord(" ")
        size = _write(text, starts[word], ends[word], form != _WORD, out, size)
        if form == _LAST:
            size = _write(pointer(_END), 0, len(_END), False, out, size)
        out[size] = ord("\n")
        size += 1
    return names[:size]
