"""From log lines to their stable words. Every constant and rule here is part of the snapshot format.

Punctuation goes, so JSON, key=value and columns read alike. A stretch of changing values becomes one `#`.
"""

import numpy as np

from stream_nb.arrays import Bytes, Integers
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import Pointer, load_eight, pointer, shift_right, store_eight
from stream_nb.kernels.words import END_MARK, PADDING

# What a word says about its neighbour. `stream_nb.tokenisers.log` lists the words of each role.
CODE, ID, MAYBE_ID, QUANTITY, DATE, UNIT, ZONE, STATUS, FAILURE, COUNTED = (1 << bit for bit in range(10))
# Roles are in a table with this many rows, and a word's row is its first eight bytes modulo this.
ROWS = 4093

_DIGIT, _HEX, _LOWER, _UPPER, _WIDE, _JOINS, _ASSIGNS, _LOOSE, _GLUE, _VOWEL = (1 << bit for bit in range(10))
_WORD = _DIGIT | _LOWER | _UPPER | _WIDE
_KINDS = np.zeros(256, np.int16)
for _kind, _members in {
    _DIGIT: b"0123456789",
    _HEX: b"0123456789abcdefABCDEF",
    _LOWER: range(97, 123),
    _UPPER: range(65, 91),
    _WIDE: range(128, 256),
    _JOINS: b".:-",
    _ASSIGNS: b"=:",
    _LOOSE: set(range(128)) - set(b" =:\"'(-"),
    _GLUE: b"-_.+",
    _VOWEL: b"aeiouy",
}.items():
    _KINDS[list(_members)] |= _kind
_LONGEST_VALUE = 64
_MASK, _SPACE = ord("#"), ord(" ")


@inlined
def _skip(text: Pointer, at: int, kinds: int) -> int:
    while _KINDS[text[at]] & kinds:
        at += 1
    return at


@inlined
def _role(text: Pointer, start: int, end: int, roles: Pointer) -> int:
    if not 0 < end - start <= 16:
        return 0
    key = (load_eight(text, start) | 0x2020202020202020) & shift_right(-1, 64 - 8 * min(end - start, 8))
    row = 2 * ((key & 0x7FFFFFFFFFFFFFFF) % ROWS)
    while roles[row] and roles[row] != key:
        row += 2
    return int(roles[row + 1])


@inlined
def _value_end(text: Pointer, start: int) -> int:
    """The end of the number, time, address or UUID that starts here, or `start` if none does."""
    at, end, seen, joints, clock = start, start, 0, 0, False
    while at - start < _LONGEST_VALUE:
        group = at
        if text[at] == ord("0") and text[at + 1] | 32 == ord("x"):
            at, seen = at + 2, _DIGIT
        while _KINDS[text[at]] & _HEX:
            at, seen = at + 1, seen | _KINDS[text[at]]
        if at == group or _KINDS[text[at]] & _WORD:
            break
        # Letters alone may be a word, such as `added`, and `E0102` starts with its level.
        if at - start >= (1 if _KINDS[text[start]] & _DIGIT else 6 if seen & _DIGIT or joints > 1 else 8):
            end = at
        clock |= text[at] == ord(":")
        if clock and text[at] == ord(",") and _skip(text, at + 1, _DIGIT) == at + 4:
            return at + 4
        if not _KINDS[text[at]] & _JOINS:
            break
        at, joints = at + 1 + (text[at + 1] == ord(":")), joints + 1
        # In `1234-bad` and `1.2.3.4:added`, the letters are a word.
        if joints < 3 and end == at - 1 and _skip(text, at, _LOWER) - at > 4 and not seen & (_LOWER | _UPPER):
            break
    return end


@inlined
def _study(text: Pointer, start: int) -> tuple[int, int, int, int, int]:
    """Return a word's end, its digits, its runs of digits, its camelCase humps, and the last hump's start."""
    at, digits, runs, humps, hump, before = start, 0, 0, 0, start, 0
    while _KINDS[text[at]] & _WORD:
        kind = _KINDS[text[at]]
        digits += kind & _DIGIT
        runs += kind & ~before & _DIGIT
        if kind & _UPPER and before & (_LOWER | _DIGIT):
            humps, hump = humps + 1, at
        at, before = at + 1, kind
    return at, digits, runs, humps, hump


@inlined
def _id_end(text: Pointer, start: int, certain: bool) -> int:
    """The end of the value after a name such as `request`, or `start` if it does not look like an id."""
    at, seen = start, 0
    while _KINDS[text[at]] & (_WORD | _GLUE) and at - start < _LONGEST_VALUE:
        at, seen = at + 1, seen | _KINDS[text[at]]
    return _skip(text, at, _WORD) if (certain or seen & _DIGIT) and not seen & _WIDE else start


@inlined
def _mail_domain_end(text: Pointer, start: int) -> int:
    """If a mail address starts here, return its end. Otherwise `start`."""
    at = start
    while _KINDS[text[at]] & (_WORD | _GLUE) and at - start < _LONGEST_VALUE:
        at += 1
    if text[at] == ord("@"):
        end = _skip(text, at + 1, _WORD | _GLUE)
        for dot in range(at + 2, end - 1):
            if text[dot] == ord(".") and _KINDS[text[dot + 1]] & (_LOWER | _UPPER):
                return end
    return start


