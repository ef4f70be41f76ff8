"""Signs elsewhere in a file that what looks miswired is taken care of."""

from collections.abc import Iterator

from nncheck.analysis.domains.wiring.model import Fault
from nncheck.analysis.index.contents import index, methods, reached
from nncheck.analysis.names.scopes import Class, Function, Scope
from nncheck.facts import library, wiring
from nncheck.rules.base import Unit
from nncheck.source import tree

_LISTERS = {"parameters", "named_parameters", "state_dict", "_apply", "children", "modules"}
_REGISTERS = {"add_module", "register_module", "register_parameter", "setattr"}
_HARMLESS = ("to", "cuda", "train", "parameters")
_DIFFERENTIATORS = ("torch.optim.", "torch.autograd.grad")


def is_excused(unit: Unit, fault: Fault) -> bool:
    match fault.kind:
        case "unregistered" | "unregistered dropout":
            return _is_registered_later(unit, fault) or _lists_its_own(fault)
        case "untrained" | "copy":
            return _is_optimised(unit, fault.name) or _lists_its_own(fault)
        case "late init" | "no init":
            return _is_base(unit, fault)
        case "late layer":
            return not any(_optimises_at_once(scope, _owner(fault)) for scope in _scopes(unit))
        case "device" | "returned":
            return _sets_default_device(unit)
        case "plain device" | "plain dtype":
            return _is_set_from_outside(unit, fault)
    return False


def _owner(fault: Fault) -> Class | None:
    scope = fault.site.scope
    return scope.owner if isinstance(scope, Function) else None


def _scopes(unit: Unit) -> Iterator[Scope]:
    yield unit.module
    yield from (item for item in unit.definitions if isinstance(item, Function))


def _mentions(scope: Scope, name: str) -> bool:
    return any(node.attr == name for node in index(scope)[tree.Attribute])


def _outer_names(scope: Scope) -> list[str]:
    return [scope.external_name(node) or "" for node in index(scope).outer_names]


def _lists_its_own(fault: Fault) -> bool:
    cls = _owner(fault)
    listers = (f for name in _LISTERS for f in reached(cls, name)) if cls else ()
    return any(_mentions(method, fault.name) for method in listers)


def _is_registered_later(unit: Unit, fault: Fault) -> bool:
    """By a method that the constructor does not call, by a subclass, or by whoever holds it."""
    cls = _owner(fault)
    followed = {*reached(cls, "__init__"), *reached(cls, "forward")} if cls else set()
    containers = library.LIST_CONTAINERS | library.DICT_CONTAINERS
    for scope in _scopes(unit):
        if scope in followed or not _mentions(scope, fault.name):
            continue
        owner = scope.owner if isinstance(scope, Function) else None
        is_kin = owner is not None and (cls in owner.mro or (cls is not None and owner in cls.mro))
        for call in index(scope)[tree.Call]:
            registers = tree.last_name(call.func) in _REGISTERS
            if is_kin and registers:
                return True
            if scope.external_name(call.func) in containers and any(
                isinstance(node, tree.Attribute)
                and node.attr == fault.name
                and (is_kin or fault.name not in index(scope).own_attributes)
                for node in tree.walk(*call.args)
            ):
                return True
    return False


def _is_optimised(unit: Unit, name: str) -> bool:
    """Whether some code hands the attribute to an optimizer, or asks for its gradient."""
    for scope in _scopes(unit):
        contents = index(scope)
        owners = (node.value for node in contents[tree.Attribute] if node.attr == "grad")
        if name in map(tree.last_name, owners):
            return True
        if _mentions(scope, name) and any(
            outer.startswith(_DIFFERENTIATORS) for outer in _outer_names(scope)
        ):
            listed = (n for kind in (tree.List, tree.Dict, tree.Tuple) for n in contents[kind])
            calls = (
                call
                for call in contents.outer_calls
                if (scope.external_name(call.func) or "").startswith(_DIFFERENTIATORS)
            )
            if name in map(tree.last_name, tree.walk(*listed, *calls)):
                return True
    return False


def _optimises_at_once(scope: Scope, cls: Class | None) -> bool:
    """Whether it builds a model, and gives an optimizer its parameters before any other use."""
    contents = index(scope)
    for call in contents.outer_calls:
        match call.args:
            case [tree.Call(func=tree.Attribute(value=tree.Name(id=name), attr="parameters")), *_]:
                if not (scope.external_name(call.func) or "").startswith("torch.optim."):
                    continue
                values = [getattr(each, "value", None) for each in scope.bindings.get(name, ())]
                calls = (n for n in tree.walk(*filter(None, values)) if isinstance(n, tree.Call))
                harmless = [a.value for a in contents[tree.Attribute] if a.attr in _HARMLESS]
                uses = (n for n in contents[tree.Name] if n.id == name and n.start < call.start)
                if cls and any(scope.resolve(each.func) is cls for each in calls):
                    return all(use in harmless or use in contents.targets for use in uses)
    return False


def _is_base(unit: Unit, fault: Fault) -> bool:
    """A subclass may run `nn.Module.__init__` first. If it does not, it shows the fault itself."""
    built = fault.other.node if fault.other else None
    return any(
        isinstance(base, Class) and base.node is built
        for cls in unit.module_classes
        for base in cls.mro[1:]
    )


def _sets_default_device(unit: Unit) -> bool:
    return any(not wiring.DEFAULT_DEVICE_SETTERS.isdisjoint(_outer_names(s)) for s in _scopes(unit))


def _is_set_from_outside(unit: Unit, fault: Fault) -> bool:
    """Whether other code assigns the attribute, as it does to move it."""
    cls = _owner(fault)
    own = set(methods(cls)) if cls else set()
    return any(
        isinstance(target, tree.Attribute)
        and target.attr == fault.name
        and fault.name not in index(scope).own_attributes
        for scope in _scopes(unit)
        if scope not in own
        for target in index(scope).targets
    )
