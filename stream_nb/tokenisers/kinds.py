"""Which tokens a model reads, and the tokeniser that gives them."""

import msgspec

from stream_nb.errors import SnapshotError
from stream_nb.kernels.words import ALL_WORDS, DISTINCT_WORDS, WITH_GRAMS, WORDS_SHAPES_PAIRS
from stream_nb.settings import Kind
from stream_nb.tokenisers.text import TextTokeniser

# The kernel's mode for each set of channels, without and with repeats. Snapshots record a model's channels,
# so a new channel is a new row here, and no row may change or go.
_MODES = {
    (("words", "shapes", "pairs"), False): WORDS_SHAPES_PAIRS,
    (("words", "shapes", "pairs", "4-grams"), False): WITH_GRAMS,
    (("words",), False): DISTINCT_WORDS,
    (("words",), True): ALL_WORDS,
}
# Follows a mail model's other channels if it counts only the parts that are shown, as no model of format 1
# does. Every model scores only those.
_SHOWN_PARTS = "shown-parts"


class TokenScheme(msgspec.Struct, frozen=True):
    """All that decides which tokens a message gives. A model keeps it for life."""

    kind: Kind = "text"
    channels: tuple[str, ...] = ("words", "shapes", "pairs")
    # Whether a token counts each time that it occurs in a message, or once.
    repeats: bool = False
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()

    @property
    def attributes(self) -> tuple[str, ...]:
        return self.categorical + self.numeric

    @property
    def counts_unshown(self) -> bool:
        return self.kind == "mail" and _SHOWN_PARTS not in self.channels


def new_channels(kind: Kind, of_rule: tuple[str, ...]) -> tuple[str, ...]:
    """Those of a new model, whose scoring rule asks for `of_rule`."""
    return (*of_rule, _SHOWN_PARTS) if kind == "mail" else of_rule


def tokeniser_for(scheme: TokenScheme, reads_unshown: bool = False) -> TextTokeniser:
    """Only the kind in use is imported, to start sooner."""
    channels = tuple(name for name in scheme.channels if name != _SHOWN_PARTS)
    if (mode := _MODES.get((channels, scheme.repeats))) is None:
        raise SnapshotError(
            f"the model reads the token channels {list(scheme.channels)}, which this release cannot give it: "
            "upgrade stream-nb"
        )
    if scheme.kind == "mail":
        from stream_nb.tokenisers.mail.tokeniser import MailTokeniser

        return MailTokeniser(mode, reads_unshown)
    if scheme.kind == "log":
        from stream_nb.tokenisers.log import LogTokeniser

        return LogTokeniser(mode)
    return TextTokeniser(mode)
