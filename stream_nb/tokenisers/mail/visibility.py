"""Which parts of a mail a mail program shows. Where broken MIME leaves a doubt, a part is shown."""

import re
from collections import defaultdict

from stream_nb.tokenisers.mail.parameters import start_of
from stream_nb.tokenisers.mail.parts import MAIL_TYPES, Part

# A part is in the body, can be opened from it, or is neither. It is never more visible than what holds it.
HIDDEN, ATTACHED, SHOWN = range(3)
# The richest text in a part. Mail programs choose among alternatives by this.
_NO_TEXT, _PLAIN, _HTML = range(3)
_RICHNESS = {b"text/plain": _PLAIN, b"text/html": _HTML}
_ATTACHMENT = re.compile(rb"\s*+attachment\b", re.I)
# Any other markup may draw something, such as an image.
_BLANK = re.compile(
    rb"(?:\s|&nbsp;|</?(?:html|head|title|body|div|p|br) ?/?>|<(?:!doctype|meta)\s[^<>]*+>)*+", re.I
)
_MAX_BLANK_BYTES = 1024


def visibilities(found: list[Part]) -> dict[Part, int]:
    """`found` is one mail as `parts` gives it. If nothing in it would be shown, all of it is."""
    inside: dict[Part, list[Part]] = defaultdict(list)
    path = found[:1]
    for part in found[1:]:
        while path[-1].depth >= part.depth:
            path.pop()
        inside[path[-1]].append(part)
        path.append(part)

    visibility: dict[Part, int] = {}
    richness: dict[Part, int] = {}
    for part in reversed(found):
        visibility[part] = SHOWN if part is found[0] else _own_visibility(part)
        if children := inside.get(part):
            visibility |= dict.fromkeys(_passed_over(part, children, richness), HIDDEN)
            best = max(richness[child] if visibility[child] == SHOWN else _NO_TEXT for child in children)
        else:
            best = _RICHNESS[part.media_type] if _has_content(part) else _NO_TEXT
        richness[part] = best if visibility[part] == SHOWN else _NO_TEXT

    if not richness[found[0]]:
        return dict.fromkeys(found, SHOWN)
    for part, children in inside.items():
        for child in children:
            visibility[child] = min(visibility[child], visibility[part])
    return visibility


def _own_visibility(part: Part) -> int:
    if part.in_epilogue:
        return HIDDEN
    kind = part.media_type
    can_show = kind in _RICHNESS or kind in MAIL_TYPES or kind.startswith(b"multipart/")
    return SHOWN if can_show and not _ATTACHMENT.match(part.headers.disposition) else ATTACHED


def _has_content(part: Part) -> bool:
    """Whether it is plain text or HTML, and not blank."""
    if part.media_type not in _RICHNESS:
        return False
    if len(part.encoded) > _MAX_BLANK_BYTES or part.headers.stray:
        return True
    return not _BLANK.fullmatch(part.content(_MAX_BLANK_BYTES))


def _passed_over(outer: Part, children: list[Part], richness: dict[Part, int]) -> list[Part]:
    """The alternatives that are not chosen, or the parts of a multipart/related that only serve its root."""
    if outer.media_type not in (b"multipart/alternative", b"multipart/related"):
        return []
    # Mail programs differ on an unusual boundary, so each reading of it has its own choice.
    rivals: dict[bytes, list[Part]] = defaultdict(list)
    for child in children:
        if child.boundary and not child.in_epilogue:
            rivals[child.boundary].append(child)
    passed: list[Part] = []
    for group in rivals.values():
        if outer.media_type == b"multipart/alternative":
            chosen = max(reversed(group), key=richness.__getitem__)
        else:
            start = start_of(outer.headers.content_type)
            chosen = next((part for part in group if start and part.headers.content_id() == start), group[0])
        # Some mail programs show a part that is richer than the root in its place.
        if richness[chosen]:
            passed += [part for part in group if part is not chosen and richness[part] <= richness[chosen]]
    return passed
