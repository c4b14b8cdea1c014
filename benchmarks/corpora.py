"""The public corpora, from the folder that STREAM_NB_CORPORA names."""

import gzip
import json
import os
import tarfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from stream_nb.evaluation import Example
from stream_nb.settings import Kind

VARIABLE = "STREAM_NB_CORPORA"
STREAMS = ["sms", "youtube", "spamassassin", "enron1", "enron2", "enron3", "bgl", "hdfs"]


@dataclass(frozen=True)
class Corpus:
    kind: Kind
    texts: Sequence[str | bytes]
    labels: list[str]

    def __len__(self) -> int:
        return len(self.labels)

    def pick(self, numbers: Iterable[int]) -> Corpus:
        """Numbers past the end wrap round."""
        chosen = [number % len(self) for number in numbers]
        texts = [self.texts[number] for number in chosen]
        return replace(self, texts=texts, labels=[self.labels[number] for number in chosen])

    def where(self, flags: Iterable[bool]) -> Corpus:
        return self.pick(compress(range(len(self)), flags))

    def shuffled(self, seed: int) -> Corpus:
        return self.pick(np.random.default_rng(seed).permutation(len(self)))

    def sized(self, messages: int) -> Corpus:
        """The first so many messages, starting again where there are too few."""
        return self.pick(range(messages))

    def examples(self) -> list[Example]:
        return [Example(text, label) for text, label in zip(self.texts, self.labels, strict=True)]

    def strings(self) -> list[str]:
        """For peers that take no bytes. Latin-1 loses none."""
        return [text.decode("latin-1") if isinstance(text, bytes) else text for text in self.texts]

    def batches(self, size: int = 1000) -> list[Corpus]:
        return [self.pick(range(at, min(at + size, len(self)))) for at in range(0, len(self), size)]


def joined(parts: Sequence[Corpus]) -> Corpus:
    texts = [text for part in parts for text in part.texts]
    return Corpus(parts[0].kind, texts, [label for part in parts for label in part.labels])


@cache
def load(name: str) -> Corpus:
    """In the order in which the corpus is evaluated.

    A name such as "loghub/OpenSSH" gives that system's raw lines, each labelled with the system's name.
    """
    folder = Path(os.environ[VARIABLE])
    if name.startswith("loghub/"):
        log = gzip.decompress((folder / f"{name}_2k.log.gz").read_bytes()).decode().splitlines()
        return Corpus("log", log, [name.removeprefix("loghub/")] * len(log))
    if name == "spamassassin":
        with tarfile.open(folder / "spamassassin.tar.xz") as archive:
            files = {member.name: file.read() for member in archive if (file := archive.extractfile(member))}
        index = [line.split() for line in files["spamassassin/index"].decode().splitlines()]
        return Corpus("mail", [files[f"spamassassin/{path}"] for _, path in index], [row[0] for row in index])
    with gzip.open(folder / f"{name}.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    kind: Kind = "log" if name in ("bgl", "hdfs") else "text"
    return Corpus(kind, [row["text"] for row in rows], [row["label"] for row in rows])


def is_positive(label: object) -> bool:
    """Whether this is the class that a two-class filter looks for."""
    return label not in ("ham", "normal")
