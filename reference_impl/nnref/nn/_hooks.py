"""A module's hooks: where they are kept, and how a call runs them."""

import functools
import warnings
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, TypeAlias, overload

from nnref._creation import zeros
from nnref._tensor import Tensor
from nnref.autograd import graph, views
from nnref.autograd.grad_mode import modes
from nnref.autograd.graph import Gradients
from nnref.utils.hooks import RemovableHandle, add_hook

# A module may take and return any values.
Args: TypeAlias = tuple[Any, ...]
Kwargs: TypeAlias = dict[str, Any]
Hooks: TypeAlias = OrderedDict[int, Callable[..., Any]]
NewGradients: TypeAlias = Sequence[Tensor | None] | None


class CallHooks:
    """The part of `Module` that runs hooks around `forward` and around its backward pass."""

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
        if self._is_full_backward_hook not in (None, full):
            raise RuntimeError("a module cannot have both full and regular backward hooks")
        self._is_full_backward_hook = full
        return add_hook(self._backward_hooks, hook, prepend=prepend)

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        backward_hooks = self._backward_pre_hooks or self._backward_hooks
        if not (self._forward_pre_hooks or self._forward_hooks or backward_hooks):
            return self.forward(*args, **kwargs)
        call = _Call(self, args, kwargs)
        try:
            return call.run()
        except Exception:
            call.run_owed_hooks()
            raise


class _Call:
    """One call of a module that has hooks. A hook may add and remove hooks while it runs."""

    def __init__(self, module: CallHooks, args: Args, kwargs: Kwargs) -> None:
        self.module, self.args, self.kwargs = module, args, kwargs
        self.output: object = None
        self.started: set[int] = set()

    def run(self) -> object:
        module = self.module
        backward = _BackwardHooks(module)
        for key, hook in list(module._forward_pre_hooks.items()):
            self._run_pre_hook(key, hook)
        self.args = backward.watch_inputs(self.args)
        self.output = module.forward(*self.args, **self.kwargs)
        for key, hook in list(module._forward_hooks.items()):
            self._run_hook(key, hook)
        return backward.watch_output(self.output)

    def run_owed_hooks(self) -> None:
        """After a failure. That failure is the one to raise, so a further one only warns."""
        for key, hook in list(self.module._forward_hooks.items()):
            if key in self.module._forward_hooks_always_called and key not in self.started:
                try:
                    self._run_hook(key, hook)
                except Exception as error:
                    warnings.warn(f"an always_call hook also failed: {error!r}", stacklevel=2)

    def _run_pre_hook(self, key: int, hook: Callable[..., Any]) -> None:
        if key not in self.module._forward_pre_hooks_with_kwargs:
            if (result := hook(self.module, self.args)) is not None:
                self.args = result if isinstance(result, tuple) else (result,)
        elif (result := hook(self.module, self.args, self.kwargs)) is not None:
            if not (isinstance(result, tuple) and len(result) == 2):
                raise RuntimeError("a pre-hook with kwargs must return None or (args, kwargs)")
            self.args, self.kwargs = result

    def _run_hook(self, key: int, hook: Callable[..., object]) -> None:
        self.started.add(key)
        extra = (self.kwargs,) if key in self.module._forward_hooks_with_kwargs else ()
        if (result := hook(self.module, self.args, *extra, self.output)) is not None:
            self.output = result


class _BackwardHooks:
    """Runs the backward hooks of one call, from nodes put on its inputs and on its outputs."""

    def __init__(self, module: CallHooks) -> None:
        self.module = module
        self.pre_hooks = list(module._backward_pre_hooks.values())
        hooks = list(module._backward_hooks.values())
        self.hooks, self.regular = (hooks, []) if module._is_full_backward_hook else ([], hooks)
        self.input_count = 0
        self.inputs_watched = False
        self.grad_output: Gradients | None = None

    def watch_inputs(self, args: Args) -> Args:
        watched = self._watch(args, self._at_inputs, fill=True)
        self.input_count, self.inputs_watched = len(args), watched is not args
        return watched

    def watch_output(self, output: object) -> object:
        values = output if isinstance(output, tuple) else (output,)
        if (self.hooks or self.pre_hooks) and not isinstance(output, Tensor | tuple):
            warnings.warn("backward hooks need a Tensor or a tuple as the output", stacklevel=2)
        watched = self._watch(values, self._at_outputs, fill=False)
        if watched is not values:
            build = getattr(output, "_make", tuple)  # a named tuple stays one
            output = build(watched) if isinstance(output, tuple) else watched[0]
        if self.regular:
            self._watch_last_operation(output)
        return output

    def _watch(self, values: Args, visit: Callable[[Gradients], Gradients], *, fill: bool) -> Args:
        if not (modes.reverse and (self.hooks or self.pre_hooks)):
            return values
        edges = [views.history(value) if isinstance(value, Tensor) else None for value in values]
        if not any(edges):
            return values
        node = _Checkpoint(edges, visit, values if fill else ())
        watched = list(values)
        for position, edge in enumerate(edges):
            if edge is not None:
                watched[position] = views.restrict(values[position][...], "a backward hook")
                watched[position]._edge = graph.Edge(node, position)
        return tuple(watched)

    def _watch_last_operation(self, output: object) -> None:
        while isinstance(output, dict | list | tuple) and output:
            output = next(iter(output.values() if isinstance(output, dict) else output))
        if isinstance(output, Tensor) and output.grad_fn is not None:
            output.grad_fn.hooks += [functools.partial(hook, self.module) for hook in self.regular]

    def _at_outputs(self, grad_output: Gradients) -> Gradients:
        for hook in self.pre_hooks:
            if (result := hook(self.module, grad_output)) is not None:
                grad_output = graph.replace_gradients(grad_output, result)
        if self.inputs_watched:
            self.grad_output = grad_output
            return grad_output
        for hook in self.hooks:  # nothing will arrive at the inputs, so these run now
            result = hook(self.module, (None,) * self.input_count, grad_output)
            if result is not None and any(grad is not None for grad in result):
                raise RuntimeError("no input requires grad, so a backward hook cannot return one")
        return grad_output

    def _at_inputs(self, grad_input: Gradients) -> Gradients:
        grad_output, self.grad_output = self.grad_output, None
        for hook in self.hooks if grad_output is not None else ():
            if (result := hook(self.module, grad_input, grad_output)) is not None:
                grad_input = graph.replace_gradients(grad_input, result)
        return grad_input


class _Checkpoint(graph.Node):
    """Passes several gradients on unchanged, unless `visit` replaces them."""

    def __init__(
        self, edges: list[graph.Edge | None], visit: Callable[[Gradients], Gradients], like: Args
    ) -> None:
        super().__init__("BackwardHookFunctionBackward", edges, len(edges))
        self._visit = visit
        # As in torch, an input tensor that no gradient reaches is shown one of zeros.
        self._zeros = {
            position: functools.partial(zeros, value.shape, dtype=value.dtype)
            for position, value in enumerate(like)
            if isinstance(value, Tensor)
        }

    def backward(self, cotangents: Gradients, wanted: Sequence[bool]) -> Gradients:
        filled = list(cotangents)
        for position, make in self._zeros.items():
            filled[position] = make() if filled[position] is None else filled[position]
        return self._visit(tuple(filled))
