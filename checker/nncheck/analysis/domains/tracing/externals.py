"""Calls whose source is not read: of Python, of torch and of numerical libraries."""

from nncheck.analysis.domains.tensors import frameworks
from nncheck.analysis.domains.tracing import builtins
from nncheck.analysis.domains.tracing.model import Flow, derived, flow_of, held_by, leaves, written
from nncheck.analysis.domains.tracing.remembering import Remembering
from nncheck.analysis.names.scopes import Class, External, Function, Site
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import LOGGER
from nncheck.analysis.python.values import (
    Arguments,
    Items,
    Member,
    Object,
    Partial,
    Table,
    Tracked,
    Value,
    known_of,
)
from nncheck.facts import library, wiring
from nncheck.facts.tracing import calls, python
from nncheck.source import tree
from nncheck.types import ANY, FLOAT, INT, TENSOR, Instance

_DISABLED, _OPAQUE = External("<disabled>"), External("<opaque>")
"""A `Partial` of one of these, with a function, is what a decorator has made of that."""
_OF_PYTHON = {name for kind in (str, list, dict, set) for name in dir(kind)}
_OF_TENSORS = frozenset(library.members(TENSOR.name)) - _OF_PYTHON - {"type", "log"}
_OF_MODULES = frozenset({"to", "cpu", "cuda", "float", "double", "half", "bfloat16", "xpu"})
_DEEPEST = 3


class Externals(Remembering):
    start: Site | None = None
    """The call that is traced."""
    not_read = (*frameworks.NOT_READ, *python.FOREIGN)

    def _arguments(
        self, node: tree.Call, first: Value, is_used: bool, source: tree.Expr | None = None
    ) -> tuple[Value, Call]:
        """A value of unknown type that is asked for a method of tensors is taken for one."""
        if source and known_of(first) is ANY and (name := tree.last_name(node.func)) in _OF_TENSORS:
            if flow_of(first).is_given:
                first = self.as_tensor(first, source)
            elif not flow_of(first).kind and name not in _OF_MODULES:
                first = Tracked(TENSOR, flow_of(first)._replace(is_sure=False))
        return super()._arguments(node, first, is_used, source)

    def _call_method(self, receiver: Value, func: tree.Attribute, call: Call) -> Value:
        if type(receiver) is Instance:
            is_logged = receiver == LOGGER and func.attr.startswith(("warning", "info"))
            self.record_call(f"{receiver.name}.{'info' if is_logged else func.attr}", call)
        elif type(receiver) is Table and func.attr == "get" and call.positional:
            self.uses_key(call.positional[0], call.node, written(call, 0))
        elif known_of(receiver) is ANY and func.attr.endswith("_hook"):
            self.record_call(f"torch.nn.Module.{func.attr}", call)
        return super()._call_method(receiver, func, call)

    def call(self, callee: Value, call: Call) -> Value:
        if type(callee) is External:
            return self.call_external(callee, call)
        if type(callee) is Member and type(module := callee.receiver) is Object:
            self.record_call(name := f"torch.nn.Module.{callee.name.rpartition('.')[2]}", call)
            if (row := calls.ON_PARAMETERS.get(name)) and _has_parameters(module):
                self.record(row, call.node)
        return super().call(callee, call)

    def call_external(self, callee: External, call: Call) -> Value:
        name = callee.name
        if model := builtins.BUILTINS.get(name):
            found = model(self, name.rpartition(".")[2], call)
        elif (found := self._about_tracing(callee, call)) is None:
            self.record_call(name, call)
            found = self._of_torch(name, call) or self._of_library(name, call)
        return super().call(callee, call) if found is None else found

    def _about_tracing(self, callee: External, call: Call) -> Value | None:
        """The calls by which code asks about the converter, or tells it something."""
        name, first = callee.name, call.get(0, "fn", None)
        if name in python.GUARDS:
            self.guards += 1
            return self.is_inside and self.target in python.GUARDS[name]
        if name in python.FAKE_TENSOR or (name == "builtins.isinstance" and _names_fake(call)):
            self.guards += 1
            return self.is_inside and self.target == "export"
        if name in python.CHECKS:
            self.vouch(first)
            return ANY
        if name in python.DISABLING:
            return Partial(_DISABLED, Arguments([first])) if first is not None else callee
        if name in python.OPAQUE or (name in python.OPAQUE_TO_COMPILE and self.target == "compile"):
            return Partial(_OPAQUE, Arguments([first])) if not isinstance(first, str) else callee
        if callee is _DISABLED and self.target == "export":
            return self.call(first, call.with_positional(*call.positional[1:]))
        if callee is _DISABLED and call.site != self.start:
            self.record(python.DISABLED, call.node)
        return self.unfollowed(ANY, call) if callee is _DISABLED or callee is _OPAQUE else None

    def _of_torch(self, name: str, call: Call) -> Value | None:
        """Those of its functions that test a condition, or call the user's code."""
        match name, call.positional:
            case "torch._assert", [condition, *_] if held_by(condition) != "size":
                self.use("check", condition, call.node)
                return ANY
            case "torch.cond", [_, one, other, operands]:
                given = Call([*self.items(operands, call.node).values], site=call.site)
                return self.domain.any_of(
                    call.node, [self.call(one, given), self.call(other, given)]
                )
            case "torch.autograd.Function.apply", [Class() as cls, *inputs]:
                return self._apply(cls, call.with_positional(*inputs))
        return None

    def _apply(self, cls: Class, call: Call) -> Value:
        given = [ANY] * (cls.member("setup_context") is None) + call.positional
        result = self.call(self.value_of(cls.member("forward")), call.with_positional(*given))
        if self.target == "compile" and isinstance(backward := cls.member("backward"), Function):
            self.doubts += 1  # it is traced if an input requires grad
            self.call(backward, Call([ANY, Tracked(TENSOR, derived(given))], {}, False, call.site))
            self.doubts -= 1
        return result or ANY

    def _of_library(self, name: str, call: Call) -> Value | None:
        package, row = name.partition(".")[0], calls.CALLS.get(name)
        if name in python.DRAWS and self.is_heard and self.target == "compile":
            return Tracked(FLOAT if name.endswith("uniform") else INT, Flow("drawn", call.site))
        if row and row.topic == "clock" and self.target == "export":
            return Tracked(FLOAT, Flow("clock", call.site))
        if package == "numpy":
            return builtins.of_numpy(self, name, call)
        if package in python.FOREIGN:
            for leaf in leaves(call.values):
                self.use("library", leaf, call.node)
            return Tracked(ANY, Flow("array", call.site, is_sure=False, is_constant=True))
        wrapper = frameworks.FUNCTIONS.get(name)
        return wrapper(self, call) if wrapper and not name.endswith("DataLoader") else None


def _names_fake(call: Call) -> bool:
    classes = call.get(1, "")
    listed = classes.values if type(classes) is Items else [classes]
    return any(type(each) is External and each.name in python.FAKE_TENSOR for each in listed)


def _has_parameters(value: Value, depth: int = 0) -> bool:
    if type(value) is not Object or depth > _DEEPEST:
        return flow_of(value).role == "parameter"
    name, held = value.cls.name, value.state.attributes.values()
    is_weighted = wiring.may_have_weights(name) and wiring.weights_flag(name) is None
    return is_weighted or any(_has_parameters(each, depth + 1) for each in held)
