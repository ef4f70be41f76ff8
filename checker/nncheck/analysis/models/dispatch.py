"""Find the model of a call or an attribute. This module is the interpreter's `Library`."""

from nncheck.analysis.models import builtins, containers, exact, modules, tensors  # noqa: F401 - they register
from nncheck.analysis.models.table import EXACT_MODELS, MODELS, UNMODELLED
from nncheck.analysis.names.scopes import External
from nncheck.analysis.python.calls import Calls
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_tensor
from nncheck.analysis.python.values import (
    TYPES,
    Items,
    Member,
    Object,
    Table,
    Tracked,
    Value,
    is_live,
)
from nncheck.facts import library
from nncheck.types import ANY, TENSOR, Instance

_OWNERS: dict[type, str] = {
    str: "builtins.str", Items: "builtins.list", Table: "builtins.dict", Object: modules.MODULE,
}  # fmt: skip


def has_model(name: str) -> bool:
    """Whether a subclass inherits it. What builtins and layers have is found by the receiver."""
    return name in MODELS and name.rpartition(".")[0] not in _OWNERS.values()


def external_attribute(owner: Instance | Object, name: str) -> Value:
    return (
        modules.layer_attribute(owner, name)
        if isinstance(owner, Object)
        else tensors.attribute(name)
    )


def _exactly(machine: Calls, name: str, call: Call) -> Value:
    model = EXACT_MODELS.get(name) if machine.is_exact and call.exact else None
    return model(machine, name.rpartition(".")[2], call) if model else UNMODELLED


def call_external(machine: Calls, name: str, call: Call) -> Value:
    owner, _, last = name.rpartition(".")
    first = call.get(0, "self")
    if library.layer(name):
        return machine.instantiate(External(name), call)
    if (found := _exactly(machine, name, call)) is not UNMODELLED:
        return found
    if library.layer(owner) or (owner == TENSOR.name and isinstance(first, Tracked)):
        if isinstance(first, Object | Tracked):
            return call_member(machine, first, last, call.with_positional(*call.positional[1:]))
    elif owner in _OWNERS.values():  # such as `dict.get(table, key)`
        return call_member(machine, first, last, call.with_positional(*call.positional[1:]))
    elif (model := MODELS.get(name)) and (found := model(machine, last, call)) is not UNMODELLED:
        return found
    is_torch = owner.startswith(("torch", "math"))
    known = tensors.function(name, call) if is_torch else builtins.RESULTS.get(name, ANY)
    return machine.domain.function(name, call, known)


def call_member(machine: Calls, receiver: Value, name: str, call: Call) -> Value:
    """A method of a builtin value, of a tensor, or of one of torch's classes."""
    if not machine.summarises and isinstance(receiver, TYPES) and not is_tensor(receiver):
        return machine.unfollowed(ANY, call)
    name = name.rpartition(".")[2]
    owner = modules.MODULE if name == "__call__" else _OWNERS.get(type(receiver))
    if machine.is_exact and f"{owner}.{name}" in EXACT_MODELS:
        found = _exactly(
            machine, f"{owner}.{name}", call.with_positional(receiver, *call.positional)
        )
        if found is not UNMODELLED:
            return found
    if (
        owner
        and isinstance(receiver, Items | Object | Table | str)
        and (model := MODELS.get(f"{owner}.{name}"))
    ):
        found = model(machine, name, call.with_positional(receiver, *call.positional))
        if found is not UNMODELLED:
            return found
    known = tensors.method(name, call) if is_tensor(receiver) else ANY
    if isinstance(receiver, Tracked):
        return machine.domain.method(name, receiver, call, known)
    if isinstance(receiver, Items | Table):
        machine.disturb(receiver)
    if machine.summarises and (is_live(receiver) or any(map(is_live, call.values))):
        return machine.domain.unfollowed(Member(receiver, name), call, known)
    return known
