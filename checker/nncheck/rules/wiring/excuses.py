"""Signs elsewhere in a file that what looks miswired is taken care of."""

from collections.abc import Iterator

from nncheck.analysis.domains.wiring.model import Fault
from nncheck.analysis.index.contents import index, methods, reached
from nncheck.analysis.names.scopes import Class, Function, Scope, Variable
from nncheck.facts import library, wiring
from nncheck.rules.base import Unit
from nncheck.source import tree

_LISTERS = {"parameters", "named_parameters", "state_dict", "_apply", "children", "modules"}
_REGISTERS = {"add_module", "register_module", "register_parameter", "setattr"}
_HARMLESS = ("to", "cuda", "train", "parameters")
_OPTIMIZERS = "torch.optim."
_DIFFERENTIATORS = (_OPTIMIZERS, "torch.autograd.grad")


def is_excused(unit: Unit, fault: Fault) -> bool:
    match fault.kind:
        case "unregistered" | "unregistered dropout":
            is_managed = fault.kind == "unregistered" and _is_managed(unit, fault.name)
            return is_managed or _is_registered_later(unit, fault) or _lists_its_own(fault)
        case "untrained" | "copy":
            is_listed = _lists_its_own(fault) or _is_handed_out(fault)
            return is_listed or _is_optimised(unit, fault.name)
        case "late init" | "no init":
            return _is_base(unit, fault)
        case "late layer":
            return not any(_optimises_at_once(scope, _owner(fault)) for scope in _scopes(unit))
        case "device" | "returned":
            return _sets_default_device(unit)
        case "plain device" | "plain dtype":
            is_placed = fault.kind == "plain device" and _is_on_global_device(fault)
            return is_placed or _is_set_from_outside(unit, fault)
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


def _is_receiver(scope: Scope, node: tree.Expr) -> bool:
    is_method = isinstance(scope, Function) and scope.has_receiver
    first = scope.node.parameters[:1] if isinstance(scope, Function) and is_method else []
    return any(tree.dotted(node) == parameter.name for parameter in first)


def _is_handed_out(fault: Fault) -> bool:
    """Whether a method gives it in a list, as for an optimizer of its own."""
    cls = _owner(fault)
    if cls is None:
        return False

    def lists_it(node: tree.Expr | None) -> bool:
        return isinstance(node, tree.List) and fault.name in map(tree.last_name, node.items)

    assignments = (item for method in methods(cls) for item in index(method)[tree.Assign])
    lists = {tree.last_name(item.targets[0]) for item in assignments if lists_it(item.value)}
    return any(
        lists_it(result.value) or tree.last_name(result.value) in lists
        for method in set(methods(cls)).difference(reached(cls, "forward"))
        for result in index(method)[tree.Return]
    )


def _is_managed(unit: Unit, name: str) -> bool:
    """Whether a loop over the attribute freezes its layers, or gathers them for an optimizer."""
    for scope in (each for each in _scopes(unit) if _mentions(each, name)):
        contents = index(scope)
        loops: list[tuple[tree.Node, tree.Expr]] = [(n, n.iter) for n in contents[tree.For]]
        loops += [(n, clause.iter) for n in contents[tree.Comprehension] for clause in n.clauses]
        over_it = (loop for loop, source in loops if name in map(tree.last_name, tree.walk(source)))
        inside = list(tree.walk(*over_it))
        optimises = any(outer.startswith(_OPTIMIZERS) for outer in _outer_names(scope))
        if any(map(_freezes, inside)) or (
            optimises and "parameters" in map(tree.last_name, inside)
        ):
            return True
    return False


def _freezes(node: tree.Node) -> bool:
    match node:
        case (
            tree.Assign(targets=[tree.Attribute(attr="requires_grad")], value=flag)
            | tree.Call(func=tree.Attribute(attr="requires_grad_"), args=[flag])
        ):
            return isinstance(flag, tree.Constant) and flag.value is False
    return False


def _is_on_global_device(fault: Fault) -> bool:
    """Whether it is put on the one device that a script has for everything."""
    scope, target = fault.site
    assignments = (*index(scope)[tree.Assign], *index(scope)[tree.AnnAssign])
    values = (item for item in assignments if item.start <= target.start < item.end)
    devices: list[tree.Expr] = []
    for call in (node for node in tree.walk(*values) if isinstance(node, tree.Call)):
        devices += call.args[:1] if tree.last_name(call.func) == "to" else ()
        devices += [keyword.value for keyword in call.keywords if keyword.name == "device"]
    return any(isinstance(scope.resolve(device), Variable) for device in devices)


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
                and (is_kin or not _is_receiver(scope, node.value))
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
                if not (scope.external_name(call.func) or "").startswith(_OPTIMIZERS):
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
