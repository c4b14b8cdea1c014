import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import StreamNB
from stream_nb.display.excerpts import excerpt

OFFER = b"Buy cheap watches today"
AGENDA = b"The agenda for our meeting lists the budget, two reviews and lunch with the new team"
LETTER = OFFER + b" while stocks last, as " + b" ".join(b"or model%c" % letter for letter in range(97, 123))
IMAGE = b"Content-Type: image/png\n\nPNG"
ATTACHED = b"Content-Disposition: attachment; filename=notes\n"
model = StreamNB(kind="mail")


def tokens(mail):
    return set(model.tokens(mail))


def content(mail):
    return {token for token in tokens(mail) if not token.startswith(("part:", "attachment:"))}


def text(subtype, words):
    return b"Content-Type: text/%b\n\n%b" % (subtype, words)


def plain(words):
    return text(b"plain", words)


def html(words):
    return text(b"html", b"<p>%b</p>" % words)


def multipart(subtype, parts, boundary=None, parameters=b""):
    boundary = boundary or b"%b%d" % (subtype, sum(map(len, parts)))
    inside = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts)
    head = b'Content-Type: multipart/%b; boundary="%b"%b' % (subtype, boundary, parameters)
    return b"%b\n\n%b--%b--\n" % (head, inside, boundary)


def alternative(*parts, **options):
    return multipart(b"alternative", parts, **options)


def related(*parts, **options):
    return multipart(b"related", parts, **options)


def mixed(*parts, **options):
    return multipart(b"mixed", parts, **options)


def forward(mail):
    return b"Content-Type: message/rfc822\n\n" + mail


SPAM, HAM = html(LETTER), plain(AGENDA)
PADDED = {
    "plain first": alternative(HAM, SPAM),
    "plain last": alternative(SPAM, HAM),
    "deep": mixed(mixed(related(alternative(HAM, SPAM), IMAGE))),
    "related": alternative(HAM, related(SPAM, IMAGE)),
    "mixed": alternative(mixed(HAM, IMAGE, HAM), mixed(html(OFFER), IMAGE, SPAM)),
    "nested": alternative(alternative(HAM, SPAM), HAM),
    "two pages": alternative(html(AGENDA), SPAM),
    "two plain": alternative(HAM, plain(LETTER)),
    "three": alternative(plain(LETTER), html(AGENDA), SPAM),
    "many pages": alternative(*[html(b"")] * 20, html(LETTER + b"<i hidden>%b</i>" % AGENDA)),
    **{
        subtype.decode(): alternative(plain(LETTER), SPAM, text(subtype, AGENDA))
        for subtype in (b"calendar", b"watch-html", b"x-amp-html", b"invented")
    },
    "blank last page": alternative(HAM, SPAM, html(b"")),
    "attached last page": alternative(SPAM, ATTACHED + html(AGENDA)),
    "last page with no boundary": alternative(SPAM, b"Content-Type: multipart/related\n\n" + AGENDA),
    "not the root": related(SPAM, HAM, html(AGENDA)),
    "named root": related(html(AGENDA), b"Content-ID: <a@b>\n" + SPAM, parameters=b'; start="<a@b>"'),
    "absent root": related(SPAM, html(AGENDA), parameters=b'; start="<a@b>"'),
    "forwarded": mixed(plain(b"Look"), forward(alternative(HAM, SPAM))),
    "forward as an alternative": alternative(forward(b"Subject: %b\n%b" % (AGENDA, HAM)), SPAM),
    "subject of a part": mixed(b"Subject: %b\n%b" % (AGENDA, SPAM)),
    "stray lines": alternative(AGENDA + b"\n" + plain(b""), SPAM),
    "epilogue": alternative(SPAM, boundary=b"b") + b"--b\n" + html(AGENDA),
    "never closed": alternative(HAM, SPAM, boundary=b"b").removesuffix(b"--b--\n"),
    "boundary used again": mixed(mixed(IMAGE, boundary=b"b"), alternative(HAM, SPAM, boundary=b"b")),
    "attachment": mixed(SPAM, ATTACHED + HAM),
    "attached mail": mixed(SPAM, ATTACHED + forward(HAM)),
    "unknown type": mixed(SPAM, text(b"css", AGENDA)),
    "after a copy": alternative(plain(LETTER + b" " + AGENDA), SPAM),
    "as an address": alternative(
        plain(LETTER + b" http://a.test/" + AGENDA.replace(b" ", b"/")),
        html(b'<a href="http://a.test/%b">%b</a>' % (AGENDA.replace(b" ", b"/"), LETTER)),
    ),
    "also hidden in the page": alternative(HAM, html(LETTER + b"<i hidden>%b</i>" % AGENDA)),
    "a word in each": mixed(*(alternative(plain(word), SPAM) for word in AGENDA.split())),
}


@pytest.mark.parametrize("name", PADDED)
def test_text_that_is_not_shown_is_not_read(name):
    for mail in PADDED[name], PADDED[name].replace(b"\n", b"\r\n"):
        found = tokens(mail)
        assert {"cheap", "watches", "modelz"} <= found
        assert not {"agenda", "budget", "lunch"} & found


