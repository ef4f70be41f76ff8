"""Show a value, a type or a name without the data that it may hold."""

import re
from dataclasses import replace
from enum import Enum

from nncheck.runtime.privacy.sources import sources
from nncheck.types import Instance, KeyedType, LiteralType, TupleType, Type, UnionType, union

HIDDEN = "…"
QUOTED = r"""(?<!\w)b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_MOST_LOOKED_UP = 64
_LONGEST_INDEX = 2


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
            return type_ if may_show(value) else fallback
        case UnionType(items) if len(items) > _MOST_LOOKED_UP:
            bare = (each.fallback if isinstance(each, LiteralType) else each for each in items)
            return union(map(concealed, bare))
        case UnionType(items):
            return union(map(concealed, items))
        case TupleType(items, fallback):
            return TupleType(tuple(map(concealed, items)), fallback)
        case Instance(arguments=arguments):
            return replace(type_, arguments=tuple(map(concealed, arguments)))
        case KeyedType(fields):
            shown = [(key, concealed(each)) for key, each in fields if may_show(key)]
            if others := [concealed(each) for key, each in fields if not may_show(key)]:
                shown.append((HIDDEN, union(others)))
            return replace(type_, fields=tuple(shown))
    return type_


def shown_text(text: str) -> str:
    """Code, such as a signature, less the strings in it that the project's source does not have."""
    return re.sub(QUOTED, lambda match: _shown_string(match[0]), text)


def shown_name(name: str) -> str:
    """A path to a part of a value, such as `self.heads.left.weight` or `result['mask'][0]`."""

    def shown(match: re.Match[str]) -> str:
        if match["string"]:
            return _shown_string(match["string"])
        stem = match[0].rstrip("0123456789")
        numbered = len(match[0]) - len(stem) <= _LONGEST_INDEX
        known = sources.has_word(match[0]) or (numbered and (not stem or sources.has_word(stem)))
        return match[0] if known else HIDDEN

    return re.sub(rf"(?P<string>{QUOTED})|\w+", shown, name)


def _shown_string(quoted: str) -> str:
    quote = quoted[-1]
    return quoted if may_show(quoted.removeprefix("b")[1:-1]) else f"{quote}{HIDDEN}{quote}"
