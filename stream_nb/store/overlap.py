"""Tell from their ledgers whether two models have learned the same messages."""

import numpy as np

from stream_nb.arrays import NamedArrays
from stream_nb.errors import InputError
from stream_nb.inputs.forms import hashes
from stream_nb.inputs.messages import made_up_id
from stream_nb.kernels.ledger import CLASS, CONTENT, ID, RETRACTED
from stream_nb.store.ledger import is_anonymous


def refuse_shared_messages(ours: NamedArrays, theirs: NamedArrays) -> None:
    """Raise `InputError` if a merge would count messages twice. Models from `train` have no label offsets.

    Separate files may well hold the same short text. So messages that came with no id of their own count
    as shared only when they make up most of one model.
    """
    first, second = (
        keys[(fields[:, CLASS] != RETRACTED) & ~is_anonymous(keys)]
        for keys, fields in ((each["ledger.marks"], each["ledger.facts"]) for each in (ours, theirs))
    )
    shared = first[np.isin(first[:, ID] + first[:, CONTENT], second[:, ID] + second[:, CONTENT])]
    contents = shared[:, CONTENT].view(np.uint64).tolist()
    made_up = hashes([made_up_id(content, 1).encode() for content in contents])
    with_own_id = ~np.isin(shared[:, CONTENT], shared[shared[:, ID] == made_up | 1, CONTENT])
    if with_own_id.any() or 2 * len(shared) > min(len(first), len(second)):
        raise InputError(
            f"both models learned the same {len(shared):,} messages: merging would count them twice. "
            "Train one model on the other's messages instead"
        )
