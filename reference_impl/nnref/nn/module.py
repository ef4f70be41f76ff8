"""The base class of every layer and network."""

from __future__ import annotations

import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeVar, overload

from nnref._tensor import Tensor
from nnref.autograd import no_grad
from nnref.nn import _state
from nnref.nn._conversions import Conversions
from nnref.nn._hooks import CallHooks, Hooks
from nnref.nn._state import IncompatibleKeys, Metadata, State
from nnref.nn.parameter import Buffer, Parameter
from nnref.utils.hooks import RemovableHandle, add_hook

_Member = TypeVar("_Member", bound=Tensor)
_Destination = TypeVar("_Destination", bound=State)
_Forward = TypeVar("_Forward", bound=Callable[..., Any], covariant=True)

# Each table of members, and what it holds beside None.
_TABLES = {"_parameters": "parameter", "_buffers": "buffer", "_modules": "child module"}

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


class Module(Conversions, CallHooks):
    """Holds parameters, buffers and child modules, and runs `forward` when it is called.

    Assigning a `Parameter`, a `Buffer` or a `Module` to an attribute registers it.
    """

    T_destination = _Destination
    call_super_init: ClassVar[bool] = False
    dump_patches: ClassVar[bool] = False
    # Stored beside the state, for a `_load_from_state_dict` that reads older layouts.
    _version: ClassVar[int] = 1
    # The attributes that `extra_repr` lists.
    _shown: ClassVar[tuple[str, ...]] = ()

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers_set: set[str]
    _state_dict_pre_hooks: Hooks
    _state_dict_hooks: Hooks
    _load_state_dict_pre_hooks: Hooks
    _load_state_dict_post_hooks: Hooks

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
            self._modules[name] = value
        elif isinstance(value, Buffer):
            self.register_buffer(name, value, value.persistent)
        elif table == "_buffers":
            self.register_buffer(name, value, name not in self._non_persistent_buffers_set)
        else:
            object.__setattr__(self, name, value)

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
                f"not {type(value).__module__}.{type(value).__name__}"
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
        if param is not None and not param.is_leaf:
            raise ValueError(f"parameter {name!r} must be a leaf, but it has a history")
        self._parameters[name] = param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add state that is not trained. `state_dict` holds it if it is `persistent`."""
        self._check_name("_buffers", name)
        self._check_member("_buffers", name, tensor, Tensor)
        self._buffers[name] = tensor
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        self._check_member("_modules", name, module, Module)
        self._check_name("_modules", name)
        self._modules[name] = module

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
        members: Callable[[Module], Mapping[str, _Member | None]],
        prefix: str,
        recurse: bool,
        remove_duplicate: bool,
    ) -> Iterator[tuple[str, _Member]]:
        seen: set[int] = set()
        modules = (
            self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        )
        for path, module in modules:
            for name, member in members(module).items():
                if member is not None and not (remove_duplicate and id(member) in seen):
                    seen.add(id(member))
                    yield _join(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named_members(lambda m: m._parameters, prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_members(lambda m: m._buffers, prefix, recurse, remove_duplicate)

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
            elif parameter.grad.requires_grad:
                parameter.grad = parameter.grad.detach().zero_()
            else:
                parameter.grad.zero_()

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

    # State

    def get_extra_state(self) -> object:
        """Override this, and `set_extra_state`, to keep any further value in `state_dict`."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state")

    def set_extra_state(self, state: Any) -> None:  # whatever `get_extra_state` returned
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state")

    def register_state_dict_pre_hook(
        self, hook: Callable[[Self, str, bool], None]
    ) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before the module's state is taken."""
        return add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(
        self, hook: Callable[[Self, State, str, Metadata], None]
    ) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)`, which may edit the state."""
        return add_hook(self._state_dict_hooks, hook)

    def register_load_state_dict_pre_hook(
        self,
        hook: Callable[[Self, State, str, Metadata, bool, list[str], list[str], list[str]], None],
    ) -> RemovableHandle:
        """Call `hook` with the module and the arguments of `_load_from_state_dict`."""
        return add_hook(self._load_state_dict_pre_hooks, hook)

    def register_load_state_dict_post_hook(
        self, hook: Callable[[Self, IncompatibleKeys], None]
    ) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)`, which may edit the two lists."""
        return add_hook(self._load_state_dict_post_hooks, hook)

    @overload
    def state_dict(self, *, prefix: str = "", keep_vars: bool = False) -> State: ...
    @overload
    def state_dict(
        self, *, destination: _Destination, prefix: str = "", keep_vars: bool = False
    ) -> _Destination: ...
    def state_dict(
        self, *, destination: State | None = None, prefix: str = "", keep_vars: bool = False
    ) -> State:
        """Parameters and persistent buffers by dotted name. They share the module's memory."""
        state = _state.new_state() if destination is None else destination
        metadata = {"version": self._version}
        getattr(state, "_metadata", {})[prefix[:-1]] = metadata
        for hook in list(self._state_dict_pre_hooks.values()):
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(state, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in list(self._state_dict_hooks.values()):
            if hook(self, state, prefix, metadata) is not None:
                raise RuntimeError("a state_dict post-hook must edit in place and return None")
        return state

    def _own_state(self) -> dict[str, Tensor]:
        return {
            name: member
            for name, member in (*self._parameters.items(), *self._buffers.items())
            if member is not None and name not in self._non_persistent_buffers_set
        }

    def _save_to_state_dict(self, destination: State, prefix: str, keep_vars: bool) -> None:
        for name, member in self._own_state().items():
            destination[prefix + name] = member if keep_vars else member.detach()
        if type(self).get_extra_state is not Module.get_extra_state:
            destination[prefix + _state.EXTRA_STATE] = self.get_extra_state()

    def load_state_dict(
        self, state_dict: Mapping[str, object], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy in a state of tensors or arrays. With `assign`, adopt them, dtype and all."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"state_dict must be a mapping, not {type(state_dict).__name__}")
        keys = IncompatibleKeys([], [])
        errors: list[str] = []

        def load(module: Module, state: State, prefix: str) -> None:
            metadata = dict(getattr(state_dict, "_metadata", {}).get(prefix[:-1], {}))
            if assign:
                metadata["assign_to_params_buffers"] = True
            module._load_from_state_dict(state, prefix, metadata, True, *keys, errors)
            for name, child in module._modules.items():
                if child is not None:
                    load(child, _state.under(f"{prefix}{name}.", state), f"{prefix}{name}.")
            for hook in list(module._load_state_dict_post_hooks.values()):
                if hook(module, keys) is not None:
                    raise AssertionError("a load_state_dict post-hook must return None")

        load(self, OrderedDict(state_dict), "")
        if problems := [*(_state.describe(keys) if strict else ()), *errors]:
            title = f"Error(s) in loading state_dict for {type(self).__name__}:"
            raise RuntimeError("\n\t".join([title, *problems]))
        return keys

    def _load_from_state_dict(
        self,
        state_dict: State,
        prefix: str,
        local_metadata: Metadata,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own entries, and note in the three lists what does not fit."""
        reports = missing_keys, unexpected_keys, error_msgs
        for hook in list(self._load_state_dict_pre_hooks.values()):
            hook(self, state_dict, prefix, local_metadata, strict, *reports)
        own = self._own_state()
        has_extra = type(self).set_extra_state is not Module.set_extra_state
        names = [*own, _state.EXTRA_STATE] if has_extra else list(own)
        assign = local_metadata.get("assign_to_params_buffers", False)
        for name in names:
            key = prefix + name
            if key not in state_dict:
                missing_keys += [key] if strict else []
            elif name not in own:
                self.set_extra_state(state_dict[key])
            else:
                try:
                    member = _state.loaded(own[name], state_dict[key], assign)
                    if assign:
                        setattr(self, name, member)
                except (RuntimeError, TypeError) as error:
                    error_msgs.append(f'cannot load "{key}": {error}')
        for key in _state.under(prefix, state_dict) if strict else ():
            head, dot, _ = key.removeprefix(prefix).partition(".")
            if head not in (self._modules if dot else names):
                unexpected_keys.append(key)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert every tensor. Parameters keep their identity, so ties and references hold."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for parameter in self.parameters(recurse=False):
            with no_grad():
                parameter.data = fn(parameter)
                if parameter.grad is not None:
                    parameter.grad.data = fn(parameter.grad)
        for name, buffer in self._buffers.items():
            self._buffers[name] = None if buffer is None else fn(buffer)
        return self


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name
