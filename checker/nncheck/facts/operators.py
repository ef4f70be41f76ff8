"""The schemas of torch's operators, with their alias marks, from the generated table."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nncheck.facts.script_types import DEVICE, GENERATOR, NUMBER, TOP, dict_of, list_of, optional
from nncheck.types import (
    ANY,
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    Instance,
    TupleType,
    Type,
    union,
)

VARIABLE = "?"
"""The start of the name of a type variable."""

_TOKEN = re.compile(
    r"""=(?:"(?:[^"\\]|\\.)*"|\[[^]]*\]|[^,)]*)"""
    r"""|\([a-z*](?:\|[a-z])?!?(?: -> [^)]*)?\)|\[\d*\]|[\w.]+|\S"""
)
_MARK = re.compile(r"\(([a-z*](?:\|[a-z])?)(!?)(?: -> (.*))?\)")
_PLAIN: dict[str, Type] = {
    "Tensor": TENSOR, "float": FLOAT, "complex": COMPLEX, "str": STR, "Scalar": NUMBER,
    "NoneType": NONE, "Device": DEVICE, "Generator": GENERATOR, "Any": TOP, "Unknown": ANY,
    **dict.fromkeys(("bool", "SymBool"), BOOL),
    **dict.fromkeys(("int", "SymInt", "ScalarType", "Layout", "MemoryFormat", "QScheme"), INT),
    **{name: Instance(VARIABLE + name) for name in ("t", "t1", "t2", "tVal")},
}  # fmt: skip

# The compiler defines these in TorchScript itself, so the registry has no schema for them.
_UNREGISTERED = {
    **{
        f"aten::{name}": [f"({kind} a, Tensor b) -> Tensor" for kind in ("float", "int", "complex")]
        for name in ("add", "sub", "mul", "div", "eq", "ne")
    },
    **{
        f"aten::{name}": [f"({number} a, Tensor b) -> Tensor" for number in ("float", "int")]
        for name in ("lt", "le", "gt", "ge")
    },
    **{
        f"aten::{name}": [f"(int[{size}] x) -> int[]"]
        for size, name in enumerate(("_single", "_pair", "_triple", "_quadruple"), 1)
    },
    "aten::__contains__": ["(str self, str key) -> bool"],
    "aten::floordiv": [f"(Tensor self, {kind} b) -> Tensor" for kind in ("Tensor", "Scalar")],
    "aten::_assert": [f"({kind} condition, str message) -> ()" for kind in ("bool", "Tensor")],
    "aten::list_with_default": ["(int[] size, int[] defaults) -> int[]"],
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class AliasMark:
    """Such as `(a!)`. Values with the same `name` may share memory; `*` may share with any."""

    name: str
    is_written: bool
    escapes: bool


@dataclass(frozen=True, slots=True)
class Argument:
    """An argument or a result. One number may stand for a list that is `broadcast`."""

    name: str
    type: Type
    has_default: bool = False
    keyword_only: bool = False
    broadcast: bool = False
    marks: tuple[AliasMark, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Schema:
    arguments: tuple[Argument, ...]
    results: tuple[Argument, ...]
    is_variadic: bool = False

    @property
    def result(self) -> Type:
        """Several results make a tuple, which is named after its fields if they all have names."""
        if len(self.results) < 2:
            return self.results[0].type if self.results else NONE
        items = tuple(result.type for result in self.results)
        names = [result.name for result in self.results]
        return TupleType(items, named_result(names)) if all(names) else TupleType(items)


def named_result(names: list[str]) -> Instance:
    return Instance(f"torch.return_types.({', '.join(names)})", (), frozenset({"builtins.tuple"}))


def result_fields(type_: TupleType) -> list[str]:
    """The field names of an operator's result."""
    return re.findall(r"\w+", type_.fallback.name.partition("(")[2])


@cache
def schemas(operator: str) -> tuple[Schema, ...]:
    """The overloads of an operator such as "aten::add", in the order that the compiler tries."""
    return tuple(map(parse_schema, _table().get(operator, []) + _UNREGISTERED.get(operator, [])))


@cache
def parse_schema(text: str) -> Schema:
    """Read a schema without its operator's name, such as `.out(Tensor self) -> Tensor`."""
    listed, _, returned = text.partition("(")[2].rpartition(") -> ")
    arguments = _Reader(listed + ")").arguments()
    is_enclosed = returned.startswith("(") and returned.endswith(")")
    results = _Reader(returned[1:] if is_enclosed else returned + ")").arguments()
    return Schema(arguments, results, listed.endswith("..."))


def parse_type(text: str) -> Type:
    return _Reader(text + ")").arguments()[0].type


@cache
def _table() -> dict[str, list[str]]:
    table: dict[str, list[str]] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return table


class _Reader:
    def __init__(self, text: str) -> None:
        self._tokens = _TOKEN.findall(text)[::-1]

    def arguments(self) -> tuple[Argument, ...]:
        """Read up to and past the closing bracket."""
        found, keyword_only = [], False
        while (token := self._tokens.pop()) != ")":
            if token == "*":
                keyword_only = True
            elif token not in (",", "..."):
                found.append(self._argument(token, keyword_only))
        return tuple(found)

    def _argument(self, first: str, keyword_only: bool) -> Argument:
        type_, broadcast, marks = self._base(first), False, []
        while True:
            token = self._tokens[-1]
            if mark := _MARK.fullmatch(token):
                marks.append(AliasMark(mark[1], bool(mark[2]), mark[3] == "*"))
            elif token.startswith("["):
                type_, broadcast = list_of(type_), token != "[]"
            elif token == "?":
                type_ = optional(type_)
            else:
                break
            self._tokens.pop()
        name = self._tokens.pop() if self._tokens[-1].isidentifier() else ""
        has_default = self._tokens[-1].startswith("=") and bool(self._tokens.pop())
        return Argument(name, type_, has_default, keyword_only, broadcast, tuple(marks))

    def _base(self, token: str) -> Type:
        if token != "(" and token not in ("Dict", "Union", "Future", "RRef", "Await"):
            return _PLAIN.get(token) or Instance(f"torch.{token}")
        if token != "(" and self._tokens.pop() != "(":
            return Instance(f"torch.{token}")  # its variable was read as a mark
        inner = tuple(item.type for item in self.arguments())
        if token == "(":
            return TupleType(inner)
        if token == "Dict":
            return dict_of(*inner)
        return union(inner) if token == "Union" else Instance(f"torch.{token}")
