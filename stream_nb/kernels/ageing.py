"""Keep the clock that ages counts."""

import numpy as np

from stream_nb.arrays import Floats
from stream_nb.kernels.compiling import kernel

# `clock[NOW]` is the time now, and the `WINDOW` items after it are the latest event times.
NOW, WINDOW = 0, 5


@kernel
def tick(clock: Floats, times: Floats, latest: float, lead: float) -> tuple[Floats, Floats]:
    """Return the time that each event counts from, and the clock after it. Mutates `clock`.

    The clock follows the median of the last few times and never runs back. No event counts from more than
    `lead` ahead of it, and one later than `latest` is not believed at all. Until one is, the clock is NaN.
    """
    ages_from, nows = np.empty_like(times), np.empty_like(times)
    for event, time in enumerate(times):
        if time <= latest:
            for at in range(WINDOW, 1, -1):
                clock[at] = time if np.isnan(clock[NOW]) else clock[at - 1]
            clock[1] = time
            for at in range(1, WINDOW + 1):
                later = 0
                for other in range(1, WINDOW + 1):
                    later += clock[other] >= clock[at]
                if 2 * later > WINDOW and not clock[at] <= clock[NOW]:
                    clock[NOW] = clock[at]
        else:
            time = clock[NOW]
        ages_from[event], nows[event] = min(time, clock[NOW] + lead), clock[NOW]
    return ages_from, nows
