"""Look over each model once: at its first call, when it is whole, or else when the program ends."""

import sys
from collections.abc import Iterable
from types import FrameType
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from torch.nn import Module, Parameter

from nncheck.runtime.census import receiver_of, tree
from nncheck.runtime.class_code import ClassCode
from nncheck.runtime.files import class_place
from nncheck.runtime.journal import Journal, Skip
from nncheck.runtime.privacy import one_line, shown_class
from nncheck.runtime.quiet import no_warnings
from nncheck.runtime.scope import Scope, stack_from
from nncheck.runtime.taps import OnEntry, Taps
from nncheck.runtime.torch_state import unnoticed
from nncheck.runtime.wiring.registry import Registry
from nncheck.runtime.wiring.rules import Attribute, fault_of, suspects


class Inspector:
    def __init__(self, scope: Scope, journal: Journal) -> None:
        self._scope = scope
        self._journal = journal
        self._taps = Taps()
        self._waiting: WeakValueDictionary[int, Module] = WeakValueDictionary()
        self._foreign: WeakSet[type] = WeakSet()
        self._settled: WeakKeyDictionary[type, set[str]] = WeakKeyDictionary()
        """For each of the user's classes, the attributes that need no second look."""

    def start(self) -> None:
        self._taps.attach(vars(Module)["__init__"], OnEntry(self._on_build))

    def expect(self, module: Module) -> None:
        if self._is_users(type(module)):
            self._waiting[id(module)] = module

    def on_call(self, module: object) -> None:
        """A call from a constructor comes too early: that may yet register or freeze a layer."""
        waiting = self._waiting.get(id(module))
        if waiting is not None and not _is_building(stack_from(sys._getframe())):
            self._inspect(waiting)

    def finish(self, crashed_frames: Iterable[FrameType]) -> None:
        self._taps.detach_all()
        if not _is_building(crashed_frames):
            for module in list(self._waiting.values()):
                if id(module) in self._waiting:
                    self._inspect(module)
        self._waiting.clear()

    def _on_build(self, frame: FrameType, values: tuple[object, ...]) -> None:
        if isinstance(values[0], Module):
            self.expect(values[0])

    def _is_users(self, cls: type) -> bool:
        if cls not in self._foreign and cls not in self._settled:
            if any(map(self._scope.has_class, cls.__mro__)):
                self._settled[cls] = set()
            else:
                self._foreign.add(cls)
        return cls in self._settled

    def _inspect(self, model: Module) -> None:
        try:
            modules = tree(model)
            for identity in modules:
                self._waiting.pop(identity, None)
            own = [each for each in modules.values() if self._is_users(type(each))]
            found = [(each, n) for each in own for n in suspects(each, self._settled[type(each)])]
            if found and any(map(_has_stand_ins, modules.values())):
                self.expect(model)
            elif found:
                with no_warnings(), unnoticed():
                    self._judge(found, Registry(model))
        except Exception as error:
            subject = f"what `{shown_class(type(model))}` registers"
            reason = f"observing it failed ({one_line(error)})"
            self._journal.write(Skip(class_place(type(model)), subject, reason))

    def _judge(self, found: list[tuple[Module, str]], registry: Registry) -> None:
        codes: dict[type, ClassCode] = {}
        for module, name in found:
            cls = type(module)
            if name not in self._settled[cls]:
                self._settled[cls].add(name)
                code = codes[cls] = codes.get(cls) or ClassCode(cls, self._scope)
                if fault := fault_of(Attribute(module, name, code), registry):
                    self._journal.write(fault)


def _is_building(frames: Iterable[FrameType]) -> bool:
    constructors = (frame for frame in frames if frame.f_code.co_name == "__init__")
    return any(receiver_of(frame) is not None for frame in constructors)


def _has_stand_ins(module: Module) -> bool:
    """As during `functional_call`, when the real parameters are registered nowhere."""
    weights = vars(module).get("_parameters", {}).values()
    return not all(each is None or isinstance(each, Parameter) for each in weights)
