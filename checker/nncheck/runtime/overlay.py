"""Run a program as if some of its files had other contents, without touching them."""

import linecache
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType

from nncheck.runtime.journal import OVERLAID, Journal, Place, Tally

_drafts: dict[Path, Path] = {}
_journals: list[Journal] = []


def install(drafts: dict[str, str], journal: Journal) -> None:
    """`drafts` maps each real path to the file that holds its new contents."""
    _drafts.update((Path(real).resolve(), Path(draft)) for real, draft in drafts.items())
    _journals.append(journal)
    ordinary = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        return _drafted(str(self.path)) or ordinary(self, fullname)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]  # for this process's life


def _drafted(path: str) -> CodeType | None:
    real = Path(path).resolve()
    if real not in _drafts:
        return None
    data = _drafts[real].read_bytes()
    # An entry without a time is never reloaded, so TorchScript and `inspect` read the draft too.
    lines = [f"{line}\n" for line in decode_source(data).removesuffix("\n").split("\n")]
    linecache.cache[path] = (len(data), None, lines, path)
    _journals[0].write(Tally(OVERLAID, Place(str(real), 1), "", done=True))
    return compile(data, path, "exec", dont_inherit=True)


def run_script() -> None:
    """Stand in for `python SCRIPT`, which reads the script without a loader."""
    del sys.argv[0]
    path = str(Path(sys.argv[0]).absolute())
    sys.path[0] = str(Path(path).resolve().parent)
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = path
    code = _drafted(path)
    assert code is not None
    exec(code, vars(main))
