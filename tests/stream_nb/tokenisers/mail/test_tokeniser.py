import base64
import quopri
import tracemalloc
from email.message import EmailMessage
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import StreamNB
from stream_nb.kernels.words import WORDS_SHAPES_PAIRS
from stream_nb.tokenisers.mail.tokeniser import MailTokeniser
from stream_nb.tokenisers.text import FIELD

HEAD = b"From: Ann <ann@example.com>\nTo: bob@example.org\n"
WORDS = {"cheap", "watches"}
ENCODED = b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(b"cheap watches")
model = StreamNB(kind="mail")


def tokens(mail):
    return set(model.tokens(mail))


def mail(body, *headers):
    return HEAD + b"".join(header + b"\n" for header in headers) + b"\n" + body


def multipart(*parts, boundary=b"b"):
    inside = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts)
    return b'Content-Type: multipart/mixed; boundary="%b"\n\n%b--%b--\n' % (boundary, inside, boundary)


def test_headers_are_tokens_under_their_names():
    found = tokens(mail(b"hello", b"Subject: Free\n\tlunch", b"X-Mailer: Mutt"))
    assert {"subject:free lunch", "from:ann", "to:bob", "x_mailer:mutt", "hello"} <= found
    assert not {"free", "ann", "subject:hello"} & found


@pytest.mark.parametrize(
    "header",
    [
        b"Content-Type: text/plain; name*",
        b"To: (c):",
        b'To: "',
        b"Message-ID: <[a@example.com]>",
        b"Content-Type: ;;;",
        b"Content-Type: multipart/mixed",
        b"Content-Type: multipart/mixed; boundary=absent",
        b"Content-Type: message/rfc822",
        b"Content-Transfer-Encoding: invented",
        b"Content-Disposition: inline; filename*0*=x'y'%; filename*9",
        b"Subject: =?utf-8?b?====?= =?x?q?=?= =?",
        b"a line with no colon",
        b": no name",
        b"X-Bytes: \x00\xff\x1e\xfe",
    ],
)
def test_a_broken_header_costs_no_other_words(header):
    assert {*WORDS, "from:ann", "x_after:kept"} <= tokens(mail(b"cheap watches", header, b"X-After: kept"))


@pytest.mark.parametrize(
    "broken",
    [
        b"cheap watches",
        b"\ncheap watches",
        b"Subject: hello\ncheap watches",
        b"Subject: hello\r\rcheap watches\r",
        b"no header\n" + ENCODED,
        multipart(ENCODED).removesuffix(b"--b--\n"),
        multipart(b"cheap watches"),
        multipart(
            *[b"Content-Type: text/html\n\n<p>"] * 20, b"Content-Type: text/html\n\n<p>cheap<br>w&#97;tches"
        ),
        multipart(b"Content-Type: multipart/mixed; boundary=absent\n\ncheap watches"),
        multipart(multipart(b"\nfirst"), ENCODED),
        multipart(multipart(b"\nfirst", boundary=b"bb"), ENCODED),
        multipart(b"\n-- \n--bb\ncheap watches"),
        multipart(b"Content-Type: message/rfc822\n\n" + multipart(ENCODED, boundary=b"c")),
        multipart(ENCODED).replace(b"--b\n", b"--b  \n"),
        b"Content-Type: message/rfc822\n\n" * 500 + b"\ncheap watches",
        b"Content-Transfer-Encoding: base64\n\ncheap watches",
        ENCODED.replace(b"==", b""),
        ENCODED.replace(b"Y2hl", b"Y 2!h*\nl "),
        ENCODED + b"a footer that the list added\n",
        b"Content-Transfer-Encoding: base64\n\nY2hlYXA=\nIHdhdGNoZXM=\nx",
        b"Content-Transfer-Encoding: quoted-printable\n\n=ZZ che= \nap wa=74ches =",
    ],
    ids=lambda broken: broken[-40:].decode(),
)
def test_broken_mime_keeps_its_words(broken):
    assert tokens(broken) >= WORDS


