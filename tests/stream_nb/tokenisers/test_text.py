import re
import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import StreamNB
from stream_nb.kernels.words import WORDS_SHAPES_PAIRS
from stream_nb.tokenisers.text import MAX_TEXT_BYTES, TextTokeniser

tokens = StreamNB().tokens


def keys(*messages):
    return [
        piece.keys[start:end].tolist()
        for piece in TextTokeniser(WORDS_SHAPES_PAIRS).tokenise(
            [m if isinstance(m, bytes) else m.encode() for m in messages]
        )
        for start, end in pairwise(piece.bounds)
    ]


@given(
    st.lists(st.text("aB_019 \n\0.$-", max_size=12) | st.text("xY7", max_size=35), max_size=12).map(" ".join)
)
def test_ascii_tokens_are_words_shapes_and_pairs(text):
    words = re.findall(r"\w+|[!-/:-@\[-^`{-~]+", text.lower())
    shapes = [re.sub(r"\d", "0", word) for word in words]
    pairs = map(" ".join, pairwise(["<start>", *shapes, "<end>"] if words else []))
    assert sorted(tokens(text)) == sorted({*words, *shapes, *pairs})


@given(st.lists(st.binary(max_size=200) | st.text(max_size=80).map(lambda t: t.encode(errors="replace"))))
def test_any_bytes_read_the_same_in_a_batch_as_alone(messages):
    assert keys(*messages) == [keys(message)[0] for message in messages]


@pytest.mark.parametrize(
    "disguised",
    [
        "via\u200bg\u00adra",
        "\uff56\uff49\uff41\uff47\uff52\uff41",
        "v\u0456agra",
        "viagr\u0430",
        "VIAGRA",
        "V\u0399\u0391GRA",
        "\U0001d42fiagra",
        "\ufeffviagra\u00a0",
        "\u1d20\u026a\u1d00\u0262\u0280\u1d00",
        "\U0001f185\U0001f158agra",
        "".join(letter + "\u0336" for letter in "viagra"),
    ],
)
def test_a_disguised_word_is_the_plain_word(disguised):
    assert keys(f"buy {disguised} now") == keys("buy viagra now")


def test_look_alikes_that_start_a_word_are_mapped():
    assert keys("\u0441\u0430sh \u0412\u200bank") == keys("cash bank")


@pytest.mark.parametrize("text", ["Café crème", "がぎ", "한국어 메일", "Tiếng Việt", "Ёлка й"])
def test_composed_and_decomposed_forms_agree(text):
    assert keys(unicodedata.normalize("NFD", text)) == keys(text) == keys(text.upper())


def test_turkish_capitals_are_their_small_letters():
    assert keys("\u0130ND\u0130R\u0130M KAZANDINIZ") == keys("indirim kazand\u0131n\u0131z")


def test_real_russian_is_left_alone():
    word = "\u0441\u043e\u0440"
    assert {word, "привет", "cop"} <= set(tokens(f"ПРИВЕТ {word}, cop"))


def test_marks_stay_inside_their_words():
    assert "नमस्ते" in tokens("नमस्ते दुनिया")


@pytest.mark.parametrize(
    ("spam", "ham", "new"),
    [
        ("免费领取发票", "明天下午开会", "请来领取发票吧"),
        ("今すぐ無料で登録", "明日の会議は三時です", "無料登録はこちら"),
        ("รับเงินฟรีทันที", "พรุ่งนี้ประชุมบ่ายโมง", "สมัครรับเงินฟรี"),
    ],
)
def test_scripts_without_spaces_generalise(spam, ham, new):
    assert StreamNB().partial_fit([spam, ham], ["spam", "ham"]).predict_proba_one(new)["spam"] > 0.6


def test_emoji_money_numbers_and_urls():
    found = set(tokens("win🎉🎉£1000 call 0906123 https://Prize.example/x \u0664\u0662"))
    assert {"win", "🎉", "£ 0000", "call 0000000", "prize", "prize .", ". example", "42"} <= found


def test_only_the_start_of_a_huge_message_is_read():
    huge = "early " + " " * MAX_TEXT_BYTES + "late"
    assert keys("before", huge, "after") == keys("before", "early", "after")
