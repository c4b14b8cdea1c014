"""From a page, as its parser writes it out again, to its text. The rules are part of the snapshot format.

In that form names are in lower case, every element is closed, and every value is in double quotes.
"""

from itertools import count

import numpy as np

from stream_nb.arrays import Bytes, Integers
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import Pointer, bytes_within, load_eight, pointer, trailing_zeros

# Pages are searched in blocks, so these bytes must follow one. A page itself holds no NUL.
PADDING = bytes(72)
# Between the styled elements that `scan` describes, and between the tag, names and values of one.
NEXT_ELEMENT, NEXT_ITEM = 0, 1
# A look is these fields of one integer. In a style, a field that is zero is inherited.
GONE, TINY, SIZED, INVISIBLE, VISIBLE = (1 << bit for bit in range(5))
COLOUR, BACKGROUND, _ONE_COLOUR = 5, 31, (1 << 26) - 1
# Any other colour is its red, green and blue plus `BLACK`, or a higher number that stands for a name.
TRANSPARENT, BLACK = 1, 2
_PLAIN = BLACK << COLOUR | (BLACK + 0xFFFFFF) << BACKGROUND
_FIELDS = (GONE, TINY | SIZED, INVISIBLE | VISIBLE, _ONE_COLOUR << COLOUR, _ONE_COLOUR << BACKGROUND)

_BLOCK, _VOID, _UNSEEN, _RAW, _COLOURED, _ADDRESS, _STYLING, _SELECTING = (1 << bit for bit in range(8))
_NAMES = {
    _BLOCK: "address article aside blockquote br button caption center dd details div dl dt fieldset"
    " figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr img legend li main marquee nav ol option p"
    " plaintext pre section select summary table td textarea th tr ul xmp",
    _VOID: "area base basefont bgsound br col embed frame hr img input keygen link meta param source"
    " track wbr",
    _UNSEEN: "iframe noembed noframes script style template title",
    _RAW: "iframe noembed noframes plaintext script style template title xmp",
    _COLOURED: "a x0a",
    _ADDRESS: "action href src",
    _STYLING: "background bgcolor color hidden size style text",
    _SELECTING: "class id",
}
# A name read in base 36 is its key. There are just enough rows for each key to have its own.
_KEYS = {int(name, 36) for names in _NAMES.values() for name in names.split()}
_ROWS = next(rows for rows in count(len(_KEYS)) if len({key % rows for key in _KEYS}) == len(_KEYS))
_KEY_AT, _ROLES_AT = np.zeros((2, _ROWS), np.int64)
for _role, _names in _NAMES.items():
    for _key in (int(name, 36) for name in _names.split()):
        _KEY_AT[_key % _ROWS] = _key
        _ROLES_AT[_key % _ROWS] |= _role
_OPEN, _CLOSE, _SLASH, _QUOTE, _EQUALS, _AMPERSAND, _SPACE, _BREAK = b'<>/"=& \f'
_COMMENT, _COMMENT_END = (int.from_bytes(mark, "little") for mark in (b"<!--", b"-->"))


@inlined
def _find(page: Pointer, at: int, byte: int) -> int:
    """The place of the next such byte, or of the padding."""
    while True:
        found = bytes_within(page, at, byte, byte) | bytes_within(page, at, 0, 0)
        if found:
            return int(at + trailing_zeros(found))
        at += 64


@inlined
def _name(page: Pointer, start: int, stop: int) -> tuple[int, int, int]:
    """Return the end of a name, its key and its roles."""
    at, key = start, 0
    while page[at] and page[at] != _SPACE and page[at] != _CLOSE and (page[at] != stop or at == start):
        digit = page[at] - 87 if 97 <= page[at] <= 122 else page[at] - 48 if 48 <= page[at] <= 57 else -1
        key = 36 * key + digit if digit >= 0 and key >= 0 and at - start < 12 else -1
        at += 1
    row = max(key, 0) % _ROWS
    return at, key, _ROLES_AT[row] if _KEY_AT[row] == key else 0


@inlined
def _raw_end(page: Pointer, at: int, key: int) -> int:
    """The start of the end tag of an element whose content is not read as markup."""
    at = _find(page, at, _OPEN)
    while page[at] and not (page[at + 1] == _SLASH and _name(page, at + 2, _OPEN)[1] == key):
        at = _find(page, at + 1, _OPEN)
    return at


