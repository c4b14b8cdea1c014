"""The model behind a command that only reads it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stream_nb.readers.event_fields import DEFAULT_FIELDS, EventFields

if TYPE_CHECKING:
    from stream_nb import StreamNB


class LoadedModel(NamedTuple):
    classifier: StreamNB
    # What the configuration and environment say about events and predictions.
    fields: EventFields = DEFAULT_FIELDS
    all_probabilities: bool = False


def load_model(model: str, config: Path | None) -> LoadedModel:
    """Load the newest snapshot, under the thresholds and priors of the configuration and environment."""
    from stream_nb import StreamNB

    # Loading the settings' libraries takes longer than classifying a mailbox.
    if config or any(name.startswith("STREAM_NB_") and name != "STREAM_NB_MODEL" for name in os.environ):
        from consumers.configuration import load_settings

        settings = load_settings(config)
        classifier = StreamNB.load(model, **settings.classifier)
        return LoadedModel(classifier, settings.event_fields, settings.all_probabilities)
    return LoadedModel(StreamNB.load(model))
