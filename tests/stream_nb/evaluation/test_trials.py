import pytest

from stream_nb import StreamNB
from stream_nb.evaluation import Example, predict_only, predict_then_learn
from stream_nb.evaluation.mistakes import keep_if_worst

STREAM = [Example("win a free prize", "spam"), Example("lunch at noon today", "ham")] * 15


def learned(model):
    return model.class_count_.sum()


@pytest.mark.parametrize("delay", [0, 1, 7, 100])
def test_a_label_is_learned_only_after_its_message_and_the_delay(delay):
    model = StreamNB()
    known = [learned(model) for _ in predict_then_learn(model, STREAM, delay=delay)]
    assert known == [max(0, number - delay) for number in range(len(STREAM))]


def test_outcomes_are_what_the_model_would_have_answered():
    twin = StreamNB()
    for outcome in predict_then_learn(StreamNB(), STREAM):
        text, label, *_ = outcome.example
        answer = dict(zip(outcome.labels, outcome.probabilities, strict=True))
        assert answer == pytest.approx(twin.predict_proba_one(text))
        assert outcome.status == twin.classify([text])[0].status
        twin.learn_one(text, label)
    assert (outcome.guess, outcome.wrong) == ("ham", False)


@pytest.mark.parametrize("delay", [0, 3])
def test_after_the_start_only_mistakes_are_learned(delay):
    model = StreamNB()
    stream = [*STREAM, Example("win a free prize", "ham"), *STREAM]
    outcomes = list(predict_then_learn(model, stream, delay=delay, mistakes_only_after=20))
    assert [number for number in range(20, len(stream)) if outcomes[number].wrong] == [30]
    assert learned(model) == 21


def test_the_worst_mistakes_are_kept_with_the_explanation_of_their_time():
    model, worst = StreamNB(), []
    model.partial_fit([one.text for one in STREAM], [one.label for one in STREAM])
    tests = [Example("prize zebra giraffe okapi", "ham", "mild"), Example("win a free prize", "ham", "bad")]
    for outcome in predict_only(model, [*tests, *STREAM]):
        keep_if_worst(worst, outcome, model, top=1)
    (mistake,) = worst
    assert (mistake.place, mistake.explanation) == ("bad", model.explain("win a free prize"))
    assert learned(model) == len(STREAM)


def test_a_mail_is_quoted_decoded_and_without_its_routing():
    model, worst = StreamNB(kind="mail"), []
    model.partial_fit([one.text for one in STREAM], [one.label for one in STREAM])
    head = b"Subject: a\r\n =?utf-8?q?prize?=\r\nX-Y: z\r\nContent-Type: text/html\r\n"
    mail = b"Received: by relay\r\n" * 100 + head + b"\r\n<p>win a <b>free</b> prize"
    keep_if_worst(worst, next(predict_only(model, [Example(mail, "other")])), model)
    assert worst[0].excerpt == "subject: a prize\nwin a free prize"
