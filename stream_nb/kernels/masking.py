"""From log lines to their stable words. Every constant and rule here is part of the snapshot format.

Punctuation is dropped, so JSON, key=value and columns read alike. A run of changing values, such as times,
addresses and ids, becomes one `#`. Codes, such as an exit code or an HTTP status, are kept.
"""

from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Bytes, Integers
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import Pointer, load_eight, pointer, shift_right, store_eight
from stream_nb.kernels.words import END_MARK, PADDING

# A word's roles say how to read it and its neighbours. `stream_nb.tokenisers.log` lists the words of each.
CODE, ID, MAYBE_ID, QUANTITY, DATE, UNIT, ZONE, STATUS, FAILURE, COUNTED = (1 << bit for bit in range(10))
# Roles are in a table with this many rows, and a word's row is its first eight bytes modulo this.
ROWS = 4093

# The kinds of byte, one bit each.
_DIGIT, _HEX, _LOWER, _UPPER, _WIDE, _JOINS, _ASSIGNS, _LOOSE, _GLUE, _VOWEL = (1 << bit for bit in range(10))
_WORD = _DIGIT | _LOWER | _UPPER | _WIDE
_KINDS = np.zeros(256, np.int16)
for _kind, _members in {
    _DIGIT: b"0123456789",
    _HEX: b"0123456789abcdefABCDEF",
    _LOWER: range(97, 123),
    _UPPER: range(65, 91),
    # Part of a character outside ASCII.
    _WIDE: range(128, 256),
    # Between the groups of a time, an address or a UUID.
    _JOINS: b".:-",
    _ASSIGNS: b"=:",
    # After one of these, a word is not the value of the word before.
    _LOOSE: set(range(128)) - set(b" =:\"'(-"),
    # Allowed inside an id or a mail address.
    _GLUE: b"-_.+",
    _VOWEL: b"aeiouy",
}.items():
    _KINDS[list(_members)] |= _kind
_LONGEST_VALUE = 64
_MASK, _SPACE, _BACKSLASH = b"# \\"


class _Word(NamedTuple):
    """A run of letters and digits."""

    start: int
    end: int
    role: int
    digits: int
    digit_runs: int
    # Capitals that follow a small letter or a digit, as in camelCase.
    humps: int


class _Context(NamedTuple):
    """What came before a word in its message."""

    message_start: int
    # The role of the word before, if this word may be its value, as in `status=404`.
    key_role: int
    # The kinds of byte between the two.
    gap: int
    after_mask: bool
    has_status: bool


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
def _read_word(text: Pointer, start: int, roles: Pointer) -> _Word:
    at, digits, digit_runs, humps, last_hump, before = start, 0, 0, 0, start, 0
    while _KINDS[text[at]] & _WORD:
        kind = _KINDS[text[at]]
        digits += kind & _DIGIT
        digit_runs += kind & ~before & _DIGIT
        if kind & _UPPER and before & (_LOWER | _DIGIT):
            humps, last_hump = humps + 1, at
        at, before = at + 1, kind
    role = _role(text, start, at, roles)
    # The last hump of `statusCode` or `requestId` tells its role.
    role |= _role(text, last_hump, at, roles) & (CODE | ID | QUANTITY | FAILURE) if humps else 0
    return _Word(start, at, role, digits, digit_runs, humps)


@inlined
def _id_end(text: Pointer, start: int, certain: bool) -> int:
    """The end of the value after a name such as `request`, or `start` if it does not look like an id."""
    at, seen = start, 0
    while _KINDS[text[at]] & (_WORD | _GLUE) and at - start < _LONGEST_VALUE:
        at, seen = at + 1, seen | _KINDS[text[at]]
    return _skip(text, at, _WORD) if (certain or seen & _DIGIT) and not seen & _WIDE else start


@inlined
def _mail_address_end(text: Pointer, start: int) -> int:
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
def _is_code(text: Pointer, word: _Word, context: _Context, roles: Pointer) -> bool:
    """Whether a word with digits is a code: `exit 137`, `rc=0x1f`, syslog's `<13>` or an HTTP status.

    Only a message's first HTTP status needs no name before it.
    """
    start, length = word.start, word.end - word.start
    key_role, first = context.key_role, context.message_start
    short = word.digits <= 5 and length <= 7
    if key_role & CODE and (short or (text[start + 1] == ord("x") and length <= 10)):
        return True
    if short and start == first + 1 and text[first] == ord("<"):
        return True
    if word.role & STATUS and not (context.has_status or key_role & (ID | QUANTITY)):
        return _is_bare_status(text, start, word.end, roles)
    return False


@inlined
def _looks_random(text: Pointer, word: _Word) -> bool:
    """`a8Xk2P` is an id. `Log4jLogger` and `worker17` are names."""
    length = word.end - word.start
    mixed = word.humps > 0 or not _KINDS[text[word.end - 1]] & _DIGIT
    dense = length >= 6 and 4 * (word.humps + word.digits) > length + 3
    random = word.digit_runs > 1 or (word.digit_runs > 0 and mixed and dense)
    return random and _skip(text, word.start, _WORD & ~_WIDE) == word.end


