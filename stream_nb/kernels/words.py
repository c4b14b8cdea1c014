"""From folded text to token keys. Every constant and rule here is part of the snapshot format.

A word is a run of letters, digits and underscores, or a run of punctuation. Its shape has each digit as 0.
A message's tokens are its words, their shapes, and the pairs of adjacent shapes, counting its start and end.
One mode adds the 4-grams of the first words: any four bytes in a row of a shape with a space on both sides.
"""

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Floats, Integers
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import (
    Pointer,
    bit_length,
    bytes_within,
    count_bits,
    keep_alive,
    load_eight,
    mix,
    pointer,
    shift_right,
    trailing_zeros,
    wrapping_add,
    wrapping_multiply,
)

# Text is read in blocks, so this many spaces must follow the last message.
PADDING = 128
# The byte after each message: ASCII's record separator.
END_MARK = 0x1E
# No UTF-8 holds this byte. A word that starts with it names the field that the next words are in.
FIELD_MARK = 0xFF
# Which tokens a message gives: words, shapes and pairs once each, without or with 4-grams, or only the words
# of letters and digits, without or with repeats.
WORDS_SHAPES_PAIRS, WITH_GRAMS, DISTINCT_WORDS, ALL_WORDS = range(4)
# 4-grams come from this much of a message. Four times as much was no more accurate.
_GRAM_BYTES = 256

# An origin says where a token is written: its word's index, then two bits for its form. A pair belongs to
# its second word, but for the last pair, which ends the message. A 4-gram has its word's origin.
WORD, SHAPE, PAIR, LAST_PAIR = range(4)
# A key's two lowest bits. In a 4-gram's, both are clear.
_BODY, _NAMED = 2, 3
_NAME_BYTES = 48
_LONGEST_NAME = 3 * _NAME_BYTES + 16
_START, _END = np.frombuffer(b"<start> ", np.uint8), np.frombuffer(b" <end>", np.uint8)
_A, _B, _C = 0x2D358DCCAA6C78A5, 0x4B33A62ED433D4A3, 0x4D5A2DA51DE1AA47
_BEFORE, _AFTER = 0x5851F42D4C957F2C, 0x14057B7EF767814C
# For each size of word up to sixteen bytes, two masks that keep just those bytes.
_KEPT = (np.tri(17, 16, -1, np.uint8) * 255).view(np.int64).ravel()
# The bits of a key that tell it from the others in its message. Above them is the message's number.
_UNSTAMPED = (1 << 44) - 1


@inlined
def _note_bits(bits: int, base: int, places: Pointer, size: int) -> int:
    """Append the positions of set bits. Writing sixteen at a time, too many, saves mispredicted branches."""
    end = size + count_bits(bits)
    while size < end:
        for ahead in range(16):
            places[size + ahead] = base + trailing_zeros(bits)
            bits &= wrapping_add(bits, -1)
        size += 16
    return int(end)


@inlined
def _take_word(bits: int, starting: int, started: int) -> tuple[int, int]:
    """Return the number of the word that holds the lowest set bit, and the other bits."""
    below = wrapping_add(bits, -1)
    return started - 1 + count_bits(starting & (below ^ bits)), bits & below


@inlined
def _find_words(
    text: Pointer, size: int, rich: bool, starts: Pointer, ends: Pointer, signs: Pointer, numbered: Pointer
) -> tuple[int, int, int]:
    """Note where words start and end, which are marks, and which have a digit. Return how many of each."""
    started = ended = signed = noted = letter_before = other_before = break_before = 0
    latest = -1
    for at in range(0, size + 1, 64):
        letters = bytes_within(text, at, 97, 122) | bytes_within(text, at, 128, 255)
        digits = bytes_within(text, at, 48, 57)
        letters |= digits | bytes_within(text, at, 95, 95)
        others = bytes_within(text, at, 33, 126) & ~letters if rich else 0
        breaks = bytes_within(text, at, END_MARK, END_MARK)
        after_letter, after_other = letters << 1 | letter_before, others << 1 | other_before
        starting = letters & ~after_letter | others & ~after_other | breaks
        marks = starting & (breaks | bytes_within(text, at, FIELD_MARK, FIELD_MARK))
        while marks:
            signs[signed], marks = _take_word(marks, starting, started)
            signed += 1
        digits &= ~(digits << 1)
        while digits:
            numbered[noted], digits = _take_word(digits, starting, started)
            latest, noted = numbered[noted], noted + (numbered[noted] != latest)
        started = _note_bits(starting, at, starts, started)
        ending = after_letter & ~letters | after_other & ~others | breaks << 1 | break_before
        ended = _note_bits(ending, at, ends, ended)
        letter_before, other_before = shift_right(letters, 63), shift_right(others, 63)
        break_before = shift_right(breaks, 63)
    return started, signed, noted


