"""The names that code has for sizes."""

import keyword
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from nncheck.analysis.domains.tensors.opens import Number, Open
from nncheck.analysis.domains.tensors.sizes import Expression, Size, resolved
from nncheck.analysis.python.values import Value

_LONGEST = 20


class Origin(IntEnum):
    """Where a name is from, the best first. "Own" is of the function that gets the annotations."""

    ARGUMENT = 0
    OWN_VARIABLE = 1
    OWN_PATTERN = 2
    SETTING = 3
    PATTERN = 4
    VARIABLE = 5
    CUSTOM = 6


Names: TypeAlias = dict[Size, dict[str, Origin]]


class Hint(NamedTuple):
    """A name for a size, or for a value that may turn out to be one."""

    origin: Origin
    name: str
    value: Size | Value


def names_of(hints: Iterable[Hint]) -> Names:
    """For each size, its names in the order in which they came."""
    found: Names = {}
    for origin, name, value in hints:
        facts = getattr(value, "facts", None)
        size = facts.size if isinstance(facts, Number | Open) else value
        if isinstance(facts, Open) and origin is Origin.ARGUMENT and facts.size is None:
            for key, part in facts.parts.items():  # the fields of a configuration
                if isinstance(key, str) and (own := getattr(part, "facts", None)):
                    _add(found, Origin.SETTING, key, getattr(own, "size", None))
        _add(found, origin, name, size)
    return found


def _add(found: Names, origin: Origin, name: str, size: object) -> None:
    is_fit = name.isidentifier() and name[0] != "_" and not keyword.iskeyword(name)
    if isinstance(size, Expression) and is_fit and len(name) <= _LONGEST:
        names = found.setdefault(resolved(size), {})
        names[name] = min(origin, names.get(name, origin))


def candidates(cases: Sequence[tuple[Names, Size]]) -> list[tuple[Origin, str]]:
    """For an axis that has these sizes in the several cases, the best name first.

    One from a setting or from torch says what the size is, so it has to be right in all of them.
    Any other may be missing from a case, but must not be for another size there.
    """
    named = [names.get(size, {}) for names, size in cases]
    taken = [{name for own in names.values() for name in own} for names, _ in cases]
    found: dict[str, Origin] = {}
    for names in named:
        for name, origin in names.items():
            is_strict = origin in (Origin.ARGUMENT, Origin.SETTING, Origin.CUSTOM)
            lacking = (used for own, used in zip(named, taken, strict=True) if name not in own)
            if not any(is_strict or name in used for used in lacking):
                found[name] = min(origin, found.get(name, origin))
    return sorted(((origin, name) for name, origin in found.items()), key=lambda pair: pair[0])
