import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import (
    Any,
    Literal,
    NamedTuple,
    Protocol,
    TypeAlias,
    TypeVar,
    overload,
    type_check_only,
)

import torch
from torch import Tensor as Tensor
from torch._prims_common import DeviceLikeType
from torch.nn.parameter import Buffer as Buffer
from torch.nn.parameter import Parameter as Parameter
from torch.utils.hooks import BackwardHook as BackwardHook
from torch.utils.hooks import RemovableHandle as RemovableHandle
from typing_extensions import Self

__all__ = [
    "Module",
    "register_module_backward_hook",
    "register_module_buffer_registration_hook",
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
    "register_module_module_registration_hook",
    "register_module_parameter_registration_hook",
]

T = TypeVar("T", bound=Module)
# Without the bound, mypy rejects `map(module, inputs)` and calls on a union of modules.
_Forward_co = TypeVar("_Forward_co", bound=Callable[..., Any], covariant=True)

_grad_t: TypeAlias = tuple[Tensor, ...] | Tensor
_Hook: TypeAlias = Callable[..., Any]
_Arguments: TypeAlias = tuple[Any, ...]
_Keywords: TypeAlias = dict[str, Any]
# An item is None where no gradient flows, which most hooks have no need to declare.
_Gradients: TypeAlias = tuple[Any, ...]
_NewGradients: TypeAlias = tuple[Tensor | None, ...] | Tensor | None
_BackwardHook: TypeAlias = Callable[[T, _Gradients, _Gradients], _NewGradients]
_BackwardPreHook: TypeAlias = Callable[[T, _Gradients], _NewGradients]
_PreHook: TypeAlias = Callable[[T, _Arguments], object]
_PreHookWithKeywords: TypeAlias = Callable[[T, _Arguments, _Keywords], tuple[Any, _Keywords] | None]
_ForwardHook: TypeAlias = Callable[[T, _Arguments, Any], object]
_ForwardHookWithKeywords: TypeAlias = Callable[[T, _Arguments, _Keywords, Any], object]

@type_check_only
class _HasForward(Protocol[_Forward_co]):
    @property
    def forward(self) -> _Forward_co: ...

# A descriptor hands over the whole type of `forward`; a ParamSpec would lose its overloads.
@type_check_only
class _Call:
    @overload
    def __get__(self, instance: _HasForward[_Forward_co], owner: Any = None, /) -> _Forward_co: ...
    @overload
    def __get__(self, instance: object, owner: Any = None, /) -> Callable[..., Any]: ...
    # pyright looks here when a module is passed as a Callable.
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

class _WrappedHook:
    hook: _Hook
    with_module: bool
    module: weakref.ReferenceType[Module]
    def __init__(self, hook: _Hook, module: Module | None = None) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __getstate__(self) -> dict[str, Any]: ...
    def __setstate__(self, state: dict[str, Any]) -> None: ...

_EXTRA_STATE_KEY_SUFFIX: str
_global_backward_hooks: dict[int, _Hook]
_global_backward_pre_hooks: dict[int, _Hook]
_global_buffer_registration_hooks: dict[int, _Hook]
_global_forward_hooks: dict[int, _Hook]
_global_forward_hooks_always_called: dict[int, bool]
_global_forward_hooks_with_kwargs: dict[int, bool]
_global_forward_pre_hooks: dict[int, _Hook]
_global_is_full_backward_hook: bool | None
_global_module_registration_hooks: dict[int, _Hook]
_global_parameter_registration_hooks: dict[int, _Hook]

def _addindent(s_: str, numSpaces: int) -> str: ...
def _forward_unimplemented(self: Any, *input: Any) -> None: ...
def _has_any_global_hook() -> Any: ...
def register_module_buffer_registration_hook(
    hook: Callable[[Any, str, Any], Tensor | None],
) -> RemovableHandle: ...
def register_module_module_registration_hook(
    hook: Callable[[Any, str, Any], Module | None],
) -> RemovableHandle: ...
def register_module_parameter_registration_hook(
    hook: Callable[[Any, str, Any], Parameter | None],
) -> RemovableHandle: ...
def register_module_forward_pre_hook(hook: _PreHook[Any]) -> RemovableHandle: ...
@overload
def register_module_forward_hook(
    hook: _ForwardHook[Any], *, with_kwargs: Literal[False] = False, always_call: bool = False
) -> RemovableHandle: ...
@overload
def register_module_forward_hook(
    hook: _ForwardHookWithKeywords[Any], *, with_kwargs: Literal[True], always_call: bool = False
) -> RemovableHandle: ...
@overload
def register_module_forward_hook(
    hook: _Hook, *, with_kwargs: bool, always_call: bool = False
) -> RemovableHandle: ...
def register_module_backward_hook(hook: _BackwardHook[Module]) -> RemovableHandle: ...
def register_module_full_backward_hook(hook: _BackwardHook[Module]) -> RemovableHandle: ...
def register_module_full_backward_pre_hook(hook: _BackwardPreHook[Module]) -> RemovableHandle: ...

