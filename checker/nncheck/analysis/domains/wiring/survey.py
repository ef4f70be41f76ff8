"""Choose the classes and functions of a file that may be miswired, and follow them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nncheck.analysis.domains.wiring.domain import TENSOR_MEMBERS
from nncheck.analysis.domains.wiring.holdings import unregistered
from nncheck.analysis.domains.wiring.machine import Machine
from nncheck.analysis.domains.wiring.model import GIVEN, Fault, wire_of
from nncheck.analysis.domains.wiring.signs import Sign, named_classes, names_loss, signs_of
from nncheck.analysis.domains.wiring.stores import (
    Stuff,
    constructors,
    growers,
    hands_on_layers,
    is_dataclass,
    is_loose_at_home,
    may_skip_base,
    stores,
)
from nncheck.analysis.index.contents import index, reached
from nncheck.analysis.names.annotations import class_of, declared
from nncheck.analysis.names.scopes import Class, Function, Module, Scope, Site
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.instances import constructor_parameters, default_layers
from nncheck.analysis.python.kinds import is_module, is_tensor
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.values import Arguments, Items, Object, Tracked, Value, type_of
from nncheck.facts import wiring
from nncheck.facts.script_types import DTYPE
from nncheck.source import tree
from nncheck.types import ANY, BOOL, NONE, TENSOR, alternatives

_IN_FORWARD = Sign.FACTORY | Sign.LAYER


def survey(
    world: World, module: Module, classes: Sequence[Class], functions: Sequence[Function]
) -> Iterator[Fault]:
    for cls in classes:
        yield from _of_class(world, cls)
    scopes: list[Scope] = [module, *functions]
    for scope in scopes:
        is_builder = scope.parent is None or isinstance(scope.parent, Module)
        if is_builder and module.uses_torch and hands_on_layers(scope):
            machine = Machine(world, module, lambda _: False)
            _run(machine, scope, None)
            yield from _loose_parts(machine)
    yield from _of_losses(world, scopes)


def _of_class(world: World, cls: Class) -> Iterator[Fault]:
    in_forward = reached(cls, "forward")
    building = constructors(cls)
    found, makes = signs_of(in_forward), _reads(cls, Stuff.MAKER)
    is_new = any(method.owner is cls for method in (*in_forward, *building))
    runs = is_new and bool(
        found & _IN_FORWARD or makes or _reads(cls, Stuff.TENSOR) or _holds_sources(cls)
    )
    drops = is_new and bool(found & Sign.DROPOUT or makes)
    near = (method for method in building if method.module is cls.module)
    is_built = is_new and (is_loose_at_home(cls) or any(map(hands_on_layers, near)))
    may_skip = may_skip_base(cls) and _has_plain_constructors(cls)
    yield from _of_growers(world, cls)
    yield from _of_steps(world, cls)
    if not (runs or drops or is_built or may_skip):
        return
    machine = Machine(world, cls.module, _is_source)
    made = _instance(machine, cls)
    made.state  # noqa: B018 - builds it
    faults = list(_loose_parts(machine))
    if (
        may_skip
        and in_forward
        and made not in machine.initialised
        and made not in machine.domain.kept
    ):
        constructor = cls.member("__init__")
        if isinstance(constructor, Function) and not isinstance(cls.member("__call__"), Function):
            site = Site(constructor, constructor.node)
            faults.append(Fault("no init", site, cls.name, made.site))
    forward = cls.member("forward")
    for mode in [BOOL] * runs + [False] * drops if isinstance(forward, Function) else ():
        assert isinstance(forward, Function)
        machine.start(mode)
        result = _run(machine, forward, made)
        machine.finish()
        faults += _returned(machine, result, forward)
    for fault in (*machine.domain.faults.values(), *faults):
        if fault.kind != "late init" or (may_skip and fault.other == made.site):
            yield fault


def _of_growers(world: World, cls: Class) -> Iterator[Fault]:
    if not (methods := growers(cls)):
        return
    machine = Machine(world, cls.module, lambda _: False)
    made = _instance(machine, cls)
    made.state  # noqa: B018 - builds it
    for method in methods:
        machine.run(method, method.node, Arguments([made], exact=False), {})
    yield from (replace(fault, is_sure=False) for fault in _loose_parts(machine))


def _of_steps(world: World, cls: Class) -> Iterator[Fault]:
    for name in wiring.STEPS:
        step = cls.own(name)
        if isinstance(step, Function) and signs_of(reached(cls, name)) & Sign.FACTORY:
            machine = Machine(world, cls.module, lambda other: other is cls or _is_source(other))
            made = _instance(machine, cls)
            made.state  # noqa: B018 - builds it
            _run(machine, step, made)
            yield from (fault for fault in machine.domain.faults.values() if fault.kind == "device")


def _reads(cls: Class, kind: Stuff) -> bool:
    names = {name for name, stuff in stores(cls).items() if stuff & kind}
    methods = reached(cls, "forward") if names else ()
    return any("*" in names or names & index(method).own_attributes for method in methods)


def _is_source(cls: Class) -> bool:
    """Whether its `forward` may return a stray."""
    return bool(signs_of(reached(cls, "forward")) & Sign.FACTORY) or _reads(cls, Stuff.TENSOR)


def _holds_sources(cls: Class) -> bool:
    held = named_classes(constructors(cls))
    return any(
        other.module is cls.module and other is not cls and _is_source(other) for other in held
    )


def _has_plain_constructors(cls: Class) -> bool:
    """Whether nothing that is not followed takes part in building it."""
    bases = [base for base in cls.mro if isinstance(base, Class)]
    functions = [base.own("__init__") for base in bases if "__init__" in base.bindings]
    return (
        None not in cls.mro
        and all(isinstance(each, Function) and not each.decorators for each in functions)
        and not any(base.node.keywords for base in bases)
        and not any(
            base.decorators for base in bases[len(cls.decorators) == 1 and is_dataclass(cls) :]
        )
        and not any(
            name in base.bindings
            for base in bases
            for name in ("__new__", "__setattr__", "__init_subclass__")
        )
    )


def _instance(machine: Machine, cls: Class) -> Object:
    """One for any arguments. A default tells only the class of a layer, or of a sequence."""
    defaults = default_layers(machine, cls).items()
    named = {name: DTYPE if type_of(value) == DTYPE else value for name, value in defaults}
    for function, parameter in constructor_parameters(cls):
        if isinstance(parameter.default, tree.List | tree.Tuple) and parameter.default.items:
            value = machine.evaluate_in(function.parent, parameter.default)
            if isinstance(value, Items):
                named[parameter.name] = Items(value.kind, [type_of(value.values[0])], exact=False)
        elif is_tensor(declared(function.parent, parameter.annotation)):
            named[parameter.name] = Tracked(TENSOR, replace(GIVEN, is_given=False))
    return machine.new(cls, Arguments([], named, exact=False), Site(cls.parent, cls.node))


def _loose_parts(machine: Machine) -> Iterator[Fault]:
    kept = machine.kept() | machine.fixed
    for made in list(machine.built):
        for fault, layers in unregistered(made, kept, machine.frozen | machine.copies):
            yield replace(fault, is_sure=(machine.guessed | machine.frozen).isdisjoint(layers))


def _run(machine: Machine, scope: Scope, receiver: Object | None) -> Value:
    """Follow a file, or a function whose arguments all come from its caller."""
    if not isinstance(scope, Function):
        return machine.run_body(scope, scope.body, {})
    parameters = [each for each in scope.node.parameters if each.kind not in ("*", "**")]
    given = Arguments([receiver] * bool(receiver), exact=False)
    for number, parameter in enumerate(parameters[bool(receiver) :]):
        value = _input(machine, scope, parameter, is_first=not number)
        if parameter.kind == "keyword":
            given.named[parameter.name] = value
        else:
            given.positional.append(value)
    result = machine.run(scope, scope.node, given, {})
    machine.heap.undo()
    return result


def _input(machine: Machine, scope: Function, parameter: tree.Parameter, is_first: bool) -> Value:
    promised = declared(scope.parent, parameter.annotation)
    if (cls := class_of(promised)) and cls.is_module:
        return _instance(machine, cls)
    if is_module(promised):
        return promised
    if promised is ANY and _is_used_as_tensor(scope, parameter, is_first):
        promised = TENSOR
    return Tracked(TENSOR if alternatives(promised) == {TENSOR, NONE} else promised, GIVEN)


def _is_used_as_tensor(scope: Function, parameter: tree.Parameter, is_first: bool) -> bool:
    """The first input is taken for one, unless it is unpacked or asked for a field or an item."""
    contents = index(scope)

    def is_it(node: tree.Expr) -> bool:
        return type(node) is tree.Name and node.id == parameter.name

    if asked := {node.attr for node in contents[tree.Attribute] if is_it(node.value)}:
        return asked <= TENSOR_MEMBERS
    taken = [n.value for n in contents[tree.Subscript] if isinstance(n.index, tree.Constant)]
    taken += [n.value for n in contents[tree.Assign] if isinstance(n.targets[0], tree.Tuple)]
    return is_first and parameter.default is None and not any(map(is_it, taken))


def _returned(machine: Machine, result: Value, forward: Function) -> Iterator[Fault]:
    """A result that is filled from the input, but is left on the default device."""
    strays = {stray for part in reachable(result) for stray in wire_of(part).off_device}
    for stray in strays & machine.domain.filled_by_input:
        if not stray.name and ("device", stray.site) not in machine.domain.faults:
            yield Fault("returned", stray.site, is_sure=False)


def _of_losses(world: World, scopes: Sequence[Scope]) -> Iterator[Fault]:
    """Follow all the code of a file that names a loss, if a softmax is within its reach."""
    if not (scopes[0].module.uses_torch and names_loss(scopes)):
        return
    if not (signs_of(scopes) & Sign.SQUASH or any(map(_may_squash, named_classes(scopes)))):
        return
    for scope in scopes:
        owner = scope.owner if isinstance(scope, Function) else None
        if isinstance(scope.parent, Function) or (scope.name == "__init__" and owner):
            continue
        around = [*constructors(owner), *reached(owner, scope.name)] if owner else scopes
        if not signs_of([*around, scopes[0]]) & Sign.LOSS:
            continue
        machine = Machine(world, scope.module, _may_squash)
        has_receiver = isinstance(scope, Function) and scope.has_receiver
        _run(machine, scope, _instance(machine, owner) if owner and has_receiver else None)
        yield from (fault for fault in machine.domain.faults.values() if fault.kind == "squash")


def _may_squash(cls: Class) -> bool:
    if _may_squash not in cls.derived:
        cls.derived[_may_squash] = False  # for a class that holds itself
        building = constructors(cls)
        is_own = signs_of([*building, *reached(cls, "forward")]) & (Sign.SQUASH | Sign.LOSS)
        cls.derived[_may_squash] = bool(is_own) or any(map(_may_squash, named_classes(building)))
    return bool(cls.derived[_may_squash])