@inlined
def _is_unit(text: Pointer, word: _Word, after_mask: bool, roles: Pointer) -> bool:
    """Whether a word is a unit or a time zone that goes with a number: `15ms`, or the `ms` of `15 ms`."""
    letters = _skip(text, word.start, _DIGIT)
    return (after_mask or letters > word.start) and _role(text, letters, word.end, roles) & (UNIT | ZONE) != 0


@inlined
def _is_changing_word(text: Pointer, word: _Word, after_mask: bool, roles: Pointer) -> bool:
    """Whether a word that is no number changes all the same, each time that its event happens."""
    if word.role & FAILURE:
        return False
    if word.digits and _looks_random(text, word):
        return True
    if word.role & DATE and _is_dated(text, word.end, roles):
        return True
    if (after_mask or word.digits) and _is_unit(text, word, after_mask, roles):
        return True
    return after_mask and _is_pod_suffix(text, word.start, word.end)


@inlined
def _find_mask(
    text: Pointer, word: _Word, context: _Context, roles: Pointer, has_at_sign: bool
) -> tuple[int, bool]:
    """Return the end of what to mask from the word's start, and whether the word is a code.

    The end is `word.start` if nothing is masked. It may lie past the word, as in `10:30:05`.
    """
    start, key_role = word.start, context.key_role
    end = _value_end(text, start) if _KINDS[text[start]] & _HEX else start
    code = word.digits > 0 and end <= word.end and _is_code(text, word, context, roles)
    if code:
        end = start
    elif key_role & (ID | MAYBE_ID) and not word.role & FAILURE:
        end = max(end, _id_end(text, start, key_role & ID != 0 and context.gap & _ASSIGNS != 0))
    if has_at_sign:
        end = max(end, _mail_address_end(text, start))
    if end == start and not code and _is_changing_word(text, word, context.after_mask, roles):
        end = word.end
    return end, code


@inlined
def _role_as_key(text: Pointer, word: _Word) -> int:
    """What a word says about the next one. After the level `ERROR`, a number is usually a process id."""
    if word.role & FAILURE and _KINDS[text[word.end - 1]] & _UPPER and text[word.end] == _SPACE:
        return 0
    return word.role


@inlined
def _skip_punctuation(text: Pointer, at: int, in_json: bool) -> tuple[int, bool]:
    r"""Step over one byte that is no part of a word. Return the next place, and the new `in_json`.

    After `":` or `="` a message is taken for JSON or the like, where the `n` of `\n` starts no word.
    """
    byte = text[at]
    at += 1
    if byte == ord('"'):
        in_json |= text[at] == ord(":") or (at > 1 and text[at - 2] == ord("="))
    elif byte == _BACKSLASH and in_json:
        after = text[at]
        at += after == _BACKSLASH or after == ord("n") or after == ord("t") or after == ord("r")
    return at, in_json


@inlined
def _write_mask(out: Pointer, size: int, after_mask: bool) -> int:
    """Write `#` at `out[size]` unless one was just written. Return the new size."""
    out[size], out[size + 1] = _MASK, _SPACE
    return size + 2 * (not after_mask)


@inlined
def _write_word(text: Pointer, start: int, end: int, hide_digits: bool, out: Pointer, size: int) -> int:
    """Write a word at `out[size]`, maybe with `#` for each run of digits. Return the new size."""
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
def mask_values(packed: Bytes, role_table: Integers, has_at_sign: bool) -> Bytes:
    """Return the words of each message with spaces between, then the padding.

    `has_at_sign` says whether `packed` holds an @. If not, no time goes on looking for mail addresses.
    """
    masked = np.empty(2 * len(packed) + PADDING, np.uint8)
    text, out, roles = pointer(packed), pointer(masked), pointer(role_table)
    at = size = message_start = key_role = gap = 0
    after_mask = in_json = has_status = False
    # One flat loop: a loop for each message inside it is 10 to 20% slower.
    while at < len(packed) - PADDING:
        if not _KINDS[text[at]] & _WORD:
            gap |= _KINDS[text[at]]
            if text[at] == END_MARK:
                out[size] = END_MARK
                size, message_start, key_role = size + 1, at + 1, 0
                after_mask = in_json = has_status = False
            at, in_json = _skip_punctuation(text, at, in_json)
            continue
        key_role = 0 if gap & _LOOSE and text[at - 1] != ord("_") else key_role
        word = _read_word(text, at, roles)
        context = _Context(message_start, key_role, gap, after_mask, has_status)
        mask_end, code = _find_mask(text, word, context, roles, has_at_sign)
        has_status |= code and word.role & STATUS != 0
        if mask_end > at:
            size = _write_mask(out, size, after_mask)
            at, key_role, after_mask = mask_end, 0, True
        else:
            hide_digits = word.digits > 1 and not (code or word.role & FAILURE)
            size = _write_word(text, at, word.end, hide_digits, out, size)
            at, key_role, after_mask = word.end, _role_as_key(text, word), False
        gap = 0
    masked[size : size + PADDING] = _SPACE
    return masked[: size + PADDING]