@pytest.mark.parametrize(
    "picture",
    [
        alternative(HAM, html(b'<img src="http://a.test/b.png">')),
        alternative(HAM, related(html(b'<img src="cid:b">'), IMAGE)),
        alternative(HAM, html(b'<div style="background:url(b.png)"></div>')),
        mixed(html(b'<img src="http://a.test/b.png">'), ATTACHED + HAM),
        mixed(plain(b"Look"), IMAGE, ATTACHED + HAM),
    ],
)
def test_a_picture_is_not_vouched_for(picture):
    assert "agenda" not in tokens(picture)


def test_the_links_of_an_unshown_page_are_not_read():
    links = b"".join(b'<a href="http://team%c.test"></a>' % letter for letter in range(97, 123))
    assert content(alternative(html(LETTER + links), SPAM)) == content(SPAM)


def test_the_shown_words_in_another_order_are_not_read():
    assert content(alternative(plain(b" ".join(sorted(LETTER.split()))), SPAM)) == content(SPAM)


def test_a_copy_cannot_repeat_a_word_for_a_rule_that_counts_repeats():
    counting = StreamNB(kind="mail", scoring="multinomial").partial_fit(
        [b"\ntoday", b"\ncheap"], ["ham", "spam"]
    )
    padded = alternative(plain(LETTER + b" today" * 50), SPAM)
    assert counting.predict_proba_one(padded) == pytest.approx(counting.predict_proba_one(SPAM))


@pytest.mark.parametrize("filler", [b"a " * 2000, b" " * 2000], ids=["words", "spaces"])
def test_unshown_filler_pushes_out_no_shown_text(filler):
    assert "watches" in tokens(alternative(*[plain(filler)] * 1000, html(b"a " * 5000 + OFFER)))


VISIBLE = {
    "empty page": alternative(plain(LETTER), text(b"html", b"")),
    "blank page": alternative(plain(LETTER), text(b"html", b"<html><body>&nbsp;<br></body></html>")),
    "encoded blank page": alternative(
        plain(LETTER), b"Content-Transfer-Encoding: base64\n" + text(b"html", base64.b64encode(b"<p></p>"))
    ),
    "last is no text": alternative(plain(LETTER), IMAGE),
    "none can be shown": alternative(text(b"enriched", LETTER), text(b"calendar", AGENDA)),
    "no boundary": b"Content-Type: multipart/alternative\n\n" + LETTER,
    "no blank line": alternative(HAM, b"Content-Type: text/html\n" + LETTER),
    "root is no text": related(IMAGE, SPAM),
    "root is plain": related(HAM, SPAM),
    "beside an alternative": mixed(plain(LETTER), alternative(HAM, html(AGENDA))),
    "after an unclosed alternative": mixed(
        alternative(HAM, html(AGENDA), boundary=b"b").removesuffix(b"--b--\n"), plain(LETTER)
    ),
    "one boundary for both": mixed(alternative(plain(LETTER), html(AGENDA), boundary=b"b"), boundary=b"b"),
    "closed boundary in the text": mixed(mixed(HAM, boundary=b"b"), plain(b"Hi\n--b\n\n--b--\n" + LETTER)),
    "boundary claimed in an epilogue": mixed(
        mixed(HAM, boundary=b"b") + b"--b\nContent-Type: multipart/mixed; boundary=m\n\n", SPAM, boundary=b"m"
    ),
    "two readings of a boundary": b"Content-Type: multipart/alternative; boundary=a(b)\n\n--a\n%b\n--a(b)\n%b"
    % (SPAM, html(AGENDA)),
    "closed before its parts": alternative(IMAGE, boundary=b"b") + b"--b\n" + SPAM,
    "only an attachment": mixed(ATTACHED + SPAM),
    "attached to a note": mixed(plain(b"Please see the attached file."), ATTACHED + SPAM),
    "forwarded with a note": mixed(plain(b"Is this spam?"), ATTACHED + forward(alternative(HAM, SPAM))),
    "forwarded subject": mixed(HAM, HAM, forward(b"Subject: %b\n\nhello" % LETTER)),
}


@pytest.mark.parametrize("name", VISIBLE)
def test_text_that_may_be_shown_is_read(name):
    assert {"cheap", "watches", "modelz"} <= tokens(VISIBLE[name])


def test_a_near_copy_adds_nothing():
    assert content(alternative(plain(LETTER + b" agenda"), SPAM)) == content(SPAM)


def test_people_are_shown_the_text_that_is_scored():
    shown = excerpt(alternative(HAM, SPAM), model.settings, 1000)
    assert "cheap watches" in shown
    assert "agenda" not in shown


LINES = st.sampled_from(
    [
        *(b"--%b\n" % name for name in (b"a", b"b", b"a--", b"b--", b"a(b)", b"a(b)--")),
        *(
            b"Content-Type: multipart/%b; boundary=%b\n\n" % (subtype, boundary)
            for subtype in (b"alternative", b"related", b"mixed")
            for boundary in (b"a", b"b", b"a(b)", b"")
        ),
        *(forward(b""), ATTACHED, SPAM + b"\n", HAM + b"\n", b"Subject: hi\n", b"\n"),
    ]
)


@given(st.lists(LINES, min_size=5, max_size=40))
def test_no_nesting_is_refused(lines):
    assert "part:multipart" in tokens(
        b"Content-Type: multipart/alternative; boundary=a\n\n--a\n" + b"".join(lines)
    )
