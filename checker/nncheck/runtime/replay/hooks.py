"""Find the hook behind an error of torch's, which names the module that holds it."""

import re
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType

from torch.nn import Module

from nncheck.runtime.functions import functions_behind
from nncheck.runtime.journal import Place
from nncheck.runtime.replay.jobs import Job
from nncheck.runtime.scope import Scope, absolute

_KINDS = {"_forward_pre_hooks": "forward pre-hook", "_forward_hooks": "forward hook"}
_READS_HOOKS, _COMPILES_HOOKS = "get_hook_stubs", "create_hooks_from_stubs"


@dataclass(frozen=True, slots=True)
class Hook:
    """`path` leads to the module that holds it. `site` is the line that attached it."""

    kind: str
    value: object
    path: str
    site: Place | None

    @property
    def functions(self) -> list[FunctionType]:
        called = type(self.value).__call__ if callable(self.value) else None
        return [*functions_behind(self.value)] or [*functions_behind(called)]

    @property
    def title(self) -> str:
        """As in "The ... of `Linear`"."""
        if self.is_lambda:
            return self.kind
        value = self.value.func if isinstance(self.value, partial) else self.value
        return f"{self.kind} `{getattr(value, '__name__', type(value).__name__)}`"

    @property
    def is_lambda(self) -> bool:
        return [function.__code__.co_name for function in self.functions[:1]] == ["<lambda>"]

    @property
    def odd_form(self) -> str | None:
        """What it is, unless it is a plain function."""
        if isinstance(self.value, FunctionType):
            return "a lambda" if self.is_lambda else None
        if isinstance(self.value, MethodType):
            return "a bound method"
        return "a `partial`" if isinstance(self.value, partial) else "a callable object"

    def place(self, scope: Scope) -> Place | None:
        """A function's own line. Any other hook takes its form where it is attached."""
        for function in filter(scope.has_function, self.functions):
            if isinstance(self.value, FunctionType) or not self.site:
                path, line = (
                    absolute(function.__code__.co_filename),
                    function.__code__.co_firstlineno,
                )
                return Place(path, line, "statement" if self.is_lambda else "definition")
        return self.site

    def spans(self, place: Place) -> bool:
        for code in (function.__code__ for function in self.functions):
            last = max(line or 0 for *_, line in code.co_lines())
            if absolute(code.co_filename) == place.path and (
                code.co_firstlineno <= place.line <= last
            ):
                return True
        return False


def failed_hook(
    error: Exception, root: Module, path: str, named: Sequence[Place], job: Job
) -> Hook | None:
    """`path` leads to the module that torch was at, and `named` are the lines in its message."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    hooks = sorted(_hooks(root, job), key=lambda hook: hook.path != path)
    held = [hook for hook in hooks if hook.path == path]
    for frame in reversed(frames):
        if frame.f_code.co_name == _READS_HOOKS:  # its latest loop is the one that failed
            latest = (
                h for at in reversed([*frame.f_locals.values()]) for h in held if h.value is at
            )
            return next(latest, None)
        if frame.f_code.co_name == _COMPILES_HOOKS:
            quoted = re.findall(r"[Hh]ook '(\w+)'", str(error))[:1]
            by_name = [hook for hook in held if getattr(hook.value, "__name__", None) in quoted]
            by_line = [hook for hook in held if any(map(hook.spans, named))]
            return next(iter(by_name or by_line or held[: len(held) == 1]), None)
        if frame.f_code.co_name == "_call_impl":
            break  # a hook further out only called the module that failed
        for hook in hooks:
            if any(function.__code__ is frame.f_code for function in hook.functions):
                return hook
    return None


def _hooks(root: Module, job: Job) -> Iterator[Hook]:
    for path, module in root.named_modules():
        for table, kind in _KINDS.items():
            for key, value in vars(module).get(table, {}).items():
                yield Hook(kind, value, path, job.hook_sites.get(key))
