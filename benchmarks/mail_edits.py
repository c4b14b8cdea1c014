"""What a spammer does to a mail to get it past a filter. The rest of the mail stays as it was."""

import base64
import quopri
import re
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.message import Message

# Long header lines are not folded again, and "From " is not escaped.
_AS_GIVEN = policy.compat32.clone(max_line_length=None, mangle_from_=False)
_ENCODERS = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring}
# Some spam has a black page, and some ends in white text.
_PARAGRAPH = b'<p style="color:black;background-color:white">%b</p>'
_BODY_START = re.compile(rb"<body\b[^>]*>", re.IGNORECASE)
_BODY_END = re.compile(rb"</(body|html)\b", re.IGNORECASE)


def _bodies(mail: Message) -> Iterator[Message]:
    """The parts that a mail program shows as text. A multipart that cannot be split is one."""
    for part in mail.walk():
        is_text = part.get_content_maintype() in ("text", "multipart") and not part.is_multipart()
        if is_text and (part is mail or part.get_content_disposition() != "attachment"):
            yield part


def _content(part: Message) -> bytes:
    content = part.get_payload(decode=True)
    assert isinstance(content, bytes)
    return content


def _part(raw: bytes, content_type: str) -> Message | None:
    parts = _bodies(message_from_bytes(raw, policy=_AS_GIVEN))
    return next((part for part in parts if part.get_content_type() == content_type), None)


def plain_text(raw: bytes) -> str:
    """The first `text/plain` body, or nothing."""
    part = _part(raw, "text/plain")
    return "" if part is None else _content(part).decode("latin-1")


def with_words(raw: bytes, words: str, in_front: bool = False) -> bytes:
    """Add ASCII words to the visible text of each body, so that they are in whichever one is shown."""
    mail = message_from_bytes(raw, policy=_AS_GIVEN)
    for part in _bodies(mail):
        content, addition = _content(part), f"\n{words}\n".encode("ascii")
        at = 0 if in_front else len(content)
        if part.get_content_type() == "text/html":
            addition = _PARAGRAPH % addition.replace(b"&", b"&amp;").replace(b"<", b"&lt;")
            if tag := (_BODY_START if in_front else _BODY_END).search(content):
                at = tag.end() if in_front else tag.start()
        content = content[:at] + addition + content[at:]
        if encode := _ENCODERS.get(str(part.get("Content-Transfer-Encoding")).strip().lower()):
            content = encode(content)
        part.set_payload(content.decode("ascii", "surrogateescape"))
    return mail.as_bytes(unixfrom=mail.get_unixfrom() is not None)


def is_html(raw: bytes) -> bool:
    """Whether the whole mail is one HTML body."""
    return message_from_bytes(raw).get_content_type() == "text/html"


def with_plain_alternative(raw: bytes, words: str) -> bytes:
    """Give a mail that `is_html` a `text/plain` alternative, which its reader never sees."""
    mail, plain, html = message_from_bytes(raw, policy=_AS_GIVEN), Message(), Message()
    plain["Content-Type"] = "text/plain"
    plain.set_payload(words)
    for name in "Content-Type", "Content-Transfer-Encoding":
        if name in mail:
            html[name] = mail[name]
            del mail[name]
    html.set_payload(raw.partition(b"\n\n")[2].decode("ascii", "surrogateescape"))
    mail["Content-Type"] = 'multipart/alternative; boundary="=_alternative"'
    mail.set_payload([plain, html])
    return mail.as_bytes(unixfrom=mail.get_unixfrom() is not None)
