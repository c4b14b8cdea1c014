"""Which tokeniser a model's settings call for."""

from stream_nb.kernels.words import ALL_WORDS, DISTINCT_WORDS, RICH
from stream_nb.settings import Settings
from stream_nb.tokenisers.text import TextTokeniser

_RULES = {"calibrated": RICH, "bernoulli": DISTINCT_WORDS, "multinomial": ALL_WORDS, "complement": ALL_WORDS}


def tokeniser_for(settings: Settings) -> TextTokeniser:
    """Only the kind in use is imported, to start sooner."""
    rule = _RULES[settings.scoring]
    if settings.kind == "mail":
        from stream_nb.tokenisers.mail.tokeniser import MailTokeniser

        return MailTokeniser(rule)
    if settings.kind == "log":
        from stream_nb.tokenisers.log import LogTokeniser

        return LogTokeniser(rule)
    return TextTokeniser(rule)
