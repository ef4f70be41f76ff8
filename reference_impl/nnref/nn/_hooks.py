"""Registering the hooks of a module's calls. `_call.py` runs them."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, TypeAlias, overload

from nnref._tensor import Gradients, Tensor
from nnref.nn._backward_hooks import Args
from nnref.nn._call import Hooks, Kwargs, Tables
from nnref.utils.hooks import RemovableHandle, add_hook

NewGradients: TypeAlias = Sequence[Tensor | None] | None


class CallHooks:
    """The part of `Module` that holds the hooks around `forward` and around its backward pass."""

    _forward_pre_hooks: Hooks
    _forward_pre_hooks_with_kwargs: OrderedDict[int, bool]
    _forward_hooks: Hooks
    _forward_hooks_with_kwargs: OrderedDict[int, bool]
    _forward_hooks_always_called: OrderedDict[int, bool]
    _backward_pre_hooks: Hooks
    _backward_hooks: Hooks
    _is_full_backward_hook: bool | None

    def __init__(self) -> None:
        vars(self).update(
            _forward_pre_hooks=OrderedDict(),
            _forward_pre_hooks_with_kwargs=OrderedDict(),
            _forward_hooks=OrderedDict(),
            _forward_hooks_with_kwargs=OrderedDict(),
            _forward_hooks_always_called=OrderedDict(),
            _backward_pre_hooks=OrderedDict(),
            _backward_hooks=OrderedDict(),
            _is_full_backward_hook=None,
        )

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """What a call computes. A subclass defines it, with any signature."""
        raise NotImplementedError(f'{type(self).__name__} has no "forward" method')

    # fmt: off
    @overload
    def register_forward_pre_hook(
        self, hook: Callable[[Self, Args], object], *,
        prepend: bool = False, with_kwargs: Literal[False] = False) -> RemovableHandle: ...
    @overload
    def register_forward_pre_hook(
        self, hook: Callable[[Self, Args, Kwargs], tuple[Args, Kwargs] | None], *,
        prepend: bool = False, with_kwargs: Literal[True]) -> RemovableHandle: ...
    # fmt: on
    def register_forward_pre_hook(
        self, hook: Callable[..., object], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. A result replaces `args`.

        A result that is not a tuple is wrapped in one. With `with_kwargs` the hook also gets the
        keyword arguments, and returns `(args, kwargs)` or None.
        """
        marks = [(self._forward_pre_hooks_with_kwargs, with_kwargs)]
        return add_hook(self._forward_pre_hooks, hook, prepend=prepend, marks=marks)

    # fmt: off
    @overload
    def register_forward_hook(
        self, hook: Callable[[Self, Args, Any], object], *, prepend: bool = False,
        with_kwargs: Literal[False] = False, always_call: bool = False) -> RemovableHandle: ...
    @overload
    def register_forward_hook(
        self, hook: Callable[[Self, Args, Kwargs, Any], object], *, prepend: bool = False,
        with_kwargs: Literal[True], always_call: bool = False) -> RemovableHandle: ...
    # fmt: on
    def register_forward_hook(
        self,
        hook: Callable[..., object],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. A result replaces `output`.

        With `with_kwargs` the keyword arguments come before the output. With `always_call` the
        hook runs even if the call fails, and the output may then be None.
        """
        marks = [
            (self._forward_hooks_with_kwargs, with_kwargs),
            (self._forward_hooks_always_called, always_call),
        ]
        return add_hook(self._forward_hooks, hook, prepend=prepend, marks=marks)

    def register_full_backward_pre_hook(
        self, hook: Callable[[Self, Gradients], NewGradients], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_output)` before the module's backward. A result replaces it."""
        return add_hook(self._backward_pre_hooks, hook, prepend=prepend)

    def register_full_backward_hook(
        self, hook: Callable[[Self, Gradients, Gradients], NewGradients], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)`. A result replaces `grad_input`."""
        return self._add_backward_hook(hook, prepend, full=True)

    def register_backward_hook(
        self, hook: Callable[[Self, Gradients, Gradients], NewGradients]
    ) -> RemovableHandle:
        """Like `register_full_backward_hook`, but it sees only the module's last operation."""
        return self._add_backward_hook(hook, False, full=False)

    def _add_backward_hook(
        self, hook: Callable[..., object], prepend: bool, *, full: bool
    ) -> RemovableHandle:
        check_backward_kind(self._is_full_backward_hook, full)
        self._is_full_backward_hook = full
        return add_hook(self._backward_hooks, hook, prepend=prepend)

    def _hook_tables(self) -> Tables:
        return Tables(
            self._forward_pre_hooks,
            self._forward_pre_hooks_with_kwargs,
            self._forward_hooks,
            self._forward_hooks_with_kwargs,
            self._forward_hooks_always_called,
            self._backward_pre_hooks,
            self._backward_hooks,
            self._is_full_backward_hook,
        )


def check_backward_kind(is_full: bool | None, full: bool) -> None:
    """As in torch, the first backward hook settles the kind, even after it has been removed."""
    if is_full not in (None, full):
        raise RuntimeError("full and regular backward hooks cannot be mixed: use full ones only")
