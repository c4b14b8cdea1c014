"""A streaming Naive Bayes text classifier."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream_nb.model import StreamNB

__all__ = ["StreamNB"]


def __getattr__(name: str) -> object:
    # numba takes a third of a second to import, which commands that load no model should not pay.
    if name == "StreamNB":
        from stream_nb.model import StreamNB

        return StreamNB
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