@inlined
def _lower(byte: int) -> int:
    return int(np.uint8(byte | 32 * (np.uint8(byte - 65) < 26)))


@inlined
def _shape(byte: int) -> int:
    return int(np.uint8(48 if np.uint8(byte - 48) < 10 else byte))


@inlined
def _hash(text: Pointer, start: int, end: int) -> int:
    """The two lowest bits are left clear for flags."""
    state = _A
    while end - start > 16:
        state = mix(load_eight(text, start) ^ state, load_eight(text, start + 8) ^ _B) ^ _A
        start += 16
    first, second = pointer(_KEPT)[2 * (end - start)], pointer(_KEPT)[2 * (end - start) + 1]
    return int(mix(load_eight(text, start) & first ^ state, load_eight(text, start + 8) & second ^ _B) & -4)


@inlined
def _remember(key: int, recent: Pointer, stamp: int, seed: int, shift: int) -> tuple[bool, int]:
    """Put a key in a hash set whose other stamps are free slots. Return whether it is new, and its slot."""
    stamped, slot = key & _UNSTAMPED | stamp, shift_right(wrapping_multiply(key, seed), shift)
    # The difference is zero for this key, and below the stamp for another key of this message.
    while np.uint64((recent[slot] ^ stamped) - 1) < np.uint64(_UNSTAMPED):
        slot = (slot + 1) & shift_right(-1, shift)
    fresh, recent[slot] = recent[slot] != stamped, stamped
    return fresh, slot


@inlined
def _is_letter(byte: int) -> bool:
    return bool((byte >= 128) | (np.uint8(byte - 97) < 26) | (np.uint8(byte - 48) < 10) | (byte == 95))


@inlined
def _add_grams(
    text: Pointer,
    spans: tuple[Pointer, Pointer, int, int],
    seen: tuple[Pointer, int, int, int],
    keys: Pointer,
    origins: Pointer,
    count: int,
) -> int:
    """Append the 4-grams of a range of shapes, and return the new count. `seen` is as for `_remember`."""
    (starts, ends, first, end), left = spans, _GRAM_BYTES
    for word in range(first, end):
        start, size = starts[word], ends[word] - starts[word]
        window = 32 << 8 | np.int64(text[start])
        for at in range(1, min(size + 1, left) * _is_letter(text[start])):
            window = (window << 8 | (np.int64(text[start + at]) if at < size else 32)) & 0xFFFFFFFF
            keys[count], origins[count] = mix(window ^ _C, _B) & -8 | 4, 4 * word + WORD
            count += at > 1 and _remember(keys[count], *seen)[0]
        left -= size + 1
        if left <= 0:
            break
    return count


@inlined
def _copy(source: Pointer, size: int, target: Pointer) -> None:
    for at in range(size):
        target[at] = source[at]


