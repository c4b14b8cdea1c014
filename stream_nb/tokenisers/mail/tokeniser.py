"""The tokeniser for raw mail. What it reads, and how much, is part of the snapshot format."""

import re

from stream_nb.tokenisers.mail.body import BODY, MAX_ENCODED_BYTES, BodyReader, has_text, read_single
from stream_nb.tokenisers.mail.copies import only_repeats
from stream_nb.tokenisers.mail.encodings import header_to_utf8, to_utf8
from stream_nb.tokenisers.mail.headers import field
from stream_nb.tokenisers.mail.parameters import file_name_of
from stream_nb.tokenisers.mail.parts import MAIL_TYPES, Part, parts
from stream_nb.tokenisers.mail.visibility import ATTACHED, HIDDEN, SHOWN, visibilities
from stream_nb.tokenisers.text import TextTokeniser

MAX_SUBJECT_BYTES = 4096
MAX_PARTS_NAMED = 100
# A body of no more words, with no link or image, is only a note on what is attached. With ham attached to
# each of 559 spams, 7 are then missed in place of 5. At 200 words, 22 are.
MAX_NOTE_WORDS = 50

_SUBJECT, _PART, _ATTACHMENT = map(field, (b"subject", b"part", b"attachment"))
_VERDICT = rb"(?:(?:possible|probable|probably|suspected|likely|maybe) )?(?:spam|junk|bulk|phishing|virus)"
_SUBJECT_TAG = re.compile(
    rb"[\[{(]\W{0,5}VERDICT\b[^\]})a-z]{0,20}(?:score[^\]})]{0,12})?[\]})]:?"
    rb"|\*{2,9} ?VERDICT[^*a-z]{0,12}\*{2,9}(?:\([\d.]++\)\**)?|^\s*+VERDICT:".replace(b"VERDICT", _VERDICT),
    re.I,
)


def _subject(part: Part, charset: bytes) -> bytes:
    return header_to_utf8(part.headers.subject[:MAX_SUBJECT_BYTES], charset)


def _among_headers(found: list[Part], visibility: dict[Part, int]) -> list[tuple[bytes, int]]:
    """Stray lines and the subjects of parts, each with its visibility."""
    lines, charset = [], b""
    for at, part in enumerate(found):
        charset = charset or part.charset
        if part.headers.stray:
            lines.append((part.headers.stray, visibility[part]))
        if at and part.headers.subject:
            is_forward = found[at - 1].media_type in MAIL_TYPES and found[at - 1].depth < part.depth
            lines.append((_subject(part, charset), visibility[part] if is_forward else HIDDEN))
    return lines


def _is_note(shown: bytes, found: list[Part]) -> bool:
    links, _, text = shown.rpartition(BODY)
    has_image = any(part.media_type.startswith(b"image/") for part in found)
    return not links and not has_image and len(text.split(None, MAX_NOTE_WORDS)) <= MAX_NOTE_WORDS


def _visible_body(found: list[Part], readable: list[Part], charset: bytes) -> bytes:
    """The links and text of a mail. What is not shown must not vouch for it."""
    visibility, reader = visibilities(found), BodyReader()
    lines = _among_headers(found, visibility)
    levels = {visibility[part] for part in readable} | {level for _, level in lines}

    def read(least: int) -> bytes:
        loose = b"\n".join([line for line, level in lines if level >= least])[:MAX_ENCODED_BYTES]
        chosen = [part for part in readable if visibility[part] >= least]
        return reader.read(chosen, loose and to_utf8(loose, charset))

    shown = read(SHOWN)
    if ATTACHED in levels and _is_note(shown, found):
        shown = read(ATTACHED)
        levels.remove(ATTACHED)
    if levels <= {SHOWN}:
        return shown
    # A mere copy is read too: stored models have counted it, and must take back exactly what they counted.
    whole = read(HIDDEN)
    return whole if only_repeats(shown, whole) else shown


def _rewrite(found: list[Part]) -> bytes:
    top, charset = found[0], b""
    structure: dict[bytes, None] = {}
    readable, has_loose_text = [], False
    for part in found:
        charset = charset or part.charset
        if has_text(part):
            readable.append(part)
        if part.headers.stray or (part is not top and part.headers.subject):
            has_loose_text = True
        if len(structure) < MAX_PARTS_NAMED:
            name = file_name_of(part.headers.content_type, part.headers.disposition, part.charset)
            structure[_PART + part.media_type + (_ATTACHMENT + name if name else b"")] = None
    is_single = len(readable) == 1 and not has_loose_text
    body = read_single(readable[0]) if is_single else _visible_body(found, readable, charset)
    subject = _SUBJECT_TAG.sub(b" ", _subject(top, charset))
    return b"".join([_SUBJECT, subject, top.headers.marked_fields(charset), *structure, body])


class MailTokeniser(TextTokeniser):
    """Reads a mail as its reader would see it, with headers, links and attachments in fields of their own."""

    marks_fields = True

    def rewrite(self, messages: list[bytes]) -> list[bytes]:
        return list(map(_rewrite, parts(messages)))
