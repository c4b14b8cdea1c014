"""The tokeniser for raw mail. What it reads, and how much, is part of the snapshot format."""

import re
from itertools import chain

from fast_mail_parser import ParseError, parse_email_tree

from stream_nb.tokenisers.html import read_html
from stream_nb.tokenisers.mail_encodings import header_to_utf8, to_utf8
from stream_nb.tokenisers.mail_headers import field
from stream_nb.tokenisers.mail_parts import Part, parts
from stream_nb.tokenisers.text import FIELD, TextTokeniser

# Separate budgets, so that none of these crowds out another.
MAX_HEADER_BYTES = 16 * 1024
MAX_BODY_BYTES = 64 * 1024
MAX_LINK_HOSTS = 100
# Of each sort: parts that are read, and parts that are only named.
MAX_PARTS_USED = 32

_BODY, _SUBJECT, _LINK, _PART, _ATTACHMENT = map(field, (b"", b"subject", b"link", b"part", b"attachment"))
_VERDICT = rb"(?:(?:possible|probable|probably|suspected|likely|maybe) )?(?:spam|junk|bulk|phishing|virus)"
_SUBJECT_TAG = re.compile(
    rb"[\[{(]\W{0,5}%b\b[^\]})a-z]{0,20}(?:score[^\]})]{0,12})?[\]})]:?|\*{2,9} ?%b[^*a-z]{0,12}\*{2,9}(?:\([\d.]+\)\**)?|^\s*+%b:"
    % (_VERDICT, _VERDICT, _VERDICT),
    re.I,
)
_HOST = re.compile(rb"://(?:[^\s/@<>\"]{0,200}+@)?([\w.%\x80-\xfe-]{1,253}+)")
_LOOKS_LIKE_HTML = re.compile(rb"\s*+<(?:!doctype html|html|body)\b", re.I)
_FILE_NAME = re.compile(rb"name[*\d\s]*+=", re.I)
_QUOTED = re.compile(rb'"[^"]*+"')


def _file_name(part: Part) -> bytes:
    headers = part.headers
    if not _FILE_NAME.search(headers.disposition + headers.content_type):
        return b""
    head = b"Content-Type:%b\nContent-Disposition:%b\n\n" % (
        b"a/b;" + headers.content_type[:4096].partition(b";")[2],
        headers.disposition[:4096],
    )
    # The parser would end a name at a semicolon, even in quotes.
    head = _QUOTED.sub(lambda quoted: quoted[0].replace(b";", b" "), to_utf8(head, part.charset))
    try:
        name = parse_email_tree(head, mode="metadata").filename.encode()
    except ParseError:
        return b""
    return header_to_utf8(name[-400:], b"")


def _within(texts: list[bytes], budget: int) -> bytes:
    """Join texts. If they are too long, each gets a like share, so that filler cannot push one out."""
    if sum(map(len, texts)) > budget:
        texts = [b" ".join(text.split()) for text in texts]
        left = budget
        for rank, at in enumerate(sorted(range(len(texts)), key=lambda at: len(texts[at]))):
            texts[at] = texts[at][: left // (len(texts) - rank)]
            left -= len(texts[at])
    return b" ".join(texts)


def _header_fields(top: Part, charset: bytes) -> bytes:
    fields = top.headers.fields
    joined = b"".join(chain.from_iterable(fields))
    values = b"".join([value for _, value in fields])
    if not values.isascii() or b"=?" in values:
        joined = b"".join([start + header_to_utf8(value, charset) for start, value in fields[:1000]])
    return joined[:MAX_HEADER_BYTES]


def _rewrite(mail: bytes) -> bytes:
    found = parts(mail)
    top, charset = found[0], b""
    texts: list[bytes] = []
    links: list[bytes] = []
    structure: list[bytes] = []
    for part in found:
        charset, media_type = charset or part.charset, part.media_type
        if len(structure) < MAX_PARTS_USED:
            name = _file_name(part)
            structure.append(_PART + media_type + (_ATTACHMENT + name if name else b""))
        if len(texts) >= MAX_PARTS_USED:
            continue
        if part.headers.stray:
            texts.append(to_utf8(b"\n".join(part.headers.stray), charset))
        if part is not top and part.headers.subject:
            texts.append(header_to_utf8(part.headers.subject, charset))
        if part.encoded and media_type.startswith((b"text/", b"multipart/", b"message/")):
            text = to_utf8(part.content(), part.charset)
            if media_type == b"text/html" or _LOOKS_LIKE_HTML.match(text):
                text, addresses = read_html(text)
                links.append(addresses)
            texts.append(text)
    body = _within(texts, MAX_BODY_BYTES)
    hosts = list(dict.fromkeys(_HOST.findall(b" ".join([*links, body]))))[:MAX_LINK_HOSTS]
    subject = _SUBJECT_TAG.sub(b" ", header_to_utf8(top.headers.subject, charset))
    return b"".join(
        [_SUBJECT, subject, _header_fields(top, charset), *structure, _LINK.join([b"", *hosts]), _BODY, body]
    )


class MailTokeniser(TextTokeniser):
    """Reads a mail as its reader would see it, with headers, links and attachments in fields of their own."""

    marks_fields = True

    def rewrite(self, messages: list[bytes]) -> list[bytes]:
        return list(map(_rewrite, messages))