@inlined
def _is_bare_status(text: Pointer, start: int, end: int, roles: Pointer) -> bool:
    """Whether an HTTP status with no name stands in a column of its own, with no unit after it."""
    before = text[start - 1] if start else _SPACE
    if before > _SPACE and before != ord("|") and before != ord(",") and before != ord(";"):
        return False
    if start > 2 and text[start - 2] == ord(":") and text[start - 3] == ord('"'):
        return False
    unit = end + (text[end] == _SPACE)
    return not _role(text, unit, _skip(text, unit, _WORD), roles) & (UNIT | COUNTED)


@inlined
def _is_dated(text: Pointer, end: int, roles: Pointer) -> bool:
    """Whether a number, or the name of a day or month, follows the word that ends here."""
    at = end + 1 + (text[end + 1] == _SPACE)
    dated = _KINDS[text[at]] & _DIGIT or _role(text, at, _skip(text, at, _WORD), roles) & DATE
    return bool(dated and text[end] != END_MARK)


@inlined
def _is_pod_suffix(text: Pointer, start: int, end: int) -> bool:
    """Kubernetes ends a pod's name with a hyphen and five random characters, none of them a vowel."""
    suffix = end - start == 5 and text[start - 1] == ord("-") and _skip(text, start, _LOWER | _DIGIT) == end
    for at in range(start, start + 5 * suffix):
        suffix &= not _KINDS[text[at]] & _VOWEL
    return bool(suffix)


@inlined
def _write_word(text: Pointer, start: int, end: int, hide_digits: bool, out: Pointer, size: int) -> int:
    if hide_digits:
        for at in range(start, end):
            digit = _KINDS[text[at]] & _DIGIT
            out[size] = _MASK if digit else text[at]
            size += not (digit and at > start and _KINDS[text[at - 1]] & _DIGIT)
    else:
        for at in range(0, end - start, 8):
            store_eight(out, size + at, load_eight(text, start + at))
        size += end - start
    out[size] = _SPACE
    return size + 1


@kernel
def mask_values(packed: Bytes, table: Integers, addresses: bool) -> Bytes:
    """Return the words of each message with spaces between, then the padding. `addresses`: there is an @."""
    masked = np.empty(2 * len(packed) + PADDING, np.uint8)
    text, out, roles = pointer(packed), pointer(masked), pointer(table)
    at = size = first = previous = gap = 0
    in_mask = quoted = has_status = False
    while at < len(packed) - PADDING:
        byte = text[at]
        if not _KINDS[byte] & _WORD:
            gap |= _KINDS[byte]
            at += 1
            if byte == END_MARK:
                out[size] = END_MARK
                size, first, previous, in_mask, quoted, has_status = size + 1, at, 0, False, False, False
            elif byte == ord('"'):
                quoted |= text[at] == ord(":") or (at > 1 and text[at - 2] == ord("="))
            elif byte == ord("\\") and quoted:
                at += text[at] == 92 or text[at] == ord("n") or text[at] == ord("t") or text[at] == ord("r")
            continue
        start, named = at, 0 if gap & _LOOSE and text[at - 1] != ord("_") else previous
        at, digits, runs, humps, hump = _study(text, start)
        role = _role(text, start, at, roles)
        # The last hump of `statusCode` or `requestId` tells its role.
        role |= _role(text, hump, at, roles) & (CODE | ID | QUANTITY | FAILURE) if humps else 0
        end = _value_end(text, start) if _KINDS[byte] & _HEX else start
        code = False
        if digits and end <= at:
            short = digits <= 5 and at - start <= 7
            code = named & CODE != 0 and (short or (text[start + 1] == ord("x") and at - start <= 10))
            code |= start == first + 1 and text[first] == ord("<") and short
            if role & STATUS and not (code or has_status or named & (ID | QUANTITY)):
                code = _is_bare_status(text, start, at, roles)
            has_status |= code and role & STATUS != 0
        if code:
            end = start
        elif named & (ID | MAYBE_ID) and not role & FAILURE:
            end = max(end, _id_end(text, start, named & ID != 0 and gap & _ASSIGNS != 0))
        if addresses:
            end = max(end, _mail_domain_end(text, start))
        if end == start and not (code or role & FAILURE):
            unit = _skip(text, start, _DIGIT)
            # `a8Xk2P` is an id. `Log4jLogger` and `worker17` are names.
            mixed = humps or not _KINDS[text[at - 1]] & _DIGIT
            random = runs > 1 or (
                runs and mixed and at - start >= 6 and 4 * (humps + digits) > at - start + 3
            )
            if (
                (random and _skip(text, start, _WORD & ~_WIDE) == at)
                or (role & DATE and _is_dated(text, at, roles))
                or ((in_mask or unit > start) and _role(text, unit, at, roles) & (UNIT | ZONE))
                or (in_mask and _is_pod_suffix(text, start, at))
            ):
                end = at
        if end > start:
            out[size], out[size + 1] = _MASK, _SPACE
            at, size, role = end, size + 2 * (not in_mask), 0
        else:
            size = _write_word(text, start, at, digits > 1 and not (code or role & FAILURE), out, size)
        in_mask = end > start
        # After the level `ERROR`, a number is usually a process id.
        shouted = role & FAILURE and _KINDS[text[at - 1]] & _UPPER and text[at] == _SPACE
        previous, gap = 0 if shouted else role, 0
    masked[size : size + PADDING] = _SPACE
    return masked[: size + PADDING]
