"""Hold the attributes of modules, named tuples and dataclasses to their annotations."""

import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from types import MemberDescriptorType

from nncheck.facts.runtime import MEMBER_TABLES
from nncheck.runtime.annotations.declared import Annotation, attribute_annotations
from nncheck.runtime.annotations.namespace import Namespace
from nncheck.runtime.annotations.resolve import resolve
from nncheck.runtime.annotations.verdicts import mismatch, unresolved
from nncheck.runtime.files import NoSource, class_place
from nncheck.runtime.fingerprint import Fingerprint, StandIn, type_of
from nncheck.runtime.journal import ATTRIBUTES, Place, Skip, Tally
from nncheck.runtime.privacy import shown_class
from nncheck.runtime.scope import home_of, own_annotations, stack_from
from nncheck.runtime.splice import HUB
from nncheck.runtime.torch_state import is_tracing
from nncheck.runtime.witness import MOST_SIGNATURES, Witness, detail_needed
from nncheck.types import is_subtype

_ABSENT = object()
_SCALARS = frozenset({bool, int, float, str, type(None)})


class AttributeProbe:
    """One annotated attribute of one class."""

    def __init__(
        self, name: str, annotation: Annotation, namespace: Namespace, witness: Witness
    ) -> None:
        self.name = name
        self._subject = f"{namespace.qualified_name.rpartition('<locals>.')[2]}.{name}"
        self._witness = witness
        self.resolved = resolve(annotation, namespace)
        self._reader = witness.reader(detail_needed([self.resolved]))
        self._waiting = not self.resolved.is_whole
        witness.loader.expect(annotation.place.path, lambda: [self.resolved])
        self._seen: dict[Fingerprint, Place | None] = {}
        # Short cuts past `_read`: classes that say all of a value, and the last immutable value.
        self._plain: set[type] = set()
        self._constant: object = _ABSENT

    def check(self, owner: object) -> None:
        try:
            value = _stored(owner, self.name)
            if type(value) not in self._plain and value is not self._constant:
                self._read(owner, value)
        except Exception as error:
            self._witness.stumbled(self.resolved.annotation.place, self._subject, error)

    def plain_class(self, owner: object) -> type | None:
        """The value's class, if the value is in `__dict__` and any of that class is as good."""
        cls = type(getattr(owner, "__dict__", {}).get(self.name, _ABSENT))
        return cls if cls in self._plain else None

    def finish(self) -> None:
        """Judge again what had to wait for the loader."""
        if not self._waiting:
            return
        self._name_unresolved()
        for fingerprint, call in list(self._seen.items()):
            self._judge(fingerprint, call)

    def _read(self, owner: object, value: object) -> None:
        if value is _ABSENT:
            return
        place = self.resolved.annotation.place
        fingerprint = self._reader.read(value, self._on_gap)
        if fingerprint not in self._seen:
            if is_tracing() or _is_being_built(owner):
                return
            if len(self._seen) >= MOST_SIGNATURES:
                if self.resolved.may_change:
                    self._on_gap("it had too many values to keep until its annotation was resolved")
                self._seen.clear()
                self._plain.clear()
            call = self._seen[fingerprint] = self._witness.scope.caller(sys._getframe())
            self._witness.journal.write(Tally(ATTRIBUTES, place, self._subject, done=True))
            self._judge(fingerprint, call)
        if fingerprint is type(value):
            self._plain.add(type(value))
        elif type(value) in _SCALARS or (type(value) is tuple and {*map(type, value)} <= _SCALARS):
            self._constant = value

    def _on_gap(self, reason: str) -> None:
        self._witness.left_unread(self.resolved.annotation.place, self._subject, reason)

    def _name_unresolved(self) -> None:
        for record in unresolved(self.resolved, self._subject):
            self._witness.journal.write(record)

    def _judge(self, fingerprint: Fingerprint, call: Place | None) -> None:
        if self._witness.loader.complete_early([self.resolved]):
            self._name_unresolved()
        seen = type_of(fingerprint)
        if not is_subtype(seen, self.resolved.type):
            what = f"Attribute `{self._subject}`"
            fault = mismatch("annotation-attribute", what, self.resolved, "held", seen, {})
            self._witness.accuse([fault], call, "seen here")


def _is_being_built(owner: object) -> bool:
    """Whether the owner's `__init__` is running, further out than the method that is ending."""
    frames = (frame for frame in stack_from(sys._getframe()) if HUB in frame.f_code.co_names)
    return any(
        frame.f_code.co_name == "__init__"
        and frame.f_locals.get(frame.f_code.co_varnames[0]) is owner
        for frame in islice(frames, 1, None)
    )


def _stored(owner: object, name: str) -> object:
    """The value of an attribute, found without running a property or `__getattr__`."""
    if type(owner) is StandIn:
        earlier = _ABSENT if owner.real is None else _stored(owner.real, name)
        return next(iter(owner.stored(name)), earlier)
    cls = type(owner)
    state = object.__getattribute__(owner, "__dict__") if cls.__dictoffset__ else {}
    if name in state:
        return state[name]
    for table in MEMBER_TABLES:
        if name in state.get(table, ()):
            value = state[table][name]
            # `functional_call` and replicas put plain tensors in the places of parameters.
            swapped = table == "_parameters" and type(value).__name__ == "Tensor"
            return _ABSENT if swapped else value
    if isinstance(owner, tuple) and name in (fields := getattr(cls, "_fields", ())):
        return tuple.__getitem__(owner, fields.index(name))
    default = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), _ABSENT)
    if type(default) is MemberDescriptorType:
        with suppress(AttributeError):
            return default.__get__(owner)
    return _ABSENT if hasattr(type(default), "__get__") else default


class Attributes:
    """The probes of each class's attributes, made when the class is first used."""

    def __init__(self, witness: Witness, local_types: dict[type, dict[str, object]]) -> None:
        self._witness = witness
        self._local_types = local_types
        self._declared: dict[type, dict[str, AttributeProbe]] = {}

    def of(self, cls: type, names: Collection[str] | None = None) -> tuple[AttributeProbe, ...]:
        """The probes for instances of a class: all of them, or those among `names`."""
        probes: dict[str, AttributeProbe] = {}
        for base in reversed(cls.__mro__):
            if self._witness.scope.has_class(base):
                probes |= self._own(base)
            else:  # a class that is not the user's has the last word on what it redeclares
                for name in own_annotations(base):
                    probes.pop(name, None)
        return tuple(probe for name, probe in probes.items() if names is None or name in names)

    def all(self) -> Iterable[AttributeProbe]:
        return [probe for own in list(self._declared.values()) for probe in own.values()]

    def _own(self, cls: type) -> dict[str, AttributeProbe]:
        if cls not in self._declared:
            self._declared[cls] = dict(self._probes(cls))
        return self._declared[cls]

    def _probes(self, cls: type) -> Iterable[tuple[str, AttributeProbe]]:
        try:
            annotations = attribute_annotations(cls)
        except NoSource as error:
            if own_annotations(cls):
                subject = f"attributes of `{shown_class(cls)}`"
                self._witness.journal.write(Skip(class_place(cls), subject, str(error)))
            return
        for name, annotation in annotations.items():
            local = self._local_types.get(cls, {})
            namespace = Namespace(home_of(cls), annotation.place.path, cls.__qualname__, cls, local)
            yield name, AttributeProbe(name, annotation, namespace, self._witness)
