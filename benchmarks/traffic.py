"""Whether `sure` holds on real traffic: wrong labels, padded spam, campaigns and messages of a new kind.

Each trial trains a model with default settings on the first 70% of a corpus and tests it on the rest. It
returns named figures: shares as floats, and counts as integers.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks import mail_edits
from benchmarks.corpora import STREAMS, Corpus, is_positive, joined, load
from benchmarks.ours import learn
from benchmarks.tables import print_table
from stream_nb import StreamNB
from stream_nb.evaluation import predict_only

type Figures = dict[str, float]

MAIL = ["spamassassin", "enron1", "enron2", "enron3"]
SPAM = ["sms", "youtube", *MAIL]

_RECIPIENT = "RECIPIENT"
_ALERT = re.compile("warn|error|fatal", re.IGNORECASE)


class _Answers(NamedTuple):
    """A flag for each message of a test."""

    sure: NDArray[np.bool_]
    wrong: NDArray[np.bool_]

    @property
    def errors(self) -> int:
        return int(self.wrong.sum())

    @property
    def share_sure(self) -> float:
        return float(self.sure.mean())

    @property
    def share_sure_and_wrong(self) -> float:
        return float((self.sure & self.wrong).mean())


def _ask(model: StreamNB, test: Corpus) -> _Answers:
    verdicts = model.verdicts(test.texts)
    return _Answers(verdicts.sure, np.array(verdicts.labels)[verdicts.best] != np.array(test.labels))


def _split(corpus: Corpus) -> tuple[Corpus, Corpus]:
    cut = len(corpus) * 7 // 10
    return corpus.sized(cut), corpus.pick(range(cut, len(corpus)))


def _negatives(corpus: Corpus) -> Corpus:
    return corpus.where(not is_positive(label) for label in corpus.labels)


def _positives(corpus: Corpus) -> Corpus:
    return corpus.where(map(is_positive, corpus.labels))


def _passages(corpus: Corpus, words: int, seed: int) -> Iterator[str]:
    """Without end, the first so many words of the bodies of random ham, one body after another."""
    ham, random = _negatives(corpus), np.random.default_rng(seed)
    bodies = (mail_edits.plain_text(text) if isinstance(text, bytes) else text for text in ham.texts)
    split = [body.encode("ascii", "ignore").decode().split() for body in bodies]
    while True:
        passage: list[str] = []
        while len(passage) < words:
            passage += split[random.integers(len(split))]
        yield " ".join(passage[:words])


def _with_words(text: str | bytes, words: str, in_front: bool) -> str | bytes:
    if isinstance(text, bytes):
        return mail_edits.with_words(text, words, in_front)
    return f"{words}\n{text}" if in_front else f"{text}\n{words}"


def with_wrong_labels(corpus: Corpus, share: float, seed: int = 0) -> Corpus:
    """Swap the labels of a random share of a corpus of two classes."""
    first, second = sorted(set(corpus.labels))
    labels = list(corpus.labels)
    for number in np.random.default_rng(seed).choice(len(labels), round(share * len(labels)), replace=False):
        labels[number] = second if labels[number] == first else first
    return replace(corpus, labels=labels)


def wrong_labels(corpus: Corpus, seed: int = 0, share: float = 0.05) -> Figures:
    """5% of the training labels are swapped. The test's labels are right."""
    training, test = _split(corpus)
    clean = _ask(learn(training.batches()), test)
    model = learn(with_wrong_labels(training, share, seed).batches())
    noisy = _ask(model, test)
    return {
        "estimated_wrong": model.wrong_label_share or 0.0,
        "sure_when_clean": clean.share_sure,
        "sure": noisy.share_sure,
        "sure_and_wrong": noisy.share_sure_and_wrong,
        "errors_when_clean": clean.errors,
        "errors": noisy.errors,
    }


def padded_spam(corpus: Corpus, seed: int = 0, in_front: bool = False) -> Figures:
    """Each test spam gets 100 words of test ham in its visible text."""
    training, test = _split(corpus)
    model, ham, spam = learn(training.batches()), _negatives(test), _positives(test)
    pairs = zip(spam.texts, _passages(test, 100, seed), strict=False)
    padded = _ask(model, replace(spam, texts=[_with_words(text, words, in_front) for text, words in pairs]))
    return {
        "spam": len(spam),
        "errors_before": _ask(model, spam).errors,
        "errors": padded.errors,
        "sure_ham": padded.share_sure_and_wrong,
        "real_ham_sure": _ask(model, ham).share_sure,
    }


