"""The text and links of a mail's parts, within the limits on how much is read."""

import re
from itertools import repeat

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


def _read_text(part: Part, most: int, links: list[bytes]) -> bytes:
    """Return what a reader sees of a part. Append the addresses that its markup leads to."""
    data = part.content(most)
    if part.media_type != b"text/html" and not _LOOKS_LIKE_HTML.match(data):
        return to_utf8(data, part.charset)
    meta = None if part.charset else _META_CHARSET.search(data, 0, 2048)
    page = to_utf8(data, meta[1].lower() if meta else part.charset)
    text, addresses = read_html(page, MAX_TAGS if len(links) < MAX_PAGES else 0)
    links.append(addresses)
    return text


def read_body(readable: list[Part], loose: list[bytes], charset: bytes) -> bytes:
    """Return the links and the text, with their marks, of these parts and of `loose` lines in `charset`."""
    links: list[bytes] = []
    shares = _shares([len(part.encoded) for part in readable], MAX_ENCODED_BYTES)
    texts = [to_utf8(b"\n".join(loose)[:MAX_ENCODED_BYTES], charset)] if loose else []
    texts += map(_read_text, readable, shares, repeat(links))
    body = _joined(texts)
    hosts = list(dict.fromkeys(_HOST.findall(b" ".join([*links, body]))))[:MAX_LINK_HOSTS]
    return b"".join([_LINK.join([b"", *hosts]), BODY, body])
