"""Tell a copy of a mail's visible text from padding. The limits here are part of the snapshot format."""

from stream_nb.kernels.words import ALL_WORDS, WORDS_SHAPES_PAIRS
from stream_nb.tokenisers.mail.body import MAX_BODY_BYTES
from stream_nb.tokenisers.text import TextTokeniser

# How many tokens a copy may add: so many, and a share of those shown. A new word makes about two. Filling
# this room with real ham takes the missed HTML spam of SpamAssassin from 2 of 234 to 4. Room for 100 tokens
# would let 46 through, with well chosen words.
_ADDED_TOKENS, _ADDED_SHARE = 8, 0.05
# As HTML, as plain text, and for a watch or AMP.
_MOST_VERSIONS = 3


class _FieldTokeniser(TextTokeniser):
    marks_fields = True


# Not the model's own tokeniser, so that every model reads the same text of a mail.
_DISTINCT, _COUNTING = _FieldTokeniser(WORDS_SHAPES_PAIRS), _FieldTokeniser(ALL_WORDS)


def only_repeats(shown: bytes, whole: bytes) -> bool:
    """Whether `whole`, which has all the parts of `shown`, says about the same. Both have `FIELD` marks."""
    # Then it was cut to fit, and some of the shown text may be gone.
    if max(len(shown), len(whole)) > MAX_BODY_BYTES:
        return False
    (tokens,) = _DISTINCT.tokenise([shown, whole], spellable=False)
    _, in_shown, in_both = tokens.bounds.tolist()
    added, room = in_both - 2 * in_shown, _ADDED_TOKENS + _ADDED_SHARE * in_shown
    return added <= room and _extra_repeats(shown, whole) <= _ADDED_TOKENS


def _extra_repeats(shown: bytes, whole: bytes) -> float:
    """Some scoring rules count a word each time that it occurs, so a copy may not harp on one."""
    (tokens,) = _COUNTING.tokenise([shown, shown + whole], spellable=False)
    size = tokens.bounds[1]
    # Words are listed as they first occur, so the second message's list starts like the first's.
    in_shown, extra = tokens.repeats[:size], tokens.repeats[size:]
    extra[:size] -= (1 + _MOST_VERSIONS) * in_shown
    # A new word's first use has been counted as a token.
    extra[size:] -= 1
    return float(extra[extra > 0].sum())
