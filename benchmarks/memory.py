"""What a model costs in memory, and how it fares at its cap."""

import itertools
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.corpora import Corpus, load
from benchmarks.tables import print_table
from stream_nb import StreamNB

_STAGES, _WORDS, _BATCH = 10, 20, 1000


def _fresh_words(batch: int) -> list[str]:
    """Messages of words that no other batch has: consecutive numbers, spelled in letters."""
    numbers = np.arange(_BATCH * _WORDS) + batch * _BATCH * _WORDS
    letters = np.full((len(numbers), 9), ord(" "), np.uint8)
    letters[:, 0] = ord("q")
    letters[:, 1:8] = numbers[:, None] // 26 ** np.arange(7) % 26 + ord("a")
    return [row.tobytes().decode() for row in letters.reshape(_BATCH, -1)]


def _resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _accuracy(model: StreamNB, test: Corpus) -> str:
    return f"{np.mean(model.predict(test.texts) == np.array(test.labels)):.2%}"


def _flood_rows(name: str, words: int, cap: str) -> list[list[str]]:
    corpus = load(name)
    test = corpus.pick(range(0, len(corpus), 5))
    train = corpus.pick(number for number in range(len(corpus)) if number % 5)
    flooded, calm, rows = StreamNB(max_memory=cap), StreamNB(max_memory=cap), []
    batches = words // (_STAGES * _BATCH * _WORDS)
    labels = np.random.default_rng(0).choice(train.labels, _BATCH).tolist()
    for stage in range(_STAGES):
        real, spent = train.pick(range(stage, len(train), _STAGES)), 0.0
        for model in flooded, calm:
            model.partial_fit(real.texts, real.labels)
        for texts in map(_fresh_words, range(stage * batches, (stage + 1) * batches)):
            started = time.process_time()
            flooded.partial_fit(texts, labels)
            spent += time.process_time() - started
        usage = flooded.usage()
        counts = (stage + 1) * batches * _BATCH * _WORDS, usage.evicted_tokens, batches * _BATCH / spent
        sizes = usage.memory / 1e6, _resident_megabytes()
        rows.append([f"{n:,.0f}" for n in (*counts, *sizes)] + [_accuracy(m, test) for m in (flooded, calm)])
    return rows


def _pair_rows(messages: int) -> Iterator[list[str]]:
    for classes, (words, draw) in itertools.product((2, 1000), {"Zipf": 1.2, "all rare": None}.items()):
        model, chance, costs = StreamNB(), np.random.default_rng(0), []
        for batch in range(messages // _BATCH):
            texts = _fresh_words(batch)
            if draw:
                ranks = chance.zipf(draw, (_BATCH, _WORDS)).astype(str).tolist()
                texts = [" ".join(row).translate(str.maketrans("0123456789", "abcdefghij")) for row in ranks]
            model.partial_fit(texts, chance.integers(classes, size=_BATCH))
            if batch % (messages // _BATCH // 20) == 0:
                pairs, usage = model.token_counts(rare=True).counts.nnz, model.usage()
                costs.append((usage.table_memory / pairs, usage.memory / pairs))
        table, whole = np.array(costs[2:]).T
        figures = [f"{cost.min():.1f} to {cost.max():.1f}" for cost in (table, whole)]
        yield [f"{classes:,}", words, f"{pairs:,}", *figures]


def run(quick: bool) -> None:
    words, cap, messages = (400_000, "4MB", 20_000) if quick else (100_000_000, "64MB", 100_000)
    for name in "sms", "enron1":
        # A new process, so that its memory owes nothing to what ran before.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rows = process.submit(_flood_rows, name, words, cap).result()
        print_table(
            f"A flood of distinct words through a {cap} model ({name})",
            "Each stage learns a tenth of the real training messages, then randomly labelled messages of "
            f"{_WORDS} new words and pairs. Accuracy is on a held-out fifth of the corpus. Process memory "
            'includes the corpus and the "no flood" model.',
            ["words", "evicted", "messages a CPU second", "model MB", "process MB", "accuracy", "no flood"],
            rows,
        )
    print_table(
        "Bytes for each non-zero (token, class) pair",
        f"The range of 18 measurements while learning {messages:,} randomly labelled messages of {_WORDS} "
        "words. The whole model includes frequent tokens' text and the calibration sample.",
        ["classes", "words", "pairs", "count table", "whole model"],
        _pair_rows(messages),
    )