# Where torch leaves a method unannotated and subclasses override it, its types stay Any here:
# narrower ones would turn working overrides into errors.
class Module:
    T_destination = TypeVar("T_destination", bound=dict[str, Any])

    call_super_init: bool
    dump_patches: bool
    training: bool
    _version: int
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers_set: set[str]
    _backward_hooks: dict[int, _Hook]
    _backward_pre_hooks: dict[int, _Hook]
    _is_full_backward_hook: bool | None
    _forward_hooks: dict[int, _Hook]
    _forward_hooks_always_called: dict[int, bool]
    _forward_hooks_with_kwargs: dict[int, bool]
    _forward_pre_hooks: dict[int, _Hook]
    _forward_pre_hooks_with_kwargs: dict[int, bool]
    _load_state_dict_post_hooks: dict[int, _Hook]
    _load_state_dict_pre_hooks: dict[int, _Hook]
    _state_dict_hooks: dict[int, _Hook]
    _state_dict_pre_hooks: dict[int, _Hook]
    _compiled_call_impl: _Hook | None

    forward: Callable[..., Any]
    # Assigned, not annotated: pyright holds a subclass's own `__call__` to an annotation.
    __call__ = _Call()

    def __init__(self, *args: Any, **kwargs: Any) -> None: ...
    # A subclass may hold anything under any name, so torch's `Tensor | Module` is too narrow for
    # writes, and too wide for reads: neither half can be used without an error about the other.
    def __getattr__(self, name: str) -> Any: ...
    def __setattr__(self, name: str, value: Any) -> None: ...
    def __delattr__(self, name: str) -> None: ...
    def __dir__(self) -> Any: ...
    def __getstate__(self) -> Any: ...
    def __setstate__(self, state: Any) -> Any: ...

    # Members
    def register_buffer(
        self, name: str, tensor: Tensor | None, persistent: bool = True
    ) -> None: ...
    def register_parameter(self, name: str, param: Parameter | None) -> None: ...
    def add_module(self, name: str, module: Module | None) -> None: ...
    def register_module(self, name: str, module: Module | None) -> None: ...
    def get_buffer(self, target: str) -> Tensor: ...
    def get_parameter(self, target: str) -> Parameter: ...
    def get_submodule(self, target: str) -> Module: ...
    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None: ...
    def buffers(self, recurse: bool = True) -> Iterator[Tensor]: ...
    def parameters(self, recurse: bool = True) -> Iterator[Parameter]: ...
    def children(self) -> Iterator[Module]: ...
    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]: ...
    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]: ...
    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]: ...
    def named_children(self) -> Iterator[tuple[str, Module]]: ...
    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]: ...

    # Fluent methods
    def apply(self, fn: Callable[[Module], object]) -> Self: ...
    def train(self, mode: bool = True) -> Self: ...
    def eval(self) -> Self: ...
    def requires_grad_(self, requires_grad: bool = True) -> Self: ...
    def share_memory(self) -> Self: ...
    def cpu(self) -> Self: ...
    def cuda(self, device: int | torch.device | None = None) -> Self: ...
    def ipu(self, device: int | torch.device | None = None) -> Self: ...
    def mtia(self, device: int | torch.device | None = None) -> Self: ...
    def xpu(self, device: int | torch.device | None = None) -> Self: ...
    def type(self, dst_type: torch.dtype | str) -> Self: ...
    def bfloat16(self) -> Self: ...
    def half(self) -> Self: ...
    def float(self) -> Self: ...
    def double(self) -> Self: ...
    def to_empty(self, *, device: DeviceLikeType | None, recurse: bool = True) -> Self: ...
    @overload
    def to(
        self,
        device: DeviceLikeType | None = ...,
        dtype: torch.dtype | None = ...,
        non_blocking: bool = ...,
        *,
        memory_format: torch.memory_format | None = ...,
    ) -> Self: ...
    @overload
    def to(
        self,
        dtype: torch.dtype,
        non_blocking: bool = ...,
        *,
        memory_format: torch.memory_format | None = ...,
    ) -> Self: ...
    @overload
    def to(
        self,
        tensor: Tensor,
        non_blocking: bool = ...,
        *,
        memory_format: torch.memory_format | None = ...,
    ) -> Self: ...

    # Hooks
    @overload
    def register_forward_pre_hook(
        self, hook: _PreHook[Self], *, prepend: bool = False, with_kwargs: Literal[False] = False
    ) -> RemovableHandle: ...
    @overload
    def register_forward_pre_hook(
        self, hook: _PreHookWithKeywords[Self], *, prepend: bool = False, with_kwargs: Literal[True]
    ) -> RemovableHandle: ...
    @overload
    def register_forward_pre_hook(
        self, hook: _Hook, *, prepend: bool = False, with_kwargs: bool
    ) -> RemovableHandle: ...
    @overload
    def register_forward_hook(
        self,
        hook: _ForwardHook[Self],
        *,
        prepend: bool = False,
        with_kwargs: Literal[False] = False,
        always_call: bool = False,
    ) -> RemovableHandle: ...
    @overload
    def register_forward_hook(
        self,
        hook: _ForwardHookWithKeywords[Self],
        *,
        prepend: bool = False,
        with_kwargs: Literal[True],
        always_call: bool = False,
    ) -> RemovableHandle: ...
    @overload
    def register_forward_hook(
        self, hook: _Hook, *, prepend: bool = False, with_kwargs: bool, always_call: bool = False
    ) -> RemovableHandle: ...
    def register_backward_hook(self, hook: _BackwardHook[Self]) -> RemovableHandle: ...
    def register_full_backward_hook(
        self, hook: _BackwardHook[Self], prepend: bool = False
    ) -> RemovableHandle: ...
    def register_full_backward_pre_hook(
        self, hook: _BackwardPreHook[Self], prepend: bool = False
    ) -> RemovableHandle: ...
    def register_state_dict_pre_hook(
        self, hook: Callable[[Any, str, bool], object]
    ) -> RemovableHandle: ...
    def register_state_dict_post_hook(
        self, hook: Callable[[Any, Any, str, Any], None]
    ) -> RemovableHandle: ...
    def register_load_state_dict_pre_hook(
        self, hook: Callable[[Any, Any, str, Any, bool, list[str], list[str], list[str]], object]
    ) -> RemovableHandle: ...
    def register_load_state_dict_post_hook(
        self, hook: Callable[[Any, Any], None]
    ) -> RemovableHandle: ...

    # State
    @overload
    def state_dict(
        self, *, destination: T_destination, prefix: str = ..., keep_vars: bool = ...
    ) -> T_destination: ...
    @overload
    def state_dict(self, *, prefix: str = ..., keep_vars: bool = ...) -> dict[str, Any]: ...
    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any: ...
    def get_extra_state(self) -> Any: ...
    def set_extra_state(self, state: Any) -> None: ...
    def zero_grad(self, set_to_none: bool = True) -> None: ...
    def extra_repr(self) -> str: ...
    def compile(self, *args: Any, **kwargs: Any) -> None: ...

    # Private, but libraries call and override them
    def _apply(self, fn: Any, recurse: Any = True) -> Any: ...
    def _call_impl(self, *args: Any, **kwargs: Any) -> Any: ...
    def _wrapped_call_impl(self, *args: Any, **kwargs: Any) -> Any: ...
    def _slow_forward(self, *input: Any, **kwargs: Any) -> Any: ...
    def _get_name(self) -> Any: ...
    def _get_backward_hooks(self) -> Any: ...
    def _get_backward_pre_hooks(self) -> Any: ...
    def _maybe_warn_non_full_backward_hook(
        self, inputs: Any, result: Any, grad_fn: Any
    ) -> None: ...
    def _named_members(
        self,
        get_members_fn: Any,
        prefix: Any = "",
        recurse: Any = True,
        remove_duplicate: bool = True,
    ) -> Any: ...
    def _register_state_dict_hook(self, hook: _Hook) -> RemovableHandle: ...
    def _register_load_state_dict_pre_hook(
        self, hook: _Hook, with_module: bool = False
    ) -> RemovableHandle: ...
    def _save_to_state_dict(self, destination: Any, prefix: Any, keep_vars: Any) -> None: ...
    def _load_from_state_dict(
        self,
        state_dict: Any,
        prefix: Any,
        local_metadata: Any,
        strict: Any,
        missing_keys: Any,
        unexpected_keys: Any,
        error_msgs: Any,
    ) -> None: ...
    def _replicate_for_data_parallel(self) -> Any: ...
