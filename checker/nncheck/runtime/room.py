"""Tell a file of nncheck's that cannot be written from a value that cannot be stored."""

import errno
import os

from nncheck.runtime.journal import Failure
from nncheck.runtime.privacy import causes

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EMFILE, errno.ENFILE)


def lack_of_room(error: BaseException) -> Failure | None:
    """Such an error is the machine's doing, so it must not let a gate pass."""
    for cause in causes(error):
        for code in _NO_ROOM:
            # TorchScript passes on only the text.
            if (isinstance(cause, OSError) and cause.errno == code) or (
                isinstance(cause, RuntimeError) and f"[Errno {code}]" in str(cause)
            ):
                return Failure(
                    f"a copy for replay cannot be written ({os.strerror(code)}); "
                    "make room in the temporary folder, or name another in TMPDIR"
                )
    return None
