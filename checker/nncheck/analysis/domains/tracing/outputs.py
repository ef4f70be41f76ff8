"""Find the objects in a result that export cannot take apart."""

from nncheck.analysis.index.contents import index
from nncheck.analysis.names.scopes import Class, Module
from nncheck.analysis.python.values import Items, Object, OneOf, Table, Tracked, Value
from nncheck.facts.tracing import python
from nncheck.source import tree

_DEEPEST = 4
_PLAIN_BASES = {"builtins.object", "typing.Generic", "abc.ABC"}


def unflattenable(value: Value, home: Module, depth: int = 0) -> str | None:
    """The name of the class of the first."""
    if isinstance(value, Items | OneOf | Table) and depth < _DEEPEST:
        held = value.entries.values() if isinstance(value, Table) else value.values
        return next(filter(None, (unflattenable(each, home, depth + 1) for each in held)), None)
    if type(value) is Tracked:
        name = getattr(value.known, "name", "")
        return name.rpartition(".")[2] if name.startswith("torch.distributions.") else None
    if type(value) is Object and isinstance(value.cls, Class) and _is_plain(value.cls):
        is_registered = _registers(home) or _registers(value.cls.module)
        return None if is_registered else value.cls.name
    return None


def _is_plain(cls: Class) -> bool:
    """Whether nothing in its definition can have told torch how to take it apart."""
    bases = [base for base in cls.mro if isinstance(base, Class)]
    return (
        None not in cls.mro
        and cls.external_bases <= _PLAIN_BASES
        and all(base.decorators.keys() <= {"dataclasses.dataclass"} for base in bases)
        and not any(base.node.keywords or "__init_subclass__" in base.bindings for base in bases)
    )


def _registers(module: Module) -> bool:
    scopes = [module, *module.functions]
    called = (tree.last_name(call.func) for scope in scopes for call in index(scope)[tree.Call])
    return any(name in python.REGISTRATIONS for name in called)
