"""What a method can return besides what it was seen to: each `return` counts, reached or not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from nncheck.analysis.names.annotations import class_of
from nncheck.analysis.names.scopes import Function, Site
from nncheck.analysis.python.domain import Observer
from nncheck.analysis.python.instances import Builder
from nncheck.analysis.python.values import (
    Arguments,
    Items,
    OneOf,
    Table,
    Value,
    either,
    options,
    type_of,
)
from nncheck.commands.annotate.flow import falls_through, rewritten, with_choices_as_ifs
from nncheck.commands.annotate.terms import as_inferred, as_seen, is_whole
from nncheck.runtime.journal import SeenCall
from nncheck.source import tree
from nncheck.types import (
    ANY,
    NONE,
    Instance,
    LiteralType,
    TupleType,
    Type,
    UnionType,
    alternatives,
    as_instance,
    union,
    widen,
)

_UNKNOWN = "a value that no call showed, and whose type cannot be inferred"


class Uncovered(Exception):
    """A result's annotation could not be shown to be true. The message says why."""


class _Unknown(Exception):
    pass


class _Values(Observer):
    def __init__(self) -> None:
        self.found: dict[tree.Node, list[Value]] = {}

    def returned(self, site: Site, value: Value) -> None:
        self.found.setdefault(site.node, []).append(value)

    annotated = returned


class Exits:
    """The ways out of a method, whose parameters have the types given.

    Each branch of `return a if b else c` or of `return a or b` is a way of its own.
    """

    def __init__(self, function: Function, builder: Builder, types: Mapping[str, Type]) -> None:
        self._function = function
        self._builder = builder
        self._file = function.module.file
        self._parameters = {name: as_inferred(type_) for name, type_ in types.items()}
        body = rewritten(rewritten(function.node.body, _observable), with_choices_as_ifs)
        nodes = tree.walk(*body, skip=(tree.Expr, tree.FunctionDef, tree.ClassDef))
        self.returns = [node for node in dict.fromkeys(nodes) if isinstance(node, tree.Return)]
        self.falls_through = falls_through(body)
        self._end = tree.Return(0, 0, None)
        self._node = replace(function.node, raw_body=[*body, self._end])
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
        self._require_assignments_seen(calls, values)
        for way in (each for each in self.returns if each not in ruled_out):
            constant = way.value.value if isinstance(way.value, tree.Constant) else ANY
            value = either(values.get(way, [constant if way.value else None]))
            try:
                found.append(self._covering(value, seen.get(way, []), everything))
            except _Unknown:
                line = self._line(way)
                raise Uncovered(f"the `return` at line {line} can give {_UNKNOWN}") from None
        return found

    def _require_assignments_seen(
        self, calls: Sequence[SeenCall], values: dict[tree.Node, list[Value]]
    ) -> None:
        """A `return` that calls went through may still give what an untaken branch assigns."""
        everything, module = [call.result.type for call in calls], self._function.module
        marks: dict[Value, tree.Node] = {}

        def marked(node: tree.Stmt) -> tree.Stmt:
            if not isinstance(node, tree.AnnAssign) or node not in values:
                return node
            name = _variable_set_by(node.target)
            type_ = as_seen(type_of(either(values[node])), everything, module)
            is_inferred = name is node.target and is_whole(type_)
            if not name or is_inferred or any(node in self._follow_call(each) for each in calls):
                return node
            mark = tree.Constant(node.start, node.end, f"\0{node.start}")
            marks[mark.value] = node
            return tree.Assign(node.start, node.end, [name], mark)

        function = replace(self._node, raw_body=rewritten(self._node.body, marked))
        found = self._run(function, {}, {}) if marks else {}
        for way in (each for each in found if isinstance(each, tree.Return)):
            for part in _parts(OneOf(found[way])):
                if isinstance(part, str) and part in marks:
                    raise Uncovered(f"what line {self._line(marks[part])} assigns is {_UNKNOWN}")

    def _line(self, node: tree.Node) -> int:
        return self._file.position(node.start)[0]

    def _taken(self, call: SeenCall) -> tree.Return | None:
        """The way that a call surely went out by."""
        ways = [each for each in self.returns if self._line(each) == call.line]
        if len(ways) > 1:
            ways = [each for each in ways if each in self._follow_call(call)]
        may_be_the_end = self.falls_through and call.result.type == NONE
        return ways[0] if len(ways) == 1 and not may_be_the_end else None

    def _follow(
        self, arguments: Mapping[str, Value], attributes: Mapping[str, bool]
    ) -> dict[tree.Node, list[Value]]:
        """The values of each way and assignment that these arguments and attributes leave open."""
        key = (frozenset(arguments.items()), frozenset(attributes.items()))
        if key not in self._followed:
            self._followed[key] = self._run(self._node, arguments, attributes)
        return self._followed[key]

    def _follow_call(self, call: SeenCall) -> dict[tree.Node, list[Value]]:
        arguments = {
            name: bool(seen.type.value)
            if isinstance(seen.type, LiteralType)
            else (None if seen.type == NONE else as_inferred(seen.type))
            for name, seen, _ in call.parameters[self._function.has_receiver :]
        }
        return self._follow(arguments, dict(call.module.flags if call.module else ()))

    def _run(
        self, node: tree.FunctionDef, arguments: Mapping[str, Value], attributes: Mapping[str, bool]
    ) -> dict[tree.Node, list[Value]]:
        function, owner, values = self._function, self._function.owner, _Values()
        given = Arguments([], {**self._parameters, **arguments}, exact=False)
        if owner and "builtins.classmethod" in function.decorators:
            given.positional.append(owner)
        elif owner and owner.is_module and function.has_receiver:
            receiver = self._builder.general(owner)
            receiver.state.attributes.update(attributes)
            given.positional.append(receiver)
        self._builder.interpreter(None, values).run(function, node, given, {})
        return values.found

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
            type_ = as_seen(type_of(option), everything, self._function.module)
            name = type_.name if isinstance(type_, Instance) else None
            if any(name in each.ancestors for each in kinds):
                continue  # such as `torch.Size`, which inference takes for a plain tuple
            if is_whole(type_):
                found.append(type_)
            elif not (any(each.name == name for each in kinds) if name else seen):
                raise _Unknown
        return union(found)


def _observable(node: tree.Stmt) -> tree.Stmt:
    """The interpreter tells of an assignment's value only if it is annotated."""
    match node:
        case tree.Assign(targets=[target]):
            return tree.AnnAssign(node.start, node.end, target, target, node.value)
    return node


def _variable_set_by(target: tree.Expr) -> tree.Name | None:
    """The `out` of `out = ...`, and of `out["key"] = ...`, which may add a type to a dict."""
    match target:
        case tree.Name():
            return target
        case tree.Subscript(value=tree.Name() as name, index=tree.Constant(value=str())):
            return name
    return None


def _parts(value: Value) -> Iterator[Value]:
    """All that a value may be or hold."""
    yield value
    if isinstance(value, OneOf | Items | Table):
        for item in value.entries.values() if isinstance(value, Table) else value.values:
            yield from _parts(item)


def _options(value: Value) -> Iterator[Value]:
    for option in options(value):
        yield from alternatives(option) if isinstance(option, UnionType) else [option]


def _tuple_items(value: Value) -> Sequence[Value] | None:
    if isinstance(value, Items) and value.kind == "tuple" and value.exact:
        return value.values
    return value.items if isinstance(value, TupleType) and not class_of(value) else None
