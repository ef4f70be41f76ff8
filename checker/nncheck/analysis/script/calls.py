"""Calls: of operators, of functions and methods, of modules, and of what stays in Python."""

import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nncheck.analysis.index.matching import Mismatch, match_call, stored, without_none
from nncheck.analysis.names.annotations import class_of, is_enum, is_named_tuple, record_fields
from nncheck.analysis.names.scopes import (
    Class,
    External,
    Function,
    Site,
    Variable,
    defaults_to_none,
)
from nncheck.analysis.python.values import Closure
from nncheck.analysis.script import builtins
from nncheck.analysis.script.model import Builtin, Const, Gives, Method, ModuleType, Sugared
from nncheck.analysis.script.versions import may_be_newer
from nncheck.facts import library
from nncheck.facts.operators import Argument, Schema, schemas
from nncheck.facts.script_limits import (
    BUILTIN_OPERATORS,
    CONTEXT_MANAGERS,
    PYTHON_CALLS,
    PYTHON_KEYWORDS,
)
from nncheck.facts.script_types import MODULE
from nncheck.source import tree
from nncheck.types import ANY, NONE, TENSOR, TupleType, Type, alternatives, spell

if TYPE_CHECKING:
    from nncheck.analysis.script.expressions import Emitter


@dataclass(slots=True)
class Given:
    """The arguments of a call at `node`. Unless `exact`, a starred one hides some."""

    node: tree.Node
    positional: list[Type] = field(default_factory=list)
    nodes: list[tree.Expr] = field(default_factory=list)
    named: dict[str, tuple[Type, tree.Expr]] = field(default_factory=dict)
    exact: bool = True

    def add(self, node: tree.Expr, *types: Type) -> None:
        self.positional += types
        self.nodes += [node] * len(types)

    def at(self, key: int | str) -> tuple[Type, tree.Expr]:
        return self.named[key] if isinstance(key, str) else (self.positional[key], self.nodes[key])


def arguments(emitter: "Emitter", node: tree.Call) -> Given:
    given = emitter.spread(node.args)
    given.node = node
    for keyword in node.keywords:
        given.exact &= keyword.name is not None
        if keyword.name is not None:
            given.named[keyword.name] = emitter.type_of(keyword.value), keyword.value
    return given


def call(emitter: "Emitter", node: tree.Call, hint: Type | None) -> Sugared:
    callee = emitter.emit(node.func)
    if isinstance(callee, External):
        special = builtins.call(emitter, callee.name, node, hint)
        return _call_external(emitter, callee.name, node) if special is None else special
    given = arguments(emitter, node)
    match callee:
        case Builtin():
            return _call_builtin(emitter, callee, given)
        case ModuleType():
            return _call_module(emitter, callee, given)
        case Method():
            return call_function(emitter, callee.function, callee.owner, given)
        case Function():
            return ANY if callee.has_receiver else call_function(emitter, callee, None, given)
        case Gives():
            return callee.result
        case Class():
            return _instantiate(emitter, callee, given)
        case Variable():
            value = emitter.compiler.constants.value_of(callee)
            if isinstance(value, Closure) and isinstance(value.node, tree.Lambda):
                return emitter.fail(
                    "python-call", node, f"`{callee.name}` is a lambda, which cannot be scripted"
                )
            return ANY
    type_ = emitter.as_type(node.func, callee)
    if type_ is ANY or class_of(type_):
        return ANY
    what = (
        "a module that was put in a tuple, a list or a conditional"
        if type_ == MODULE
        else f"`{spell(type_)}`"
    )
    message = f"`{emitter.text(node.func)}` is {what}, which TorchScript cannot call"
    return emitter.fail(
        "index" if type_ == MODULE else "attribute", node, message, node.func, type_
    )


def call_operator(emitter: "Emitter", operator: str, shown: str, given: Given) -> Type:
    return _match(emitter, shown, schemas(operator), given)


