"""The model behind a command that only reads it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream_nb import StreamNB


def load_model(model: str, config: Path | None) -> StreamNB:
    """Load the newest snapshot, under the thresholds and priors of the configuration and environment."""
    from stream_nb import StreamNB

    given = {}
    # Loading the settings' libraries takes longer than classifying a mailbox.
    if config or any(name.startswith("STREAM_NB_") and name != "STREAM_NB_MODEL" for name in os.environ):
        from consumers.configuration import load_settings

        given = load_settings(config).classifier
    return StreamNB.load(model, **given)
