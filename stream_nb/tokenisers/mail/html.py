"""HTML as its reader sees it: the visible text, and where its links and images lead."""

import re

import numpy as np
from selectolax.lexbor import LexborHTMLParser

from stream_nb.kernels import markup
from stream_nb.tokenisers.mail.styles import styles_under

MAX_HTML_BYTES = 256 * 1024
# The parser's time grows with the square of the nesting depth. Past this many, tags only separate words.
MAX_TAGS = 5000
# It also grows with the square of one element's attributes. So a larger page than this is cut into stretches
# by a comment that would end any tag, and repeats of <html> and <body>, which pool theirs, are renamed.
_SMALL_PAGE = 16 * 1024
_STRETCH, _TAG_ENDER = re.compile(rb".{1,4096}+[^<]{0,4096}+[\x80-\xbf]*+", re.S), b"""<!'">"""
_ROOT = re.compile(rb"<(?=html|body)", re.I)
_INLINE_IMAGE = re.compile(rb";base64,(?:[\w+/=]{60,}+\s*+)++")
# The parser copies an unclosed formatting tag into each later paragraph. Where tags times bytes is more than
# this, the copies could fill memory, so those tags get names that it does not know.
_MOST_COPYING = 4_000_000
_FORMATTING = rb"(?=(?:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)[\s/>])"
_OPENING, _CLOSING = re.compile(b"<" + _FORMATTING, re.I), re.compile(b"</" + _FORMATTING, re.I)
_BULK = re.compile(rb"<!--.*?(?:-->|\Z)|\s\s++", re.S)
_TAG = re.compile(rb"<[^<>]*+>?")
_NEXT_ELEMENT = bytes([markup.NEXT_ELEMENT])


def _limit_parsing_cost(html: bytes, most_tags: int) -> bytes:
    large = len(html) > _SMALL_PAGE
    if large:
        html = _INLINE_IMAGE.sub(b"", html)
    if len(html) > MAX_HTML_BYTES:
        html = _BULK.sub(lambda bulk: b" " if bulk[0].isspace() else b"", html)[:MAX_HTML_BYTES]
        html = html.decode(errors="ignore").encode()
    tags = html.count(b"<")
    if tags > most_tags:
        rest = html.split(b"<", most_tags + 1)[-1]
        html = html[: -len(rest) - 1] + _TAG.sub(b" ", b"<" + rest)
    if large:
        roots = _ROOT.split(_TAG_ENDER.join(_STRETCH.findall(html)))
        html = b"<x0".join([b"<".join(roots[:5]), *roots[5:]])
    if tags * len(html) > _MOST_COPYING:
        html = _CLOSING.sub(b"</x0", _OPENING.sub(b"<x0", html))
    return html


def read_html(html: bytes, most_tags: int = MAX_TAGS) -> tuple[bytes, bytes]:
    """Return the visible text and the addresses of links and images, from and as valid UTF-8."""
    tree = LexborHTMLParser(_limit_parsing_cost(html, most_tags))
    # Reading the page as the parser writes it out takes no Python object for each element.
    page = (tree.html or "").encode()
    css = " ".join([style.text() for style in tree.tags("style")])
    styles = styles_under(css.replace(_TAG_ENDER.decode(), ""))
    padded = np.frombuffer(page + markup.PADDING, np.uint8)
    text, addresses, styled, places = markup.scan(padded, bool(styles.sheet))
    elements = styled.tobytes().split(_NEXT_ELEMENT)[:-1]
    text = markup.shown(text, places, np.fromiter(map(styles.__getitem__, elements), np.int64, len(elements)))
    return text.tobytes(), addresses.tobytes()
