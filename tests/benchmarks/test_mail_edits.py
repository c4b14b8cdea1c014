"""An edit that missed the visible text would make any filter look robust."""

import base64
from email import message_from_bytes, policy

import pytest

from benchmarks.mail_edits import is_html, plain_text, with_plain_alternative, with_words
from stream_nb import StreamNB

HTML = b"<html><body bgcolor=black><font color=white>cheap pills caf\xe9</body></html>"
HTML_TYPE = b"Content-Type: text/html; charset=iso-8859-1\n"
BODIES = {
    "plain": b"\ncheap pills\n",
    "html": HTML_TYPE + b"\n" + HTML,
    "bare html": HTML_TYPE + b"\n<b>cheap pills",
    "base64": HTML_TYPE + b"Content-Transfer-Encoding: BASE64\n\n" + base64.encodebytes(HTML),
    "quoted-printable": b"Content-Transfer-Encoding: quoted-printable\n\nche=\nap pills=",
    "nested": b'Content-Type: multipart/mixed; boundary="a"\n\n--a\n'
    b'Content-Type: multipart/alternative; boundary="b"\n\n--b\n\ncheap pills\n--b\n%b\n%b\n--b--\n'
    b"--a\nContent-Type: image/gif\n\nGIF89a\n--a--\n" % (HTML_TYPE, HTML),
    "no boundary": b'Content-Type: multipart/mixed; boundary="a"\n\ncheap pills\n',
}
MAILS = {name: b"Subject: offer\n" + body for name, body in BODIES.items()}


def words(mail):
    return [token for token in StreamNB(kind="mail").tokens(mail) if " " not in token]


@pytest.mark.parametrize("in_front", [False, True])
@pytest.mark.parametrize("name", MAILS)
def test_added_words_are_read_and_nothing_is_lost(name, in_front):
    after = words(with_words(MAILS[name], "budget <meeting", in_front))
    assert set(after) == {*words(MAILS[name]), "budget", "<", "meeting"}
    assert (after.index("budget") < after.index("cheap")) == in_front


def test_each_alternative_gets_the_words():
    assert with_words(MAILS["nested"], "budget").count(b"budget") == 2


@pytest.mark.parametrize("name", ["html", "base64"])
def test_a_plain_alternative_leaves_what_the_reader_sees(name):
    mail = with_plain_alternative(MAILS[name], "budget meeting")
    assert is_html(MAILS[name])
    assert plain_text(mail) == "budget meeting"
    assert message_from_bytes(mail, policy=policy.default).get_body().get_content() == HTML.decode("latin-1")
