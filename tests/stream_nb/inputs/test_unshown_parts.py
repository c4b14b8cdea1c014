"""A mail model counts the parts that its channels say, and scores only those that are shown."""

import pickle

import pytest
from msgspec.structs import replace

from stream_nb import StreamNB
from stream_nb.errors import InputError, SettingsError
from stream_nb.evaluation import Example, predict_only, predict_then_learn

OFFER, AGENDA = "buy cheap watches today", "the agenda lists our budget"


def mail(plain, html):
    return (
        "Content-Type: multipart/alternative; boundary=b\n\n"
        f"--b\nContent-Type: text/plain\n\n{plain}\n--b\nContent-Type: text/html\n\n<p>{html}</p>\n--b--\n"
    )


SPAM, HAM, PADDED = mail(OFFER, OFFER), mail(AGENDA, AGENDA), mail(AGENDA, OFFER)


@pytest.fixture(params=["calibrated", "multinomial", "complement", "bernoulli"])
def scoring(request):
    return request.param


def of_format_1(**settings):
    """An empty model from a snapshot that names no channels."""
    state = StreamNB(kind="mail", **settings).state()
    return StreamNB.from_state(replace(state, header=replace(state.header, channels=())))


def trained(model):
    mails = [mail(f"{text} {name}", f"{text} {name}") for text in (OFFER, AGENDA) for name in "abcdefgh"]
    return model.partial_fit(mails, ["spam"] * 8 + ["ham"] * 8)


def counts_of(model):
    counts = model.token_counts(rare=True)
    return counts.keys.tolist(), counts.counts.toarray().tolist()


def test_a_new_model_counts_only_what_is_shown(scoring):
    padded, bare = (StreamNB(kind="mail", scoring=scoring).fit([each], ["spam"]) for each in (PADDED, SPAM))
    assert counts_of(padded) == counts_of(bare)
    assert padded.state().header.channels[-1] == "shown-parts"


@pytest.mark.parametrize("tokenised", [False, True])
def test_a_model_of_format_1_counts_every_part_even_of_a_mail_just_scored(scoring, tokenised):
    model = pickle.loads(pickle.dumps(trained(of_format_1(scoring=scoring))))
    messages = model.tokeniser()([PADDED]) if tokenised else [PADDED]
    model.classify(messages)
    model.partial_fit(messages, ["spam"])
    counts = model.token_counts()
    assert counts.counts.toarray()[list(counts.names).index("agenda")].all()


@pytest.mark.parametrize("attributes", [{}, {"categorical": ["folder"]}])
def test_a_model_of_format_1_scores_only_what_is_shown(scoring, attributes):
    model = trained(of_format_1(scoring=scoring, **attributes))
    model.learn_one(PADDED, "spam")
    just_learned = model.predict_log_proba([PADDED])
    expected = model.predict_log_proba([SPAM, HAM])
    assert just_learned == pytest.approx(expected[:1])
    batch = pickle.loads(pickle.dumps(model.tokeniser()))([PADDED, HAM])
    for messages in [PADDED, HAM], batch, model.tokeniser()(pickle.loads(pickle.dumps(batch))):
        assert model.predict_log_proba(messages) == pytest.approx(expected)
    assert model.tokens(PADDED) == model.tokens(SPAM)
    assert model.explain(PADDED) == model.explain(SPAM)


@pytest.mark.parametrize("evaluate", [predict_only, predict_then_learn])
def test_an_evaluation_scores_only_what_is_shown(evaluate):
    padded = mail(f"{AGENDA} " * 9, OFFER)
    (outcome,) = evaluate(trained(of_format_1(scoring="multinomial")), [Example(padded, "spam")])
    assert not outcome.wrong


@pytest.mark.parametrize("tokenised", [False, True])
def test_a_model_of_format_1_takes_back_every_part(scoring, tokenised):
    model = trained(of_format_1(scoring=scoring))
    before = counts_of(model)
    messages = model.tokeniser()([PADDED]) if tokenised else [PADDED]
    for label in "ham", "spam", None:
        model.classify(messages)
        model.partial_fit(messages, [label], ids=["m1"])
    assert counts_of(model) == before
    model.learn_one(PADDED, "spam")
    model.classify(messages)
    assert counts_of(model.unlearn(messages, ["spam"])) == before


def test_models_that_count_other_parts_share_no_counts_or_batches(scoring):
    old, new = of_format_1(scoring=scoring), StreamNB(kind="mail", scoring=scoring)
    with pytest.raises(SettingsError, match=r"shown-parts.*train one model"):
        new.partial_fit([PADDED], ["spam"]).merge(old)
    with pytest.raises(InputError, match="tokenised as"):
        old.partial_fit(new.tokeniser()([PADDED]), ["spam"])
