"""Trace the calls that a program makes or hands to a converter, or that stand for any."""

from dataclasses import dataclass, field

from nncheck.analysis.domains.tracing import outputs
from nncheck.analysis.domains.tracing.calling import Calling, entry_of, is_layer
from nncheck.analysis.domains.tracing.domain import Tracing
from nncheck.analysis.domains.tracing.inputs import any_inputs, as_inputs
from nncheck.analysis.domains.tracing.model import Flow, is_traced
from nncheck.analysis.index.contents import index
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope, Site, Variable
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.summaries import is_module_method
from nncheck.analysis.python.values import (
    Arguments,
    Closure,
    Items,
    Object,
    Partial,
    Table,
    Value,
    options,
)
from nncheck.facts.floors import release
from nncheck.facts.tracing import calls, python
from nncheck.facts.tracing.rows import Target
from nncheck.source import tree
from nncheck.types import ANY, BOOL, TENSOR

_COMPILED, _WHOLE = External("<compiled>"), External("<compiled whole>")


@dataclass(slots=True)
class Converted:
    """A module or a function that a program calls or converts, and how."""

    is_whole_graph: bool = False
    is_exported: bool = False
    """Then the example is all that counts."""
    is_dynamic: bool = False
    call: Call | None = None
    """The first."""
    modes: list[Value] = field(default_factory=list)
    """What `training` was in its calls so far."""


