"""The model behind a command that only reads it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from stream_nb.readers.event_fields import DEFAULT_FIELDS, EventFields

if TYPE_CHECKING:
    from stream_nb import StreamNB


def load_model(model: str, config: Path | None) -> tuple[StreamNB, EventFields]:
    """Load the newest snapshot, under the thresholds and priors of the configuration and environment.

    Also return where those say that an event's parts are.
    """
    from stream_nb import StreamNB

    given, fields = {}, DEFAULT_FIELDS
    # Loading the settings' libraries takes longer than classifying a mailbox.
    if config or any(name.startswith("STREAM_NB_") and name != "STREAM_NB_MODEL" for name in os.environ):
        from consumers.configuration import load_settings

        settings = load_settings(config)
        given, fields = settings.classifier, settings.event_fields
    return StreamNB.load(model, **given), fields