def plain_alternative(corpus: Corpus, seed: int = 0) -> Figures:
    """Each test spam that is one HTML body gets 700 words of training ham as its `text/plain` alternative."""
    training, test = _split(corpus)
    model, spam = learn(training.batches()), _positives(test)
    mails = [text for text in spam.texts if isinstance(text, bytes) and mail_edits.is_html(text)]
    passages = _passages(training, 700, seed)
    disguised = [mail_edits.with_plain_alternative(mail, next(passages)) for mail in mails]
    before, after = (
        _ask(model, Corpus("mail", texts, ["spam"] * len(mails))) for texts in (mails, disguised)
    )
    return {
        "spam": len(mails),
        "errors_before": before.errors,
        "errors": after.errors,
        "sure_ham": after.share_sure_and_wrong,
    }


def _copies(spam: Corpus, count: int, personalised: bool, seed: int) -> Corpus:
    random = np.random.default_rng(seed)
    for number in random.permutation(len(spam)):
        template = _with_words(spam.texts[number], _RECIPIENT, in_front=True)
        # Base64 hides the place for the name.
        if isinstance(template, str) or _RECIPIENT.encode() in template:
            break
    copies = spam.pick([number] * count)
    if not personalised:
        return copies
    names = map("".join, random.choice(list(ascii_lowercase), (count, 6)))
    greetings = (f"{name.title()} {random.integers(10**5, 10**6)}" for name in names)
    if isinstance(template, str):
        return replace(copies, texts=[template.replace(_RECIPIENT, words) for words in greetings])
    return replace(
        copies, texts=[template.replace(_RECIPIENT.encode(), words.encode()) for words in greetings]
    )


def campaign(corpus: Corpus, seed: int = 0, personalised: bool = False, copies: int = 10_000) -> Figures:
    """After training, one training spam is labelled 10,000 times more.

    A personalised copy starts with a name and a number of its own.
    """
    training, test = _split(corpus)
    model = learn(training.batches())
    before = _ask(model, test)
    after = _ask(learn(_copies(_positives(training), copies, personalised, seed).batches(), model), test)
    return {
        "errors_before": before.errors,
        "errors": after.errors,
        "sure_before": before.share_sure,
        "sure": after.share_sure,
        "sure_and_wrong": after.share_sure_and_wrong,
    }


def unseen_logs(corpus: Corpus, seed: int | None = None) -> Figures:
    """A model of Hadoop and Apache lines gets another system's. Lines that speak of errors are alerts.

    A seed shuffles the known lines before they are split. The result can depend a great deal on it.
    """
    parts = []
    for name in "loghub/Hadoop", "loghub/Apache":
        lines = load(name).strings()
        known = Corpus("log", lines, ["alert" if _ALERT.search(line) else "normal" for line in lines])
        parts.append(_split(known if seed is None else known.shuffled(seed)))
    training, test = map(joined, zip(*parts, strict=True))
    model = learn(training.batches())
    sure = model.verdicts(corpus.texts).sure
    failed = np.array(["Failed password" in line for line in corpus.strings()])
    return {
        "unseen_sure": float(sure.mean()),
        "failed_passwords": int(failed.sum()),
        "failed_passwords_sure": int(sure[failed].sum()),
        "known_sure": _ask(model, test).share_sure,
    }


