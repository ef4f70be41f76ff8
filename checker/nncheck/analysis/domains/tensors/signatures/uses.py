"""What other code does to a class: it derives from it, and changes what its instances hold."""

from collections.abc import Iterable, Iterator

from nncheck.analysis.index.contents import index, methods
from nncheck.analysis.names.scopes import Class, Function, Module, Scope
from nncheck.source import tree

_CHANGES = frozenset({"add_module", "append", "extend", "insert", "pop", "update", "resize_"})
_REGISTERS = frozenset({"add_module", "register_buffer", "register_module", "register_parameter"})


class Uses:
    """As far as these files show. An attribute of another object is known by its name alone."""

    def __init__(self, modules: Iterable[Module]) -> None:
        self._heirs: dict[Class, list[Class]] = {}
        self._from_outside: set[str] = set()
        self._changed: dict[Class, set[str]] = {}
        for module in modules:
            for scope in (module, *module.definitions()):
                self._from_outside.update(name for name, own in _changes(scope) if not own)
                for base in scope.mro[1:] if isinstance(scope, Class) else ():
                    if isinstance(base, Class) and isinstance(scope, Class):
                        self._heirs.setdefault(base, []).append(scope)

    def receivers(self, method: Function) -> list[Class]:
        """The classes on whose instances it may be called, less those that change nothing."""
        assert method.owner is not None
        heirs = self._heirs.get(method.owner, [])
        return [method.owner, *(heir for heir in heirs if _may_reach(heir, method))]

    def changed(self, cls: Class) -> set[str]:
        """The attributes that need not stay as its constructor left them."""
        if cls not in self._changed:
            later = (method for method in methods(cls) if method.name != "__init__")
            own = {name for method in later for name, _ in _changes(method)}
            self._changed[cls] = own | self._from_outside
        return self._changed[cls]


def _may_reach(heir: Class, method: Function) -> bool:
    if heir.member(method.name) is method:
        return bool(heir.bindings) or len(heir.node.bases) > 1
    return any(
        _is_of_a_class(each, node.value)
        for each in methods(heir)
        for node in index(each)[tree.Attribute]
        if node.attr == method.name
    )


def _is_of_a_class(scope: Scope, owner: tree.Expr) -> bool:
    """As in `super().forward` and `Base.forward`."""
    return isinstance(owner, tree.Call) or isinstance(scope.resolve(owner), Class)


def _changes(scope: Scope) -> Iterator[tuple[str, bool]]:
    """The attributes that some code sets or alters, and whether on its own receiver."""
    contents = index(scope)
    is_method = isinstance(scope, Function) and scope.has_receiver and scope.node.parameters
    receiver = scope.node.parameters[0].name if is_method and isinstance(scope, Function) else ""
    altered = [*contents.targets]
    for call in contents[tree.Call]:
        name = tree.last_name(call.func)
        owner, *rest = (
            [call.func.value, *call.args]
            if isinstance(call.func, tree.Attribute)
            else call.args or [call.func]
        )
        if (
            (name in _REGISTERS or name == "setattr")
            and rest
            and isinstance(rest[0], tree.Constant)
        ):
            yield str(rest[0].value), tree.dotted(owner) == receiver
        if name in _CHANGES:
            altered.append(owner)
    for target in altered:
        while isinstance(target, tree.Subscript):
            target = target.value
        if isinstance(target, tree.Attribute):
            yield target.attr, tree.dotted(target.value) == receiver
