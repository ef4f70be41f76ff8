"""Show a value, a type or a name without the data that it may hold."""

import linecache
import re
from dataclasses import replace
from enum import Enum

from nncheck.runtime.privacy.sources import sources
from nncheck.runtime.scope import home_of
from nncheck.types import Instance, KeyedType, LiteralType, TupleType, Type, UnionType, union

HIDDEN = "…"
QUOTED = r"""(?<!\w)b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_MOST_LOOKED_UP = 64
_LONGEST_INDEX = 2
_CLASS_MAKERS = ("abc", "types")  # a class that is made by a call may count as theirs
_NAME_PART = re.compile(r".[^A-Z_]*")


def may_show(value: object) -> bool:
    if isinstance(value, Enum):
        return sources.has_value(value.name)
    if type(value) is str or type(value) is bytes or type(value) is int or type(value) is float:
        return sources.has_value(value)
    return value is None or type(value) is bool


def concealed(type_: Type) -> Type:
    """The type of a value, less the literals and keys that the project's source does not have."""
    match type_:
        case LiteralType(value, fallback):
            return type_ if may_show(value) else concealed(fallback)
        case UnionType(items) if len(items) > _MOST_LOOKED_UP:
            bare = (each.fallback if isinstance(each, LiteralType) else each for each in items)
            return union(map(concealed, bare))
        case UnionType(items):
            return union(map(concealed, items))
        case TupleType(items, fallback):
            return TupleType(tuple(map(concealed, items)), _renamed(fallback))
        case Instance(arguments=arguments):
            return replace(_renamed(type_), arguments=tuple(map(concealed, arguments)))
        case KeyedType(fields):
            shown = [(key, concealed(each)) for key, each in fields if may_show(key)]
            if others := [concealed(each) for key, each in fields if not may_show(key)]:
                shown.append((HIDDEN, union(others)))
            return replace(type_, fields=tuple(shown))
    return type_


def _renamed(type_: Instance) -> Instance:
    return Instance(HIDDEN) if type_.live and shown_class(type_.live) == HIDDEN else type_


def shown_class(cls: type) -> str:
    """Its name, unless the project has made that from something other than its own words."""
    name = cls.__name__
    home = home_of(cls)
    made = cls.__module__ in _CLASS_MAKERS and not any(each is cls for each in home.values())
    if not (made or sources.has_class(cls)):
        return name
    path = str(home.get("__file__"))
    if not linecache.getlines(path) or sources.has_word(name, [path]):  # a prompt has no file
        return name
    cuts = [0]  # the ends of the beginnings that consist of known words
    for part in _NAME_PART.finditer(name):
        pieces = (name[start : part.end()].strip("_") for start in cuts)
        if any(map(_is_known, pieces)):
            cuts.append(part.end())
    return name if cuts[-1] == len(name) else HIDDEN


def _is_known(word: str) -> bool:
    """A word of the code, or such a word with a short index."""
    stem = word.rstrip("0123456789")
    numbered = len(word) - len(stem) <= _LONGEST_INDEX
    return sources.has_word(word) or (numbered and (not stem or sources.has_word(stem)))


def shown_text(text: str) -> str:
    """Code, such as a signature, less the strings in it that the project's source does not have."""
    return re.sub(QUOTED, lambda match: _shown_string(match[0]), text)


def shown_name(name: str) -> str:
    """A path to a part of a value, such as `self.heads.left.weight` or `result['mask'][0]`."""

    def shown(match: re.Match[str]) -> str:
        if match["string"]:
            return _shown_string(match["string"])
        return match[0] if _is_known(match[0]) else HIDDEN

    return re.sub(rf"(?P<string>{QUOTED})|\w+", shown, name)


def _shown_string(quoted: str) -> str:
    quote = quoted[-1]
    return quoted if may_show(quoted.removeprefix("b")[1:-1]) else f"{quote}{HIDDEN}{quote}"