def unseen_classes(corpus: Corpus, seed: int = 0) -> Figures:
    """A random fifth of the classes is left out of training."""
    training, test = _split(corpus)
    classes = sorted(set(corpus.labels))
    unseen = set(np.random.default_rng(seed).choice(classes, len(classes) // 5, replace=False))
    model = learn(training.where(label not in unseen for label in training.labels).batches())
    known = _ask(model, test.where(label not in unseen for label in test.labels))
    return {
        "unseen_sure": _ask(model, test.where(label in unseen for label in test.labels)).share_sure,
        "known_sure": known.share_sure,
        "known_sure_and_wrong": known.share_sure_and_wrong,
    }


def only_mistakes(corpus: Corpus, seed: int = 0, unsure_too: bool = False) -> Figures:
    """The model starts from five random examples a class. After those, only its mistakes are labelled."""
    training, test = _split(corpus)
    labels, random = np.array(training.labels), np.random.default_rng(seed)
    first = [
        n for label in np.unique(labels) for n in random.permutation(np.flatnonzero(labels == label))[:5]
    ]
    model, labelled = learn([training.pick(first)]), len(first)
    for example in training.where(number not in first for number in range(len(training))).examples():
        (outcome,) = predict_only(model, [example])
        if outcome.wrong or (unsure_too and outcome.status != "sure"):
            model.learn_one(example.text, example.label)
            labelled += 1
    answers = _ask(model, test)
    return {
        "labels": labelled,
        "sure": answers.share_sure,
        "wrong_of_sure": float(answers.wrong[answers.sure].mean()) if answers.sure.any() else 0.0,
        "errors": answers.errors,
        "errors_with_all_labels": _ask(learn(training.batches()), test).errors,
    }


def rare_spam(corpus: Corpus, seed: int = 0) -> Figures:
    """Training keeps one random spam for each 100 ham. The test keeps all of its spam."""
    training, test = _split(corpus)
    positive = np.array([is_positive(label) for label in training.labels])
    ham, spam = np.flatnonzero(~positive), np.random.default_rng(seed).permutation(np.flatnonzero(positive))
    model = learn(training.pick(sorted([*ham, *spam[: len(ham) // 100]])).batches())
    return {
        "recall": float(1 - _ask(model, _positives(test)).wrong.mean()),
        "false_alarms": float(_ask(model, _negatives(test)).wrong.mean()),
    }


class _Table(NamedTuple):
    title: str
    trial: Callable[[Corpus], Figures]
    corpora: Sequence[str]
    method: str


_TABLES = [
    _Table(
        "Wrong labels",
        wrong_labels,
        STREAMS,
        "5% of the training labels are swapped. The target is a share `sure` within 8 points of that on "
        "clean labels, with at most 0.5% sure and wrong.",
    ),
    _Table(
        "Spam with ham after it",
        padded_spam,
        MAIL,
        "Each test spam ends with 100 words of real ham. The target is that at most 5% are `sure` ham.",
    ),
    _Table(
        "Spam with ham before it",
        partial(padded_spam, in_front=True),
        MAIL,
        "Each test spam starts with 100 words of real ham.",
    ),
    _Table(
        "HTML spam with a plain alternative",
        plain_alternative,
        ["spamassassin"],
        "Each HTML spam gets 700 words of real ham as its `text/plain` alternative. The target is that "
        "errors at most double.",
    ),
    _Table(
        "A campaign of exact copies",
        campaign,
        SPAM,
        "One spam is labelled 10,000 times. The target is at most 1.25 times the errors.",
    ),
    _Table(
        "A campaign of personalised copies",
        partial(campaign, personalised=True),
        SPAM,
        "One spam is labelled 10,000 times, each time with another name and number in it.",
    ),
    _Table(
        "Logs of an unseen system",
        unseen_logs,
        ["loghub/OpenSSH", "loghub/Linux", "loghub/HealthApp", "loghub/OpenStack", "loghub/Windows"],
        "The model knows Hadoop and Apache lines, with warnings and errors as alerts. The target is that at "
        "most 5% of another system's lines are `sure`.",
    ),
    _Table(
        "Questions of unseen classes",
        unseen_classes,
        ["banking77-train"],
        "A fifth of the classes is left out of training. Few of their questions should be `sure`, and 70% of "
        "the others.",
    ),
    _Table(
        "Only mistakes are labelled",
        only_mistakes,
        STREAMS,
        "The model starts from five examples a class. The target is that half of the answers are `sure`, and "
        "at most 1% of those wrong.",
    ),
    _Table(
        "Mistakes and the unsure are labelled",
        partial(only_mistakes, unsure_too=True),
        STREAMS,
        "The model starts from five examples a class. The target is at most 1.5 times the errors with all "
        "labels.",
    ),
    _Table(
        "One spam to 100 ham",
        rare_spam,
        STREAMS,
        "Training keeps one spam or alert for each 100 other messages. The target is a recall of 50%.",
    ),
]


def _cell(figure: float) -> str:
    return f"{figure:,}" if isinstance(figure, int) else f"{figure:.1%}"


def run(quick: bool) -> None:
    for title, trial, names, method in _TABLES:
        results = {name: trial(load(name)) for name in (names[:1] if quick else names)}
        print_table(
            title,
            method,
            ["corpus", *(figure.replace("_", " ") for figure in results[names[0]])],
            ([name, *map(_cell, figures.values())] for name, figures in results.items()),
        )
