"""How costs grow with the stream, the vocabulary, a message's size and the model's size."""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import ours
from benchmarks.corpora import Corpus, load
from benchmarks.tables import print_table, seconds_cells
from benchmarks.timing import Trial, best_of, one_core, seconds
from benchmarks.workloads import random_words
from stream_nb.model import StreamNB


def _costs(corpora: dict[str, Corpus], rounds: int) -> Iterator[tuple[str, int, float, float]]:
    """For each corpus: its name, its tokens, and the microseconds to learn and to score one message."""
    trials: dict[tuple[str, str], Trial] = {}
    tokens = {}
    for name, corpus in corpora.items():
        batches = corpus.batches()
        model = ours.learn(batches)
        tokens[name] = model.usage().tokens
        trials[name, "learn"] = partial(seconds, ours.learn, batches)
        trials[name, "score"] = partial(seconds, ours.score, batches, model)
    with one_core():
        best = best_of(rounds, trials)
    for name, corpus in corpora.items():
        yield (
            name,
            tokens[name],
            1e6 * best[name, "learn"] / len(corpus),
            1e6 * best[name, "score"] / len(corpus),
        )


def _growth_rows(messages: int, rounds: int) -> Iterator[list[str]]:
    # Each has the same length of message. They differ in how many distinct ones there are.
    distinct = random_words(messages, vocabulary=8 * messages)
    few = random_words(messages // 10, vocabulary=8 * messages // 10)
    corpora = {
        f"{messages:,} messages": few.sized(messages),
        "ten times the messages": few.sized(10 * messages),
        "ten times the vocabulary as well": distinct.sized(10 * messages),
    }
    costs = list(_costs(corpora, rounds))
    for (name, tokens, learn, score), before in zip(costs, [costs[0], *costs], strict=False):
        growth = f"{learn / before[2]:.2f}x / {score / before[3]:.2f}x"
        yield [name, f"{tokens:,}", f"{learn:.2f}", f"{score:.2f}", growth]


def _size_rows(characters: int, rounds: int) -> Iterator[list[str]]:
    prose = " ".join(load("enron1").strings()).encode("ascii", "ignore").decode()
    prose *= characters // len(prose) + 1
    corpora = {}
    for size in 1000, 4000, 16_000, 64_000, 256_000, 1_000_000:
        texts = [prose[at : at + size] for at in range(0, characters - size + 1, size)]
        corpora[str(size)] = replace(random_words(len(texts), vocabulary=1), texts=texts)
    for name, _, learn, score in _costs(corpora, rounds):
        per_byte = f"{1000 * learn / int(name):.2f} / {1000 * score / int(name):.2f}"
        yield [f"{int(name):,}", f"{learn:,.1f}", f"{score:,.1f}", per_byte]


def _longest_pause(model: StreamNB, path: Path) -> float:
    """The longest gap between two answers while another thread saves the model."""
    with ThreadPoolExecutor(1) as thread:
        answered = [time.perf_counter()]
        saving = thread.submit(model.save, path)
        while len(answered) == 1 or not saving.done():
            model.predict_proba(["is this message scored in time"])
            answered.append(time.perf_counter())
        saving.result()
    return max(later - earlier for earlier, later in itertools.pairwise(answered))


def _snapshot_rows(tokens: int, rounds: int) -> Iterator[list[str]]:
    model, seeds = StreamNB(), itertools.count()
    while model.usage().tokens < tokens:
        ours.learn(random_words(tokens // 400, vocabulary=tokens // 10, seed=next(seeds)).batches(), model)
    with TemporaryDirectory() as folder:
        path = Path(folder, "snapshot")
        pause = max(_longest_pause(model, path) for _ in range(rounds))
        loading = min(
            seconds(lambda: StreamNB.load(path).predict_proba(["a message"])) for _ in range(rounds)
        )
        size = f"{model.usage().tokens:,} tokens, {path.stat().st_size / 1e6:,.0f} MB"
    yield [size, "longest pause in scoring", *seconds_cells(pause, 0.1)]
    yield [size, "loading, up to the first answer", *seconds_cells(loading, 1)]


def run(quick: bool) -> None:
    messages, characters, tokens, rounds = (
        (1000, 2_000_000, 100_000, 1) if quick else (100_000, 20_000_000, 10_000_000, 3)
    )
    print_table(
        "Longer streams and larger vocabularies",
        f"Microseconds per message of 20 random words, on one core, best of {rounds} interleaved rounds. "
        "Growth divides the learn / score times by those of the row above.",
        ["stream", "tokens", "learn", "score", "growth"],
        _growth_rows(messages, rounds),
    )
    print_table(
        "Longer messages",
        "Microseconds per message cut from the Enron corpus. Time per byte is steady while cost is linear, "
        "and falls once messages exceed the size that is read.",
        ["bytes", "learn", "score", "nanoseconds a byte"],
        _size_rows(characters, rounds),
    )
    print_table(
        "A large snapshot",
        f"The worst pause in {rounds} saves, and the best of {rounds} loads from the file cache.",
        ["model", "step", "time", "target"],
        _snapshot_rows(tokens, rounds),
    )
