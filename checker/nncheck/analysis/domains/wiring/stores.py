"""What a constructor's text allows it to store. As with signs, this decides no finding."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import IntFlag, auto
from functools import cache, reduce
from operator import or_
from typing import TypeVar

from nncheck.analysis.index.arguments import map_arguments
from nncheck.analysis.index.contents import index, reached
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope, Site, Variable
from nncheck.facts import library, wiring
from nncheck.source import tree

_Given = TypeVar("_Given")


class Stuff(IntFlag):
    """What an expression may give."""

    CONTAINER = auto()
    LAYER = auto()
    PARAMETER = auto()
    TENSOR = auto()
    MAKER = auto()
    """A class of layers, or a function to call later."""


_ANYTHING = tree.Special(0, 0, "ellipsis")
"""Stands for what a function adds to an empty container that it is given."""
_COLLECTORS = {
    *(f"builtins.{name}" for name in ("list", "tuple", "dict", "sorted", "reversed", "zip", "map")),
    *(f"collections.{name}" for name in ("OrderedDict", "defaultdict", "deque")),
}
_ADDERS = ("append", "insert", "extend", "update", "setdefault")
_REGISTERS = ("add_module", "register_module", "register_buffer", "__setattr__", "_modules")
_TENSOR_METHODS = ("view", "reshape", "unsqueeze", "clone", "detach", "requires_grad_")
_DEEPEST = 8


def is_loose_at_home(cls: Class) -> bool:
    """Whether its own file takes part in storing a plain tensor or a plain container of parts."""
    names = {f".{name}" for name, stuff in stores(cls).items() if stuff & ~Stuff.MAKER}
    near = (method for method in constructors(cls) if method.module is cls.module)
    return bool(names) and any(not names.isdisjoint(_writes(method)) for method in near)


def is_dataclass(cls: Class) -> bool:
    return "dataclasses.dataclass" in cls.decorators and "__init__" not in cls.bindings


def constructors(cls: Class) -> list[Function]:
    """The methods that may run while an instance is built."""
    if constructors not in cls.derived:
        cls.derived[constructors] = reached(
            cls, "__post_init__" if is_dataclass(cls) else "__init__"
        )
    found: list[Function] = cls.derived[constructors]
    return found


def class_tensors(cls: Class) -> dict[str, tuple[Site, tree.Expr]]:
    """The variables in its body, or a base's, that may be tensors: each target and its value."""
    return {
        name: (Site(base, statement.targets[0]), statement.value)
        for base in reversed(cls.mro)
        if isinstance(base, Class)
        for name, (statement, *_) in base.bindings.items()
        if isinstance(statement, tree.Assign) and _gives(base, statement.value, 0) == Stuff.TENSOR
    }


def stores(cls: Class) -> dict[str, Stuff]:
    """The attributes that may be plain tensors, plain containers of parts, or makers."""
    if stores not in cls.derived:
        found = defaultdict(int, dict.fromkeys(class_tensors(cls), int(Stuff.TENSOR)))
        for method in constructors(cls):
            for name, values in _writes(method).items():
                for value in values if name[0] == "." else ():
                    found[name[1:]] |= _gives(method, value, 0)
        cls.derived[stores] = {name: Stuff(v) for name, v in found.items() if _is_loose(v)}
    stored: dict[str, Stuff] = cls.derived[stores]
    return stored


def growers(cls: Class) -> list[Function]:
    """The methods that may add parts to a container which its constructor leaves empty."""
    built = constructors(cls)
    empty = {
        name
        for method in built
        if method.owner is cls
        for name, values in _writes(method).items()
        if name[0] == "." and any(map(_is_empty, values))
    }
    others = [f for f in cls.functions if f.has_receiver and f not in built] if empty else []
    return [
        method
        for method in others
        if any(
            _gives(method, value, 0) & (Stuff.LAYER | Stuff.PARAMETER)
            for name in empty
            for value in _writes(method).get(name, ())
        )
        and method not in reached(cls, "forward")
    ]


def may_build(function: Function) -> bool:
    """Whether it may give, store or register a part of a module."""
    if may_build not in function.derived:
        called = reached(function.owner, function.name) if function.owner else []
        is_needed = function.name == "__init__" or _returns(function) or any(map(_adds, called))
        function.derived[may_build] = bool(is_needed)
    return bool(function.derived[may_build])


def _adds(method: Function) -> bool:
    stored = (
        value for name, values in _writes(method).items() if name[0] == "." for value in values
    )
    return not index(method).own_attributes.isdisjoint(_REGISTERS) or any(
        _gives(method, value, 0) & ~Stuff.CONTAINER for value in stored
    )