@inlined
def _copy(page: Pointer, at: int, end: int, out: Pointer, size: int, last: int) -> int:
    """Undo &amp; &gt; &lt; &nbsp; and &quot;, which are all that the parser writes. Then append `last`."""
    while at < end:
        byte = max(page[at], 9)
        if byte == _AMPERSAND:
            for letter, length, meant in (97, 4, 38), (103, 3, 62), (108, 3, 60), (110, 5, 32), (113, 5, 34):
                if page[at + 1] == letter and page[at + length] == ord(";"):
                    at, byte = at + length, meant
                    break
        out[size] = byte
        at, size = at + 1, size + 1
    out[size] = last
    return size + (last >= 0)


@kernel
def scan(padded: Bytes, has_sheet: bool) -> tuple[Bytes, Bytes, Bytes, Integers]:
    """Return the text, the addresses, the styled elements, and where in the text each starts and ends.

    Those places are doubled, plus one for a start.
    """
    length = len(padded)
    text, addresses, styled = (
        np.empty(length, np.uint8),
        np.empty(length, np.uint8),
        np.empty(length, np.uint8),
    )
    places, has_style = np.empty(length // 2, np.int64), np.empty(length, np.bool_)
    page, text_at, address_at, styled_at = pointer(padded), pointer(text), pointer(addresses), pointer(styled)
    at = size = address_size = styled_size = placed = depth = 0
    while page[at]:
        start = _find(page, at, _OPEN)
        size = _copy(page, at, start, text_at, size, -1)
        if load_eight(page, start) & 0xFFFFFFFF == _COMMENT:
            at = _find(page, start, _CLOSE)
            while page[at] and load_eight(page, at - 2) & 0xFFFFFF != _COMMENT_END:
                at = _find(page, at + 1, _CLOSE)
        elif page[start + 1] == _SLASH:
            at, _, roles = _name(page, start + 2, _CLOSE)
            text[size] = _BREAK
            size += roles & _BLOCK
            if depth and not roles & _VOID:
                depth -= 1
                places[placed] = 2 * size
                placed += has_style[depth]
        elif not 97 <= page[start + 1] <= 122:
            at = _find(page, start, _CLOSE)
        else:
            at, key, roles = _name(page, start + 1, _CLOSE)
            described = _copy(page, start + 1, at, styled_at, styled_size, NEXT_ITEM)
            has_style[depth] = has_sheet or roles & _COLOURED != 0
            while page[at] == _SPACE:
                equals, _, purpose = _name(page, at + 1, _EQUALS)
                end = _find(page, equals + 2, _QUOTE)
                if purpose & _ADDRESS:
                    address_size = _copy(page, equals + 2, end, address_at, address_size, _SPACE)
                elif purpose & _STYLING or (has_sheet and purpose & _SELECTING):
                    described = _copy(page, at + 1, equals, styled_at, described, NEXT_ITEM)
                    described = _copy(page, equals + 2, end, styled_at, described, NEXT_ITEM)
                    has_style[depth] = True
                at = end + 1
            if has_style[depth]:
                styled[described - 1], places[placed] = NEXT_ELEMENT, 2 * size + 1
                styled_size, placed = described, placed + 1
            text[size] = _BREAK
            size += roles & _BLOCK
            if roles & _VOID:
                places[placed] = 2 * size
                placed += has_style[depth]
            else:
                depth += 1
            if roles & _RAW:
                end = _raw_end(page, at, key)
                size = _copy(page, end if roles & _UNSEEN else at + 1, end, text_at, size, -1)
                at = end - 1
        at += 1
    return text[:size], addresses[:address_size], styled[:styled_size], places[:placed]


@kernel
def shown(text: Bytes, places: Integers, styles: Integers) -> Bytes:
    """Drop the text that cannot be seen, in place. What takes up room all the same leaves a space."""
    looks = np.empty(len(styles) + 1, np.int64)
    looks[0] = _PLAIN
    at = size = depth = started = 0
    for number in range(len(places) + 1):
        look, place = looks[depth], places[number] if number < len(places) else 2 * len(text)
        colour = look >> COLOUR & _ONE_COLOUR
        seen = not (look & (GONE | TINY | INVISIBLE) or colour == TRANSPARENT or colour == look >> BACKGROUND)
        while at < place >> 1:
            room = not look & GONE and (not look & TINY or text[at] == _BREAK)
            text[size] = text[at] if seen else _SPACE
            at, size = at + 1, size + room
        if place & 1:
            for field in _FIELDS:
                look = look & ~field | styles[started] & field if styles[started] & field else look
            looks[depth + 1], started = look, started + 1
        depth += 1 if place & 1 else -1
    return text[:size]
