"""What to do at a call of a function whose source is known: follow it, or go by its annotation.

The third policy, to summarise it, is in `summaries.py`.
"""

from typing import Protocol

from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, External, Function
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.interpreter import Interpreter
from nncheck.analysis.python.values import Arguments, Items, Object, Table, Tracked, Value
from nncheck.types import ANY, BOOL, TENSOR

_TRANSPARENT = ("builtins.", "torch.", "abc.", "typing.", "functools.lru_cache", "functools.cache")


class Following(Interpreter):
    def call_function(self, callee: Function, call: Call) -> Value:
        if callee.is_generator or not (call.is_used or self._may_matter(callee, call)):
            return ANY
        promised = declared(callee.parent, callee.node.returns)
        if promised == TENSOR and not any(isinstance(v, Object | Tracked) for v in call.values):
            return promised
        guesses, result = self.guesses, self.run(callee, callee.node, call, {})
        if self.guesses > guesses and isinstance(result, Items) and not result.values:
            self.disturb(result)  # it may only be the guess that left it empty
        is_guessed_flag = promised == BOOL and (result is BOOL or self.guesses > guesses)
        return self.sample(promised) if result is ANY or is_guessed_flag else result

    def _may_matter(self, callee: Function, call: Call) -> bool:
        if self.observer.follows_every_call and callee.module is call.site.scope.module:
            return True
        return any(isinstance(value, Object | Items | Table | Tracked) for value in call.values)


class Generalities(World, Protocol):
    def believes(self, function: Function) -> bool: ...
    def result_of(self, function: Function, cls: Class | None, given: Arguments) -> Value: ...
    def summarise(self, made: Object) -> None: ...


class Believing(Following):
    """An annotation is believed, since it is checked where it stands. A module that is built
    stands for any instance of its class. Only a constructor's helpers are followed for effects.
    """

    world: Generalities

    def call_function(self, callee: Function, call: Call) -> Value:
        if not call.is_used:
            return super().call_function(callee, call) if self.building else ANY
        is_plain = all(name.startswith(_TRANSPARENT) for name in callee.decorators)
        if callee.overloads or callee.is_generator or not is_plain:
            return ANY
        if callee.node.returns is not None:
            promised = declared(callee.parent, callee.node.returns)
            return promised if self.world.believes(callee) else ANY
        receiver = call.get(0, "self")
        if isinstance(receiver, Object) and isinstance(receiver.cls, Class) and receiver.is_summary:
            return self.world.result_of(callee, receiver.cls, call)
        if not callee.has_receiver and not self.building:
            return self.world.result_of(callee, None, call)
        with self.unobserved():
            return self.run(callee, callee.node, call, {})

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        made = self.new(cls, call, call.site)
        if isinstance(cls, Class) and cls.is_module:
            made.construct, made.is_summary = self.world.summarise, True
        return made
