"""The base class of every layer and network, and the hooks that apply to all modules."""

from __future__ import annotations

import inspect
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self, TypeVar, overload

from nnref._tensor import Gradients, Tensor, kind_of
from nnref.autograd import no_grad
from nnref.nn import _state
from nnref.nn._backward_hooks import Args
from nnref.nn._call import Call, Hooks, Kwargs, Tables
from nnref.nn._conversions import Conversions
from nnref.nn._hooks import CallHooks, NewGradients, check_backward_kind
from nnref.nn._state_dicts import StateDicts
from nnref.nn.parameter import Buffer, Parameter
from nnref.utils.hooks import RemovableHandle, add_hook

_Member = TypeVar("_Member")
_Forward = TypeVar("_Forward", bound=Callable[..., Any], covariant=True)

# Each table of members, and what it holds beside None.
_TABLES = {"_parameters": "parameter", "_buffers": "buffer", "_modules": "child module"}

# These have torch's names, because libraries and their tests import, read and replace them.
_EXTRA_STATE_KEY_SUFFIX = _state.EXTRA_STATE
_IncompatibleKeys = _state.IncompatibleKeys
_global_forward_pre_hooks: Hooks = OrderedDict()
_global_forward_hooks: Hooks = OrderedDict()
_global_forward_hooks_with_kwargs: OrderedDict[int, bool] = OrderedDict()
_global_forward_hooks_always_called: OrderedDict[int, bool] = OrderedDict()
_global_backward_pre_hooks: Hooks = OrderedDict()
_global_backward_hooks: Hooks = OrderedDict()
_global_is_full_backward_hook: bool | None = None
_global_parameter_registration_hooks: Hooks = OrderedDict()
_global_buffer_registration_hooks: Hooks = OrderedDict()
_global_module_registration_hooks: Hooks = OrderedDict()

if TYPE_CHECKING:

    class _HasForward(Protocol[_Forward]):
        @property
        def forward(self) -> _Forward: ...

    class _LikeForward:
        """Gives `module(...)` the type of `module.forward(...)`, with overloads and generics."""

        @overload
        def __get__(self, module: None, owner: type, /) -> Callable[..., Any]: ...
        @overload
        def __get__(
            self, module: _HasForward[_Forward], owner: type | None = None, /
        ) -> _Forward: ...
        def __get__(self, module: object, owner: type | None = None, /) -> Callable[..., Any]: ...

        # Without this, pyright would not accept a module as a Callable.
        def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