def call_function(
    emitter: "Emitter", function: Function, owner: ModuleType | None, given: Given
) -> Type:
    versions = emitter.compiler.versions(function, owner)
    for version in versions:
        emitter.record.uses.setdefault(version, Site(emitter.function, given.node))
        if version.function is not None and version.schema is None:
            return emitter.fail(
                "python-call",
                given.node,
                f"`{function.name}` calls itself, and TorchScript has no recursion",
            )
    overloads = tuple(version.schema for version in versions if version.schema)
    if not overloads or any(schema.is_variadic for schema in overloads):
        return ANY
    result = _match(emitter, f"`{function.qualname}`", overloads, given, None, function)
    if given.exact and len(overloads) == 1:
        _check_left_out(emitter, function, overloads[0], given)
    return result


def _check_left_out(emitter: "Emitter", function: Function, schema: Schema, given: Given) -> None:
    """A Tensor may default to None, but compiled code cannot use that default."""
    parameters = {parameter.name: parameter for parameter in function.node.parameters}
    for argument in schema.arguments[len(given.positional) :]:
        parameter = parameters.get(argument.name)
        is_left_out = argument.has_default and argument.name not in given.named
        if is_left_out and argument.type == TENSOR and parameter and defaults_to_none(parameter):
            message = (
                f"`{parameter.name}` of `{function.qualname}` is a Tensor with the default None, "
                "so TorchScript cannot leave it out"
            )
            site = Site(function, parameter)
            emitter.fail("parameter", given.node, message, parameter.default, NONE, TENSOR, site)


def _call_module(emitter: "Emitter", module: ModuleType, given: Given) -> Type:
    method = module.cls.member("forward") if module.cls else None
    if isinstance(method, Function):
        return call_function(emitter, method, module, given)
    if overloads := emitter.compiler.forward_schemas(module):
        return _match_torch(emitter, f"`{module.name}`", overloads, given)
    if module.members is not None and "torch.nn.Sequential" not in module.torch_classes:
        return emitter.fail(
            "python-call", given.node, f"a `{module.name}` has no `forward` to call"
        )
    return ANY


def _call_external(emitter: "Emitter", name: str, node: tree.Call) -> Sugared:
    kind, given = library.kind(name), arguments(emitter, node)
    if name in BUILTIN_OPERATORS:
        if any(type_ == MODULE or class_of(type_) for type_ in given.positional):
            return builtins.RESULTS.get(name, ANY)
        result = call_operator(emitter, BUILTIN_OPERATORS[name], f"`{name[9:]}`", given)
        return builtins.RESULTS.get(name, result)
    if kind == "function" and library.signatures(name) and name not in CONTEXT_MANAGERS:
        return _call_builtin(emitter, Builtin(name, library.signatures(name)), given)
    if name.startswith("torch.") and name.endswith("Tensor") and name != TENSOR.name:
        return ANY  # such as `FloatTensor`, which compiles to a call into Python
    top = name.partition(".")[0]
    is_python = kind in ("function", "python") or top == "numpy" or top in sys.stdlib_module_names
    if is_python or library.layer(name) or name.startswith(PYTHON_CALLS):
        shown = name.removeprefix("builtins.")
        return emitter.fail("python-call", node, f"TorchScript cannot call `{shown}`", node.func)
    return ANY


def _call_builtin(emitter: "Emitter", callee: Builtin, given: Given) -> Type:
    signatures = callee.signatures
    while isinstance(signatures, library.Choice):
        key = (
            signatures.position if signatures.position < len(given.positional) else signatures.flag
        )
        flag: Sugared = Const(ANY, False)
        if isinstance(key, int) or key in given.named:
            flag = emitter.emit(given.at(key)[1])
        if not isinstance(flag, Const) and flag is not ANY:
            node = given.at(key)[1]
            message = (
                f"`{signatures.flag}` of `{callee.name}` must be a constant, "
                "as it decides the type of the result"
            )
            return emitter.fail("constant", node, message, node)
        if not isinstance(flag, Const) or flag.value is ANY:
            return ANY
        signatures = signatures.if_true if flag.value else signatures.if_false
    return _match_torch(emitter, f"`{callee.name}`", signatures, given, callee.receiver)


