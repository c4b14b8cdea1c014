import json

import pytest

from stream_nb import StreamNB


@pytest.mark.parametrize("order", ["spam ham", "ham spam", "ham spam ham"])
def test_spam_padded_with_ham_is_unsure(topics, order):
    model = StreamNB().partial_fit(*topics.messages(1000))
    padded = [" ".join(topics.text(label, 40 if label == "spam" else 150) for label in order.split())]
    (answer,) = model.set_params(threshold=0.5).classify(padded)
    assert answer.status == "unsure"
    assert "another label" in model.explain(padded[0]).doubt
    assert model.verdicts(topics.messages(300)[0]).sure.mean() > 0.95


def logs(wrap):
    lines = {
        "GET /cart status=200 took 12ms": ("INFO", "normal"),
        "cache entry expired, fetching it again": ("WARN", "normal"),
        "POST /pay status=500 java.io.IOException: disk full": ("ERROR", "alert"),
    }
    rows = [(wrap(level, line), label) for line, (level, label) in lines.items()] * 20
    return StreamNB(kind="log").partial_fit(*zip(*rows, strict=True))


def as_text(level, line):
    return f"2027-01-04T09:00:00Z {level} {line}"


def as_json(level, line):
    names = ["host", "zone", "cluster", "service", "team", "image", "logger", "thread", "stage"]
    fixed = {name: name + "x" for name in names}
    return json.dumps({"time": "2027-01-04T09:00:00Z", "level": level, **fixed, "message": line})


@pytest.mark.parametrize("wrap", [as_text, as_json])
def test_what_every_line_has_is_not_knowledge_of_a_new_one(wrap):
    model, new = logs(wrap), wrap("WARN", "raid array degraded, two disks lost")
    known = [
        wrap("WARN", "cache entry expired, fetching it again"),
        wrap("INFO", "GET /cart status=200 took 3ms"),
    ]
    assert [each.status for each in model.classify([new, *known])] == ["unsure", "sure", "sure"]
    assert "too little" in model.explain(new).doubt
    assert model.explain(known[0]).doubt is None
    assert not model.set_params(threshold=0).verdicts([new]).eligible[0]


def test_new_words_are_no_doubt_where_every_line_has_some(topics):
    def lines(count):
        names = zip(topics.new_words(count), topics.new_words(count), strict=True)
        return [
            f"{first} {second} {('admitted', 'refused')[at % 2]}" for at, (first, second) in enumerate(names)
        ]

    model = StreamNB(kind="log").partial_fit(lines(400), ["normal", "alert"] * 200)
    assert model.verdicts(lines(100)).sure.all()


def test_a_class_that_has_aged_away_is_named_as_the_doubt():
    model = StreamNB(half_life="1d").partial_fit(
        ["lunch", "prize"] * 6, ["ham", "spam"] * 6, timestamps=[1.7e9] * 12
    )
    assert model.explain("lunch").doubt is None
    model.partial_fit(["lunch"] * 29, ["ham"] * 29, timestamps=[1.7e9 + day * 86_400 for day in range(29)])
    assert model.classify(["lunch"])[0].status == "unsure"
    assert "aged away" in model.explain("lunch").doubt


def test_one_telling_word_is_enough_for_a_text():
    texts = [f"{start} {end}" for start in ("see you at lunch", "win a cash prize") for end in "bcdefghi"]
    assert StreamNB().fit(texts, ["ham"] * 8 + ["spam"] * 8).explain("prize").doubt is None
