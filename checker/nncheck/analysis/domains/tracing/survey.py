"""Choose what a file holds to a target, trace it, and settle how certain each event is."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from nncheck.analysis.domains.tensors.roots import is_model
from nncheck.analysis.domains.tracing.axes import dynamic_sizes
from nncheck.analysis.domains.tracing.calling import entry_of
from nncheck.analysis.domains.tracing.inputs import any_inputs
from nncheck.analysis.domains.tracing.machine import Converted, Tracer
from nncheck.analysis.domains.tracing.model import Event
from nncheck.analysis.domains.tracing.remembering import Memo
from nncheck.analysis.domains.wiring.signs import named_classes
from nncheck.analysis.domains.wiring.stores import constructors
from nncheck.analysis.index.contents import index
from nncheck.analysis.index.mentions import converting_scopes
from nncheck.analysis.names.annotations import class_of, declared
from nncheck.analysis.names.scopes import Class, Function, Module, Scope, Site
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.instances import default_layers
from nncheck.analysis.python.paths import Frame
from nncheck.analysis.python.running import StoppedError
from nncheck.analysis.python.values import Arguments, Partial, Value
from nncheck.facts.tracing.rows import Target
from nncheck.source import tree
from nncheck.types import BOOL

_MOST_HELPERS = 40
Events = dict[Hashable, Event]


@dataclass
class Survey:
    """`held` counts the modules and functions that were traced. The `unfinished` took too long."""

    world: World
    home: Module
    target: Target
    holds_all: bool
    is_left_out: Callable[[Class], bool]
    events: Events = field(default_factory=dict)
    unfinished: list[Site] = field(default_factory=list)
    held: int = 0
    _memos: dict[Hashable, Memo] = field(default_factory=dict)
    _asked: set[tree.Node | None] = field(default_factory=set)

    def run(self, classes: Sequence[Class], functions: Sequence[Function]) -> None:
        """What a program builds comes first, as it shows which settings are meant."""
        scopes: list[Scope] = [self.home, *functions]
        programs = converting_scopes(scopes, self.target, self.holds_all)
        if self.holds_all and _builds_model(self.home, set()):
            programs.add(self.home)
        entered, traced = set[Scope](), set[Class]()
        for scope in sorted(programs, key=lambda each: (each is not self.home, scopes.index(each))):
            if scope not in entered and isinstance(scope, Module | Function):
                machine = self._of_program(scope)
                entered, traced = entered | machine.entered, traced | machine.classes
        inner = {
            held for cls in classes if self.holds_all for held in named_classes(constructors(cls))
        }
        for cls in classes if self.holds_all else ():
            if cls not in traced and cls.functions and entry_of(cls):
                self._of_class(cls, is_inner=cls in inner)

    def _machine(self) -> Tracer:
        machine = Tracer(self.world, self.target, self.home, self.holds_all)
        machine.frame, machine.is_left_out = Frame(self.home, {}), self.is_left_out
        return machine

    def _of_program(self, scope: Module | Function) -> Tracer:
        machine = self._machine()
        machine.is_whole = True
        site = Site(scope.parent, scope.node) if isinstance(scope, Function) else _start(scope)
        try:
            if isinstance(scope, Function):
                _call(machine, scope, site)
            else:
                machine.run_body(scope, scope.body, machine.script)
            for callee, how in list(machine.converted.items()):
                self._beyond_calls(machine, callee, how, site)
        except StoppedError:
            self.unfinished.append(site)
            machine.classes.clear()
        machine.heap.undo()
        self.held += len(machine.converted)
        self._add(self._without_fixed_sizes(machine.events.values(), scope, machine))
        return machine

    def _beyond_calls(self, machine: Tracer, callee: Value, how: Converted, site: Site) -> None:
        """Other callers may give it other arguments, and use it in eval mode."""
        if how.is_exported:
            return
        machine.steps = 0
        if not how.modes:
            machine.trace(callee, None, site)
        for mode in dict.fromkeys([*how.modes, False]):
            machine.trace(callee, how.call, site, mode, has_options=True)

    def _of_class(self, cls: Class, is_inner: bool) -> None:
        """An event is sure if the defaults lead to it. For export, the default mode is eval."""
        self.held += 1
        machine = self._instance(cls, BOOL, is_inner, has_options=True)
        events = machine.events
        if events and self.target == "export" and machine.has_read_mode:
            in_eval = self._instance(cls, False, is_inner, has_options=True).events
            events = {k: e for k, e in events.items() if e.outcome == "refused"}
            for event in events.values():
                event.is_in_training = True
            events |= in_eval
        news = (e for k, e in events.items() if not (k in self.events and self.events[k].is_sure))
        is_open = any(e.outcome == "refused" and not e.is_in_training for e in news)
        if is_open or machine.has_met_library:
            by_default = self._instance(cls, self.target == "compile", is_inner, has_options=False)
            events |= {key: event for key, event in by_default.events.items() if event.is_sure}
        self._add(self._without_fixed_sizes(events.values(), cls, machine))

    def _instance(self, cls: Class, mode: Value, is_inner: bool, has_options: bool) -> Tracer:
        """Trace one that is built with any arguments, or else with its defaults."""
        machine, site = self._machine(), Site(cls.parent, cls.node)
        machine.is_any_time, machine.is_inner = has_options, is_inner
        machine.memos, machine.is_only_sure = self._memos, not has_options
        given = (
            Arguments([], default_layers(machine, cls), exact=False) if has_options else Arguments()
        )
        try:
            machine.trace(machine.new(cls, given, site), None, site, mode, has_options=has_options)
        except StoppedError:
            self.unfinished.append(site)
        machine.heap.undo()
        return machine

    def _without_fixed_sizes(
        self, events: Iterable[Event], root: Class | Function | Module, machine: Tracer
    ) -> Iterator[Event]:
        """Where nothing tells, only the first axis of an input is taken to be dynamic."""
        sized = [e for e in events if e.held == "size" and e.key not in self.events]
        if isinstance(root, Class):  # a helper is asked about once, for its first caller
            sized = [e for e in sized if e.subject not in self._asked or e.flow.is_batched]
            self._asked.update(event.subject for event in sized)
        yield from (event for event in events if event.held != "size")
        known = dynamic_sizes(self.world, root, sized) if sized else {}
        exports = [how for how in machine.converted.values() if how.is_exported]
        is_static = bool(exports) and not any(how.is_dynamic for how in exports)
        for cls in machine.classes if not isinstance(root, Class) and not exports else ():
            rest = [e for e in sized if e.subject not in known and _is_within(e, cls)]
            known = (dynamic_sizes(self.world, cls, rest) if rest else {}) | known
        for event in sized if not is_static else ():
            if known.get(event.subject, event.flow.is_batched):
                yield event

    def _add(self, events: Iterable[Event]) -> None:
        for event in events:
            old = self.events.setdefault(event.key, event)
            if (event.is_sure, not event.is_in_training) > (old.is_sure, not old.is_in_training):
                self.events[event.key] = event


def _start(module: Module) -> Site:
    return Site(module, tree.Node(0, 0))


def _is_within(event: Event, cls: Class) -> bool:
    scopes = (site.scope for site in (event.site, *reversed(event.calls)))
    owners = (scope.owner for scope in scopes if isinstance(scope, Function) and scope.owner)
    return next(owners, None) in cls.mro


def _call(machine: Tracer, function: Function, site: Site) -> None:
    """With any arguments. One that is declared to be a model is built with its defaults."""
    owner = function.owner if function.has_receiver else None
    made = machine.new(owner, Arguments(), site) if owner else None
    if made and function.name == "__init__":
        made.state  # noqa: B018 - builds it
        return
    call = any_inputs(function, owner is not None, site, has_options=False)
    for position, parameter in enumerate(function.node.parameters[owner is not None :]):
        cls = class_of(declared(function.parent, parameter.annotation))
        if cls and cls.is_module and position < len(call.positional):
            call.positional[position] = machine.new(cls, Arguments(), site)
    machine.call(Partial(function, Arguments([made])) if made else function, call)


def _builds_model(scope: Scope, seen: set[Scope]) -> bool:
    """Whether its own code, or that of a function which it calls, names a module class."""
    seen.add(scope)
    for symbol in (scope.resolve(call.func) for call in index(scope).outer_calls):
        if is_model(symbol):
            return True
        if isinstance(symbol, Function) and symbol not in seen and len(seen) < _MOST_HELPERS:
            is_installed = symbol.module.project.is_installed(symbol.module)
            if not is_installed and _builds_model(symbol, seen):
                return True
    return False
