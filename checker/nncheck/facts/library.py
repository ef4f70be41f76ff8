"""What the names of torch are, and what its layers hold, from the generated table."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from nncheck.facts.operators import Schema, parse_schema, parse_type, schemas
from nncheck.types import Type

PROPERTIES = frozenset({"builtins.property", "functools.cached_property"})
LIST_CONTAINERS = frozenset(
    {"torch.nn.Sequential", "torch.nn.ModuleList", "torch.nn.ParameterList"}
)
DICT_CONTAINERS = frozenset({"torch.nn.ModuleDict", "torch.nn.ParameterDict"})
SUBSCRIPTABLE = frozenset({"torch.nn.DataParallel"})
"""The module classes that are generic at run time. More are to a type checker."""

_SAME_NAMES = {
    "typing_extensions": "typing",
    "torch.jit.annotations": "typing",
    "torch.nn.functional.F": "torch.nn.functional",
    "torch.functional": "torch",
    "torch.tensor.Tensor": "torch.Tensor",
    "torch._tensor.Tensor": "torch.Tensor",
    "torch.nn.modules.Module": "torch.nn.Module",
    **{
        f"torch._jit_internal.{name}": f"torch.jit.{name}"
        for name in ("export", "ignore", "unused", "is_scripting", "_overload", "_overload_method")
    },
    **{f"torch._jit_internal.{name}": f"typing.{name}" for name in ("Final", "Optional")},
    **{f"torch._jit_internal.BroadcastingList{n}": f"typing.BroadcastingList{n}" for n in "123"},
}


@dataclass(frozen=True, slots=True)
class Choice:
    """A function that is one of two, by a flag that must be constant."""

    flag: str
    position: int
    if_true: "Signatures"
    if_false: "Signatures"


Signatures: TypeAlias = tuple[Schema, ...] | Choice


@dataclass(frozen=True, slots=True)
class Layer:
    """One of torch's module classes.

    A base class has no `methods`, and the `attributes` that all its subclasses have.
    An attribute of type `Tensor | None` is one or the other, by the constructor's arguments.
    """

    parameters: tuple[str, ...]
    float_parameters: tuple[str, ...]
    """With an int for one of these, the layer does not script."""
    constants: frozenset[str]
    attributes: dict[str, Type]
    methods: dict[str, tuple[Schema, ...]]
    methods_with_indices: dict[str, tuple[Schema, ...]]
    is_probed: bool
    """Whether it has no more attributes than these."""
    is_scriptable: bool


def torch_version() -> str:
    return str(_table()["version"]["torch"])


@cache
def public_name(name: str) -> str:
    """The one name under which the facts know something, such as "torch.nn.Linear"."""
    parent, dot, last = name.rpartition(".")
    name = (public_name(parent) if dot else "") + dot + last
    return str(_SAME_NAMES.get(name) or _table()["aliases"].get(name, name))


def kind(name: str) -> str | None:
    """What a name is, if the table has it.

    One of: namespace (a module all of whose names are in the table), module, class, function
    (scriptable), python (a function that is not), unknown, or the type of a constant.
    """
    entry = _table()["names"].get(name)
    if entry is None or (isinstance(entry, str) and "::" not in entry):
        return entry
    return "function"


def exists(name: str) -> bool:
    return kind(name) is not None or (name.startswith("typing.") and name[7].isupper())


@cache
def signatures(name: str) -> Signatures:
    """How a name of the kind `function` may be called in TorchScript."""
    return _signatures(_table()["names"][name])


@cache
def tensor_attribute(name: str) -> Type | None:
    text = _table()["tensor_attributes"].get(name)
    return parse_type(text) if text else None


def members(owner: str) -> list[str]:
    """The names that Python has in one of torch's namespaces, or on "torch.Tensor"."""
    if owner in _table()["members"]:
        return list(_table()["members"][owner])
    parts = (name.rpartition(".") for name in _table()["names"])
    return [last for parent, _, last in parts if parent == owner]


def ancestors(name: str) -> list[str]:
    """The module classes that one of torch's module classes inherits from."""
    return list(_table()["layers"].get(name, {}).get("ancestors", ()))


def has_member(class_name: str, name: str) -> bool:
    """Whether the body of one of torch's module classes defines a name."""
    return name in _table()["layers"].get(class_name, {}).get("members", ())


@cache
def layer(name: str) -> Layer | None:
    entry = _table()["layers"].get(name)
    if entry is None:
        return None

    def methods(key: str) -> dict[str, tuple[Schema, ...]]:
        listed = entry.get(key) or {}
        return {method: tuple(map(parse_schema, texts)) for method, texts in listed.items()}

    attributes = entry.get("attributes") if "methods" in entry else _shared_attributes(name)
    return Layer(
        parameters=tuple(entry["parameters"]),
        float_parameters=tuple(entry.get("floats", ())),
        constants=frozenset(entry["constants"]),
        attributes={key: parse_type(text) for key, text in (attributes or {}).items()},
        methods=methods("methods"),
        methods_with_indices=methods("with_indices"),
        is_probed=attributes is not None,
        is_scriptable=entry.get("methods", {}) is not None,
    )


def _shared_attributes(base: str) -> dict[str, str] | None:
    layers = _table()["layers"].values()
    below = [e["attributes"] for e in layers if base in e["ancestors"] and "methods" in e]
    if not below:
        return None
    return {
        name: type_ if all(other[name] == type_ for other in below) else "Unknown"
        for name, type_ in below[0].items()
        if all(name in other for other in below)
    }


def _signatures(entry: str | list[str] | dict[str, Any]) -> Signatures:
    if isinstance(entry, dict):
        arms = _signatures(entry["true"]), _signatures(entry["false"])
        return Choice(entry["flag"], entry["position"], *arms)
    return schemas(entry) if isinstance(entry, str) else tuple(map(parse_schema, entry))


@cache
def _table() -> dict[str, dict[str, Any]]:
    table: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return table