@kernel
def tokenise(
    folded: Bytes, mode: int, seed: int, traced: bool
) -> tuple[Integers, Integers, Floats, NDArray[np.int32]]:
    """Return keys, each message's bounds among them, repeats (`ALL_WORDS` only), and a trace.

    The trace is empty unless `traced`. It has each key's origin, then where each word starts, then where each
    ends.

    A key is never zero, and its lowest bit says whether it came from a named field. A message's 4-grams come
    last. The odd, random `seed` changes no result: it keeps anyone from writing words that collide while
    repeats are being dropped.
    """
    size = len(folded)
    lowered, shaped = np.empty(size, np.uint8), np.empty(size, np.uint8)
    scratch = np.empty(7 * size, np.int32)
    source, text, shapes = pointer(folded), pointer(lowered), pointer(shaped)
    starts, ends, origins = pointer(scratch), pointer(scratch[size:]), pointer(scratch[2 * size :])
    signs, numbered = pointer(scratch[5 * size :]), pointer(scratch[6 * size :])
    # As one loop, these would not be vectorised.
    for at in range(size):
        text[at] = _lower(source[at])
    for at in range(size):
        shapes[at] = _shape(text[at])
    rich, grams = mode <= WITH_GRAMS, mode == WITH_GRAMS
    words, marks, noted = _find_words(text, size - PADDING, rich, starts, ends, signs, numbered)
    all_hashes = np.empty(2 * words, np.int64)
    all_keys = np.empty(3 * words + grams * min(size, _GRAM_BYTES * marks), np.int64)
    hashes, keys = pointer(all_hashes), pointer(all_keys)
    for word in range(words):
        hashes[2 * word] = hashes[2 * word + 1] = _hash(text, starts[word], ends[word])
    for note in range(noted):
        hashes[2 * numbered[note] + 1] = _hash(shapes, starts[numbered[note]], ends[numbered[note]])

    bounds, repeats = np.zeros(marks + 1, np.int64), np.zeros(words * (mode == ALL_WORDS))
    room = np.zeros(0, np.int64)
    first = count = messages = sign = note = 0
    while sign < marks:
        last = sign
        while text[starts[signs[last]]] != END_MARK:
            last += 1
        # A set this sparse seldom has to probe, and for most messages it fits the first-level cache.
        length = bit_length(signs[last] - first + grams * _GRAM_BYTES // 4)
        bits = max(length + 3, min(length + 5, 12))
        if len(room) < 1 + (mode == ALL_WORDS) << bits:
            room = np.zeros(1 + (mode == ALL_WORDS) << bits, np.int64)
        recent, stamp, shift, field = pointer(room), (messages + 1) * (_UNSTAMPED + 1), 64 - bits, _BODY
        for mark in range(sign, last + 1):
            end = signs[mark]
            if rich:
                previous = _BEFORE
                for word in range(first, end):
                    plain, shape = hashes[2 * word], hashes[2 * word + 1]
                    keys[count], origins[count] = plain ^ field, 4 * word + WORD
                    count += _remember(plain ^ field, recent, stamp, seed, shift)[0]
                    pair, previous = wrapping_multiply(previous, _C) ^ shape ^ field, shape
                    keys[count], origins[count] = pair, 4 * word + PAIR
                    count += _remember(pair, recent, stamp, seed, shift)[0]
                # In a loop of their own, shapes cost no mispredicted branch. A field's name has none.
                while note < noted and numbered[note] < end:
                    word, note = numbered[note], note + 1
                    if word >= first:
                        keys[count], origins[count] = hashes[2 * word + 1] ^ field, 4 * word + SHAPE
                        count += _remember(keys[count], recent, stamp, seed, shift)[0]
                if first < end and field == _BODY:
                    pair = wrapping_multiply(previous, _C) ^ _AFTER ^ field
                    keys[count], origins[count] = pair, 4 * (end - 1) + LAST_PAIR
                    count += _remember(pair, recent, stamp, seed, shift)[0]
                if grams and mark == last:
                    seen = (recent, stamp, seed, shift)
                    count = _add_grams(shapes, (starts, ends, first, end), seen, keys, origins, count)
            else:
                for word in range(first, end):
                    keys[count], origins[count] = hashes[2 * word] ^ field, 4 * word + WORD
                    fresh, slot = _remember(keys[count], recent, stamp, seed, shift)
                    if mode == ALL_WORDS:
                        # The upper half of the set says where each of its keys was put.
                        recent[slot + (1 << bits)] = count if fresh else recent[slot + (1 << bits)]
                        repeats[recent[slot + (1 << bits)]] += 1
                    count += fresh
            named = ends[end] - starts[end] > 1
            first, field = end + 1, wrapping_multiply(hashes[2 * end], _B) | _NAMED if named else _BODY
        sign, messages = last + 1, messages + 1
        bounds[messages] = count
    # A batch holds the tokens of all its pieces at once, so the trace is copied out of its far larger room.
    trace = np.empty((count + 2 * words) * traced, np.int32)
    if traced:
        _copy(origins, count, pointer(trace))
        _copy(starts, words, pointer(trace[count:]))
        _copy(ends, words, pointer(trace[count + words :]))
    keep_alive((lowered, shaped, scratch, all_hashes, room))
    return all_keys[:count], bounds[: messages + 1], repeats[:count], trace


@inlined
def _write(text: Pointer, start: int, end: int, shaped: bool, out: Pointer, size: int) -> int:
    for at in range(start, min(end, start + _NAME_BYTES)):
        byte = _lower(text[at])
        out[size] = _shape(byte) if shaped else byte
        size += 1
    return size


@kernel
def spell(folded: Bytes, spans: NDArray[np.int32], origins: NDArray[np.int32], keys: Integers) -> Bytes:
    """Write the tokens that have these origins and keys, each on a line: `<start> win`, `subject:00 %`.

    `spans` is a trace without its origins.
    """
    names = np.empty(_LONGEST_NAME * len(origins), np.uint8)
    text, out, size = pointer(folded), pointer(names), 0
    starts, ends = pointer(spans), pointer(spans[len(spans) // 2 :])
    for index in range(len(origins)):
        word, form = divmod(np.int64(origins[index]), 4)
        if keys[index] & 1:
            field = word
            while text[starts[field]] != FIELD_MARK:
                field -= 1
            size = _write(text, starts[field] + 1, ends[field], False, out, size) + 1
            out[size - 1] = ord(":")
        if form == PAIR and (word == 0 or text[starts[word - 1]] in (END_MARK, FIELD_MARK)):
            size = _write(pointer(_START), 0, len(_START), False, out, size)
        elif form == PAIR:
            size = _write(text, starts[word - 1], ends[word - 1], True, out, size) + 1
            out[size - 1] = ord(" ")
        size = _write(text, starts[word], ends[word], form != WORD, out, size)
        if form == LAST_PAIR:
            size = _write(pointer(_END), 0, len(_END), False, out, size)
        out[size] = ord("\n")
        size += 1
    return names[:size]