def _instantiate(emitter: "Emitter", cls: Class, given: Given) -> Type:
    if cls.is_module:
        return emitter.fail(
            "python-call", given.node, f"TorchScript cannot build the module `{cls.name}` in a call"
        )
    if is_named_tuple(cls):
        assert isinstance(given.node, tree.Call)
        type_ = emitter.annotation(given.node.func)
        if not isinstance(type_, TupleType):
            return ANY
        fields = zip(record_fields(cls).items(), type_.items, strict=True)
        listed = tuple(Argument(name, t, item.value is not None) for (name, (_, item)), t in fields)
        _match(emitter, f"`{cls.name}`", (Schema(listed, ()),), given)
        return type_
    if is_enum(cls):
        message = f"TorchScript cannot look up a member of `{cls.name}` by calling it"
        return emitter.fail("python-call", given.node, message)
    if None in cls.mro or any(b.endswith(("Error", "Exception")) for b in cls.external_bases):
        return ANY
    type_ = emitter.compiler.use_class(cls, Site(emitter.function, given.node), emitter.record)
    constructor, own = cls.own("__init__"), emitter.compiler.script_class(cls)
    if (
        isinstance(constructor, Function)
        and constructor in own.methods
        and own.methods[constructor].schema
    ):
        call_function(emitter, constructor, own, given)
    return type_


def _match_torch(
    emitter: "Emitter",
    shown: str,
    overloads: tuple[Schema, ...],
    given: Given,
    receiver: Type | None = None,
) -> Type:
    """A call of what torch defines. A later torch may know more keywords."""
    if given.named:
        known = {argument.name for schema in overloads for argument in schema.arguments}
        for name in given.named.keys() - known - PYTHON_KEYWORDS:
            if may_be_newer(emitter.function.module, name, known):
                return ANY
    return _match(emitter, shown, overloads, given, receiver)


def _match(
    emitter: "Emitter",
    shown: str,
    overloads: tuple[Schema, ...],
    given: Given,
    receiver: Type | None = None,
    function: Function | None = None,
) -> Type:
    named = tuple((name, type_) for name, (type_, _) in given.named.items())
    outcome = (
        match_call(overloads, tuple(given.positional), named, receiver) if given.exact else ANY
    )
    if not isinstance(outcome, Mismatch):
        return outcome
    argument, key = outcome.argument, outcome.given
    if outcome.reason == "missing" and argument:
        emitter.fail(
            "argument", given.node, f"{shown} needs the argument `{argument.name}` in TorchScript"
        )
    elif outcome.reason != "type":
        what = (
            f"a keyword `{key}`"
            if outcome.reason == "keyword"
            else f"{len(given.positional)} positional arguments"
        )
        emitter.fail("argument", given.node, f"{shown} does not take {what} in TorchScript")
    elif key is None or argument is None:
        emitter.fail(
            "argument",
            given.node,
            f"{shown} is not defined for `{spell(receiver or ANY)}` in TorchScript",
        )
    else:
        actual, node = given.at(key)
        actual = stored(actual)
        message = (
            f"{shown} takes `{spell(argument.type)}` for `{argument.name}`, "
            f"but `{emitter.text(node)}` is `{spell(actual)}`"
        )
        if len(overloads) > 1 and len(alternatives(without_none(actual))) > 1:
            message = (
                f"`{emitter.text(node)}` is `{spell(actual)}`, and no one form of {shown} takes "
                "all of that in TorchScript; narrow it with `isinstance`"
            )
        if not isinstance(given.node, tree.Call):
            operands = " and ".join(f"`{spell(stored(type_))}`" for type_ in given.positional)
            message = f"{shown} is not defined for {operands} in TorchScript"
        parameters = function.node.parameters if function else []
        parameter = next((p for p in parameters if p.name == argument.name), None)
        declaration = Site(function, parameter) if function and parameter else None
        emitter.fail("argument", given.node, message, node, actual, argument.type, declaration)
    # Going on with the result that was meant finds the faults further down.
    if outcome.reason == "keyword" and function is None:
        return ANY  # Python's keyword may choose another result, as `as_tuple` does
    results = {schema.result for schema in overloads}
    return results.pop() if results == {TENSOR} or (len(results) == 1 and function) else ANY
