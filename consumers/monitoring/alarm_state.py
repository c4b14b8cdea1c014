"""Keep both alarms' state in snapshots. With few labels a day, each restart would otherwise reset them."""

import msgspec
import numpy as np

from consumers.monitoring.drift import AccuracyAlarm, Outcomes
from consumers.monitoring.silence import SilenceAlarm, SilenceState
from stream_nb.state import ModelState

_ARRAY = "watches"


class AlarmState(msgspec.Struct):
    generation: int
    outcomes: Outcomes
    # "heard" is its name in stored snapshots.
    silence: SilenceState = msgspec.field(name="heard")

    def added_to(self, state: ModelState) -> ModelState:
        encoded = np.frombuffer(msgspec.json.encode(self), np.uint8)
        return ModelState(state.header, state.arrays | {_ARRAY: encoded})


def resume_alarms(state: ModelState, accuracy: AccuracyAlarm, silence: SilenceAlarm) -> None:
    """A new generation starts afresh, even one that a restore has copied from a worker's snapshot."""
    if _ARRAY in state.arrays:
        stored = msgspec.json.decode(state.arrays[_ARRAY].tobytes(), type=AlarmState)
        if stored.generation == state.header.progress.generation:
            accuracy.resume(stored.outcomes)
            silence.resume(stored.silence)
