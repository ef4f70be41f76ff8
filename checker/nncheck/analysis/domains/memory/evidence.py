"""What a function tells of its own intent, apart from the values that flow through it."""

from typing import Any

from nncheck.analysis.index.contents import index, methods
from nncheck.analysis.index.predicates import implied
from nncheck.analysis.names.scopes import Class, External, Function, Scope
from nncheck.analysis.python import operations
from nncheck.analysis.python.application import Summary
from nncheck.analysis.python.kinds import is_module
from nncheck.analysis.python.values import Object, Value
from nncheck.facts import aliasing, library
from nncheck.facts.aliasing import Behaviour, stops_gradients
from nncheck.facts.runtime import WRITE_FLAG, names_a_write
from nncheck.source import tree
from nncheck.types import ANY, TENSOR

_PYTHON_MEMBERS = {name for cls in (int, float, str, list, dict, set) for name in dir(cls)}


def written_argument(call: tree.Node, behaviour: Behaviour, name: str) -> tree.Expr | None:
    """The expression that a call gives for a parameter."""
    if not isinstance(call, tree.Call):
        return None
    given = dict(zip(behaviour.parameters, call.args, strict=False))
    return next(
        (keyword.value for keyword in call.keywords if keyword.name == name), given.get(name)
    )


def is_used_as_tensor(scope: Scope, target: tree.Expr) -> bool:
    """Whether a function asks a variable for what only tensors have, or passes it for a tensor."""
    name = tree.dotted(target)
    for node in index(scope)[tree.Attribute] if name else ():
        is_of_tensors = node.attr == "device" or aliasing.method(node.attr) is not None
        if is_of_tensors and node.attr not in _PYTHON_MEMBERS and tree.dotted(node.value) == name:
            return True
    for call in index(scope)[tree.Call] if name else ():
        callee = scope.external_name(call.func) or ""
        for position in (n for n, given in enumerate(call.args) if tree.dotted(given) == name):
            schemas = library.signatures(callee) if library.kind(callee) == "function" else ()
            if isinstance(schemas, tuple) and schemas:
                kinds = {a.type for s in schemas for a in s.arguments[position : position + 1]}
                if kinds == {TENSOR}:
                    return True
    return False


def excludes_training(test: tree.Expr, holds: bool) -> bool:
    failed = (part for part, outcome in implied(test, holds) if not outcome)
    return any(isinstance(part, tree.Attribute) and part.attr == "training" for part in failed)


def tests_dtype(scope: Scope) -> bool:
    if tests_dtype not in scope.derived:
        compared = (side for node in index(scope)[tree.Compare] for side in node.operands)
        asked = {node.attr for node in index(scope)[tree.Attribute]}
        scope.derived[tests_dtype] = "is_floating_point" in asked or any(
            (tree.dotted(side) or getattr(side, "attr", "")).rpartition(".")[2] == "dtype"
            for side in compared
        )
    return bool(scope.derived[tests_dtype])


def declares_writing(summary: Summary[Any], parameter: str) -> bool:
    """Whether a function says that it writes an argument: by a flag, or a trailing underscore."""
    function, flags = summary.scope, dict(summary.parameters)
    names = [parameter, function.name]
    if isinstance(receiver := next(iter(flags.values()), None), Object):
        model = receiver.model
        names.append(model.cls.name)
        flags |= model.state.layer_arguments | model.arguments.named | model.state.attributes
        if isinstance(function, Function) and function.owner:
            constructor = function.owner.member("__init__")
            given = constructor.node.parameters if isinstance(constructor, Function) else []
            flags = dict.fromkeys([*function.owner.bindings, *(p.name for p in given)], ANY) | flags
    return any(map(names_a_write, names)) or _has_flag(flags)


def takes_flag(summary: Summary[Any]) -> bool:
    """Whether its caller has asked, or may have, for work in place."""
    return _has_flag(summary.parameters)


def _has_flag(flags: dict[str, Value]) -> bool:
    return any(
        WRITE_FLAG.search(name) and not is_module(value) and operations.truth(value) is not False
        for name, value in flags.items()
    )


def may_stop_gradients(scope: Scope, manager: tree.Expr) -> bool:
    """Whether a context manager is a stack, or one of the project, that may enter `no_grad`."""
    func = manager.func if isinstance(manager, tree.Call) else manager
    owner = scope.owner if isinstance(scope, Function) else None
    made = scope.resolve(func)
    if made is None and owner and isinstance(func, tree.Attribute):
        made = owner.member(func.attr)
    bodies = list(methods(made)) if isinstance(made, Class) else [made]
    calls: list[tuple[Scope, tree.Call]]
    calls = [(f, c) for f in bodies if isinstance(f, Function) for c in index(f).outer_calls]
    if made == External("contextlib.ExitStack"):
        entered = (arg for call in index(scope).calls_of("enter_context") for arg in call.args)
        calls = [(scope, arg) for arg in entered if isinstance(arg, tree.Call)]
    return any(stops_gradients(place.external_name(call.func) or "") for place, call in calls)
