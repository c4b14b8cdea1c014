"""Turn Ctrl-C and SIGTERM into a request to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Outside the main thread, which alone gets signals, this does nothing."""

    def request_stop(number: int, _: object) -> None:
        stop.set()
        # A second signal ends the process at once, which is as safe as any crash.
        signal.signal(number, signal.SIG_DFL)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, request_stop))
        yield
