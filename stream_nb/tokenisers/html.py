"""HTML as its reader sees it: the visible text, and where its links and images lead."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from stream_nb.tokenisers.styles import PLAIN, Look, read_sheet, restyled

MAX_HTML_BYTES = 256 * 1024
# The parser's time grows with the square of the nesting depth. Past this many, tags only separate words.
MAX_TAGS = 10_000
# The parser copies an unclosed formatting tag into each later paragraph. Where tags times bytes is more than
# this, the copies could fill memory, so those tags get names that it does not know.
_MOST_COPYING = 4_000_000
_FORMATTING = rb"(?=(?:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)[\s/>])"
_OPENING, _CLOSING = re.compile(b"<" + _FORMATTING, re.I), re.compile(b"</" + _FORMATTING, re.I)
_BULK = re.compile(rb"<!--.*?(?:-->|\Z)|;base64,[\w+/=\s]++|\s\s++", re.S)
_TAG = re.compile(rb"<[^<>]*+>?")

_UNSEEN = {"-comment", "head", "title", "script", "style", "template", "iframe", "noembed", "noframes"}
_BLOCKS = {
    *"address article aside blockquote br button caption center dd details div dl dt fieldset".split(),
    *"figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr img legend li main marquee nav ol".split(),
    *"option p pre section select summary table td textarea th tr ul".split(),
}
_STYLING = {"style", "hidden", "color", "bgcolor", "background", "text"}


def _affordable(html: bytes) -> bytes:
    if len(html) > MAX_HTML_BYTES:
        html = _BULK.sub(lambda bulk: b" " if bulk[0].isspace() else b"", html)[:MAX_HTML_BYTES]
    tags = html.count(b"<")
    if tags > MAX_TAGS:
        rest = html.split(b"<", MAX_TAGS)[-1]
        html = html[: -len(rest) - 1] + _TAG.sub(b" ", b"<" + rest)
    if tags * len(html) > _MOST_COPYING:
        html = _CLOSING.sub(b"</x-", _OPENING.sub(b"<x-", html))
    return html


def read_html(html: bytes) -> tuple[bytes, bytes]:
    """Return the visible text and the addresses of links and images, from and as UTF-8."""
    tree = LexborHTMLParser(_affordable(html))
    sheet = read_sheet(" ".join([style.text() for style in tree.tags("style")]))
    texts: list[str] = []
    addresses: list[str] = []
    # For each open element: the node after it, the look around it, and whether it ends a word.
    stack: list[tuple[LexborNode | None, Look, bool]] = []
    node, look = tree.root, PLAIN
    while node is not None or stack:
        if node is None:
            node, look, block = stack.pop()
            if block:
                texts.append(" ")
            continue
        tag = node.tag or ""
        if tag == "-text":
            if look.readable:
                texts.append(node.text_content or "")
        elif tag not in _UNSEEN:
            attributes, inner = node.attributes, look
            if sheet or not look.readable or not _STYLING.isdisjoint(attributes):
                if (styled := restyled(look, tag.removeprefix("x-"), attributes, sheet)) is None:
                    node = node.next
                    continue
                inner = styled
            if attributes and (
                to := attributes.get("href") or attributes.get("src") or attributes.get("action")
            ):
                addresses.append(to)
            if block := tag in _BLOCKS:
                texts.append(" ")
            stack.append((node.next, look, block))
            node, look = node.first_child, inner
            continue
        node = node.next
    return "".join(texts).encode(errors="replace"), " ".join(addresses).encode(errors="replace")
