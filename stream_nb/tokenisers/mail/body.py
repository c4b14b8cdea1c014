"""The text and links of a mail's parts, within the limits on how much is read."""

import re

from stream_nb.tokenisers.mail.encodings import to_utf8
from stream_nb.tokenisers.mail.headers import field
from stream_nb.tokenisers.mail.html import MAX_TAGS, read_html
from stream_nb.tokenisers.mail.parts import Part

# Separate budgets, so that neither crowds out the other.
MAX_BODY_BYTES = 32 * 1024
MAX_LINK_HOSTS = 100
# In any more HTML parts, tags only separate words.
MAX_PAGES = 10
# Of all the text parts together, before they are decoded.
MAX_ENCODED_BYTES = 2**20

BODY, _LINK = field(b""), field(b"link")
_READABLE = (b"text/", b"multipart/", b"message/")
_HOST = re.compile(rb"://(?:[^\s/?#@<>\"]{0,200}+@)?([\w.%\x80-\xfe-]{1,253}+)")
_META_CHARSET = re.compile(rb"<meta\s[^<>]{0,200}?charset=[\"']?([\w-]++)", re.I)
_LOOKS_LIKE_HTML = re.compile(rb"\s*+<(?:!doctype html|html|body)\b", re.I)


def _shares(sizes: list[int], budget: int) -> list[int]:
    """Cut the largest sizes until all fit, so that filler in one part cannot push out another."""
    if sum(sizes) > budget:
        for rank, at in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
            sizes[at] = min(sizes[at], budget // (len(sizes) - rank))
            budget -= sizes[at]
    return sizes


def _joined(texts: list[bytes]) -> bytes:
    if sum(map(len, texts)) > MAX_BODY_BYTES:
        texts = [b" ".join(text.split()) for text in texts]
        shares = _shares(list(map(len, texts)), MAX_BODY_BYTES)
        texts = [text[:share] for text, share in zip(texts, shares, strict=True) if share]
    return b" ".join(texts)


def has_text(part: Part) -> bool:
    return bool(part.encoded) and part.media_type.startswith(_READABLE)


def _decode(part: Part, most: int, pages: int) -> tuple[bytes, bytes | None]:
    """Return what a reader sees of a part and, if it is HTML, the addresses that its markup leads to."""
    data = part.content(most)
    if part.media_type != b"text/html" and not _LOOKS_LIKE_HTML.match(data):
        return to_utf8(data, part.charset), None
    meta = None if part.charset else _META_CHARSET.search(data, 0, 2048)
    page = to_utf8(data, meta[1].lower() if meta else part.charset)
    return read_html(page, MAX_TAGS if pages < MAX_PAGES else 0)


def _marked(texts: list[bytes], addresses: bytes) -> bytes:
    body = _joined(texts)
    hosts = list(dict.fromkeys(_HOST.findall(b"%b %b" % (addresses, body))))[:MAX_LINK_HOSTS]
    return b"".join([_LINK.join([b"", *hosts]), BODY, body])


def read_single(part: Part) -> bytes:
    """What `BodyReader` gives for a mail whose only text is this part, sooner."""
    text, addresses = _decode(part, MAX_ENCODED_BYTES, 0)
    return _marked([text], addresses or b"")


class BodyReader:
    """Decodes each part of one mail once. The parts that are read first have first call on the limits."""

    def __init__(self) -> None:
        self._room = MAX_ENCODED_BYTES
        self._texts: dict[Part, bytes] = {}
        self._addresses: dict[Part, bytes] = {}

    def read(self, readable: list[Part], loose: bytes) -> bytes:
        """Return the links and the body, with their marks, of a mail with `loose` text and these parts."""
        new = [part for part in readable if part not in self._texts]
        for part, share in zip(new, _shares([len(part.encoded) for part in new], self._room), strict=True):
            self._texts[part], addresses = _decode(part, share, len(self._addresses))
            self._room -= share
            if addresses is not None:
                self._addresses[part] = addresses
        texts = [self._texts[part] for part in readable]
        addresses = b" ".join([self._addresses.get(part, b"") for part in readable])
        return _marked([loose, *texts] if loose else texts, addresses)