class Module(Conversions, StateDicts, CallHooks):
    """Holds parameters, buffers and child modules, and runs `forward` when it is called.

    Assigning a `Parameter`, a `Buffer` or a `Module` to an attribute registers it.
    """

    call_super_init: ClassVar[bool] = False
    dump_patches: ClassVar[bool] = False
    # The attributes that `extra_repr` lists.
    _shown: ClassVar[tuple[str, ...]] = ()

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]

    def __init__(self, *args: object, **kwargs: object) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}.__init__() takes no arguments")
        super().__init__()
        vars(self).update(
            training=True,
            _parameters={},
            _buffers={},
            _modules={},
            _non_persistent_buffers_set=set(),
            _state_dict_pre_hooks=OrderedDict(),
            _state_dict_hooks=OrderedDict(),
            _load_state_dict_pre_hooks=OrderedDict(),
            _load_state_dict_post_hooks=OrderedDict(),
        )
        if self.call_super_init:
            super(CallHooks, self).__init__(*args, **kwargs)

    if TYPE_CHECKING:
        __call__ = _LikeForward()
    else:
        # Type checkers do not see the attribute methods, so a misspelt name is an error to them.

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
            return self._call_impl(*args, **kwargs)

        def __getattr__(self, name: str) -> Tensor | Module | None:
            if (table := self._table_of(name)) is None:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return vars(self)[table][name]

        def __setattr__(self, name: str, value: object) -> None:
            self._assign(name, value)

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        forward_hooks = self._forward_pre_hooks or self._forward_hooks
        if (
            forward_hooks
            or self._backward_pre_hooks
            or self._backward_hooks
            or _has_any_global_hook()
        ):
            return Call(self, [_tables_for_all(), self._hook_tables()], args, kwargs).run(
                self.forward
            )
        return self.forward(*args, **kwargs)

    # Members

    def _table_of(self, name: str) -> str | None:
        return next((table for table in _TABLES if name in vars(self).get(table, ())), None)

    def _assign(self, name: str, value: Any) -> None:  # the registering methods check the value
        table = self._table_of(name)
        if isinstance(value, Parameter):
            self._vacate(name, "_parameters")
            self.register_parameter(name, value)
        elif table == "_parameters":
            self.register_parameter(name, value)
        elif isinstance(value, Module) or table == "_modules":
            self._check_member("_modules", name, value, Module)
            self._vacate(name, "_modules")
            self._modules[name] = self._offer(_global_module_registration_hooks, name, value)
        elif isinstance(value, Buffer):
            self._assign_buffer(name, value, value.persistent)
        elif table == "_buffers":
            self._assign_buffer(name, value, name not in self._non_persistent_buffers_set)
        else:
            object.__setattr__(self, name, value)

    def _assign_buffer(self, name: str, tensor: Tensor | None, persistent: bool) -> None:
        """A subclass may override `register_buffer` with a method that has no `persistent`."""
        register = self.register_buffer
        is_own = getattr(register, "__func__", None) is Module.register_buffer
        if is_own or "persistent" in inspect.signature(register).parameters:
            register(name, tensor, persistent)
        elif persistent:
            register(name, tensor)
        else:
            raise RuntimeError(
                f"buffer {name!r} is not persistent, and {type(self).__name__}.register_buffer "
                "has no parameter `persistent` to say so"
            )

    def _offer(self, hooks: Hooks, name: str, member: _Member) -> _Member:
        """Show a new member to the registration hooks, each of which may replace it."""
        for hook in list(hooks.values()):
            if (result := hook(self, name, member)) is not None:
                member = result
        return member

    def _vacate(self, name: str, new_table: str) -> None:
        if name in vars(self) or self._table_of(name) not in (None, new_table):
            delattr(self, name)

    def __delattr__(self, name: str) -> None:
        if (table := self._table_of(name)) is None:
            object.__delattr__(self, name)
        else:
            del vars(self)[table][name]
            self._non_persistent_buffers_set.discard(name)

    def __dir__(self) -> list[str]:
        names = {*super().__dir__(), *self._parameters, *self._buffers, *self._modules}
        return sorted(name for name in names if not name[:1].isdigit())

    def __getstate__(self) -> dict[str, Any]:  # any attribute
        """A copy, from which an override may delete what cannot be pickled."""
        return dict(vars(self))

    def __setstate__(self, state: Mapping[str, object]) -> None:
        # Tables that a stored pickle lacks start empty.
        blank = Module()
        vars(self).update(vars(blank), **state)

    def _check_member(self, table: str, name: str, value: object, kind: type) -> None:
        if table not in vars(self):
            raise AttributeError(f"cannot assign a {_TABLES[table]} before Module.__init__() call")
        if value is not None and not isinstance(value, kind):
            raise TypeError(
                f"{_TABLES[table]} {name!r} must be an nnref {kind.__name__} or None, "
                f"not {kind_of(value)}"
            )

    def _check_name(self, table: str, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"the name of a {_TABLES[table]} must be a string, not {name!r}")
        if not name or "." in name:
            raise KeyError(f"the name of a {_TABLES[table]} cannot be empty or hold '.': {name!r}")
        if hasattr(self, name) and name not in vars(self).get(table, ()):
            raise KeyError(f"attribute {name!r} already exists")

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._check_name("_parameters", name)
        self._check_member("_parameters", name, param, Parameter)
        if param is not None:
            if not param.is_leaf:
                raise ValueError(f"parameter {name!r} must be a leaf, but it has a history")
            param = self._offer(_global_parameter_registration_hooks, name, param)
        self._parameters[name] = param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add state that is not trained. `state_dict` holds it if it is `persistent`."""
        self._check_name("_buffers", name)
        self._check_member("_buffers", name, tensor, Tensor)
        self._buffers[name] = self._offer(_global_buffer_registration_hooks, name, tensor)
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        self._check_member("_modules", name, module, Module)
        self._check_name("_modules", name)
        self._modules[name] = self._offer(_global_module_registration_hooks, name, module)

    def register_module(self, name: str, module: Module | None) -> None:
        self.add_module(name, module)

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path; this one for the empty path."""
        module = self
        for name in target.split(".") if target else ():
            child = getattr(module, name)
            if not isinstance(child, Module):
                raise AttributeError(f"{name!r} in {target!r} is not a Module")
            module = child
        return module

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put `module` at a dotted path. With `strict`, one must be there already."""
        if not target:
            raise ValueError("the path of a submodule cannot be empty")
        if not isinstance(module, Module):
            raise ValueError(f"a submodule must be a Module, not {type(module).__name__}")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        path, _, name = target.rpartition(".")
        found = getattr(self.get_submodule(path), name)
        if not isinstance(found, Parameter):
            raise AttributeError(f"{target!r} is not a parameter")
        return found

    def get_buffer(self, target: str) -> Tensor | None:
        """The buffer at a dotted path: None if it was registered as None."""
        path, _, name = target.rpartition(".")
        buffers = self.get_submodule(path)._buffers
        if name not in buffers:
            raise AttributeError(f"{target!r} is not a buffer")
        return buffers[name]

    # Walking the tree

    def named_children(self) -> Iterator[tuple[str, Module]]:
        seen: set[Module] = set()
        for name, child in self._modules.items():
            if child is not None and child not in seen:
                seen.add(child)
                yield name, child

    def children(self) -> Iterator[Module]:
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, parents first, except those in `memo`."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _join(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def _named_members(
        self,
        get_members_fn: Callable[[Module], Iterable[tuple[str, _Member | None]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, _Member]]:
        seen: set[int] = set()
        modules: Iterable[tuple[str, Module]] = [(prefix, self)]
        if recurse:
            modules = self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate)
        for path, module in modules:
            for name, member in get_members_fn(module):
                if member is not None and not (remove_duplicate and id(member) in seen):
                    seen.add(id(member))
                    yield _join(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named_members(
            lambda m: m._parameters.items(), prefix, recurse, remove_duplicate
        )

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_members(lambda m: m._buffers.items(), prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        if not isinstance(mode, bool):
            raise ValueError(f"the training mode must be a bool, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or thaw every parameter. Buffers are left alone."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.parameters():
            if set_to_none or parameter.grad is None:
                parameter.grad = None
            elif parameter.grad.is_leaf:
                parameter.grad.requires_grad_(False).zero_()
            else:
                parameter.grad.detach_().zero_()

    def extra_repr(self) -> str:
        """The settings that `repr` shows between the brackets."""
        return ", ".join(f"{name}={getattr(self, name)}" for name in self._shown)

    def _child_lines(self) -> Iterable[str]:
        return (f"({name}): {child!r}" for name, child in self._modules.items())

    def _get_name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        extra = self.extra_repr()
        if not self._modules and "\n" not in extra:
            return f"{self._get_name()}({extra})"
        body = "\n".join(filter(None, [extra, *self._child_lines()]))
        return f"{self._get_name()}(\n{textwrap.indent(body, '  ')}\n)"

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert every tensor. Parameters keep their identity, so ties and references hold."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for parameter in self._parameters.values():
            if parameter is None:
                continue
            with no_grad():
                parameter.data = fn(parameter)
                if parameter.grad is not None:
                    parameter.grad.data = fn(parameter.grad)
        for name, buffer in self._buffers.items():
            self._buffers[name] = None if buffer is None else fn(buffer)
        return self


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _addindent(s_: str, numSpaces: int) -> str:
    """Indent all lines but the first. Libraries import this for their own `__repr__`."""
    first, newline, rest = s_.partition("\n")
    return first + newline + textwrap.indent(rest, " " * numSpaces)


# Hooks for all modules. They run before a module's own hooks of the same kind.


def _has_any_global_hook() -> bool:
    forward_hooks = _global_forward_pre_hooks or _global_forward_hooks
    return bool(forward_hooks or _global_backward_pre_hooks or _global_backward_hooks)


def _tables_for_all() -> Tables:
    return Tables(
        _global_forward_pre_hooks,
        OrderedDict(),  # none of them takes keyword arguments
        _global_forward_hooks,
        _global_forward_hooks_with_kwargs,
        _global_forward_hooks_always_called,
        _global_backward_pre_hooks,
        _global_backward_hooks,
        _global_is_full_backward_hook,
    )


def register_module_forward_pre_hook(hook: Callable[[Module, Args], object]) -> RemovableHandle:
    """`Module.register_forward_pre_hook`, for every module."""
    return add_hook(_global_forward_pre_hooks, hook)


# fmt: off
@overload
def register_module_forward_hook(
    hook: Callable[[Module, Args, Any], object], *,
    with_kwargs: Literal[False] = False, always_call: bool = False) -> RemovableHandle: ...
@overload
def register_module_forward_hook(
    hook: Callable[[Module, Args, Kwargs, Any], object], *,
    with_kwargs: Literal[True], always_call: bool = False) -> RemovableHandle: ...
# fmt: on
def register_module_forward_hook(
    hook: Callable[..., object], *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook`, for every module."""
    marks = [
        (_global_forward_hooks_with_kwargs, with_kwargs),
        (_global_forward_hooks_always_called, always_call),
    ]
    return add_hook(_global_forward_hooks, hook, marks=marks)


