"""Priors and thresholds for the labels that a model has."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from stream_nb.arrays import Floats
from stream_nb.inputs.labels import folded_or_same, labels_by_folded_name
from stream_nb.settings import DEFAULT_THRESHOLD, Label, Settings

log = logging.getLogger(__name__)


class PriorsAndThresholds:
    """A name that matches no label cannot be an error, because that label may yet arrive. It is logged."""

    def __init__(self, settings: Settings, learns_priors: bool) -> None:
        self._settings, self._learns_priors = settings, learns_priors
        self._reported: set[tuple[str, Any]] = set()

    def for_labels(self, labels: list[Label]) -> Floats:
        """Return the `priors_and_thresholds` of `kernels.deciding.decide`."""
        priors, thresholds = self._settings.priors, self._settings.threshold
        table = np.zeros((len(labels), 2))
        if isinstance(priors, Mapping) and (named := self._match("priors", priors, labels)):
            # A label that is not named is as likely as the rarest that is.
            table[:, 0] = [named.get(label, min(priors.values())) for label in labels]
        else:
            table[:, 0] = priors == "uniform" or not self._learns_priors
        if isinstance(thresholds, Mapping):
            named = self._match("threshold", thresholds, labels)
            table[:, 1] = [named.get(label, DEFAULT_THRESHOLD) for label in labels]
        else:
            table[:, 1] = thresholds
        return table

    def _match(self, setting: str, values: Mapping[Any, float], labels: list[Label]) -> dict[Label, float]:
        """A configuration says "spam" or "1" for what a model trained in Python calls "Spam" or 1."""
        known, by_folded, named = set(labels), labels_by_folded_name(labels), {}
        for name, value in values.items():
            if name in known:
                named[name] = value
            elif (folded := folded_or_same(name)) in by_folded:
                named.setdefault(by_folded[folded], value)
            elif len(labels) > 1 and (setting, name) not in self._reported:
                self._reported.add((setting, name))
                log.warning(
                    "%s names %r, which is none of the labels learned so far (%s): is it misspelt?",
                    *(setting, name, ", ".join(map(repr, labels[:10]))),
                )
        return named
