"""The tokeniser for raw mail. What it reads, and how much, is part of the snapshot format."""

import re

from stream_nb.tokenisers.mail.body import BODY, has_text, read_body
from stream_nb.tokenisers.mail.encodings import header_to_utf8
from stream_nb.tokenisers.mail.headers import field
from stream_nb.tokenisers.mail.parameters import file_name_of
from stream_nb.tokenisers.mail.parts import MAIL_TYPES, Part, parts
from stream_nb.tokenisers.mail.visibility import ATTACHED, SHOWN, visibilities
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

# A stray line or a subject among a part's headers, and the part that it is shown with, if any.
type _Line = tuple[bytes, Part | None]


def _subject(part: Part, charset: bytes) -> bytes:
    return header_to_utf8(part.headers.subject[:MAX_SUBJECT_BYTES], charset)


def _is_note(shown: bytes, found: list[Part]) -> bool:
    links, _, text = shown.rpartition(BODY)
    has_image = any(part.media_type.startswith(b"image/") for part in found)
    return not links and not has_image and len(text.split(None, MAX_NOTE_WORDS)) <= MAX_NOTE_WORDS


def _shown_body(found: list[Part], readable: list[Part], loose: list[_Line], charset: bytes) -> bytes:
    """The links and text of a mail. What is not shown must not vouch for it."""
    visibility = visibilities(found)

    def read(least: int) -> bytes:
        lines = [line for line, part in loose if part and visibility[part] >= least]
        return read_body([part for part in readable if visibility[part] >= least], lines, charset)

    shown = read(SHOWN)
    return read(ATTACHED) if ATTACHED in visibility.values() and _is_note(shown, found) else shown


def _rewrite(found: list[Part], reads_unshown: bool) -> bytes:
    top = previous = found[0]
    charset = b""
    readable: list[Part] = []
    loose: list[_Line] = []
    structure: dict[bytes, None] = {}
    for part in found:
        charset = charset or part.charset
        if has_text(part):
            readable.append(part)
        if part.headers.stray:
            loose.append((part.headers.stray, part))
        if part is not top and part.headers.subject:
            is_forward = previous.media_type in MAIL_TYPES and previous.depth < part.depth
            loose.append((_subject(part, charset), part if is_forward else None))
        if len(structure) < MAX_PARTS_NAMED:
            name = file_name_of(part.headers.content_type, part.headers.disposition, part.charset)
            structure[_PART + part.media_type + (_ATTACHMENT + name if name else b"")] = None
        previous = part
    if reads_unshown or (len(readable) == 1 and not loose):
        body = read_body(readable, [line for line, _ in loose], charset)
    else:
        body = _shown_body(found, readable, loose, charset)
    subject = _SUBJECT_TAG.sub(b" ", _subject(top, charset))
    return b"".join([_SUBJECT, subject, top.headers.marked_fields(charset), *structure, body])


class MailTokeniser(TextTokeniser):
    """Reads a mail as its reader would see it, with headers, links and attachments in fields of their own."""

    marks_fields = True

    def __init__(self, mode: int, reads_unshown: bool = False) -> None:
        super().__init__(mode)
        self.reads_unshown = reads_unshown

    def rewrite(self, messages: list[bytes]) -> list[bytes]:
        return [_rewrite(found, self.reads_unshown) for found in parts(messages)]
