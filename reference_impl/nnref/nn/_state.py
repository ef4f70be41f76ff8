"""What `state_dict` and `load_state_dict` need that does not depend on the module tree."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from nnref._creation import tensor
from nnref._tensor import Tensor
from nnref.autograd import no_grad
from nnref.nn.parameter import Parameter

# Tensors, and whatever `get_extra_state` and hooks add.
State: TypeAlias = dict[str, Any]
Metadata: TypeAlias = dict[str, Any]

EXTRA_STATE = "_extra_state"


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        keys = f"missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys}"
        return f"_IncompatibleKeys({keys})"


def new_state() -> State:
    """An OrderedDict with a place, `_metadata`, for the version of each module."""
    state: State = OrderedDict()
    vars(state)["_metadata"] = OrderedDict()
    return state


def under(prefix: str, state: Mapping[str, object]) -> State:
    return OrderedDict((key, value) for key, value in state.items() if key.startswith(prefix))


def loaded(current: Tensor, value: object, assign: bool) -> Tensor:
    """The member that holds `value`: `current`, overwritten, or with `assign` a new one."""
    if not hasattr(value, "__array__"):
        raise TypeError(f"expected a tensor or an array, not {type(value).__name__}")
    stored = value if isinstance(value, Tensor) else tensor(value)
    if current.ndim == 0 and stored.shape == (1,):
        stored = stored[0]
    if stored.shape != current.shape:
        shapes = f"{list(stored.shape)} in the state, {list(current.shape)} in the module"
        raise RuntimeError(f"size mismatch: {shapes}")
    if not assign:
        with no_grad():
            return current.copy_(stored)
    if not isinstance(current, Parameter):
        return stored
    parameter = stored if isinstance(stored, Parameter) else Parameter(stored, False)
    return parameter.requires_grad_(current.requires_grad)


def describe(keys: IncompatibleKeys) -> list[str]:
    return [
        f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in names)
        for kind, names in zip(("Missing", "Unexpected"), keys, strict=True)
        if names
    ]