HOSTILE = {
    "parameters": lambda: (
        b"Content-Type: text/plain" + b"".join(b";\n name%d=v" % n for n in range(100_000)) + b"\n" + ENCODED
    ),
    "nesting": lambda: (
        b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(10_000))
        + ENCODED
    ),
    "siblings": lambda: multipart(*[b"\nx"] * 1000, ENCODED, *[b"\nx"] * 200_000),
    "attachment": lambda: multipart(
        b"Content-Type: video/mp4\n\n" + (b"QUJD" * 19 + b"\n") * 330_000, ENCODED
    ),
    "filler part": lambda: multipart(b"\n" + b"filler " * 1_000_000, ENCODED),
    "spaces": lambda: b"\n" + b" \n" * 200_000 + b"cheap watches",
    "headers": lambda: b"X-Filler: a b c d e f g\n" * 100_000 + ENCODED,
    "one header": lambda: b"References: " + b"<a@b> " * 1_000_000 + b"\n" + ENCODED,
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_structure_takes_bounded_memory_and_hides_nothing(name):
    hostile = HEAD + b"Subject: offer\n" + HOSTILE[name]()
    tokens(HEAD)
    tracemalloc.start()
    try:
        found = tokens(hostile)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert {*WORDS, "subject:offer", "from:ann"} <= found
    assert peak < 60e6


def test_a_flood_of_headers_does_not_push_out_the_subject_or_sender():
    flood = b"".join(b"X-%d: filler\n" % n for n in range(5000))
    assert {"subject:offer", "from:ann", "hello"} <= tokens(flood + mail(b"hello", b"Subject: offer"))


@pytest.mark.parametrize(
    ("text", "declared", "codec"),
    [
        ("免费领取發票", "gb2312", "gbk"),
        ("免費領取發票", "big5", "big5"),
        ("รับเงินฟรี", "windows-874", "cp874"),
        ("無料で配布①", "Shift_JIS", "cp932"),
        ("無料で配布", "ISO-2022-JP", "iso2022_jp"),
        ("무료 쿠폰", "ks_c_5601-1987", "cp949"),
        ("скидка сегодня", '"koi8-r"', "koi8_r"),
        ("cœur brisé", "iso-8859-1", "cp1252"),
        ("prix cassé", "utf-7", "utf_7"),
        ("prix cassé", "utf-16", "utf_16"),
        ("cheap watches", "utf-16le", "utf_16_le"),
        ("prix cassé", "", "cp1252"),
        ("prix cassé", "invented", "utf_8"),
        ("prix cassé", "punycode", "cp1252"),
        ("prix cassé", "us-ascii", "utf_8"),
    ],
)
def test_a_charset_reads_as_its_utf8_twin(text, declared, codec):
    header = f"Content-Type: text/plain; charset={declared}".encode()
    twin = tokens(mail(text.encode()))
    assert twin > tokens(mail(b""))
    assert tokens(mail(text.encode(codec), header)) == twin
    assert tokens(mail(b"", header).decode() + text) == twin


def test_html_may_declare_its_own_charset():
    page = '<meta http-equiv=Content-Type content="text/html; charset=koi8-r">скидка'
    assert "скидка" in tokens(mail(page.encode("koi8_r"), b"Content-Type: text/html"))


def test_raw_bytes_in_a_header_have_the_bodys_charset():
    subject = b"Subject: " + "скидка".encode("koi8_r")
    assert "subject:скидка" in tokens(mail(b"", subject, b"Content-Type: text/plain; charset=koi8-r"))


@pytest.mark.parametrize(
    "start", [b"From ann@example.com Thu Aug 22 12:36:23 2002\n", b"From -\n", b"\xef\xbb\xbf"]
)
def test_what_a_file_puts_first_is_not_read(start):
    assert tokens(start + mail(b"hello")) == tokens(mail(b"hello"))


@pytest.mark.parametrize(
    ("spam", "ham", "new"),
    [
        ("免费领取发票", "明天下午开会", "请来领取发票吧"),
        ("รับเงินฟรีทันที", "ประชุมพรุ่งนี้", "มารับเงินฟรี"),
        ("無料で配布します", "明日は会議です", "今すぐ無料配布"),
    ],
)
def test_scripts_without_spaces_are_learned(spam, ham, new):
    learner = StreamNB(kind="mail").partial_fit([mail(spam.encode()), mail(ham.encode())], ["spam", "ham"])
    assert learner.predict_proba_one(mail(new.encode()))["spam"] > 0.5


