"""Whether what the tables lack may be something that a later torch added."""

from collections.abc import Iterable
from difflib import SequenceMatcher

from nncheck.analysis.names.scopes import Module
from nncheck.facts import library
from nncheck.facts.floors import release


def may_be_newer(module: Module, name: str, known: Iterable[str]) -> bool:
    """`known` are the names that Python has in its place, in the torch of the tables."""
    installed = module.project.installed_torch()
    if installed is not None and release(installed)[:2] <= release(library.torch_version())[:2]:
        return False
    return not any(name == other or _is_misspelling(name, other) for other in known)


def _is_misspelling(name: str, known: str) -> bool:
    """One letter is added, left out or changed. Names such as `add_` and `conv4d` are meant."""
    if abs(len(name) - len(known)) > 1 or len(name) < 4:
        return False
    steps = SequenceMatcher(None, name, known).get_opcodes()
    changes = [(name[a:b], known[c:d]) for step, a, b, c, d in steps if step != "equal"]
    return len(changes) == 1 and max(map(len, changes[0])) == 1 and "".join(changes[0]).isalpha()
