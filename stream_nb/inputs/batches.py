"""A batch of messages that is ready to be learned or scored."""

import msgspec
import numpy as np

from stream_nb.arrays import Integers
from stream_nb.tokenisers.kinds import TokenScheme
from stream_nb.tokenisers.text import TextTokeniser
from stream_nb.tokenisers.tokens import Tokens


class TokenisedBatch(msgspec.Struct, gc=False):
    """Plain data that refers to no model, so it can be made without a lock, or in another process."""

    scheme: TokenScheme
    size: int
    # As `forms.CheckedMessages` has it.
    columns: int
    pieces: list[Tokens]
    # Set where the batch is handed to a caller, and so must stand for the messages themselves.
    hashes: Integers | None = None
    # Set there too if `pieces` have the unshown parts of mail: the tokens to score, which are without them.
    shown: list[Tokens] | None = None

    def __len__(self) -> int:
        return self.size

    def content_hashes(self) -> Integers:
        assert self.hashes is not None
        return self.hashes

    def tokens(self, tokeniser: TextTokeniser, spellable: bool) -> list[Tokens]:
        return self.pieces if self.shown is None or tokeniser.reads_unshown else self.shown

    def take(self, rows: Integers) -> list[Tokens]:
        """Return the tokens of these messages, in pieces. `rows` is sorted, and may name a message again."""
        if len(rows) == self.size and (self.size == 1 or np.diff(rows).all()):
            return self.pieces
        pieces, first = [], 0
        for tokens in self.pieces:
            start, stop = np.searchsorted(rows, [first, first + len(tokens)])
            if len(own := rows[start:stop] - first):
                is_run = (np.diff(own) == 1).all()
                pieces.append(tokens.part(own[0], own[-1] + 1) if is_run else tokens.take(own))
            first += len(tokens)
        return pieces
