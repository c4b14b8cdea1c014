"""Which tokeniser a model's settings call for."""

from stream_nb.kernels.words import ALL_WORDS, DISTINCT_WORDS, RICH
from stream_nb.settings import Settings
from stream_nb.tokenisers.text import TextTokeniser

_RULES = {"calibrated": RICH, "bernoulli": DISTINCT_WORDS, "multinomial": ALL_WORDS, "complement": ALL_WORDS}


def tokeniser_for(settings: Settings) -> TextTokeniser:
    return TextTokeniser(_RULES[settings.scoring])
