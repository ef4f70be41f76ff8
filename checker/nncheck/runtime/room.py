"""Tell a file of nncheck's that cannot be written from a value that cannot be stored."""

import errno
import os

from nncheck.runtime.journal import Failure
from nncheck.runtime.privacy import causes

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EMFILE, errno.ENFILE)


def lack_of_room(error: BaseException) -> Failure | None:
    """Such an error is the machine's doing, so it must not let a gate pass."""
    for cause in causes(error):
        if isinstance(cause, OSError) and cause.errno in _NO_ROOM:
            return Failure(
                f"a copy for replay cannot be written ({os.strerror(cause.errno)}); "
                "make room in the temporary folder, or name another in TMPDIR"
            )
    return None
