"""A private temporary folder that is removed however this process ends."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# The shell ends at once, so the janitor is nobody's child. Its `read` returns when the pipe closes.
# It tries more than once, since a process that is being killed may still add a file.
_JANITOR = """
trap '' HUP INT QUIT TERM
exec 3<&0
(read line <&3; for try in 1 2 3 4 5; do command -p rm -rf -- "$1" && break; done) &
"""


@contextmanager
def scratch_folder() -> Iterator[str]:
    """After a signal or `os._exit`, a janitor in a session of its own removes the folder."""
    with ExitStack() as cleanup:
        folder = tempfile.TemporaryDirectory(prefix="nncheck-", ignore_cleanup_errors=True)
        if sys.platform != "win32":  # where nothing is replayed, and so no copy is made
            theirs, ours = os.pipe()
            cleanup.callback(os.close, ours)
            with os.fdopen(theirs) as lifeline:
                subprocess.run(
                    ["/bin/sh", "-c", _JANITOR, "nncheck-janitor", folder.name],
                    stdin=lifeline,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    start_new_session=True,
                    check=True,
                )
        yield cleanup.enter_context(folder)