def hands_on_layers(scope: Scope) -> bool:
    """Whether it may give a plain container of layers to the constructor of a module."""
    return any(
        _gives(scope, value, 0) | Stuff.CONTAINER * is_starred == Stuff.CONTAINER | Stuff.LAYER
        for call in index(scope).outer_calls
        if isinstance(callee := scope.resolve(call.func), Class) and callee.is_module
        for value, is_starred in kept_arguments(
            callee, call.args, {k.name: k.value for k in call.keywords if k.name}
        )
    )


def kept_arguments(
    cls: Class, positional: Sequence[_Given], named: Mapping[str, _Given]
) -> list[tuple[_Given, bool]]:
    """Those that its constructor stores as they come, and whether each goes to `*args`."""
    constructor = cls.member("__init__")
    if not isinstance(constructor, Function):
        return []
    if kept_arguments not in constructor.syntax:
        stored = (
            v for name, values in _writes(constructor).items() if name[0] == "." for v in values
        )
        sources = map(_uncollected, stored)
        constructor.syntax[kept_arguments] = {v.id for v in sources if isinstance(v, tree.Name)}
    names, parameters = constructor.syntax[kept_arguments], constructor.node.parameters[1:]
    mapped = map_arguments(parameters, positional, named)
    keeps_rest = any(each.kind == "*" and each.name in names for each in parameters)
    kept = [(value, False) for each, value in mapped.given.items() if each.name in names]
    return kept + [(value, True) for value in mapped.other_positional if keeps_rest]


def _uncollected(node: tree.Expr) -> tree.Expr:
    match node:
        case tree.Call(func=tree.Name(id="list" | "tuple" | "dict"), args=[source]):
            return source
    return node


def _is_loose(stuff: int) -> bool:
    is_holder = stuff & Stuff.CONTAINER and stuff & (Stuff.LAYER | Stuff.PARAMETER)
    return bool(is_holder or stuff & (Stuff.TENSOR | Stuff.MAKER))


def _writes(scope: Scope) -> dict[str, list[tree.Expr]]:
    """What is assigned or added to each variable, and to each attribute, whose name has a dot."""
    if _writes not in scope.syntax:
        contents, found = index(scope), defaultdict[str, list[tree.Expr]](list)

        def note(target: tree.Expr, value: tree.Expr) -> None:
            while isinstance(target, tree.Subscript):
                target = target.value
            if isinstance(target, tree.Tuple | tree.List):
                values = value.items if isinstance(value, tree.Tuple) else []
                is_paired = len(values) == len(target.items)
                for number, part in enumerate(target.items):
                    note(part, values[number] if is_paired else value)
            elif name := _key(target):
                found[name].append(value)

        for assignment in contents[tree.Assign]:
            for target in assignment.targets:
                note(target, assignment.value)
        for other in (*contents[tree.AnnAssign], *contents[tree.AugAssign]):
            if isinstance(other, tree.AnnAssign | tree.AugAssign) and other.value:
                note(other.target, other.value)
        for call in contents[tree.Call]:
            if isinstance(call.func, tree.Attribute) and call.func.attr in _ADDERS and call.args:
                note(call.func.value, call.args[-1])
            elif tree.last_name(call.func) in ("setattr", "register_parameter") and call.args:
                found[".*"].append(call.args[-1])
        empty = {name for name, values in found.items() if all(map(_is_empty, values))}
        for call in contents[tree.Call] if empty else ():
            for argument in call.args:
                if _key(argument) in empty:
                    note(argument, _ANYTHING)
        scope.syntax[_writes] = dict(found)
    writes: dict[str, list[tree.Expr]] = scope.syntax[_writes]
    return writes


def _key(node: tree.Node) -> str:
    return "." * isinstance(node, tree.Attribute) + tree.last_name(node)


def _is_empty(node: tree.Expr) -> bool:
    return isinstance(node, tree.List | tree.Dict) and not tree.children(node)


def _gives(scope: Scope, node: tree.Node, depth: int) -> int:
    def any_of(nodes: Iterable[tree.Node | None]) -> int:
        return reduce(or_, (_gives(scope, each, depth + 1) for each in nodes if each), 0)

    match node:
        case tree.Call() if depth < _DEEPEST:
            return _call_gives(scope, node, depth + 1)
        case tree.Special():
            return Stuff.LAYER * (node is _ANYTHING)
        case tree.Name() | tree.Attribute() if (name := _key(node)) in _writes(scope):
            known = scope.derived.setdefault(_gives, {})
            if name not in known:
                known[name] = 0  # for one that is built from itself
                known[name] = reduce(
                    or_, (_gives(scope, v, 0) for v in _writes(scope).get(name, ())), 0
                )
            return int(known[name])
        case tree.List(items=items) | tree.Tuple(items=items) | tree.Dict(values=items):
            return Stuff.CONTAINER | any_of(items)
        case tree.Comprehension():
            return Stuff.CONTAINER | any_of([node.element])
        case tree.Lambda():
            return any_of([node.body])
        case tree.IfExp():
            return any_of([node.body, node.orelse])
        case tree.BinOp() | tree.UnaryOp() | tree.Compare():
            found = any_of(tree.children(node))
            return found if found & Stuff.CONTAINER else _computed(found)
        case tree.Subscript() | tree.Attribute(attr="T" | "data"):
            found = any_of([node.value])
            return found if found & Stuff.CONTAINER else _computed(found)
        case tree.BoolOp() | tree.Starred():
            return any_of(tree.children(node))
        case tree.Name(id=name) if name in scope.bindings and isinstance(scope, Function):
            default = getattr(scope.bindings[name][0], "default", None)
            return _gives(scope.parent, default, depth) & Stuff.MAKER if default else 0
        case tree.Name() | tree.Attribute():
            return Stuff.MAKER * _is_maker(scope.resolve(node))
    return 0


