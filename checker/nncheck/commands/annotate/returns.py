"""What a method can return besides what it was seen to: each `return` counts, reached or not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from nncheck.analysis.annotations import class_of, container
from nncheck.analysis.eager import operations
from nncheck.analysis.eager.interpreter import Observer
from nncheck.analysis.instances import Builder
from nncheck.analysis.scopes import Function
from nncheck.analysis.values import Arguments, Items, Site, Value, either, options, type_of
from nncheck.commands.annotate.flow import falls_through, split_returns
from nncheck.facts.names import NNREF
from nncheck.runtime.journal import SeenCall
from nncheck.source import tree
from nncheck.types import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    Instance,
    LiteralType,
    TupleType,
    Type,
    UnionType,
    alternatives,
    as_instance,
    instance_of,
    union,
    widen,
)

_SIMPLE = {each.name: each for each in (NONE, BOOL, INT, FLOAT, STR)}
_SIMPLE |= {name: Instance(name) for name in ("torch.device", "torch.dtype")}
_CONTAINERS = {f"builtins.{cls.__name__}": cls for cls in (dict, list, set, tuple)}


class Uncovered(Exception):
    """A result's annotation could not be shown to be true. The message says why."""


class _Unknown(Exception):
    pass


class _Values(Observer):
    def __init__(self) -> None:
        self.found: dict[tree.Node, list[Value]] = {}

    def returned(self, site: Site, value: Value) -> None:
        self.found.setdefault(site.node, []).append(value)


