"""Complete the annotations that name modules which the program has not imported.

A confined fork imports them, so the program cannot feel it, and sends the types back.
"""

import io
import os
import pickle
from abc import ABCMeta
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from types import new_class
from typing import Any, Protocol, TypeAlias

from typing_extensions import get_protocol_members, is_protocol

from nncheck.runtime.annotations.resolve import Resolved, resolve
from nncheck.runtime.plan import Plan
from nncheck.runtime.scope import subclasses
from nncheck.runtime.taps import hub
from nncheck.types import Instance, LiteralType, Type, instance_of, union

_Parts: TypeAlias = tuple[Type, list[str], list[str], list[str]]


class Loader:
    """The process that a command waits for loads at its end, when most names are there anyway.

    Any other may be killed, as the workers of a `Pool` are, so it loads before it judges.
    """

    def __init__(self, plan: Plan, *, awaited: bool) -> None:
        self._plan = plan
        self._awaited = os.getpid() if awaited else None
        self._by_file: dict[str, list[Callable[[], Iterable[Resolved]]]] = {}

    def expect(self, path: str, annotations: Callable[[], Iterable[Resolved]]) -> None:
        """One fork serves all of a file, since an import can take seconds."""
        self._by_file.setdefault(path, []).append(annotations)

    def complete_early(self, annotations: Iterable[Resolved]) -> bool:
        """Whether some were not whole, and have now had their last chance."""
        lacking = [each for each in annotations if not each.is_whole]
        if not lacking or os.getpid() == self._awaited:
            return False
        if any(each.may_change for each in lacking):
            nearby = self._by_file.pop(lacking[0].annotation.place.path, ())
            self.complete([*lacking, *(each for more in nearby for each in more())])
        return True

    def complete(self, annotations: Iterable[Resolved]) -> None:
        """Change them in place."""
        due = {id(each): each for each in annotations if not (each.is_whole or each.is_final)}
        for each in due.values():
            _fill(each, _parts(resolve(each.annotation, each.namespace)))
        lacking = [each for each in due.values() if each.missing_names]
        for each, parts in zip(lacking, self._loaded(lacking) if lacking else (), strict=False):
            _fill(each, parts)

    def _loaded(self, annotations: list[Resolved]) -> list[_Parts]:
        from nncheck.runtime.replay.isolation import Forks, Lost, Task, can_isolate  # seldom needed

        if not can_isolate():
            return _with_imports(annotations)
        known = {id(cls): cls for cls in subclasses(object)}
        with closing(Forks(self._plan)) as forks, suppress(OSError):
            sent = forks.result(Task(lambda _: _send(annotations, known), alone=True))
            if not isinstance(sent, Lost):
                return list(_Receiver(sent, known).load())
        return []


def _parts(resolved: Resolved) -> _Parts:
    return resolved.type, resolved.missing_names, resolved.non_types, resolved.problems


def _fill(resolved: Resolved, parts: _Parts) -> None:
    resolved.type, resolved.missing_names, resolved.non_types, resolved.problems = parts
    resolved.is_final = True


def _with_imports(annotations: list[Resolved]) -> list[_Parts]:
    return [
        _parts(resolve(each.annotation, replace(each.namespace, may_import=True)))
        for each in annotations
    ]


def _send(annotations: list[Resolved], known: Mapping[int, type]) -> bytes:
    hub.imag = False  # what an import does here is not the program's doing
    file = io.BytesIO()
    _Sender(file, known).dump(_with_imports(annotations))
    return file.getvalue()


class _Sender(pickle.Pickler):
    """A class from before the fork is the same on both sides. A newer one goes by its name."""

    def __init__(self, file: io.BytesIO, known: Mapping[int, type]) -> None:
        super().__init__(file)
        self._known = known

    def persistent_id(self, value: object) -> int | None:
        return id(value) if id(value) in self._known else None

    def reducer_override(self, value: object) -> Any:  # Any: as `__reduce__`
        match value:
            case LiteralType(member, fallback) if id(type(member)) not in self._known:
                return union, ([fallback],)
            case Instance(live=type() as cls) if id(cls) not in self._known:
                if is_protocol(cls):
                    members = get_protocol_members(cls)
                    methods = [name for name in members if callable(getattr(cls, name, None))]
                    return _protocol, (cls.__name__, methods)
                others = self._known.values() if isinstance(cls, ABCMeta) else ()
                registered = map(instance_of, filter(partial(_is_registered, cls), others))
                return union, ([replace(value, live=None), *registered],)
        return NotImplemented


class _Receiver(pickle.Unpickler):
    def __init__(self, sent: bytes, known: Mapping[int, type]) -> None:
        super().__init__(io.BytesIO(sent))
        self._known = known

    def persistent_load(self, identity: int) -> type:
        return self._known[identity]


def _is_registered(abstract: type, cls: type) -> bool:
    with suppress(Exception):  # a hook of the user's decides
        return issubclass(cls, abstract)
    return False


def _protocol(name: str, methods: list[str]) -> Instance:
    body = dict.fromkeys(methods, lambda _: None)
    return instance_of(new_class(name, (Protocol,), exec_body=lambda space: space.update(body)))