def _is_maker(symbol: object) -> bool:
    if isinstance(symbol, External):
        is_dropout = symbol.name in wiring.DROPOUTS or symbol.name == wiring.ATTENTION
        return is_dropout or wiring.may_have_weights(symbol.name)
    return isinstance(symbol, Class) and symbol.is_module


def _computed(stuff: int) -> int:
    return Stuff.TENSOR * bool(stuff & (Stuff.TENSOR | Stuff.PARAMETER))


def _call_gives(scope: Scope, call: tree.Call, depth: int) -> int:
    func, callee = call.func, scope.resolve(call.func)
    if isinstance(func, tree.Attribute) and callee is None:
        owner = scope.owner if isinstance(scope, Function) else None
        is_own = owner and func.attr in index(scope).own_attributes
        callee = owner.member(func.attr) if owner and is_own else None
        if not is_own and (inner := _gives(scope, func.value, depth)):
            is_number = func.attr in ("item", "tolist", "numpy", "size", "dim", "numel")
            return 0 if is_number else _computed(inner) or inner
        if not is_own:
            return Stuff.TENSOR * (func.attr in _TENSOR_METHODS)
    match callee:
        case External(name=name) if name in _COLLECTORS:
            values = (*call.args, *(keyword.value for keyword in call.keywords))
            found = reduce(or_, (_gives(scope, v, depth) for v in values), int(Stuff.CONTAINER))
            mapped = scope.resolve(call.args[0]) if name == "builtins.map" and call.args else None
            return found | (_returns(mapped) if isinstance(mapped, Function) else 0)
        case External(name="functools.partial") if call.args:
            return _gives(scope, call.args[0], depth)
        case External(name=name):
            return _external_gives(name)
        case Class():
            return Stuff.LAYER * callee.is_module
        case Function():
            if callee.module.is_foreign:
                return 0
            return Stuff.LAYER if _is_left_to_subclasses(callee) else _returns(callee)
        case Variable(scope=Module() as module, value=tree.Expr() as value):
            return Stuff.LAYER * bool(_gives(module, value, depth) & Stuff.MAKER)
    return Stuff.LAYER


def _is_left_to_subclasses(function: Function) -> bool:
    """For a method whose result is used."""
    return bool(function.owner) and not any(isinstance(s, tree.Return) for s in function.statements)


@cache
def _external_gives(name: str) -> int:
    if name == wiring.PARAMETER:
        return Stuff.PARAMETER
    if library.layer(name) or name == "copy.deepcopy" or name.endswith("_norm"):
        return Stuff.LAYER
    is_tensor = name in wiring.FACTORIES or name == wiring.VARIABLE or ".init." in name
    is_function = name.startswith("torch.") and library.kind(name) in ("function", "python")
    return Stuff.TENSOR * (is_tensor or is_function)


def _returns(function: Function) -> int:
    if _returns not in function.derived:
        function.derived[_returns] = 0
        results = (s.value for s in function.statements if isinstance(s, tree.Return) and s.value)
        function.derived[_returns] = reduce(or_, (_gives(function, r, 0) for r in results), 0)
    return int(function.derived[_returns])


def may_skip_base(cls: Class) -> bool:
    """Whether some constructor of its classes does not plainly start with its base's, once."""
    functions = (base.own("__init__") for base in cls.mro if isinstance(base, Class))
    found = (f for f in functions if isinstance(f, Function))
    return is_dataclass(cls) or not all(map(_starts_with_base, found))


def _starts_with_base(constructor: Function) -> bool:
    if len(index(constructor).calls_of("__init__")) > 1:
        return False
    receiver = [parameter.name for parameter in constructor.node.parameters[:1]]
    for statement in constructor.body:
        match statement:
            case tree.ExprStmt(
                value=tree.Call(
                    func=tree.Attribute(
                        attr="__init__", value=tree.Call(func=tree.Name(id="super"), args=args)
                    )
                )
            ):
                return [*map(tree.dotted, args)] in ([], [constructor.parent.name, *receiver])
        if any(type(n) is tree.Name and n.id in receiver for n in tree.walk(statement)):
            break
    return False
