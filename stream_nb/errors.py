"""Errors whose message is meant for the user: what was wrong, where, and what to do."""


class StreamNBError(Exception):
    """The base of every error that the command line prints without a traceback."""


class InputError(StreamNBError, ValueError):
    """A message, label or file that cannot be used. Nothing of the refused call was learned."""


class SettingsError(StreamNBError, ValueError):
    """A setting that is unknown, out of range, or contradicts a snapshot."""


class SnapshotError(StreamNBError):
    """A snapshot that is missing, damaged or cannot be written."""
