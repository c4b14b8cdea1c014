"""`stream-nb check`"""

from functools import wraps
from typing import Any

from consumers.cli.run import run
from consumers.cli.terminal import harmless
from stream_nb.errors import SettingsError, StreamNBError


# Takes the options of `run`, so that any command line can be checked by changing one word.
@wraps(run, assigned=("__annotations__",))
def check(**options: Any) -> None:
    """Say what would keep `run`, with the same options, from working on Kafka. Changes nothing."""
    from consumers.configuration import load_settings
    from consumers.diagnosis import diagnose

    given = {name: value for name, value in options.items() if value not in (None, False, [])}
    settings = load_settings(**given)
    if not settings.bootstrap:
        raise SettingsError("check looks at Kafka topics: give --bootstrap")
    problems = 0
    for level, text in diagnose(settings):
        print(f"{level:8} {harmless(text)}", flush=True)
        problems += level == "problem"
    if problems:
        raise StreamNBError(f"problems found: {problems}")
