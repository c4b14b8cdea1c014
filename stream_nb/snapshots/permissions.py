"""Who may read a file that holds text from messages."""

import os
import stat
from contextlib import suppress


def restricted(mode: int) -> int:
    """A file that everyone can read got that from the umask. One that only a group can read was shared.

    >>> oct(restricted(0o666)), oct(restricted(0o640))
    ('0o600', '0o640')
    """
    return mode & stat.S_IRWXU if mode & stat.S_IROTH else mode


def restrict(descriptor: int) -> None:
    """Close an open file to other users. If it is another user's file, that is for them to do."""
    status = os.fstat(descriptor)
    mode = stat.S_IMODE(status.st_mode)
    wanted = restricted(mode)
    if stat.S_ISREG(status.st_mode) and wanted != mode:
        with suppress(PermissionError):
            os.fchmod(descriptor, wanted)
