from hypothesis import example, given
from hypothesis import strategies as st

from stream_nb import StreamNB
from stream_nb.display.highlights import passages
from stream_nb.results import Evidence


@given(st.text(), st.sampled_from(["text", "log"]))
@example("½ ﬁne é\u200b 👍🏽 免费领取 İstanbul ｆｒｅｅ pаypal e\u0301 \x00\x01", "text")  # noqa: RUF001
def test_passages_join_to_the_message(text, kind):
    model = StreamNB(kind=kind)
    evidence = [Evidence(token, 1.0) for token in [*model.tokens(text), "other"]]
    assert "".join(each.text for each in passages(text, model.settings, evidence)) == text


def marked(message, weights, kind="text"):
    evidence = [Evidence(*item) for item in weights.items()]
    found = passages(message, StreamNB(kind=kind).settings, evidence)
    return [(each.text, each.weight) for each in found if each.weight]


def test_a_word_gets_its_own_weight_its_shapes_and_half_of_each_pair():
    weights = {"win": 1, "000": 2, "win 000": 8, "! <end>": 32}
    assert marked("WIN 500, win!", weights) == [("WIN", 5), ("500", 6), ("win", 1), ("!", 16)]


def test_a_word_too_long_to_be_spelled_whole_is_marked():
    word = "x" * 80
    assert marked(f"a {word}", {StreamNB().tokens(word)[0]: 1}) == [(word, 1)]


def test_a_mails_field_takes_only_its_own_tokens():
    found = marked("Subject: cash now\n\ncash now", {"subject:cash": 1, "now": 2}, "mail")
    assert found == [("cash", 1), ("now", 2)]
