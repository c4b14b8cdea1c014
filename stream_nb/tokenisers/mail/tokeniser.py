"""The tokeniser for raw mail. What it reads, and how much, is part of the snapshot format."""

import re
from itertools import repeat

from stream_nb.tokenisers.mail.encodings import header_to_utf8, to_utf8
from stream_nb.tokenisers.mail.headers import field
from stream_nb.tokenisers.mail.html import MAX_TAGS, read_html
from stream_nb.tokenisers.mail.parameters import file_name_of
from stream_nb.tokenisers.mail.parts import Part, parts
from stream_nb.tokenisers.text import TextTokeniser

# Separate budgets, so that none of these crowds out another.
MAX_SUBJECT_BYTES = 4096
MAX_BODY_BYTES = 32 * 1024
MAX_LINK_HOSTS = MAX_PARTS_NAMED = 100
# In any more HTML parts, tags only separate words.
MAX_PAGES = 10
# Of all the text parts together, before they are decoded.
MAX_ENCODED_BYTES = 2**20

_BODY, _SUBJECT, _LINK, _PART, _ATTACHMENT = map(field, (b"", b"subject", b"link", b"part", b"attachment"))
_VERDICT = rb"(?:(?:possible|probable|probably|suspected|likely|maybe) )?(?:spam|junk|bulk|phishing|virus)"
_SUBJECT_TAG = re.compile(
    rb"[\[{(]\W{0,5}VERDICT\b[^\]})a-z]{0,20}(?:score[^\]})]{0,12})?[\]})]:?"
    rb"|\*{2,9} ?VERDICT[^*a-z]{0,12}\*{2,9}(?:\([\d.]++\)\**)?|^\s*+VERDICT:".replace(b"VERDICT", _VERDICT),
    re.I,
)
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


def _body(texts: list[bytes]) -> bytes:
    if sum(map(len, texts)) > MAX_BODY_BYTES:
        texts = [b" ".join(text.split()) for text in texts]
        shares = _shares(list(map(len, texts)), MAX_BODY_BYTES)
        texts = [text[:share] for text, share in zip(texts, shares, strict=True) if share]
    return b" ".join(texts)


def _rewrite(found: list[Part]) -> bytes:
    top, charset = found[0], b""
    readable: list[Part] = []
    loose: list[bytes] = []
    links: list[bytes] = []
    structure: dict[bytes, None] = {}
    for part in found:
        charset = charset or part.charset
        if len(structure) < MAX_PARTS_NAMED:
            name = file_name_of(part.headers.content_type, part.headers.disposition, part.charset)
            structure[_PART + part.media_type + (_ATTACHMENT + name if name else b"")] = None
        if part.headers.stray:
            loose.append(part.headers.stray)
        if part is not top and part.headers.subject:
            loose.append(header_to_utf8(part.headers.subject[:MAX_SUBJECT_BYTES], charset))
        if part.encoded and part.media_type.startswith((b"text/", b"multipart/", b"message/")):
            readable.append(part)
    shares = _shares([len(part.encoded) for part in readable], MAX_ENCODED_BYTES)
    texts = [to_utf8(b"\n".join(loose)[:MAX_ENCODED_BYTES], charset)] if loose else []
    texts += map(_read_text, readable, shares, repeat(links))
    body = _body(texts)
    hosts = list(dict.fromkeys(_HOST.findall(b" ".join([*links, body]))))[:MAX_LINK_HOSTS]
    subject = _SUBJECT_TAG.sub(b" ", header_to_utf8(top.headers.subject[:MAX_SUBJECT_BYTES], charset))
    return b"".join(
        [
            _SUBJECT,
            subject,
            top.headers.marked_fields(charset),
            *structure,
            _LINK.join([b"", *hosts]),
            _BODY,
            body,
        ]
    )


class MailTokeniser(TextTokeniser):
    """Reads a mail as its reader would see it, with headers, links and attachments in fields of their own."""

    marks_fields = True

    def rewrite(self, messages: list[bytes]) -> list[bytes]:
        return list(map(_rewrite, parts(messages)))
