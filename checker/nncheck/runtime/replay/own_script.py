"""Script a module in the way that its class provides."""

from types import FrameType
from typing import Any

import torch
from torch.nn import Module

from nncheck.runtime.functions import functions_behind
from nncheck.runtime.privacy import one_line
from nncheck.runtime.replay.configuration import likeness
from nncheck.runtime.replay.jobs import Call
from nncheck.runtime.replay.targets.script import Script, forget_compilations
from nncheck.runtime.taps import Listener, Taps


def scripts_itself(module: Module) -> bool:
    return callable(getattr(type(module), "to_torchscript", None))


class OwnScript(Script):
    """Converts through the module's own `to_torchscript()`, which may prepare it first."""

    def convert(self, module: Module, first: Call | None) -> Any:
        if not scripts_itself(module):
            return super().convert(module, first)
        forget_compilations()
        modes = {path: each.training for path, each in module.named_modules(remove_duplicate=False)}
        before, scripting, taps = likeness(module), _Scripting(), Taps()
        for function in functions_behind(torch.jit.script):
            taps.attach(function, scripting)
        try:
            converted = type(module).to_torchscript(module)  # type: ignore[attr-defined]  # see above
        except Exception as error:
            if not scripting.is_unfinished(type(module)):
                self.doubt = f"its `to_torchscript()` fails in a replay ({one_line(error)})"
            raise
        finally:
            taps.detach_all()
        if not isinstance(converted, torch.jit.ScriptModule):
            self.doubt = "its `to_torchscript()` returns no scripted module"
            raise TypeError(self.doubt)
        if scripting.results.get(id(module)) is not converted or likeness(module) != before:
            self.doubt = "its `to_torchscript()` gives something other than the module as it ran"
        for path, part in converted.named_modules():
            if path in modes and hasattr(part, "training"):  # a frozen module has no mode
                part.training = modes[path]
        return converted


class _Scripting(Listener):
    """Listens to `torch.jit.script`."""

    def __init__(self) -> None:
        self.results: dict[int, object] = {}
        self._given: list[object] = []

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        self._given.append(values[0])

    def leave(self, frame: FrameType, given: object, result: object) -> None:
        self.results[id(given)] = result

    def is_unfinished(self, cls: type) -> bool:
        return any(type(each) is cls and id(each) not in self.results for each in self._given)
