"""Sort the lines of mails' headers by their names. The rules and sizes are part of the snapshot format."""

import numpy as np

from stream_nb.arrays import Bytes, Integers
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import Pointer, bytes_within, load_eight, pointer, trailing_zeros

# Lines are searched in blocks, so this many bytes must follow the last head.
PADDING = 64
# Of one header. The rest of a long one is a signature, or a list of more of the same.
MAX_VALUE_BYTES = 400
MAX_FIELDS_BYTES = 16 * 1024
# The first four roles are wanted once, and whole. `stream_nb.tokenisers.mail.headers` lists the names.
SUBJECT, TYPE, ENCODING, DISPOSITION, STRAY, PARTY, FIELD, RECEIVED, IGNORED = range(9)
# No value holds these two: the first ends a section of the output, and the second starts a field.
END_SECTION, START_FIELD = b"\n\r"
# A rule is a row of this many integers: its text, a mask of that text's bytes, and a role.
RULE_WORDS = 4
RULE_SIZE = 2 * RULE_WORDS + 1

_LONGEST_NAME = 76
_ROOM = MAX_FIELDS_BYTES + MAX_VALUE_BYTES + _LONGEST_NAME + 8 * RULE_WORDS + 8
_TAB, _LINE_FEED, _RETURN, _SPACE, _COLON, _SEMICOLON = b"\t\n\r :;"
# How each byte of a name is spelled in a token, or zero if no name has it.
_SPELLING = np.zeros(256, np.uint8)
_SPELLING[[*range(65, 91), *range(97, 123), *b"0123456789-._"]] = [*range(97, 123)] * 2 + [*b"0123456789___"]


@inlined
def _line_end(text: Pointer, at: int, end: int) -> int:
    """Where a line ends, taking in the indented lines after it."""
    while at < end:
        ends = bytes_within(text, at, _LINE_FEED, _LINE_FEED) | bytes_within(text, at, _RETURN, _RETURN)
        at += trailing_zeros(ends)
        if ends:
            following = text[at + 1]
            if following != _SPACE and following != _TAB and (following != _LINE_FEED or text[at] != _RETURN):
                break
            at += 1
    return min(at, end)


@inlined
def _unfold(text: Pointer, at: int, end: int, out: Pointer, size: int, most: int) -> int:
    while at < end and size < most:
        out[size] = text[at]
        at, size = at + 1, size + ((text[at] != _LINE_FEED) & (text[at] != _RETURN))
    return size


@inlined
def _add_value(text: Pointer, start: int, end: int, out: Pointer, size: int) -> int:
    return min(_unfold(text, start, end, out, size, size + MAX_VALUE_BYTES), MAX_FIELDS_BYTES)


@inlined
def _start_field(text: Pointer, start: int, end: int, out: Pointer, size: int) -> tuple[int, int]:
    """Write a header's name as a field's start. Return where its value starts, or 0, and the size written."""
    at, out[size] = start, START_FIELD
    while at < min(end, start + _LONGEST_NAME) and _SPELLING[text[at]]:
        out[size + 1 + at - start] = _SPELLING[text[at]]
        at += 1
    size += at - start + 2
    out[size - 1] = _SPACE
    while at < end and (text[at] == _SPACE or text[at] == _TAB):
        at += 1
    return (at + 1 if at < end and text[at] == _COLON and _SPELLING[text[start]] >= 97 else 0), size


@inlined
def _role(name: Pointer, start: int, end: int, rules: Pointer, firsts: Pointer) -> int:
    """The role of the first rule whose text is found. `firsts` says where each byte's rules start."""
    for at in range(start, end - 1):
        for rule in range(firsts[name[at]] * RULE_SIZE, firsts[name[at] + 1] * RULE_SIZE, RULE_SIZE):
            word = 0
            while load_eight(name, at + 8 * word) & rules[rule + RULE_WORDS + word] == rules[rule + word]:
                word += 1
                if word == RULE_WORDS:
                    return int(rules[rule + 2 * RULE_WORDS])
    return FIELD


@inlined
def _without_time(text: Pointer, start: int, end: int) -> int:
    """`Received` ends with a semicolon and a time."""
    at = end - 1
    while at > start and text[at] != _SEMICOLON:
        at -= 1
    return at if at > start else end


@kernel
def sort_headers(heads: Bytes, ends: Integers, rules: Integers, firsts: Integers) -> Bytes:
    """Return six sections for each head: stray lines, fields, and the values of the first four roles.

    The parties come first among the fields, so that no flood of headers crowds them out.
    """
    sections, buffers = np.empty(len(heads) + 8 * len(ends), np.uint8), np.empty((2, _ROOM), np.uint8)
    spans = np.empty((STRAY, 2), np.int64)
    text, out, parties, fields = pointer(heads), pointer(sections), pointer(buffers[0]), pointer(buffers[1])
    at = size = 0
    for end in ends:
        spans.fill(0)
        party_size = field_size = 0
        while at < end:
            stop = _line_end(text, at, end)
            value, named = _start_field(text, at, stop, fields, field_size)
            role = _role(fields, field_size, named, pointer(rules), pointer(firsts)) if value else STRAY
            last = _without_time(text, value, stop) if role == RECEIVED else stop
            if role < STRAY and not spans[role, 1]:
                spans[role, 0], spans[role, 1] = value, stop
            elif role == STRAY and stop > at + (text[at] == _RETURN):
                size = _unfold(text, at, stop, out, size, len(sections)) + 1
                out[size - 1] = _SPACE
            elif role == PARTY:
                named = _start_field(text, at, stop, parties, party_size)[1]
                party_size = _add_value(text, value, last, parties, named)
            elif FIELD <= role < IGNORED:
                field_size = _add_value(text, value, last, fields, named)
            at = stop + 1
        out[size] = END_SECTION
        for place in range(min(party_size + field_size, MAX_FIELDS_BYTES)):
            out[size + 1 + place] = (
                buffers[0, place] if place < party_size else buffers[1, place - party_size]
            )
        size += 1 + min(party_size + field_size, MAX_FIELDS_BYTES)
        for role in range(STRAY):
            out[size] = END_SECTION
            size = _unfold(text, spans[role, 0], spans[role, 1], out, size + 1, len(sections))
        out[size] = END_SECTION
        at, size = end, size + 1
    return sections[:size]