@pytest.mark.parametrize("word", ["vi&#8203;agra", "vi&shy;agra", "vi&#x430;gra", "&#xff56;IAGRA"])
def test_disguises_written_as_entities_are_undone(word):
    assert "viagra" in tokens(mail(word.encode(), b"Content-Type: text/html"))


@pytest.mark.parametrize(
    "header",
    [
        b"X-Spam-Status: Yes, score=9.1\n\ttests=BAYES_99",
        b"x-spam-flag: YES",
        b"X-Bogosity: Spam, tests=bogofilter",
        b"X-Rspamd-Action: reject",
        b"X-Spamd-Result: default: True",
        b"X-DSPAM-Result: Spam",
        b"X-CRM114-Status: SPAM",
        b"X-Forefront-Antispam-Report: SFV:SPM",
        b"X-MS-Exchange-Organization-SCL: 9",
        b"X-Virus-Scanned: amavisd",
        b"X-Hammie-Disposition: Yes",
        b"X-Text-Classification: spam",
        b"X-Proofpoint-Spam-Details: rule=spam",
        b"X-Barracuda-Spam-Flag : YES",
        b"X-Stream-NB-Label: spam",
        b"X-Gmail-Labels: Spam",
        b"X-Mozilla-Status: 0001",
        b"Status: RO",
        b"Date: Thu, 22 Aug 2002 12:36:23 +0100",
    ],
)
def test_verdicts_and_mailbox_notes_are_ignored(header):
    assert tokens(header + b"\n" + mail(b"hello", header)) == tokens(mail(b"hello"))


@pytest.mark.parametrize(
    "tag",
    [b"[SPAM]", b"***SPAM***", b"*****SPAM*****", b"{Spam?}", b"[Possible Spam]", b"[SPAM 7.1]", b"SPAM:"],
)
def test_a_filters_subject_tag_is_ignored(tag):
    plain = tokens(mail(b"", b"Subject: [team] spam report"))
    assert {"subject:team", "subject:spam"} <= plain
    tagged = tag + b" [team] spam report"
    assert tokens(mail(b"", b"Subject: " + tagged)) == plain
    assert tokens(mail(b"", b"Subject: =?utf-8?b?%b?=" % base64.b64encode(tagged))) == plain


def test_the_time_of_delivery_is_ignored():
    first, second = (
        tokens(mail(b"", b"Received: from relay by mx;\n " + time))
        for time in (b"Thu, 22 Aug 2002 12:36:23", b"Mon, 3 Jan 2022 01:00:00")
    )
    assert first == second >= {"received:relay"}


def linked_image(host):
    page = f'<a href="https://bank.example@{host}/a"><img src="http://img.{host}/b.png"></a>'
    return mail(page.encode(), b"Content-Type: text/html")


def one_pdf(name):
    message = EmailMessage()
    message.set_content(b"%PDF secret", "application", "pdf", filename=name)
    return message.as_bytes()


def test_a_mail_with_no_text_is_learned_from_its_links_and_parts():
    assert {"link:pills", "link:img", "part:html"} <= tokens(linked_image("pills.test"))
    assert "link:bank" not in tokens(linked_image("pills.test"))
    for make, spam, ham in [(linked_image, "pills.test", "club.test"), (one_pdf, "prize.pdf", "minutes.pdf")]:
        learner = StreamNB(kind="mail").partial_fit([make(spam), make(ham)] * 5, ["spam", "ham"] * 5)
        assert learner.predict([make("new-" + spam), make("new-" + ham)]).tolist() == ["spam", "ham"]


@pytest.mark.parametrize("name", ["счет.exe", "счет; a.exe", "long " * 30 + "счет.exe"])
def test_an_attachment_gives_its_name_and_type_and_not_its_bytes(name):
    found = tokens(one_pdf(name))
    assert {"attachment:счет", "attachment:exe", "part:pdf"} <= found
    assert all(":" in token for token in found)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("name", "encode"),
    [(b"8bit", bytes), (b"Quoted-Printable", quopri.encodestring), (b"BASE64", base64.encodebytes)],
)
def test_transfer_encodings_and_line_ends_change_nothing(name, encode, newline):
    text = "Prix cassés = 50% sur les montres, ".encode() * 9 + b"\nfin"
    part = b"Content-Transfer-Encoding: %b\n\n%b" % (name, encode(text))
    assert tokens((HEAD + part).replace(b"\n", newline)) == tokens(mail(text))
    assert tokens(multipart(part).replace(b"\n", newline)) == tokens(multipart(b"\n" + text))


