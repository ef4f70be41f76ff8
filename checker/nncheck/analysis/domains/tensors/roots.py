"""The ways into a file: a class that is built and called, a function, and the file's body."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, TypeGuard

from nncheck.analysis.domains.tensors.machine import Sizing
from nncheck.analysis.domains.tensors.opens import opened
from nncheck.analysis.domains.tensors.shapes import Level, Shape
from nncheck.analysis.domains.tensors.sizes import Source
from nncheck.analysis.index.contents import assigned_later, index
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, External, Function, Module, Site, defaults_to_none
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.instances import constructor_parameters
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.paths import Frame
from nncheck.analysis.python.running import StoppedError
from nncheck.analysis.python.values import Closure, Object, Table, Value
from nncheck.facts import library
from nncheck.source import tree
from nncheck.types import ANY, INT, NONE, TENSOR, Type, alternatives, spell

WAYS_IN = ("setup", "forward", "training_step", "validation_step")
"""The methods of a model that its users call, or that a trainer does."""
Root = Class | Function | Module
Opens = Literal["nothing", "call", "all"]
"""What gives way to open values. For a call: the defaults of `forward`. For all: also those of the
constructor, and whatever a method assigns."""


def is_model(symbol: object) -> TypeGuard[Class | External]:
    if isinstance(symbol, External):
        return symbol.name != "torch.nn.Module" and library.layer(symbol.name) is not None
    return isinstance(symbol, Class) and symbol.may_be_module


def site_of(root: Root) -> Site:
    return Site(root, tree.Node(0, 0)) if isinstance(root, Module) else Site(root.parent, root.node)


def follow(machine: Sizing, root: Root, opens: Opens = "nothing") -> None:
    """Each model that it builds and does not call is then called with inputs that fit."""
    site = site_of(root)
    try:
        result, domain = build(machine, root, opens), machine.domain
        held = (child for made in domain.built_at for child in children_of(made))
        inner = {id(child) for child in held} - {id(result)}
        models = [m for m in domain.built_at if m not in machine.called and id(m) not in inner]
        for model in models:
            is_whole = model is result or (
                isinstance(model.cls, Class) and model.cls.module is root.module
            )
            if is_whole and model in machine.surely_built:
                call_model(machine, model, site, (), opens)
    except StoppedError:
        machine.stopped()


def build(machine: Sizing, root: Root, opens: Opens = "nothing") -> Value:
    """Raises StoppedError."""
    site = site_of(root)
    machine.frame = Frame(site.scope, {})
    if not isinstance(root, Module):
        return _build(machine, root, site, opens)
    machine.script["__name__"] = "__main__"
    return machine.run_body(root, root.body, machine.script)


def children_of(owner: Object) -> Iterator[Value]:
    return reachable(*owner.members.entries.values())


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


def needed_arguments(root: Root) -> list[str]:
    """The parameters that have no default."""
    if isinstance(root, Class):
        return [each.name for _, each in constructor_parameters(root) if not each.default]
    required = [] if isinstance(root, Module) else _required(root, root.has_receiver)
    return [each.name for each in required]


def is_concrete(root: Root) -> bool:
    """Whether it needs no arguments."""
    return not needed_arguments(root)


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


def call_model(
    machine: Sizing, model: Object, site: Site, inputs: Sequence[Value], opens: Opens = "nothing"
) -> None:
    """With some inputs, and any that fit for the rest. Raises StoppedError."""
    if isinstance(model.cls, Class) and not model.cls.may_be_module:
        return
    loosen(machine, opens)
    for name in WAYS_IN if machine.trail.guesses else ["forward"]:
        call = Call([*inputs] or [opened("input", "input", TENSOR)], site=site)
        if name == "setup" and model.cls.member("training_step") is None:
            continue
        if isinstance(method := model.cls.member(name), Function):
            call = _inputs(method, inputs, site, opens)
        if name == "forward" and model.is_module:
            machine.call(model, call)
        elif isinstance(method, Function) and not method.module.project.is_installed(method.module):
            outer, machine.domain.level = (
                machine.domain.level,
                Level(site, model, machine.domain.level),
            )
            machine.call(machine.attribute(model, name, site.node), call)
            machine.domain.level = outer


def _inputs(method: Function, inputs: Sequence[Value], site: Site, opens: Opens) -> Call:
    required = _required(method, 1 + len(inputs))
    values = [_opened(method, each, "input") for each in required]
    if required and not inputs and _promised(method, required[0]) is ANY:
        values[0] = opened("input", required[0].name, TENSOR)
    call = _given(method, required, values, site)
    call.positional[:0] = inputs
    call.exact |= bool(inputs)
    if opens != "nothing":
        call.named |= _defaults(method, method.node.parameters, "input")
        call.exact &= not _reads_keywords(method)
    return call


def _reads_keywords(method: Function) -> bool:
    """Whether it does more with its `**kwargs` than pass them on."""
    contents, names = index(method), [p.name for p in method.node.parameters if p.kind == "**"]
    uses = sum(node.id in names for node in contents[tree.Name])
    return uses > sum(tree.dotted(keyword.value) in names for keyword in contents[tree.Keyword])


def loosen(
    machine: Sizing, opens: Opens, others: Callable[[Class], Iterable[str]] = lambda _: ()
) -> None:
    """State that other code replaces may be a placeholder, until a caller runs that code."""
    outside = _set_from_outside(machine.home)
    for module in machine.domain.built_at:
        cls = module.cls
        if isinstance(cls, Class) and (later := {*assigned_later(cls), *outside, *others(cls)}):
            held = module.state.attributes
            loose = [name for name in later if name in held and _is_loose(held[name], opens)]
            layers = (held[name] for name in later if name in held)
            machine.domain.replaceable.update(each for each in layers if type(each) is Object)
            if loose:
                blanks = dict.fromkeys(loose, ANY)
                machine.fill(module.members, Table.of({**held, **blanks}, module.members.exact))


def _is_loose(value: Value, opens: Opens) -> bool:
    if opens == "all":
        return True
    facts = (getattr(each, "facts", None) for each in reachable(value))
    return any(isinstance(each, Shape) and each.role != "parameter" for each in facts)


def _set_from_outside(module: Module) -> set[str]:
    """The attributes that the functions of a file assign, other than its methods."""
    return {name for function in module.functions for name in function.assigned_attributes}