class Exits:
    """The ways out of a method, whose parameters have the types given.

    Each branch of `return a if b else c` or of `return a or b` is a way of its own.
    """

    def __init__(self, function: Function, builder: Builder, types: Mapping[str, Type]) -> None:
        self._function = function
        self._builder = builder
        self._file = function.module.file
        self._parameters = {name: _as_inferred(type_) for name, type_ in types.items()}
        body = split_returns(function.node.body)
        nodes = tree.walk(*body, skip=(tree.Expr, tree.FunctionDef, tree.ClassDef))
        self.returns = [node for node in nodes if isinstance(node, tree.Return)]
        self.falls_through = falls_through(body, self._file.text)
        self._end = tree.Return(0, 0, None)
        self._node = replace(function.node, body=[*body, self._end])
        self._followed: dict[object, dict[tree.Node, list[Value]]] = {}

    def results(
        self,
        calls: Sequence[SeenCall],
        arguments: Mapping[str, bool] | None = None,
        attributes: Mapping[str, bool] | None = None,
    ) -> list[Type]:
        """The types that it can return, where the flags are as given. Raises Uncovered."""
        values = self._follow(arguments or {}, attributes or {})
        ruled_out = self._follow({}, {}).keys() - values.keys()
        seen: dict[tree.Return | None, list[Type]] = {}
        for call in calls:
            seen.setdefault(self._taken(call), []).append(widen(call.result.type))
        everything = [each for types in seen.values() for each in types]
        found = [*everything, *[NONE] * (self.falls_through and self._end not in ruled_out)]
        for way in (each for each in self.returns if each not in ruled_out):
            constant = way.value.value if isinstance(way.value, tree.Constant) else ANY
            value = either(values.get(way, [constant if way.value else None]))
            try:
                found.append(self._covering(value, seen.get(way, []), everything))
            except _Unknown:
                raise Uncovered(
                    f"the `return` at line {self._line(way)} can give a value that no call "
                    "showed, and whose type cannot be inferred"
                ) from None
        return found

    def _line(self, node: tree.Node) -> int:
        return self._file.position(node.start)[0]

    def _taken(self, call: SeenCall) -> tree.Return | None:
        """The way that a call surely went out by."""
        ways = [each for each in self.returns if self._line(each) == call.line]
        if len(ways) > 1:
            arguments = {
                name: bool(seen.type.value)
                if isinstance(seen.type, LiteralType)
                else (None if seen.type == NONE else _as_inferred(seen.type))
                for name, seen, _ in call.parameters[self._function.has_receiver :]
            }
            possible = self._follow(arguments, dict(call.module.flags if call.module else ()))
            ways = [each for each in ways if each in possible]
        may_be_the_end = self.falls_through and call.result.type == NONE
        return ways[0] if len(ways) == 1 and not may_be_the_end else None

    def _follow(
        self, arguments: Mapping[str, Value], attributes: Mapping[str, bool]
    ) -> dict[tree.Node, list[Value]]:
        """The values of each way that these arguments and attributes leave open."""
        key = (frozenset(arguments.items()), frozenset(attributes.items()))
        if key not in self._followed:
            function, owner, values = self._function, self._function.owner, _Values()
            given = Arguments([], {**self._parameters, **arguments}, exact=False)
            if owner and "builtins.classmethod" in function.decorators:
                given.positional.append(owner)
            elif owner and owner.is_module and function.has_receiver:
                receiver = self._builder.general(owner)
                receiver.state.attributes.update(attributes)
                given.positional.append(receiver)
            self._builder.interpreter(None, values).run(function, self._node, given, {})
            self._followed[key] = values.found
        return self._followed[key]

    def _covering(self, value: Value, seen: list[Type], everything: list[Type]) -> Type:
        """A type for all that a value may be. `seen` came from it, and fills in what is unknown."""
        found = list(seen)
        kinds = [as_instance(each) for each in seen if isinstance(each, Instance | TupleType)]
        for option in _options(value):
            if (items := _tuple_items(option)) is not None:
                alike = [s for s in seen if isinstance(s, TupleType) and len(s.items) == len(items)]
                if all(each.fallback.name == "builtins.tuple" for each in alike):
                    columns = ([each.items[n] for each in alike] for n in range(len(items)))
                    parts = zip(items, columns, strict=True)
                    found.append(TupleType(tuple(self._covering(*p, everything) for p in parts)))
                continue
            type_ = self._as_seen(type_of(option), everything)
            name = type_.name if isinstance(type_, Instance) else None
            if any(name in each.ancestors for each in kinds):
                continue  # such as `torch.Size`, which inference takes for a plain tuple
            if _is_whole(type_):
                found.append(type_)
            elif not (any(each.name == name for each in kinds) if name else seen):
                raise _Unknown
        return union(found)

    def _as_seen(self, type_: Type, everything: list[Type]) -> Type:
        """An inferred type in the terms of the run. ANY where there are none."""
        if cls := class_of(type_):
            kinds = (each for each in everything if isinstance(each, Instance | TupleType))
            return next((k for k in kinds if as_instance(k).name.endswith(f".{cls.name}")), ANY)
        match type_:
            case UnionType(items):
                return union(self._as_seen(each, everything) for each in items)
            case TupleType(items):
                return TupleType(tuple(self._as_seen(each, everything) for each in items))
            case LiteralType(fallback=fallback):
                return fallback
            case Instance() if operations.is_tensor(type_):
                return Instance(NNREF.tensor) if self._function.module.uses_only_nnref else TENSOR
            case Instance(name, arguments) if name in _CONTAINERS:
                held = [self._as_seen(each, everything) for each in arguments] or [ANY]
                return instance_of(_CONTAINERS[name], *held)
            case Instance(name):
                return _SIMPLE.get(name, ANY)
        return ANY


def _as_inferred(type_: Type) -> Type:
    """A type of the run in the terms of inference. ANY where there are none."""
    match type_:
        case UnionType(items) if items:
            return union(map(_as_inferred, items))
        case TupleType(items, fallback) if fallback.name == "builtins.tuple":
            return TupleType(tuple(map(_as_inferred, items)))
        case LiteralType(fallback=fallback):
            return fallback
        case Instance(name) if {TENSOR.name, NNREF.tensor} & {name, *type_.ancestors}:
            return TENSOR
        case Instance(name, arguments) if name in _CONTAINERS:
            return container(name, *map(_as_inferred, arguments))
        case Instance(name):
            return _SIMPLE.get(name, ANY)
    return ANY


def _options(value: Value) -> Iterator[Value]:
    for option in options(value):
        yield from alternatives(option) if isinstance(option, UnionType) else [option]


def _tuple_items(value: Value) -> Sequence[Value] | None:
    if isinstance(value, Items) and value.kind == "tuple" and value.exact:
        return value.values
    return value.items if isinstance(value, TupleType) and not class_of(value) else None


def _is_whole(type_: Type) -> bool:
    match type_:
        case UnionType(items):
            return bool(items) and all(map(_is_whole, items))
        case TupleType(items=parts) | Instance(arguments=parts):
            return all(map(_is_whole, parts))
    return False