@pytest.mark.parametrize(
    "subject",
    [
        b"=?UTF-8?B?cHJpeCBjYXNzw6k=?=",
        b"=?utf-8?b?cHJpeCBjYXNzw6k?=",
        b"=?iso-8859-1?q?prix_cass=E9?=",
        b"=?utf-8?q?prix_cass=C3?=\n =?utf-8?q?=A9?=",
        b"prix ca=?latin1*fr?Q?ss=E9?=",
        b"=?invented?q?prix_cass=E9?=",
    ],
)
def test_an_encoded_subject_reads_as_a_plain_one(subject):
    for name in (b"Subject: ", b"Organization: "):
        assert tokens(mail(b"", name + subject)) == tokens(mail(b"", name + "prix cassé".encode()))


PIECES = st.binary(max_size=8) | st.sampled_from(
    [
        *b"\n|\n\n|\r\n|\r| |--b\n|--b--\n|Subject: |To: |Received:|;".split(b"|"),
        *b"=?utf-7?q?|=?utf-16?b?|?=|=FF|/w==|\x1e|://|<a href=".split(b"|"),
        *(b"Content-Type: " + kind for kind in (b"text/html\n", b"message/rfc822\n", b"a/b; name=")),
        *(
            b"Content-Type: text/plain; charset=%b\n" % name
            for name in (b"utf-16", b"utf-7", b"gbk", b"utf-8")
        ),
        *(b"Content-Transfer-Encoding: " + name for name in (b"base64\n", b"quoted-printable\n")),
        b"Content-Type: multipart/mixed; boundary=b\n",
        FIELD + b"forged ",
    ]
)


@given(st.lists(st.lists(PIECES, max_size=20).map(b"".join), max_size=4))
def test_any_bytes_read_the_same_in_a_batch_as_alone_and_forge_no_field(mails):
    def keys(batch):
        pieces = MailTokeniser(WORDS_SHAPES_PAIRS).tokenise(batch)
        return [piece.keys[start:end].tolist() for piece in pieces for start, end in pairwise(piece.bounds)]

    assert keys(mails) == [keys([one])[0] for one in mails]
    assert not any(FIELD + b"forged" in text for text in MailTokeniser(WORDS_SHAPES_PAIRS).rewrite(mails))


@pytest.mark.parametrize(
    ("parameter", "boundary"),
    [
        (b'boundary*1="cd"; boundary*0="ab"', b"abcd"),
        (b"boundary*=us-ascii'en'a%62", b"ab"),
        (b"boundary=ab(a comment)", b"ab"),
        (b"boundary=(a comment) ab", b"ab"),
        (b"boundary=ab(c)", b"ab(c)"),
        (rb'boundary="a\"b"', b'a"b'),
        (rb'boundary="a\b"', rb"a\b"),
    ],
)
def test_an_unusual_boundary_hides_no_part(parameter, boundary):
    unusual = b"Content-Type: multipart/mixed; %b\n\n--%b\n%b" % (parameter, boundary, ENCODED)
    assert tokens(unusual) >= WORDS
    assert tokens(multipart(unusual, boundary=b"outer")) >= WORDS


@pytest.mark.parametrize("parameter", [b"charset*=us-ascii''koi8-r", b"charset=koi8-r(Russian)"])
def test_an_unusual_charset_parameter_is_understood(parameter):
    assert "привет" in tokens(mail("привет".encode("koi8-r"), b"Content-Type: text/plain; " + parameter))


@pytest.mark.parametrize("charset", [b"", b"us-ascii", b"iso-8859-1"])
def test_a_stray_byte_does_not_garble_utf_8(charset):
    assert "привет" in tokens(
        mail("привет".encode() + b" \xff x", b"Content-Type: text/plain; charset=" + charset)
    )


def test_a_signature_or_a_rule_ends_no_part():
    assert tokens(multipart(b"\nhi\n-- \nScore: cheap\n----\nwatches")) >= WORDS
