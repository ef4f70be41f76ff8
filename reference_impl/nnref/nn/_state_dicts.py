"""Taking the state of a tree of modules, and loading it."""

import contextlib
import warnings
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar, overload

from nnref._tensor import Tensor
from nnref.nn import _state
from nnref.nn._call import Hooks
from nnref.nn._state import IncompatibleKeys, Metadata, State
from nnref.utils.hooks import RemovableHandle, add_hook

_Destination = TypeVar("_Destination", bound=State)
# The attribute by which torch, too, knows a hook that `register_state_dict_post_hook` was given.
_IS_PUBLIC = "_from_public_api"


# Pickles of modules hold the next two classes by name.


@dataclass
class _Replacing:
    """A post-hook that may return another state in place of the one that it is given."""

    hook: Callable[..., State | None]

    def __call__(self, *args: object) -> State | None:
        return self.hook(*args)


@dataclass
class _WithoutModule:
    """A pre-hook for loading that is not given the module."""

    hook: Callable[..., object]

    def __call__(self, module: object, *args: object) -> None:
        self.hook(*args)


class StateDicts:
    """The part of `Module` that turns its tensors into a flat dictionary, and back."""

    T_destination = _Destination
    # Stored beside the state, for a `_load_from_state_dict` that reads older layouts.
    _version: ClassVar[int] = 1

    _parameters: Mapping[str, Tensor | None]
    _buffers: Mapping[str, Tensor | None]
    _modules: Mapping[str, "StateDicts | None"]
    _non_persistent_buffers_set: set[str]
    _state_dict_pre_hooks: Hooks
    _state_dict_hooks: Hooks
    _load_state_dict_pre_hooks: Hooks
    _load_state_dict_post_hooks: Hooks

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
        with contextlib.suppress(AttributeError):  # a bound method takes no attributes
            setattr(hook, _IS_PUBLIC, True)
        return add_hook(self._state_dict_hooks, hook)

    def _register_state_dict_hook(
        self, hook: Callable[[Self, State, str, Metadata], State | None]
    ) -> RemovableHandle:
        """Like `register_state_dict_post_hook`, but at the root a result replaces the state."""
        if getattr(hook, _IS_PUBLIC, False):
            raise RuntimeError(f"{hook!r} was given to register_state_dict_post_hook before")
        entry: Callable[..., object] = _Replacing(hook)
        return add_hook(self._state_dict_hooks, entry)

    def register_load_state_dict_pre_hook(
        self,
        hook: Callable[[Self, State, str, Metadata, bool, list[str], list[str], list[str]], None],
    ) -> RemovableHandle:
        """Call `hook` with the module and the arguments of `_load_from_state_dict`."""
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(
        self, hook: Callable[..., object], with_module: bool = False
    ) -> RemovableHandle:
        """Like `register_load_state_dict_pre_hook`, but `hook` gets the module only on request."""
        entry: Callable[..., object] = hook if with_module else _WithoutModule(hook)
        return add_hook(self._load_state_dict_pre_hooks, entry)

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
    @overload
    def state_dict(  # this form warns
        self, into: State | None, start: str = "", keep: bool = False, /
    ) -> State: ...
    def state_dict(
        self,
        *args: Any,  # the overloads say what these are
        destination: State | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> State:
        """Parameters and persistent buffers by dotted name. They share the module's memory."""
        if args:
            message = "pass destination, prefix and keep_vars to state_dict by keyword"
            warnings.warn(message, FutureWarning, stacklevel=2)
            old = dict(enumerate(args))
            destination = args[0] if destination is None else destination
            prefix, keep_vars = prefix or old.get(1, ""), keep_vars or old.get(2, False)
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
            if (result := hook(self, state, prefix, metadata)) is not None:
                if not isinstance(hook, _Replacing):
                    raise RuntimeError("a state_dict post-hook must edit in place and return None")
                state = result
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
        if type(self).get_extra_state is not StateDicts.get_extra_state:
            destination[prefix + _state.EXTRA_STATE] = self.get_extra_state()

    def load_state_dict(
        self, state_dict: Mapping[str, object], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy in a state of tensors or arrays. With `assign`, adopt them, dtype and all."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"state_dict must be a mapping, not {type(state_dict).__name__}")
        keys = IncompatibleKeys([], [])
        errors: list[str] = []
        whole: State = OrderedDict(state_dict)  # hooks may edit it
        if (versions := getattr(state_dict, "_metadata", None)) is not None:
            vars(whole)["_metadata"] = versions

        def load(module: StateDicts, state: State, prefix: str) -> None:
            metadata = dict((versions or {}).get(prefix[:-1], {}))
            if assign:
                metadata["assign_to_params_buffers"] = True
            module._load_from_state_dict(state, prefix, metadata, True, *keys, errors)
            for name, child in module._modules.items():
                if child is not None:
                    load(child, _state.under(f"{prefix}{name}.", state), f"{prefix}{name}.")
            for hook in list(module._load_state_dict_post_hooks.values()):
                if hook(module, keys) is not None:
                    raise AssertionError("a load_state_dict post-hook must return None")

        load(self, whole, "")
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
        has_extra = type(self).set_extra_state is not StateDicts.set_extra_state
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
                except Exception as error:
                    error_msgs.append(f'cannot load "{key}": {error}')
        given = _state.under(prefix, state_dict) if strict else ()
        # torch lists unexpected extra state before the other keys.
        for key in sorted(given, key=lambda key: key != prefix + _state.EXTRA_STATE):
            head, dot, _ = key.removeprefix(prefix).partition(".")
            if head not in (self._modules if dot else names):
                unexpected_keys.append(key)
