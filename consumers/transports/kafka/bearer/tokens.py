"""Keep a token fresh for all the connections of a process."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from consumers.transports.kafka.client import Interrupted

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2


class Token(NamedTuple):
    text: str
    # Seconds since the epoch.
    expiry: float


class Tokens:
    """Renews a token halfway through its life, and rides out a failure to for as long as it lasts."""

    def __init__(self, fetch: Callable[[], Token], extensions: dict[str, str]) -> None:
        self.extensions = extensions
        self._fetch, self._lock = fetch, threading.Lock()
        self._token, self._failure = Token("", 0), ""
        self._renew_at = self._usable_until = 0.0

    def current(self) -> Token:
        """Blocks while it renews. Raises `Interrupted` if there is no usable token."""
        with self._lock:
            if time.time() >= self._renew_at:
                self._renew()
            if time.time() >= self._usable_until:
                raise Interrupted(self._failure)
            return self._token

    def _renew(self) -> None:
        try:
            self._token = self._fetch()
        except Interrupted as error:
            if self._token.text and not self._failure:
                log.warning("The token for Kafka was not renewed: %s", error)
            self._failure, self._renew_at = str(error), time.time() + _RETRY_SECONDS
            return
        now = time.time()
        life = self._token.expiry - now
        # A token that expires on its way is refused, and kafka-python never tries that broker again.
        self._failure, self._renew_at, self._usable_until = "", now + life / 2, now + life * 0.9
