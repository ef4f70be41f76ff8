"""Find the module classes and hooks in scope, and put probes on them."""

import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from functools import partial
from itertools import chain
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any
from weakref import WeakSet

from nncheck.facts.runtime import GLOBAL_HOOK_REGISTRARS, HOOK_REGISTRARS, HOOK_TABLES
from nncheck.runtime.annotations.declared import declaration_of
from nncheck.runtime.annotations.loading import Loader
from nncheck.runtime.annotations.namespace import Namespace, enclosing_types
from nncheck.runtime.attributes import AttributeProbe, Attributes
from nncheck.runtime.call_log import CallLog
from nncheck.runtime.changes import changes
from nncheck.runtime.files import NoSource, class_place
from nncheck.runtime.fingerprint import class_of
from nncheck.runtime.functions import functions_behind, parameter_defaults
from nncheck.runtime.journal import CLASSES, INCLUDED, Journal, Place, Skip, Tally
from nncheck.runtime.marks import Mark
from nncheck.runtime.probe import Probe
from nncheck.runtime.scope import Scope, absolute, home_of, own_annotations, subclasses
from nncheck.runtime.size_log import SizeLog
from nncheck.runtime.splice import HUB, all_code, is_generator
from nncheck.runtime.taps import Listener, OnEntry, Taps, hub, original_code
from nncheck.runtime.witness import MOST_SIGNATURES, Witness
from nncheck.runtime.writes import WriteWatch

_WRITES_ANY_ATTRIBUTE = {"register_buffer", "register_parameter", "add_module", "setattr"}