def register_module_full_backward_pre_hook(
    hook: Callable[[Module, Gradients], NewGradients],
) -> RemovableHandle:
    """`Module.register_full_backward_pre_hook`, for every module."""
    return add_hook(_global_backward_pre_hooks, hook)


def register_module_full_backward_hook(
    hook: Callable[[Module, Gradients, Gradients], NewGradients],
) -> RemovableHandle:
    """`Module.register_full_backward_hook`, for every module."""
    return _add_global_backward_hook(hook, full=True)


def register_module_backward_hook(
    hook: Callable[[Module, Gradients, Gradients], NewGradients],
) -> RemovableHandle:
    """`Module.register_backward_hook`, for every module."""
    return _add_global_backward_hook(hook, full=False)


def _add_global_backward_hook(hook: Callable[..., object], *, full: bool) -> RemovableHandle:
    global _global_is_full_backward_hook
    check_backward_kind(_global_is_full_backward_hook, full)
    _global_is_full_backward_hook = full
    return add_hook(_global_backward_hooks, hook)


def register_module_parameter_registration_hook(
    hook: Callable[[Module, str, Parameter], Parameter | None],
) -> RemovableHandle:
    """Call `hook(module, name, parameter)` for each new parameter. A result replaces it."""
    return add_hook(_global_parameter_registration_hooks, hook)


def register_module_buffer_registration_hook(
    hook: Callable[[Module, str, Tensor | None], Tensor | None],
) -> RemovableHandle:
    """Call `hook(module, name, buffer)` for each new buffer, None too. A result replaces it."""
    return add_hook(_global_buffer_registration_hooks, hook)


def register_module_module_registration_hook(
    hook: Callable[[Module, str, Module | None], Module | None],
) -> RemovableHandle:
    """Call `hook(module, name, child)` for each new child, None too. A result replaces it."""
    return add_hook(_global_module_registration_hooks, hook)
