"""Why a worker refuses a request. Each protocol turns these into replies of its own."""

from stream_nb.errors import InputError, StreamNBError


class RequestError(StreamNBError):
    """The request failed, and the worker runs on."""

    # Of several labels, the number of the one at fault, from 0.
    index: int | None = None


class UnavailableError(RequestError):
    """The labels are not caught up, or the broker did not answer. The same request may succeed later."""


class NotFoundError(RequestError):
    """The message that the request points to is not there."""


class ConflictError(RequestError):
    """The request is well formed, but the worker's settings or state do not allow it."""


class TooLargeError(RequestError):
    """The request is past a limit."""


class BadLabelError(RequestError, InputError):
    """The learner would send this label to dead letters."""