class Observer:
    """`on_method` is told of each method in scope, so that others can listen to it too.

    `on_call` is told of a module before its first `forward`, and before a few later ones.
    """

    def __init__(
        self,
        scope: Scope,
        journal: Journal,
        loader: Loader,
        on_method: Callable[[str, FunctionType], None],
        on_call: Callable[[object], None],
        *,
        records_calls: bool,
        records_sizes: bool = False,
    ) -> None:
        self._log = SizeLog if records_sizes else CallLog
        self._scope = scope
        self._journal = journal
        self._on_method = on_method
        self._on_call = on_call
        self._witness = Witness(
            scope, journal, loader, self._check_record, records_calls=records_calls
        )
        self._local_types: dict[type, dict[str, object]] = {}
        self._attributes = Attributes(self._witness, self._local_types)
        self._taps = Taps()
        self._undo = ExitStack()
        self._tapped: WeakSet[FunctionType] = WeakSet()
        self._methods: list[FunctionType] = []  # cloudpickle may replace them by their copies
        self._probes: dict[type | None, list[Probe]] = {}
        self._hook_probes: dict[CodeType, tuple[object, Probe]] = {}
        self._in_use: WeakSet[type] = WeakSet()
        self._record_probes: dict[type, tuple[AttributeProbe, ...]] = {}
        self._open_records: set[int] = set()
        self._write_watches: dict[type, list[WriteWatch]] = {}
        self._blamed_writes: dict[int, Mark] = {}

    def watch_framework(self, framework: ModuleType) -> None:
        """Observe all module classes of torch or nnref that exist now or are defined later."""
        base = framework.nn.Module
        for cls in subclasses(base):
            self._scan(cls)
        self._watch_subclassing(base)
        hub.for_strangers = (OnEntry(self._on_stranger),)
        self._undo.callback(setattr, hub, "for_strangers", ())
        for change in (base.__init__, base.train):
            self._tap(change, OnEntry(lambda _, values: self._renew(type(values[0]))))
        beside = vars(sys.modules[base.__init__.__module__])
        registrars = [getattr(base, name, None) for name in HOOK_REGISTRARS]
        for registrar in (*registrars, *map(beside.get, GLOBAL_HOOK_REGISTRARS)):
            for function in functions_behind(registrar):
                self._tap(function, OnEntry(self._watch_hook_among))

    def watch_changes(self, framework: ModuleType) -> None:
        changes.watch(framework, self._taps)
        self._undo.callback(changes.stop)

    def watch_instance(self, module: Any) -> None:  # Any: torch's or nnref's Module
        """Observe one module that is already built, with its submodules and hooks."""
        for each in module.modules():
            self._renew(type(each))
            for attribute in self._attributes.of(type(each)):
                attribute.check(each)
            for table in HOOK_TABLES:
                for hook in vars(each).get(table, {}).values():
                    self._watch_hook(hook)

    def suspend(self) -> Callable[[], None]:
        """The result has methods observed again, also after `finish`. That is then due again."""
        return self._taps.suspend()

    def finish(self, crashed_frames: Collection[FrameType]) -> None:
        """Stop observing, and judge what had to wait."""
        self._undo.close()
        self._taps.detach_all()
        probes, attributes = list(chain(*self._probes.values())), self._attributes.all()
        declared = chain(*(probe.annotations_in_use() for probe in probes))
        self._witness.loader.complete([*declared, *(each.resolved for each in attributes)])
        for probe in probes:
            probe.finish(crashed_frames)
        for attribute in attributes:
            attribute.finish()

    def _on_stranger(self, frame: FrameType, _: object) -> None:
        code = frame.f_code
        path = frame.f_globals.get("__file__") if code.co_filename[0] == "<" else code.co_filename
        if isinstance(path, str) and self._scope.has_path(path):
            place = Place(absolute(path), code.co_firstlineno, "definition")
            reason = "it was pickled by value in another process"
            self._journal.write(Skip(place, f"a copy of `{code.co_qualname}`", reason))

    def _watch_subclassing(self, base: type) -> None:
        earlier = vars(base).get("__init_subclass__")

        def on_subclass(cls: type, /, **options: object) -> None:
            if earlier is None:
                super(base, cls).__init_subclass__(**options)  # type: ignore[arg-type]  # any base
            else:
                earlier.__get__(None, cls)(**options)
            self._scan(cls)

        base.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment,method-assign]
        if earlier is None:
            self._undo.callback(delattr, base, "__init_subclass__")
        else:
            self._undo.callback(setattr, base, "__init_subclass__", earlier)

    def _renew(self, cls: type) -> None:
        """An instance is new or in another mode, and might write what others did not."""
        self._use(cls)
        for base in cls.__mro__:
            for watch in self._write_watches.get(base, ()):
                watch.renew()

    def _use(self, cls: type) -> None:
        """Note that a class has an instance. It may have gained methods since it was defined."""
        if cls in self._in_use:
            return
        self._in_use.add(cls)
        self._scan(cls, again=True)
        if self._scope.has_class(cls):
            self._journal.write(Tally(CLASSES, class_place(cls), cls.__qualname__, done=True))
        forward = list(functions_behind(getattr(cls, "forward", None)))
        self._tally_included(cls, may_have_run=not any(map(self._taps.has, forward)))
        for base in cls.__mro__:
            for probe in self._probes.get(base, ()):
                probe.tally(done=False)

    def _tally_included(self, cls: type, *, may_have_run: bool) -> None:
        if self._scope.only_includes(cls):
            self._journal.write(Tally(INCLUDED, class_place(cls), cls.__qualname__, may_have_run))

    def _scan(self, cls: type, *, again: bool = False) -> None:
        for base in cls.__mro__:
            if (again or base not in self._probes) and self._scope.has_class(base):
                self._probes.setdefault(base, [])
                if base not in self._local_types:
                    self._local_types[base] = enclosing_types(base.__qualname__, home_of(base))
                for name, member in list(vars(base).items()):
                    for function in self._untapped(functions_behind(member)):
                        self._methods.append(function)
                        self._watch(function, base)
                        self._on_method(name, function)

    def _untapped(self, functions: Iterable[FunctionType]) -> Iterable[FunctionType]:
        for function in functions:
            code = original_code(function)
            # A copy that was pickled by value still calls the probes of its original.
            is_def = code.co_name != "<lambda>" and HUB not in code.co_names
            if is_def and function not in self._tapped and self._scope.has_function(function):
                self._tapped.add(function)
                yield function

    def _watch_hook_among(self, frame: FrameType, values: tuple[object, ...]) -> None:
        self._watch_hook(values[frame.f_code.co_varnames.index("hook")])

    def _watch_hook(self, hook: object) -> None:
        call = next(
            (vars(c)["__call__"] for c in type(hook).__mro__ if "__call__" in vars(c)), None
        )
        for function in self._untapped((*functions_behind(hook), *functions_behind(call))):
            # A hook that is defined anew for each step must not get a new probe each time.
            code, annotations = original_code(function), own_annotations(function)
            if code in self._hook_probes and self._hook_probes[code][0] == annotations:
                self._tap(function, self._hook_probes[code][1])
            elif probe := self._watch(function, None):
                self._hook_probes[code] = annotations, probe

    def _watch(self, function: FunctionType, owner: type | None) -> Probe | None:
        code = original_code(function)
        if getattr(function, "__no_type_check__", False):
            return None
        try:
            declaration = declaration_of(function, code)
        except NoSource as error:
            self._skip(function, error)
            return None
        if owner is None and not any(declaration.annotations()):
            return None
        home, name = function.__globals__, code.co_qualname
        local_types = self._local_types[owner] if owner else enclosing_types(name, home)
        namespace = Namespace(home, declaration.place.path, name, owner, local_types)
        attributes_for = partial(self._attributes_after, code, owner)
        log = None
        if owner and self._witness.records_calls and not is_generator(code):
            log = partial(self._log, defaults=parameter_defaults(function), witness=self._witness)
        probe = Probe(function, code, declaration, namespace, self._witness, attributes_for, log)
        self._probes.setdefault(owner, []).append(probe)
        self._tap(function, probe)
        if owner and code.co_name == "forward":
            watch = WriteWatch(probe, self._witness, self._blamed_writes, self._on_call)
            self._write_watches.setdefault(owner, []).append(watch)
            probe.invite(watch)
        return probe

    def _tap(self, function: FunctionType, listener: Listener) -> None:
        try:
            self._taps.attach(function, listener)
        except NoSource as error:
            self._skip(function, error)

    def _skip(self, function: FunctionType, error: NoSource) -> None:
        code = function.__code__
        place = Place(absolute(code.co_filename), code.co_firstlineno, "definition")
        self._journal.write(Skip(place, f"`{code.co_qualname}`", str(error)))

    def _attributes_after(
        self, code: CodeType, owner: type | None, cls: type
    ) -> tuple[AttributeProbe, ...]:
        """What to check after a method: all after `__init__`, else those that it names."""
        if owner is None or owner not in cls.__mro__:
            return ()
        self._use(cls)
        if code.co_name == "forward":
            self._tally_included(cls, may_have_run=True)
        if code.co_name == "__init__":
            return self._attributes.of(cls)
        if code.co_name in ("__setattr__", "__getattr__", "__delattr__") or is_generator(code):
            return ()
        named = {name for each in all_code(code) for name in each.co_names}
        every = not _WRITES_ANY_ATTRIBUTE.isdisjoint(named)
        return self._attributes.of(cls, None if every else named)

    def _check_record(self, record: object) -> None:
        cls = class_of(record)
        if cls not in self._record_probes:
            if len(self._record_probes) >= MOST_SIGNATURES:
                self._record_probes.clear()
            self._record_probes[cls] = self._attributes.of(cls)
        if id(record) not in self._open_records:
            self._open_records.add(id(record))
            try:
                for attribute in self._record_probes[cls]:
                    attribute.check(record)
            finally:
                self._open_records.discard(id(record))
