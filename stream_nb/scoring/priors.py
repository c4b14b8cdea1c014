"""Priors and thresholds for the labels that a model has."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from stream_nb.arrays import Floats
from stream_nb.errors import InputError
from stream_nb.inputs.labels import fold_label
from stream_nb.settings import DEFAULT_THRESHOLD, Label, Settings

log = logging.getLogger(__name__)


class Rules:
    """A name that matches no label cannot be an error, because that label may yet arrive. It is logged."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._reported: set[tuple[str, Any]] = set()

    def for_labels(self, labels: list[Label]) -> Floats:
        """Return the `rules` argument of `kernels.deciding.decide`."""
        priors, thresholds = self._settings.priors, self._settings.threshold
        rules = np.zeros((len(labels), 2))
        if isinstance(priors, Mapping) and (named := self._match("priors", priors, labels)):
            # A label that is not named is as likely as the rarest that is.
            rules[:, 0] = [named.get(label, min(priors.values())) for label in labels]
        else:
            # The complement rule has no prior.
            rules[:, 0] = priors == "uniform" or self._settings.scoring == "complement"
        if isinstance(thresholds, Mapping):
            named = self._match("threshold", thresholds, labels)
            rules[:, 1] = [named.get(label, DEFAULT_THRESHOLD) for label in labels]
        else:
            rules[:, 1] = thresholds
        return rules

    def _match(self, setting: str, values: Mapping[Any, float], labels: list[Label]) -> dict[Label, float]:
        """A configuration says "spam" or "1" for what a model trained in Python calls "Spam" or 1."""
        known, folded, named = set(labels), {_folded(label): label for label in labels}, {}
        for name, value in values.items():
            if name in known:
                named[name] = value
            elif _folded(name) in folded:
                named.setdefault(folded[_folded(name)], value)
            elif len(labels) > 1 and (setting, name) not in self._reported:
                self._reported.add((setting, name))
                log.warning(
                    "%s names %r, which is none of the labels learned so far (%s): is it misspelt?",
                    *(setting, name, ", ".join(map(repr, labels[:10]))),
                )
        return named


def _folded(label: Label) -> Label:
    try:
        return fold_label(label)
    except InputError:
        return label
