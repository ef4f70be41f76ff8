"""One call of a module that has hooks."""

import warnings
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from nnref.nn._backward_hooks import Args, FullHooks, attach_regular

# A module may take any values, and each kind of hook has its own signature.
Kwargs: TypeAlias = dict[str, Any]
Hooks: TypeAlias = OrderedDict[int, Callable[..., Any]]


class Tables(NamedTuple):
    """The hooks of one module, or those of all modules."""

    forward_pre: Hooks
    forward_pre_with_kwargs: OrderedDict[int, bool]
    forward: Hooks
    forward_with_kwargs: OrderedDict[int, bool]
    forward_always_called: OrderedDict[int, bool]
    backward_pre: Hooks
    backward: Hooks
    backward_is_full: bool | None


class Call:
    """Runs hooks in the order of `owners`. A hook may add and remove hooks while it runs."""

    def __init__(self, module: object, owners: list[Tables], args: Args, kwargs: Kwargs) -> None:
        self.module, self.owners, self.args, self.kwargs = module, owners, args, kwargs
        self.output: object = None
        # An unpickled hook may have the id of a global one, so the owner is part of the key.
        self.started: set[tuple[int, int]] = set()

    def run(self, forward: Callable[..., object]) -> object:
        try:
            return self._run(forward)
        except Exception:
            self._run_owed_hooks()
            raise

    def _run(self, forward: Callable[..., object]) -> object:
        before = [hook for owner in self.owners for hook in owner.backward_pre.values()]
        full = FullHooks(self.module, before, self._backward_hooks(full=True))
        regular = self._backward_hooks(full=False)
        for entry in [(o, *item) for o in self.owners for item in o.forward_pre.items()]:
            self._run_pre_hook(*entry)
        self.args = full.watch_inputs(self.args)
        self.output = forward(*self.args, **self.kwargs)
        for entry in self._forward_hooks():
            self._run_hook(*entry)
        self.output = full.watch_output(self.output)
        if regular:
            attach_regular(self.module, regular, self.args, self.output)
        return self.output

    def _backward_hooks(self, *, full: bool) -> list[Callable[..., Any]]:
        owners = [owner for owner in self.owners if owner.backward_is_full is full]
        return [hook for owner in owners for hook in owner.backward.values()]

    def _forward_hooks(self) -> list[tuple[Tables, int, Callable[..., Any]]]:
        return [(owner, *item) for owner in self.owners for item in owner.forward.items()]

    def _run_owed_hooks(self) -> None:
        """After a failure. That failure is the one to raise, so a further one only warns."""
        for owner, key, hook in self._forward_hooks():
            if key in owner.forward_always_called and (id(owner), key) not in self.started:
                try:
                    self._run_hook(owner, key, hook)
                except Exception as error:
                    warnings.warn(f"an always_call hook also failed: {error!r}", stacklevel=2)

    def _run_pre_hook(self, owner: Tables, key: int, hook: Callable[..., Any]) -> None:
        if key not in owner.forward_pre_with_kwargs:
            if (result := hook(self.module, self.args)) is not None:
                self.args = result if isinstance(result, tuple) else (result,)
        elif (result := hook(self.module, self.args, self.kwargs)) is not None:
            if not (isinstance(result, tuple) and len(result) == 2):
                raise RuntimeError("a pre-hook with kwargs must return None or (args, kwargs)")
            self.args, self.kwargs = result

    def _run_hook(self, owner: Tables, key: int, hook: Callable[..., object]) -> None:
        self.started.add((id(owner), key))
        extra = (self.kwargs,) if key in owner.forward_with_kwargs else ()
        if (result := hook(self.module, self.args, *extra, self.output)) is not None:
            self.output = result
