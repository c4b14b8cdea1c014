"""Ids for messages that have none, so that learning a file again changes nothing."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from xxhash import xxh3_64_intdigest

from stream_nb.errors import InputError
from stream_nb.inputs.messages import made_up_id
from stream_nb.readers.file_batch import FileBatch
from stream_nb.settings import DEFAULTS, Settings

_CACHE_KILOBYTES = 32_000


def with_ids(batches: Iterable[FileBatch], settings: Settings = DEFAULTS) -> Iterator[FileBatch]:
    """Make each missing id from the content, and from how often that has come before in `batches`.

    File names and positions play no part: a message keeps its id when its mailbox is renamed or compacted
    or when it moves to another, yet three messages that all say "ok" get three ids.
    """
    # With no name, SQLite keeps what outgrows its cache in a private file that is already deleted.
    with closing(sqlite3.connect("")) as seen:
        seen.execute(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
        seen.execute("CREATE TABLE seen (digest INTEGER PRIMARY KEY, times INTEGER)")
        for batch in batches:
            try:
                _fill_missing_ids(batch, _hashes(batch.texts, settings), seen)
            except sqlite3.OperationalError as error:
                raise InputError(f"cannot count repeats in the temporary folder (TMPDIR): {error}") from None
            yield batch


def _hashes(messages: list[Any], settings: Settings) -> list[int]:
    if not settings.attributes:
        return [xxh3_64_intdigest(text.encode() if isinstance(text, str) else text) for text in messages]
    from stream_nb.inputs.attributes import content_hashes

    return content_hashes(messages, settings)


def _fill_missing_ids(batch: FileBatch, hashes: list[int], seen: sqlite3.Connection) -> None:
    # SQLite's integers are signed.
    digests = {index: hashes[index] >> 1 for index, own in enumerate(batch.ids) if own is None}
    # One statement for the whole batch. It returns each digest's new total, once for every occurrence.
    totals = seen.execute(
        "INSERT INTO seen SELECT value, 1 FROM json_each(?) WHERE true "
        "ON CONFLICT DO UPDATE SET times = times + 1 RETURNING digest, times",
        [json.dumps(sorted(digests.values()))],
    )
    # The order of returned rows is not defined; sorted, each digest's last total is its highest.
    remaining = dict(sorted(totals))
    for index, digest in reversed(digests.items()):
        batch.ids[index] = made_up_id(hashes[index], remaining[digest])
        remaining[digest] -= 1
