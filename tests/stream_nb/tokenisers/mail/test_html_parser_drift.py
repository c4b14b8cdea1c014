"""Tokens are part of the snapshot format, and selectolax decides those of HTML mail.

The pages are model-written. `html_tokens.json` holds the tokens that stream-nb 0.1.0 read in them with
selectolax 1.0.2. Most pages hide a word, so that a change in the tree shows as a change in the tokens.
"""

import json
from importlib.metadata import version
from pathlib import Path

import pytest

from stream_nb import StreamNB

PAGES = {
    "implied paragraphs": "<p hidden>one<p>two<p hidden>three<div>four</div>fi</p>ve",
    "implied list items": (
        "<ul><li hidden>one<li>two<ul><li hidden>three</ul>four</ul><dl><dt hidden>five<dd>six"
    ),
    "implied head and body": "<title>one</title>two<head><meta name=x>three</head></body></html>four",
    "repeated body": "<body text=white>one<body text=black bgcolor=black>two<font color=black>three",
    "headings": "<h1 hidden>one<h2>two</h1>three",
    "misnested formatting": "<b hidden>one<i>two</b>three</i>four <b hidden>five<p>six</b>seven</p>",
    "reopened formatting": "<p>one<font color=white>two<p>three</font>four",
    "nested links": "<a hidden href=http://one.test>two<a href=http://three.test>four</a>five",
    "nested forms": "<form action=http://one.test>two<form hidden action=http://three.test>four</form>five",
    "stray end tags": "on</span>e tw</br>o thr</div>ee <span hidden/>four</span>five",
    "text outside cells": "on<table hidden>e<tr><td>two</td><b>three</b></tr></table>four",
    "implied cells": "<table><td hidden>one<td>two<tr bgcolor=black><td>three<caption>four</table>",
    "cells with no table": "on<td hidden>e</td><tr>two",
    "table in a paragraph": "<p hidden>one<table><td>two</table><p>three",
    "the same with a doctype": "<!doctype html><p hidden>one<table><td>two</table><p>three",
    "named entities": (
        "caf&eacute; na&iumlve &notit; &notin; a&amp;b &lt;c&gt; d&nbsp;e f&shy;g &fjlig;ord &bogus;"
    ),
    "numeric entities": (
        "&#118;ia&#x67ra &#128;5 &#x9C;uf a&#0;b c&#xD800;d e&#x110000;f &#x1D400;pple g&#13;h"
    ),
    "entities in addresses": (
        '<a href="http&colon;//o&#110;e.test/?a&copy=b">two</a><img src=http://th&#114;ee.test>'
    ),
    "comments": "o<!-- a > b -->ne t<!-->wo th<!--->ree fo<!-- c --!>ur fi<!-- <!-- d -->ve <!-- six",
    "bogus comments": "o<!a>ne t</ b>wo th<![CDATA[c]]>ree fo</>ur a < b <3",
    "processing instructions": (
        'o<?xml version="1.0"?>ne t<?php a ?>wo th<?b c>ree <?xml:namespace prefix=o />four'
    ),
    "conditional comments": "<!--[if mso]><p>one</p><![endif]--><![if !mso]>two<![endif]> <o:p>three</o:p>",
    "noscript": (
        "<head><noscript><p>one</p></noscript></head><noscript>two<b hidden>three</b>&amp;</noscript>"
    ),
    "template": "one <template><td>two<template>three</template>four<img src=http://five.test></template>six",
    "styles in a template": "<template><style>p{display:none}</style></template><p>one",
    "svg": "<svg><title>one</title><text>two<![CDATA[ three]]></text><g hidden/>four <g hidden><p>five",
    "html in svg": "<svg><foreignObject hidden><p>one</p></foreignObject><a xlink:href=http://two.test>three",
    "mathml": "<math><mi hidden>one</mi><mtext><b>two</b></mtext><mo hidden/>three</math>",
    "textarea": "<textarea>\none<b hidden>two</b>&eacute;</textarea>three",
    "raw text": (
        "<xmp>one<b>&amp;</xmp><iframe><b>two</iframe><noembed>three</noembed><plaintext>four</plaintext>"
    ),
    "script": "o<script><!--<script>a</script>b--></script>ne <style>a</b></style >two",
    "select": (
        "<select><option hidden>one<option>two<div hidden>three</div><img src=http://four.test></select>"
    ),
    "frames": "<frameset><frame src=http://one.test><noframes>two</noframes></frameset>three",
    "image for img": "on<image src=http://two.test>e",
    "quoting": (
        "<i style=display:none>one</i><i style='display:none'>two</i><i style=`display:none`>three</i>"
    ),
    "odd attributes": (
        '<I/HIDDEN>one</I><i a="b"hidden>two</i><i style="" style=display:none>three</i><i "=x>four'
    ),
    "markup in values": (
        "<i title='a>b<c\"d' alt=\"e'&quot; hidden\">one</i> <a href='http://two.test/\">x'>three"
    ),
    "unfinished tag": 'one <a href="http://two.test>three',
    "control characters": "o\0ne t<b\0 hidden>wo</b\0> thr\ree <pre>\n\nfour\ffive</pre>",
    "style sheets": "<p class=a>one<p id=b>two<p>three<style><!-- .a,#b{display:none} --></style>",
}
STORED = json.loads(Path(__file__).with_name("html_tokens.json").read_text("utf-8"))


@pytest.mark.parametrize("name", PAGES)
def test_html_mail_gives_the_tokens_that_stored_models_learned(name):
    mail = b"Content-Type: text/html; charset=utf-8\n\n" + PAGES[name].encode()
    assert sorted(StreamNB(kind="mail").tokens(mail)) == STORED[name], (
        f"HTML mail now gives other tokens, with selectolax {version('selectolax')}. A stored model would "
        "score such mail differently, and could not take it back exactly. If stream-nb's own HTML code has "
        "not changed, the parser has: exclude this selectolax in pyproject.toml, or make up for it in "
        "stream_nb/tokenisers/mail/html.py. Change html_tokens.json only to accept a better reading of "
        "damaged mail, and say so in the changelog."
    )
