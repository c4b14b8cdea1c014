"""Fill numba's cache before a parallel test run: `python -m devtools.compile_kernels`.

Otherwise each worker of a fresh clone compiles the same kernels, in the middle of tests that have time-outs,
and numba's cache is not safe against two processes that add to one kernel's index at once.
"""

from concurrent.futures import ProcessPoolExecutor
from tempfile import TemporaryDirectory

from stream_nb import StreamNB

_MAIL = "Subject: Café\nContent-Type: text/html\n\n<p>Café <b hidden>prize</b></p>"


def read_each_kind() -> None:
    for kind in ("mail", "log"):
        for text in (_MAIL, _MAIL.encode("ascii", "ignore")):
            StreamNB(kind=kind).tokens(text)


def learn_and_score() -> None:
    texts = [" ".join(f"{word}{number}x" for word in ("buy", "now", "ok")) for number in range(30_000)]
    for classes, settings in (2, {}), (5, {"half_life": "1d", "max_memory": "1MB"}):
        labels, model = [number % classes for number in range(len(texts))], StreamNB(**settings)
        model.partial_fit(texts, labels, ids=range(len(texts)), timestamps=[1.6e9] * len(texts))
        model.partial_fit(texts[:10], labels[:10], timestamps=[1.7e9] * 10)
        with TemporaryDirectory() as folder:
            model.save(f"{folder}/")
            for each in model, StreamNB.load(folder):
                each.classify(texts[:2])
                each.explain(texts[0])
                each.token_counts()


if __name__ == "__main__":
    # The halves take about as long as each other, and share no kernel that has two signatures.
    with ProcessPoolExecutor(2) as pool:
        for half in [pool.submit(read_each_kind), pool.submit(learn_and_score)]:
            half.result()
