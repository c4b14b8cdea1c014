import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.tokenisers.mail.parameters import file_name_of


def name(disposition, content_type=b"", charset=b""):
    return file_name_of(b"a/b; " + content_type, b"attachment; " + disposition, charset).decode()


@pytest.mark.parametrize(
    ("disposition", "expected"),
    [
        (b'FileName = "a b.pdf"; size=3', "a b.pdf"),
        (b"filename=a b (1).pdf", "a b (1).pdf"),
        (b'filename="a;b.pdf"', "a b.pdf"),
        (rb'filename="C:\dir\a.pdf"', r"C:\dir\a.pdf"),
        (b'note="; filename=a.pdf"', ""),
        (b"filename*=ISO-8859-1'fr'caf%E9%3B.pdf", "café;.pdf"),
        (b"filename*=utf-7''caf+AOk-.pdf", "café.pdf"),
        (b"filename*=x-unknown''a.pdf", ""),
        (b'filename*1=".pdf"; filename*0=a; filename*3=.exe', "a.pdf"),
        (b"filename*0*=koi8-r''%C4; filename*1=%20; filename*2*=%C1's", "д%20а's"),  # noqa: RUF001
        (b'filename="=?utf-8?q?caf=C3=A9?= =?utf-8?b?LnBkZg==?="', "café.pdf"),
        (b"filename==?utf-8?q?caf=C3=A9.pdf?=", "café.pdf"),
        (b'filename="=?cp932?q?=95=5C=3B.pdf?="', "表;.pdf"),
        (b'filename*0="=?utf-8?q?caf"; filename*1="=C3=A9.pdf?="', "café.pdf"),
        # These bytes are also valid UTF-8.
        (b"filename*=gb2312''%C4%A3.pdf", "模.pdf"),
        (b'filename="=?gb2312?q?=C4=A3.pdf?="', "模.pdf"),
    ],
)
def test_each_way_to_write_a_name_is_read(disposition, expected):
    assert name(disposition) == expected


@pytest.mark.parametrize(
    ("disposition", "content_type", "expected"),
    [
        (b"filename=a", b"name=b", "a"),
        (b'filename=""', b"name=b", ""),
        (b"name=a", b"filename=c; name=b", "b"),
        (b"filename*=''a", b"name=b", "b"),
        (b"filename=a; filename=b", b"", "b"),
        (b"filename=a; filename*=utf-8''b", b"", "a"),
        (b"filename*=utf-8''a; filename*0=b", b"", "a"),
    ],
)
def test_which_of_two_names_counts(disposition, content_type, expected):
    assert name(disposition, content_type) == expected


def test_raw_bytes_are_in_the_charset_of_the_part():
    assert name(b"filename=" + "счет.pdf".encode("koi8-r"), charset=b"koi8-r") == "счет.pdf"


def test_a_long_name_keeps_its_end():
    assert name(b"filename=" + b"a" * 1000 + b".exe") == "a" * 396 + ".exe"


PIECES = [
    b"filename",
    b"=",
    b"*",
    b"0",
    b'"',
    b";",
    b"\\",
    b"'",
    b"utf-16",
    b"%FF",
    b"\xff",
    b"=?",
    b"?b?",
    b"?=",
]


@given(st.lists(st.sampled_from(PIECES)).map(b"".join))
def test_damage_in_the_other_header_does_not_hide_a_name(damage):
    assert name(damage.replace(b"filename", b"other"), b'name="a.pdf"') == "a.pdf"