class Tracer(Calling):
    """If it `holds_all`, every call of a module is traced, and else only what is converted."""

    is_inner = False
    """Whether the module is part of another, so that export need not return its result."""

    def __init__(self, world: World, target: Target, home: Module, holds_all: bool) -> None:
        super().__init__(world, target, home)
        self.domain, self.holds_all = Tracing(self), holds_all
        self.script: dict[str, Value] = {"__name__": "__main__"}
        """The globals of the file, if it is its body that runs."""
        self.converted: dict[Value, Converted] = {}
        self.mode: Value = BOOL
        self.has_read_mode = False
        self._modes: dict[Object, Value] = {}
        self._outermost: Scope | None = None
        self._captures = any(
            home.external_name(target) in python.CAPTURES for target in index(home).targets
        )

    def _Name(self, node: tree.Name) -> Value:
        if node.id in self.script and node.id not in self.home.rebound:
            symbol = self.frame.scope.lookup(node.id)
            if isinstance(symbol, Variable) and symbol.scope is self.home:
                return self.script[node.id]
        return super()._Name(node)

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        if name == "training" and is_layer(owner):
            self.has_read_mode = True
            return self._modes.get(owner, self.mode) if self.is_inside else BOOL
        value = super().attribute(owner, name, node)
        row = calls.LAYERS.get(owner.cls.name) if type(owner) is Object else None
        if row and row.topic == "recurrent" and isinstance(owner, Object):
            self.record(row, node, Flow(source=owner.site))  # any use of one is refused
        return value

    def _call_method(self, receiver: Value, func: tree.Attribute, call: Call) -> Value:
        if is_layer(receiver) and not self.is_inside:
            if func.attr in ("eval", "train"):
                self._modes[receiver] = func.attr == "train" and call.get(0, "mode", True)
                return receiver
            if func.attr == "compile":
                return self._compile(call.with_positional(receiver)) and None
            if func.attr == "forward" and not self.building:
                return self.call_module(receiver, call)
        return super()._call_method(receiver, func, call)

    def call_external(self, callee: External, call: Call) -> Value:
        name = callee.name
        if name == python.COMPILE:
            return self._compile(call)
        if callee is _COMPILED or callee is _WHOLE:
            return self._call_converted(
                call.positional[0], call.with_positional(*call.positional[1:])
            )
        if name.startswith("torch.distributions.") and name.endswith(python.VALIDATION_SWITCH):
            self.validates = call.get(0, "value") is True
        if name in python.EXPORTS or name == python.ONNX_EXPORT:
            is_exported = name != python.ONNX_EXPORT or self._takes_export(call)
            if is_exported and self.target == "export" and not (self.muted or self.caught):
                self._export(call, name == python.ONNX_EXPORT)
            return ANY
        return super().call_external(callee, call)

    def _takes_export(self, call: Call) -> bool:
        version = self.home.project.installed_torch() if "dynamo" not in call.named else None
        is_new = version is not None and release(version) >= python.ONNX_BY_DEFAULT
        return call.named.get("dynamo", is_new and call.exact) is True

    def _compile(self, call: Call) -> Value:
        if (model := call.get(0, "model", None)) is None:
            return Partial(External(python.COMPILE), Arguments([], call.named))
        is_whole = call.named.get("fullgraph") is True
        is_held = self.target == "compile" and (is_whole or self.holds_all)
        if not is_held or call.named.get("disable", False) is not False or self.caught:
            return model
        for each in options(model):
            self.converted.setdefault(each, Converted()).is_whole_graph |= is_whole
        marked = Partial(_WHOLE if is_whole else _COMPILED, Arguments([model]))
        return model if type(model) is Object else marked

    def _export(self, call: Call, is_onnx: bool) -> None:
        """Where export fails, ONNX tries other ways, which may pass."""
        example, named = call.get(1, "args"), call.get(9 if is_onnx else 2, "kwargs", None)
        example = Items("tuple", [example]) if is_traced(example) else example
        given = None
        if type(example) is Items and example.exact and (named is None or type(named) is Table):
            entries = {str(key): value for key, value in named.entries.items()} if named else {}
            given = Call([*example.values], entries, True, call.site)
        for model in options(call.get(0, "mod", call.named.get("model", ANY))):
            if is_layer(model):
                how = self.converted.setdefault(model, Converted())
                how.is_exported = True
                shapes = (call.named.get(name) for name in ("dynamic_shapes", "dynamic_axes"))
                how.is_dynamic |= any(each is not None for each in shapes) or not call.exact
                self.trace(model, given, call.site, is_sure=not is_onnx)

    def call_module(self, module: Object, call: Call) -> Value:
        if self.is_tracing or self.building:
            return super().call_module(module, call)
        if self.holds_all:
            self.converted.setdefault(module, Converted())
        is_held = module in self.converted and not self.converted[module].is_exported
        return self._call_converted(module, call) if is_held else ANY

    def _call_converted(self, callee: Value, call: Call) -> Value:
        if self.is_tracing or self.building:
            return self.call(callee, call)
        if not self.muted:
            self.trace(callee, call if call.exact else None, call.site)
        return ANY

    def trace(
        self,
        callee: Value,
        call: Call | None,
        site: Site,
        mode: Value = None,
        *,
        has_options: bool = False,
        is_sure: bool = True,
    ) -> None:
        """One call under the converter. Without a `call`, with any arguments.

        If it `has_options`, the optional ones that are left out may be anything too.
        """
        how = self.converted.get(callee, Converted())
        function, skipped = _function_of(callee)
        how.call = how.call or call
        if call is not None:
            call = as_inputs(function, skipped, call, has_options)
        elif function is not None:
            call = any_inputs(function, skipped, site, has_options)
        else:
            call = as_inputs(None, 0, Call([TENSOR], site=site), has_options)
        receiver = callee.arguments.get(0, "") if type(callee) is Partial else callee
        own = self._modes.get(receiver, True) if type(receiver) is Object else True
        self.mode = own if mode is None else mode
        how.modes.append(self.mode)
        modes, before, results = self._modes, self.snapshot(), list[Value]()
        self._modes = {made: each for made, each in modes.items() if made is not receiver}
        self.start = site
        self.vouched, self._refused, self._results = {}, {}, {}
        self.allows_splits = not (how.is_whole_graph or self._captures)
        is_inner = is_module_method(site.scope) and not how.is_exported
        self.is_tracing, self._outermost = True, None if is_inner or self.is_inner else function
        with self.afresh(), self.one_call(results):
            self.doubts += has_options or not is_sure
            if type(callee) is Object and function is not None:
                results.append(self.call_forward(callee, call))
            else:
                results.append(self.call(callee, call))
        self.restore(before)
        self.is_tracing, self._modes = False, modes

    def _return(self, value: Value, node: tree.Node) -> Value:
        is_outermost = self.frame.scope is self._outermost and self.stack.count(self.stack[-1]) == 1
        is_judged = is_outermost and self.target == "export"
        if name := is_judged and outputs.unflattenable(value, self.home):
            self.record(python.OBJECT_RESULT, node, Flow(is_sure=self.is_whole), name)
        return super()._return(value, node)


def _function_of(callee: Value) -> tuple[Function | None, int]:
    """The function that a call runs, and how many of its parameters are bound."""
    match callee:
        case Object(cls=Class() as cls) if entry := entry_of(cls):
            return entry, 1
        case Function():
            return callee, 0
        case Closure(scope=scope, node=tree.FunctionDef() as node):
            inner = scope.define(node)
            return (inner if isinstance(inner, Function) else None), 0
        case Partial():
            function, skipped = _function_of(callee.callee)
            return function, skipped + len(callee.arguments.positional)
    return None, 0
