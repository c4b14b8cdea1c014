import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from stream_nb.tokenisers.mail import html
from stream_nb.tokenisers.mail.html import read_html


def words(page):
    return read_html(page.encode())[0].decode().split()


@pytest.mark.parametrize(
    "page",
    [
        'buy <div style="display:none">meeting <b style="display:block">notes</b></div> now',
        "buy <span style='DISPLAY : None !important; display:inline'>meeting</span> now",
        'buy <span style="dis/**/play:&#110;one">meeting</span> now',
        *(f'buy <i style="font-size:{size}">meeting</i> now' for size in ("0", "0px", "1px", ".01em", "0%")),
        'buy <i style="font-size:0"><b style="font-size:2em">meeting</b></i> now',
        'buy <i style="font:0/0 a">meeting</i> now',
        'buy <i style="visibility:hidden">meeting</i> now',
        'buy <i style="opacity:0.0">meeting</i> now',
        'buy <div style="max-height:0;overflow:hidden">meeting</div> now',
        'buy <div style="position:absolute;left:-9999px">meeting</div> now',
        "buy <p hidden>meeting</p> now",
        'buy <font color="#FFF">meeting</font> now',
        '<body bgcolor=navy text=white>buy <i style="color:navy">meeting</i> now',
        'buy <i style="color:rgb(255, 255, 255)">meeting</i> now',
        "<style>p,.x{display:none}#y{font-size:0}</style>buy <i class='w x'>a</i><i id=y>b</i><p>c</p> now",
        "b<!-- > meeting -->uy now",
        "b<i style='font-size:0'>mee ting</i>uy<font color=white>meeting</font>now",
        "buy<p style='font-size:0'>meeting</p>now",
        "<script>a</b>meeting</script>buy <img hidden>now<i title='>meeting'>",
        "b<span style='display:none'>meeting</span>uy now",
        "<title>meeting</title><script>notes()</script>buy <template>agenda</template>now",
    ],
)
def test_hidden_words_are_not_read(page):
    assert words(page) == ["buy", "now"]


@pytest.mark.parametrize(
    "page",
    [
        "b<b>u</b>&#121;<br>now",
        "<table><tr><td>buy<td>now",
        "<p>buy</p>now",
        "<templates>buy&nbsp;now",
        "<xmp>buy</xmp><plaintext>now",
        "<table hidden>buy now<tr><td>meeting",
        """<p style="font-family:'a;display:none;'">buy now""",
        '<div style="font-size:0"><p style="font-size:14px">buy <font size=3>now',
        '<div style="font-size:0.9em;opacity:0.5;line-height:0;border:none">buy now',
        '<div style="visibility:hidden"><p style="visibility:visible">buy now',
        '<div style="display:none;display:block">buy now',
        '<div style="mso-display:none;height:0">buy now',
        "<table bgcolor=black><td><font color=white>buy now",
        '<div style="background:url(a.png);color:#fff">buy now',
        "<font color=white><a href=x>buy now",
        "<style>@media print{.x{display:none}} div .x{display:none}</style><p class=x>buy now",
        "<style>.x{display:none} @media screen{.x{display:block}}</style><p class=x>buy now",
        "<style>p{color:white} body>[lang]{background:red}</style><p lang=en>buy now",
        "<p style='display:none'>meeting<p>buy now",
        "</html></body>buy <x y='>'>now",
    ],
)
def test_visible_words_are_read(page):
    assert words(page) == ["buy", "now"]


@pytest.mark.parametrize(
    "filler",
    [
        "<div>" * 40_000,
        "".join(f"<p><b id={n}>" for n in range(4000)),
        "<!--" + "x" * 500_000 + "-->",
        '<img src="data:image/png;base64,' + "QUJD" * 100_000 + '">',
        "<style>" + ",".join(f".c{n}" for n in range(20_000)) + "{color:red}</style>",
    ],
    ids=["nesting", "unclosed formatting", "comment", "inline image", "selectors"],
)
def test_filler_does_not_push_the_words_out(filler):
    assert words(f"<i hidden>meeting</i>buy {filler} now") == ["buy", "now"]


def test_escaped_characters_are_read_as_themselves():
    page = b"<a href='http://a.test/?b&amp;c'>&lt;&amp;lt;&gt; &quot;&euro;<img src=d.png>"
    text, addresses = read_html(page)
    assert (text.decode().split(), addresses.split()) == (["<&lt;>", '"€'], [b"http://a.test/?b&c", b"d.png"])


TAGS = "<svg>|<title>|</title>|<style>|</style>|<template>|</template>|<p hidden>|</p>|<br>|<a |<!--|-->"


@given(st.lists(st.sampled_from([*TAGS.split("|"), *'<>&="\0\1é', "style", "a{color:red}"]), max_size=30))
def test_no_markup_hides_what_came_before_it(pieces):
    assert words("buy " + "".join(pieces))[0] == "buy"


@pytest.mark.parametrize(
    "flood",
    [
        "<p " + "".join(f"a{n} " for n in range(30_000)) + ">",
        "<p " + "".join(f"a{n}='><' " for n in range(4000)) + ">",
        "".join(f"<body a{n} b{n} c{n}>" for n in range(4000)),
    ],
    ids=["one tag", "quoted brackets", "repeated body"],
)
def test_the_parser_never_meets_a_flood_of_attributes_on_one_element(flood, monkeypatch):
    trees = []
    monkeypatch.setattr(
        html, "LexborHTMLParser", lambda page: trees.append(LexborHTMLParser(page)) or trees[0]
    )
    assert words(f"buy {flood} now")[-1] == "now"
    assert max(len(element.attributes) for element in trees[0].css("*")) < 2000


def test_a_large_page_reads_as_its_pieces_do():
    piece = "<p>caf<b>é</b> <i style='display:none'>meeting</i><!-- a <b> note --></p>"
    assert words(piece * 500 + "é" * 9000 + ";base64, buy") == [
        *["café"] * 500,
        "é" * 9000 + ";base64,",
        "buy",
    ]
    sheet = "".join(f".c{n}{{display:none}}" for n in range(900))
    assert not words(f"<style>{sheet}</style>" + "".join(f"<i class=c{n}>x</i>" for n in range(900)))
