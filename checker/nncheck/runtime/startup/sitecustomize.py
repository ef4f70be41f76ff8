"""Start observing as Python starts. `nncheck run` puts this folder on PYTHONPATH.

The program is then run by Python itself, with its usual `__main__`, arguments and tracebacks, and
the Python processes that it starts are observed too.
"""

import importlib
import importlib.util
import os
import sys


def _start() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120  # another Python may load this: keep it light
    sys.path[:] = [entry for entry in sys.path if entry != here]
    this = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)  # the one that this file hides
    sys.modules.setdefault(__name__, this)

    plan = os.environ.get("NNCHECK_PLAN")
    if plan and importlib.util.find_spec("nncheck"):
        from nncheck.runtime.plan import Plan
        from nncheck.runtime.session import Session

        given = Plan.from_text(plan)
        session = Session(given, awaited=os.getppid() == given.launcher)
        session.finish_at_exit()
        session.watch_program()
        session.watch_children()


_start()
