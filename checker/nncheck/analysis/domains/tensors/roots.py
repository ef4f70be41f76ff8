"""The ways into a file: a class that is built and called, a function, and the file's body."""

from collections.abc import Sequence
from typing import Literal, TypeGuard

from nncheck.analysis.domains.tensors.machine import Sizing
from nncheck.analysis.domains.tensors.opens import opened
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Source
from nncheck.analysis.index.contents import assigned_later, index
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, External, Function, Module, Site, defaults_to_none
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.instances import constructor_parameters
from nncheck.analysis.python.paths import Frame
from nncheck.analysis.python.running import StoppedError
from nncheck.analysis.python.values import Closure, Object, Table, Value
from nncheck.facts import library
from nncheck.source import tree
from nncheck.types import ANY, INT, NONE, TENSOR, Type, alternatives, spell

Root = Class | Function | Module
Opens = Literal["nothing", "call", "all"]
"""Which defaults give way to open values: also those of `forward`, or those of the constructor."""


def is_model(symbol: object) -> TypeGuard[Class | External]:
    if isinstance(symbol, External):
        return symbol.name != "torch.nn.Module" and library.layer(symbol.name) is not None
    return isinstance(symbol, Class) and symbol.may_be_module


def site_of(root: Root) -> Site:
    return Site(root, tree.Node(0, 0)) if isinstance(root, Module) else Site(root.parent, root.node)


def follow(
    machine: Sizing, root: Root, inputs: Sequence[Value] = (), opens: Opens = "nothing"
) -> Object | None:
    """Give the model that it has built, if any. That is called with `inputs`, or any that fit."""
    site, model = site_of(root), None
    machine.frame = Frame(site.scope, {})
    try:
        if isinstance(root, Module):
            machine.script["__name__"] = "__main__"
            machine.run_body(root, root.body, machine.script)
        elif isinstance(made := _build(machine, root, site, opens), Object):
            model = made
            _call(machine, made, site, inputs, opens)
    except StoppedError:
        machine.stopped()
    return model


def _promised(function: Function, parameter: tree.Parameter) -> Type:
    """Of a union, its simplest member."""
    options = alternatives(declared(function.parent, parameter.annotation)) - {NONE}
    return min(
        options,
        key=lambda option: (option != TENSOR, len(spell(option)), spell(option)),
        default=ANY,
    )


def _required(function: Function, skipped: int) -> list[tree.Parameter]:
    listed = function.node.parameters[skipped:]
    return [each for each in listed if each.default is None and each.kind not in ("*", "**")]


def _given(
    function: Function, parameters: Sequence[tree.Parameter], values: Sequence[Value], site: Site
) -> Call:
    call = Call(site=site, exact=all(p.kind != "*" for p in function.node.parameters))
    for parameter, value in zip(parameters, values, strict=True):
        if parameter.kind == "keyword":
            call.named[parameter.name] = value
        else:
            call.positional.append(value)
    return call


def _opened(function: Function, parameter: tree.Parameter, source: Source) -> Value:
    promised = _promised(function, parameter)
    if function.has_receiver and parameter is function.node.parameters[0]:
        return opened("unknown")
    return opened("input" if promised == TENSOR else source, parameter.name, promised)


def _defaults(
    function: Function, parameters: Sequence[tree.Parameter], source: Source
) -> dict[str, Value]:
    """Open values in their place."""
    listed = (each for each in parameters if each.default and each.kind != "positional")
    return {each.name: _opened(function, each, source) for each in listed}


def _is_optional_size(function: Function, parameter: tree.Parameter) -> bool:
    """Whether a size stands in for it where it is None, as in `width = width or dim`."""
    if not defaults_to_none(parameter) or _promised(function, parameter) not in (INT, ANY):
        return False
    sizes = {each.name for each in _required(function, 1)}
    for statement in index(function)[tree.Assign]:
        match statement.value:
            case (
                tree.BoolOp(left=one, right=other)
                | tree.IfExp(body=one, orelse=other)
                | tree.Call(args=[one, other])
            ):
                names = [
                    {n.id for n in tree.walk(side) if isinstance(n, tree.Name)}
                    for side in (one, other)
                ]
                is_choice = not isinstance(statement.value, tree.Call) or isinstance(
                    function.resolve(statement.value.func), Function
                )
                if is_choice and {parameter.name} in names and sizes & (names[0] | names[1]):
                    return True
    return False


def is_concrete(root: Root) -> bool:
    """Whether it needs no arguments."""
    if isinstance(root, Class):
        return all(parameter.default for _, parameter in constructor_parameters(root))
    return isinstance(root, Module) or not _required(root, root.has_receiver)


def _build(machine: Sizing, root: Class | Function, site: Site, opens: Opens) -> Value:
    if isinstance(root, Function):
        required = _required(root, 0)
        values = [_opened(root, each, "argument") for each in required]
        call = _given(root, required, values, site)
        call.named |= _defaults(root, root.node.parameters, "argument") if opens == "all" else {}
        bare = Closure(root.parent, root.node, {})
        return machine.call_closure(root, bare, call)
    call = Call(site=site)
    constructor = root.member("__init__")
    for function, parameter in constructor_parameters(root):
        if parameter.default is None:
            call.named[parameter.name] = _opened(function, parameter, "argument")
        elif opens == "all" or (not is_concrete(root) and _is_optional_size(function, parameter)):
            call.named |= _defaults(function, [parameter], "argument")
    if isinstance(constructor, Function):
        kinds = [parameter.kind for parameter in constructor.node.parameters[1:]]
        call.exact = "*" not in kinds or (kinds == ["*", "**"] and bool(call.named))
    elif not machine.is_record(root):
        call.exact = root.external_bases <= {"torch.nn.Module"}
    return machine.instantiate(root, call)


def _call(
    machine: Sizing, model: Object, site: Site, inputs: Sequence[Value], opens: Opens
) -> None:
    if isinstance(model.cls, Class) and not model.cls.may_be_module:
        return
    _loosen(machine, model)
    forward = model.cls.member("forward")
    call = Call([*inputs] or [opened("input", "input", TENSOR)], site=site)
    if isinstance(forward, Function):
        required = _required(forward, 1 + len(inputs))
        values = [_opened(forward, each, "input") for each in required]
        if required and not inputs and _promised(forward, required[0]) is ANY:
            values[0] = opened("input", required[0].name, TENSOR)
        call = _given(forward, required, values, site)
        call.positional[:0] = inputs
        call.exact |= bool(inputs)
        call.named |= (
            _defaults(forward, forward.node.parameters, "input") if opens != "nothing" else {}
        )
    if model.is_module:
        machine.call(model, call)
    else:
        machine.call(machine.attribute(model, "forward", site.node), call)


def _loosen(machine: Sizing, model: Object) -> None:
    """A tensor that a method replaces may be a placeholder, and a caller may have to call that."""
    for module in machine.domain.built_at:
        if isinstance(module.cls, Class) and (later := assigned_later(module.cls)):
            held = module.state.attributes
            tensors = [n for n in later if isinstance(getattr(held.get(n), "facts", 0), Shape)]
            loose: dict[str, Value] = {n: ANY for n in tensors if held[n].facts.role != "parameter"}  # type: ignore[union-attr]
            if loose:
                machine.fill(module.members, Table.of(held | loose, module.members.exact))
